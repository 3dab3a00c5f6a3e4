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
        /// The provider was asked, and had no record of it. That proves nothing.
        NotFound,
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
    /// Whether it is shown beside the status, and not as one.
    pub fn is_an_aside(self) -> bool {
        !matches!(
            self,
            Self::Taken | Self::Delivered | Self::Undelivered | Self::Bounced | Self::Stop
        )
    }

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
    let fact = facts.into_iter().filter(|fact| *fact != Fact::NotFound).max_by_key(rank)?;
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

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, sample, test_runner::RngSeed};

    use super::*;

    #[test]
    fn a_failure_outranks_delivered_for_email_and_not_for_sms() {
        for failure in [Fact::Bounced, Fact::Undelivered] {
            let status = |channel| verdict(channel, [Fact::Delivered, failure]).unwrap().status;
            assert_eq!(status(Channel::Email), Status::Bounced);
            assert_eq!(status(Channel::Sms), Status::Delivered);
        }
        assert_eq!(verdict(Channel::Email, [Fact::NotFound]), None);
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(6), cases: 2000, ..Default::default()
        })]

        #[test]
        fn order_and_repetition_cannot_matter(
            channel in sample::select(Channel::ALL),
            (facts, repeated) in vec(sample::select(Fact::ALL), 0..6)
                .prop_flat_map(|facts| (Just(facts.clone()), Just(facts.repeat(3)).prop_shuffle())),
        ) {
            prop_assert_eq!(verdict(channel, facts), verdict(channel, repeated));
        }
    }
}
