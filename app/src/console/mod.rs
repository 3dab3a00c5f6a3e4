//! The operator's console. It shares nothing with a member's sign-in, and opens no tenant's pages.

pub mod system;
pub mod tenants;

use std::{ops::Deref, sync::Arc};

use axum::{
    extract::{FromRequestParts, Path},
    http::request::Parts,
    response::IntoResponse,
};
use domain::{Mode, TenantId};
use jiff::tz::TimeZone;
use leptos::prelude::*;
use service::{Error, Service, operator::Operator};

use crate::{
    ui::{self, *},
    web::{Failure, Form, Reply, Visit, redirect, zone},
};

const BASE: &str = "/operator";
const IN_SESSION: &str = "operator";

pub struct Console {
    visit: Visit,
    pub operator: Operator,
    zone: TimeZone,
}

impl Deref for Console {
    type Target = Visit;

    fn deref(&self) -> &Visit {
        &self.visit
    }
}

impl FromRequestParts<Arc<Service>> for Console {
    type Rejection = Failure;

    async fn from_request_parts(
        parts: &mut Parts,
        service: &Arc<Service>,
    ) -> Result<Self, Failure> {
        let visit = Visit::from_request_parts(parts, service).await?;
        let operator = visit.session.get::<Operator>(IN_SESSION).await?;
        let refusal =
            "This is for the operator, who gets a link to it by running `tidings operator`.";
        let operator = operator
            .filter(|operator| operator.check().is_ok())
            .ok_or(Error::Forbidden(refusal.to_owned()))?;
        Ok(Self { visit, operator, zone: zone(parts).unwrap_or(TimeZone::UTC) })
    }
}

impl Console {
    /// `tab` is the path of the tab that it is under.
    fn show(
        &self,
        (tab, title): (&str, &str),
        form: Form,
        content: impl FnOnce() -> AnyView,
    ) -> Reply {
        let status = form.status();
        let page = ui::render(&format!("{title} · Operator"), form, || {
            let (base, nobody) = (BASE.to_owned(), TenantId(Default::default()));
            provide_context(Place {
                base,
                tenant: nobody,
                mode: Mode::Live,
                zone: self.zone.clone(),
            });
            let pages = [("", "System"), ("/tenants", "Tenants")];
            let pages = tabs(
                "Console",
                pages.map(|(path, label)| (path.to_owned(), label.to_owned(), path == tab)),
            );
            let content = content();
            view! {
                <main>
                    {demo_note()}
                    <div class="content">
                        <div class="row apart">
                            <div class="brand"><Mark />"Operator's console"</div>
                            {action("/leave", "Sign out", "button slim")}
                        </div>
                        {pages} {leftover_error()} {content}
                    </div>
                </main>
            }
            .into_any()
        });
        Ok((status, page).into_response())
    }
}

/// Only a button, because a link may be fetched by whatever it is pasted into.
pub async fn link_page() -> Reply {
    let page = || view! { <Door title="Operator's console"><Post submit="Open the console"><p>"This link works once."</p></Post></Door> };
    Ok(ui::render("Operator's console", Form::default(), || page().into_any()).into_response())
}

pub async fn enter(visit: Visit, Path(token): Path<String>) -> Reply {
    let operator = visit.service.admit_operator(&token).await?;
    // A cookie that someone else planted must not become the operator's.
    visit.session.cycle_id().await?;
    visit.session.insert(IN_SESSION, operator).await?;
    Ok(redirect(BASE))
}

pub async fn leave(console: Console) -> Reply {
    console.session.remove_value(IN_SESSION).await?;
    Ok(redirect("/"))
}
