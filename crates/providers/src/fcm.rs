//! Firebase Cloud Messaging's HTTP v1 API.

use std::{collections::BTreeMap, time::Duration};

use aws_lc_rs::signature::RsaKeyPair;
use domain::{Channel, Invalid, Message, Time, address::Platform, outcome::Outcome};
use reqwest::{Client, Url};
use serde::Deserialize;
use serde_json::json;
use tokio::time::{Instant, timeout};

use crate::{
    Input, Kind, Network, Outgoing, Provider, Report, Sending, Setting, Settings, http, keys,
    push::{self, Push},
    token::{Token, TokenCache},
};

pub const KIND: Kind = Kind {
    name: "fcm",
    label: "Firebase Cloud Messaging",
    channel: Channel::Push,
    settings: &[
        Setting::required("service_account", "Service account key", Input::LongSecret)
            .help("The whole of its JSON file."),
        http::BASE_URL,
    ],
    platform: Some(Platform::Fcm),
    steps: &[
        "In the Firebase console, under Project settings, Service accounts, generate a private \
         key, and paste its file into this account's settings.",
        "Register each device's token with the platform fcm.",
    ],
    traits: push::TRAITS,
    build,
};

const AUDIENCE: &str = "https://oauth2.googleapis.com/token";
const SCOPE: &str = "https://www.googleapis.com/auth/firebase.messaging";
const HOUR_SECONDS: u64 = 3600;

struct Fcm {
    client: Client,
    url: Url,
    token_url: Url,
    account: ServiceAccount,
    key: RsaKeyPair,
    tokens: TokenCache,
    timeout: Duration,
}

/// The file's `token_uri` is left unread, so that it cannot send us to another host.
#[derive(Deserialize)]
struct ServiceAccount {
    project_id: String,
    client_email: String,
    private_key: String,
    private_key_id: Option<String>,
}

fn build(settings: &Settings, network: &Network) -> Result<Box<dyn Provider>, Invalid> {
    let unusable = || {
        let advice = "Paste the JSON file, with its project_id, client_email and private_key.";
        Invalid::new("service_account", advice)
    };
    let file = settings.text("service_account").unwrap_or_default();
    let account: ServiceAccount = serde_json::from_str(file).map_err(|_| unusable())?;
    let path = ["v1", "projects", &account.project_id, "messages:send"];
    Ok(Box::new(Fcm {
        client: network.http.clone(),
        url: http::endpoint(settings, network, "https://fcm.googleapis.com", &path)?,
        token_url: http::endpoint(settings, network, "https://oauth2.googleapis.com", &["token"])?,
        key: keys::rsa(&account.private_key).ok_or_else(unusable)?,
        tokens: TokenCache::default(),
        timeout: network.timeout,
        account,
    }))
}

#[derive(Default, Deserialize)]
struct Grant {
    access_token: Option<String>,
    expires_in: Option<u64>,
    error_description: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Answer {
    name: Option<String>,
    error: Fault,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Fault {
    message: Option<String>,
    details: Vec<Detail>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Detail {
    error_code: Option<String>,
}

impl Fcm {
    async fn new_token(&self) -> Result<(String, Duration), Report> {
        let now = Time::now().timestamp().as_second().unsigned_abs();
        let claims = json!({
            "iss": self.account.client_email, "scope": SCOPE, "aud": AUDIENCE,
            "iat": now, "exp": now + HOUR_SECONDS,
        });
        let assertion = keys::rs256_jwt(&self.key, self.account.private_key_id.as_deref(), &claims);
        let form = [
            ("grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer"),
            ("assertion", &assertion),
        ];
        // No message has left yet, and none is to blame.
        let before_sending = |report: Report| {
            let outcome = match report.outcome {
                Outcome::Rejected | Outcome::AccountProblem => Outcome::AccountProblem,
                Outcome::Throttled => Outcome::Throttled,
                _ => Outcome::Unreachable,
            };
            Report { outcome, ..report }
        };
        let request = self.client.post(self.token_url.clone()).form(&form);
        let reply = http::call(request).await.map_err(before_sending)?;
        let grant: Grant = reply.json();
        let token = grant.access_token.filter(|_| reply.status.is_success());
        let refusal = || before_sending(reply.failure(grant.error_description.as_deref()));
        let lasts = Duration::from_secs(grant.expires_in.unwrap_or(HOUR_SECONDS));
        Ok((token.ok_or_else(refusal)?, lasts / 10 * 9))
    }

    fn read_reply(&self, reply: &http::Reply, token: &Token) -> Report {
        let answer: Answer = reply.json();
        if reply.status.is_success() {
            return Report::accepted(answer.name.as_deref());
        }
        let code = answer.error.details.iter().find_map(|detail| detail.error_code.as_deref());
        let mut report = reply.failure(answer.error.message.as_deref());
        let usual_wait = match report.outcome {
            Outcome::Throttled => Some(60),
            Outcome::Retry => Some(10),
            _ => None,
        };
        report.retry_after = report.retry_after.or(usual_wait.map(Duration::from_secs));
        report.reclassed(match (reply.status.as_u16(), code) {
            (_, Some("UNREGISTERED")) => Some(Outcome::BadAddress),
            // Another project's device, or one of a platform that the project has no key for.
            (_, Some("SENDER_ID_MISMATCH" | "THIRD_PARTY_AUTH_ERROR")) | (404, _) => {
                Some(Outcome::Retry)
            }
            (401, _) => Some(self.tokens.refused(token)),
            _ => None,
        })
    }
}

impl Provider for Fcm {
    fn send<'a>(&'a self, outgoing: Outgoing<'a>) -> Sending<'a> {
        Box::pin(async move {
            let Message::Push(notice) = outgoing.message else {
                return Report::wrong_channel();
            };
            let started = Instant::now();
            let token = match timeout(self.timeout / 3, self.tokens.get(self.new_token())).await {
                Ok(Ok(token)) => token,
                Ok(Err(report)) => return report,
                Err(_) => {
                    return Report::new(Outcome::Unreachable, "No access token came in time.");
                }
            };
            let push = Push::new(&outgoing, notice);
            // A tag and no collapse key, because a device holds only four of those at once.
            let message = json!({"message": {
                "token": outgoing.address,
                "notification": push.alert(),
                "data": push.data(),
                "android": {
                    "priority": if outgoing.is_urgent { "HIGH" } else { "NORMAL" },
                    "ttl": format!("{}s", push.seconds_left),
                    "notification": {"tag": push.collapse_id},
                },
                "apns": {"headers": BTreeMap::from(push.apns_headers())},
                "webpush": {
                    "headers": BTreeMap::from(push.web_headers()),
                    "notification": {"tag": push.collapse_id},
                },
            }});
            let request =
                self.client.post(self.url.clone()).bearer_auth(&token.text).json(&message);
            http::call(request.timeout(self.timeout.saturating_sub(started.elapsed())))
                .await
                .map_or_else(|report| report, |reply| self.read_reply(&reply, &token))
        })
    }
}
