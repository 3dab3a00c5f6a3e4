//! One delivery: what became of it, and why.

use axum::{
    http::header::CONTENT_SECURITY_POLICY,
    response::{Html, IntoResponse},
};
use domain::{
    Channel, DeliveryId, Message, Mode, Money, Permission, Reason, Status, Time, outcome::Outcome,
    recipient::ERASED,
};
use leptos::prelude::*;
use service::{
    Error,
    accounts::Provider,
    content::Shown,
    history::{Attempt, Delivery, DeliveryStory, Moment, Notification, Receipt},
};

use super::{log::status_badge, person::person_path};
use crate::{
    ui::*,
    web::{Form, Page, Reply, security::PREVIEW_POLICY},
};

pub async fn show(page: Page) -> Reply {
    let (service, caller, id): (_, _, DeliveryId) = (&page.service, &page.caller, page.id()?);
    let DeliveryStory { delivery, attempts, receipts, timeline } =
        service.delivery(caller, id).await?;
    let notification = service.notification_alone(caller, delivery.notification).await?;
    let (content, providers) =
        (service.content(caller, id).await?, service.providers(caller).await?.data);
    let title = format!("{} to {}", words::channel(delivery.channel), delivery.recipient);
    page.show(Section::Log, &title, Form::default(), || {
        let state = format!(
            "{:?} {:?} {} {}",
            delivery.status,
            delivery.reason,
            timeline.len(),
            receipts.len()
        );
        let to = attempts.last().map_or(&delivery.recipient, |attempt| &attempt.to);
        let (content, details) =
            (content_card(id, to, content), details(&delivery, attempts.last(), notification));
        let answer = answer(&delivery, title.clone(), caller.may(Permission::Send));
        let cost = delivery.cost;
        view! {
            <LiveRegion id="answer" state=state.clone()>{answer}</LiveRegion>
            <div class="split">
                <div class="stack">
                    <LiveRegion id="story" state>
                        {timeline_card(timeline)}
                        {attempt_list(attempts, &providers, cost)}
                        {receipt_list(receipts)}
                    </LiveRegion>
                    {content}
                </div>
                {details}
            </div>
            <islands::Live />
        }
        .into_any()
    })
}

fn answer(delivery: &Delivery, title: String, may_act: bool) -> AnyView {
    let Delivery { id, status, reason, .. } = *delivery;
    let sentence =
        words::sentence(status, reason, delivery.due_at.filter(|due_at| *due_at > Time::now()));
    let next_step = match (status, reason) {
        (_, Some(Reason::NoProvider)) => linked("/providers", "Connect a provider"),
        (_, Some(Reason::AccountProblem | Reason::ProviderDown)) => {
            linked("/providers", "Check the provider")
        }
        (_, Some(Reason::Budget | Reason::CountryNotAllowed)) => {
            linked("/settings", "See the settings")
        }
        (
            _,
            Some(
                Reason::AddressSuppressed
                | Reason::Stop
                | Reason::Complaint
                | Reason::OptedOut
                | Reason::NoConsent
                | Reason::LeftTopic
                | Reason::QuietHours,
            ),
        ) => linked(&person_path(&delivery.recipient), "See their preferences"),
        (_, Some(Reason::FrequencyCap | Reason::PromotionalCap)) => {
            linked("/settings", "See the caps")
        }
        (Status::HandedOff, _) if place().mode == Mode::Test => {
            linked(&format!("/sandbox?open={id}"), "See it in the sandbox")
        }
        (Status::HandedOff, _) if delivery.channel == Channel::InApp => {
            text("It is in their inbox.")
        }
        (Status::HandedOff, _) => text("That is not proof that it arrived."),
        _ => ().into_any(),
    };
    let (retry, cancel) = (format!("/deliveries/{id}/retry"), format!("/deliveries/{id}/cancel"));
    let button = match status {
        _ if !may_act => ().into_any(),
        Status::Unknown => view! {
            <Confirm path=retry label="Send again" question="Send it again?">
                <p>"The provider may already have it, so this person could get it twice."</p>
            </Confirm>
        }
        .into_any(),
        Status::Queued if delivery.campaign.is_none() => view! {
            <Confirm path=cancel label="Cancel sending" question="Cancel this notification?">
                <p>"Every delivery of it that still waits is stopped, for all its recipients and channels. This cannot be undone."</p>
            </Confirm>
        }
        .into_any(),
        _ if status.can_be_retried_by_hand() => action(&retry, "Retry", "button"),
        _ => ().into_any(),
    };
    let detail = delivery.detail.clone().map(|detail| view! { <p><code>{detail}</code></p> });
    view! {
        {status_heading(title, status_badge(status), button)}
        <Notice tone=words::status(status).1><p><strong>{sentence}</strong> " " {next_step}</p>{detail}</Notice>
    }
    .into_any()
}

