//! What a message says on each channel: as a request gives it, or as a template's source.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::Invalid;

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
    pub subject: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub html: Option<String>,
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

    pub fn messages(&self) -> impl Iterator<Item = Message> {
        Channel::ALL.iter().filter_map(|&channel| self.on(channel))
    }

    pub fn channels(&self) -> Vec<Channel> {
        self.messages().map(|message| message.channel()).collect()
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
            Self::Email(EmailContent { subject, text, html }) => {
                [("subject", Some(subject)), ("text", text.as_mut()), ("html", html.as_mut())]
            }
            Self::Sms(SmsContent { text }) => [("text", Some(text)), ("", None), ("", None)],
            Self::Push(Notice { title, body, url }) | Self::InApp(Notice { title, body, url }) => {
                [("title", title.as_mut()), ("body", body.as_mut()), ("url", url.as_mut())]
            }
        };
        parts.into_iter().filter_map(|(name, text)| Some((name, text?)))
    }

    pub fn validate(&self) -> Result<(), Invalid> {
        let blank = |text: &str| text.trim().is_empty();
        let all_blank = |parts: [&Option<String>; 2]| parts.into_iter().flatten().all(|t| blank(t));
        match self {
            Self::Email(email) if blank(&email.subject) => {
                Err(Invalid::new("subject", "An email needs a subject."))
            }
            Self::Email(email) if all_blank([&email.text, &email.html]) => {
                Err(Invalid::new("text", "An email needs text, html or both."))
            }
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

impl EmailContent {
    /// The subject on one line, so that no data can begin another header.
    pub fn subject_line(&self) -> String {
        let pieces = self.subject.split(char::is_control).filter(|piece| !piece.is_empty());
        pieces.collect::<Vec<_>>().join(" ")
    }
}
