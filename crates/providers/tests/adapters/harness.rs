//! One account of one kind, connected to a simulator of its own.

use std::time::Duration;

use domain::{
    Channel, DeliveryId, Invalid, Message, NotificationId, Time,
    address::PushKeys,
    content::{EmailContent, Notice, SmsContent},
    outcome::Outcome,
    receipt::{Fact, Receipt},
    time::HOUR,
};
use reqwest::header::{HeaderMap, HeaderName};
use serde_json::{Value, json};
use simulator::{Behaviour, Event, Post, Received, Simulator};
use tidings_providers::{
    Callback, File, Heard, KINDS, Kind, Network, Outgoing, Provider, Refused, Report, Settings,
    Sought, text_digest,
};

/// Callbacks are handed to the adapter directly, so nothing listens here.
pub const CALLBACK_URL: &str = "https://tidings.test/callbacks/1";
pub const TEXT: &str = "Your order is on its way.";
pub const LINK: &str = "https://shop.test/orders/1042";

pub fn network() -> Network {
    network_with("127.0.0.1", Duration::from_secs(20))
}

pub fn network_with(allowed: &str, timeout: Duration) -> Network {
    Network::new(allowed.parse().unwrap(), timeout).unwrap()
}

pub fn kinds(is_wanted: impl Fn(&Kind) -> bool) -> impl Iterator<Item = &'static str> {
    KINDS.iter().filter(move |kind| is_wanted(kind)).map(|kind| kind.name)
}

/// As the service does it: merged, checked and then built.
pub async fn connect(
    account: &Value,
    changes: Value,
    network: &Network,
) -> Result<Box<dyn Provider>, Invalid> {
    let kind = Kind::named(account["kind"].as_str().unwrap()).unwrap();
    let (mut given, mut settings) = (account["settings"].clone(), Settings::default());
    given.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    settings.merge(kind, serde_json::from_value(given).unwrap())?;
    settings.check(kind, network).await?;
    (kind.build)(&settings, network)
}

pub struct Rig {
    pub kind: &'static Kind,
    pub sim: Simulator,
    pub provider: Box<dyn Provider>,
    pub address: String,
    pub keys: Option<PushKeys>,
    pub message: Message,
    pub files: Vec<File>,
    pub unsubscribe_url: Option<String>,
}

impl Rig {
    pub async fn new(kind: &str) -> Self {
        Self::with(kind, json!({})).await
    }

    pub async fn with(kind: &str, changes: Value) -> Self {
        let (kind, sim) = (Kind::named(kind).unwrap(), Simulator::start().unwrap());
        let provider = connect(&sim.account(kind.name), changes, &network()).await.unwrap();
        let device = kind.platform.map(|platform| sim.device(&platform.to_string(), "phone"));
        let device = device.unwrap_or_default();
        let (address, message) = match kind.channel {
            Channel::Email => {
                let (subject, text) = ("Shipped".into(), Some(TEXT.into()));
                (
                    "ada@example.com",
                    Message::Email(EmailContent { subject, text, ..<_>::default() }),
                )
            }
            Channel::Sms => ("+447911123456", Message::Sms(SmsContent { text: TEXT.into() })),
            _ => {
                let [title, body, url] = ["Shipped", TEXT, LINK].map(|text| Some(text.into()));
                let address = device["token"].as_str().or(device["endpoint"].as_str());
                (address.unwrap(), Message::Push(Notice { title, body, url }))
            }
        };
        let (address, keys) = (address.into(), serde_json::from_value(device["keys"].clone()).ok());
        Self { kind, sim, provider, address, keys, message, files: vec![], unsubscribe_url: None }
    }

