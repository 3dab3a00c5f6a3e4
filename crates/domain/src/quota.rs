//! A provider account's limits.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Invalid, Priority, Time, time::DAY};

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

/// What a channel's accounts can take together. None is no limit.
#[derive(Debug, Clone, Copy, Default)]
pub struct Capacity {
    pub per_second: Option<i64>,
    /// What is left of today, and a whole day's.
    pub daily: Option<(i64, i64)>,
}

impl Capacity {
    /// How long from `now` until this many deliveries have gone.
    pub fn time_for(self, count: i64, now: Time) -> Duration {
        let at_rate = |count: i64| {
            self.per_second
                .map_or(Duration::ZERO, |rate| Duration::from_secs_f64(count as f64 / rate as f64))
        };
        match self.daily {
            Some((left, whole)) if count > left => {
                let (days, rest) = ((count - left - 1) / whole, (count - left - 1) % whole + 1);
                let tomorrow = (now.floor(DAY) + DAY).since(now);
                at_rate(count).max(tomorrow + DAY * days as u32 + at_rate(rest))
            }
            _ => at_rate(count),
        }
    }
}

/// Work going through a capacity, one lot after another.
#[derive(Debug, Clone, Copy)]
pub struct Drain {
    capacity: Capacity,
    /// Since it last stood idle: when that was, and how many have gone.
    busy_since: Time,
    gone: i64,
}

impl Drain {
    pub fn new(capacity: Capacity, now: Time) -> Self {
        Self { capacity, busy_since: now, gone: 0 }
    }

    pub fn ends_at(&self) -> Time {
        self.after(0)
    }

    fn after(&self, more: i64) -> Time {
        self.busy_since + self.capacity.time_for(self.gone + more, self.busy_since)
    }

    /// Lets `count` go between `due_at` and `deadline`, and says how many it is too late for.
    pub fn add(&mut self, count: i64, due_at: Time, deadline: Option<Time>) -> i64 {
        if due_at > self.ends_at() {
            let is_same_day = due_at.floor(DAY) == self.busy_since.floor(DAY);
            let left = |(left, whole)| (if is_same_day { left - self.gone } else { whole }, whole);
            self.capacity.daily = self.capacity.daily.map(left);
            (self.busy_since, self.gone) = (due_at, 0);
        }
        let (mut fit, mut too_many) = (0, count + 1);
        while too_many - fit > 1 {
            let middle = fit.midpoint(too_many);
            let is_in_time = deadline.is_none_or(|deadline| self.after(middle) < deadline);
            *(if is_in_time { &mut fit } else { &mut too_many }) = middle;
        }
        self.gone += fit;
        count - fit
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn what_today_cannot_take_goes_on_the_following_days() {
        let (capacity, noon) =
            (Capacity { per_second: Some(10), daily: Some((100, 1000)) }, Time::EPOCH + DAY / 2);
        let seconds = [100, 110, 1100, 1110].map(|count| capacity.time_for(count, noon).as_secs());
        assert_eq!(seconds, [10, 43_201, 43_300, 129_601]);
    }

    #[test]
    fn a_later_lot_gets_what_the_earlier_left_of_the_day() {
        let capacity = Capacity { per_second: Some(10), daily: Some((100, 1000)) };
        let (mut drain, noon) = (Drain::new(capacity, Time::EPOCH), Time::EPOCH + DAY / 2);
        assert_eq!(drain.add(70, Time::EPOCH, None), 0);
        assert_eq!(drain.add(50, noon, Some(noon + DAY / 4)), 20);
        assert_eq!(drain.ends_at(), noon + Duration::from_secs(3));
    }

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
