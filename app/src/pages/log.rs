//! The log: deliveries, and the requests that made none.

use domain::{Invalid, Priority, Status, Time};
use leptos::prelude::*;
use service::{
    Paging,
    digests::Event,
    history::Delivery,
    log::LogFilter,
    refusals::{Filter, Refusal},
};

use super::pickers::{category_keys, template_keys};
use crate::{
    ui::*,
    web::{Form, Page, Reply},
};

pub fn priority(query: &Form) -> Result<Option<Priority>, Invalid> {
    let named = |text| Priority::ALL.into_iter().find(|priority| priority.to_string() == text);
    query
        .filled("priority")
        .map(|text| named(text).ok_or(Invalid::new("priority", "Use 1, 2 or 3.")))
        .transpose()
}

fn read_filter(page: &Page) -> Result<LogFilter, Invalid> {
    let query = &page.query;
    let time = |name| query.time(name, &page.place.zone);
    let text = |name| query.filled(name).map(str::to_owned);
    Ok(LogFilter {
        status: query.chosen("status")?,
        channel: query.chosen("channel")?,
        category: text("category"),
        template: text("template"),
        campaign: query.chosen("campaign")?,
        reason: query.chosen("reason")?,
        reached: query.chosen("reached")?,
        priority: priority(query)?,
        provider: query.chosen("provider")?,
        since: time("since")?,
        until: time("until")?,
        recipient: None,
        search: text("search"),
    })
}

pub async fn deliveries(page: Page) -> Reply {
    let (service, caller, query) = (&page.service, &page.caller, page.query.clone());
    let (found, form) = match read_filter(&page) {
        Ok(filter) => (service.deliveries(caller, &filter, query.paging()).await?, query.clone()),
        Err(invalid) => (service::Page::whole(Vec::new()), query.clone().refused(invalid)?),
    };
    let search = Filter { search: query.filled("search"), ..Filter::default() };
    let was_refused = search.search.is_some()
        && !service.refusals(caller, &search, Paging::first(1)).await?.data.is_empty();
    let events = match query.filled("search") {
        Some(text) => service.digest_events(caller, text).await?,
        None => Vec::new(),
    };
    let (categories, templates) = (category_keys(&page)?, template_keys(&page).await?);
    page.show(Section::Log, "Log", form, || {
        let is_filtered = query.fields.iter().any(|(_, value)| !value.is_empty());
        let list = match (found.data.is_empty(), is_filtered) {
            (true, _) if !events.is_empty() => ().into_any(),
            (true, false) => no_deliveries_yet(),
            (true, true) => nothing_matches("/log"),
            (false, _) => delivery_table(found.data),
        };
        let refused = linked(&same_search(&query, "/log/refused"), "See why");
        let notice = was_refused.then(|| view! {
            <Notice tone=Tone::Warn>"Some requests that match were refused or were duplicates. " {refused}</Notice>
        });
        (heading(&query, false), filters(&query, categories, templates), notice, event_table(events), list, pager("/log", &query, found.next)).into_any()
    })
}

fn same_search(query: &Form, path: &str) -> String {
    Form::default().with("search", query.text("search")).link(path)
}

fn heading(query: &Form, refused: bool) -> AnyView {
    let tab = |path, label: &str, open| (same_search(query, path), label.to_owned(), open);
    view! {
        <Heading title="Log" lead="Every message to every person, and what became of it." />
        {tabs("Log", [tab("/log", "Deliveries", !refused), tab("/log/refused", "Refused and duplicate requests", refused)])}
    }
    .into_any()
}

pub fn log_search() -> AnyView {
    search_box("search", "Recipient, address, key or id")
}

fn filters(query: &Form, categories: Choices, templates: Choices) -> AnyView {
    let statuses = choices(Status::ALL.iter().map(|&status| (status, words::status(status).0)));
    let channels = channel_choices();
    let zone = place().format(Time::now(), "%Z");
    // The overview's links narrow it further.
    let narrowed = ["campaign", "reason", "reached", "priority", "provider"].into_iter().filter_map(|name| {
        let (value, wider) = (query.filled(name)?.to_owned(), query.clone().with(name, "").with("after", ""));
        let (label, remove) = (format!("Only {name} {}. ", if name == "campaign" || name == "provider" { value.clone() } else { value.replace('_', " ") }), linked(&wider.link("/log"), "Show all"));
        Some(view! { <p class="muted"><input type="hidden" name=name value=value />{label}{remove}</p> })
    });
    let narrowed = narrowed.collect_view();
    view! {
        <form class="stack" method="get">
            {log_search()}
            <div class="filters">
                <Select name="status" label="Status" choices=statuses blank="Any" />
                <Select name="channel" label="Channel" choices=channels blank="Any" />
                <Select name="category" label="Category" choices=categories blank="Any" />
                <Select name="template" label="Template" choices=templates blank="Any" />
                <Field name="since" label=format!("From ({zone})") kind="datetime-local" />
                <Field name="until" label=format!("Before ({zone})") kind="datetime-local" />
            </div>
            {narrowed}
        </form>
    }
    .into_any()
}

