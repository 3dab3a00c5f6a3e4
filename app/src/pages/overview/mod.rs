//! The overview: whether all is well, and if not, where. Each figure links to its deliveries.

mod charts;
mod figures;
mod groups;

use std::time::Duration;

use domain::{
    Invalid, Priority, Time,
    figures::local_day,
    time::{DAY, HOUR, MINUTE},
};
use leptos::prelude::*;
use service::{
    Paging,
    accounts::Provider,
    metrics::{Metrics, MetricsQuery},
};

use super::{
    log::priority,
    pickers::{category_keys, template_keys},
};
use crate::{
    ui::*,
    web::{Form, Page, Reply, download},
};

/// Each with its name, how many periods it has and how long they are.
const RANGES: [(&str, &str, u32, Duration); 6] = [
    ("1h", "Last hour", 60, MINUTE),
    ("24h", "Last 24 hours", 24, HOUR),
    ("7d", "Last 7 days", 7, DAY),
    ("30d", "Last 30 days", 30, DAY),
    ("90d", "Last 90 days", 90, DAY),
    ("1y", "Last year", 365, DAY),
];
const FILTERS: [&str; 5] = ["channel", "category", "priority", "provider", "template"];

/// What the page's parts are drawn from.
struct View<'a> {
    metrics: &'a Metrics,
    query: &'a Form,
    providers: &'a [Provider],
}

impl View<'_> {
    /// The log's filter for the deliveries that the page counts within this range.
    fn log_of(&self, since: Time, until: Time) -> Form {
        let filter = FILTERS
            .into_iter()
            .fold(Form::default(), |form, name| form.with(name, self.query.text(name)));
        let local = |time| place().as_typed(time);
        filter.with("since", local(since)).with("until", local(until))
    }

    fn log(&self) -> Form {
        self.log_of(self.metrics.since, self.metrics.until)
    }
}

fn read_query(page: &Page) -> Result<MetricsQuery, Invalid> {
    let (query, zone, now) = (&page.query, &page.place.zone, Time::now());
    let (.., count, length) =
        RANGES.into_iter().find(|range| range.0 == query.text("range")).unwrap_or(RANGES[1]);
    let start = |at: Time| if length == DAY { local_day(at, zone).0 } else { at.floor(length) };
    // From the middle of the period, so that a change of clocks cannot reach another day.
    let since = start(start(now) + length / 2 - length * (count - 1));
    let text = |name| query.filled(name).map(str::to_owned);
    Ok(MetricsQuery {
        since: Some(since),
        channel: query.chosen("channel")?,
        category: text("category"),
        priority: priority(query)?,
        provider: query.chosen("provider")?,
        template: text("template"),
        by: query.chosen("by")?,
        time_zone: zone.iana_name().map(str::to_owned),
        ..MetricsQuery::default()
    })
}

pub async fn csv(page: Page) -> Reply {
    Ok(download(page.service.metrics(&page.caller, &read_query(&page)?).await?.to_csv()))
}

pub async fn show(page: Page) -> Reply {
    let (service, caller) = (&page.service, &page.caller);
    let (metrics, providers) = (
        service.metrics(caller, &read_query(&page)?).await?,
        service.providers(caller).await?.data,
    );
    let mut alerts = service.alerts(caller, Paging::first(50)).await?.data;
    alerts.retain(|alert| alert.cleared_at.is_none());
    let broken = service.broken_providers(caller).await?;
    let (categories, templates) = (category_keys(&page)?, template_keys(&page).await?);
    let query = page.query.clone().with("range", page.query.filled("range").unwrap_or(RANGES[1].0));
    page.show(Section::Overview, "Overview", query.clone(), || {
        let view = View { metrics: &metrics, query: &query, providers: &providers };
        let has_due = metrics.backlog.iter().any(|backlog| backlog.ready > 0);
        let state = fingerprint(&(&metrics.totals, &metrics.backlog, metrics.since, has_due.then(Time::now), &alerts, &broken));
        let is_filtered = FILTERS.iter().any(|name| query.filled(name).is_some());
        let body = match metrics.totals.accepted {
            0 if is_filtered || query.filled("range") != Some(RANGES[1].0) || !metrics.backlog.is_empty() => (
                view! { <Empty title="Nothing was accepted in this range" advice="Try a longer range, or fewer filters." /> },
                figures::backlog(&view),
            ).into_any(),
            0 => view! { <Empty title="Nothing was accepted in the last day" advice="Figures show up here within seconds of a send.">{go("/send", "Send a notification", "button")}</Empty> }.into_any(),
            _ => (figures::headline(&view), charts::outcomes(&view), figures::details(&view), charts::time_and_cost(&view), groups::table(&view)).into_any(),
        };
        let verdict = figures::verdict(&alerts, &broken, &metrics);
        let (other, label) = if charts::are_tables(&view) { ("", "Show charts") } else { ("tables", "Show as tables") };
        let switch = go(&query.clone().with("view", other).link("/overview"), label, "button");
        let export = go(&query.link("/overview/csv"), "Download CSV", "button");
        view! {
            <Heading title="Overview" lead="Deliveries by when they were accepted. This page keeps itself up to date.">{switch}{export}</Heading>
            {filters(&view, categories, templates)}
            <LiveRegion id="figures" state>{verdict}{body}</LiveRegion>
            <islands::Live />
        }
        .into_any()
    })
}

fn filters(view: &View<'_>, categories: Choices, templates: Choices) -> AnyView {
    let ranges = choices(RANGES.map(|(value, name, ..)| (value, name)));
    let channels = channel_choices();
    let priorities = choices(Priority::ALL.map(|priority| (priority, priority)));
    let providers = choices(view.providers.iter().map(|provider| (provider.id, &provider.name)));
    let kept = ["by", "view"].map(
        |name| view! { <input type="hidden" name=name value=view.query.text(name).to_owned() /> },
    );
    view! {
        <form class="filters" method="get">
            <Select name="range" label="Range" choices=ranges />
            <Select name="channel" label="Channel" choices=channels blank="All" />
            <Select name="category" label="Category" choices=categories blank="All" />
            <Select name="priority" label="Priority" choices=priorities blank="All" />
            <Select name="provider" label="Provider" choices=providers blank="All" />
            <Select name="template" label="Template" choices=templates blank="All" />
            {kept}
            <button class="button level">"Apply"</button>
        </form>
    }
    .into_any()
}
