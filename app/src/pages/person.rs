//! One recipient: what they have agreed to, and what they were sent.

use domain::{
    Category, Channel, Permission,
    consent::{Preferences, Via},
    wording::ENGLISH,
};
use leptos::prelude::*;
use service::{
    Error, Paging, consent::Record, log::LogFilter, recipients::Recipient, topics::Topic,
};

use super::{
    log::{delivery_table, event_table},
    suppressions::suppression_table,
};
use crate::{
    ui::{preferences::Grid, *},
    web::{Form, Page, Reply, download},
};

const RECORDS: i32 = 20;
static CHANNELS: [(Channel, Option<String>); 4] =
    [(Channel::Email, None), (Channel::Sms, None), (Channel::Push, None), (Channel::InApp, None)];

pub fn person_path(id: &str) -> String {
    format!("/recipients/{}", segment(id))
}

/// What their form has rows for.
struct Rows {
    categories: Vec<Category>,
    topics: Vec<Topic>,
    preferences: Preferences,
}

impl Rows {
    async fn read(page: &Page) -> Result<Self, Error> {
        let (service, caller) = (&page.service, &page.caller);
        let preferences = service.preferences(caller, &page.id::<String>()?).await?;
        let topics = service.topics_for(caller, &preferences).await?;
        Ok(Self { categories: service.categories(caller)?.data, topics, preferences })
    }

    fn grid(&self) -> Grid<'_> {
        Grid {
            wording: &ENGLISH,
            categories: &self.categories,
            topics: &self.topics,
            channels: &CHANNELS,
        }
    }
}

pub async fn show(page: Page) -> Reply {
    let rows = Rows::read(&page).await?;
    show_with(&page, &rows, rows.grid().form(&rows.preferences)).await
}

async fn show_with(page: &Page, rows: &Rows, form: Form) -> Reply {
    let (service, caller) = (&page.service, &page.caller);
    let person = service.recipient(caller, &page.id::<String>()?).await?;
    let (id, may_change) = (person.id.clone(), caller.may(Permission::Recipients));
    let theirs = LogFilter { recipient: Some(id.clone()), ..LogFilter::default() };
    let messages = service.deliveries(caller, &theirs, Paging::first(10)).await?;
    let (records, held) = (
        service.latest_consent(caller, &id, RECORDS).await?,
        service.suppressions_of(caller, &id).await?,
    );
    let events = service.digest_events(caller, &id).await?;
    let link = service.recipient_links(caller, &id).await.ok().map(|links| links.preferences_url);
    let title = person.profile.name.clone().unwrap_or(id.clone());
    page.show(Section::Recipients, &title, form, || {
        let (path, is_guest) = (person_path(&id), person.guest);
        let lead = if is_guest { "A guest, known only by address." } else { "What they were sent, and what they have agreed to." };
        let buttons = may_change.then(|| view! {
            {(!is_guest).then(|| go(&format!("{path}/edit"), "Edit", "button"))}
            {go(&format!("{path}/export"), "Export", "button")}
            <Confirm path=format!("{path}/erase") label="Erase" question="Erase this person?">
                <p>"Their details, consent records and the content of their messages are removed, and what waits is cancelled. Totals stay, and so do their opt-outs, under a hash. This cannot be undone."</p>
            </Confirm>
        });
        let all_messages = messages.next.map(|_| linked(&Form::default().with("search", &id).link("/log"), "All of them, in the log"));
        let (switches, hours) = (rows.grid().table(), rows.grid().quiet_hours());
        view! {
            <Heading title=title.clone() lead>{buttons}</Heading>
            {(!held.is_empty()).then(|| view! { <h2>"Suppressions"</h2> {suppression_table(held, may_change)} })}
            <div class="row apart"><h2>"Messages"</h2>{all_messages}</div>
            {event_table(events)}
            {if messages.data.is_empty() { nothing("Nothing has been sent to them.") } else { delivery_table(messages.data) }}
            <div class="split">
                <Card title="Preferences">
                    <Post submit="Save preferences" read_only=!may_change>
                        {switches}
                        {hours}
                        <Field name="source" label="Where they asked for this (optional)" help="Such as a support ticket. It goes into the consent record." />
                    </Post>
                </Card>
                {details(person, link)}
            </div>
            <h2>"Consent history"</h2>
            {history(records)}
        }
        .into_any()
    })
}

