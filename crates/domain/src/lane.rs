//! Where deliveries wait.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Channel, EnvironmentId};

/// 1 is urgent; 3 can wait.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "i64")]
#[derive(utoipa::ToSchema)]
#[cfg_attr(feature = "sqlx", derive(sqlx::Type), sqlx(transparent))]
pub struct Priority(i16);

impl Priority {
    pub const URGENT: Self = Self(1);
    pub const NORMAL: Self = Self(2);
    pub const BULK: Self = Self(3);
    pub const ALL: [Self; 3] = [Self::URGENT, Self::NORMAL, Self::BULK];

    /// The position in [`Self::ALL`].
    pub fn index(self) -> usize {
        usize::from(self.0.unsigned_abs()) - 1
    }
}

impl TryFrom<i64> for Priority {
    type Error = &'static str;

    fn try_from(number: i64) -> Result<Self, Self::Error> {
        Self::ALL
            .into_iter()
            .find(|priority| i64::from(priority.0) == number)
            .ok_or("expected 1 (urgent), 2 or 3")
    }
}

impl fmt::Display for Priority {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The lanes of one channel and priority, across all tenants.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Queue {
    pub channel: Channel,
    pub priority: Priority,
}

impl Queue {
    pub fn all() -> impl Iterator<Item = Self> {
        let priorities = |&channel| Priority::ALL.map(|priority| Self { channel, priority });
        Channel::ALL.iter().flat_map(priorities)
    }
}

impl fmt::Display for Queue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.channel, self.priority)
    }
}

/// The waiting deliveries of one environment, channel and priority.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Lane {
    pub environment: EnvironmentId,
    pub queue: Queue,
}

impl Lane {
    pub fn new(environment: EnvironmentId, channel: Channel, priority: Priority) -> Self {
        let queue = Queue { channel, priority };
        Self { environment, queue }
    }
}
