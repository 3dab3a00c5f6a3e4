//! Providers on loopback that speak the real wire formats, check credentials, and fail on request.
//!
//! It shares no code with the adapters, so that it can judge them.

mod http;
mod sendgrid;
mod smtp;
mod twilio;

use std::{
    collections::{BTreeMap, VecDeque},
    io,
    net::{Ipv4Addr, SocketAddr},
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::{net::TcpSocket, task::JoinSet};

/// The password, token or key that every simulated provider accepts.
pub const SECRET: &str = "simulated-secret";
const USERNAME: &str = "AC00000000000000000000000000000000";

/// What a provider does with a call.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Behaviour {
    Accept,
    /// Takes the message at once, and says so after a while.
    Slow(Duration),
    /// Takes the message and never answers.
    Hang,
    /// Takes the message and closes the connection.
    HangUp,
    Throttle,
    /// A passing fault of its own.
    Fail,
    RejectMessage,
    RejectAddress,
}

impl Behaviour {
    fn takes_the_message(self) -> bool {
        matches!(self, Self::Accept | Self::Slow(_) | Self::Hang | Self::HangUp)
    }

    async fn delay(self) {
        match self {
            Self::Slow(delay) => tokio::time::sleep(delay).await,
            Self::Hang => std::future::pending().await,
            _ => {}
        }
    }
}

/// A message that a provider has taken.
#[derive(Debug, Clone)]
pub struct Received {
    pub at: Instant,
    pub to: String,
    /// Empty for SMS and SMTP.
    pub subject: String,
    /// An SMS's text, SendGrid's parts one after another, or the whole of an SMTP message.
    pub body: String,
    /// The sender's id for it, where the format has a place for one.
    pub reference: Option<String>,
    /// Those that SendGrid was asked to add. An SMTP message has its own in `body`.
    pub headers: BTreeMap<String, String>,
    /// Who else it goes to, whether or not they are shown.
    pub copies: Vec<String>,
    /// Those given to SendGrid, each by name and in base64.
    pub files: Vec<(String, String)>,
}

type Observer = Box<dyn Fn(Received) + Send + Sync>;

#[derive(Default)]
struct State {
    script: Mutex<Script>,
    received: Mutex<Vec<Received>>,
    observer: Option<Observer>,
}

#[derive(Default)]
struct Script {
    next: VecDeque<Behaviour>,
    otherwise: Option<Behaviour>,
    calls: usize,
}

impl State {
    fn next_behaviour(&self) -> Behaviour {
        let mut script = self.script.lock();
        script.calls += 1;
        script.next.pop_front().or(script.otherwise).unwrap_or(Behaviour::Accept)
    }

    async fn play(&self, behaviour: Behaviour, message: Received) {
        if behaviour.takes_the_message() {
            match &self.observer {
                Some(observer) => observer(message),
                None => self.received.lock().push(message),
            }
        }
        behaviour.delay().await;
    }
}

/// SMTP on one port, and every HTTP provider on another. Dropping it stops both.
pub struct Simulator {
    state: Arc<State>,
    http: SocketAddr,
    smtp: SocketAddr,
    _servers: JoinSet<()>,
}

impl Simulator {
    /// Keeps what it takes, for [`Self::received`].
    pub fn start() -> io::Result<Self> {
        Self::serve(State::default())
    }

    /// Keeps nothing, and shows each message to `observer`.
    pub fn observed(observer: impl Fn(Received) + Send + Sync + 'static) -> io::Result<Self> {
        Self::serve(State { observer: Some(Box::new(observer)), ..State::default() })
    }

    fn serve(state: State) -> io::Result<Self> {
        let listen = || {
            let socket = TcpSocket::new_v4()?;
            socket.bind((Ipv4Addr::LOCALHOST, 0).into())?;
            socket.listen(4096)
        };
        let (state, http_listener, smtp_listener) = (Arc::new(state), listen()?, listen()?);
        let (http, smtp) = (http_listener.local_addr()?, smtp_listener.local_addr()?);
        let mut servers = JoinSet::new();
        servers.spawn(http::serve(http_listener, state.clone()));
        servers.spawn(smtp::serve(smtp_listener, state.clone()));
        Ok(Self { state, http, smtp, _servers: servers })
    }

    /// A body for `POST /v1/providers` that connects an account of `kind` to this simulator.
    pub fn account(&self, kind: &str) -> Value {
        let (base_url, from) = (format!("http://{}", self.http), "Shop <hello@shop.test>");
        let settings = match kind {
            "smtp" => json!({
                "host": self.smtp.ip(), "port": self.smtp.port(), "tls": "none",
                "username": USERNAME, "password": SECRET, "from": from,
            }),
            "sendgrid" => json!({"base_url": base_url, "api_key": SECRET, "from": from}),
            "twilio" => json!({
                "base_url": base_url, "account_sid": USERNAME, "auth_token": SECRET,
                "from": "+15005550006",
            }),
            _ => panic!("{kind} is not simulated"),
        };
        json!({"name": format!("Simulated {kind}"), "kind": kind, "settings": settings})
    }

    /// Treats the next calls so, one each.
    pub fn next(&self, behaviours: impl IntoIterator<Item = Behaviour>) {
        self.state.script.lock().next.extend(behaviours);
    }

    pub fn always(&self, behaviour: Behaviour) {
        self.state.script.lock().otherwise = Some(behaviour);
    }

    /// Well-formed, authenticated calls, whether or not their message was taken.
    pub fn calls(&self) -> usize {
        self.state.script.lock().calls
    }

    pub fn received(&self) -> Vec<Received> {
        self.state.received.lock().clone()
    }
}
