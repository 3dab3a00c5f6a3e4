//! A request from a member, inside one of their tenant's environments.

use std::{collections::HashMap, ops::Deref, str::FromStr, sync::Arc};

use axum::{
    extract::{FromRequestParts, Path},
    http::{Method, header::COOKIE, request::Parts},
    response::IntoResponse,
};
use domain::{Mode, TenantId};
use jiff::tz::TimeZone;
use leptos::prelude::*;
use service::{
    Caller, Error, Service,
    people::{Membership, SignedIn},
};
use tower_sessions::cookie::Cookie;

use super::{Failure, Form, Reply, Visit, redirect};
use crate::ui::{self, Place, Section};

const TOAST: &str = "toast";

pub struct Page {
    visit: Visit,
    pub person: SignedIn,
    pub team: Membership,
    pub caller: Caller,
    pub place: Place,
    parameters: HashMap<String, String>,
    toast: Option<String>,
}

impl Deref for Page {
    type Target = Visit;

    fn deref(&self) -> &Visit {
        &self.visit
    }
}

/// The tenant and environment are in every URL, so that links can be shared and tabs can differ.
pub fn base_path(tenant: TenantId, mode: Mode) -> String {
    format!("/t/{tenant}/{mode}")
}

fn parameter<T: FromStr>(parameters: &HashMap<String, String>, name: &str) -> Result<T, Error> {
    parameters.get(name).and_then(|text| text.parse().ok()).ok_or(Error::NotFound("page"))
}

pub fn zone(parts: &Parts) -> Option<TimeZone> {
    let mut cookies = Cookie::split_parse(parts.headers.get(COOKIE)?.to_str().ok()?).flatten();
    TimeZone::get(cookies.find(|cookie| cookie.name() == islands::ZONE_COOKIE)?.value()).ok()
}

impl FromRequestParts<Arc<Service>> for Page {
    type Rejection = Failure;

    async fn from_request_parts(
        parts: &mut Parts,
        service: &Arc<Service>,
    ) -> Result<Self, Failure> {
        let visit = Visit::from_request_parts(parts, service).await?;
        let is_view = parts.method == Method::GET;
        let here = if is_view { parts.uri.to_string() } else { String::new() };
        let person = visit.person().await.map_err(|failure| failure.returning_to(here))?;
        let parameters = Path::from_request_parts(parts, service).await;
        let Path(parameters) = parameters.map_err(|_| Error::NotFound("page"))?;
        let (tenant, mode) = (parameter(&parameters, "tenant")?, parameter(&parameters, "mode")?);
        let request = *parts.extensions.get().expect("from the server");
        let caller = service.enter(&person, tenant, mode, request).await?;
        let team = person.membership(tenant).ok_or(Error::NotFound("page"))?.clone();
        let toast = visit.session.get::<String>(TOAST).await?.filter(|_| is_view);
        if toast.is_some() {
            visit.session.remove_value(TOAST).await?;
        }
        let place = Place {
            base: base_path(tenant, mode),
            tenant,
            mode,
            zone: zone(parts).unwrap_or(TimeZone::UTC),
        };
        Ok(Self { visit, person, team, caller, place, parameters, toast })
    }
}

impl Page {
    pub fn id<T: FromStr>(&self) -> Result<T, Error> {
        parameter(&self.parameters, "id")
    }

    /// The same member, in one of the tenant's environments.
    pub async fn caller_in(&self, mode: Mode) -> Result<Caller, Error> {
        self.service.enter(&self.person, self.place.tenant, mode, domain::new_id()).await
    }

    pub fn show(
        &self,
        section: Section,
        title: &str,
        form: Form,
        content: impl FnOnce() -> AnyView,
    ) -> Reply {
        let status = form.status();
        let page = ui::render(&format!("{title} · {}", self.team.name), form, || {
            provide_context(self.place.clone());
            ui::frame(&self.person, &self.team, section, self.toast.clone(), content())
        });
        Ok((status, page).into_response())
    }

    /// Goes to `path` in this environment, and says there what was done.
    pub async fn done(&self, path: &str, toast: impl Into<String>) -> Reply {
        self.say(toast).await?;
        Ok(redirect(&self.place.link(path)))
    }

    pub async fn say(&self, toast: impl Into<String>) -> Result<(), Failure> {
        Ok(self.session.insert(TOAST, toast.into()).await?)
    }
}
