//! SendGrid's v3 Mail Send API, its Email Activity API and its signed Event Webhook.

use std::collections::{BTreeMap, BTreeSet};

use aws_lc_rs::{encoding::AsDer, rand::SystemRandom, signature::KeyPair};
use base64::prelude::*;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    Behaviour, Call, Event, Post, Received, SECRET, SENDER,
    http::{Api, Read, Reply, json, plain, with_header},
    keys::{Identity, fresh_id},
    state::State,
};

pub const API: Api = Api { read, answer };

pub fn settings(identity: &Identity) -> Value {
    let key = identity.p256().public_key().as_der().expect("a public key");
    let key = BASE64_STANDARD.encode(key.as_ref());
    json!({"api_key": SECRET, "from": SENDER, "webhook_public_key": key})
}

#[derive(Deserialize)]
struct Mail {
    personalizations: (Personalization,),
    from: Address,
    subject: String,
    content: Vec<Part>,
    #[serde(default)]
    headers: BTreeMap<String, String>,
    #[serde(default)]
    attachments: Vec<Attachment>,
}

#[derive(Deserialize)]
struct Attachment {
    filename: String,
    content: String,
}

#[derive(Deserialize)]
struct Personalization {
    to: (Address,),
    #[serde(default)]
    cc: Vec<Address>,
    #[serde(default)]
    bcc: Vec<Address>,
    #[serde(default)]
    custom_args: BTreeMap<String, String>,
}

#[derive(Deserialize)]
struct Address {
    email: String,
}

#[derive(Deserialize)]
struct Part {
    r#type: String,
    value: String,
}

fn error(status: u16, message: &str) -> Reply {
    json(status, json!({"errors": [{"message": message, "field": null, "help": null}]}))
}

fn read(_: &State, call: &Call) -> Read {
    if call.bearer() != SECRET {
        return Err(error(401, "The key is not valid.").into());
    }
    let mail: Mail = serde_json::from_slice(&call.body).map_err(|e| error(400, &e.to_string()))?;
    let plain_comes_late = mail.content.iter().skip(1).any(|part| part.r#type == "text/plain");
    let has_empty_part = mail.content.iter().any(|part| part.value.is_empty());
    if mail.content.is_empty() || has_empty_part || plain_comes_late {
        return Err(error(400, "Content needs parts that are not empty, plain text first.").into());
    }
    if mail.subject.is_empty() || !mail.from.email.contains('@') {
        return Err(error(400, "A subject and a sender are required.").into());
    }
    let (Personalization { to: (to,), cc, bcc, custom_args },) = mail.personalizations;
    let copies: Vec<_> = cc.into_iter().chain(bcc).map(|copy| copy.email).collect();
    let everyone = || copies.iter().chain([&to.email]).map(|email| email.to_lowercase());
    if !copies.is_empty() && everyone().collect::<BTreeSet<_>>().len() <= copies.len() {
        return Err(error(400, "An address is given twice among to, cc and bcc.").into());
    }
    Ok(Received {
        subject: mail.subject,
        headers: mail.headers,
        copies,
        files: mail.attachments.into_iter().map(|file| (file.filename, file.content)).collect(),
        body: mail.content.into_iter().map(|part| part.value).collect(),
        reference: custom_args.into_values().next(),
        ..Received::new("sendgrid", fresh_id(), to.email)
    })
}

fn answer(behaviour: Behaviour, message: &Received) -> Reply {
    match behaviour {
        Behaviour::Throttle => {
            let reset = (Timestamp::now().as_second() + 1).to_string();
            with_header(error(429, "Too many requests."), "x-ratelimit-reset", &reset)
        }
        Behaviour::Fail => error(503, "Try again later."),
        Behaviour::RejectMessage | Behaviour::Stopped => error(400, "This message is refused."),
        Behaviour::RefuseAccount => error(401, "The key is not valid."),
        Behaviour::RefuseSender => json(
            403,
            json!({"errors": [{"message": "The sender is not verified.", "field": "from"}]}),
        ),
        // SendGrid reports a dead address later, by callback.
        _ => with_header(plain(202, ""), "x-message-id", &message.provider_ref),
    }
}

fn long_id(message: &Received) -> String {
    format!("{}.recvd-simulated-1.0", message.provider_ref)
}

pub fn look_up(state: &State, call: &Call) -> Reply {
    if call.bearer() != SECRET {
        return error(401, "The key is not valid.");
    }
    let query = call.query().remove("query").unwrap_or_default();
    let wanted = query.strip_prefix("(unique_args['tidings_delivery']=\"");
    let Some(wanted) = wanted.and_then(|rest| rest.strip_suffix("\")")) else {
        return error(400, "The query cannot be read.");
    };
    let found = state.records("sendgrid", |message| message.reference.as_deref() == Some(wanted));
    let messages = found.iter().map(|(message, fate)| {
        let status = match fate {
            None => "processed",
            Some(Event::Delivered) => "delivered",
            Some(_) => "not_delivered",
        };
        json!({
            "from_email": "hello@shop.test", "to_email": message.to, "subject": message.subject,
            "msg_id": long_id(message), "status": status, "opens_count": 0, "clicks_count": 0,
            "last_event_time": message.time().strftime("%Y-%m-%dT%H:%M:%SZ").to_string(),
        })
    });
    json(200, json!({"messages": messages.collect::<Vec<_>>()}))
}

pub fn callback(
    identity: &Identity,
    url: &str,
    events: &[(&Received, Event)],
    at: Timestamp,
) -> Post {
    let events = events.iter().map(|&(message, event)| {
        let bounce = |kind, status, reason| {
            json!({"event": "bounce", "type": kind, "status": status, "reason": reason})
        };
        let mut fields = match event {
            Event::Delivered => json!({"event": "delivered", "response": "250 OK"}),
            Event::SoftBounce => bounce("blocked", "4.2.2", "452 4.2.2 The mailbox is full."),
            Event::HardBounce => bounce("bounce", "5.1.1", "550 5.1.1 There is no such mailbox."),
            Event::Complaint => json!({"event": "spamreport"}),
            Event::Opened => json!({"event": "open"}),
        };
        fields["email"] = json!(message.to);
        fields["timestamp"] = json!(at.as_second());
        fields["sg_event_id"] = json!(event.id(message));
        fields["sg_message_id"] = json!(long_id(message));
        fields["tidings_delivery"] = json!(message.reference);
        fields
    });
    let (body, timestamp) = (format!("{}\r\n", events.collect::<Value>()), at.as_second());
    let signed = format!("{timestamp}{body}");
    let signature = identity.p256().sign(&SystemRandom::new(), signed.as_bytes()).expect("a key");
    Post::new(url, "application/json", body)
        .with("x-twilio-email-event-webhook-timestamp", timestamp)
        .with("x-twilio-email-event-webhook-signature", BASE64_STANDARD.encode(signature))
}
