//! Providers on loopback that speak the real wire formats, check credentials, and fail on request.
//!
//! It shares no code with the adapters, so that it can judge them.

mod apns;
mod callbacks;
mod fcm;
mod http;
mod keys;
mod port;
mod postmark;
mod proxy;
mod push;
mod reports;
mod resend;
mod script;
mod segments;
mod sendgrid;
mod ses;
mod smtp;
mod sns;
mod state;
mod twilio;
mod vonage;
mod webpush;

use std::{
    collections::BTreeMap,
    io,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::{Instant, SystemTime},
};

pub use callbacks::{Event, Post};
pub use http::Call;
pub use proxy::Proxy;
pub use script::Behaviour;
use serde_json::{Value, json};

use crate::{callbacks::Plan, port::Port, state::State};

/// The password, token or key that every simulated provider accepts.
pub const SECRET: &str = "simulated-secret";
const USERNAME: &str = "AC00000000000000000000000000000000";
const SENDER: &str = "Shop <hello@shop.test>";
const NUMBER: &str = "+15005550006";

/// A message that a provider has taken.
#[derive(Debug, Clone)]
pub struct Received {
    pub kind: &'static str,
    /// The provider's id for it, as the answer to the send gives it.
    pub provider_ref: String,
    pub at: Instant,
    /// An email address, a number in E.164, a device's token or a subscription's endpoint.
    pub to: String,
    /// A push's title. Empty for SMS and SMTP.
    pub subject: String,
    /// An SMS's or a push's text, an email's parts one after another, or the whole of an SMTP
    /// message.
    pub body: String,
    /// The sender's id for it, where the format has a place for one.
    pub reference: Option<String>,
    /// Those that an email API was asked to add. An SMTP message has its own in `body`. A push has
    /// `collapse_id`, its whole `payload`, and its `url` if it has one.
    pub headers: BTreeMap<String, String>,
    /// Who else it goes to, whether or not they are shown.
    pub copies: Vec<String>,
    /// Those given to an email API, each by name and in base64.
    pub files: Vec<(String, String)>,
}

impl Received {
    /// Arriving now, and empty otherwise.
    pub fn new(kind: &'static str, provider_ref: String, to: String) -> Self {
        let (subject, body, reference, headers, copies, files) = Default::default();
        let at = Instant::now();
        Self { kind, provider_ref, at, to, subject, body, reference, headers, copies, files }
    }

    fn time(&self) -> jiff::Timestamp {
        jiff::Timestamp::now() - self.at.elapsed()
    }
}

/// One account at every provider. Dropping it closes its ports.
pub struct Simulator {
    state: Arc<State>,
    http: Port,
    /// For APNs, without TLS.
    http2: Port,
    smtp: Port,
    smtp_in_tls: Port,
}

impl Simulator {
    /// Keeps what it takes, for [`Self::received`].
    pub fn start() -> io::Result<Self> {
        Self::serve(None)
    }

    /// Keeps nothing, and shows each message to `observer`. So its lookups find nothing, and
    /// Resend knows no repeat.
    pub fn observed(observer: impl Fn(Received) + Send + Sync + 'static) -> io::Result<Self> {
        Self::serve(Some(Box::new(observer)))
    }

    fn serve(observer: Option<state::Observer>) -> io::Result<Self> {
        let state = Arc::new(State::new(observer));
        Ok(Self {
            http: Port::open(&state, |socket, state| Box::pin(http::serve(socket, state)))?,
            http2: Port::open(&state, |socket, state| Box::pin(http::serve_h2(socket, state)))?,
            smtp: Port::open(&state, |socket, state| Box::pin(smtp::serve(socket, state, false)))?,
            smtp_in_tls: Port::open(&state, |s, state| Box::pin(smtp::serve(s, state, true)))?,
            state,
        })
    }

    /// A body for `POST /v1/providers` that connects an account of `kind` to this simulator.
    pub fn account(&self, kind: &str) -> Value {
        let identity = &self.state.identity;
        let mut settings = match kind {
            "smtp" => smtp::settings(identity, self.smtp.address),
            "ses" => ses::settings(identity),
            "sendgrid" => sendgrid::settings(identity),
            "postmark" => postmark::settings(identity),
            "resend" => resend::settings(identity),
            "twilio" => twilio::settings(identity),
            "vonage" => vonage::settings(identity),
            "fcm" => fcm::settings(identity),
            "apns" => apns::settings(identity),
            "webpush" => webpush::settings(identity),
            _ => panic!("{kind} is not simulated"),
        };
        match kind {
            // A subscription names its own server.
            "smtp" | "webpush" => {}
            "apns" => settings["base_url"] = self.http2.url().into(),
            _ => settings["base_url"] = self.http.url().into(),
        }
        json!({"name": format!("Simulated {kind}"), "kind": kind, "settings": settings})
    }

