//! Web push (RFC 8030).
//!
//! Whoever subscribes chooses the endpoint, so nothing that it does is held against the account.

mod encryption;
mod vapid;

use domain::{
    Channel, Invalid, Message,
    address::{Platform, PushKeys},
    outcome::Outcome,
};
use serde_json::Value;
use url::{Host, Url};

use self::{encryption::Receiver, vapid::Vapid};
use crate::{
    Input, Kind, Network, Outgoing, Provider, Report, Sending, Setting, Settings, http,
    push::{self, Push},
};

pub const KIND: Kind = Kind {
    name: "webpush",
    label: "Web push",
    channel: Channel::Push,
    settings: &[
        Setting::required("public_key", "VAPID public key", Input::Text)
            .help("In base64url. Your pages subscribe with it."),
        Setting::required("private_key", "VAPID private key", Input::Secret).help("In base64url."),
        Setting::required("contact", "Contact", Input::Text)
            .help("An email or an https address, where push services can reach you."),
        http::BASE_URL.help("Leave it empty unless a simulator stands in for every push service."),
    ],
    platform: Some(Platform::Web),
    steps: &[
        "Make a key pair, for example with npx web-push generate-vapid-keys, and keep it: a new \
         pair strands every subscription.",
        "In your page, subscribe with the public key as applicationServerKey, and register the \
         subscription as a device.",
        "In your service worker, read each push as JSON, and call showNotification(push.title, \
         push).",
    ],
    traits: push::TRAITS,
    build,
};

const LONGEST_ENDPOINT: usize = 2048;
/// Where the browsers' own push services are.
const SERVICES: [&str; 4] =
    ["fcm.googleapis.com", ".push.services.mozilla.com", ".push.apple.com", ".notify.windows.com"];

struct WebPush {
    network: Network,
    vapid: Vapid,
    base_url: Option<Url>,
}

fn build(settings: &Settings, network: &Network) -> Result<Box<dyn Provider>, Invalid> {
    let base_url = settings.text(http::BASE_URL.name);
    Ok(Box::new(WebPush {
        network: network.clone(),
        vapid: Vapid::of(settings)?,
        base_url: base_url.map(|base| http::endpoint(settings, network, base, &[])).transpose()?,
    }))
}

/// Checks a subscription's shape and keys. Its host meets the guard at each send.
pub fn check_subscription(endpoint: &str, keys: &PushKeys) -> Result<(), Invalid> {
    read_subscription(endpoint, keys).map(drop)
}

fn read_subscription(endpoint: &str, keys: &PushKeys) -> Result<(Url, Receiver), Invalid> {
    let url = Url::parse(endpoint)
        .ok()
        .filter(|_| endpoint.len() <= LONGEST_ENDPOINT && !endpoint.contains(char::is_control))
        .filter(|url| url.scheme() == "https" || url.scheme() == "http" && is_loopback(url))
        .filter(|url| url.username().is_empty() && url.password().is_none())
        .ok_or_else(|| Invalid::new("endpoint", "Give the subscription's https address."))?;
    Ok((url, Receiver::new(keys)?))
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    }
}

/// Only a browser's own service, or a simulator of one, may slow the whole account.
fn may_throttle(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    is_loopback(url) || SERVICES.iter().any(|ending| host.ends_with(ending))
}

impl WebPush {
    async fn call(&self, outgoing: Outgoing<'_>) -> Result<Report, Report> {
        let Message::Push(notice) = outgoing.message else {
            return Err(Report::wrong_channel());
        };
        let dead = |why: &str| Report::new(Outcome::BadAddress, why);
        let keys = outgoing.push_keys.ok_or_else(|| dead("The subscription has no keys."))?;
        let (mut url, receiver) =
            read_subscription(outgoing.address, keys).map_err(|why| dead(&why.to_string()))?;
        let refused = |why: &str| Report::new(Outcome::Rejected, why);
        self.network.check_literal_host(&url).map_err(|why| refused(&why.to_string()))?;
        if let Some(base) = &self.base_url {
            url = http::moved_to(base, &url);
        }

        // Shaped as the options of a browser's showNotification.
        let push = Push::new(&outgoing, notice);
        let mut payload = push.alert();
        payload.insert("tag".to_owned(), push.collapse_id.clone().into());
        payload.insert("data".to_owned(), push.data().into());
        let sealed = receiver.seal(Value::from(payload).to_string().into_bytes());
        let mut request = (self.network.http.post(url.clone()))
            .header("authorization", self.vapid.authorization(&url))
            .header("content-encoding", "aes128gcm")
            .header("content-type", "application/octet-stream")
            .body(sealed.map_err(|_| refused("The message could not be encrypted."))?);
        for (name, value) in push.web_headers() {
            request = request.header(name, value);
        }

        let reply = http::call(request).await.map_err(|report| match report.outcome {
            Outcome::AccountProblem => Report { outcome: Outcome::Rejected, ..report },
            Outcome::Unreachable => Report { outcome: Outcome::Retry, ..report },
            _ => report,
        })?;
        if reply.status.is_success() {
            return Ok(Report::accepted(reply.header("location")));
        }
        let words = String::from_utf8_lossy(&reply.body);
        let report = reply.failure(Some(words.trim()).filter(|words| !words.is_empty()));
        let outcome = match (reply.status.as_u16(), report.outcome) {
            (404 | 410, _) => Outcome::BadAddress,
            (_, Outcome::AccountProblem) => Outcome::Retry,
            (_, Outcome::Throttled) if !may_throttle(&url) => Outcome::Retry,
            (_, outcome) => outcome,
        };
        Ok(Report { outcome, ..report })
    }
}

impl Provider for WebPush {
    fn send<'a>(&'a self, outgoing: Outgoing<'a>) -> Sending<'a> {
        Box::pin(async move { self.call(outgoing).await.unwrap_or_else(|report| report) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_subscribers_own_server_cannot_slow_the_account() {
        let may = |host| may_throttle(&format!("https://{host}/push").parse().unwrap());
        assert!(may("updates.push.services.mozilla.com") && may("fcm.googleapis.com"));
        assert!(!may("push.example.com") && !may("web.push.apple.com.example.com"));
    }
}
