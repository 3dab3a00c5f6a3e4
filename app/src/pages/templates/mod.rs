//! Templates: their list, their editor and their history.

mod draft_form;
pub mod editor;
pub mod history;
pub mod list;
mod panes;
pub mod snippet;

use leptos::prelude::*;
use service::templates::Template;

use crate::ui::*;

/// Where a version is published.
fn places(template: &Template, version: i32) -> AnyView {
    let badge = |(published, tone, text): (Option<i32>, Tone, &'static str)| {
        (published == Some(version)).then(|| view! { <Badge tone text /> })
    };
    let badges = [
        (template.test_version, Tone::Warn, "In test"),
        (template.live_version, Tone::Good, "Live"),
    ]
    .map(badge);
    badges.into_any()
}

fn part_label(part: &str) -> String {
    match part {
        "html" | "mjml" => part.to_uppercase(),
        "url" => "Link".to_owned(),
        _ => words::capital(&part.replace('_', " ")),
    }
}
