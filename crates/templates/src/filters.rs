//! Dates, numbers, money and plurals, as the recipient's language writes them.

use std::cell::RefCell;

use fixed_decimal::{Decimal, SignedRoundingMode, UnsignedRoundingMode};
use icu_datetime::{
    DateTimeFormatter, NoCalendarFormatter,
    fieldsets::{T, YMD, YMDE},
    input::{Date, Time},
    options::Length,
};
use icu_decimal::DecimalFormatter;
use icu_locale_core::Locale;
use icu_plurals::{PluralCategory, PluralRules};
use jiff::{Timestamp, civil::DateTime, tz::TimeZone};
use minijinja::{Environment, Error, ErrorKind, State, Value, value::Kwargs};

use crate::build::html_to_text;

/// Making a formatter takes about as long as this many instructions.
const FUEL_A_CALL: u64 = 20;

/// Whom the render on this thread is for.
pub struct Reader {
    pub locale: String,
    pub time_zone: Option<String>,
    pub tenant_zone: TimeZone,
}

thread_local! {
    static READER: RefCell<Reader> = const {
        RefCell::new(Reader { locale: String::new(), time_zone: None, tenant_zone: TimeZone::UTC })
    };
}

/// Call before each render, on its thread.
pub fn write_for(reader: Reader) {
    READER.set(reader);
}

pub fn install(environment: &mut Environment<'static>) {
    environment.add_filter("date", date);
    environment.add_filter("time", time);
    environment.add_filter("datetime", datetime);
    environment.add_filter("number", number);
    environment.add_filter("money", money);
    environment.add_filter("plural", plural);
    environment.add_filter("striptags", |html: String| html_to_text(&html, |_| false));
    environment.add_filter("safe_url", safe_url);
}

type Result<T> = std::result::Result<T, Error>;

/// Errors are stored and shown, so they say what was wanted and never quote the data.
fn wanted(value: &Value, what: &'static str) -> Error {
    if value.is_undefined() || value.is_none() {
        ErrorKind::UndefinedError.into()
    } else {
        Error::new(ErrorKind::InvalidOperation, what)
    }
}

fn no_data<E>(_: E) -> Error {
    Error::new(ErrorKind::InvalidOperation, "this cannot be written in the recipient's language")
}

fn locale(state: &State) -> Result<Locale> {
    state.consume_fuel(FUEL_A_CALL)?;
    Ok(READER.with_borrow(|reader| reader.locale.parse().unwrap_or(Locale::UNKNOWN)))
}

/// On the recipient's clock. What has no offset is taken to be on it already.
fn local(value: &Value) -> Result<DateTime> {
    let instant = match value.as_str() {
        Some(text) => text.parse::<Timestamp>().ok(),
        None => value.as_i64().and_then(|seconds| Timestamp::from_second(seconds).ok()),
    };
    let on_their_clock = |instant| {
        READER.with_borrow(|reader| {
            let own = reader.time_zone.as_ref().and_then(|name| TimeZone::get(name).ok());
            own.as_ref().unwrap_or(&reader.tenant_zone).to_datetime(instant)
        })
    };
    let time = instant.map(on_their_clock).or_else(|| value.as_str()?.parse().ok());
    time.ok_or_else(|| wanted(value, "it takes a date such as 2030-01-31 or 2030-01-31T09:00:00Z"))
}

fn for_icu(time: DateTime) -> Result<icu_datetime::input::DateTime<icu_calendar::Iso>> {
    let [month, day, hour, minute] =
        [time.month(), time.day(), time.hour(), time.minute()].map(i8::unsigned_abs);
    Ok(icu_datetime::input::DateTime {
        date: Date::try_new_iso(time.year().into(), month, day).map_err(no_data)?,
        time: Time::try_new(hour, minute, 0, 0).map_err(no_data)?,
    })
}

fn written(state: &State, value: &Value, style: Option<&str>, with_time: bool) -> Result<String> {
    let (locale, time) = (locale(state)?, local(value)?);
    let length = match style.unwrap_or("medium") {
        "short" => Length::Short,
        "medium" => Length::Medium,
        "long" | "full" => Length::Long,
        pattern if pattern.contains('%') && pattern.len() <= 60 => {
            return jiff::fmt::strtime::format(pattern, time)
                .map_err(|_| Error::new(ErrorKind::InvalidOperation, "its pattern is not valid"));
        }
        _ => {
            return Err(Error::new(
                ErrorKind::InvalidOperation,
                "it takes short, medium, long, full or a % pattern",
            ));
        }
    };
    let time = for_icu(time)?;
    macro_rules! with {
        ($fields:expr) => {
            DateTimeFormatter::try_new(locale.into(), $fields)
                .map_err(no_data)?
                .format(&time)
                .to_string()
        };
    }
    Ok(plain_spaces(match (style == Some("full"), with_time) {
        (false, false) => with!(YMD::for_length(length)),
        (false, true) => with!(YMD::for_length(length).with_time_hm()),
        (true, false) => with!(YMDE::for_length(length)),
        (true, true) => with!(YMDE::for_length(length).with_time_hm()),
    }))
}

/// A no-break space would turn an SMS into UCS-2, at twice the price.
fn plain_spaces(text: String) -> String {
    text.replace(['\u{a0}', '\u{202f}'], " ")
}

