//! What providers report after a hand-off, and the status that follows from it.

use crate::{Channel, DeliveryId, Money, Reason, Status, Time, suppression::Cause};

words! {
    /// What a receipt says.
    Fact as "text" {
        /// The provider has the message.
        Taken,
        /// Held up, and the provider is still trying.
        Delayed,
        Delivered,
        /// It will not arrive, and the address may still be good.
        Undelivered,
        /// It will not arrive, because the address does not work.
        Bounced,
        Complained,
        /// Through the provider's own link.
        Unsubscribed,
        Opened,
        Read,
        Clicked,
        /// A number asked for no more messages.
        Stop,
        /// It asked for them again.
        Start,
    }
}

/// One thing that a provider has said, by callback or when asked.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Receipt {
    pub fact: Fact,
    /// The same for every copy of this receipt, and different for the account's other receipts.
    pub key: String,
    /// Our id, where the provider echoes it.
    pub delivery: Option<DeliveryId>,
    /// The provider's id for the message, spelled as its answer to the send spells it.
    pub provider_ref: Option<String>,
    /// Whom it is about, which for email can be someone in `cc` or `bcc`. Numbers are in E.164.
    pub address: Option<String>,
    /// When it happened, if the provider says.
    pub at: Option<Time>,
    pub detail: Option<String>,
    /// What the provider charged for the message that `provider_ref` names.
    pub price: Option<Money>,
}

impl Receipt {
    pub fn new(fact: Fact, key: String) -> Self {
        let (delivery, provider_ref, address, at, detail, price) = Default::default();
        Self { fact, key, delivery, provider_ref, address, at, detail, price }
    }
}

impl Fact {
    /// Why the address must not be used again, if this says so.
    pub fn suppresses(self) -> Option<Cause> {
        match self {
            Self::Bounced => Some(Cause::Bounce),
            Self::Complained => Some(Cause::Complaint),
            Self::Unsubscribed => Some(Cause::OptOut),
            Self::Stop => Some(Cause::Stop),
            _ => None,
        }
    }
}

/// The status that a set of facts gives a delivery, with the fact that decides it. Their order and
/// repetition cannot matter, because only the strongest counts.
pub fn verdict(channel: Channel, facts: impl IntoIterator<Item = Fact>) -> Option<Verdict> {
    let rank = |fact: &Fact| {
        let strength = match fact {
            // A mail server can accept a message and return it later. A phone cannot.
            Fact::Delivered if channel != Channel::Email => 6,
            Fact::Bounced => 5,
            Fact::Stop => 4,
            Fact::Undelivered => 3,
            Fact::Delivered => 2,
            _ => 1,
        };
        (strength, *fact)
    };
    let fact = facts.into_iter().max_by_key(rank)?;
    let (status, reason) = match fact {
        Fact::Delivered => (Status::Delivered, None),
        Fact::Bounced => (Status::Bounced, Some(Reason::BadAddress)),
        Fact::Stop => (Status::Bounced, Some(Reason::Stop)),
        Fact::Undelivered if channel == Channel::Email => {
            (Status::Bounced, Some(Reason::Undelivered))
        }
        Fact::Undelivered => (Status::Failed, Some(Reason::Undelivered)),
        // A scanner can open and click, so these prove only that the provider had it.
        _ => (Status::HandedOff, None),
    };
    Some(Verdict { fact, status, reason })
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Verdict {
    pub fact: Fact,
    pub status: Status,
    pub reason: Option<Reason>,
}
