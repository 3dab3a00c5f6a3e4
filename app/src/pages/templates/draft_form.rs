//! A whole draft as one form. What is not on screen travels in hidden fields, so that moving
//! between channels and locales loses nothing and stores nothing.

use std::collections::BTreeSet;

use domain::{
    Channel, Content, Invalid, Priority,
    cascade::{Cascade, usual_wait},
    recipient::language_tag,
    template::{Draft, MOST_LOCALES, field_of},
};
use serde_json::{Map, Value, json};

use crate::web::Form;

pub const FORMATS: [&str; 3] = ["markdown", "html", "mjml"];
/// Starts the name of the field for one variable's sample.
pub const SAMPLE: &str = "sample.";

/// The same as the path that an error about it has.
pub fn name_of(locale: &str, channel: Channel, part: &str) -> String {
    format!("{}.{channel}.{part}", field_of(locale))
}

/// The channel and locale that are on screen.
#[derive(Clone)]
pub struct View {
    pub channel: Channel,
    pub locale: String,
}

impl View {
    pub fn of(form: &Form) -> Self {
        Self {
            channel: form.text("channel").parse().unwrap_or(Channel::Email),
            locale: form.text("locale").to_owned(),
        }
    }

    pub fn name(&self, part: &str) -> String {
        name_of(&self.locale, self.channel, part)
    }

    /// Which of [`FORMATS`] this locale's email is in.
    pub fn format(&self, form: &Form) -> &'static str {
        let written = |locale: &str| {
            FORMATS
                .into_iter()
                .find(|format| form.filled(&name_of(locale, Channel::Email, format)).is_some())
        };
        let chosen = FORMATS.into_iter().find(|format| *format == form.text("format"));
        written(&self.locale).or(chosen).or(written("")).unwrap_or(FORMATS[0])
    }
}

pub fn to_form(draft: &Draft) -> Form {
    let mut form = Form::default()
        .with_any("name", draft.name.as_ref())
        .with("category", &draft.category)
        .with_any("priority", draft.priority)
        .with("syntax", draft.syntax)
        .with_any("default_locale", draft.default_locale.as_ref())
        .with_any("channel", draft.content.channels().first())
        .with("sample", json!(draft.sample));
    if let Some(Cascade { order, wait, until, in_app_when_online }) = &draft.route {
        form = form
            .with_list("route.order", order)
            .with("route.wait", wait)
            .with("route.until", until);
        form = form.with_any("route.in_app_when_online", in_app_when_online.then_some("yes"));
    }
    for (locale, content) in draft.contents() {
        content
            .to_parts()
            .into_iter()
            .for_each(|(channel, part, text)| form.tick(&name_of(locale, channel, part), text));
    }
    form
}

/// Those that have any text, and the one on screen.
pub fn locales(form: &Form) -> BTreeSet<&str> {
    let filled = form.fields.iter().filter(|(_, text)| !text.trim().is_empty());
    let tags = filled.filter_map(|(name, _)| name.strip_prefix("locales.")?.split('.').next());
    tags.chain(form.filled("locale")).take(MOST_LOCALES * 20).collect()
}

pub fn sample_text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(_) | Value::Object(_) => format!("{value:#}"),
        _ => value.to_string(),
    }
}

pub fn sample_at<'a>(sample: &'a Value, path: &str) -> &'a Value {
    path.split('.').fold(sample, |parent, key| &parent[key])
}

/// What was saved, with what has been typed over it.
pub fn sample(form: &Form) -> Map<String, Value> {
    let saved: Value = serde_json::from_str(form.text("sample")).unwrap_or_default();
    let mut sample = saved.clone();
    for (path, typed) in
        form.fields.iter().filter_map(|(name, typed)| Some((name.strip_prefix(SAMPLE)?, typed)))
    {
        if domain::template::tidy(typed) != sample_text(sample_at(&saved, path)) {
            *islands::slot(&mut sample, path) =
                if typed.is_empty() { Value::Null } else { islands::typed_value(typed) };
        }
    }
    if let Value::Object(fields) = sample { fields } else { Map::new() }
}

pub fn to_draft(form: &Form) -> Result<Draft, Invalid> {
    let content = |locale: &str| {
        let names = Channel::ALL
            .iter()
            .flat_map(|&channel| channel.parts().iter().map(move |&part| (channel, part)));
        Content::from_parts(names.map(|(channel, part)| {
            (channel, part, form.text(&name_of(locale, channel, part)).to_owned())
        }))
    };
    let priority =
        form.number("priority")?.map(|number| Priority::try_from(i64::from(number))).transpose();
    let route = Cascade {
        order: form
            .list("route.order")
            .map_err(|_| Invalid::new("route.order", "Use in_app, push, email or sms."))?,
        wait: form.read("route.wait")?.unwrap_or(usual_wait()),
        until: form.chosen("route.until")?.unwrap_or_default(),
        in_app_when_online: form.has("route.in_app_when_online", "yes"),
    };
    Ok(Draft {
        route: Some(route).filter(|route| !route.order.is_empty()),
        name: form.filled("name").map(str::to_owned),
        category: form.text("category").to_owned(),
        priority: priority.map_err(|why| Invalid::from_sentence("priority", why))?,
        syntax: form.chosen("syntax")?.unwrap_or_default(),
        default_locale: form.filled("default_locale").map(str::to_owned),
        content: content(""),
        locales: locales(form).into_iter().map(|tag| (tag.to_owned(), content(tag))).collect(),
        sample: sample(form),
        publish: false,
        base_version: form.number("base_version")?,
    })
}

/// The form after a button that only changes what is on screen.
pub fn moved(form: Form) -> Result<Form, Invalid> {
    let (view, to) = (View::of(&form), form.text("go").to_owned());
    Ok(match to.split_once(' ') {
        Some((field @ ("channel" | "locale"), value)) => form.with(field, value),
        Some(("format", format)) if FORMATS.contains(&format) => {
            let from = view.name(view.format(&form));
            let text = form.text(&from).to_owned();
            form.with(&from, "").with(&view.name(format), text).with("format", format)
        }
        Some(("add", _)) => {
            let tag = language_tag("new_locale", form.text("new_locale").trim())?;
            form.with("locale", tag).with("new_locale", "")
        }
        _ => form,
    })
}

/// Brings the part that an error is about on screen.
pub fn showing(form: Form, field: &str) -> Form {
    let path: Vec<_> = field.split('.').collect();
    match path[..] {
        ["content", channel, ..] => form.with("locale", "").with("channel", channel),
        ["locales", locale, channel, ..] => form.with("locale", locale).with("channel", channel),
        _ => form,
    }
}
