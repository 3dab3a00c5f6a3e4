//! Twilio's Messages API.

use domain::{Channel, Invalid, Message, Time, outcome::Outcome};
use reqwest::{Client, Url};
use serde::Deserialize;

use crate::{Input, Kind, Network, Outgoing, Provider, Report, Sending, Setting, Settings, http};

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
    steps: &[],
    traits: crate::Traits::NONE,
    build,
};

const LONGEST_VALIDITY_SECONDS: u64 = 36_000;

struct Twilio {
    client: Client,
    url: Url,
    account_sid: String,
    auth_token: String,
    from: String,
}

fn build(settings: &Settings, network: &Network) -> Result<Box<dyn Provider>, Invalid> {
    let account_sid: String = settings.parse("account_sid")?;
    let path = ["2010-04-01", "Accounts", &account_sid, "Messages.json"];
    Ok(Box::new(Twilio {
        client: network.http.clone(),
        url: http::endpoint(settings, network, "https://api.twilio.com", &path)?,
        auth_token: settings.parse("auth_token")?,
        from: settings.parse("from")?,
        account_sid,
    }))
}

#[derive(Default, Deserialize)]
struct Answer {
    sid: Option<String>,
    code: Option<u32>,
    message: Option<String>,
}

impl Provider for Twilio {
    fn concurrency(&self) -> u32 {
        http::CONCURRENCY
    }

    fn send<'a>(&'a self, outgoing: Outgoing<'a>) -> Sending<'a> {
        Box::pin(async move {
            let Message::Sms(sms) = outgoing.message else {
                return Report::wrong_channel();
            };
            let is_service = self.from.starts_with("MG") && self.from.len() == 34;
            let left = outgoing.expires_at.since(Time::now()).as_secs();
            let form = [
                ("To", outgoing.address),
                (if is_service { "MessagingServiceSid" } else { "From" }, &self.from),
                ("Body", &sms.text),
                ("ValidityPeriod", &left.clamp(1, LONGEST_VALIDITY_SECONDS).to_string()),
            ];
            let request = self.client.post(self.url.clone()).form(&form);
            let request = request.basic_auth(&self.account_sid, Some(&self.auth_token));
            http::call(request).await.map_or_else(|report| report, read_reply)
        })
    }
}

fn read_reply(reply: http::Reply) -> Report {
    let answer: Answer = serde_json::from_slice(&reply.body).unwrap_or_default();
    if reply.status.is_success() {
        return Report::accepted(answer.sid.as_deref());
    }
    let words =
        answer.code.zip(answer.message).map(|(code, message)| format!("{message} ({code})"));
    let report = reply.failure(words.as_deref());
    let outcome = match answer.code {
        Some(21211 | 21610 | 21614) => Outcome::BadAddress,
        Some(20003 | 21606 | 30002 | 30034) => Outcome::AccountProblem,
        _ => report.outcome,
    };
    Report { outcome, ..report }
}
