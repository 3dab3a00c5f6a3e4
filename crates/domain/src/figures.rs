//! What is counted about any set of deliveries. Sets add up, so periods and groups are sums.

use std::{borrow::Cow, collections::BTreeMap, time::Duration};

use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use crate::{
    Reason, Status, Time,
    histogram::Histogram,
    time::{DAY, HOUR, MINUTE},
};

/// A length of period that figures are kept for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Grain {
    pub length: Duration,
    /// The longest range that is read from it.
    longest_range: Duration,
    pub kept_for: Duration,
}

pub const GRAINS: [Grain; 3] = [
    Grain {
        length: MINUTE,
        longest_range: HOUR.saturating_mul(3),
        kept_for: DAY.saturating_mul(3),
    },
    Grain { length: HOUR, longest_range: DAY.saturating_mul(8), kept_for: DAY.saturating_mul(400) },
    Grain { length: DAY, longest_range: Duration::MAX, kept_for: Duration::MAX },
];

impl Grain {
    /// The finest that still has this range, and has it in few enough periods.
    pub fn of(since: Time, until: Time, now: Time) -> Self {
        let serves = |grain: &Self| {
            until.since(since) <= grain.longest_range && grain.has(since.floor(grain.length), now)
        };
        GRAINS.into_iter().find(serves).unwrap_or(GRAINS[2])
    }

    pub fn has(self, period: Time, now: Time) -> bool {
        now.since(period) < self.kept_for
    }
}

/// Where the zone's day that holds `at` starts, and where the next does. A day is the whole hours
/// that start in it, because those are what figures are kept by.
pub fn local_day(at: Time, zone: &TimeZone) -> (Time, Time) {
    let date = |hour: Time| zone.to_datetime(hour.timestamp()).date();
    let (hour, today) = (at.floor(HOUR), date(at.floor(HOUR)));
    let (mut start, mut end) = (hour, hour + HOUR);
    while date(start - HOUR) == today {
        start = start - HOUR;
    }
    while date(end) == today {
        end = end + HOUR;
    }
    (start, end)
}

words! {
    /// How far a delivery has come, whatever its status is now.
    Milestone as "text" {
        /// Handed off or delivered.
        HandedOff,
        /// Opened, read or clicked.
        Read,
        Complained,
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Figures {
    /// In the order of `Status::ALL`.
    statuses: [i64; 10],
    pub cost: i64,
    /// Opened, read or clicked.
    pub read: i64,
    pub complained: i64,
    pub suppressed_by: BTreeMap<Reason, i64>,
    /// Accepted to eligible, eligible to provider, and provider to receipt.
    pub stages: [Histogram; 3],
}

/// What is stored, in postcard's format. Changing it needs a migration.
#[derive(Serialize, Deserialize)]
struct Packed<'a> {
    statuses: [i64; 10],
    cost: i64,
    read: i64,
    complained: i64,
    #[serde(borrow)]
    suppressed_by: Vec<(&'a str, i64)>,
    stages: Cow<'a, [Histogram; 3]>,
}

impl Figures {
    pub fn with(&self, status: Status) -> i64 {
        self.statuses[status as usize]
    }

    pub fn count(&mut self, status: Status, count: i64) {
        self.statuses[status as usize] += count;
    }

    pub fn accepted(&self) -> i64 {
        self.statuses.iter().sum()
    }

    pub fn add(&mut self, other: &Self) {
        self.statuses.iter_mut().zip(other.statuses).for_each(|(sum, count)| *sum += count);
        self.cost += other.cost;
        self.read += other.read;
        self.complained += other.complained;
        for (reason, count) in &other.suppressed_by {
            *self.suppressed_by.entry(*reason).or_default() += count;
        }
        self.stages.iter_mut().zip(&other.stages).for_each(|(sum, stage)| sum.add(stage));
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let Self { statuses, cost, read, complained, .. } = *self;
        let suppressed_by =
            self.suppressed_by.iter().map(|(reason, count)| (reason.as_str(), *count)).collect();
        let stages = Cow::Borrowed(&self.stages);
        postcard::to_vec(&Packed { statuses, cost, read, complained, suppressed_by, stages })
            .expect("plain data")
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let Packed { statuses, cost, read, complained, suppressed_by, stages } =
            postcard::from_bytes(bytes).ok()?;
        let suppressed_by =
            suppressed_by.into_iter().map(|(reason, count)| Some((reason.parse().ok()?, count)));
        let stages = stages.into_owned();
        Some(Self {
            statuses,
            cost,
            read,
            complained,
            suppressed_by: suppressed_by.collect::<Option<_>>()?,
            stages,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_local_day_follows_the_clocks() {
        for (zone, at, start, hours) in [
            ("Europe/Paris", "2027-03-28T12:00Z", "2027-03-27T23:00Z", 23),
            ("Europe/Paris", "2027-10-31T22:59Z", "2027-10-30T22:00Z", 25),
            ("Asia/Kolkata", "2027-01-01T18:45Z", "2026-12-31T19:00Z", 24),
        ] {
            let start: Time = start.parse().unwrap();
            let day = local_day(at.parse().unwrap(), &TimeZone::get(zone).unwrap());
            assert_eq!(day, (start, start + hours * HOUR), "{zone} {at}");
        }
    }

    #[test]
    fn stored_figures_keep_their_meaning() {
        let mut figures = Figures {
            cost: 3,
            read: 1,
            suppressed_by: [(Reason::Stop, 2)].into(),
            ..Figures::default()
        };
        figures.count(Status::Delivered, 4);
        figures.count(Status::Unknown, -1);
        figures.stages[1].record(1000);
        let stored = [
            &[0, 0, 0, 8, 0, 0, 0, 0, 0, 1, 6, 2, 0, 1, 4][..],
            b"stop",
            &[4, 0, 0, 90, 1, 1, 0, 0],
        ]
        .concat();
        assert_eq!(
            (figures.to_bytes(), Figures::from_bytes(&stored)),
            (stored.clone(), Some(figures))
        );
    }
}
