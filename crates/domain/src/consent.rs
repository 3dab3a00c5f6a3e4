//! What a person has said yes and no to.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Category, Channel, Invalid,
    input::check_name,
    quiet::QuietHours,
    suppression::{Block, Cause},
};

const LONGEST_WORDING: usize = 4000;
const MOST_TOPICS: usize = 1000;

words! {
    /// What a change of consent came through.
    Via as "text" { Api, Dashboard, PreferenceCenter, UnsubscribeLink, Import, Stop, Start, Complaint }
}

pub type Switches = BTreeMap<Channel, bool>;

/// Only what has been said. The rest is on, except in an opt-in category.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Preferences {
    pub channels: Switches,
    /// By the category's key.
    pub categories: BTreeMap<String, Switches>,
    pub quiet_hours: BTreeMap<Channel, QuietHours>,
    /// Those that they subscribe to.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub topics: Vec<String>,
    /// Those that they have said no to. An import does not subscribe them again.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub left_topics: Vec<String>,
}

/// What is left out stays.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Change {
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub channels: Switches,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub categories: BTreeMap<String, Switches>,
    /// `null` removes a channel's.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    #[schema(value_type = BTreeMap<Channel, QuietHours>)]
    pub quiet_hours: BTreeMap<Channel, Option<QuietHours>>,
    /// By key: true subscribes, and false leaves. A new key creates its topic.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub topics: BTreeMap<String, bool>,
    /// For the consent record: where in your product the person said this.
    #[serde(skip_serializing_if = "crate::input::always")]
    pub source: Option<String>,
    /// For the consent record: the words that they were shown.
    #[serde(skip_serializing_if = "crate::input::always")]
    pub wording: Option<String>,
}

impl Preferences {
    pub fn channel_is_on(&self, channel: Channel) -> bool {
        self.channels.get(&channel) != Some(&false)
    }

    pub fn said(&self, category: &str, channel: Channel) -> Option<bool> {
        self.categories.get(category)?.get(&channel).copied()
    }

    /// Whatever the channel's own switch says.
    pub fn category_is_on(&self, category: &Category, channel: Channel) -> bool {
        self.said(&category.key, channel).unwrap_or(!category.opt_in)
    }

    pub fn said_of_topic(&self, key: &str) -> Option<bool> {
        let is_in = |topics: &[String]| topics.iter().any(|topic| topic == key);
        is_in(&self.topics).then_some(true).or(is_in(&self.left_topics).then_some(false))
    }

    /// Leaving a topic that they subscribe to is always possible.
    pub fn check_room(&self, change: &Change) -> Result<(), Invalid> {
        let new = change.topics.keys().filter(|key| self.said_of_topic(key).is_none()).count();
        if new > 0 && self.topics.len() + self.left_topics.len() + new > MOST_TOPICS {
            return Err(Invalid::new("topics", "A person can join or leave up to 1,000 topics."));
        }
        Ok(())
    }

    pub fn apply(&mut self, change: &Change) {
        for (key, &on) in &change.topics {
            let (yes, no) = (&mut self.topics, &mut self.left_topics);
            let (joined, parted) = if on { (yes, no) } else { (no, yes) };
            parted.retain(|topic| topic != key);
            joined.extend((!joined.contains(key)).then(|| key.clone()));
        }
        self.channels.extend(&change.channels);
        for (key, switches) in change.categories.iter().filter(|(_, said)| !said.is_empty()) {
            self.categories.entry(key.clone()).or_default().extend(switches);
        }
        for (&channel, hours) in &change.quiet_hours {
            match hours {
                Some(hours) => self.quiet_hours.insert(channel, *hours),
                None => self.quiet_hours.remove(&channel),
            };
        }
    }

    /// With the opt-outs that are held against their addresses, and so the whole of what holds.
    pub fn with_blocks(mut self, blocks: &[Block], categories: &[Category]) -> Self {
        for block in blocks.iter().filter(|b| matches!(b.cause, Cause::OptOut | Cause::Complaint)) {
            let category = categories.iter().find(|category| Some(category.id) == block.category);
            self.apply(&Change::switch(category.map(|c| c.key.as_str()), block.channel, false));
        }
        self
    }
}

