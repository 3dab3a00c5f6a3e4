//! Webhooks: their settings, their secrets and their messages.

use domain::{
    Permission,
    webhook::{Attempt, EventType, MessageStatus},
};
use leptos::prelude::*;
use service::webhooks::{Message, Replay, Webhook, WebhookAndSecret, WebhookChange};

use super::keys::{overlap_field, read_roll};
use crate::{
    ui::*,
    web::{Form, Page, Reply},
};

fn with_events(events: &[EventType]) -> Form {
    let mut form = Form::default();
    events.iter().for_each(|event| form.tick("events", event));
    form
}

fn fields() -> AnyView {
    let ticks =
        EventType::ALL.iter().map(|event| (event.as_str(), event.to_string(), "")).collect();
    view! {
        <Field name="url" label="Address" required=true help="Such as https://example.com/hooks/tidings." />
        <Ticks name="events" label="Events" kind="checkbox" ticks />
    }
    .into_any()
}

fn read(form: &Form) -> WebhookChange {
    WebhookChange {
        url: Some(form.text("url").trim().to_owned()),
        events: Some(form.all("events").flat_map(str::parse).collect()),
        enabled: form.filled("enabled").map(|choice| choice == "true"),
    }
}

pub async fn list(page: Page) -> Reply {
    list_with(&page, with_events(EventType::ALL)).await
}

async fn list_with(page: &Page, form: Form) -> Reply {
    let all = page.service.webhooks(&page.caller).await?.data;
    page.show(Section::Webhooks, "Webhooks", form, || {
        let row = |webhook: Webhook| {
            let (tone, state) = if webhook.enabled { (Tone::Good, "On") } else { (Tone::Plain, "Off") };
            let events = text(format!("{} of {}", webhook.events.len(), EventType::ALL.len()));
            [linked(&format!("/webhooks/{}", webhook.id), webhook.url), events, view! { <Badge tone text=state /> }.into_any()]
        };
        let list = match all.is_empty() {
            true => view! { <Empty title="There is no webhook here yet" advice="Add one, and your backend hears of deliveries and opt-outs as they happen." /> }.into_any(),
            false => table([("Address", "text"), ("Events", "wide"), ("State", "")], all.into_iter().map(row)),
        };
        let adder = page.caller.may(Permission::Webhooks).then(|| view! {
            <div class="narrow"><Card title="Add a webhook"><Post submit="Add webhook">{fields()}</Post></Card></div>
        });
        view! { <Heading title="Webhooks" lead="Signed requests about statuses, consent and suppressions." /> {list} {adder} }.into_any()
    })
}

pub async fn add(page: Page, form: Form) -> Reply {
    match page.service.add_webhook(&page.caller, read(&form)).await {
        Ok(added) => reveal(&page, added),
        Err(error) => list_with(&page, form.refused(error)?).await,
    }
}

fn reveal(page: &Page, WebhookAndSecret { webhook, secret }: WebhookAndSecret) -> Reply {
    page.show(Section::Webhooks, "The signing secret", Form::default(), || {
        view! {
            <Heading title="The signing secret" lead=webhook.url />
            <div class="stack narrow">
                <Notice tone=Tone::Warn>"Copy it now. It is not shown again."</Notice>
                <div class="secret">{copyable(secret, "the secret")}</div>
                <div class="row">{go(&format!("/webhooks/{}", webhook.id), "Open the webhook", "button")}</div>
            </div>
        }
        .into_any()
    })
}

fn message_row(message: Message, replay_path: Option<&str>) -> [AnyView; 4] {
    let (tone, state) = match message.status {
        MessageStatus::Waiting => (Tone::Warn, "Waiting"),
        MessageStatus::Delivered => (Tone::Good, "Delivered"),
        MessageStatus::Failed => (Tone::Bad, "Failed"),
    };
    let answer = |attempt: &Attempt| {
        let said = attempt.status.map(|status| status.to_string()).or(attempt.error.clone());
        format!("{}, {}\n", said.unwrap_or_default(), words::relative(attempt.at))
    };
    let body = serde_json::to_string_pretty(&message.event).expect("plain data");
    let story = message.attempts.iter().map(answer).collect::<String>() + &body;
    let replay = replay_path
        .map(|path| action(&format!("{path}?message={}", message.id), "Replay", "button slim"));
    [
        view! { <details><summary>{message.event.kind.as_str()}</summary><pre>{story}</pre></details> }.into_any(),
        view! { <Badge tone text=state /> }.into_any(),
        when(message.event.timestamp),
        actions(replay),
    ]
}

pub async fn show(page: Page) -> Reply {
    let webhook = page.service.webhook(&page.caller, page.id()?).await?;
    show_with(
        &page,
        with_events(&webhook.events).with("url", webhook.url).with("enabled", webhook.enabled),
    )
    .await
}

async fn show_with(page: &Page, form: Form) -> Reply {
    let webhook = page.service.webhook(&page.caller, page.id()?).await?;
    let messages =
        page.service.webhook_messages(&page.caller, webhook.id, page.query.paging()).await?;
    let (path, may_change) =
        (format!("/webhooks/{}", webhook.id), page.caller.may(Permission::Webhooks));
    page.show(Section::Webhooks, "Webhook", form, || {
        let [replay, roll, delete] = ["replay", "roll", "delete"].map(|verb| format!("{path}/{verb}"));
        let rows = messages.data.iter().map(|message| message_row(message.clone(), may_change.then_some(&*replay)));
        let log = match messages.data.is_empty() {
            true => view! { <Empty title="Nothing has been sent to it" advice="The last week's messages appear here, with each attempt." /> }.into_any(),
            false => table([("Event", "text"), ("State", ""), ("When", "wide number"), ("", "")], rows),
        };
        let buttons = may_change.then(|| view! {
            {action(&replay, "Replay failures", "button")}
            <Confirm path=roll label="Roll the secret" question="Roll the secret?" harmless=true>{overlap_field()}</Confirm>
            <Confirm path=delete label="Delete" question="Delete this webhook?"><p>"Its waiting messages are never sent."</p></Confirm>
        }.into_any());
        let pages = pager(&path, &page.query, messages.next);
        view! {
            <Heading title="Webhook" lead=webhook.url>{buttons}</Heading>
            <div class="split">
                <div class="stack">{log}{pages}</div>
                <Card title="Settings">
                    <Post submit="Save" read_only=!may_change>
                        {fields()}
                        <Select name="enabled" label="State" choices=choices([(true, "On"), (false, "Off")]) />
                    </Post>
                </Card>
            </div>
        }
        .into_any()
    })
}

pub async fn save(page: Page, form: Form) -> Reply {
    match page.service.change_webhook(&page.caller, page.id()?, read(&form)).await {
        Ok(webhook) => {
            page.done(&format!("/webhooks/{}", webhook.id), "The webhook is saved.").await
        }
        Err(error) => show_with(&page, form.refused(error)?).await,
    }
}

pub async fn roll(page: Page, form: Form) -> Reply {
    reveal(&page, page.service.roll_webhook(&page.caller, page.id()?, read_roll(&form)?).await?)
}

pub async fn replay(page: Page) -> Reply {
    let (id, which) = (page.id()?, Replay { message: page.query.read("message")? });
    let count = page.service.replay(&page.caller, id, which).await?.replayed;
    page.done(&format!("/webhooks/{id}"), format!("Messages to be sent again: {count}.")).await
}

pub async fn delete(page: Page) -> Reply {
    page.service.delete_webhook(&page.caller, page.id()?).await?;
    page.done("/webhooks", "The webhook is deleted.").await
}
