//! Vonage's SMS API. Each segment of a long text has its own id, receipts and price.

mod callbacks;
mod lookup;

use std::time::Duration;

use domain::{
    Channel, Invalid, Message, Money,
    fit::{Encoding, SmsSize},
    outcome::Outcome,
    receipt::Fact,
};
use reqwest::{Client, Url};
use serde::Deserialize;

use crate::{
    Callback, Hearing, Input, Kind, Looking, Network, Outgoing, Provider, Report, Sending, Setting,
    Settings, Sought, Traits, http, receipts, sms,
};

pub const KIND: Kind = Kind {
    name: "vonage",
    label: "Vonage",
    channel: Channel::Sms,
    settings: &[
        Setting::required("api_key", "API key", Input::Text),
        Setting::required("api_secret", "API secret", Input::Secret),
        Setting::required("from", "From", Input::Text).help("A Vonage number or a sender name."),
        Setting::optional("signature_secret", "Signature secret", Input::Secret),
        Setting::optional(
            "signature_method",
            "Signature method",
            Input::Choice(callbacks::METHODS),
        )
        .help("As chosen at Vonage: md5hash is its MD5 hash, and the others are HMACs."),
        http::BASE_URL,
    ],
    platform: None,
    steps: &[
        "In Vonage's API settings, choose the SMS API, set the webhook format to POST, and give \
         the callback address for both delivery receipts and inbound messages.",
        "Have Vonage sign your webhooks, which its support may need to turn on, and copy the \
         signature secret and method into this account's settings.",
    ],
    traits: Traits { has_callbacks: true, has_lookup: true, ..Traits::NONE },
    build,
};

const SHORTEST_LIFE_SECONDS: u64 = 20;
const LONGEST_LIFE_SECONDS: u64 = 7 * 24 * 60 * 60;
/// A longer one is left to the account's own setting at Vonage.
const LONGEST_CALLBACK: usize = 100;

struct Vonage {
    client: Client,
    url: Url,
    records_url: Url,
    api_key: String,
    api_secret: String,
    from: String,
    signature_secret: Option<String>,
    signature_method: String,
    has_base_url: bool,
    timeout: Duration,
}

fn build(settings: &Settings, network: &Network) -> Result<Box<dyn Provider>, Invalid> {
    let records = ["v2", "reports", "records"];
    Ok(Box::new(Vonage {
        client: network.http.clone(),
        url: http::endpoint(settings, network, "https://rest.nexmo.com", &["sms", "json"])?,
        records_url: http::endpoint(settings, network, "https://api.nexmo.com", &records)?,
        api_key: settings.parse("api_key")?,
        api_secret: settings.parse("api_secret")?,
        from: settings.parse("from")?,
        signature_secret: settings.text("signature_secret").map(str::to_owned),
        signature_method: settings.text("signature_method").unwrap_or(callbacks::METHODS[0]).into(),
        has_base_url: settings.text(http::BASE_URL.name).is_some(),
        timeout: network.timeout,
    }))
}

#[derive(Default, Deserialize)]
struct Answer {
    messages: Vec<Segment>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Segment {
    status: String,
    message_id: Option<String>,
    message_price: Option<String>,
    error_text: Option<String>,
}

impl Provider for Vonage {
    fn send<'a>(&'a self, outgoing: Outgoing<'a>) -> Sending<'a> {
        Box::pin(async move {
            let Message::Sms(sms) = outgoing.message else {
                return Report::wrong_channel();
            };
            let is_unicode = SmsSize::of(&sms.text).encoding == Encoding::Ucs2;
            let life = outgoing.seconds_left(SHORTEST_LIFE_SECONDS, LONGEST_LIFE_SECONDS);
            let (millis, delivery) = ((life * 1000).to_string(), outgoing.delivery.to_string());
            let mut form = vec![
                ("api_key", self.api_key.as_str()),
                ("api_secret", &self.api_secret),
                ("from", self.from.trim_start_matches('+')),
                ("to", outgoing.address.trim_start_matches('+')),
                ("text", &sms.text),
                ("type", if is_unicode { "unicode" } else { "text" }),
                ("ttl", &millis),
                ("client-ref", &delivery),
            ];
            let callback = sms::callback_url(&outgoing, self.has_base_url);
            form.extend(
                callback.filter(|url| url.len() <= LONGEST_CALLBACK).map(|u| ("callback", u)),
            );
            let request = self.client.post(self.url.clone()).form(&form);
            http::call(request).await.map_or_else(|report| report, |reply| read_reply(&reply))
        })
    }

    fn hear<'a>(&'a self, callback: Callback<'a>) -> Hearing<'a> {
        Box::pin(async move { callbacks::hear(self, callback) })
    }

    fn look_up<'a>(&'a self, sought: Sought<'a>) -> Looking<'a> {
        Box::pin(lookup::look_up(self, sought))
    }
}

/// A refusal comes as HTTP 200 too.
fn read_reply(reply: &http::Reply) -> Report {
    if !reply.status.is_success() {
        return reply.failure(None);
    }
    let Answer { messages: segments } = reply.json();
    let Some(first) = segments.first() else {
        return Report::new(Outcome::Unknown, "Vonage's answer does not say what it did.");
    };
    let Some(refused) = segments.iter().find(|segment| segment.status != "0") else {
        let prices =
            segments.iter().map(|one| Some(receipts::price(one.message_price.as_ref()?)?.0));
        let price = prices.sum::<Option<i64>>().map(Money);
        return Report { price, ..Report::accepted(first.message_id.as_deref()) };
    };
    let outcome = match refused.status.as_str() {
        // A repeat would double the segments that were taken.
        _ if segments.iter().any(|segment| segment.status == "0") => Outcome::Unknown,
        "1" | "10" => Outcome::Throttled,
        "5" => Outcome::Unknown,
        "7" | "33" => Outcome::BadAddress,
        // Not 29, which a trial account gets for some numbers and not for others.
        "4" | "8" | "9" | "11" | "14" | "15" | "32" => Outcome::AccountProblem,
        _ => Outcome::Rejected,
    };
    let words = refused.error_text.as_deref().unwrap_or("Refused");
    Report::new(outcome, &format!("{words} ({})", refused.status))
}

/// What a segment's status says, in a receipt or in its record, and its error in words.
fn fact(status: &str, error_code: Option<&str>) -> (Fact, Option<String>) {
    let fact = match (status, error_code) {
        ("delivered", _) => Fact::Delivered,
        ("buffered", _) => Fact::Delayed,
        ("failed" | "rejected", Some("3" | "4" | "9")) => Fact::Bounced,
        ("failed" | "rejected" | "expired" | "deleted", _) => Fact::Undelivered,
        _ => Fact::Taken,
    };
    let error = error_code.filter(|code| !matches!(*code, "" | "0"));
    (fact, error.map(|code| format!("Vonage error {code} ({status})")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_that_was_taken_in_part_is_not_sent_again() {
        let body = br#"{"messages": [{"status": "0"}, {"status": "1"}]}"#.to_vec();
        let reply =
            http::Reply { status: reqwest::StatusCode::OK, headers: Default::default(), body };
        assert_eq!(read_reply(&reply).outcome, Outcome::Unknown);
    }
}
