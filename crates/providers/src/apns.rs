//! The Apple Push Notification service, with token authentication.

use std::{sync::OnceLock, time::Duration};

use aws_lc_rs::signature::EcdsaKeyPair;
use domain::{Channel, Invalid, Message, Time, address::Platform, outcome::Outcome};
use reqwest::{Client, Url};
use serde::Deserialize;
use serde_json::json;

use crate::{
    Input, Kind, Network, Outgoing, Provider, Report, Sending, Setting, Settings, http, keys,
    network::guarded_client,
    push::{self, Push},
    token::{Token, TokenCache},
    with_causes,
};

pub const KIND: Kind = Kind {
    name: "apns",
    label: "Apple Push Notification service",
    channel: Channel::Push,
    settings: &[
        Setting::required("team_id", "Team ID", Input::Text),
        Setting::required("key_id", "Key ID", Input::Text),
        Setting::required("private_key", "Private key", Input::LongSecret)
            .help("The whole of the .p8 file."),
        Setting::required("topic", "Bundle ID", Input::Text).help("Such as com.example.shop."),
        Setting::optional("environment", "Environment", Input::Choice(&["production", "sandbox"]))
            .help("Development builds of an app need the sandbox."),
        http::BASE_URL,
    ],
    platform: Some(Platform::Apns),
    steps: &[
        "In your Apple developer account, under Keys, create a key for APNs, and paste its .p8 \
         file into this account's settings.",
        "Register each device's token, in hexadecimal, with the platform apns.",
        "Send a test before real traffic. With the wrong environment or bundle ID, Apple calls \
         good tokens bad, and their devices are retired.",
    ],
    traits: push::TRAITS,
    build,
};

/// Apple wants a new token no sooner than 20 minutes, and no later than 60.
const TOKEN_LASTS: Duration = Duration::from_mins(40);

struct Apns {
    /// Apple binds a connection to the first key used on it, so accounts cannot share one. It is
    /// made at the first send, because reading the system's certificates is slow.
    client: OnceLock<reqwest::Result<Client>>,
    network: Network,
    devices_url: Url,
    team_id: String,
    key_id: String,
    key: EcdsaKeyPair,
    topic: String,
    tokens: TokenCache,
}

fn build(settings: &Settings, network: &Network) -> Result<Box<dyn Provider>, Invalid> {
    let base = match settings.text("environment") {
        Some("sandbox") => "https://api.sandbox.push.apple.com",
        _ => "https://api.push.apple.com",
    };
    let key = settings.text("private_key").and_then(keys::p256);
    Ok(Box::new(Apns {
        client: OnceLock::new(),
        network: network.clone(),
        devices_url: http::endpoint(settings, network, base, &["3", "device"])?,
        team_id: settings.parse("team_id")?,
        key_id: settings.parse("key_id")?,
        key: key.ok_or(Invalid::new("private_key", "Paste the whole of the .p8 file."))?,
        topic: settings.parse("topic")?,
        tokens: TokenCache::default(),
    }))
}

#[derive(Default, Deserialize)]
struct Answer {
    reason: Option<String>,
}

impl Apns {
    fn client(&self) -> Result<&Client, Report> {
        // Apple takes frequent reconnection for an attack, so pings keep the connection open.
        let client = self.client.get_or_init(|| {
            guarded_client(&self.network.guard, self.network.timeout)
                .http2_prior_knowledge()
                .pool_idle_timeout(Duration::from_hours(1))
                .http2_keep_alive_interval(Duration::from_secs(60))
                .http2_keep_alive_while_idle(true)
                .build()
        });
        client.as_ref().map_err(|error| Report::new(Outcome::Unreachable, &with_causes(error)))
    }

    async fn new_token(&self) -> Result<(String, Duration), Report> {
        let claims = json!({"iss": self.team_id, "iat": Time::now().timestamp().as_second()});
        Ok((keys::es256_jwt(&self.key, Some(&self.key_id), &claims), TOKEN_LASTS))
    }

    async fn call(&self, outgoing: Outgoing<'_>) -> Result<Report, Report> {
        let Message::Push(notice) = outgoing.message else {
            return Err(Report::wrong_channel());
        };
        // It becomes part of the path, where anything else would ask for another resource.
        if outgoing.address.is_empty() || !outgoing.address.bytes().all(|b| b.is_ascii_hexdigit()) {
            return Err(Report::new(Outcome::BadAddress, "An APNs token is hexadecimal."));
        }
        let token = self.tokens.get(self.new_token()).await?;
        let push = Push::new(&outgoing, notice);
        let mut payload = push.data();
        payload.insert("aps".to_owned(), json!({"alert": push.alert()}));
        let mut request = self
            .client()?
            .post(http::below(&self.devices_url, outgoing.address))
            .bearer_auth(&token.text)
            .header("apns-topic", &self.topic)
            .header("apns-push-type", "alert");
        for (name, value) in push.apns_headers() {
            request = request.header(name, value);
        }
        Ok(self.read_reply(&http::call(request.json(&payload)).await?, &token))
    }

    fn read_reply(&self, reply: &http::Reply, token: &Token) -> Report {
        if reply.status.is_success() {
            return Report::accepted(reply.header("apns-id"));
        }
        let Answer { reason } = reply.json();
        reply.failure(reason.as_deref()).reclassed(match reason.as_deref().unwrap_or_default() {
            "Unregistered" | "ExpiredToken" | "BadDeviceToken" | "DeviceTokenNotForTopic" => {
                Some(Outcome::BadAddress)
            }
            // Too many for this one device, which must not slow the others.
            "TooManyRequests" | "IdleTimeout" => Some(Outcome::Retry),
            "ExpiredProviderToken" => Some(self.tokens.refused(token)),
            "BadTopic" | "MissingTopic" | "TopicDisallowed" => Some(Outcome::AccountProblem),
            "BadPath" => Some(Outcome::Rejected),
            _ => None,
        })
    }
}

impl Provider for Apns {
    fn send<'a>(&'a self, outgoing: Outgoing<'a>) -> Sending<'a> {
        Box::pin(async move { self.call(outgoing).await.unwrap_or_else(|report| report) })
    }
}
