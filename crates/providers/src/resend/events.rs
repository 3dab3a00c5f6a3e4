//! Resend's webhooks, signed as Standard Webhooks are.

use std::time::Duration;

use aws_lc_rs::hmac;
use base64::prelude::*;
use domain::{
    Invalid,
    receipt::{Fact, Receipt},
};
use serde_json::Value;

use crate::{
    Callback, DELIVERY_TAG, Heard, Refused,
    callback::{proven, same},
    receipts, webhook,
};

/// Each retry is signed anew.
const OLDEST: Duration = Duration::from_mins(5);

pub fn key(secret: &str) -> Result<hmac::Key, Invalid> {
    let bytes = BASE64_STANDARD.decode(secret.trim_start_matches("whsec_")).ok();
    let key =
        bytes.filter(|bytes| !bytes.is_empty()).map(|b| hmac::Key::new(hmac::HMAC_SHA256, &b));
    key.ok_or_else(|| Invalid::new("webhook_secret", "Copy the secret as Resend shows it."))
}

pub fn hear(key: &hmac::Key, callback: Callback<'_>) -> Result<Heard, Refused> {
    let (id, timestamp) = (callback.header("svix-id")?, callback.header("svix-timestamp")?);
    let expected = webhook::signature(key, id, timestamp, callback.body);
    // There are several while a secret is being replaced.
    let mut given = callback.header("svix-signature")?.split(' ');
    proven(given.any(|signature| same(signature.as_bytes(), expected.as_bytes())))?;
    callback.check_age(receipts::epoch_seconds(timestamp), OLDEST)?;

    let event: Value = serde_json::from_slice(callback.body).map_err(|_| Refused::Unreadable)?;
    let data = &event["data"];
    let (fact, detail) = match event["type"].as_str().ok_or(Refused::Unreadable)? {
        "email.sent" => (Fact::Taken, None),
        "email.delivery_delayed" => (Fact::Delayed, None),
        "email.delivered" => (Fact::Delivered, None),
        "email.bounced" if data["bounce"]["type"] == "Permanent" => {
            (Fact::Bounced, data["bounce"]["message"].as_str())
        }
        "email.bounced" => (Fact::Undelivered, data["bounce"]["message"].as_str()),
        "email.failed" => (Fact::Undelivered, data["failed"]["reason"].as_str()),
        // Its list holds both bounces and complaints, and it does not say which this was.
        "email.suppressed" => (Fact::Undelivered, data["suppressed"]["message"].as_str()),
        "email.complained" => (Fact::Complained, None),
        "email.opened" => (Fact::Opened, None),
        "email.clicked" => (Fact::Clicked, None),
        _ => return Ok(Heard::default()),
    };
    let addresses = data["to"].as_array().ok_or(Refused::Unreadable)?;
    Ok(Heard::of(addresses.iter().enumerate().map(|(index, address)| Receipt {
        delivery: data["tags"][DELIVERY_TAG].as_str().and_then(|id| id.parse().ok()),
        provider_ref: data["email_id"].as_str().map(str::to_owned),
        address: address.as_str().map(receipts::bare_email),
        at: event["created_at"].as_str().and_then(|at| at.parse().ok()),
        detail: detail.map(str::to_owned),
        ..Receipt::new(fact, format!("{id}:{index}"))
    })))
}
