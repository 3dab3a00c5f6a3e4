//! Twilio's Messages API.

mod callbacks;
mod lookup;

use std::time::Duration;

use domain::{Channel, Invalid, Message, outcome::Outcome, receipt::Fact};
use reqwest::{Client, RequestBuilder, Url};
use serde::Deserialize;

use crate::{
    Callback, Hearing, Input, Kind, Looking, Network, Outgoing, Provider, Report, Sending, Setting,
    Settings, Sought, Traits, http, sms,
};

pub const KIND: Kind = Kind {
    name: "twilio",
    label: "Twilio",
    channel: Channel::Sms,
    settings: &[
        Setting::required("account_sid", "Account SID", Input::Text).help("It starts with AC."),
        Setting::required("auth_token", "Auth token", Input::Secret),
        Setting::required("from", "From", Input::Text)
            .help("A Twilio number, a sender name, or a Messaging Service SID (MG…)."),
        http::BASE_URL,
    ],
    platform: None,
    steps: &[
        "Delivery receipts need no set-up: each message names the callback address, if that is \
         public.",
        "To hear STOP and START, open your number or Messaging Service in Twilio, and send its \
         incoming messages to the callback address by HTTP POST.",
    ],
    traits: Traits { has_callbacks: true, has_lookup: true, prices_later: true, ..Traits::NONE },
    build,
};

const LONGEST_VALIDITY_SECONDS: u64 = 36_000;

/// Without this, Twilio drops a callback that is answered with an error.
const RETRY_CALLBACKS: &str = "#rc=5&rp=all";
const DELIVERY_PARAMETER: &str = "delivery";

struct Twilio {
    client: Client,
    /// Of the list of messages.
    url: Url,
    /// What each message's own address is below.
    records_url: Url,
    account_sid: String,
    auth_token: String,
    from: String,
    has_base_url: bool,
    timeout: Duration,
}

fn build(settings: &Settings, network: &Network) -> Result<Box<dyn Provider>, Invalid> {
    let account_sid: String = settings.parse("account_sid")?;
    let endpoint = |last| {
        let path = ["2010-04-01", "Accounts", &account_sid, last];
        http::endpoint(settings, network, "https://api.twilio.com", &path)
    };
    Ok(Box::new(Twilio {
        client: network.http.clone(),
        url: endpoint("Messages.json")?,
        records_url: endpoint("Messages")?,
        auth_token: settings.parse("auth_token")?,
        from: settings.parse("from")?,
        has_base_url: settings.text(http::BASE_URL.name).is_some(),
        timeout: network.timeout,
        account_sid,
    }))
}

impl Twilio {
    fn sends_through_service(&self) -> bool {
        self.from.starts_with("MG") && self.from.len() == 34
    }

    fn authorized(&self, request: RequestBuilder) -> RequestBuilder {
        request.basic_auth(&self.account_sid, Some(&self.auth_token))
    }
}

#[derive(Default, Deserialize)]
struct Answer {
    sid: Option<String>,
    code: Option<u32>,
    message: Option<String>,
}

impl Provider for Twilio {
    fn send<'a>(&'a self, outgoing: Outgoing<'a>) -> Sending<'a> {
        Box::pin(async move {
            let Message::Sms(sms) = outgoing.message else {
                return Report::wrong_channel();
            };
            let sender = if self.sends_through_service() { "MessagingServiceSid" } else { "From" };
            let validity = outgoing.seconds_left(1, LONGEST_VALIDITY_SECONDS).to_string();
            let callback = sms::callback_url(&outgoing, self.has_base_url).map(|url| {
                format!("{url}?{DELIVERY_PARAMETER}={}{RETRY_CALLBACKS}", outgoing.delivery)
            });
            let mut form = vec![
                ("To", outgoing.address),
                (sender, &self.from),
                ("Body", &sms.text),
                ("ValidityPeriod", &validity),
            ];
            form.extend(callback.as_deref().map(|url| ("StatusCallback", url)));
            let request = self.authorized(self.client.post(self.url.clone()).form(&form));
            http::call(request).await.map_or_else(|report| report, read_reply)
        })
    }

    fn hear<'a>(&'a self, callback: Callback<'a>) -> Hearing<'a> {
        Box::pin(async move { callbacks::hear(self, callback) })
    }

    fn look_up<'a>(&'a self, sought: Sought<'a>) -> Looking<'a> {
        Box::pin(lookup::look_up(self, sought))
    }
}

fn read_reply(reply: http::Reply) -> Report {
    let answer: Answer = reply.json();
    if reply.status.is_success() {
        return Report::accepted(answer.sid.as_deref());
    }
    let words =
        answer.code.zip(answer.message).map(|(code, message)| format!("{message} ({code})"));
    reply.failure(words.as_deref()).reclassed(match answer.code {
        Some(21211 | 21614) => Some(Outcome::BadAddress),
        Some(21610) => Some(Outcome::Stopped),
        Some(20003 | 21606 | 30002 | 30034) => Some(Outcome::AccountProblem),
        _ => None,
    })
}

/// What a message's status says, in a callback or in its record.
fn fact(status: &str, error_code: Option<u32>) -> Option<Fact> {
    Some(match (status, error_code) {
        ("accepted" | "scheduled" | "queued" | "sending" | "sent", _) => Fact::Taken,
        ("delivered", _) => Fact::Delivered,
        ("read", _) => Fact::Read,
        ("undelivered" | "failed", Some(21211 | 21614 | 30006)) => Fact::Bounced,
        ("undelivered" | "failed", Some(21610)) => Fact::Stop,
        ("undelivered" | "failed" | "canceled", _) => Fact::Undelivered,
        _ => return None,
    })
}
