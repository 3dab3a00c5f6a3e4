//! One message to a whole audience: what is asked for, and how fast its deliveries may be made.

use std::{fmt, str::FromStr, time::Duration};

use jiff::{
    civil::DateTime,
    tz::{TimeZone, offset},
};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::ToSchema;

use crate::{
    Channel, Invalid, Priority, Span, Time,
    input::{Data, check_name},
    quota::Capacity,
    segment::Rule,
    time::DAY,
};

/// Whatever its category, so that nothing else of its tenant's ranks below it.
pub const PRIORITY: Priority = Priority::BULK;
/// Each lot of deliveries stores it again.
const MOST_DATA_BYTES: usize = 64 * 1024;
/// What may be ready in a lane without a quota: about a second of the fastest sending.
const MOST_READY: i64 = 10_000;
const SECONDS_READY: i64 = 15;
const LONGEST_WAIT: Duration = Duration::from_secs(30);

words! {
    CampaignStatus as "text" { Draft, Scheduled, Running, Paused, Cancelled, Finished }
}

words! {
    /// Why a campaign is paused.
    Pause as "text" { Request, Bounces, Complaints, Budget, Restore }
}

impl Pause {
    pub fn explain(self) -> &'static str {
        match self {
            Self::Request => "someone asked for that",
            Self::Bounces => "5% or more of its email bounced",
            Self::Complaints => "0.3% or more of its email was reported as spam",
            Self::Budget => "the month's budget is spent",
            Self::Restore => {
                "the database was restored from a backup, and more of it may have gone since"
            }
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Audience {
    /// Everyone but guests. Always true.
    All(bool),
    Topic(String),
    Segment(String),
}

/// A date and a time on anyone's own clock.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct LocalTime(DateTime);

impl LocalTime {
    /// A time that the clocks skip comes that much later, and one that they repeat comes once.
    pub fn at(self, zone: &TimeZone) -> Time {
        zone.to_timestamp(self.0).map_or(Time::EPOCH, Time::from)
    }
}

impl FromStr for LocalTime {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut read = ["%Y-%m-%dT%H:%M", "%Y-%m-%dT%H:%M:%S"]
            .into_iter()
            .flat_map(|form| DateTime::strptime(form, text));
        let found = read.find(|time| (1970..3000).contains(&time.year()));
        found
            .map(Self)
            .ok_or("expected a date and time without an offset, such as 2030-01-01T09:00")
    }
}

impl fmt::Display for LocalTime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

json_string!(LocalTime, "2030-01-01T09:00");

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = CampaignPlan)]
pub struct Plan {
    pub name: String,
    pub template: String,
    /// By default, the one that is published when it is started.
    pub version: Option<i32>,
    #[serde(default)]
    #[schema(value_type = Object)]
    pub data: Map<String, Value>,
    /// By default, all that the template covers.
    pub channels: Option<Vec<Channel>>,
    pub audience: Audience,
    pub send_at: Option<Time>,
    /// In place of `send_at`: a time in each person's own zone.
    pub local_time: Option<LocalTime>,
    pub expires_at: Option<Time>,
}

impl Plan {
    pub fn validate(&self) -> Result<(), Invalid> {
        check_name("name", &self.name)?;
        if self.audience == Audience::All(false) {
            return Err(Invalid::new("audience.all", "Use true, or name a topic or a segment."));
        }
        if self.send_at.is_some() && self.local_time.is_some() {
            return Err(Invalid::new("local_time", "Give send_at or local_time, not both."));
        }
        if self.data().as_str().len() > MOST_DATA_BYTES {
            return Err(Invalid::new("data", "A campaign's data takes up to 64 KB.")
                .coded(Invalid::TOO_LARGE));
        }
        Ok(())
    }

    pub fn data(&self) -> Data {
        self.data.clone().into()
    }

    /// For someone in this zone. A time that has passed is now.
    pub fn due_at(&self, zone: &TimeZone, now: Time) -> Time {
        self.local_time.map(|time| time.at(zone)).or(self.send_at).unwrap_or(now).max(now)
    }

    /// When it is first due anywhere.
    pub fn starts_at(&self, now: Time) -> Time {
        self.due_at(&TimeZone::fixed(offset(14)), now)
    }
}

/// What starting a campaign fixes. It is stored as JSON.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Pinned {
    pub template: i32,
    pub version: i32,
    pub category: i32,
    pub channels: Vec<Channel>,
    pub rule: Rule,
    /// What a worker holds to send one delivery.
    pub weight: i32,
    /// The category's `expires_in`.
    pub lifetime: Option<Span>,
}

impl Pinned {
    pub fn deadline(&self, plan: &Plan, due_at: Time) -> Option<Time> {
        plan.expires_at.or(self.lifetime.map(|Span(lifetime)| due_at + lifetime))
    }
}

/// How far a campaign had come at some moment. It is stored as JSON.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Checkpoint {
    pub at: Time,
    /// Deliveries that no longer wait.
    pub settled: i64,
    /// Email that a provider has had, and what came of it.
    pub emails: i64,
    pub bounced: i64,
    pub complained: i64,
}

/// What a lane holds that waits only for its providers.
#[derive(Debug, Clone, Copy)]
pub struct Pressure {
    pub ready: i64,
    pub oldest: Duration,
}

impl Pressure {
    /// Beyond this, counting a lane tells nothing more.
    pub const WORTH_COUNTING: i64 = MOST_READY;

    /// How many more deliveries the lane should be given now.
    pub fn room(self, capacity: Capacity) -> i64 {
        let limits = [
            capacity.per_second.map(|rate| rate * SECONDS_READY),
            capacity.daily.map(|(_, whole)| whole),
        ];
        let target = limits.into_iter().flatten().fold(MOST_READY, i64::min);
        let room = target - self.ready;
        // Topping up by a few at a time would cost a commit for each few.
        if self.oldest > LONGEST_WAIT || room * 5 < target { 0 } else { room }
    }
}

/// A paused delivery without a deadline of its own does not expire before this.
pub const LONGEST_PAUSE: Duration = DAY.saturating_mul(90);

#[cfg(test)]
mod tests {
    use proptest::{option, prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn a_local_time_comes_once_whatever_the_clocks_do() {
        let paris = TimeZone::get("Europe/Paris").unwrap();
        for (local, instant) in [
            ("2027-03-27T09:00", "2027-03-27T08:00:00Z"),
            ("2027-03-28T09:00", "2027-03-28T07:00:00Z"),
            ("2027-03-28T02:30", "2027-03-28T01:30:00Z"),
            ("2027-10-31T02:30:00", "2027-10-31T00:30:00Z"),
        ] {
            assert_eq!(local.parse::<LocalTime>().unwrap().at(&paris).to_string(), instant);
        }
        assert!("2027-03-27T09:00:00+01:00".parse::<LocalTime>().is_err());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(8), ..Default::default() })]

        #[test]
        fn a_lane_never_starves_and_never_gets_a_minutes_or_a_days_work(
            per_second in option::of(1..5000i64),
            per_day in option::of(1..50_000i64),
            ready in prop_oneof![Just(0), 0..20_000i64],
        ) {
            let capacity = Capacity { per_second, daily: per_day.map(|whole| (0, whole)) };
            let room = Pressure { ready, oldest: Duration::ZERO }.room(capacity);
            let most = per_second.map_or(i64::MAX, |rate| rate * 60).min(per_day.unwrap_or(i64::MAX));
            prop_assert!(room >= i64::from(ready == 0) && (room == 0 || ready + room <= most));
        }
    }
}
