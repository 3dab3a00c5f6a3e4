//! Resend's Emails API.
//!
//! It takes a repeat for the same message only if the payload is the same, so nothing that is sent
//! here may depend on the time or the attempt.

mod events;

use std::collections::BTreeMap;

use aws_lc_rs::hmac;
use domain::{Channel, DeliveryId, Invalid, Message, content::EmailContent, outcome::Outcome};
use lettre::message::Mailbox;
use reqwest::{
    Client, Url,
    header::{AUTHORIZATION, HeaderValue},
};
use serde::{Deserialize, Serialize};

use crate::{
    Callback, DELIVERY_TAG, Hearing, Input, Kind, Network, Outgoing, Provider, Refused, Report,
    Sending, Setting, Settings, Traits,
    email::{self, Party},
    http,
    payload::{Contents, Payload},
};

pub const KIND: Kind = Kind {
    name: "resend",
    label: "Resend",
    channel: Channel::Email,
    settings: &[
        Setting::required("api_key", "API key", Input::Secret).help("Sending access is enough."),
        Setting::required("from", "From", Input::Sender)
            .help("An address at a domain that Resend has verified."),
        Setting::optional("webhook_secret", "Webhook signing secret", Input::Secret)
            .help("It starts with whsec_."),
        http::BASE_URL,
    ],
    platform: None,
    steps: &[
        "In Resend, under Webhooks, add the callback address and choose all email events.",
        "Copy the webhook's signing secret into this account's settings.",
        "Set this account's rate to your team's limit at Resend, which starts at a few requests a \
         second.",
    ],
    traits: Traits { has_callbacks: true, repeats_harmlessly: true, ..Traits::NONE },
    build,
};

struct Resend {
    client: Client,
    url: Url,
    authorization: HeaderValue,
    from: Mailbox,
    webhook_key: Option<hmac::Key>,
}

fn build(settings: &Settings, network: &Network) -> Result<Box<dyn Provider>, Invalid> {
    Ok(Box::new(Resend {
        client: network.http.clone(),
        url: http::endpoint(settings, network, "https://api.resend.com", &["emails"])?,
        authorization: http::credential(settings, "api_key", "Bearer ")?,
        from: settings.parse("from")?,
        webhook_key: settings.text("webhook_secret").map(events::key).transpose()?,
    }))
}

#[derive(Serialize)]
struct Mail<'a> {
    from: String,
    to: [&'a str; 1],
    #[serde(skip_serializing_if = "Vec::is_empty")]
    cc: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    bcc: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reply_to: Option<String>,
    subject: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    html: Option<&'a str>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    headers: BTreeMap<&'static str, String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    attachments: Vec<Attachment<'a>>,
    tags: [Tag; 1],
}

#[derive(Serialize)]
struct Attachment<'a> {
    filename: &'a str,
    content_type: &'a str,
    content: Contents,
}

#[derive(Serialize)]
struct Tag {
    name: &'static str,
    value: DeliveryId,
}

#[derive(Default, Deserialize)]
struct Answer {
    id: Option<String>,
    name: Option<String>,
    message: Option<String>,
}

impl Provider for Resend {
    fn send<'a>(&'a self, outgoing: Outgoing<'a>) -> Sending<'a> {
        Box::pin(async move {
            let Message::Email(email) = outgoing.message else {
                return Report::wrong_channel();
            };
            let others = email.addresses().unwrap_or_default();
            let attachments = outgoing.files.iter().map(|file| Attachment {
                filename: &file.name,
                content_type: &file.content_type,
                content: Contents,
            });
            let mail = Mail {
                from: Party::sender(&others, &self.from).line(),
                // Without the person's name, which can change between a send and its repeat.
                to: [outgoing.address],
                cc: email::lines(&others.cc, Party::line),
                bcc: email::lines(&others.bcc, Party::line),
                reply_to: others.reply_to.as_ref().map(|mailbox| Party::from(mailbox).line()),
                subject: email.subject_line(),
                text: email::filled(&email.text),
                html: email::filled(&email.html),
                headers: outgoing.email_headers().collect(),
                attachments: attachments.collect(),
                tags: [Tag { name: DELIVERY_TAG, value: outgoing.delivery }],
            };
            let request = (self.client.post(self.url.clone()))
                .header(AUTHORIZATION, self.authorization.clone())
                .header("idempotency-key", outgoing.delivery.to_string());
            http::call(Payload::new(&mail, email, outgoing.files).onto(request))
                .await
                .map_or_else(|report| report, |reply| read_reply(&reply, email))
        })
    }

    fn hear<'a>(&'a self, callback: Callback<'a>) -> Hearing<'a> {
        Box::pin(async move {
            events::hear(self.webhook_key.as_ref().ok_or(Refused::NotSetUp)?, callback)
        })
    }
}

fn read_reply(reply: &http::Reply, email: &EmailContent) -> Report {
    let Answer { id, name, message } = reply.json();
    if reply.status.is_success() {
        return Report::accepted(id.as_deref());
    }
    let outcome = match (reply.status.as_u16(), name.as_deref().unwrap_or_default()) {
        // An earlier call under this key has gone out, or is going out now.
        (409, _) => Some(Outcome::Unknown),
        (_, "daily_quota_exceeded" | "monthly_quota_exceeded") => Some(Outcome::AccountProblem),
        (403, "validation_error") | (_, "invalid_from_address") => {
            Some(email::sender_refused(email))
        }
        // A key that is bound to one domain is refused for any other.
        (403, _) if message.as_ref().is_some_and(|words| words.contains("send emails from")) => {
            Some(email::sender_refused(email))
        }
        _ => None,
    };
    reply.failure(message.as_deref()).reclassed(outcome)
}