    /// The SMTP account, with `tls` as `starttls` or `implicit`. STARTTLS is offered from now on.
    pub fn encrypted_smtp_account(&self, tls: &str) -> Value {
        self.state.offers_starttls.store(true, Relaxed);
        let mut account = self.account("smtp");
        let port = if tls == "implicit" { &self.smtp_in_tls } else { &self.smtp };
        account["settings"]["port"] = port.address.port().into();
        account["settings"]["tls"] = tls.into();
        account["settings"]["ca_certificate"] = keys::TLS.certificate.clone().into();
        account
    }

    /// A body for registering a device of `platform`: `fcm`, `apns` or `web`.
    pub fn device(&self, platform: &str, name: &str) -> Value {
        match platform {
            "fcm" => json!({"platform": "fcm", "token": name}),
            "apns" => json!({"platform": "apns", "token": hex::encode(keys::sha256(name))}),
            "web" => webpush::subscription(&self.http.url(), name),
            _ => panic!("{platform} is not simulated"),
        }
    }

    /// Treats the next calls so, one each.
    pub fn next(&self, behaviours: impl IntoIterator<Item = Behaviour>) {
        self.state.script.lock().next.extend(behaviours);
    }

    pub fn always(&self, behaviour: Behaviour) {
        self.state.script.lock().otherwise = Some(behaviour);
    }

    /// Treats the next calls for one address so, whatever [`Self::next`] and [`Self::always`] say.
    pub fn treat(&self, address: &str, behaviours: impl IntoIterator<Item = Behaviour>) {
        let mut script = self.state.script.lock();
        script.by_address.entry(address.to_owned()).or_default().extend(behaviours);
    }

    /// Throttles each call that would make more than this many in any one second.
    pub fn limit(&self, per_second: u32) {
        self.state.script.lock().per_second = Some(per_second as usize);
    }

    /// The calls that were over the limit.
    pub fn throttled(&self) -> usize {
        self.state.script.lock().throttled
    }

    /// Refusing also drops the connections that are open. The ports stay reserved.
    pub fn refuse_connections(&self, refuses: bool) {
        for port in [&self.http, &self.http2, &self.smtp, &self.smtp_in_tls] {
            if refuses { port.close() } else { port.listen().expect("a reserved port") }
        }
    }

    pub fn hide_from_lookups(&self, hides: bool) {
        self.state.hides_from_lookups.store(hides, Relaxed);
    }

    /// Well-formed, authenticated sends, whether or not their message was taken.
    pub fn calls(&self) -> usize {
        self.state.script.lock().calls
    }

    pub fn received(&self) -> Vec<Received> {
        self.state.received.lock().clone()
    }

    /// Every HTTP request as it came, including those for tokens, certificates and lookups.
    pub fn requests(&self) -> Vec<Call> {
        self.state.requests.lock().clone()
    }

    pub fn open_smtp_connections(&self) -> usize {
        self.state.smtp_sessions.load(Relaxed)
    }

    /// Those that SMTP clients have completed.
    pub fn tls_handshakes(&self) -> usize {
        self.state.handshakes.load(Relaxed)
    }

    /// What the messages' provider would post about them. Only SendGrid posts several at once.
    ///
    /// Panics if the provider has no such event.
    pub fn callback(&self, callback_url: &str, events: &[(&Received, Event)]) -> Post {
        self.callback_at(callback_url, events, SystemTime::now())
    }

    pub fn callback_at(
        &self,
        callback_url: &str,
        events: &[(&Received, Event)],
        signed_at: SystemTime,
    ) -> Post {
        let signed_at = signed_at.try_into().expect("a time near ours");
        callbacks::post(&self.state, callback_url, events, signed_at)
            .expect("an event that this provider reports")
    }

    /// A text that `from` has sent to the account's number at `twilio` or `vonage`.
    pub fn inbound(&self, kind: &str, callback_url: &str, from: &str, text: &str) -> Post {
        match kind {
            "twilio" => twilio::inbound(&self.state.identity, callback_url, from, text),
            "vonage" => vonage::inbound(&self.state.identity, callback_url, from, text),
            _ => panic!("{kind} takes no texts"),
        }
    }

    /// SNS asking whether the callback address wants SES's events.
    pub fn subscription(&self, callback_url: &str) -> Post {
        sns::confirmation(&self.state.identity, callback_url)
    }

    /// In PEM.
    pub fn sns_certificate(&self) -> &'static str {
        &keys::RSA.certificate
    }

    /// From now on, each message that is taken gets those of these callbacks that its provider
    /// has. With `disorder`, each comes twice and in any order.
    pub fn call_back(&self, callback_url: &str, plan: Vec<Event>, disorder: bool) {
        *self.state.plan.lock() = Some(Arc::new(Plan::new(callback_url, plan, disorder)));
    }
}
