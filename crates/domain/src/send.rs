//! A request to notify people, and the terms on which it is accepted.

use std::{fmt, time::Duration};

use serde::{
    Deserialize, Deserializer, Serialize,
    de::{self, MapAccess, SeqAccess, Visitor, value::MapAccessDeserializer},
};
use sha2::{Digest as _, Sha256};
use utoipa::ToSchema;
use uuid::Uuid;

use crate::{
    Category, Channel, Class, Content, Invalid, Message, Priority, Span, Time,
    address::Region,
    attachment::{self, Attachment},
    cascade::Cascade,
    digest::Digest,
    input::{Data, MOST_DATA, check_name},
    recipient::Person,
    time::DAY,
};

pub const MOST_RECIPIENTS: usize = 1000;
pub const MOST_BATCH_NOTIFICATIONS: usize = 1000;
pub const MOST_BATCH_RECIPIENTS: usize = 10_000;
/// How long a delivery may wait, once eligible, when nothing sets a deadline.
pub const DEFAULT_LIFETIME: Duration = DAY;
/// Beyond this, a `send_at` is more likely a slip than a plan.
const FURTHEST_AHEAD: Duration = Duration::from_hours(24 * 366 * 5);

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SendRequest {
    /// Names the business event, so that repeating the request is safe.
    #[serde(skip_serializing_if = "crate::input::always")]
    pub key: Option<String>,
    pub to: To,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub template: Option<String>,
    /// Defaults to the version published in the key's environment.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data: Option<Data>,
    /// Sent as it stands, in place of a template.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub content: Option<Content>,
    /// Defaults to all that the content covers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub channels: Option<Vec<Channel>>,
    /// In place of `channels`: those to try in turn. Defaults to the template's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub route: Option<Cascade>,
    /// Gathers it with others into one message.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub digest: Option<Digest>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priority: Option<Priority>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub category: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub send_at: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires_in: Option<Span>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<Time>,
    /// For its email. They may also be given in `content.email`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<Attachment>,
    /// For the parts that a template leaves out. Only the older request shape has it.
    #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
    #[schema(ignore)]
    pub fallback: Option<Fallback>,
    /// Stores nothing, and says what would happen.
    #[serde(default, skip_serializing_if = "crate::input::always")]
    pub dry_run: bool,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
pub struct Fallback {
    pub subject: Option<String>,
    pub push_title: Option<String>,
    pub push_url: Option<String>,
}

impl Fallback {
    pub fn fill(&self, message: &mut Message) {
        match message {
            Message::Email(email) if email.subject.is_empty() => {
                email.subject = self.subject.clone().unwrap_or_default()
            }
            Message::Push(notice) => {
                notice.title = notice.title.take().or(self.push_title.clone());
                notice.url = notice.url.take().or(self.push_url.clone());
            }
            _ => {}
        }
    }
}

#[derive(Debug, Clone, Serialize, ToSchema)]
#[serde(untagged)]
pub enum To {
    One(Addressee),
    Many(Vec<Addressee>),
}

#[derive(Debug, Clone, Serialize, ToSchema)]
#[serde(untagged)]
pub enum Addressee {
    Id(String),
    Inline(Box<Person>),
}

/// When and how urgently a notification goes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Terms {
    pub priority: Priority,
    pub due_at: Time,
    /// Set by the request or its category, and never extended.
    pub deadline: Option<Time>,
}

impl Terms {
    pub fn expires_at(&self) -> Time {
        self.deadline.unwrap_or(self.due_at + DEFAULT_LIFETIME)
    }
}

impl To {
    pub fn list(&self) -> &[Addressee] {
        match self {
            Self::One(addressee) => std::slice::from_ref(addressee),
            Self::Many(addressees) => addressees,
        }
    }

    fn list_mut(&mut self) -> &mut [Addressee] {
        match self {
            Self::One(addressee) => std::slice::from_mut(addressee),
            Self::Many(addressees) => addressees,
        }
    }

    /// The path of the addressee at `index`, for an error or a warning.
    pub fn field(&self, index: usize) -> String {
        match self {
            Self::One(_) => "to".to_owned(),
            Self::Many(_) => format!("to[{index}]"),
        }
    }
}

impl SendRequest {
    /// With nothing else said yet.
    pub fn to(to: To) -> Self {
        let (key, template, version, data, content, channels, priority, category) =
            Default::default();
        let (route, digest, send_at, expires_in, expires_at, attachments, fallback, dry_run) =
            Default::default();
        Self {
            key,
            to,
            template,
            version,
            data,
            content,
            channels,
            route,
            digest,
            priority,
            category,
            send_at,
            expires_in,
            expires_at,
            attachments,
            fallback,
            dry_run,
        }
    }

