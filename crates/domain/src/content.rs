//! What a message says on each channel: as a request gives it, or as a template's source.

use serde::{Deserialize, Deserializer, Serialize};
use utoipa::ToSchema;

use crate::{Invalid, address::Mailbox, attachment::Attachment};

const MOST_COPIES: usize = 20;

words! {
    Channel as "channel" { Email, Sms, Push, InApp }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Content {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub email: Option<EmailContent>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sms: Option<SmsContent>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub push: Option<Notice>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub in_app: Option<Notice>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct EmailContent {
    #[serde(default)]
    pub subject: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub html: Option<String>,
    /// In a template, in place of `html`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub markdown: Option<String>,
    /// In a template, in place of `html`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mjml: Option<String>,
    /// In a template: what an inbox shows beside the subject.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub preheader: Option<String>,
    /// In a template: a layout's key, or `none`. Markdown has `default` unless it names another.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub layout: Option<String>,
    /// In place of the provider account's sender.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reply_to: Option<String>,
    #[serde(default, deserialize_with = "one_or_many", skip_serializing_if = "Vec::is_empty")]
    pub cc: Vec<String>,
    #[serde(default, deserialize_with = "one_or_many", skip_serializing_if = "Vec::is_empty")]
    pub bcc: Vec<String>,
    /// Not in a template.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<Attachment>,
}

fn one_or_many<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected an address, or a list of them")]
    enum Given {
        One(String),
        Many(Vec<String>),
    }
    Ok(match Option::deserialize(deserializer)? {
        None => Vec::new(),
        Some(Given::One(address)) => vec![address],
        Some(Given::Many(addresses)) => addresses,
    })
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SmsContent {
    pub text: String,
}

/// A push or in-app message.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Notice {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
}

/// One channel's content.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "channel", rename_all = "snake_case")]
#[expect(clippy::large_enum_variant, reason = "the large one is the most common")]
pub enum Message {
    Email(EmailContent),
    Sms(SmsContent),
    Push(Notice),
    InApp(Notice),
}

impl Content {
    pub fn on(&self, channel: Channel) -> Option<Message> {
        match channel {
            Channel::Email => self.email.clone().map(Message::Email),
            Channel::Sms => self.sms.clone().map(Message::Sms),
            Channel::Push => self.push.clone().map(Message::Push),
            Channel::InApp => self.in_app.clone().map(Message::InApp),
        }
    }

    pub fn set(&mut self, message: Message) {
        match message {
            Message::Email(email) => self.email = Some(email),
            Message::Sms(sms) => self.sms = Some(sms),
            Message::Push(notice) => self.push = Some(notice),
            Message::InApp(notice) => self.in_app = Some(notice),
        }
    }

    pub fn messages(&self) -> impl Iterator<Item = Message> {
        Channel::ALL.iter().filter_map(|&channel| self.on(channel))
    }

    pub fn channels(&self) -> Vec<Channel> {
        let present =
            [self.email.is_some(), self.sms.is_some(), self.push.is_some(), self.in_app.is_some()];
        Channel::ALL
            .iter()
            .zip(present)
            .filter_map(|(&channel, is)| is.then_some(channel))
            .collect()
    }

    pub fn validate(&self) -> Result<(), Invalid> {
        if *self == Self::default() {
            return Err(Invalid::new("", "Give content for email, sms, push or in_app."));
        }
        self.messages().try_for_each(|message| {
            message.validate().map_err(|invalid| invalid.under(message.channel()))
        })
    }
}

impl Message {
    pub fn channel(&self) -> Channel {
        match self {
            Self::Email(_) => Channel::Email,
            Self::Sms(_) => Channel::Sms,
            Self::Push(_) => Channel::Push,
            Self::InApp(_) => Channel::InApp,
        }
    }

    /// Each piece of text that is present, by its field's name.
    pub fn parts_mut(&mut self) -> impl Iterator<Item = (&'static str, &mut String)> {
        let parts = match self {
            Self::Email(email) => {
                let single = [
                    ("subject", Some(&mut email.subject)),
                    ("preheader", email.preheader.as_mut()),
                    ("markdown", email.markdown.as_mut()),
                    ("mjml", email.mjml.as_mut()),
                    ("html", email.html.as_mut()),
                    ("text", email.text.as_mut()),
                    ("from", email.from.as_mut()),
                    ("reply_to", email.reply_to.as_mut()),
                ];
                let cc = email.cc.iter_mut().map(|address| ("cc", Some(address)));
                let bcc = email.bcc.iter_mut().map(|address| ("bcc", Some(address)));
                single.into_iter().chain(cc).chain(bcc).collect()
            }
            Self::Sms(SmsContent { text }) => vec![("text", Some(text))],
            Self::Push(Notice { title, body, url }) | Self::InApp(Notice { title, body, url }) => {
                vec![("title", title.as_mut()), ("body", body.as_mut()), ("url", url.as_mut())]
            }
        };
        parts.into_iter().filter_map(|(name, text)| Some((name, text?)))
    }

    pub fn bytes(&mut self) -> usize {
        self.parts_mut().map(|(_, text)| text.len()).sum()
    }

    /// For a message that is ready to go.
    pub fn validate(&self) -> Result<(), Invalid> {
        let blank = |text: &str| text.trim().is_empty();
        let all_blank = |parts: [&Option<String>; 2]| parts.into_iter().flatten().all(|t| blank(t));
        match self {
            Self::Email(email) if let Some(part) = email.part_for_templates() => {
                Err(Invalid::new(part, "Only a template has this. Content is sent as it stands."))
            }
            Self::Email(email) if blank(&email.subject) => {
                Err(Invalid::new("subject", "An email needs a subject."))
            }
            Self::Email(email) if all_blank([&email.text, &email.html]) => {
                Err(Invalid::new("text", "An email needs text, html or both."))
            }
            Self::Email(email) => email.addresses().map(drop),
            Self::Sms(sms) if blank(&sms.text) => Err(Invalid::new("text", "An SMS needs text.")),
            Self::Push(notice) | Self::InApp(notice)
                if all_blank([&notice.title, &notice.body]) =>
            {
                Err(Invalid::new("body", "Give a title, a body or both."))
            }
            _ => Ok(()),
        }
    }
}

/// Those that an email names, besides its recipient.
#[derive(Debug, Default)]
pub struct Addresses {
    pub from: Option<Mailbox>,
    pub reply_to: Option<Mailbox>,
    pub cc: Vec<Mailbox>,
    pub bcc: Vec<Mailbox>,
}

impl EmailContent {
    fn part_for_templates(&self) -> Option<&'static str> {
        let parts = [
            ("markdown", &self.markdown),
            ("mjml", &self.mjml),
            ("preheader", &self.preheader),
            ("layout", &self.layout),
        ];
        parts.into_iter().find_map(|(name, part)| part.as_ref().map(|_| name))
    }

    pub fn has_copies(&self) -> bool {
        self.cc.iter().chain(&self.bcc).any(|address| !address.trim().is_empty())
    }

    /// A blank one is none, so that a template can leave one out.
    pub fn addresses(&self) -> Result<Addresses, Invalid> {
        let read = |field, texts: &[String]| -> Result<Vec<Mailbox>, _> {
            let filled = texts.iter().filter(|text| !text.trim().is_empty());
            filled
                .map(|text| text.parse().map_err(|why| Invalid::from_sentence(field, why)))
                .collect()
        };
        if self.cc.len() + self.bcc.len() > MOST_COPIES {
            return Err(Invalid::new("cc", "An email has up to 20 copies, cc and bcc together."));
        }
        Ok(Addresses {
            from: read("from", self.from.as_slice())?.pop(),
            reply_to: read("reply_to", self.reply_to.as_slice())?.pop(),
            cc: read("cc", &self.cc)?,
            bcc: read("bcc", &self.bcc)?,
        })
    }

    /// The subject on one line, so that no data can begin another header.
    pub fn subject_line(&self) -> String {
        let pieces = self.subject.split(char::is_control).filter(|piece| !piece.is_empty());
        pieces.collect::<Vec<_>>().join(" ")
    }
}
