//! Reasons not to use an address, whoever holds it.

use sha2::{Digest, Sha256};
use uuid::Uuid;

use crate::{Category, CategoryId, Channel, EnvironmentId, Reason};

words! {
    /// From the strongest to the weakest.
    Cause as "text" {
        /// The number replied STOP.
        Stop,
        /// The provider says that the address does not work.
        Bounce,
        /// The tenant added it.
        Manual,
        /// Reported as spam.
        Complaint,
        /// An unsubscribe link was used, or an erased person had opted out.
        OptOut,
    }
}

impl Cause {
    /// What a person said themselves, a tenant cannot lift.
    pub fn is_the_persons_own(self) -> bool {
        !matches!(self, Self::Bounce | Self::Manual)
    }

    pub fn reason(self) -> Reason {
        match self {
            Self::Stop => Reason::Stop,
            Self::Bounce | Self::Manual => Reason::AddressSuppressed,
            Self::Complaint => Reason::Complaint,
            Self::OptOut => Reason::OptedOut,
        }
    }
}

/// A hash of an address or a recipient's id, on one channel of one environment. It outlives an
/// erasure, so stored ones must keep their meaning.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "sqlx", derive(sqlx::Type), sqlx(transparent))]
pub struct Subject(pub Uuid);

impl Subject {
    pub fn address(environment: EnvironmentId, channel: Channel, address: &str) -> Self {
        match channel {
            Channel::Email => Self::of(environment, channel, " at ", &address.to_lowercase()),
            _ => Self::of(environment, channel, " at ", address),
        }
    }

    pub fn id(environment: EnvironmentId, channel: Channel, id: &str) -> Self {
        Self::of(environment, channel, " to ", id)
    }

    fn of(environment: EnvironmentId, channel: Channel, kind: &str, text: &str) -> Self {
        let hash = Sha256::new().chain_update(environment.0.to_be_bytes());
        let hash = hash.chain_update(channel.as_str()).chain_update(kind).chain_update(text);
        Self(Uuid::from_slice(&hash.finalize()[..16]).expect("sixteen bytes"))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Block {
    pub channel: Channel,
    pub cause: Cause,
    /// None for every category.
    pub category: Option<CategoryId>,
}

impl Block {
    pub fn stops(&self, channel: Channel, category: &Category) -> bool {
        let spares_required = matches!(self.cause, Cause::Complaint | Cause::OptOut);
        self.channel == channel
            && self.category.is_none_or(|only| only == category.id)
            && !(spares_required && category.required)
    }
}