    /// The checks that need nothing but the request, and the region of its phone numbers.
    pub fn normalise(&mut self, region: Option<Region>) -> Result<(), Invalid> {
        if let Some(key) = &self.key {
            check_name("key", key)?;
        }
        if self.to.list().is_empty() {
            return Err(Invalid::new("to", "Name at least one recipient."));
        }
        let mut bytes = self.data.as_ref().map_or(0, |data| data.as_str().len());
        for index in 0..self.to.list().len() {
            match &mut self.to.list_mut()[index] {
                Addressee::Id(id) => check_name("", id),
                Addressee::Inline(person) => {
                    bytes += person.data.as_ref().map_or(0, |data| data.as_str().len());
                    person.normalise(region)
                }
            }
            .map_err(|invalid| invalid.under(self.to.field(index)))?;
        }
        if bytes > MOST_DATA {
            return Err(Invalid::too_much_data("data"));
        }
        if self.expires_in.is_some() && self.expires_at.is_some() {
            return Err(Invalid::new("expires_at", "Give expires_in or expires_at, not both."));
        }
        if let Some(email) = self.content.as_mut().and_then(|content| content.email.as_mut()) {
            attachment::validate(&email.attachments)
                .map_err(|invalid| invalid.under("content.email.attachments"))?;
            self.attachments.append(&mut email.attachments);
        }
        attachment::validate(&self.attachments).map_err(|invalid| invalid.under("attachments"))?;
        if self.route.is_some() && self.channels.is_some() {
            return Err(Invalid::new("route", "Give channels or route, not both."));
        }
        if let Some(digest) = &self.digest {
            digest.validate().map_err(|invalid| invalid.under("digest"))?;
            if self.template.is_none() || !self.attachments.is_empty() {
                return Err(Invalid::new(
                    "digest",
                    "A digest needs a template, and takes no attachments.",
                ));
            }
        }
        match (&self.template, &self.content) {
            (Some(_), None) => Ok(()),
            (Some(_), Some(_)) => {
                Err(Invalid::new("content", "Give a template or content, not both."))
            }
            (None, None) => Err(Invalid::new("template", "Name a template, or give content.")),
            (None, Some(_)) if self.version.is_some() => {
                Err(Invalid::new("version", "A version goes only with a template."))
            }
            (None, Some(content)) => {
                for mut message in content.messages() {
                    bytes += message.bytes();
                }
                if bytes > MOST_DATA {
                    return Err(Invalid::too_much_data("content"));
                }
                content.validate().map_err(|invalid| invalid.under("content"))
            }
        }
    }

    /// Equal for requests that differ only in their key, spacing or order of fields.
    ///
    /// Fingerprints are stored, so a new field must be left out of the JSON when it is absent.
    pub fn fingerprint(&self) -> Uuid {
        digest(b"request", &serde_json::to_vec(self).expect("plain data"))
    }

    /// The channels to send on, of those that the content covers.
    pub fn channels_among(&self, covered: &[Channel]) -> Result<Vec<Channel>, Invalid> {
        let Some(asked) = &self.channels else {
            return Ok(covered.to_vec());
        };
        if asked.is_empty() {
            return Err(Invalid::new("channels", "Name a channel, or leave this field out."));
        }
        if let Some(index) = asked.iter().position(|channel| !covered.contains(channel)) {
            let detail =
                format!("There is no {} content. Add it, or drop the channel.", asked[index]);
            return Err(Invalid::new(format!("channels[{index}]"), detail));
        }
        Ok(covered.iter().copied().filter(|channel| asked.contains(channel)).collect())
    }

    pub fn terms(
        &self,
        category: &Category,
        template_priority: Option<Priority>,
        now: Time,
    ) -> Result<Terms, Invalid> {
        let priority = self.priority.or(template_priority).unwrap_or(category.class.priority());
        check_priority(priority, category)?;

        let starts = self.send_at.unwrap_or(now);
        if starts > now + FURTHEST_AHEAD {
            return Err(Invalid::new("send_at", "Schedule at most five years ahead."));
        }
        let due_at = starts.max(now);
        let lifetime = self.expires_in.or(category.expires_in);
        let deadline = self.expires_at.or(lifetime.map(|Span(lifetime)| starts + lifetime));
        if deadline.is_some_and(|deadline| deadline <= due_at) {
            let field = match (self.expires_at, self.expires_in) {
                (Some(_), _) => "expires_at",
                (None, Some(_)) => "expires_in",
                (None, None) => "send_at",
            };
            let detail = "It would expire before it could go. Move the deadline or send_at.";
            return Err(Invalid::new(field, detail).coded("already_expired"));
        }
        Ok(Terms { priority, due_at, deadline })
    }
}

