//! What the push adapters have in common.

use domain::{Time, content::Notice};
use serde_json::{Map, Value};

use crate::{DELIVERY_TAG, Outgoing, Traits};

/// A repeat has the same collapse id, and takes the first one's place on the screen.
pub const TRAITS: Traits = Traits { repeats_harmlessly: true, ..Traits::NONE };

/// No service keeps a message for longer than four weeks.
const LONGEST_LIFE_SECONDS: u64 = 28 * 24 * 60 * 60;

pub struct Push<'a> {
    outgoing: &'a Outgoing<'a>,
    notice: &'a Notice,
    /// Of 32 characters, which is all that web push allows.
    pub collapse_id: String,
    pub seconds_left: u64,
}

impl<'a> Push<'a> {
    pub fn new(outgoing: &'a Outgoing<'a>, notice: &'a Notice) -> Self {
        let collapse_id = outgoing.delivery.0.simple().to_string();
        let seconds_left = outgoing.seconds_left(0, LONGEST_LIFE_SECONDS);
        Self { outgoing, notice, collapse_id, seconds_left }
    }

    /// What the person sees.
    pub fn alert(&self) -> Map<String, Value> {
        present([("title", &self.notice.title), ("body", &self.notice.body)])
    }

    /// What the app is given.
    pub fn data(&self) -> Map<String, Value> {
        let delivery = Some(self.outgoing.delivery.to_string());
        present([(DELIVERY_TAG, &delivery), ("url", &self.notice.url)])
    }

    pub fn apns_headers(&self) -> [(&'static str, String); 3] {
        let expiration = Time::now().timestamp().as_second().unsigned_abs() + self.seconds_left;
        [
            ("apns-collapse-id", self.collapse_id.clone()),
            ("apns-expiration", expiration.to_string()),
            ("apns-priority", if self.outgoing.is_urgent { "10" } else { "5" }.to_owned()),
        ]
    }

    pub fn web_headers(&self) -> [(&'static str, String); 3] {
        [
            ("Topic", self.collapse_id.clone()),
            ("TTL", self.seconds_left.to_string()),
            ("Urgency", if self.outgoing.is_urgent { "high" } else { "normal" }.to_owned()),
        ]
    }
}

fn present(fields: [(&str, &Option<String>); 2]) -> Map<String, Value> {
    let field = |(name, text): (&str, &Option<String>)| Some((name.into(), text.clone()?.into()));
    fields.into_iter().filter_map(field).collect()
}
