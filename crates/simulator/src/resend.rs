//! Resend's Emails API, with its idempotency keys, and its webhooks.

use std::collections::HashMap;

use aws_lc_rs::hmac::HMAC_SHA256;
use base64::prelude::*;
use hyper::body::Bytes;
use jiff::Timestamp;
use serde_json::{Value, json};
use uuid::Uuid;

use crate::{
    Behaviour, Call, Event, Post, Received, SECRET, SENDER,
    http::{Api, Read, Reply, addresses, items, json, text, with_header},
    keys::{Identity, mac},
    state::State,
};

pub const API: Api = Api { read, answer };

/// For each idempotency key, the payload that was taken and the id that it was given.
pub type Keys = HashMap<String, (Bytes, String)>;

pub fn settings(identity: &Identity) -> Value {
    let secret = format!("whsec_{}", BASE64_STANDARD.encode(&identity.secret));
    json!({"api_key": SECRET, "from": SENDER, "webhook_secret": secret})
}

fn error(status: u16, name: &str, message: &str) -> Reply {
    json(status, json!({"statusCode": status, "name": name, "message": message}))
}

fn bad_key() -> Reply {
    error(403, "invalid_api_key", "The key is not valid.")
}

fn read(state: &State, call: &Call) -> Read {
    if call.bearer() != SECRET {
        return Err(bad_key().into());
    }
    let key = call.header("idempotency-key");
    if state.resend_keys.lock().get(key).is_some_and(|(first, _)| *first != call.body) {
        return Err(error(409, "invalid_idempotent_request", "The key had another payload.").into());
    }
    let mail = call.json();
    let is_whole = mail["from"].is_string() && mail["subject"].is_string();
    let to = addresses(&mail["to"]).pop().filter(|_| is_whole);
    let to = to.ok_or_else(|| error(422, "missing_required_field", "A field is missing."))?;
    let file = |file: &Value| (text(&file["filename"]), text(&file["content"]));
    Ok(Received {
        subject: text(&mail["subject"]),
        body: text(&mail["text"]) + &text(&mail["html"]),
        reference: mail["tags"][0]["value"].as_str().map(str::to_owned),
        headers: serde_json::from_value(mail["headers"].clone()).unwrap_or_default(),
        copies: [addresses(&mail["cc"]), addresses(&mail["bcc"])].concat(),
        files: items(&mail["attachments"]).map(file).collect(),
        ..Received::new("resend", Uuid::now_v7().to_string(), to)
    })
}

/// Remembers a call that is being taken. A repeat gets the first one's id.
pub fn is_repeat(state: &State, call: &Call, message: &mut Received) -> bool {
    if message.kind != "resend" || !state.keeps_records() {
        return false;
    }
    let (key, mut keys) = (call.header("idempotency-key"), state.resend_keys.lock());
    if let Some((_, id)) = keys.get(key) {
        message.provider_ref.clone_from(id);
        return true;
    }
    if !key.is_empty() {
        keys.insert(key.to_owned(), (call.body.clone(), message.provider_ref.clone()));
    }
    false
}

fn answer(behaviour: Behaviour, message: &Received) -> Reply {
    match behaviour {
        Behaviour::Throttle => {
            with_header(error(429, "rate_limit_exceeded", "Too many requests."), "retry-after", "1")
        }
        Behaviour::Fail => error(500, "application_error", "Try again later."),
        Behaviour::RejectMessage | Behaviour::Stopped => {
            error(422, "validation_error", "This message is refused.")
        }
        Behaviour::RefuseAccount => bad_key(),
        Behaviour::RefuseSender => error(403, "validation_error", "The domain is not verified."),
        _ => json(200, json!({"id": message.provider_ref})),
    }
}

pub fn callback(
    identity: &Identity,
    url: &str,
    message: &Received,
    event: Event,
    at: Timestamp,
) -> Post {
    let bounce = |kind, cause, words| {
        let bounce =
            json!({"type": kind, "subType": cause, "message": words, "diagnosticCode": []});
        ("email.bounced", json!({"bounce": bounce}))
    };
    let (kind, mut data) = match event {
        Event::Delivered => ("email.delivered", json!({})),
        Event::SoftBounce => bounce("Transient", "MailboxFull", "The mailbox is full."),
        Event::HardBounce => bounce("Permanent", "General", "There is no such mailbox."),
        Event::Complaint => ("email.complained", json!({})),
        Event::Opened => ("email.opened", json!({})),
    };
    data["email_id"] = json!(message.provider_ref);
    data["created_at"] = json!(message.time().to_string());
    data["from"] = json!(SENDER);
    data["to"] = json!([message.to]);
    data["subject"] = json!(message.subject);
    data["tags"] = json!({"tidings_delivery": message.reference});
    let body = json!({"type": kind, "created_at": at.to_string(), "data": data}).to_string();
    let (id, timestamp) = (format!("msg_{}", event.id(message)), at.as_second());
    let signature = mac(HMAC_SHA256, &identity.secret, format!("{id}.{timestamp}.{body}"));
    Post::new(url, "application/json", body)
        .with("svix-id", id)
        .with("svix-timestamp", timestamp)
        .with("svix-signature", format!("v1,{}", BASE64_STANDARD.encode(signature)))
}