fn timeline_card(timeline: Vec<Moment>) -> AnyView {
    let step = |(index, moment): (usize, Moment)| {
        let sentence = words::sentence(moment.status, moment.reason, moment.until);
        let sentence = match (index, moment.reason) {
            _ if let Some(event) = moment.event => format!("{}.", words::fact(event)),
            (0, None) => "Accepted and stored.".to_owned(),
            (0, Some(_)) => format!("Accepted and stored. {sentence}"),
            _ => sentence,
        };
        let clock = place().format(moment.at, "%-d %b, %H:%M:%S%.3f %Z");
        view! {
            <li class=moment.event.map_or(words::status(moment.status).1.class(), |_| "")>
                <p>{sentence} " " {moment.detail.filter(|_| matches!(moment.status, Status::HandedOff | Status::Cancelled) || moment.event.is_some())}</p>
                <p class="muted small">{when(moment.at)} " · " {clock}</p>
            </li>
        }
    };
    let steps = timeline.into_iter().enumerate().map(step).collect_view();
    view! { <Card title="Timeline"><ol class="timeline">{steps}</ol></Card> }.into_any()
}

fn attempt_list(attempts: Vec<Attempt>, providers: &[Provider], cost: Money) -> AnyView {
    if attempts.is_empty() {
        return ().into_any();
    }
    let own = if place().mode == Mode::Test { "Sandbox" } else { "Inbox" };
    let row = |attempt: Attempt| {
        let provider = providers.iter().find(|provider| Some(provider.id) == attempt.provider);
        let outcome = match attempt.outcome {
            None => "Under way",
            Some(Outcome::Accepted) => "Accepted",
            Some(Outcome::Retry) => "Failed",
            Some(Outcome::Throttled) => "Throttled",
            Some(Outcome::AccountProblem) => "Account refused",
            Some(Outcome::Rejected) => "Message refused",
            Some(Outcome::Unreachable) => "Provider down",
            Some(Outcome::BadAddress | Outcome::Stopped) => "Address refused",
            Some(Outcome::Unknown | Outcome::Lapsed) => "No answer",
            Some(Outcome::RenderFailed | Outcome::NotCalled) => "Not called",
        };
        [
            text(attempt.number),
            two_lines(text(provider.map_or(own, |provider| &provider.name)), attempt.to),
            two_lines(
                text(
                    outcome.to_owned()
                        + if attempt.possible_duplicate { ", possibly a duplicate" } else { "" },
                ),
                attempt.detail.or(attempt.provider_ref).unwrap_or_default(),
            ),
            two_lines(
                text(words::money(attempt.cost)),
                if attempt.cost_is_reported { "as reported" } else { "" },
            ),
        ]
    };
    let columns =
        [("No.", "number"), ("Provider", "text"), ("Its answer", "text"), ("Cost", "number")];
    view! {
        <div class="row apart"><h2>"Attempts"</h2><p class="muted">{format!("{} in all", words::money(cost))}</p></div>
        {table(columns, attempts.into_iter().map(row))}
    }
    .into_any()
}

