//! The components that pages are assembled from. Their looks are in `style/`.

pub mod chart;
mod fields;
mod frame;
mod icons;
mod parts;
pub mod preferences;
mod preview;
pub mod words;

use axum::response::Html;
use domain::{Mode, TenantId, Time};
use jiff::tz::TimeZone;
use leptos::prelude::*;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

pub use self::{fields::*, frame::*, icons::*, parts::*, preview::*};
use crate::web::{Form, assets};

/// Where the viewer is. Components find it in the context.
#[derive(Clone)]
pub struct Place {
    /// What the paths of its pages start with.
    pub base: String,
    pub tenant: TenantId,
    pub mode: Mode,
    pub zone: TimeZone,
}

impl Place {
    pub fn link(&self, path: &str) -> String {
        self.base.clone() + path
    }

    pub fn exactly(&self, time: Time) -> String {
        self.format(time, "%-d %b %Y, %H:%M:%S %Z")
    }

    /// For a `datetime-local` field.
    pub fn as_typed(&self, time: Time) -> String {
        self.format(time, "%Y-%m-%dT%H:%M")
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

/// One piece of a path, from a tenant's own text.
pub fn segment(text: &str) -> String {
    const ESCAPED: &AsciiSet =
        &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'@');
    utf8_percent_encode(text, ESCAPED).to_string()
}

/// A page of the dashboard.
pub fn render(title: &str, form: Form, body: impl FnOnce() -> AnyView) -> Html<String> {
    let head = || {
        view! {
            <link rel="icon" href=assets::url("icon.svg") />
            <script type="module" src=assets::url("start.js")></script>
        }
        .into_any()
    };
    whole_page("en", format!("{title} · Tidings"), form, head, || {
        (body(), islands::ZoneReporter()).into_any()
    })
}

/// Fields find their values and errors in `form`.
pub fn whole_page(
    language: &'static str,
    title: String,
    form: Form,
    head: impl FnOnce() -> AnyView,
    body: impl FnOnce() -> AnyView,
) -> Html<String> {
    let document = Owner::new().with(|| {
        provide_context(form);
        view! {
            <html lang=language>
                <head>
                    <meta charset="utf-8" />
                    <meta name="viewport" content="width=device-width, initial-scale=1" />
                    <title>{title}</title>
                    <link rel="stylesheet" href=assets::url("style.css") />
                    {head()}
                </head>
                <body>{body()}</body>
            </html>
        }
        .to_html()
    });
    Html(format!("<!DOCTYPE html>{document}"))
}