impl Change {
    /// Of a whole channel, or of one category on it.
    pub fn switch(category: Option<&str>, channel: Channel, on: bool) -> Self {
        let mut change = Self::default();
        change.set(category, channel, on);
        change
    }

    pub fn set(&mut self, category: Option<&str>, channel: Channel, on: bool) {
        match category {
            Some(key) => self.categories.entry(key.to_owned()).or_default().insert(channel, on),
            None => self.channels.insert(channel, on),
        };
    }

    pub fn switches(&self) -> impl Iterator<Item = (Option<&str>, Channel, bool)> {
        each_switch(&self.channels, &self.categories)
    }

    pub fn validate(&self, categories: &[Category]) -> Result<(), Invalid> {
        for (key, switches) in &self.categories {
            let refuse = |invalid: Invalid| Err(invalid.under(key).under("categories"));
            match categories.iter().find(|category| category.key == *key) {
                None => return refuse(unknown_category("", categories)),
                Some(category) if category.required && switches.values().any(|on| !on) => {
                    let detail = "This category is required, so nobody can opt out of it.";
                    return refuse(Invalid::new("", detail).coded("required_category"));
                }
                Some(_) => {}
            }
        }
        self.topics.keys().try_for_each(|key| check_topic("topics", key))?;
        for (channel, hours) in &self.quiet_hours {
            if hours.is_some_and(|hours| hours.from == hours.to) {
                let detail = "Quiet hours must end at another time than they start.";
                return Err(Invalid::new(format!("quiet_hours.{channel}.to"), detail));
            }
        }
        if self.wording.as_ref().is_some_and(|text| text.chars().count() > LONGEST_WORDING) {
            return Err(Invalid::new("wording", "Use up to 4,000 characters."));
        }
        self.source.iter().try_for_each(|source| check_name("source", source))
    }

    /// Such as "sms off; promotional.email on; quiet hours on push 22:00 to 07:00".
    pub fn summary(&self) -> String {
        let switches = self.switches().map(|(category, channel, on)| {
            let category = category.map(|key| format!("{key}.")).unwrap_or_default();
            format!("{category}{channel} {}", if on { "on" } else { "off" })
        });
        let hours = self.quiet_hours.iter().map(|(channel, hours)| match hours {
            Some(QuietHours { from, to }) => format!("quiet hours on {channel} {from} to {to}"),
            None => format!("no quiet hours on {channel}"),
        });
        let topics = self
            .topics
            .iter()
            .map(|(key, &on)| format!("{} the topic {key}", if on { "joined" } else { "left" }));
        switches.chain(topics).chain(hours).collect::<Vec<_>>().join("; ")
    }
}

/// Each as its category, if it has one, its channel, and whether it is on.
pub fn each_switch<'a>(
    channels: &'a Switches,
    categories: &'a BTreeMap<String, Switches>,
) -> impl Iterator<Item = (Option<&'a str>, Channel, bool)> {
    let categories = categories.iter().map(|(key, switches)| (Some(key.as_str()), switches));
    let rows = [(None, channels)].into_iter().chain(categories);
    rows.flat_map(|(key, switches)| switches.iter().map(move |(&channel, &on)| (key, channel, on)))
}

pub fn unknown_category(field: &str, categories: &[Category]) -> Invalid {
    let keys: Vec<_> = categories.iter().take(20).map(|category| category.key.as_str()).collect();
    Invalid::new(field, format!("Use one of: {}.", keys.join(", "))).coded("unknown_category")
}

/// As an import spells one.
pub fn check_topic(field: &str, key: &str) -> Result<(), Invalid> {
    check_name(field, key)?;
    if key.contains(|c: char| c.is_whitespace() || ",;|".contains(c)) || key.to_lowercase() != key {
        return Err(Invalid::new(field, "A topic's key is one word, without capital letters."));
    }
    Ok(())
}
