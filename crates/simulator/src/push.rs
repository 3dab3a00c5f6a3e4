//! What the push services have in common.

use serde_json::Value;

use crate::{Received, http::text};

pub const LARGEST_PAYLOAD: usize = 4096;

/// The parts of a push, wherever its service's format keeps them.
pub struct Push<'a> {
    pub payload: &'a Value,
    pub alert: &'a Value,
    pub data: &'a Value,
    pub collapse_id: &'a str,
}

impl Push<'_> {
    pub fn received(&self, kind: &'static str, provider_ref: String, to: String) -> Received {
        let mut message = Received::new(kind, provider_ref, to);
        message.subject = text(&self.alert["title"]);
        message.body = text(&self.alert["body"]);
        message.reference = self.data["tidings_delivery"].as_str().map(str::to_owned);
        message.headers.insert("payload".into(), self.payload.to_string());
        message.headers.insert("collapse_id".into(), self.collapse_id.into());
        message.headers.extend(self.data["url"].as_str().map(|url| ("url".into(), url.into())));
        message
    }
}
