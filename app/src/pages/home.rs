//! What to do next, and what has just happened.

use domain::Mode;
use leptos::prelude::*;
use service::{Paging, log::LogFilter, tenants::Progress};

use super::log::{delivery_table, log_search, no_deliveries_yet};
use crate::{
    ui::*,
    web::{Form, Page, Reply, base_path},
};

pub async fn show(page: Page) -> Reply {
    let progress = page.service.progress(&page.caller).await?;
    let latest =
        page.service.deliveries(&page.caller, &LogFilter::default(), Paging::first(8)).await?.data;
    let state =
        format!("{progress:?}{:?}", latest.iter().map(|d| (d.id.0, d.status)).collect::<Vec<_>>());
    page.show(Section::Home, "Home", Form::default(), || {
        view! {
            <Heading title="Home" lead="Look anyone up to see what they were sent, and why not." />
            <form method="get" action=link("/log")>{log_search()}</form>
            <LiveRegion id="latest" state>
                {checklist(progress)}
                <div class="row apart"><h2>"Latest deliveries"</h2>{linked("/log", "Open the log")}</div>
                {if latest.is_empty() { no_deliveries_yet() } else { delivery_table(latest) }}
            </LiveRegion>
            <islands::Live />
        }
        .into_any()
    })
}

fn checklist(progress: Progress) -> AnyView {
    let steps = [
        (
            progress.has_key,
            "Create an API key",
            "Your backend sends with it.",
            Mode::Test,
            "/keys/new",
            "Create",
        ),
        (
            progress.has_sent_test,
            "Send a test",
            "It lands in the sandbox, and nowhere else.",
            Mode::Test,
            "/send",
            "Send",
        ),
        (
            progress.has_provider,
            "Connect a provider",
            "The account that carries your live email, SMS or push.",
            Mode::Live,
            "/providers",
            "Connect",
        ),
        (
            progress.has_sent_live,
            "Send a live message",
            "To yourself, to see it arrive.",
            Mode::Live,
            "/send",
            "Send",
        ),
    ];
    let done = steps.iter().filter(|step| step.0).count();
    if done == steps.len() {
        return ().into_any();
    }
    let title = format!("Get started: {done} of {} done", steps.len());
    let steps = steps.map(|(done, title, why, mode, path, verb)| {
        let href = base_path(place().tenant, mode) + path;
        let end = match done {
            true => view! { <Badge tone=Tone::Good text="Done" /> }.into_any(),
            false => {
                view! { <a class="button slim" href=href aria-label=title>{verb}</a> }.into_any()
            }
        };
        view! {
            <li class=done.then_some("done")>
                <span class="tick">{done.then(|| view! { <Icon path=icon::CHECK /> })}</span>
                <div><strong>{title}</strong><p class="muted">{why}</p></div>
                {end}
            </li>
        }
    });
    view! { <Card title><ol class="steps">{steps}</ol></Card> }.into_any()
}
