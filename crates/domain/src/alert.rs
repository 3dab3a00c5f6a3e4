//! What a tenant is told about without asking, and from what point.

use std::time::Duration;

use crate::{
    Priority,
    time::{HOUR, MINUTE},
};

/// Below this many messages, a rate says little.
const FEWEST_MESSAGES: i64 = 200;

words! {
    AlertKind as "text" {
        OldestAge,
        BounceRate,
        ComplaintRate,
        Breaker,
        Unknowns,
        BudgetNearlySpent,
        BudgetSpent,
    }
}

impl AlertKind {
    pub fn title(self) -> &'static str {
        match self {
            Self::OldestAge => "Messages are waiting too long",
            Self::BounceRate => "Too much mail bounces",
            Self::ComplaintRate => "Too much mail is reported as spam",
            Self::Breaker => "A provider account is broken",
            Self::Unknowns => "Messages have no known outcome",
            Self::BudgetNearlySpent => "The budget is nearly spent",
            Self::BudgetSpent => "The budget is spent",
        }
    }

    /// For the two rates. Amazon reviews a sender at 5% of bounces, and Gmail and Yahoo allow 0.3%
    /// of complaints.
    pub fn threshold(self) -> f64 {
        if self == Self::ComplaintRate { 0.003 } else { 0.05 }
    }

    pub fn is_too_many(self, count: i64, messages: i64) -> bool {
        messages >= FEWEST_MESSAGES
            && count >= 3
            && count as f64 / messages as f64 >= self.threshold()
    }
}

/// How long a delivery may be due before that is trouble.
pub fn longest_wait(priority: Priority) -> Duration {
    [2 * MINUTE, 15 * MINUTE, 6 * HOUR][priority.index()]
}

#[cfg(test)]
mod tests {
    use super::AlertKind::{BounceRate, ComplaintRate};

    #[test]
    fn a_rate_alerts_at_its_threshold_and_not_on_a_handful() {
        assert!(BounceRate.is_too_many(50, 1000) && !BounceRate.is_too_many(49, 1000));
        assert!(ComplaintRate.is_too_many(30, 10_000) && !ComplaintRate.is_too_many(29, 10_000));
        assert!(!BounceRate.is_too_many(20, 20) && !ComplaintRate.is_too_many(2, 300));
    }
}
