//! What one request hands to the group commit, and what it gets back.

use domain::{
    Channel, Invalid, Lane, Priority, Reason, RecipientId, Status, Time,
    recipient::{Kind, Person},
};
use ledger::{
    Scope,
    intake::{Delivery, Holder, Key, Notification},
    recipients::Identity,
};

use super::gathering::Gathering;

/// Roughly what a row costs to hold and to write, besides its text.
const ROW_BYTES: usize = 512;

/// Stored whole or not at all.
pub struct Entry {
    pub targets: Vec<Target>,
    /// None when the entry only saves a recipient.
    pub draft: Option<Draft>,
    pub bytes: usize,
}

pub struct Draft {
    pub notification: Notification,
    /// None for a request without a key when the tenant has turned the window off.
    pub key: Option<Key>,
    pub channels: Vec<Channel>,
    /// What a worker holds to send one delivery, besides the recipient's own data.
    pub weight: usize,
    /// An unknown id in a list is suppressed; one that stands alone refuses the request.
    pub to_a_list: bool,
    /// Set if digests carry it, in place of deliveries.
    pub gathering: Option<Gathering>,
}

pub struct Target {
    pub identity: Identity,
    /// None for a bare id.
    pub changes: Option<Box<Person>>,
    /// Its path in the request.
    pub field: String,
    /// An earlier target is the same person, so this one gets no delivery.
    pub repeated: bool,
}

pub enum Stored {
    /// `missing` indexes the targets whose ids nobody has.
    New { missing: Vec<usize> },
    /// Nothing was stored, because this notification has the key.
    Held(Holder),
    /// For an entry without a draft: its person, as its group left them.
    Saved(Box<crate::recipients::Recipient>),
}

impl Draft {
    /// The deliveries to the person at this position among its recipients.
    pub fn deliveries<'a>(
        &'a self,
        position: usize,
        recipient: RecipientId,
        data: Option<&'a str>,
    ) -> impl Iterator<Item = Delivery<'a>> {
        let notification = &self.notification;
        let scheduled =
            (notification.terms.due_at > notification.accepted_at).then_some(Reason::Scheduled);
        self.channels.iter().enumerate().map(move |(step, &channel)| {
            let stands_by = notification
                .cascade
                .as_ref()
                .is_some_and(|cascade| step > 0 || !cascade.starts_at_once());
            Delivery {
                id: notification.id.delivery((1 + position * self.channels.len() + step) as u16),
                notification,
                recipient,
                channel,
                status: Status::Queued,
                reason: if stands_by { Some(Reason::Standby) } else { scheduled },
                data,
                weight: (self.weight + data.map_or(0, str::len)) as i32,
                step: notification.cascade.as_ref().map(|_| step as i16),
            }
        })
    }

    /// Those that have work for it once it is stored, and from when.
    pub fn lanes(&self) -> impl Iterator<Item = (Lane, Time)> {
        let Notification { environment, terms, cascade, .. } = &self.notification;
        let count = if self.gathering.is_some() {
            0
        } else if cascade.is_some() {
            1
        } else {
            self.channels.len()
        };
        self.channels[..count]
            .iter()
            .map(|&channel| (Lane::new(*environment, channel, terms.priority), terms.due_at))
    }
}

impl Entry {
    pub fn new(targets: Vec<Target>, draft: Option<Draft>) -> Self {
        let rows = targets.len() * draft.as_ref().map_or(1, |draft| draft.channels.len());
        let shared = draft.iter().flat_map(|d| [&d.notification.content, &d.notification.data]);
        let people = targets.iter().filter_map(|target| target.changes.as_deref());
        let own = people.flat_map(|p| p.data.iter().chain(p.attributes.iter().flatten()));
        let text = shared.flatten().map(String::len).chain(own.map(|data| data.as_str().len()));
        let items =
            draft.iter().flat_map(|draft| &draft.gathering).flat_map(|gathering| &gathering.items);
        Self {
            bytes: rows * ROW_BYTES + text.chain(items.map(|item| item.len())).sum::<usize>(),
            targets,
            draft,
        }
    }

    pub fn is_urgent(&self) -> bool {
        self.draft
            .as_ref()
            .is_some_and(|draft| draft.notification.terms.priority == Priority::URGENT)
    }

    pub fn key(&self) -> Option<&Key> {
        self.draft.as_ref()?.key.as_ref()
    }
}

impl Target {
    pub fn by_id(scope: Scope, handle: String, field: String) -> Self {
        let identity = Identity { environment: scope.environment, handle, kind: Kind::Known };
        Self { identity, changes: None, field, repeated: false }
    }

    pub fn inline(scope: Scope, person: Box<Person>, field: String) -> Result<Self, Invalid> {
        let (kind, handle) = person.identity().map_err(|invalid| invalid.under(&field))?;
        let identity = Identity { environment: scope.environment, handle, kind };
        Ok(Self { identity, changes: Some(person), field, repeated: false })
    }

    pub fn data(&self) -> Option<&str> {
        Some(self.changes.as_ref()?.data.as_ref()?.as_str())
    }
}