pub fn no_deliveries_yet() -> AnyView {
    view! {
        <Empty title="Nothing has been sent here yet" advice="Each message shows up within a moment, with what became of it.">
            {go("/send", "Send a notification", "button")}
        </Empty>
    }
    .into_any()
}

fn nothing_matches(path: &'static str) -> AnyView {
    view! {
        <Empty title="Nothing matches" advice="A search takes a whole id, address or key, and looks only in this environment.">
            {go(path, "Show everything", "button")}
        </Empty>
    }
    .into_any()
}

/// Events that digests take in place of deliveries.
pub fn event_table(events: Vec<Event>) -> AnyView {
    let row = |Event { notification, recipient, key, status, closes_at, digest }| {
        let outcome = match (digest, closes_at) {
            (Some(digest), _) => linked(&format!("/log?search={digest}"), "Carried by a digest"),
            (_, Some(at)) => text(format!("Gathered for a digest at {}", place().exactly(at))),
            _ => text(words::capital(status.as_str())),
        };
        [
            text(recipient),
            outcome,
            text(key),
            linked(&format!("/log?search={notification}"), notification),
        ]
    };
    let columns = [
        ("Recipient", "text"),
        ("Event", "text"),
        ("Digest", "wide text"),
        ("Notification", "wide text"),
    ];
    (!events.is_empty()).then(|| table(columns, events.into_iter().take(50).map(row))).into_any()
}

pub fn status_badge(status: Status) -> AnyView {
    let (text, tone) = words::status(status);
    view! { <Badge tone text /> }.into_any()
}

pub fn delivery_table(deliveries: Vec<Delivery>) -> AnyView {
    let columns = [
        ("Recipient", "text"),
        ("Status", ""),
        ("Channel", "wide"),
        ("Message", "wide text"),
        ("Accepted", "number"),
    ];
    let row = |delivery: Delivery| {
        let why =
            delivery.reason.map(|reason| words::capital(reason.explain())).unwrap_or_default();
        [
            linked(&format!("/deliveries/{}", delivery.id), delivery.recipient),
            if why.is_empty() {
                status_badge(delivery.status)
            } else {
                two_lines(status_badge(delivery.status), why)
            },
            text(words::channel(delivery.channel)),
            match delivery.template {
                Some(template) => two_lines(text(template), delivery.category),
                None => text(delivery.category),
            },
            when(delivery.accepted_at),
        ]
    };
    table(columns, deliveries.into_iter().map(row))
}

pub async fn refusals(page: Page) -> Reply {
    let query = page.query.clone();
    let filter = Filter { search: query.filled("search"), ..Filter::default() };
    let found = page.service.refusals(&page.caller, &filter, query.paging()).await?;
    page.show(Section::Log, "Refused requests", query.clone(), || {
        let columns = [("Recipients", "text"), ("Why", "text"), ("Key", "wide text"), ("When", "number")];
        let list = match (found.data.is_empty(), filter.search) {
            (true, None) => view! {
                <Empty title="No request has been refused" advice="A send that is refused, or that repeats an earlier one, is listed here without its content." />
            }
            .into_any(),
            (true, Some(_)) => nothing_matches("/log/refused"),
            (false, _) => table(columns, found.data.into_iter().map(refusal_row)),
        };
        let search = view! { <form method="get">{log_search()}</form> };
        (heading(&query, true), search, list, pager("/log/refused", &query, found.next)).into_any()
    })
}

fn refusal_row(refusal: Refusal) -> [AnyView; 4] {
    let recipients = match &refusal.recipients[..] {
        [] => "None named".to_owned(),
        [one] => one.clone(),
        [first, others @ ..] => format!("{first} and {} more", others.len()),
    };
    let why = match (refusal.code.as_str(), refusal.notification) {
        (_, Some(first)) => {
            linked(&format!("/log?search={first}"), "A duplicate of an earlier request")
        }
        ("key_reused", _) => text("Its key had been used for another request"),
        ("unknown_recipient", _) => text("No recipient has this id"),
        ("rate_limited", _) => text("Over the rate limit"),
        ("backlog_full", _) => text("Too many deliveries were waiting"),
        ("overloaded", _) => text("More was coming than could be stored"),
        ("forbidden", _) => text("The API key may not send"),
        (code, _) => {
            let field = refusal.field.map(|field| format!(": {field}")).unwrap_or_default();
            text(words::capital(&code.replace('_', " ")) + &field)
        }
    };
    [
        text(recipients),
        two_lines(why, refusal.request_id),
        text(refusal.key.unwrap_or_default()),
        when(refusal.at),
    ]
}
