//! A person as a tenant describes them.

use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::ToSchema;

use crate::{
    Channel, Invalid,
    address::{Email, Phone, Region},
    input::{Data, check_name, present},
};

pub const MOST_ATTRIBUTE_BYTES: usize = 16 * 1024;
/// What the log calls a recipient who has been erased.
pub const ERASED: &str = "(erased)";

words! {
    Kind as "recipient_kind" {
        /// Named by the tenant's own id.
        Known,
        /// Named by its addresses, which therefore never change.
        Guest,
        /// An id that a send named and nobody had; kept so that the log can show it.
        Missing,
        /// Holds nothing. It is kept so that their deliveries still count.
        Erased,
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Profile {
    pub email: Option<String>,
    pub phone: Option<String>,
    pub name: Option<String>,
    pub locale: Option<String>,
    pub time_zone: Option<String>,
    #[schema(value_type = Object)]
    pub attributes: Map<String, Value>,
    /// Empty means all.
    pub preferred_channels: Vec<Channel>,
}

/// Changes to a person. A field that is left out stays; `null` clears it.
#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Person {
    /// In a send, leave it out to reach a guest by address.
    pub id: Option<String>,
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub email: Option<Option<Email>>,
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub phone: Option<Option<String>>,
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub name: Option<Option<String>>,
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub locale: Option<Option<String>>,
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub time_zone: Option<Option<String>>,
    /// Merged key by key; a key set to `null` is removed.
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub attributes: Option<Option<Data>>,
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub preferred_channels: Option<Option<Vec<Channel>>>,
    /// In a send: template data for this person alone, laid over the notification's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data: Option<Data>,
}

impl Person {
    /// Checks the fields, and brings the phone number, locale and zone to their one spelling.
    pub fn normalise(&mut self, region: Option<Region>) -> Result<(), Invalid> {
        if let Some(Some(phone)) = &mut self.phone {
            let parsed = Phone::parse(phone, region);
            *phone = parsed.map_err(|why| Invalid::from_sentence("phone", why))?.to_string();
        }
        if let Some(id) = &self.id {
            check_name("id", id)?;
        }
        if let Some(Some(name)) = &self.name
            && !name.is_empty()
        {
            check_name("name", name)?;
        }
        if let Some(Some(locale)) = &mut self.locale {
            *locale = language_tag("locale", locale)?;
        }
        if let Some(Some(zone)) = &mut self.time_zone {
            *zone = zone_named("time_zone", zone)?.iana_name().unwrap_or("UTC").to_owned();
        }
        match &self.attributes {
            Some(Some(attributes)) => check_attribute_size(attributes.as_str()),
            _ => Ok(()),
        }
    }

    /// The tenant's id, or for a guest its addresses.
    pub fn identity(&self) -> Result<(Kind, String), Invalid> {
        if let Some(id) = &self.id {
            return Ok((Kind::Known, id.clone()));
        }
        let email = self.email.iter().flatten().map(|email| email.as_str().to_lowercase());
        let phone = self.phone.iter().flatten().cloned();
        let addresses: Vec<_> = email.chain(phone).collect();
        if addresses.is_empty() {
            return Err(Invalid::new("", "Give the recipient an id, an email or a phone."));
        }
        Ok((Kind::Guest, addresses.join(" ")))
    }

    /// Fails, leaving `profile` half changed, when the merged attributes grow too large.
    pub fn apply_to(&self, profile: &mut Profile) -> Result<(), Invalid> {
        fn set(stored: &mut Option<String>, change: &Option<Option<impl ToString>>) {
            if let Some(value) = change {
                *stored = value.as_ref().map(ToString::to_string).filter(|text| !text.is_empty());
            }
        }
        set(&mut profile.email, &self.email);
        set(&mut profile.phone, &self.phone);
        set(&mut profile.name, &self.name);
        set(&mut profile.locale, &self.locale);
        set(&mut profile.time_zone, &self.time_zone);
        if let Some(channels) = &self.preferred_channels {
            let listed = |channel: &Channel| channels.iter().flatten().any(|c| c == channel);
            profile.preferred_channels = Channel::ALL.iter().copied().filter(listed).collect();
        }
        match &self.attributes {
            None => {}
            Some(None) => profile.attributes.clear(),
            Some(Some(changes)) if profile.attributes.is_empty() => {
                profile.attributes = changes.to_map();
                profile.attributes.retain(|_, value| !value.is_null());
                check_attribute_size(changes.as_str())?;
            }
            Some(Some(changes)) => {
                profile.attributes.extend(changes.to_map());
                profile.attributes.retain(|_, value| !value.is_null());
                check_attribute_size(Data::from(profile.attributes.clone()).as_str())?;
            }
        }
        Ok(())
    }
}

fn check_attribute_size(json: &str) -> Result<(), Invalid> {
    if json.len() > MOST_ATTRIBUTE_BYTES {
        let detail = "A recipient's attributes take up to 16 KB in all. Remove some.";
        return Err(Invalid::new("attributes", detail));
    }
    Ok(())
}

/// A tag in its usual letter case, as in `pt-BR` and `zh-Hant`.
pub fn language_tag(field: &str, tag: &str) -> Result<String, Invalid> {
    let subtag = |(index, text): (usize, &str)| {
        let lower = text.to_ascii_lowercase();
        match text.len() {
            _ if !text.bytes().all(|byte| byte.is_ascii_alphanumeric()) => None,
            length if index == 0 => (2..=3).contains(&length).then_some(lower),
            2 => Some(text.to_ascii_uppercase()),
            4 => Some(text[..1].to_ascii_uppercase() + &lower[1..]),
            length => (1..=8).contains(&length).then_some(lower),
        }
    };
    let subtags: Option<Vec<_>> = tag.split(['-', '_']).enumerate().map(subtag).collect();
    let refusal = || Invalid::new(field, "Use a language tag such as \"en\" or \"pt-BR\".");
    subtags.filter(|_| tag.len() <= 35).map(|subtags| subtags.join("-")).ok_or_else(refusal)
}

pub fn zone_named(field: &str, name: &str) -> Result<TimeZone, Invalid> {
    TimeZone::get(name)
        .map_err(|_| Invalid::new(field, "Use a zone name such as \"Europe/Paris\"."))
}

impl Profile {
    /// Their own zone, or else their tenant's.
    pub fn zone(&self, otherwise: &TimeZone) -> TimeZone {
        let own = self.time_zone.as_ref().and_then(|name| TimeZone::get(name).ok());
        own.unwrap_or_else(|| otherwise.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::input::parse;

    #[test]
    fn omitted_fields_stay_and_null_clears() {
        let mut profile = Profile::default();
        for change in [
            r#"{"email": "a@b.test", "name": "A", "attributes": {"plan": "pro", "seats": 2}}"#,
            r#"{"name": null, "attributes": {"seats": null, "city": "Oslo"}}"#,
        ] {
            parse::<Person>(change.as_bytes()).unwrap().apply_to(&mut profile).unwrap();
        }
        assert_eq!((profile.email.as_deref(), profile.name), (Some("a@b.test"), None));
        assert_eq!(Data::from(profile.attributes).as_str(), r#"{"city":"Oslo","plan":"pro"}"#);
    }
}
