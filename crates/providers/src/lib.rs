//! One adapter for each way to send a message.
//!
//! To add one, write a module with a [`Kind`], and list it in [`KINDS`].

mod apns;
mod callback;
mod email;
mod fcm;
mod files;
mod guard;
mod http;
mod keys;
mod network;
mod payload;
mod postmark;
mod push;
mod receipts;
mod resend;
mod sendgrid;
mod ses;
mod settings;
mod sms;
mod smtp;
mod token;
mod twilio;
mod vonage;
mod webhook;
mod webpush;

use std::time::Duration;

pub use callback::{Callback, Heard, Refused};
use domain::{
    Channel, DeliveryId, Invalid, Message, Money, Time,
    address::{Platform, PushKeys},
    outcome::Outcome,
    receipt::Receipt,
};
pub use files::{Fetched, File, content_type};
use futures::future::BoxFuture;
pub use guard::{Guard, is_public};
pub use network::Network;
pub use settings::{Input, Setting, Settings};
pub use webpush::check_subscription;

pub static KINDS: &[Kind] = &[
    smtp::KIND,
    ses::KIND,
    sendgrid::KIND,
    postmark::KIND,
    resend::KIND,
    twilio::KIND,
    vonage::KIND,
    fcm::KIND,
    apns::KIND,
    webpush::KIND,
];

/// What a delivery's id is called in a provider's tags, and in a push's data.
const DELIVERY_TAG: &str = "tidings_delivery";
const CLOCK_DRIFT: Duration = Duration::from_secs(15);

pub struct Kind {
    pub name: &'static str,
    pub label: &'static str,
    pub channel: Channel,
    /// For push: the devices that it reaches.
    pub platform: Option<Platform>,
    pub settings: &'static [Setting],
    /// What to do at the provider, a sentence or two each.
    pub steps: &'static [&'static str],
    pub traits: Traits,
    /// Opens no connection. The settings have passed [`Settings::check`].
    pub build: Build,
}

#[derive(Debug, Clone, Copy)]
pub struct Traits {
    pub has_callbacks: bool,
    /// Sending again under the same delivery's id, within a day, gives the person one message.
    pub repeats_harmlessly: bool,
    /// Whether [`Provider::look_up`] can find a message whose reply was lost.
    pub has_lookup: bool,
    /// The price is known only by a lookup, some time after the last receipt.
    pub prices_later: bool,
    /// Its concurrency is a setting. Calls beyond it wait briefly for their turn.
    pub has_fixed_concurrency: bool,
    /// Its receipts come as mail, which anyone who got the message could write.
    pub reports_by_mail: bool,
}

impl Traits {
    const NONE: Self = Self {
        has_callbacks: false,
        repeats_harmlessly: false,
        has_lookup: false,
        prices_later: false,
        has_fixed_concurrency: false,
        reports_by_mail: false,
    };
}

type Build = fn(&Settings, &Network) -> Result<Box<dyn Provider>, Invalid>;

impl Kind {
    pub fn named(name: &str) -> Option<&'static Self> {
        KINDS.iter().find(|kind| kind.name == name)
    }
}

pub type Sending<'a> = BoxFuture<'a, Report>;
pub type Hearing<'a> = BoxFuture<'a, Result<Heard, Refused>>;
pub type Looking<'a> = BoxFuture<'a, Result<Vec<Receipt>, String>>;

pub trait Provider: Send + Sync {
    /// How many calls one process may have under way.
    fn concurrency(&self) -> u32 {
        http::CONCURRENCY
    }

    /// Makes one call, never repeats it, and returns within the network's timeout.
    fn send<'a>(&'a self, outgoing: Outgoing<'a>) -> Sending<'a>;

    /// Verifies a callback's signature, age and account, and only then reads it.
    fn hear<'a>(&'a self, _callback: Callback<'a>) -> Hearing<'a> {
        Box::pin(async { Err(Refused::NotSetUp) })
    }

