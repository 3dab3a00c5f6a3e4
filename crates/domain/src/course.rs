//! What a delivery's attempts so far mean for its next one.

use std::time::Duration;

use crate::{
    AccountId, Time,
    outcome::{MOST_SPENT_ATTEMPTS, Outcome},
    time::HOUR,
};

/// Providers forget an idempotency key after a day.
pub const HARMLESS_FOR: Duration = HOUR.saturating_mul(23);

#[derive(Debug, Clone)]
pub struct Tried {
    pub account: Option<AccountId>,
    pub address: String,
    pub outcome: Outcome,
    pub at: Time,
}

/// How one address stands.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Course {
    pub is_over: bool,
    pub spent: i16,
    /// The account that may have it. No other can be given it.
    pub only: Option<AccountId>,
    /// The account that has just failed with it. Any other comes first.
    pub avoid: Option<AccountId>,
}

impl Course {
    /// `attempts` are oldest first.
    pub fn after<'a>(attempts: impl IntoIterator<Item = &'a Tried>, now: Time) -> Self {
        attempts.into_iter().fold(Self::default(), |course, tried| {
            let (outcome, account) = (tried.outcome, tried.account);
            let spent = course.spent + i16::from(outcome.spends_attempt());
            let is_forgotten = outcome.may_have_gone() && now.since(tried.at) > HARMLESS_FOR;
            let is_over = outcome.is_final() || spent >= MOST_SPENT_ATTEMPTS || is_forgotten;
            Self {
                is_over: course.is_over || is_over,
                spent,
                only: course.only.or(account.filter(|_| outcome.may_have_gone())),
                avoid: account.filter(|_| outcome == Outcome::Retry),
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, sample, test_runner::RngSeed};
    use uuid::Uuid;

    use super::*;
    use crate::{Status, outcome::Situation};

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2), ..Default::default() })]

        #[test]
        fn a_message_that_an_account_may_have_goes_to_no_other_and_not_for_ever(
            outcomes in vec(sample::select(Outcome::ALL), 1..12),
            repeats_harmlessly: bool,
        ) {
            let (mut tried, now) = (Vec::new(), Time::EPOCH);
            for (number, outcome) in (1..).zip(outcomes) {
                let course = Course::after(&tried, now);
                prop_assert!(!course.is_over && course.spent < MOST_SPENT_ATTEMPTS);
                let holder = tried.iter().find(|tried: &&Tried| tried.outcome.may_have_gone());
                prop_assert_eq!(course.only, holder.and_then(|holder| holder.account));
                prop_assert!(holder.is_none() || repeats_harmlessly);

                let account = course.only.or(Some(Uuid::from_u128(number).into()));
                tried.push(Tried { account, address: String::new(), outcome, at: now });
                let next = outcome.next(Situation { spent: course.spent, repeats_harmlessly, others: None });
                if next.status != Status::Queued {
                    break;
                }
            }
        }
    }
}
