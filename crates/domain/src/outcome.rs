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
        /// Not accepted: the provider is down, which no message can be blamed for.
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

/// What, besides its outcome, decides where an attempt takes its delivery.
#[derive(Debug, Clone, Copy, Default)]
pub struct Situation {
    /// The attempts spent on this address before this one.
    pub spent: i16,
    pub repeats_harmlessly: bool,
    /// If other devices are still to be reached: the fewest attempts that one of them has spent.
    pub others: Option<i16>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Next {
    pub status: Status,
    pub reason: Option<Reason>,
    pub spends_attempt: bool,
    /// If it is queued again: the attempts spent on what goes next, which set the backoff.
    pub backs_off: i16,
    /// What it must end as, should it be stopped or fail after this.
    pub at_least: Option<Status>,
}

impl Outcome {
    pub fn may_have_gone(self) -> bool {
        matches!(self, Self::Unknown | Self::Lapsed)
    }

    pub fn spends_attempt(self) -> bool {
        self == Self::Retry || self.may_have_gone()
    }

    /// Whether there is nothing more to try at this address.
    pub fn is_final(self) -> bool {
        use Outcome::*;
        matches!(self, Accepted | Rejected | BadAddress | Stopped | RenderFailed)
    }

    pub fn next(self, Situation { spent, repeats_harmlessly, others }: Situation) -> Next {
        let may_repeat = spent + 1 < MOST_SPENT_ATTEMPTS;
        let (status, reason) = match self {
            Self::Accepted => (Status::HandedOff, None),
            Self::Retry if may_repeat => (Status::Queued, Some(Reason::Retry)),
            Self::Retry => (Status::Failed, Some(Reason::AttemptsExhausted)),
            Self::Throttled => (Status::Queued, Some(Reason::Throttled)),
            Self::AccountProblem => (Status::Queued, Some(Reason::AccountProblem)),
            Self::Unreachable => (Status::Queued, Some(Reason::ProviderDown)),
            Self::Stopped => (Status::Bounced, Some(Reason::Stop)),
            Self::Rejected => (Status::Failed, Some(Reason::Rejected)),
            Self::BadAddress => (Status::Bounced, Some(Reason::BadAddress)),
            Self::Unknown | Self::Lapsed if repeats_harmlessly && may_repeat => {
                (Status::Queued, Some(Reason::HarmlessRepeat))
            }
            Self::Unknown => (Status::Unknown, Some(Reason::NoReply)),
            Self::Lapsed => (Status::Unknown, Some(Reason::LeaseLapsed)),
            Self::RenderFailed => (Status::Failed, Some(Reason::RenderFailed)),
            Self::NotCalled => (Status::Queued, None),
        };
        let spends_attempt = self.spends_attempt();
        let backs_off = if spends_attempt { spent + 1 } else { 0 };
        let mut next = Next { status, reason, spends_attempt, backs_off, at_least: None };
        match others.filter(|_| self != Self::RenderFailed) {
            Some(others) if status == Status::Queued => next.backs_off = backs_off.min(others),
            Some(others) => {
                let reason = if others == 0 { Reason::MoreDevices } else { Reason::Retry };
                next = Next {
                    status: Status::Queued,
                    reason: Some(reason),
                    backs_off: others,
                    ..next
                };
            }
            None => {}
        }
        if next.status == Status::Queued {
            next.at_least = match self {
                Self::Accepted => Some(Status::HandedOff),
                _ => self.may_have_gone().then_some(Status::Unknown),
            };
        }
        next
    }
}

/// The wait after `spent` attempts: none, then `first`, then four times as long, each stretched by
/// up to half according to `jitter` (0 to 1) so that what failed together does not return together.
pub fn backoff(first: Duration, spent: i16, jitter: f64) -> Duration {
    match spent {
        0 => Duration::ZERO,
        _ => first.mul_f64(4f64.powi(i32::from(spent) - 1) * (1.0 + jitter / 2.0)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(spent: i16) -> Situation {
        Situation { spent, ..Situation::default() }
    }

    #[test]
    fn the_third_failure_is_the_last() {
        let statuses = [0, 1, 2].map(|spent| Outcome::Retry.next(after(spent)).status);
        assert_eq!(statuses, [Status::Queued, Status::Queued, Status::Failed]);
    }

    #[test]
    fn nothing_that_the_provider_may_hold_is_queued_again() {
        for outcome in [Outcome::Accepted, Outcome::Unknown, Outcome::Lapsed] {
            for spent in 0..MOST_SPENT_ATTEMPTS {
                assert_ne!(outcome.next(after(spent)).status, Status::Queued);
            }
        }
    }

    #[test]
    fn every_ending_but_success_has_a_reason() {
        for next in Outcome::ALL.iter().map(|outcome| outcome.next(after(2))) {
            let needs_none = matches!(next.status, Status::HandedOff | Status::Queued);
            assert!(needs_none || next.reason.is_some(), "{next:?}");
        }
    }
}
