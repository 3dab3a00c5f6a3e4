//! Drafting a campaign.

use domain::{
    Invalid, Permission, Time,
    campaign::{Audience, Plan},
};
use islands::{slot, typed_value};
use leptos::prelude::*;
use serde_json::{Map, Value};
use service::{Error, Paging, campaigns::Campaign};

use super::path_of;
use crate::{
    pages::pickers::{data_fields, published_templates, template_picker},
    ui::*,
    web::{Form, Page, Reply},
};

const MOST_CHOICES: usize = 1000;

fn filled_from(page: &Page, plan: &Plan) -> Form {
    fn add_data(form: &mut Form, path: String, value: &Value) {
        match value {
            Value::Object(fields) => fields
                .iter()
                .for_each(|(key, value)| add_data(form, format!("{path}.{key}"), value)),
            value => form.tick(&path, words::plain(value)),
        }
    }
    let audience = match &plan.audience {
        Audience::All(_) => "all".to_owned(),
        Audience::Topic(key) => format!("topic:{key}"),
        Audience::Segment(key) => format!("segment:{key}"),
    };
    let (timing, at) = match (plan.send_at, plan.local_time) {
        (Some(at), _) => ("instant", page.place.as_typed(at)),
        (_, Some(local)) => ("local", local.to_string()),
        _ => ("now", String::new()),
    };
    let mut form = Form::default()
        .with("name", &plan.name)
        .with("template", &plan.template)
        .with("audience", audience);
    form = form
        .with("timing", timing)
        .with("send_at", at)
        .with_any("expires_at", plan.expires_at.map(|at| page.place.as_typed(at)));
    plan.channels.iter().flatten().for_each(|channel| form.tick("channels", channel));
    add_data(&mut form, "json.data".to_owned(), &Value::Object(plan.data.clone()));
    form
}

/// A draft keeps its version for as long as it keeps its template.
fn pinned_version(draft: Option<&Plan>, template: &str) -> Option<i32> {
    draft.filter(|draft| draft.template == template)?.version
}

/// Changes only what was typed over, because the API can store data that no field shows, and types
/// that text does not tell apart.
fn read_data(page: &Page, form: &Form, draft: Option<&Plan>) -> Map<String, Value> {
    let shown = draft.map(|draft| filled_from(page, draft)).unwrap_or_default();
    let mut data = Value::Object(draft.map(|draft| draft.data.clone()).unwrap_or_default());
    for (name, text) in &form.fields {
        let Some(path) = name.strip_prefix("json.data.") else { continue };
        // A browser takes the line breaks out of a field of one line.
        if *text == shown.text(name).replace(['\r', '\n'], "") {
            continue;
        }
        if text.trim().is_empty() {
            let mut keys = path.split('.');
            let last = keys.next_back().unwrap_or_default();
            if let Some(Value::Object(parent)) = keys.try_fold(&mut data, |it, key| it.get_mut(key))
            {
                parent.remove(last);
            }
            continue;
        }
        let value = slot(&mut data, path);
        let is_text_on_purpose = value.as_str().is_some_and(|old| !typed_value(old).is_string());
        *value = if is_text_on_purpose { text.as_str().into() } else { typed_value(text) };
    }
    data.as_object().cloned().unwrap_or_default()
}

fn read(page: &Page, form: &Form, draft: Option<&Plan>) -> Result<Plan, Invalid> {
    let audience = match form.text("audience").split_once(':') {
        Some(("topic", key)) => Audience::Topic(key.to_owned()),
        Some(("segment", key)) => Audience::Segment(key.to_owned()),
        _ if form.text("audience") == "all" => Audience::All(true),
        _ => return Err(Invalid::new("audience", "Choose who it goes to.")),
    };
    let (send_at, local_time) = match (form.text("timing"), form.filled("send_at")) {
        ("now", None) => (None, None),
        ("now", Some(_)) => {
            return Err(Invalid::new("send_at", "Empty this, or choose above how it is meant."));
        }
        (_, None) => return Err(Invalid::new("send_at", "Give a date and a time.")),
        ("local", _) => (None, form.read("send_at")?),
        _ => (form.time("send_at", &page.place.zone)?, None),
    };
    let channels: Vec<_> = form.all("channels").flat_map(str::parse).collect();
    if channels.is_empty() {
        return Err(Invalid::new("channels", "Choose at least one."));
    }
    Ok(Plan {
        name: form.text("name").trim().to_owned(),
        template: form.text("template").to_owned(),
        version: pinned_version(draft, form.text("template")),
        data: read_data(page, form, draft),
        channels: Some(channels),
        audience,
        send_at,
        local_time,
        expires_at: form.time("expires_at", &page.place.zone)?,
    })
}

