//! Gathers what the policy needs to know. Sending, dry runs and forecasts all ask it through here.

use std::collections::HashMap;

use domain::{
    Category, Channel, NotificationId, Queue, Time,
    caps::Tally,
    policy::{Decision, Facts, decide},
    suppression::{Block, Subject},
};
use ledger::{Connection, recipients::Recipient, suppressions};

use crate::{Result, consent::subjects_on, directory::Setup};

/// One delivery, stored or not.
pub struct Case<'a> {
    pub setup: &'a Setup,
    pub queue: Queue,
    pub notification: NotificationId,
    pub category: &'a Category,
    pub topics: &'a [String],
    pub recipient: &'a Recipient,
    /// The token of any one of their devices.
    pub device: Option<&'a str>,
    pub due_at: Time,
    pub expires_at: Time,
    pub has_deadline: bool,
    pub is_repeat: bool,
}

/// The suppressions on some people.
pub struct Blocks(HashMap<Subject, Vec<Block>>);

impl FromIterator<(Subject, Block)> for Blocks {
    fn from_iter<All: IntoIterator<Item = (Subject, Block)>>(all: All) -> Self {
        let mut blocks = HashMap::<_, Vec<_>>::new();
        for (subject, block) in all {
            blocks.entry(subject).or_insert_with(|| Vec::with_capacity(1)).push(block);
        }
        Self(blocks)
    }
}

impl Blocks {
    pub async fn read(db: &mut Connection, people: Vec<(&Recipient, Channel)>) -> Result<Self> {
        let subjects =
            people.into_iter().flat_map(|(person, channel)| subjects_on(person, channel));
        let subjects: Vec<_> = subjects.collect();
        let held = suppressions::on(db, &subjects).await?;
        Ok(held.into_iter().map(|suppression| (suppression.subject, suppression.block)).collect())
    }

    pub fn decide(&self, case: &Case<'_>, now: Time, tally: &mut Tally) -> Decision {
        let Case { recipient, device, queue: Queue { channel, priority }, .. } = *case;
        let subjects = (!self.0.is_empty()).then(|| subjects_on(recipient, channel));
        let blocks = subjects.into_iter().flatten().filter_map(|subject| self.0.get(&subject));
        let facts = Facts {
            now,
            rules: &case.setup.rules,
            notification: case.notification,
            category: case.category,
            topics: case.topics,
            channel,
            priority,
            due_at: case.due_at,
            expires_at: case.expires_at,
            has_deadline: case.has_deadline,
            is_repeat: case.is_repeat,
            address: recipient.address(channel, device),
            profile: &recipient.profile,
            preferences: &recipient.preferences,
            blocks: &blocks.flatten().copied().collect::<Vec<_>>(),
        };
        decide(&facts, tally)
    }
}
