//! How things are said on screen.

use domain::{Channel, Reason, Status, Time, receipt::Fact};
use serde_json::Value;

use super::{Tone, place};

pub fn capital(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

/// Text without its quotes, and anything else as JSON.
pub fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

pub fn channel(channel: Channel) -> &'static str {
    match channel {
        Channel::Email => "Email",
        Channel::Sms => "SMS",
        Channel::Push => "Push",
        Channel::InApp => "In-app",
    }
}

pub fn status(status: Status) -> (&'static str, Tone) {
    match status {
        Status::Queued => ("Waiting", Tone::Busy),
        Status::InFlight => ("In flight", Tone::Busy),
        Status::HandedOff => ("Handed off", Tone::Good),
        Status::Delivered => ("Delivered", Tone::Good),
        Status::Bounced => ("Bounced", Tone::Bad),
        Status::Failed => ("Failed", Tone::Bad),
        Status::Suppressed => ("Suppressed", Tone::Plain),
        Status::Expired => ("Expired", Tone::Warn),
        Status::Cancelled => ("Cancelled", Tone::Plain),
        Status::Unknown => ("Unknown", Tone::Warn),
    }
}

/// A status and its reason as one sentence. `until` is when a wait ends.
pub fn sentence(state: Status, reason: Option<Reason>, until: Option<Time>) -> String {
    let taker = if place().mode == domain::Mode::Test { "sandbox" } else { "provider" };
    let what = match (state, until) {
        (Status::Queued, Some(until)) => format!("Waiting until {}", place().exactly(until)),
        (Status::Queued, None) if reason.is_none() => "Waiting for its turn".to_owned(),
        (Status::InFlight, _) => format!("Cleared to go, and passed to the {taker}"),
        (Status::HandedOff, _) => format!("Handed off: the {taker} accepted it"),
        (Status::Delivered, _) => "Delivered: the provider reports that it arrived".to_owned(),
        (Status::Unknown, _) => "It may or may not have gone".to_owned(),
        _ => status(state).0.to_owned(),
    };
    match reason {
        Some(reason) => format!("{what}, because {}.", reason.explain()),
        None => format!("{what}."),
    }
}

pub fn fact(fact: Fact) -> &'static str {
    match fact {
        Fact::Taken => "The provider has it",
        Fact::Delayed => "Delayed, and the provider is still trying",
        Fact::Delivered => "Delivered",
        Fact::Undelivered => "Not delivered",
        Fact::Bounced => "The address does not work",
        Fact::Complained => "Reported as spam",
        Fact::Unsubscribed => "Unsubscribed by the provider's link",
        Fact::Opened => "Opened",
        Fact::Read => "Read",
        Fact::Clicked => "A link was clicked",
        Fact::Stop => "The number has replied STOP",
        Fact::Start => "The number has replied START",
        Fact::NotFound => "A lookup at the provider did not find it, which proves nothing",
    }
}

pub fn relative(time: Time) -> String {
    let now = Time::now();
    let amount = match now.since(time).max(time.since(now)).as_secs() {
        0..10 if time <= now => return "just now".to_owned(),
        seconds @ 0..60 => format!("{seconds} s"),
        seconds @ 60..3600 => format!("{} min", seconds / 60),
        seconds @ 3600..172_800 => format!("{} h", seconds / 3600),
        seconds => format!("{} days", (seconds + 43_200) / 86_400),
    };
    if time <= now { format!("{amount} ago") } else { format!("in {amount}") }
}

/// Prices are in US dollars, as providers quote them.
pub fn money(amount: domain::Money) -> String {
    let text = amount.to_string();
    let cents = text.split_once('.').is_some_and(|(_, decimals)| decimals.len() == 1);
    format!("${text}{}", if cents { "0" } else { "" })
}

/// With a comma between thousands.
pub fn count(number: impl Into<i64>) -> String {
    let number: i64 = number.into();
    let (sign, digits) = (if number < 0 { "-" } else { "" }, number.unsigned_abs().to_string());
    let groups = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy);
    format!("{sign}{}", groups.collect::<Vec<_>>().join(","))
}

/// A count with its noun.
pub fn counted(number: impl Into<i64>, one: &str, many: &str) -> String {
    let number: i64 = number.into();
    format!("{} {}", count(number), if number == 1 { one } else { many })
}

pub fn percent(fraction: f64) -> String {
    let decimals = match fraction * 100.0 {
        whole if whole == 0.0 || whole == 100.0 => 0,
        ..1.0 => 2,
        _ => 1,
    };
    format!("{:.decimals$}%", fraction * 100.0)
}

/// To about two figures.
pub fn millis(millis: f64) -> String {
    let units = [
        (172_800_000.0, 86_400_000.0, "days"),
        (7_200_000.0, 3_600_000.0, "h"),
        (120_000.0, 60_000.0, "min"),
        (1000.0, 1000.0, "s"),
    ];
    let (_, size, unit) =
        units.into_iter().find(|(from, ..)| millis >= *from).unwrap_or((0.0, 1.0, "ms"));
    let (amount, fineness) = (millis / size, if millis / size < 10.0 { 10.0 } else { 1.0 });
    format!("{} {unit}", (amount * fineness).round() / fineness)
}

/// To the cent, unless that would hide it.
pub fn rough_money(amount: domain::Money) -> String {
    match amount.0 {
        ..1_000_000 => money(amount),
        millionths => {
            let cents = (millionths + 5000) / 10_000;
            format!("${}.{:02}", count(cents / 100), cents % 100)
        }
    }
}
