//! Gathering one person's events into one message.

use std::time::Duration;

use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use utoipa::ToSchema;

use crate::{
    Channel, Invalid, Priority, Span, Time,
    cascade::Cascade,
    input::{Data, check_name},
    quiet::Clock,
    time::DAY,
};

/// A template sees this many, and the count of all.
pub const MOST_ITEMS: i64 = 50;
pub const MOST_ITEM_BYTES: usize = 16 * 1024;
const LONGEST_WINDOW: Duration = DAY.saturating_mul(31);

words! {
    Weekday as "text" { Monday, Tuesday, Wednesday, Thursday, Friday, Saturday, Sunday }
}

words! {
    /// What has become of an event.
    EventStatus as "text" { Gathering, Carried, Cancelled, Expired }
}

/// Give `window`, or `at` with or without `on`.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Digest {
    /// One person's events with the same key and template go together.
    pub key: String,
    /// How long after its first event the digest goes.
    pub window: Option<Span>,
    /// A time of day in the person's zone.
    pub at: Option<Clock>,
    /// Makes `at` weekly.
    pub on: Option<Weekday>,
}

impl Digest {
    pub fn validate(&self) -> Result<(), Invalid> {
        check_name("key", &self.key)?;
        match (self.window, self.at, self.on) {
            (Some(Span(window)), None, None) if window.is_zero() || window > LONGEST_WINDOW => {
                Err(Invalid::new("window", "Use from 1s to 31d."))
            }
            (Some(_), None, None) | (None, Some(_), _) => Ok(()),
            _ => Err(Invalid::new(
                "",
                "Give a window, or a time of day in at, or that and a weekday in on.",
            )),
        }
    }

    /// When a digest goes whose first event is due then. A day has the time once, whatever its clocks do.
    pub fn closes_at(&self, due_at: Time, zone: &TimeZone) -> Time {
        let Some(clock) = self.at else {
            return due_at + self.window.map_or(Duration::ZERO, |window| window.0);
        };
        let days =
            std::iter::successors(Some(zone.to_datetime(due_at.timestamp()).date()), |day| {
                day.tomorrow().ok()
            });
        let mut times = days
            .filter(|day| {
                self.on.is_none_or(|on| day.weekday().to_monday_zero_offset() == on as i8)
            })
            .flat_map(|day| zone.to_timestamp(clock.on(day)).map(Time::from));
        times.find(|time| *time > due_at).unwrap_or(due_at)
    }
}

/// What a digest's template sees: its newest event's data, and `digest`.
pub fn data(
    key: &str,
    items: Vec<Map<String, Value>>,
    newest: Map<String, Value>,
    count: i64,
) -> Data {
    let mut data = newest;
    data.insert("digest".to_owned(), json!({"key": key, "items": items, "count": count}));
    data.into()
}

/// How a digest goes if this event is its newest. It is stored as JSON.
#[derive(Debug, Serialize, Deserialize)]
pub struct Dispatch {
    pub version: i32,
    pub category: i32,
    pub priority: Priority,
    pub channels: Vec<Channel>,
    pub cascade: Option<Cascade>,
    /// What a worker holds to send one delivery, besides the data.
    pub weight: usize,
}

#[cfg(test)]
mod tests {
    use super::*;

    /// When its digests go, one after another, if there is always an event waiting.
    fn closings(at: &str, on: Option<Weekday>, from: &str) -> Vec<String> {
        let digest = Digest { key: String::new(), window: None, at: at.parse().ok(), on };
        let paris = TimeZone::get("Europe/Paris").unwrap();
        let next = |time: &Time| Some(digest.closes_at(*time, &paris));
        std::iter::successors(from.parse().ok(), next)
            .skip(1)
            .take(3)
            .map(|time| time.to_string()[5..16].to_owned())
            .collect()
    }

    #[test]
    fn a_daily_time_comes_once_a_day_across_both_changes_of_clocks() {
        assert_eq!(
            closings("09:00", None, "2027-03-27T00:00Z"),
            ["03-27T08:00", "03-28T07:00", "03-29T07:00"]
        );
        assert_eq!(
            closings("02:30", None, "2027-03-27T00:00Z"),
            ["03-27T01:30", "03-28T01:30", "03-29T00:30"]
        );
        assert_eq!(
            closings("02:30", None, "2027-10-30T00:00Z"),
            ["10-30T00:30", "10-31T00:30", "11-01T01:30"]
        );
        assert_eq!(
            closings("09:00", Some(Weekday::Monday), "2027-03-22T08:00Z"),
            ["03-29T07:00", "04-05T07:00", "04-12T07:00"]
        );
    }
}
