//! A private installation for each test, and the few words that tests are written in.

mod api;
mod browser;
mod process;
mod stream;
mod world;

use std::{
    fmt::Debug,
    time::{Duration, Instant},
};

pub use api::{Answer, Api};
pub use browser::{Browser, PASSWORD};
pub use process::Process;
pub use serde_json::{Value, json};
pub use simulator::{Behaviour, Event, Proxy, Simulator};
pub use stream::Stream;
pub use world::{Tenant, World};

/// Generous, because it only decides how long a broken build takes to fail.
const PATIENCE: Duration = Duration::from_secs(60);

/// Reads until `read` gives `expected`.
pub async fn eventually<T: PartialEq + Debug>(expected: T, read: impl AsyncFnMut() -> T) {
    within(PATIENCE, expected, read).await;
}

pub async fn within<T: PartialEq + Debug>(
    limit: Duration,
    expected: T,
    mut read: impl AsyncFnMut() -> T,
) {
    let started = Instant::now();
    loop {
        let seen = read().await;
        if seen == expected || started.elapsed() > limit {
            return assert_eq!(seen, expected, "after {limit:?}");
        }
        pause(20).await;
    }
}

pub async fn pause(millis: u64) {
    tokio::time::sleep(Duration::from_millis(millis)).await;
}

pub fn in_seconds(seconds: u64) -> String {
    (domain::Time::now() + Duration::from_secs(seconds)).to_string()
}

/// An email to a guest.
pub fn email(to: &str) -> Value {
    json!({"to": {"email": to}, "content": {"email": {"subject": "Hello", "text": "Hello there"}}})
}

/// An email to a known recipient.
pub fn email_in(category: &str, to: &str) -> Value {
    email("").with(json!({"to": to, "category": category}))
}

/// Quiet hours, in UTC, that began an hour ago and end in about two.
pub fn quiet_now() -> Value {
    let clock = |hours: u64| in_seconds(hours * 3600)[11..16].to_owned();
    json!({"from": clock(23), "to": clock(2)})
}

/// The path of the first link in `text` that starts so.
pub fn link_in(text: &str, start: &str) -> String {
    let rest = &text[text.find(start).unwrap_or_else(|| panic!("no {start} in {text}"))..];
    rest.split([' ', '\n', '>', '"']).next().unwrap().to_owned()
}

/// One email to each of `count` guests whose addresses start with `group`.
pub fn emails(group: &str, count: usize) -> Value {
    let guests: Vec<_> =
        (0..count).map(|n| json!({"email": format!("{group}{n}@example.test")})).collect();
    email("").with(json!({"to": guests}))
}

pub fn sms(to: &str) -> Value {
    json!({"to": {"phone": to}, "content": {"sms": {"text": "Hello there"}}})
}

/// One message that an email or SMS account of this kind carries.
pub fn message_for(kind: &str) -> Value {
    if ["twilio", "vonage"].contains(&kind) {
        sms("+447911123456")
    } else {
        email("a@example.test")
    }
}

pub trait Json {
    /// This object with some top-level fields added or replaced.
    fn with(self, fields: Value) -> Value;
    fn text(&self) -> &str;
    /// One field of each item in this list.
    fn each(&self, field: &str) -> Value;
}

impl Json for Value {
    fn with(mut self, fields: Value) -> Value {
        self.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        self
    }

    fn text(&self) -> &str {
        self.as_str().unwrap_or_else(|| panic!("{self} is not a string"))
    }

    fn each(&self, field: &str) -> Value {
        let items = self.as_array().unwrap_or_else(|| panic!("{self} is not a list"));
        items.iter().map(|item| item[field].clone()).collect()
    }
}

/// Waits for `count` messages, and checks that no delivery came twice.
pub async fn expect_each_once(provider: &Simulator, count: usize) {
    eventually(true, async || provider.received().len() >= count).await;
    let received = provider.received();
    let distinct: std::collections::HashSet<_> = received.iter().map(|m| &m.reference).collect();
    assert_eq!((received.len(), distinct.len()), (count, count));
}