async fn show(page: &Page, title: &'static str, mut form: Form, draft: Option<&Plan>) -> Reply {
    let (service, caller, mut templates) =
        (&page.service, &page.caller, published_templates(page).await?);
    let is_published = |key: &str| templates.iter().any(|(known, _)| known == key);
    let chosen =
        page.query.filled("template").filter(|key| is_published(key)).or(form.filled("template"));
    let Some(key) = chosen.or(templates.first().map(|(key, _)| &**key)).map(str::to_owned) else {
        return page.show(Section::Campaigns, title, form, || {
            view! {
                <Heading title lead="A campaign sends a template." />
                <Empty title="No template is published here" advice="Write one and publish it in this environment, and then come back.">{go("/templates", "Open the templates", "button")}</Empty>
            }.into_any()
        });
    };
    if !is_published(&key) {
        templates.insert(0, (key.clone(), format!("{key} (not published)")));
    }
    let (version, audience) = (pinned_version(draft, &key), page.query.filled("audience"));
    let (variables, covered) = match service.template_outline(caller, &key, version).await {
        Err(Error::NotFound(_)) => {
            return page.show(Section::Campaigns, title, form, || {
                let picker = template_picker(&key, templates, audience);
                view! {
                    <Heading title lead="A campaign sends a template." />
                    <Empty title="Its template is not published here" advice="Publish it in this environment, or choose another.">{picker}</Empty>
                }.into_any()
            });
        }
        outline => outline?,
    };
    if form.status().is_success() && form.filled("channels").is_none() {
        covered.iter().for_each(|channel| form.tick("channels", channel));
    }
    let segments = service.segments(caller, Paging::first(MOST_CHOICES)).await?.data.into_iter();
    let topics = service.topics(caller, Paging::first(MOST_CHOICES)).await?.data.into_iter();
    let mut audiences = choices([("all", "Everyone")]);
    audiences.extend(
        segments.map(|it| (format!("segment:{}", it.key), format!("Segment: {}", it.name))),
    );
    audiences.extend(topics.map(|it| (format!("topic:{}", it.key), format!("Topic: {}", it.name))));

    page.show(Section::Campaigns, title, form, || {
        let channels = covered.iter().map(|&channel| (channel.as_str(), words::channel(channel).to_owned(), "")).collect();
        let zone = place().format(Time::now(), "%Z");
        let timings = vec![
            ("now", "When I start it".to_owned(), ""),
            ("instant", format!("At one instant, in {zone}"), ""),
            ("local", "At each person's local time".to_owned(), "Where that time has passed, it goes at once."),
        ];
        let picker = template_picker(&key, templates, audience);
        let pinned = version.map(|number| view! { <p class="muted">{format!("It sends version {number} of this template.")}</p> });
        view! {
            <Heading title lead="Nothing is sent until you have seen its forecast and started it." />
            <div class="narrow stack">
                {picker}
                {pinned}
                <Post submit="Save and see the forecast">
                    <input type="hidden" name="template" value=key />
                    <Field name="name" label="Name" required=true help="Only your team sees it." />
                    <Select name="audience" label="Audience" choices=audiences blank="Choose" />
                    <Ticks name="channels" label="Channels" kind="checkbox" ticks=channels />
                    {(!variables.is_empty()).then(|| view! { <h2>"The template's data"</h2>{data_fields(variables)} })}
                    <Ticks name="timing" label="Send" kind="radio" ticks=timings />
                    <div class="pair">
                        <Field name="send_at" label="Date and time" kind="datetime-local" />
                        <Field name="expires_at" label=format!("Deadline, in {zone} (optional)") kind="datetime-local" help="What has not gone by then expires." />
                    </div>
                </Post>
            </div>
        }
        .into_any()
    })
}

pub async fn new(page: Page) -> Reply {
    page.caller.allowed_to(Permission::Campaigns)?;
    show(
        &page,
        "New campaign",
        Form::default().with("timing", "now").with("audience", page.query.text("audience")),
        None,
    )
    .await
}

pub async fn edit(page: Page) -> Reply {
    page.caller.allowed_to(Permission::Campaigns)?;
    let campaign = page.service.campaign(&page.caller, page.id()?).await?;
    show(&page, "Edit the campaign", filled_from(&page, &campaign.plan), Some(&campaign.plan)).await
}

async fn submit(page: &Page, draft: Option<&Campaign>, title: &'static str, form: Form) -> Reply {
    let (service, caller) = (&page.service, &page.caller);
    let before = draft.map(|draft| &draft.plan);
    let saved: Result<_, Error> = match (read(page, &form, before), draft) {
        (Ok(plan), Some(draft)) => service.edit_campaign(caller, draft.id, plan).await,
        (Ok(plan), None) => service.add_campaign(caller, plan).await,
        (Err(invalid), _) => Err(invalid.into()),
    };
    match saved {
        Ok(campaign) => page.done(&path_of(campaign.id), "The draft is saved.").await,
        Err(error) => show(page, title, form.refused(error)?, before).await,
    }
}

pub async fn add(page: Page, form: Form) -> Reply {
    page.caller.allowed_to(Permission::Campaigns)?;
    submit(&page, None, "New campaign", form).await
}

pub async fn save(page: Page, form: Form) -> Reply {
    page.caller.allowed_to(Permission::Campaigns)?;
    let campaign = page.service.campaign(&page.caller, page.id()?).await?;
    submit(&page, Some(&campaign), "Edit the campaign", form).await
}
