//! Dates in the spellings that spreadsheets and other systems export.

use domain::Time;
use jiff::{
    SignedDuration, Timestamp,
    civil::{self, Date, DateTime},
    fmt::strtime,
    tz::TimeZone,
};
use serde::{Deserialize, Serialize};

const MONTHS: [&str; 12] =
    ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
const WEEKDAYS: [&str; 7] = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"];

/// How to read 01/02/2024.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum DateOrder {
    DayFirst,
    MonthFirst,
}

/// What one column's values say about its [`DateOrder`].
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct DateClues {
    day_first: bool,
    month_first: bool,
    /// The first value that reads either way, and its line.
    undecided: Option<(u32, String)>,
}

impl DateClues {
    pub fn note(&mut self, line: u32, cell: &str) {
        // Every cell of the file comes by, and few start with a day or a month.
        if !cell.bytes().take(3).any(|byte| b"/- ".contains(&byte)) {
            return;
        }
        let mut parts = cell.split(['/', '-', ' ']);
        let mut small = || parts.next().filter(|part| part.len() <= 2)?.parse::<u8>().ok();
        let Some((first, second)) = small().and_then(|first| Some((first, small()?))) else {
            return;
        };
        match (first > 12, second > 12) {
            (true, false) => self.day_first = true,
            (false, true) => self.month_first = true,
            (false, false) if first != second && self.undecided.is_none() => {
                self.undecided =
                    Some((line, cell.chars().filter(|c| !c.is_control()).take(40).collect()));
            }
            _ => {}
        }
    }

    /// Fails with the line and the value that nothing in the column decides.
    pub fn order(&self) -> Result<DateOrder, &(u32, String)> {
        match (self.day_first, self.month_first, &self.undecided) {
            (false, true, _) => Ok(DateOrder::MonthFirst),
            (true, false, _) | (_, _, None) => Ok(DateOrder::DayFirst),
            (_, _, Some(undecided)) => Err(undecided),
        }
    }
}

/// `zone` is for a time without an offset.
pub fn parse(text: &str, order: DateOrder, zone: &TimeZone) -> Option<Time> {
    let local = |time: DateTime| zone.to_timestamp(time).ok();
    let timestamp = match text.parse::<f64>() {
        // A spreadsheet's count of days, and Unix time in seconds or milliseconds.
        Ok(days @ 20_000.0..80_000.0) => {
            let since = SignedDuration::from_secs((days * 86_400.0).round() as i64);
            local(civil::date(1899, 12, 30).at(0, 0, 0, 0) + since)
        }
        Ok(seconds @ 1e8..1e10) => Timestamp::from_second(seconds as i64).ok(),
        Ok(millis @ 1e11..1e13) => Timestamp::from_millisecond(millis as i64).ok(),
        _ => (text.parse().ok())
            .or_else(|| local(text.parse().ok()?))
            .or_else(|| written(text, order, zone)),
    };
    timestamp.map(Time::from).filter(|time| *time >= Time::EPOCH)
}

fn written(text: &str, order: DateOrder, zone: &TimeZone) -> Option<Timestamp> {
    let text = text.to_lowercase();
    let clock_starts = text
        .find(':')
        .map(|colon| text[..colon].trim_end_matches(|c: char| c.is_ascii_digit()).len());
    let (date, clock) = text.split_at(clock_starts.unwrap_or(text.len()));
    let date = date_of(date, order)?;
    if clock.is_empty() {
        return zone.to_timestamp(date.at(0, 0, 0, 0)).ok();
    }
    let clock = clock.replace(char::is_whitespace, "");
    let formats = ["%I:%M:%S%p", "%I:%M%p", "%H:%M:%S%.f", "%H:%M"];
    let (time, length) =
        formats.iter().find_map(|f| strtime::BrokenDownTime::parse_prefix(f, &clock).ok())?;
    let time = date.to_datetime(time.to_time().ok()?);
    match &clock[length..] {
        "" => zone.to_timestamp(time).ok(),
        "z" | "utc" | "gmt" => TimeZone::UTC.to_timestamp(time).ok(),
        offset => format!("{time}{offset}").parse().ok(),
    }
}

fn date_of(text: &str, order: DateOrder) -> Option<Date> {
    let (mut month, mut numbers) = (None, Vec::new());
    for word in text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()) {
        let digits = word.trim_end_matches(char::is_alphabetic);
        if let Some(index) = MONTHS.iter().position(|name| word.starts_with(name)) {
            month = Some(index as i16 + 1);
        } else if word != "at" && !WEEKDAYS.iter().any(|name| word.starts_with(name)) {
            numbers.push(digits.parse::<i16>().ok()?);
        }
    }
    // Nobody writes the month first with dots.
    let prefers_day = order == DateOrder::DayFirst || text.contains('.');
    let (year, month, day) = match (month, &numbers[..]) {
        (Some(month), &[year @ (100..), day] | &[day, year]) => (year, month, day),
        (None, &[year @ (100..), month, day]) => (year, month, day),
        (None, &[day, month @ ..=12, year]) if prefers_day || day > 12 => (year, month, day),
        (None, &[month, day, year]) => (year, month, day),
        _ => return None,
    };
    let century = match year {
        ..70 => 2000,
        70..100 => 1900,
        _ => 0,
    };
    Date::new(century + year, month.try_into().ok()?, day.try_into().ok()?).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn in_paris(text: &str, order: DateOrder) -> Option<String> {
        parse(text, order, &TimeZone::get("Europe/Paris").unwrap()).map(|time| time.to_string())
    }

    #[test]
    fn one_day_and_one_moment_in_many_spellings() {
        for text in [
            "2024-02-01",
            "2024/2/1",
            "20240201",
            "01/02/2024",
            "1.2.24",
            "1 Feb 2024",
            "01-FEB-24",
            "February 1st, 2024",
            "Thu, 1 February 2024",
            "45323",
        ] {
            assert_eq!(
                in_paris(text, DateOrder::DayFirst).as_deref(),
                Some("2024-01-31T23:00:00Z"),
                "{text}"
            );
        }
        for text in [
            "2024-02-01T13:30:00Z",
            "2024-02-01 14:30",
            "2024-02-01 13:30:00 UTC",
            "2/1/2024 2:30 PM",
            "01.02.2024 14:30:00",
            "Thu, 01 Feb 2024 08:30:00 -0500",
            "1706794200",
            "1706794200000",
            "45323.6041666667",
        ] {
            assert_eq!(
                in_paris(text, DateOrder::MonthFirst).as_deref(),
                Some("2024-02-01T13:30:00Z"),
                "{text}"
            );
        }
        for text in
            ["30/02/2024", "Feb 2024", "2024", "yes", "1/2/2024 14:30 IST", "0000-00-00", "NaN"]
        {
            assert_eq!(in_paris(text, DateOrder::DayFirst), None, "{text}");
        }
    }
}