    /// Asks what became of one attempt. No receipts means that it was not found, which proves
    /// nothing. The error says why the provider could not be asked.
    fn look_up<'a>(&'a self, _sought: Sought<'a>) -> Looking<'a> {
        Box::pin(async { Ok(Vec::new()) })
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Sought<'a> {
    pub delivery: DeliveryId,
    pub address: &'a str,
    pub authorized_at: Time,
    /// Known when the provider answered the send.
    pub provider_ref: Option<&'a str>,
    /// [`text_digest`] of an SMS, for a provider whose records hold no id of ours.
    pub text_digest: Option<i64>,
}

impl Sought<'_> {
    /// The provider's record of this attempt is no older, even if its clock is behind ours.
    fn earliest(&self) -> Time {
        self.authorized_at - CLOCK_DRIFT
    }

    /// Nor is it newer, given that a call lasts at most `timeout`.
    fn latest(&self, timeout: Duration) -> Time {
        self.authorized_at + timeout + CLOCK_DRIFT
    }
}

/// Tells one delivery's text from another's without keeping it.
pub fn text_digest(delivery: DeliveryId, text: &str) -> i64 {
    use sha2::{Digest, Sha256};
    let hash = Sha256::new().chain_update(delivery.0).chain_update(text.trim()).finalize();
    i64::from_be_bytes(*hash.first_chunk().expect("32 bytes"))
}

#[derive(Debug, Clone, Copy)]
pub struct Outgoing<'a> {
    pub delivery: DeliveryId,
    pub address: &'a str,
    pub name: Option<&'a str>,
    pub message: &'a Message,
    pub expires_at: Time,
    /// For an email that its recipient may opt out of.
    pub unsubscribe_url: Option<&'a str>,
    /// An email's attachments.
    pub files: &'a [File],
    /// For web push, whose `address` is the subscription's endpoint.
    pub push_keys: Option<&'a PushKeys>,
    pub is_urgent: bool,
    /// The account's. None for a test, which has no delivery to report on.
    pub callback_url: Option<&'a str>,
}

impl Outgoing<'_> {
    /// Until it expires, within what a provider allows.
    fn seconds_left(&self, least: u64, most: u64) -> u64 {
        self.expires_at.since(Time::now()).as_secs().clamp(least, most)
    }

    /// RFC 8058's one-click unsubscribe.
    fn email_headers(&self) -> impl Iterator<Item = (&'static str, String)> {
        self.unsubscribe_url.into_iter().flat_map(|url| {
            let one_click = "List-Unsubscribe=One-Click".to_owned();
            [("List-Unsubscribe", format!("<{url}>")), ("List-Unsubscribe-Post", one_click)]
        })
    }
}

/// What a provider made of one call.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Report {
    pub outcome: Outcome,
    pub provider_ref: Option<String>,
    pub detail: Option<String>,
    pub retry_after: Option<Duration>,
    /// Addresses in `cc` and `bcc` that it says do not work.
    pub dead_copies: Vec<String>,
    /// What the provider says that it charged.
    pub price: Option<Money>,
}

impl Report {
    pub fn accepted(provider_ref: Option<&str>) -> Self {
        let provider_ref = provider_ref.map(storable);
        Self {
            outcome: Outcome::Accepted,
            provider_ref,
            detail: None,
            retry_after: None,
            dead_copies: Vec::new(),
            price: None,
        }
    }

    pub fn new(outcome: Outcome, detail: &str) -> Self {
        Self { outcome, detail: Some(storable(detail)), ..Self::accepted(None) }
    }

    /// With another outcome, where the provider's own code says more than its status.
    fn reclassed(self, outcome: Option<Outcome>) -> Self {
        Self { outcome: outcome.unwrap_or(self.outcome), ..self }
    }

    fn wrong_channel() -> Self {
        Self::new(Outcome::Rejected, "This provider does not serve the message's channel.")
    }
}

/// A provider can answer with anything, and its answer is stored beside other tenants' outcomes.
fn storable(text: &str) -> String {
    text.trim().chars().map(|c| if c.is_control() { ' ' } else { c }).take(500).collect()
}

/// An error with its causes, outermost first.
fn with_causes(error: &(dyn std::error::Error + 'static)) -> String {
    let mut text = String::new();
    for cause in std::iter::successors(Some(error), |error| error.source()) {
        let cause = cause.to_string();
        if !text.contains(&cause) {
            text = if text.is_empty() { cause } else { format!("{text}: {cause}") };
        }
    }
    text
}
