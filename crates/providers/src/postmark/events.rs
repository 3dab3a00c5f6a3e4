//! Postmark's webhooks, each of one event.

use domain::receipt::{Fact, Receipt};
use serde::Deserialize;
use serde_json::Value;

use crate::{DELIVERY_TAG, Heard, Refused};

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Event {
    record_type: String,
    #[serde(rename = "MessageID")]
    message_id: Option<String>,
    #[serde(rename = "ServerID")]
    server_id: Option<u64>,
    #[serde(default)]
    metadata: Value,
    recipient: Option<String>,
    email: Option<String>,
    delivered_at: Option<String>,
    bounced_at: Option<String>,
    received_at: Option<String>,
    changed_at: Option<String>,
    r#type: Option<String>,
    details: Option<String>,
    suppress_sending: Option<bool>,
    suppression_reason: Option<String>,
}

pub fn read(body: &[u8], server_id: Option<u64>) -> Result<Heard, Refused> {
    let event: Event = serde_json::from_slice(body).map_err(|_| Refused::Unreadable)?;
    // Opens and clicks do not name their server.
    let is_anonymous = event.server_id.is_none() && matches!(&*event.record_type, "Open" | "Click");
    if event.server_id != server_id && !is_anonymous {
        return Err(Refused::OtherAccount);
    }
    Ok(Heard::of(event.receipt()))
}

impl Event {
    fn fact(&self) -> Option<Fact> {
        let kind = self.r#type.as_ref().or(self.suppression_reason.as_ref());
        Some(match (self.record_type.as_str(), kind.map_or("", String::as_str)) {
            ("Delivery", _) => Fact::Delivered,
            ("Open", _) => Fact::Opened,
            ("Click", _) => Fact::Clicked,
            ("SpamComplaint", _) | ("Bounce", "SpamComplaint") => Fact::Complained,
            ("Bounce", "HardBounce" | "BadEmailAddress") => Fact::Bounced,
            ("Bounce", "Transient") => Fact::Delayed,
            ("Bounce", "Unsubscribe") => Fact::Unsubscribed,
            // Mail that came back, although ours arrived.
            ("Bounce", "AutoResponder" | "Subscribe" | "AddressChange" | "OpenRelayTest") => {
                return None;
            }
            ("Bounce", _) => Fact::Undelivered,
            // Its other reasons are a bounce and a complaint, which have events of their own.
            ("SubscriptionChange", "ManualSuppression") if self.suppress_sending? => {
                Fact::Unsubscribed
            }
            _ => return None,
        })
    }

    fn receipt(self) -> Option<Receipt> {
        let fact = self.fact()?;
        let at = self.delivered_at.or(self.bounced_at).or(self.received_at).or(self.changed_at);
        let address = self.recipient.or(self.email);
        let key = [&self.message_id, &address, &self.r#type, &at].map(Option::as_deref);
        let key = format!("{}:{}", self.record_type, key.map(Option::unwrap_or_default).join(":"));
        Some(Receipt {
            delivery: self.metadata[DELIVERY_TAG].as_str().and_then(|id| id.parse().ok()),
            provider_ref: self.message_id,
            at: at.and_then(|at| at.parse().ok()),
            detail: self.details,
            address,
            ..Receipt::new(fact, key)
        })
    }
}
