//! The hours in which a person does not want to be disturbed.

use std::{fmt, str::FromStr};

use jiff::{SignedDuration, civil, tz::TimeZone};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::Time;

/// A time of day on a person's own clock.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Clock(civil::Time);

impl Clock {
    pub fn on(self, day: civil::Date) -> civil::DateTime {
        day.to_datetime(self.0)
    }
}

impl FromStr for Clock {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let time = civil::Time::strptime("%H:%M", text);
        time.map(Self).map_err(|_| "expected a time of day from \"00:00\" to \"23:59\"")
    }
}

impl fmt::Display for Clock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.strftime("%H:%M").fmt(f)
    }
}

json_string!(Clock, "22:00");

/// From `from` up to `to`, over midnight if need be.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct QuietHours {
    pub from: Clock,
    pub to: Clock,
}

impl QuietHours {
    fn cover(self, time: civil::Time) -> bool {
        let (from, to) = (self.from.0, self.to.0);
        if from <= to { from <= time && time < to } else { from <= time || time < to }
    }

    /// The first instant from `now` on at which the clock shows a time outside these hours.
    pub fn next_opening(self, now: Time, zone: &TimeZone) -> Time {
        let mut at = now.timestamp();
        loop {
            let shown = zone.to_datetime(at).time();
            if !self.cover(shown) {
                return at.into();
            }
            let overnight = SignedDuration::from_hours(if shown > self.to.0 { 24 } else { 0 });
            let end = at + shown.duration_until(self.to.0) + overnight;
            // The clock may jump before then, into these hours or out of them.
            at = zone.following(at).next().map_or(end, |jump| jump.timestamp().min(end));
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, sample, test_runner::RngSeed};

    use super::*;
    use crate::time::{DAY, MINUTE};

    fn opening(from: &str, to: &str, now: &str) -> String {
        let hours = QuietHours { from: from.parse().unwrap(), to: to.parse().unwrap() };
        let paris = TimeZone::get("Europe/Paris").unwrap();
        hours.next_opening(now.parse().unwrap(), &paris).to_string()
    }

    #[test]
    fn the_night_is_an_hour_shorter_in_spring_and_longer_in_autumn() {
        assert_eq!(opening("22:00", "07:00", "2027-03-27T21:00Z"), "2027-03-28T05:00:00Z");
        assert_eq!(opening("22:00", "07:00", "2027-10-30T20:00Z"), "2027-10-31T06:00:00Z");
        assert_eq!(opening("22:00", "02:30", "2027-03-27T21:00Z"), "2027-03-28T01:00:00Z");
        assert_eq!(opening("22:00", "02:30", "2027-10-31T01:10Z"), "2027-10-31T01:30:00Z");
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(4), cases: 1000, ..Default::default()
        })]

        #[test]
        fn the_opening_is_the_first_minute_outside_the_hours_around_any_change_of_clocks(
            zone in sample::select(&[
                "Europe/Paris", "America/New_York", "America/Santiago", "Australia/Lord_Howe",
                "Pacific/Chatham", "Africa/Cairo",
            ]),
            change in 0..2usize,
            minutes in 0..2000u32,
            // Half of the edges fall in the small hours, where clocks jump.
            from in prop_oneof![0..16i8, 0..96i8],
            to in prop_oneof![0..16i8, 0..96i8],
        ) {
            let zone = TimeZone::get(zone).unwrap();
            let clock = |quarter: i8| Clock(civil::time(quarter / 4, quarter % 4 * 15, 0, 0));
            let jump = zone.following("2025-01-01T00:00Z".parse().unwrap()).nth(change).unwrap();
            let now = Time::from(jump.timestamp()) - DAY + minutes * MINUTE;
            let is_open = |at: &Time| {
                let shown = zone.to_datetime(at.timestamp());
                let quarter = shown.hour() * 4 + shown.minute() / 15;
                (quarter - from).rem_euclid(96) >= (to - from).rem_euclid(96)
            };
            let first_open = (0..).map(|step| now + step * MINUTE).find(is_open);

            let hours = QuietHours { from: clock(from), to: clock(to) };
            prop_assert_eq!(Some(hours.next_opening(now, &zone)), first_open);
        }
    }
}
