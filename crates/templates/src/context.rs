//! What a template can see.

use std::sync::{Arc, LazyLock, OnceLock};

use domain::recipient::Profile;
use jiff::tz::TimeZone;
use minijinja::{
    Value,
    value::{Object, Serde, merge_maps},
};

/// The names that Tidings gives values to, where the data does not.
pub const GIVEN: [&str; 4] = ["preferences_url", "unsubscribe_url", "recipient", "branding"];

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
        let parse = || match self.json.contains(":null") {
            true => Value::from(Serde(&without_nulls(
                serde_json::from_str(&self.json).unwrap_or_default(),
            ))),
            false => serde_json::from_str(&self.json).unwrap_or_default(),
        };
        self.parsed.get_or_init(parse).clone()
    }
}

fn without_nulls(value: serde_json::Value) -> serde_json::Value {
    match value {
        serde_json::Value::Object(map) => map
            .into_iter()
            .filter(|(_, value)| !value.is_null())
            .map(|(key, value)| (key, without_nulls(value)))
            .collect(),
        serde_json::Value::Array(items) => items.into_iter().map(without_nulls).collect(),
        other => other,
    }
}

#[derive(Debug, Clone)]
pub struct Context {
    given: Value,
    /// Later layers hide earlier ones.
    layers: Vec<Arc<Data>>,
    pub(crate) locale: Option<String>,
    pub(crate) time_zone: Option<String>,
    pub(crate) tenant_zone: TimeZone,
}

/// Has every attribute.
#[derive(Debug)]
struct Anyone;

impl Object for Anyone {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        Some(Value::from(format!("[{key}]")))
    }
}

/// Stands in for a recipient who is not known yet.
static SOMEONE: LazyLock<Profile> = LazyLock::new(|| Profile {
    name: Some("[name]".to_owned()),
    email: Some("someone@example.com".to_owned()),
    phone: Some("+447700900123".to_owned()),
    locale: Some("en".to_owned()),
    time_zone: Some("UTC".to_owned()),
    ..Profile::default()
});

impl Context {
    /// `id` is the tenant's own, which a guest lacks. `urls` are the first two of [`GIVEN`].
    pub fn new(
        id: Option<&str>,
        profile: &Profile,
        zone: &TimeZone,
        urls: [&str; 2],
        layers: Vec<Arc<Data>>,
    ) -> Self {
        let given = Given::value(Some((id.map(str::to_owned), profile.clone())), urls);
        let (locale, time_zone) = (profile.locale.clone(), profile.time_zone.clone());
        Self { given, layers, locale, time_zone, tenant_zone: zone.clone() }
    }

    /// For a recipient who has everything that a template could ask of them.
    pub fn for_anyone(
        locale: &str,
        zone: &TimeZone,
        urls: [&str; 2],
        layers: Vec<Arc<Data>>,
    ) -> Self {
        let given = Given::value(None, urls);
        Self {
            given,
            layers,
            locale: Some(locale.to_owned()),
            time_zone: None,
            tenant_zone: zone.clone(),
        }
    }

    pub(crate) fn data_bytes(&self) -> usize {
        self.layers.iter().map(|data| data.json.len()).sum()
    }

    pub(crate) fn value(&self) -> Value {
        let layers = self.layers.iter().map(|data| data.value());
        merge_maps([self.given.clone()].into_iter().chain(layers))
    }
}

/// Made into values only when a template asks, which most never do.
#[derive(Debug)]
struct Given {
    /// With their id. Without one, [`SOMEONE`] stands in.
    person: Option<(Option<String>, Profile)>,
    urls: [String; 2],
    recipient: OnceLock<Value>,
}

impl Given {
    fn value(person: Option<(Option<String>, Profile)>, urls: [&str; 2]) -> Value {
        let urls = urls.map(str::to_owned);
        Value::from_object(Self { person, urls, recipient: OnceLock::new() })
    }
}

impl Object for Given {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        let describe = || match &self.person {
            Some((id, profile)) => {
                recipient(id.as_deref(), profile, Value::from(Serde(&profile.attributes)))
            }
            None => recipient(Some("[id]"), &SOMEONE, Value::from_object(Anyone)),
        };
        let name = key.as_str()?;
        if name == "recipient" {
            return Some(self.recipient.get_or_init(describe).clone());
        }
        let (_, url) = GIVEN.iter().zip(&self.urls).find(|(given, _)| **given == name)?;
        // They are our own, and need no escaping.
        Some(Value::from_safe_string(url.clone()))
    }
}

fn recipient(id: Option<&str>, profile: &Profile, attributes: Value) -> Value {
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
    Value::from_pairs(known.chain([("attributes", attributes)]))
}

/// Whether `values` has something at a path such as `order.total`.
pub fn has(values: &Value, path: &str) -> bool {
    let found = path.split('.').try_fold(values.clone(), |value, key| value.get_attr(key).ok());
    found.is_some_and(|value| !value.is_undefined())
}
