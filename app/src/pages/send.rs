//! Sending one notification by hand.

use domain::{Channel, Invalid, Mode, Permission, RequestId, new_id};
use islands::{CurlPreview, send_request};
use leptos::prelude::*;
use serde_json::Value;
use service::{
    Error,
    intake::{DryRun, Sent},
};

use super::{
    dry_run::forecast,
    pickers::{category_keys, data_fields, published_templates, template_picker},
};
use crate::{
    ui::*,
    web::{Form, Page, Reply, security::with_previews},
};

/// What the form sends.
enum Kind {
    Inline(Channel),
    Template { key: String, variables: Vec<String> },
}

pub async fn new(page: Page) -> Reply {
    let mut form = Form::default().with("json.category", "informational");
    if page.query.fields.is_empty() && page.place.mode == Mode::Test {
        form = form
            .with("json.to", &page.person.email)
            .with("json.content.email.subject", "Hello from Tidings")
            .with("json.content.email.text", "This is my first notification.");
    }
    show(&page, form, None).await
}

async fn show(page: &Page, form: Form, dry_run: Option<DryRun>) -> Reply {
    let (service, caller) = (&page.service, &page.caller);
    let templates = published_templates(page).await?;
    let categories = category_keys(page)?;
    // A key of its own makes a double click harmless, and the same text twice not a duplicate.
    let key = new_id::<RequestId>().to_string().replace("req_", "dashboard-");
    let mut form = form.with("json.key", &key);
    let kind = match page.query.filled("template") {
        Some(key) => {
            form = form.with("json.template", key).with("json.category", "");
            Kind::Template {
                key: key.to_owned(),
                variables: service.template_outline(caller, key, None).await?.0,
            }
        }
        None => Kind::Inline(page.query.chosen("channel")?.unwrap_or(Channel::Email)),
    };
    let (fields, base_url) = (form.fields.clone(), service.public_url().to_owned());
    page.show(Section::Send, "Send", form, || {
        let (lead, submit) = match page.place.mode {
            Mode::Test => ("Try a notification. It lands in the sandbox.", "Send to the sandbox"),
            Mode::Live => ("Send one notification to a real person.", "Send for real"),
        };
        if !caller.may(Permission::Send) {
            let advice = "A viewer can read the log, but cannot send. Ask an owner for another role.";
            return view! { <Heading title="Send" lead /><Empty title="Your role cannot send" advice /> }.into_any();
        }
        let (tabs, picker) = (kind_tabs(&kind, &templates), match &kind {
            Kind::Template { key, .. } => template_picker(key, templates, None),
            Kind::Inline(_) => ().into_any(),
        });
        view! {
            <Heading title="Send" lead />
            {tabs}
            <div class="split">
                <div class="stack">
                    {picker}
                    <Post id="send" submit or=("dry_run", "Dry run")>
                        <input type="hidden" name="json.key" value=key />
                        {content_fields(kind, categories)}
                    </Post>
                </div>
                <div class="stack">
                    {dry_run.map(forecast)}
                    <section class="card stack"><CurlPreview base_url fields /></section>
                </div>
            </div>
        }
        .into_any()
    })
}

fn kind_tabs(kind: &Kind, templates: &Choices) -> AnyView {
    let inline = Channel::ALL.iter().map(|&channel| {
        let open = matches!(kind, Kind::Inline(chosen) if *chosen == channel);
        (format!("/send?channel={channel}"), words::channel(channel).to_owned(), open)
    });
    let template = templates.first().map(|(key, _)| {
        let path = Form::default().with("template", key).link("/send");
        (path, "Template".to_owned(), matches!(kind, Kind::Template { .. }))
    });
    tabs("What to send", inline.chain(template))
}

fn content_fields(kind: Kind, categories: Choices) -> AnyView {
    let to = |name: &'static str, help: &'static str| {
        view! { <Field name label="To" help required=true /> }.into_any()
    };
    let channel = match kind {
        Kind::Inline(channel) => channel,
        Kind::Template { key, variables } => {
            return view! {
                <input type="hidden" name="json.template" value=key />
                {to("json.to", "An email address, a phone number with its + code, or a recipient's id.")}
                {data_fields(variables)}
            }
            .into_any();
        }
    };
    let part = |name: &str| format!("json.content.{channel}.{name}");
    let line = |name, label: &'static str| view! { <Field name=part(name) label /> }.into_any();
    let area = |name, label: &'static str| view! { <TextArea name=part(name) label /> }.into_any();
    let notice =
        |to| vec![to, line("title", "Title"), area("body", "Body"), line("url", "Link (optional)")];
    let fields = match channel {
        Channel::Email => vec![
            to("json.to", "An email address, or a recipient's id."),
            line("subject", "Subject"),
            area("text", "Text"),
            area("html", "HTML (optional)"),
        ],
        Channel::Sms => vec![
            to("json.to", "A phone number with its + code, or a recipient's id."),
            area("text", "Text"),
        ],
        Channel::Push => {
            notice(to("json.to", "The id of a recipient whose device your app has registered."))
        }
        Channel::InApp => notice(to("json.to.id", "A recipient's id. A new one is created.")),
    };
    view! { {fields} <Select name="json.category" label="Category" choices=categories /> }
        .into_any()
}

pub fn not_a_recipient() -> Invalid {
    Invalid::new("to", "This is not an address, and no recipient has it as their id.")
}

/// What a form's fields ask to send. An import without ids makes each address an id, and a guest
/// at that address would have neither the person's opt-outs nor their attributes.
pub async fn request_from(page: &Page, fields: &[(String, String)]) -> Result<Value, Error> {
    let mut request = send_request(fields);
    let to = &request["to"];
    let Some(address) = to["email"].as_str().or(to["phone"].as_str()) else { return Ok(request) };
    for id in [address.to_owned(), address.to_lowercase()] {
        match page.service.recipient(&page.caller, &id).await {
            Ok(person) if !person.guest => {
                request["to"] = person.id.into();
                break;
            }
            Ok(_) | Err(Error::NotFound(_)) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(request)
}

pub async fn send(page: Page, form: Form) -> Reply {
    let mut request = request_from(&page, &form.fields).await?;
    request["dry_run"] = form.filled("dry_run").is_some().into();
    let error = match page.service.send(&page.caller, request.to_string().as_bytes(), None).await {
        Ok(Sent::DryRun(dry_run)) => {
            return show(&page, form, Some(dry_run)).await.map(with_previews);
        }
        Ok(Sent::Accepted(accepted)) => {
            let path = match page.query.filled("template") {
                // A template can cover several channels.
                Some(_) => format!("/log?search={}", accepted.id),
                None => format!("/deliveries/{}", accepted.id.delivery(1)),
            };
            return page.done(&path, "Accepted and stored.").await;
        }
        // The API's advice for these names routes and fields that the form does not have.
        Err(Error::Invalid(Invalid { code: "unknown_recipient", .. })) => not_a_recipient().into(),
        Err(Error::Invalid(invalid))
            if invalid.field == "template" && form.filled("json.template").is_none() =>
        {
            Invalid::new("", "Write a message first.").into()
        }
        Err(error) => error,
    };
    show(&page, form.refused(error)?, None).await
}
