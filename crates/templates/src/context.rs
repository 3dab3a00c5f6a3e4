//! What a template can see.

use std::sync::{Arc, OnceLock};

use domain::recipient::Profile;
use minijinja::{
    Value,
    value::{Serde, merge_maps},
};

pub const URLS: [&str; 2] = ["preferences_url", "unsubscribe_url"];

/// A JSON object, parsed once however many recipients share it.
#[derive(Debug)]
pub struct Data {
    json: String,
    parsed: OnceLock<Value>,
}

impl Data {
    pub fn new(json: String) -> Arc<Self> {
        Arc::new(Self { json, parsed: OnceLock::new() })
    }

    fn value(&self) -> Value {
        let parse = || serde_json::from_str(&self.json).unwrap_or_default();
        self.parsed.get_or_init(parse).clone()
    }
}

#[derive(Debug, Clone)]
pub struct Context {
    recipient: Value,
    /// Later layers hide earlier ones.
    layers: Vec<Arc<Data>>,
}

impl Context {
    /// `id` is the tenant's own, which a guest lacks. `urls` are the values of [`URLS`].
    pub fn new(
        id: Option<&str>,
        profile: &Profile,
        urls: [&str; 2],
        layers: Vec<Arc<Data>>,
    ) -> Self {
        let fields = [
            ("id", id),
            ("email", profile.email.as_deref()),
            ("phone", profile.phone.as_deref()),
            ("name", profile.name.as_deref()),
            ("locale", profile.locale.as_deref()),
            ("time_zone", profile.time_zone.as_deref()),
        ];
        // What a person lacks is undefined and not null, so that `default` applies to it.
        let known = fields.into_iter().filter_map(|(name, text)| Some((name, Value::from(text?))));
        let attributes = ("attributes", Value::from(Serde(&profile.attributes)));
        let recipient = Value::from_pairs(known.chain([attributes]));
        // They are our own, and need no escaping.
        let urls = URLS.into_iter().zip(urls.map(|url| Value::from_safe_string(url.to_owned())));
        Self { recipient: Value::from_pairs(urls.chain([("recipient", recipient)])), layers }
    }

    pub(crate) fn data_bytes(&self) -> usize {
        self.layers.iter().map(|data| data.json.len()).sum()
    }

    pub(crate) fn value(&self) -> Value {
        let layers = self.layers.iter().map(|data| data.value());
        merge_maps([self.recipient.clone()].into_iter().chain(layers))
    }
}
