//! One adapter for each way to send a message.
//!
//! To add one, write a module with a [`Kind`], and list it in [`KINDS`].

mod files;
mod guard;
mod http;
mod network;
mod sendgrid;
mod settings;
mod smtp;
mod twilio;

use std::{pin::Pin, time::Duration};

use domain::{Channel, DeliveryId, Invalid, Message, Time, outcome::Outcome};
pub use files::{Fetched, File, content_type};
pub use guard::{Guard, is_public};
pub use network::Network;
pub use settings::{Input, Setting, Settings};

pub static KINDS: &[Kind] = &[smtp::KIND, sendgrid::KIND, twilio::KIND];

pub struct Kind {
    pub name: &'static str,
    pub label: &'static str,
    pub channel: Channel,
    pub settings: &'static [Setting],
    /// Opens no connection. The settings have passed [`Settings::check`].
    pub build: Build,
}

type Build = fn(&Settings, &Network) -> Result<Box<dyn Provider>, Invalid>;

impl Kind {
    pub fn named(name: &str) -> Option<&'static Self> {
        KINDS.iter().find(|kind| kind.name == name)
    }
}

pub type Sending<'a> = Pin<Box<dyn Future<Output = Report> + Send + 'a>>;

pub trait Provider: Send + Sync {
    /// How many calls one process may have under way.
    fn concurrency(&self) -> u32;

    /// Makes one call, never repeats it, and returns within the network's timeout.
    fn send<'a>(&'a self, outgoing: Outgoing<'a>) -> Sending<'a>;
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
}

impl Outgoing<'_> {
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
        }
    }

    pub fn new(outcome: Outcome, detail: &str) -> Self {
        Self {
            outcome,
            provider_ref: None,
            detail: Some(storable(detail)),
            retry_after: None,
            dead_copies: Vec::new(),
        }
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
