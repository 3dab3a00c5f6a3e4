//! What the test environment would have sent, as it would look.

use domain::{DeliveryId, Message, Mode};
use leptos::prelude::*;
use service::content::{Capture, SandboxFilter};

use crate::{
    ui::*,
    web::{Form, Page, Reply},
};

pub async fn show(page: Page) -> Reply {
    let (service, caller, query) = (&page.service, &page.caller, page.query.clone());
    let paging = service::Paging { limit: 12, ..query.paging() };
    let listed = service.sandbox(caller, &SandboxFilter::default(), paging).await?;
    let newest = listed.data.first().map(|capture| capture.delivery);
    let chosen = query.text("open").parse().ok().or(newest);
    let only = SandboxFilter { delivery: chosen, ..SandboxFilter::default() };
    let open = service.sandbox(caller, &only, service::Paging::first(1)).await?.data.pop();
    page.show(Section::Sandbox, "Sandbox", Form::default(), || {
        let heading = view! { <Heading title="Sandbox" lead="Messages sent in test appear here as they arrive, and stay for a week." /> };
        if page.place.mode == Mode::Live {
            let advice = "Live messages go to real people, and are in the log.";
            return (heading, only_in(Mode::Test, "/sandbox", "The sandbox belongs to test", advice)).into_any();
        }
        let listed_state = format!("{:?}", listed.data.iter().map(|c| c.delivery.0).collect::<Vec<_>>());
        let pager = pager("/sandbox", &query, listed.next);
        let items = listed.data.into_iter().map(|capture| item(capture, chosen, &query)).collect_view();
        view! {
            {heading}
            <LiveRegion id="captures" state=newest.is_some().to_string()>
                {match newest {
                    None => empty(),
                    Some(_) => view! {
                        <div class="split list-first">
                            <LiveRegion id="list" state=listed_state><ul class="picker">{items}</ul>{pager}</LiveRegion>
                            <LiveRegion id="open" state=format!("{chosen:?}")>{open.map(opened)}</LiveRegion>
                        </div>
                    }
                    .into_any(),
                }}
            </LiveRegion>
            <islands::Live />
        }
        .into_any()
    })
}

fn empty() -> AnyView {
    view! {
        <Empty title="Waiting for a message" advice="Send with a test key or from the dashboard, and it shows up here by itself.">
            {go("/send", "Send a test", "button")}
        </Empty>
    }
    .into_any()
}

fn item(capture: Capture, open: Option<DeliveryId>, query: &Form) -> AnyView {
    let channel = words::channel(capture.message.channel());
    let gist = match capture.message {
        Message::Email(email) => email.subject,
        Message::Sms(sms) => sms.text,
        Message::Push(notice) | Message::InApp(notice) => {
            notice.title.or(notice.body).unwrap_or_default()
        }
    };
    let href = query.clone().with("open", capture.delivery).link(&link("/sandbox"));
    view! {
        <li>
            <a href=href aria-current=(open == Some(capture.delivery)).then_some("true")>
                <strong>{gist.chars().take(120).collect::<String>()}</strong>
                <span class="muted small">{when(capture.captured_at)}</span>
                <span class="muted small">{format!("{channel} to {}", capture.recipient)}</span>
            </a>
        </li>
    }
    .into_any()
}

fn opened(capture: Capture) -> AnyView {
    let timeline = linked(&format!("/deliveries/{}", capture.delivery), "See its timeline");
    let unsubscribe =
        capture.unsubscribe_url.map(|url| view! { <a href=url>"Follow its unsubscribe link"</a> });
    view! {
        <div class="row apart"><h2>{words::channel(capture.message.channel())}</h2><div class="row wide-gap">{unsubscribe}{timeline}</div></div>
        {preview(Some(capture.delivery), &capture.to, capture.message)}
    }
    .into_any()
}
