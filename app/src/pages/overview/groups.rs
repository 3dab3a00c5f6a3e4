//! The overview's figures, divided by one dimension.

use domain::Status;
use leptos::prelude::*;
use service::metrics::{Dimension, Group};

use super::{View, figures::NO_RECEIPTS};
use crate::ui::{self, *};

fn name(view: &View<'_>, key: Option<&str>) -> String {
    match (view.metrics.by, key) {
        (Dimension::Template, None) => "Inline content".to_owned(),
        (_, None) => "No account".to_owned(),
        (Dimension::Channel, Some(key)) => {
            key.parse().map_or(key, |channel| words::channel(channel)).to_owned()
        }
        (Dimension::Priority, Some(key)) => format!("Priority {key}"),
        (Dimension::Provider, Some(key)) => {
            let provider = view.providers.iter().find(|provider| provider.id.to_string() == key);
            provider.map_or(key, |provider| &provider.name).to_owned()
        }
        (_, Some(key)) => key.to_owned(),
    }
}

pub fn table(view: &View<'_>) -> AnyView {
    let by = view.metrics.by;
    let tab = |&dimension: &Dimension| {
        let path = view.query.clone().with("by", dimension).link("/overview") + "#groups";
        (path, format!("By {dimension}"), dimension == by)
    };
    let row = |Group { key, figures }: &Group| {
        let narrowed =
            |form: crate::web::Form| key.as_ref().map(|key| form.with(&by.to_string(), key));
        let cell = |path: Option<String>, words: String| {
            path.map_or_else(|| text(&words), |path| linked(&path, &words))
        };
        let count = |status: Option<Status>, words| {
            cell(
                narrowed(view.log().with_any("status", status)).map(|form| form.link("/log")),
                words,
            )
        };
        let with = |status| count(Some(status), words::count(figures.statuses[&status]));
        [
            cell(narrowed(view.query.clone()).map(|form| form.link("/overview")), name(view, key.as_deref())),
            count(None, words::count(figures.accepted)),
            match figures.delivered_rate {
                Some(rate) => count(Some(Status::Delivered), words::percent(rate)),
                None => view! { <span class="muted">{(figures.handed_off > 0).then_some(NO_RECEIPTS)}</span> }.into_any(),
            },
            with(Status::Bounced),
            with(Status::Failed),
            with(Status::Suppressed),
            text(figures.eligible_to_provider.map(|times| words::millis(times.p95)).unwrap_or_default()),
            text(words::rough_money(figures.cost)),
            text(figures.cost_per_delivered.map(words::money).unwrap_or_default()),
        ]
    };
    let columns = [
        ("Name", "text"),
        ("Accepted", "number"),
        ("Delivered", "number"),
        ("Bounced", "number wide"),
        ("Failed", "number wide"),
        ("Suppressed", "number wide"),
        ("p95", "number wide"),
        ("Cost", "number wide"),
        ("Per delivered", "number wide"),
    ];
    view! {
        <div class="stack" id="groups">
            {tabs("Divide by", Dimension::ALL.iter().map(tab))}
            <div class="scrolls">{ui::table(columns, view.metrics.groups.iter().map(row))}</div>
        </div>
    }
    .into_any()
}
