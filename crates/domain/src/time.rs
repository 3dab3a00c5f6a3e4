//! Instants and lengths of time, as the API spells them and Postgres stores them.

use std::{
    fmt,
    ops::{Add, Sub},
    str::FromStr,
    time::Duration,
};

use jiff::{SpanRelativeTo, Timestamp};

pub const MINUTE: Duration = Duration::from_mins(1);
pub const HOUR: Duration = Duration::from_hours(1);
pub const DAY: Duration = Duration::from_hours(24);

/// An instant, to the microsecond so that it survives a trip through Postgres unchanged.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(i64);

impl Time {
    pub const EPOCH: Self = Self(0);

    pub fn now() -> Self {
        Timestamp::now().into()
    }

    pub fn from_micros(micros: i64) -> Self {
        Self(micros.clamp(Timestamp::MIN.as_microsecond(), Timestamp::MAX.as_microsecond()))
    }

    pub fn micros(self) -> i64 {
        self.0
    }

    pub fn millis(self) -> i64 {
        self.0 / 1000
    }

    pub fn timestamp(self) -> Timestamp {
        Timestamp::from_microsecond(self.0).expect("clamped when it was made")
    }

    /// Zero when `earlier` is in fact later.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_micros((self.0 - earlier.0).max(0).unsigned_abs())
    }

    /// The start of the UTC minute, hour or day that holds this instant.
    pub fn floor(self, unit: Duration) -> Self {
        Self::from_micros(self.0 - self.0.rem_euclid(micros(unit)))
    }

    /// The start of the UTC month that holds this instant, and of the next.
    pub fn month(self) -> (Self, Self) {
        let date = self.timestamp().to_zoned_datetime(jiff::tz::TimeZone::UTC).date();
        let start = self.floor(DAY) - DAY * (date.day() - 1) as u32;
        (start, start + DAY * date.days_in_month() as u32)
    }
}

fn micros(duration: Duration) -> i64 {
    duration.as_micros().try_into().unwrap_or(i64::MAX)
}

impl From<Timestamp> for Time {
    fn from(timestamp: Timestamp) -> Self {
        Self(timestamp.as_microsecond())
    }
}

impl Add<Duration> for Time {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self::from_micros(self.0.saturating_add(micros(duration)))
    }
}

impl Sub<Duration> for Time {
    type Output = Self;

    fn sub(self, duration: Duration) -> Self {
        Self::from_micros(self.0.saturating_sub(micros(duration)))
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.timestamp().fmt(f)
    }
}

impl FromStr for Time {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.parse::<Timestamp>()
            .ok()
            .map(Self::from)
            .filter(|time| *time >= Self::EPOCH)
            .ok_or("expected an RFC 3339 time with an offset, such as 2030-01-01T09:00:00Z")
    }
}

json_string!(Time, "2030-01-01T09:00:00Z");

/// A length of time such as `30m`, `1h30m` or `7d`. A day is 24 hours.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span(pub Duration);

impl Span {
    pub fn from_seconds(seconds: i32) -> Self {
        Self(Duration::from_secs(seconds.max(0).unsigned_abs().into()))
    }

    pub fn seconds(self) -> i32 {
        self.0.as_secs().try_into().unwrap_or(i32::MAX)
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let millis = self.0.as_millis();
        let (size, unit) = [(DAY, "d"), (HOUR, "h"), (MINUTE, "m"), (Duration::from_secs(1), "s")]
            .into_iter()
            .map(|(size, unit)| (size.as_millis(), unit))
            .find(|(size, unit)| millis.is_multiple_of(*size) && (millis > 0 || *unit == "s"))
            .unwrap_or((1, "ms"));
        write!(f, "{}{unit}", millis / size)
    }
}

impl FromStr for Span {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.parse::<jiff::Span>()
            .and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()))
            .and_then(Duration::try_from)
            .map(Self)
            .map_err(|_| "expected a length of time such as \"45s\", \"30m\", \"12h\" or \"7d\"")
    }
}

json_string!(Span, "30m");

#[cfg(feature = "sqlx")]
mod postgres {
    use sqlx::{
        Decode, Encode, Postgres, Type,
        encode::IsNull,
        error::BoxDynError,
        postgres::{PgArgumentBuffer, PgHasArrayType, PgTypeInfo, PgValueRef, types::Oid},
    };

    use super::Time;

    /// Postgres counts microseconds from the year 2000.
    const POSTGRES_EPOCH: i64 = 946_684_800_000_000;
    const TIMESTAMPTZ: Oid = Oid(1184);
    const TIMESTAMPTZ_ARRAY: Oid = Oid(1185);

    impl Type<Postgres> for Time {
        fn type_info() -> PgTypeInfo {
            PgTypeInfo::with_oid(TIMESTAMPTZ)
        }
    }

    impl PgHasArrayType for Time {
        fn array_type_info() -> PgTypeInfo {
            PgTypeInfo::with_oid(TIMESTAMPTZ_ARRAY)
        }
    }

    impl Encode<'_, Postgres> for Time {
        fn encode_by_ref(&self, buffer: &mut PgArgumentBuffer) -> Result<IsNull, BoxDynError> {
            Encode::<Postgres>::encode(self.0 - POSTGRES_EPOCH, buffer)
        }
    }

    impl<'r> Decode<'r, Postgres> for Time {
        fn decode(value: PgValueRef<'r>) -> Result<Self, BoxDynError> {
            let micros = <i64 as Decode<Postgres>>::decode(value)?;
            Ok(Self::from_micros(micros.saturating_add(POSTGRES_EPOCH)))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spans_read_back_in_their_largest_whole_unit() {
        for (typed, shown) in [("30m", "30m"), ("1h30m", "90m"), ("48h", "2d"), ("0s", "0s")] {
            assert_eq!(typed.parse::<Span>().unwrap().to_string(), shown);
        }
    }

    #[test]
    fn vague_or_negative_spans_are_refused() {
        for typed in ["30", "-5m", "1 month", "", "soon"] {
            assert!(typed.parse::<Span>().is_err(), "{typed}");
        }
    }

    #[test]
    fn a_time_needs_an_offset() {
        assert!("2030-01-01T09:00:00".parse::<Time>().is_err());
        let paris: Time = "2030-01-01T10:00:00+01:00".parse().unwrap();
        assert_eq!(paris.to_string(), "2030-01-01T09:00:00Z");
    }
}
