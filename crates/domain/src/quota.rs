//! A provider account's limits.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Invalid, Priority};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Quota {
    pub per_second: Option<i32>,
    /// Per UTC day.
    pub per_day: Option<i32>,
}

/// A token bucket that never gives out more than its quota in any one second.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Bucket {
    pub per_second: f64,
    pub burst: f64,
}

impl Quota {
    pub fn validate(&self) -> Result<(), Invalid> {
        for (field, limit) in [("per_second", self.per_second), ("per_day", self.per_day)] {
            if limit.is_some_and(|limit| limit < 1) {
                return Err(Invalid::new(field, "Use 1 or more, or leave it out for no limit."));
            }
        }
        Ok(())
    }

    pub fn bucket(&self) -> Option<Bucket> {
        let limit = f64::from(self.per_second?);
        let burst = (limit / 40.0).floor().max(1.0);
        // Permits are whole, so a small quota can refill faster than `limit - burst` and still fit.
        let per_second = (limit - burst).max(limit * 0.9);
        Some(Bucket { per_second, burst })
    }

    /// How much of the day's quota this priority may use: a tenth is kept for urgent work.
    pub fn daily_share(&self, priority: Priority) -> Option<i32> {
        let reserved = |limit| if priority == Priority::URGENT { 0 } else { limit / 10 };
        self.per_day.map(|limit| limit - reserved(limit))
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_full_bucket_and_a_second_of_refill_fit_the_limit(
            limit in prop_oneof![1..50, 1..1_000_000],
        ) {
            let bucket = Quota { per_second: Some(limit), per_day: None }.bucket().unwrap();
            prop_assert!((bucket.burst + bucket.per_second).floor() <= f64::from(limit));
            prop_assert!(bucket.per_second >= f64::from(limit) * 0.9);
        }
    }
}
