//! SendGrid's signed Event Webhook.

use std::time::Duration;

use aws_lc_rs::signature::{ECDSA_P256_SHA256_ASN1, ParsedPublicKey};
use base64::prelude::*;
use domain::{
    Invalid, Time,
    receipt::{Fact, Receipt},
};
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::{Callback, Heard, Refused, callback::proven, receipts};

/// SendGrid retries for a day, and does not promise to sign again.
const OLDEST: Duration = Duration::from_hours(25);

pub fn key(text: &str) -> Result<ParsedPublicKey, Invalid> {
    let der = BASE64_STANDARD.decode(text).ok();
    der.and_then(|der| ParsedPublicKey::new(&ECDSA_P256_SHA256_ASN1, der).ok()).ok_or_else(|| {
        Invalid::new("webhook_public_key", "Copy the verification key as SendGrid shows it.")
    })
}

/// Events and records add a suffix to the id that the send was given.
pub fn id_of_send(message_id: &str) -> &str {
    message_id.split('.').next().unwrap_or_default()
}

#[derive(Deserialize)]
struct Event {
    event: String,
    email: Option<String>,
    timestamp: Option<u64>,
    sg_event_id: Option<String>,
    sg_message_id: Option<String>,
    tidings_delivery: Option<String>,
    r#type: Option<String>,
    status: Option<String>,
    reason: Option<String>,
    response: Option<String>,
}

pub fn hear(key: &ParsedPublicKey, callback: Callback<'_>) -> Result<Heard, Refused> {
    let timestamp = callback.header("x-twilio-email-event-webhook-timestamp")?;
    let signature = callback.header("x-twilio-email-event-webhook-signature")?;
    let signature = BASE64_STANDARD.decode(signature).unwrap_or_default();
    proven(key.verify_sig(&[timestamp.as_bytes(), callback.body].concat(), &signature).is_ok())?;
    callback.check_age(receipts::epoch_seconds(timestamp), OLDEST)?;

    // Mail servers' words are quoted in any encoding, and each event is read by itself.
    let body = String::from_utf8_lossy(callback.body);
    let events: Vec<&RawValue> = serde_json::from_str(&body).map_err(|_| Refused::Unreadable)?;
    Ok(Heard::of(events.into_iter().filter_map(|raw| read(raw.get())).flatten().flatten()))
}

fn read(raw: &str) -> Option<[Option<Receipt>; 2]> {
    let event: Event = serde_json::from_str(raw).ok()?;
    let (fact, cause) = event.facts()?;
    let key = event.sg_event_id.unwrap_or_else(|| receipts::fingerprint(raw.as_bytes()));
    let receipt = Receipt {
        delivery: event.tidings_delivery.and_then(|id| id.parse().ok()),
        provider_ref: event.sg_message_id.map(|id| id_of_send(&id).to_owned()),
        address: event.email,
        at: event.timestamp.map(|seconds| Time::EPOCH + Duration::from_secs(seconds)),
        detail: event.reason.or(event.response),
        ..Receipt::new(fact, key)
    };
    let cause = cause.map(|fact| Receipt {
        fact,
        key: format!("{}:cause", receipt.key),
        ..receipt.clone()
    });
    Some([Some(receipt), cause])
}

impl Event {
    /// What happened, and for a message that was dropped, what its recipient had done before.
    fn facts(&self) -> Option<(Fact, Option<Fact>)> {
        let fact = match self.event.as_str() {
            "processed" => Fact::Taken,
            "deferred" => Fact::Delayed,
            "delivered" => Fact::Delivered,
            "bounce" if self.condemns_address() => Fact::Bounced,
            "bounce" => Fact::Undelivered,
            "dropped" => {
                return Some(match self.reason.as_deref().unwrap_or_default() {
                    "Bounced Address" | "Invalid" => (Fact::Bounced, None),
                    "Spam Reporting Address" => (Fact::Undelivered, Some(Fact::Complained)),
                    "Unsubscribed Address" => (Fact::Undelivered, Some(Fact::Unsubscribed)),
                    _ => (Fact::Undelivered, None),
                });
            }
            "spamreport" => Fact::Complained,
            "unsubscribe" | "group_unsubscribe" => Fact::Unsubscribed,
            "open" => Fact::Opened,
            "click" => Fact::Clicked,
            _ => return None,
        };
        Some((fact, None))
    }

    /// A passing fault, a full mailbox or a policy does not, whatever SendGrid calls it.
    fn condemns_address(&self) -> bool {
        let status = self.status.as_deref().unwrap_or_default();
        self.r#type.as_deref().is_none_or(|kind| kind == "bounce")
            && !["4", "5.2.2", "5.7."].iter().any(|start| status.starts_with(start))
    }
}
