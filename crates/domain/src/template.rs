//! A template as its author writes it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use utoipa::ToSchema;

use crate::{
    Channel, Content, Invalid, Priority,
    cascade::Cascade,
    input::{MEGABYTE, check_name},
    recipient::language_tag,
};

pub const MOST_LOCALES: usize = 30;
const MOST_SAMPLE_BYTES: usize = 64 * 1024;

words! {
    #[derive(Default)]
    Syntax as "text" {
        /// `{{ order }}`, with conditions, loops and filters.
        #[default]
        Jinja,
        /// `{order}`, and nothing else.
        Placeholders,
    }
}

words! {
    /// Text that templates share.
    SnippetKind as "text" {
        /// HTML around an email's body, which goes where it says `{{ content }}`.
        Layout,
        /// Put in place by `{% include "key" %}`.
        Partial,
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Snippet {
    pub kind: SnippetKind,
    pub key: String,
    /// 0 for the layout that comes with Tidings.
    #[serde(default)]
    pub version: i32,
    pub source: String,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Draft {
    pub name: Option<String>,
    pub category: String,
    pub priority: Option<Priority>,
    /// For sends that name neither channels nor a route.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub route: Option<Cascade>,
    #[serde(default)]
    pub syntax: Syntax,
    /// The language of `content`, for its dates, numbers and plurals. `en` by default.
    pub default_locale: Option<String>,
    pub content: Content,
    /// A channel that a locale lacks falls back from `pt-BR` to `pt`, and then to `content`.
    #[serde(default)]
    pub locales: BTreeMap<String, Content>,
    /// Data for previews.
    #[serde(default)]
    #[schema(value_type = Object)]
    pub sample: Map<String, Value>,
    /// Publishes it in the key's environment.
    #[serde(default, skip_serializing_if = "crate::input::always")]
    pub publish: bool,
    /// The newest version that you have seen, or 0 for none. If there is a newer one, the answer is 409.
    #[serde(default, skip_serializing_if = "crate::input::always")]
    pub base_version: Option<i32>,
}

/// A key is also a file's name.
pub fn check_key(key: &str) -> Result<(), Invalid> {
    let plain = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    if key.len() > 100
        || !key.starts_with(|c: char| c.is_ascii_alphanumeric())
        || !key.chars().all(plain)
    {
        return Err(Invalid::new(
            "key",
            "Use up to 100 letters, digits, -, _ and dots, starting with a letter or a digit.",
        ));
    }
    Ok(())
}

/// The same text, whether it comes from a browser, an editor on Windows or the API.
pub fn tidy(text: &str) -> String {
    text.trim_start_matches('\u{feff}').trim_end().replace("\r\n", "\n").replace('\r', "\n")
}

impl Channel {
    pub fn parts(self) -> &'static [&'static str] {
        match self {
            Self::Email => &[
                "subject",
                "preheader",
                "markdown",
                "mjml",
                "html",
                "text",
                "layout",
                "from",
                "reply_to",
                "cc",
                "bcc",
            ],
            Self::Sms => &["text"],
            Self::Push | Self::InApp => &["title", "body", "url"],
        }
    }
}

impl Content {
    /// Each part that is not blank, with a list of addresses as lines.
    pub fn to_parts(&self) -> Vec<(Channel, &'static str, String)> {
        let content = json!(self);
        let names = Channel::ALL
            .iter()
            .flat_map(|&channel| channel.parts().iter().map(move |&part| (channel, part)));
        let texts = names.map(|(channel, part)| {
            let value = &content[channel.as_str()][part];
            let lines = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
            (channel, part, lines.iter().filter_map(Value::as_str).collect::<Vec<_>>().join("\n"))
        });
        texts.filter(|(.., text)| !text.trim().is_empty()).collect()
    }

    pub fn from_parts(parts: impl IntoIterator<Item = (Channel, &'static str, String)>) -> Self {
        let mut content = json!({});
        for (channel, part, text) in parts.into_iter().filter(|(.., text)| !text.trim().is_empty())
        {
            let text = tidy(&text);
            let addresses =
                || text.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
            content[channel.as_str()][part] =
                if matches!(part, "cc" | "bcc") { addresses() } else { json!(text) };
        }
        serde_json::from_value(content).expect("the parts of `Channel::parts`")
    }
}

/// Where a locale's content is in a draft. The default's tag is empty.
pub fn field_of(locale: &str) -> String {
    if locale.is_empty() { "content".to_owned() } else { format!("locales.{locale}") }
}

impl Draft {
    /// The default first, under an empty tag.
    pub fn contents(&self) -> impl Iterator<Item = (&str, &Content)> {
        [("", &self.content)]
            .into_iter()
            .chain(self.locales.iter().map(|(tag, content)| (tag.as_str(), content)))
    }

    /// Brings its text and tags to their one spelling, and checks all that needs no compiler.
    pub fn normalise(&mut self) -> Result<(), Invalid> {
        self.name.iter().try_for_each(|name| check_name("name", name))?;
        self.default_locale = self
            .default_locale
            .as_deref()
            .map(|tag| language_tag("default_locale", tag))
            .transpose()?;
        if self.locales.len() > MOST_LOCALES {
            return Err(Invalid::new("locales", "A template has up to 30 locales."));
        }
        if json!(self.sample).to_string().len() > MOST_SAMPLE_BYTES {
            return Err(Invalid::new("sample", "Sample data takes up to 64 KB."));
        }
        let (mut tidied, mut bytes) = (BTreeMap::new(), 0);
        for (tag, content) in self.contents() {
            let field = field_of(tag);
            if content.email.as_ref().is_some_and(|email| !email.attachments.is_empty()) {
                return Err(Invalid::new(
                    "email.attachments",
                    "Attachments go with a send, and not in its template.",
                )
                .under(field));
            }
            let parts = content.to_parts();
            bytes += parts.iter().map(|(.., text)| text.len()).sum::<usize>();
            let tag = if field == "content" && tidied.is_empty() {
                String::new()
            } else {
                language_tag(&field, tag)?
            };
            if tidied.insert(tag, Content::from_parts(parts)).is_some() {
                return Err(Invalid::new(field, "This locale is given twice."));
            }
        }
        if bytes > MEGABYTE {
            return Err(Invalid::new("content", "A template's text takes up to 1 MB in all.")
                .coded(Invalid::TOO_LARGE));
        }
        self.content = tidied.remove("").unwrap_or_default();
        tidied.retain(|_, content| *content != Content::default());
        self.locales = tidied;
        let covered = self.content.channels();
        if covered.is_empty() {
            return Err(Invalid::new("content", "Give content for email, sms, push or in_app."));
        }
        self.route
            .iter()
            .try_for_each(|route| route.validate(&covered))
            .map_err(|invalid| invalid.under("route"))?;
        self.contents().try_for_each(|(tag, content)| {
            check_content(content, &covered).map_err(|invalid| invalid.under(field_of(tag)))
        })
    }
}

fn check_content(content: &Content, covered: &[Channel]) -> Result<(), Invalid> {
    if let Some(channel) = content.channels().into_iter().find(|channel| !covered.contains(channel))
    {
        return Err(Invalid::new(
            channel.as_str(),
            "The default content lacks this channel, and others fall back to it.",
        ));
    }
    let mut others = content.messages().filter(|message| message.channel() != Channel::Email);
    others.try_for_each(|message| {
        message.validate().map_err(|invalid| invalid.under(message.channel()))
    })?;
    let Some(email) = &content.email else { return Ok(()) };
    match [&email.markdown, &email.html, &email.mjml].into_iter().flatten().count() {
        0 if email.text.is_none() => {
            Err(Invalid::new("email.markdown", "An email needs markdown, html, mjml or text."))
        }
        2.. => Err(Invalid::new("email", "Give one of markdown, html and mjml.")),
        _ => Ok(()),
    }
}
