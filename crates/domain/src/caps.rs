//! Limits on how often one person is told something.

use std::time::Duration;

use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Invalid, NotificationId, Reason, Span, Time, time::DAY};

const LARGEST_CAP: i32 = 100;
const LONGEST_WINDOW: Duration = DAY.saturating_mul(31);
/// Kept beyond their window, so that a channel that comes late is not counted again.
const ALWAYS_REMEMBERED: usize = 8;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct FrequencyCap {
    pub count: i32,
    pub window: Span,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Caps {
    pub frequency: Option<FrequencyCap>,
    /// On one date of the person's own calendar.
    pub promotional_per_day: Option<i32>,
}

impl Caps {
    pub fn validate(self) -> Result<(), Invalid> {
        let counts = [
            ("frequency_cap.count", self.frequency.map(|cap| cap.count)),
            ("promotional_daily_cap", self.promotional_per_day),
        ];
        for (field, count) in counts {
            if count.is_some_and(|count| !(1..=LARGEST_CAP).contains(&count)) {
                return Err(Invalid::new(field, format!("Use a number from 1 to {LARGEST_CAP}.")));
            }
        }
        let unusable =
            |cap: FrequencyCap| cap.window.seconds() == 0 || cap.window.0 > LONGEST_WINDOW;
        if self.frequency.is_some_and(unusable) {
            return Err(Invalid::new("frequency_cap.window", "Use from 1s to 31d."));
        }
        Ok(())
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct Counted {
    at: Time,
    promotional: bool,
    /// The two halves of its id, folded into one.
    notification: u64,
}

/// The notifications that count against one person's caps, oldest first. It is stored in their
/// row, and so changes under their lock.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Tally(Vec<Counted>);

impl Tally {
    /// Counts the notification unless it has been counted, or says which cap has no room for it.
    pub fn admit(
        &mut self,
        caps: Caps,
        notification: NotificationId,
        promotional: bool,
        now: Time,
        zone: impl FnOnce() -> TimeZone,
    ) -> Result<(), Reason> {
        let (high, low) = notification.0.as_u64_pair();
        let notification = high ^ low;
        let daily = caps.promotional_per_day.filter(|_| promotional);
        let is_counted = self.0.iter().any(|counted| counted.notification == notification);
        if is_counted || (caps.frequency.is_none() && daily.is_none()) {
            return Ok(());
        }
        let in_window = |counted: &Counted| {
            caps.frequency.is_some_and(|cap| now.since(counted.at) < cap.window.0)
        };
        let recent = self.0.iter().filter(|counted| in_window(counted)).count();
        if caps.frequency.is_some_and(|cap| recent as i32 >= cap.count) {
            return Err(Reason::FrequencyCap);
        }
        if let Some(most) = daily {
            let zone = zone();
            let date = |time: Time| zone.to_datetime(time.timestamp()).date();
            let today = self.0.iter().filter(|c| c.promotional && date(c.at) == date(now));
            if today.count() as i32 >= most {
                return Err(Reason::PromotionalCap);
            }
        }
        let mut left = self.0.len() + 1;
        self.0.retain(|counted| {
            left -= 1;
            let for_the_day = counted.promotional && caps.promotional_per_day.is_some();
            let lingers = for_the_day || left < ALWAYS_REMEMBERED;
            in_window(counted) || (lingers && now.since(counted.at) < 2 * DAY)
        });
        self.0.push(Counted { at: now, promotional, notification });
        Ok(())
    }

    /// Sixteen bytes each: the microseconds doubled, plus one if promotional; then the folded id.
    pub fn to_bytes(&self) -> Vec<u8> {
        let words = self.0.iter().flat_map(|counted| {
            let when = counted.at.micros() << 1 | i64::from(counted.promotional);
            [when.to_be_bytes(), counted.notification.to_be_bytes()]
        });
        words.flatten().collect()
    }

    pub fn from_bytes(bytes: &[u8]) -> Self {
        let counted = |&[when, notification]: &[[u8; 8]; 2]| {
            let (when, notification) = (i64::from_be_bytes(when), u64::from_be_bytes(notification));
            Counted { at: Time::from_micros(when >> 1), promotional: when & 1 == 1, notification }
        };
        Self(bytes.as_chunks().0.as_chunks().0.iter().map(counted).collect())
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

    use super::*;
    use crate::time::HOUR;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), ..Default::default() })]

        #[test]
        fn a_stored_tally_admits_exactly_what_the_whole_history_would(
            count in 1..14i32,
            window in 1..80u32,
            per_day in 1..12i32,
            sends in vec((0..5u32, any::<bool>()), 0..120),
        ) {
            let frequency = Some(FrequencyCap { count, window: Span(window * HOUR) });
            let caps = Caps { frequency, promotional_per_day: Some(per_day) };
            let tokyo = || TimeZone::get("Asia/Tokyo").unwrap();
            let (mut stored, mut history, mut hour) = (Vec::new(), Vec::<(u32, bool)>::new(), 0);
            for (gap, promotional) in sends {
                hour += gap;
                let recent = history.iter().filter(|(at, _)| hour - at < window).count() as i32;
                let today = history.iter().filter(|(at, was)| *was && (at + 9) / 24 == (hour + 9) / 24);
                let has_room = recent < count && (!promotional || (today.count() as i32) < per_day);
                history.extend(has_room.then_some((hour, promotional)));

                let (id, now) = (NotificationId::generate(), Time::EPOCH + hour * HOUR);
                for _channel in 0..2 {
                    let mut tally = Tally::from_bytes(&stored);
                    prop_assert_eq!(tally.admit(caps, id, promotional, now, tokyo).is_ok(), has_room);
                    stored = tally.to_bytes();
                }
            }
        }
    }
}