fn receipt_list(mut receipts: Vec<Receipt>) -> AnyView {
    receipts.retain(|receipt| receipt.provider.is_some());
    if receipts.is_empty() {
        return ().into_any();
    }
    let row = |Receipt { r#type, at, attempt, copy, detail, .. }| {
        let about = copy.map(|address| format!(" (the copy to {address})")).unwrap_or_default();
        [
            text(attempt.unwrap_or_default()),
            two_lines(text(words::fact(r#type).to_owned() + &about), detail.unwrap_or_default()),
            when(at),
        ]
    };
    let columns = [("Attempt", "number"), ("The provider's report", "text"), ("When", "number")];
    view! { <h2>"Receipts"</h2>{table(columns, receipts.into_iter().map(row))} }.into_any()
}

fn content_card(id: DeliveryId, to: &str, content: Shown) -> AnyView {
    let (message, note) = match content {
        Shown::Exact(message) => (Some(message), None),
        Shown::RenderedAgain(message) => {
            (Some(message), Some("Made again from its template version and data, with the recipient's present details.".to_owned()))
        }
        Shown::Withheld => (None, Some("Its category is sensitive, so the content is not shown.".to_owned())),
        Shown::Unavailable(why) => (None, Some(why)),
    };
    view! {
        <h2>"Content"</h2>
        {message.map(|message| preview(Some(id), to, message))}
        {note.map(|note| view! { <p class="muted">{note}</p> })}
    }
    .into_any()
}

fn details(delivery: &Delivery, attempt: Option<&Attempt>, notification: Notification) -> AnyView {
    let search =
        |text: &str, label: &str| linked(&Form::default().with("search", text).link("/log"), label);
    let template = notification.template.zip(notification.version);
    let list = facts([
        (
            "Recipient",
            Some(match delivery.reason {
                _ if delivery.recipient == ERASED => text("Erased"),
                Some(Reason::UnknownRecipient) => text(&delivery.recipient),
                _ => linked(&person_path(&delivery.recipient), &delivery.recipient),
            }),
        ),
        (
            "Consent",
            attempt.map(|attempt| {
                text(match attempt.consent {
                    Some(number) => format!("As of their record {number}"),
                    None => "The defaults: they had no record".to_owned(),
                })
            }),
        ),
        ("Campaign", delivery.campaign.map(|id| linked(&format!("/campaigns/{id}"), "Open it"))),
        ("Category", Some(text(&delivery.category))),
        ("Priority", Some(text(delivery.priority))),
        (
            "Template",
            template.map(|(key, version)| {
                linked(
                    &format!("/templates/{key}?version={version}"),
                    format!("{key}, version {version}"),
                )
            }),
        ),
        ("Deadline", Some(when(delivery.expires_at))),
        ("Key", notification.key.map(|key| copyable(key, "the key"))),
        ("Delivery", Some(copyable(delivery.id, "the delivery's id"))),
        ("Notification", Some(copyable(notification.id, "the notification's id"))),
    ]);
    let siblings = search(&notification.id.to_string(), "All deliveries of this notification");
    view! { <Card title="Details">{list}<p>{siblings}</p></Card> }.into_any()
}

/// An email's HTML, for a sandboxed frame.
pub async fn html_part(page: Page) -> Reply {
    let html = match page.service.content(&page.caller, page.id()?).await?.message() {
        Some(Message::Email(email)) => email.html,
        _ => None,
    };
    let html = html.ok_or(Error::NotFound("HTML part"))?;
    Ok(([(CONTENT_SECURITY_POLICY, PREVIEW_POLICY)], Html(html)).into_response())
}

pub async fn retry(page: Page) -> Reply {
    let id = page.id()?;
    page.service.retry(&page.caller, id).await?;
    page.done(&format!("/deliveries/{id}"), "It is queued again.").await
}

pub async fn cancel(page: Page) -> Reply {
    let id: DeliveryId = page.id()?;
    let stopped = page.service.cancel(&page.caller, id.notification()).await?;
    let news = match stopped.too_late {
        0 => format!("Cancelled {}.", stopped.cancelled),
        too_late => format!("Cancelled {}. It was too late for {too_late}.", stopped.cancelled),
    };
    page.done(&format!("/deliveries/{id}"), news).await
}
