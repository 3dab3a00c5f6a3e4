//! The components that pages are assembled from. Their looks are in `style/`.

mod fields;
mod frame;
mod icons;
mod parts;
mod preview;
pub mod words;

use axum::response::Html;
use domain::{Mode, TenantId, Time};
use jiff::tz::TimeZone;
use leptos::prelude::*;

pub use self::{fields::*, frame::*, icons::*, parts::*, preview::*};
use crate::web::{Form, assets, base_path};

/// Where the viewer is. Components find it in the context.
#[derive(Clone)]
pub struct Place {
    pub tenant: TenantId,
    pub mode: Mode,
    pub zone: TimeZone,
}

impl Place {
    pub fn link(&self, path: &str) -> String {
        base_path(self.tenant, self.mode) + path
    }

    pub fn exactly(&self, time: Time) -> String {
        self.format(time, "%-d %b %Y, %H:%M:%S %Z")
    }

    pub fn format(&self, time: Time, pattern: &str) -> String {
        time.timestamp().to_zoned_datetime(self.zone.clone()).strftime(pattern).to_string()
    }
}

pub fn place() -> Place {
    expect_context()
}

/// A path in the viewer's environment.
pub fn link(path: &str) -> String {
    place().link(path)
}

/// A whole document. Fields find their values and errors in `form`.
pub fn render(title: &str, form: Form, body: impl FnOnce() -> AnyView) -> Html<String> {
    let document = Owner::new().with(|| {
        provide_context(form);
        view! {
            <html lang="en">
                <head>
                    <meta charset="utf-8" />
                    <meta name="viewport" content="width=device-width, initial-scale=1" />
                    <title>{format!("{title} · Tidings")}</title>
                    <link rel="icon" href=assets::url("icon.svg") />
                    <link rel="stylesheet" href=assets::url("style.css") />
                    <script type="module" src=assets::url("start.js")></script>
                </head>
                <body>{body()} <islands::ZoneReporter /></body>
            </html>
        }
        .to_html()
    });
    Html(format!("<!DOCTYPE html>{document}"))
}
