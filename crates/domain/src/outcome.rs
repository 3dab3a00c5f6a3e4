//! How an attempt can end, and where each ending takes its delivery.

use std::time::Duration;

use crate::{Reason, Status};

pub const MOST_SPENT_ATTEMPTS: i16 = 3;

words! {
    Outcome as "text" {
        Accepted,
        /// Certainly not accepted, and worth another try.
        Retry,
        /// Not accepted: the whole account must slow down.
        Throttled,
        /// Not accepted: credentials, billing or settings are broken.
        AccountProblem,
        /// Not accepted: no connection could be made, which no message can be blamed for.
        Unreachable,
        /// Repeating this message cannot help.
        Rejected,
        BadAddress,
        /// The provider says that this number has replied STOP.
        Stopped,
        /// Possibly accepted, so a repeat could double it.
        Unknown,
        /// Nothing was recorded before the lease ran out.
        Lapsed,
        RenderFailed,
        /// Authorized, but given up before the provider was called.
        NotCalled,
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Next {
    pub status: Status,
    pub reason: Option<Reason>,
    pub spends_attempt: bool,
}

impl Outcome {
    /// `spent` counts the attempts spent before this one.
    pub fn next(self, spent: i16) -> Next {
        let (status, reason) = match self {
            Self::Accepted => (Status::HandedOff, None),
            Self::Retry if spent + 1 < MOST_SPENT_ATTEMPTS => (Status::Queued, Some(Reason::Retry)),
            Self::Retry => (Status::Failed, Some(Reason::AttemptsExhausted)),
            Self::Throttled => (Status::Queued, Some(Reason::Throttled)),
            Self::AccountProblem => (Status::Queued, Some(Reason::AccountProblem)),
            Self::Unreachable => (Status::Queued, Some(Reason::ProviderDown)),
            Self::Stopped => (Status::Bounced, Some(Reason::Stop)),
            Self::Rejected => (Status::Failed, Some(Reason::Rejected)),
            Self::BadAddress => (Status::Bounced, Some(Reason::BadAddress)),
            Self::Unknown => (Status::Unknown, Some(Reason::NoReply)),
            Self::Lapsed => (Status::Unknown, Some(Reason::LeaseLapsed)),
            Self::RenderFailed => (Status::Failed, Some(Reason::RenderFailed)),
            Self::NotCalled => (Status::Queued, None),
        };
        let spends_attempt = self == Self::Retry;
        Next { status, reason, spends_attempt }
    }
}

/// The wait before a repeat: `first`, then four times as long, each stretched by up to half
/// according to `jitter` (0 to 1) so that messages which failed together do not return together.
pub fn backoff(first: Duration, spent: i16, jitter: f64) -> Duration {
    first.mul_f64(4f64.powi(spent.into()) * (1.0 + jitter / 2.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_third_failure_is_the_last() {
        let statuses = [0, 1, 2].map(|spent| Outcome::Retry.next(spent).status);
        assert_eq!(statuses, [Status::Queued, Status::Queued, Status::Failed]);
    }

    #[test]
    fn nothing_that_the_provider_may_hold_is_queued_again() {
        for outcome in [Outcome::Accepted, Outcome::Unknown, Outcome::Lapsed] {
            for spent in 0..MOST_SPENT_ATTEMPTS {
                assert_ne!(outcome.next(spent).status, Status::Queued);
            }
        }
    }

    #[test]
    fn every_ending_but_success_has_a_reason() {
        for next in Outcome::ALL.iter().map(|outcome| outcome.next(2)) {
            let needs_none = matches!(next.status, Status::HandedOff | Status::Queued);
            assert!(needs_none || next.reason.is_some(), "{next:?}");
        }
    }
}