fn nothing(sentence: &'static str) -> AnyView {
    view! { <p class="muted">{sentence}</p> }.into_any()
}

fn details(Recipient { id, profile, devices, .. }: Recipient, link: Option<String>) -> AnyView {
    let preferred: Vec<_> =
        profile.preferred_channels.iter().map(|&channel| words::channel(channel)).collect();
    let devices: Vec<_> = devices
        .into_iter()
        .flatten()
        .map(|d| {
            two_lines(text(d.platform.as_str().to_uppercase()), words::relative(d.registered_at))
        })
        .collect();
    let list = facts([
        ("Id", Some(copyable(id, "the id"))),
        ("Email", profile.email.map(text)),
        ("Phone", profile.phone.map(text)),
        ("Devices", (!devices.is_empty()).then(|| devices.into_any())),
        ("Locale", profile.locale.map(text)),
        ("Time zone", profile.time_zone.map(text)),
        ("Prefers", (!preferred.is_empty()).then(|| text(preferred.join(", ")))),
    ]);
    let attributes: Vec<_> = profile
        .attributes
        .iter()
        .map(|(key, value)| view! { <dt>{key.clone()}</dt><dd>{words::plain(value)}</dd> })
        .collect();
    view! {
        <div class="stack">
            <Card title="Details">{list}</Card>
            {(!attributes.is_empty()).then(|| view! { <Card title="Attributes"><dl class="facts">{attributes}</dl></Card> })}
            {link.map(|url| view! {
                <Card title="Their preference center">
                    <p class="muted">"Whoever has this link can change their preferences."</p>
                    <div class="row">
                        <a class="button slim" href=url.clone()>"Open it"</a>
                        <islands::CopyButton text=url what="the link".to_owned() />
                    </div>
                </Card>
            })}
        </div>
    }
    .into_any()
}

fn history(records: Vec<Record>) -> AnyView {
    if records.is_empty() {
        return nothing("They have changed nothing, so each category's default holds.");
    }
    let has_older = records.last().is_some_and(|oldest| oldest.number > 1);
    let row = |record: Record| {
        let via = match record.via {
            Via::Api => "The API",
            Via::Dashboard => "The dashboard",
            Via::PreferenceCenter => "Their preference center",
            Via::UnsubscribeLink => "An unsubscribe link",
            Via::Import => "An import",
            Via::Stop => "A STOP reply",
            Via::Start => "A START reply",
            Via::Complaint => "A spam complaint",
        };
        let summary = Some(record.change.summary()).filter(|summary| !summary.is_empty());
        let given =
            record.given_at.map(|at| format!("Given on {}.", place().format(at, "%-d %b %Y")));
        let notes = [
            given,
            record.source.map(|source| format!("Source: {source}.")),
            record.wording.map(|shown| format!("Shown: “{shown}”")),
        ];
        [
            two_lines(
                text(summary.unwrap_or("Consent noted".to_owned())),
                notes.into_iter().flatten().collect::<Vec<_>>().join(" "),
            ),
            two_lines(text(via), record.actor.unwrap_or_default()),
            text(record.number),
            when(record.at),
        ]
    };
    let columns =
        [("Change", "text"), ("Through", "wide text"), ("No.", "number"), ("When", "number")];
    (
        table(columns, records.into_iter().map(row)),
        has_older.then(|| nothing("Their export has the older records.")),
    )
        .into_any()
}

pub async fn save_preferences(page: Page, form: Form) -> Reply {
    let (service, caller, id) = (&page.service, &page.caller, page.id::<String>()?);
    caller.allowed_to(Permission::Recipients)?;
    let rows = Rows::read(&page).await?;
    let saved = async {
        let mut change = rows.grid().read(&form)?;
        // The person did not see this form.
        (change.wording, change.source) = (None, form.filled("source").map(str::to_owned));
        service.change_preferences(caller, &id, change).await
    };
    match saved.await {
        Ok(_) => page.done(&person_path(&id), "The preferences are saved.").await,
        Err(error) => show_with(&page, &rows, form.refused(error)?).await,
    }
}

pub async fn export(page: Page) -> Reply {
    Ok(download(page.service.export_recipient(&page.caller, &page.id::<String>()?).await?))
}

pub async fn erase(page: Page) -> Reply {
    page.service.erase(&page.caller, &page.id::<String>()?).await?;
    page.done("/recipients", "The recipient is erased.").await
}