    /// For an email, with every field that one can have.
    pub async fn full(kind: &str) -> Self {
        let mut rig = Self::new(kind).await;
        if let Message::Email(email) = &mut rig.message {
            email.subject =
                "Shipped,  at last: 📦 and a subject long enough to be folded over".into();
            email.html = Some("<p>On its way \"[\n]\"</p>".into());
            email.from = Some("Zoë's \"Café\", Ltd <cafe@shop.test>".into());
            email.reply_to = Some("help@shop.test".into());
            email.cc = vec!["Accounts, payable <cc@example.com>".into()];
            email.bcc = vec!["bcc@example.com".into()];
            rig.files = vec![
                File::new("invoice.pdf".into(), "application/pdf".into(), &[0xfb; 100_000]),
                File::new("notes.txt".into(), "text/plain".into(), b"Thank you."),
            ];
            rig.unsubscribe_url = Some(format!("https://tidings.test/u/{}", "a".repeat(277)));
        }
        rig
    }

    pub async fn change(&mut self, changes: Value) {
        let account = self.sim.account(self.kind.name);
        self.provider = connect(&account, changes, &network()).await.unwrap();
    }

    pub fn outgoing(&self, delivery: DeliveryId) -> Outgoing<'_> {
        Outgoing {
            delivery,
            address: &self.address,
            name: Some("Ada, \"A\" <other@example.com>"),
            message: &self.message,
            expires_at: Time::now() + HOUR,
            unsubscribe_url: self.unsubscribe_url.as_deref(),
            files: &self.files,
            push_keys: self.keys.as_ref(),
            is_urgent: true,
            callback_url: Some(CALLBACK_URL),
        }
    }

    pub async fn send(&self) -> Report {
        self.provider.send(self.outgoing(new_delivery())).await
    }

    pub async fn outcome_of(&self, behaviour: Behaviour) -> Outcome {
        self.sim.next([behaviour]);
        self.send().await.outcome
    }

    /// Sends, and gives the message as the provider took it.
    pub async fn sent(&self) -> Received {
        let report = self.send().await;
        assert_eq!(report.outcome, Outcome::Accepted, "{}: {report:?}", self.kind.name);
        self.sim.received().pop().unwrap()
    }

    pub fn post(&self, message: &Received, event: Event) -> Post {
        self.sim.callback(CALLBACK_URL, &[(message, event)])
    }

    pub async fn hear(&self, post: &Post) -> Result<Heard, Refused> {
        self.hear_at(post, Time::now()).await
    }

    pub async fn hear_at(&self, post: &Post, now: Time) -> Result<Heard, Refused> {
        let headers = post.headers.iter();
        let headers = headers.map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
        let headers = &HeaderMap::from_iter::<Vec<(HeaderName, _)>>(headers.collect());
        let (url, query) = post.url.split_once('?').unwrap_or((&post.url, ""));
        self.provider.hear(Callback { url, query, headers, body: &post.body, now }).await
    }

    pub async fn receipts(&self, post: &Post) -> Vec<Receipt> {
        self.hear(post).await.unwrap_or_else(|why| panic!("{}: {why}", self.kind.name)).receipts
    }

    pub async fn facts(&self, post: &Post) -> Vec<Fact> {
        self.receipts(post).await.iter().map(|receipt| receipt.fact).collect()
    }

    /// As after a lost reply.
    pub fn sought(&self, delivery: DeliveryId) -> Sought<'_> {
        let text_digest = Some(text_digest(delivery, TEXT));
        let authorized_at = Time::now();
        Sought { delivery, address: &self.address, authorized_at, provider_ref: None, text_digest }
    }
}

pub fn new_delivery() -> DeliveryId {
    NotificationId::generate().delivery(1)
}

pub fn delivery_of(message: &Received) -> DeliveryId {
    message.reference.as_ref().unwrap().parse().unwrap()
}

pub fn with_text_replaced(post: &Post, from: &str, to: &str) -> Post {
    let body = String::from_utf8(post.body.clone()).unwrap();
    assert!(body.contains(from), "{from} is not in {body}");
    Post { body: body.replace(from, to).into(), ..post.clone() }
}

pub async fn eventually(mut holds: impl FnMut() -> bool) {
    let waiting = async {
        while !holds() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(30), waiting).await.expect("it never came true");
}
