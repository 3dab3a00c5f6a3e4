//! What providers post back, and the posting of it.

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use http_body_util::{BodyExt, Full};
use hyper::{Request, body::Bytes};
use hyper_util::{
    client::legacy::{Client, connect::HttpConnector},
    rt::TokioExecutor,
};
use jiff::Timestamp;
use tokio::sync::Semaphore;

use crate::{Received, postmark, reports, resend, sendgrid, ses, state::State, twilio, vonage};

const MOST_TRIES: u32 = 6;
const MOST_AT_ONCE: usize = 64;

/// What became of a message.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Event {
    Delivered,
    /// For SMS, undelivered.
    SoftBounce,
    /// For SMS, a landline or a dead number.
    HardBounce,
    /// Not for SMS.
    Complaint,
    /// Not for SMTP or Vonage. Twilio says "read".
    Opened,
}

impl Event {
    /// The same each time that it is reported.
    pub(crate) fn id(self, message: &Received) -> String {
        format!("{}-{}", message.provider_ref, self as u8)
    }
}

#[derive(Debug, Clone)]
pub struct Post {
    pub url: String,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

type Poster = Client<HttpConnector, Full<Bytes>>;

fn poster() -> Poster {
    Client::builder(TokioExecutor::new()).build_http()
}

impl Post {
    pub(crate) fn new(url: &str, content_type: &str, body: impl Into<Vec<u8>>) -> Self {
        let post = Self { url: url.to_owned(), headers: Vec::new(), body: body.into() };
        post.with("content-type", content_type)
    }

    pub(crate) fn form<'a>(
        url: &str,
        fields: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Self {
        let body = form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
        Self::new(url, "application/x-www-form-urlencoded", body)
    }

    pub(crate) fn with(mut self, name: &str, value: impl ToString) -> Self {
        self.headers.push((name.to_owned(), value.to_string()));
        self
    }

    /// On a connection of its own. Gives the answer's status, or 0 if none came.
    pub async fn send(&self) -> u16 {
        self.send_by(&poster()).await.unwrap_or(0)
    }

    async fn send_by(&self, poster: &Poster) -> Option<u16> {
        let mut request = Request::post(&self.url);
        for (name, value) in &self.headers {
            request = request.header(name, value);
        }
        let request = request.body(self.body.clone().into()).expect("a valid request");
        let (head, body) = poster.request(request).await.ok()?.into_parts();
        let _ = body.collect().await;
        Some(head.status.as_u16())
    }
}

/// None if the provider has no such event.
pub fn post(
    state: &State,
    url: &str,
    events: &[(&Received, Event)],
    at: Timestamp,
) -> Option<Post> {
    let (identity, &(message, event)) = (&state.identity, events.first()?);
    let post = match message.kind {
        "sendgrid" => sendgrid::callback(identity, url, events, at),
        kind if events.len() > 1 => panic!("{kind} posts one event at a time"),
        "smtp" => reports::callback(identity, url, message, event)?,
        "ses" => ses::callback(identity, url, message, event, at),
        "postmark" => postmark::callback(identity, url, message, event),
        "resend" => resend::callback(identity, url, message, event, at),
        "twilio" => twilio::callback(identity, url, message, event)?,
        "vonage" => vonage::callback(identity, url, message, event, at)?,
        _ => return None,
    };
    events.iter().for_each(|(message, event)| state.note(message, *event));
    Some(post)
}

/// The callbacks that every message gets.
pub struct Plan {
    url: String,
    events: Vec<Event>,
    disorder: bool,
    poster: Poster,
    turns: Semaphore,
}

impl Plan {
    pub fn new(url: &str, events: Vec<Event>, disorder: bool) -> Self {
        let turns = Semaphore::new(MOST_AT_ONCE);
        Self { url: url.to_owned(), events, disorder, poster: poster(), turns }
    }

    /// As at a real provider, the first can overtake the answer to the send.
    pub async fn carry_out(self: Arc<Self>, state: Weak<State>, message: Received) {
        let _turn = self.turns.acquire().await;
        let parts =
            if message.kind == "vonage" { vonage::segments(&message) } else { vec![message] };
        let mut due: Vec<_> = self
            .events
            .iter()
            .flat_map(|&event| parts.iter().map(move |part| (part, event)))
            .collect();
        if self.disorder {
            due = due.repeat(2);
            fastrand::shuffle(&mut due);
        }
        for event in due {
            for tries in 0..MOST_TRIES {
                let make = |state: Arc<State>| post(&state, &self.url, &[event], Timestamp::now());
                let Some(post) = state.upgrade().and_then(make) else { break };
                if post.send_by(&self.poster).await.is_some_and(|status| status < 300) {
                    break;
                }
                tokio::time::sleep(Duration::from_millis(100 << tries)).await;
            }
        }
    }
}
