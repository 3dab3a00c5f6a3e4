//! What a webhook tells, and when a message that failed is tried again.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    CampaignId, Channel, DeliveryId, NotificationId, Reason, Status, SuppressionId, Time,
    consent::{Change, Preferences, Via},
    suppression::Cause,
};

/// Multiples of the first wait. From 5 seconds, they are those that Standard Webhooks suggests.
const WAITS: [u32; 9] = [1, 60, 360, 1440, 3600, 7200, 10_080, 14_400, 17_280];

macro_rules! event_types {
    ($($variant:ident = $name:tt,)*) => {
        words! { EventType as "text" { $(
            #[serde(rename = $name)]
            #[strum(serialize = $name)]
            #[cfg_attr(feature = "sqlx", sqlx(rename = $name))]
            $variant
        ),* } }
    };
}

event_types! {
    HandedOff = "delivery.handed_off",
    Delivered = "delivery.delivered",
    Bounced = "delivery.bounced",
    Failed = "delivery.failed",
    Suppressed = "delivery.suppressed",
    Expired = "delivery.expired",
    Cancelled = "delivery.cancelled",
    Unknown = "delivery.unknown",
    ConsentChanged = "consent.changed",
    SuppressionAdded = "suppression.added",
    SuppressionLifted = "suppression.lifted",
}

words! {
    MessageStatus as "text" { Waiting, Delivered, Failed }
}

/// The body of a webhook's request.
#[derive(Debug, Clone, Serialize, ToSchema)]
#[schema(as = WebhookEvent)]
pub struct Event {
    #[serde(rename = "type")]
    pub kind: EventType,
    /// When it happened. Requests can arrive in any order.
    pub timestamp: Time,
    pub data: EventData,
}

#[derive(Debug, Clone, Serialize, ToSchema)]
#[serde(untagged)]
pub enum EventData {
    Delivery(DeliveryEvent),
    Consent(Box<ConsentEvent>),
    Suppression(SuppressionEvent),
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct DeliveryEvent {
    pub id: DeliveryId,
    pub notification: NotificationId,
    pub campaign: Option<CampaignId>,
    /// Null for a guest, or once they are erased.
    pub recipient: Option<String>,
    pub channel: Channel,
    pub status: Status,
    pub reason: Option<Reason>,
}

/// All but `number` are null once the person is erased.
#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct ConsentEvent {
    pub recipient: Option<String>,
    /// Of the person's consent record. The highest is the newest.
    pub number: i32,
    pub via: Option<Via>,
    pub change: Option<Change>,
    pub preferences: Option<Preferences>,
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct SuppressionEvent {
    pub id: SuppressionId,
    pub channel: Channel,
    /// Null once its holder is erased.
    pub address: Option<String>,
    pub reason: Cause,
    /// Null for every category.
    pub category: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[schema(as = WebhookAttempt)]
pub struct Attempt {
    pub at: Time,
    /// The endpoint's HTTP status, if it answered.
    pub status: Option<u16>,
    /// Why it did not.
    pub error: Option<String>,
    pub milliseconds: u32,
}

impl Attempt {
    pub fn succeeded(&self) -> bool {
        matches!(self.status, Some(200..300))
    }

    /// By the specification, this asks for no more requests.
    pub fn is_gone(&self) -> bool {
        self.status == Some(410)
    }
}

/// How long to wait after one more failure than these. None gives up.
pub fn wait_after(failures: i32, first: Duration) -> Option<Duration> {
    Some(first * *WAITS.get(usize::try_from(failures).ok()?)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_is_tried_ten_times_over_three_days() {
        let waits: Vec<_> = (0..).map_while(|n| wait_after(n, Duration::from_secs(5))).collect();
        assert_eq!((waits.len(), waits.iter().sum::<Duration>().as_secs() / 3600), (9, 75));
    }

    #[test]
    fn every_status_that_is_not_waiting_has_its_event() {
        for status in Status::ALL.iter().filter(|status| **status > Status::InFlight) {
            assert!(format!("delivery.{status}").parse::<EventType>().is_ok(), "{status}");
        }
    }
}