fn date(state: &State, value: &Value, style: Option<&str>) -> Result<String> {
    written(state, value, style, false)
}

fn datetime(state: &State, value: &Value, style: Option<&str>) -> Result<String> {
    written(state, value, style, true)
}

fn time(state: &State, value: &Value) -> Result<String> {
    let formatter =
        NoCalendarFormatter::try_new(locale(state)?.into(), T::hm()).map_err(no_data)?;
    Ok(plain_spaces(formatter.format(&for_icu(local(value)?)?.time).to_string()))
}

/// From its digits and not its binary value, so that 1.005 rounds up. Without `places`, at most three.
fn decimal(value: &Value, places: Option<u8>) -> Result<Decimal> {
    let digits = (value.is_number() || value.as_str().is_some_and(|text| text.len() <= 40))
        .then(|| value.to_string());
    let parsed = digits.and_then(|digits| digits.trim().parse::<Decimal>().ok());
    let mut number = parsed.ok_or_else(|| wanted(value, "it takes a number"))?;
    let last = -i16::from(places.unwrap_or(3).min(20));
    number.round_with_mode(last, SignedRoundingMode::Unsigned(UnsignedRoundingMode::HalfExpand));
    number.trim_start();
    if places.is_none() {
        number.trim_end();
    }
    Ok(number)
}

fn grouped(locale: Locale, number: &Decimal) -> Result<String> {
    let formatter =
        DecimalFormatter::try_new(locale.into(), Default::default()).map_err(no_data)?;
    Ok(plain_spaces(formatter.format(number).to_string()))
}

fn number(state: &State, value: &Value, places: Option<u8>) -> Result<String> {
    grouped(locale(state)?, &decimal(value, places)?)
}

/// A sign that several currencies share is used only for the best known of them.
fn money(state: &State, value: &Value, currency: &Value) -> Result<String> {
    let code = currency.as_str().filter(|code| code.len() == 3).map(str::to_uppercase);
    let code = code.ok_or_else(|| wanted(currency, "it takes a currency such as EUR"))?;
    let places = match &*code {
        "JPY" | "KRW" | "VND" | "CLP" | "ISK" | "PYG" | "UGX" | "XAF" | "XOF" => 0,
        "BHD" | "JOD" | "KWD" | "OMR" | "TND" => 3,
        _ => 2,
    };
    let signs = [
        ("USD", "$"),
        ("EUR", "€"),
        ("GBP", "£"),
        ("JPY", "¥"),
        ("INR", "₹"),
        ("KRW", "₩"),
        ("BRL", "R$"),
        ("CAD", "CA$"),
        ("AUD", "A$"),
        ("MXN", "MX$"),
    ];
    let sign = signs.iter().find(|(known, _)| *known == code).map_or(&*code, |(_, sign)| sign);
    let locale = locale(state)?;
    let (language, region) = (locale.id.language, locale.id.region);
    let amount = grouped(locale, &decimal(value, Some(places))?)?;
    let (minus, digits) = amount.strip_prefix('-').map_or(("", &*amount), |digits| ("-", digits));
    let gap = if sign == code { " " } else { "" };
    Ok(match (language.as_str(), region.as_ref().map(|region| region.as_str())) {
        ("en" | "ja" | "zh" | "ko" | "hi" | "th" | "tr" | "id" | "ms" | "fil", _)
        | ("es", Some("MX" | "US" | "419")) => format!("{minus}{sign}{gap}{digits}"),
        ("nl", _) | ("pt", None | Some("BR")) | ("de", Some("AT" | "CH")) => {
            format!("{minus}{sign} {digits}")
        }
        _ => format!("{amount} {sign}"),
    })
}

/// `#` in the chosen form stands for the number.
fn plural(state: &State, value: &Value, one: &str, other: &str, forms: Kwargs) -> Result<String> {
    let (locale, count) = (locale(state)?, decimal(value, None)?);
    let [zero, two, few, many] =
        ["zero", "two", "few", "many"].map(|name| forms.get::<Option<&str>>(name));
    let form = match PluralRules::try_new_cardinal((&locale).into())
        .map_err(no_data)?
        .category_for(&count)
    {
        _ if count.is_zero()
            && let Ok(Some(zero)) = zero =>
        {
            Some(zero)
        }
        PluralCategory::One => Some(one),
        PluralCategory::Zero => zero?,
        PluralCategory::Two => two?,
        PluralCategory::Few => few?,
        PluralCategory::Many => many?,
        PluralCategory::Other => None,
    };
    forms.assert_all_used()?;
    Ok(form.unwrap_or(other).replacen('#', &grouped(locale, &count)?, 1))
}

/// For data that is a whole link. It may name an app's own scheme, but not one that runs.
fn safe_url(value: &Value) -> Result<Value> {
    let text = value.as_str().ok_or_else(|| wanted(value, "a link has to be text"))?;
    let start: String =
        text.chars().filter(|c| *c > ' ').take(20).collect::<String>().to_ascii_lowercase();
    let runs = ["javascript:", "vbscript:", "data:"].iter().any(|scheme| start.starts_with(scheme));
    // A link of several pieces comes here already escaped.
    let is_picture =
        ["data:image/png", "data:image&#x2f;png"].iter().any(|it| start.starts_with(it));
    if runs && !is_picture {
        Err(wanted(value, "this kind of link is not allowed"))
    } else {
        Ok(value.clone())
    }
}
