//! SES's events, from a configuration set or from an identity's own notifications.

use domain::receipt::{Fact, Receipt};
use serde_json::Value;

use super::sns::Envelope;
use crate::{DELIVERY_TAG, receipts};

/// A topic also carries text that is no event, such as SES's check that it may publish there.
pub fn read(envelope: &Envelope) -> Vec<Receipt> {
    let event: Value = serde_json::from_str(&envelope.message).unwrap_or_default();
    let kind = event["eventType"].as_str().or(event["notificationType"].as_str());
    let (fact, section, list) = match kind.unwrap_or_default() {
        "Send" => (Fact::Taken, "send", ""),
        "Delivery" => (Fact::Delivered, "delivery", "recipients"),
        "DeliveryDelay" => (Fact::Delayed, "deliveryDelay", "delayedRecipients"),
        "Bounce" => (bounce(&event["bounce"]), "bounce", "bouncedRecipients"),
        "Complaint" if event["complaint"]["complaintFeedbackType"] != "not-spam" => {
            (Fact::Complained, "complaint", "complainedRecipients")
        }
        "Reject" => (Fact::Undelivered, "reject", ""),
        "Rendering Failure" => (Fact::Undelivered, "failure", ""),
        "Open" => (Fact::Opened, "open", ""),
        "Click" => (Fact::Clicked, "click", ""),
        _ => return Vec::new(),
    };
    let (mail, section) = (&event["mail"], &event[section]);
    let people = match section[list].as_array() {
        Some(people) => people.as_slice(),
        None => &[Value::Null],
    };
    let receipts = people.iter().enumerate().map(|(index, person)| {
        let details = ["smtpResponse", "bounceSubType", "delayType", "reason", "errorMessage"];
        let detail = details.iter().find_map(|name| section[name].as_str());
        Receipt {
            delivery: mail["tags"][DELIVERY_TAG][0].as_str().and_then(|id| id.parse().ok()),
            provider_ref: mail["messageId"].as_str().map(str::to_owned),
            address: person.as_str().or(person["emailAddress"].as_str()).map(receipts::bare_email),
            at: section["timestamp"].as_str().and_then(|at| at.parse().ok()),
            detail: person["diagnosticCode"].as_str().or(detail).map(str::to_owned),
            ..Receipt::new(fact, format!("{}:{index}", envelope.message_id))
        }
    });
    receipts.collect()
}

fn bounce(bounce: &Value) -> Fact {
    match (bounce["bounceType"].as_str(), bounce["bounceSubType"].as_str()) {
        // These lists also hold people who complained or left, whose addresses work.
        (_, Some("OnAccountSuppressionList" | "UnsubscribedRecipient")) => Fact::Undelivered,
        (Some("Permanent"), _) => Fact::Bounced,
        _ => Fact::Undelivered,
    }
}