pub fn check_priority(priority: Priority, category: &Category) -> Result<(), Invalid> {
    if priority == Priority::URGENT && category.class == Class::Promotional {
        let detail = format!("\"{}\" is promotional, so use priority 2 or 3.", category.key);
        return Err(Invalid::new("priority", detail));
    }
    Ok(())
}

/// How the key table knows a caller's key.
pub fn key_digest(key: &str) -> Uuid {
    digest(b"key", key.as_bytes())
}

fn digest(purpose: &[u8], bytes: &[u8]) -> Uuid {
    let hash = Sha256::new().chain_update(purpose).chain_update(bytes).finalize();
    Uuid::from_slice(&hash[..16]).expect("sixteen bytes")
}

// Written out because serde's untagged enums hide which field was wrong.
struct ToVisitor {
    list_allowed: bool,
}

impl<'de> Visitor<'de> for ToVisitor {
    type Value = To;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a recipient's id as a string, or an object")
    }

    fn visit_str<E>(self, id: &str) -> Result<To, E> {
        Ok(To::One(Addressee::Id(id.to_owned())))
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<To, A::Error> {
        let person = Deserialize::deserialize(MapAccessDeserializer::new(map))?;
        Ok(To::One(Addressee::Inline(person)))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<To, A::Error> {
        if !self.list_allowed {
            return Err(de::Error::invalid_type(de::Unexpected::Seq, &self));
        }
        let mut addressees = Vec::new();
        while let Some(addressee) = items.next_element()? {
            if addressees.len() == MOST_RECIPIENTS {
                return Err(de::Error::custom(
                    "A notification has up to 1,000 recipients. Split the list.",
                ));
            }
            addressees.push(addressee);
        }
        Ok(To::Many(addressees))
    }
}

impl<'de> Deserialize<'de> for To {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ToVisitor { list_allowed: true })
    }
}

impl<'de> Deserialize<'de> for Addressee {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match deserializer.deserialize_any(ToVisitor { list_allowed: false })? {
            To::One(addressee) => Ok(addressee),
            To::Many(_) => unreachable!("lists were not allowed"),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;
    use crate::input::parse;

    fn request(json: &str) -> SendRequest {
        parse(json.as_bytes()).unwrap()
    }

    #[test]
    fn stored_fingerprints_keep_their_meaning() {
        let plain =
            request(r#"{"key": "a", "to": "u1", "template": "t", "data": {"x": 1, "y": 2}}"#);
        let moved = request(r#"{"data":{"y":2,"x":1},"template":"t","to":"u1","version":null}"#);
        assert_eq!(plain.fingerprint(), moved.fingerprint());
        let hashed = br#"{"to":"u1","template":"t","data":"{\"x\":1,\"y\":2}"}"#;
        assert_eq!(plain.fingerprint(), digest(b"request", hashed));
    }

    #[test]
    fn clearing_a_field_differs_from_leaving_it_out() {
        let kept = request(r#"{"to": {"id": "u1"}, "template": "t"}"#);
        let cleared = request(r#"{"to": {"id": "u1", "email": null}, "template": "t"}"#);
        assert_ne!(kept.fingerprint(), cleared.fingerprint());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2), ..Default::default() })]

        #[test]
        fn accepted_terms_follow_the_rules(
            category in 0..4usize,
            asked in proptest::option::of(0..3usize),
            of_template in proptest::option::of(0..3usize),
            send_at in proptest::option::of(0..20_000u64),
            expires_in in proptest::option::of(0..10_000u64),
        ) {
            let at = |seconds| Time::EPOCH + Duration::from_secs(seconds);
            let (now, category) = (at(10_000), &Category::starters()[category]);
            let of_template = of_template.map(|index| Priority::ALL[index]);
            let send = SendRequest {
                priority: asked.map(|index| Priority::ALL[index]),
                send_at: send_at.map(at),
                expires_in: expires_in.map(|seconds| Span(Duration::from_secs(seconds))),
                ..request(r#"{"to": "u1", "template": "t"}"#)
            };
            if let Ok(terms) = send.terms(category, of_template, now) {
                prop_assert!(now <= terms.due_at && terms.due_at < terms.expires_at());
                prop_assert!(send.priority.is_none_or(|asked| asked == terms.priority));
                prop_assert!(category.class != Class::Promotional || terms.priority != Priority::URGENT);
                if let Some(seconds) = expires_in {
                    prop_assert_eq!(terms.expires_at(), at(send_at.unwrap_or(10_000) + seconds));
                }
            } else {
                let urgent = send.priority.or(of_template) == Some(Priority::URGENT);
                prop_assert!(urgent || expires_in.is_some() || category.expires_in.is_some());
            }
        }
    }
}
