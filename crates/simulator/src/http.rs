//! The server that the HTTP providers share. It is plain hyper, so that it can hang up.

use std::{collections::BTreeMap, io, sync::Arc};

use base64::prelude::*;
use http_body_util::{BodyExt, Full};
use hyper::{
    HeaderMap, Method, Request, Response, Uri, Version,
    body::{Bytes, Incoming},
    header::HeaderValue,
    server::conn::{http1, http2},
    service::service_fn,
};
use hyper_util::rt::{TokioExecutor, TokioIo};
use serde_json::Value;
use tokio::net::TcpStream;

use crate::{
    Behaviour, Received, apns, fcm, postmark, resend, sendgrid, ses, sns, state::State, twilio,
    vonage, webpush,
};

pub type Reply = Response<Full<Bytes>>;
pub type Read = Result<Received, Box<Reply>>;

/// An HTTP request.
#[derive(Debug, Clone)]
pub struct Call {
    pub method: Method,
    pub uri: Uri,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Call {
    /// Empty if there is none.
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
    }

    pub fn query(&self) -> BTreeMap<String, String> {
        form_urlencoded::parse(self.uri.query().unwrap_or_default().as_bytes())
            .into_owned()
            .collect()
    }

    pub fn form(&self) -> BTreeMap<String, String> {
        form_urlencoded::parse(&self.body).into_owned().collect()
    }

    /// Null if it is not JSON.
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    pub(crate) fn bearer(&self) -> &str {
        let (scheme, token) = self.header("authorization").split_once(' ').unwrap_or_default();
        if scheme.eq_ignore_ascii_case("bearer") { token } else { "" }
    }

    pub(crate) fn is_from(&self, username: &str, password: &str) -> bool {
        self.header("authorization") == basic(username, password)
    }
}

pub fn basic(username: &str, password: &str) -> String {
    format!("Basic {}", BASE64_STANDARD.encode(format!("{username}:{password}")))
}

/// How a provider takes a message.
pub struct Api {
    /// Reads a call, or refuses it.
    pub read: fn(&State, &Call) -> Read,
    pub answer: fn(Behaviour, &Received) -> Reply,
}

pub async fn serve(socket: TcpStream, state: Arc<State>) {
    let service = service_fn(move |request| handle(state.clone(), request));
    let _ = http1::Builder::new().serve_connection(TokioIo::new(socket), service).await;
}

pub async fn serve_h2(socket: TcpStream, state: Arc<State>) {
    let service = service_fn(move |request| handle(state.clone(), request));
    let mut server = http2::Builder::new(TokioExecutor::new());
    let _ =
        server.max_concurrent_streams(1000).serve_connection(TokioIo::new(socket), service).await;
}

async fn handle(state: Arc<State>, request: Request<Incoming>) -> io::Result<Reply> {
    let (head, body) = request.into_parts();
    let body = body.collect().await.map_err(io::Error::other)?.to_bytes();
    let call = Call { method: head.method, uri: head.uri, headers: head.headers, body };
    if state.keeps_records() {
        state.requests.lock().push(call.clone());
    }
    let api = match call.uri.path() {
        _ if call.method == Method::GET => return Ok(get(&state, &call)),
        _ if call.method != Method::POST => return Ok(json(405, Value::Null)),
        "/v3/mail/send" => sendgrid::API,
        "/v2/email/outbound-emails" => ses::API,
        "/email" => postmark::API,
        "/emails" => resend::API,
        "/sms/json" => vonage::API,
        "/token" => return Ok(fcm::grant(&state, &call)),
        path if path.starts_with(twilio::PATH) && path.ends_with("/Messages.json") => twilio::API,
        path if path.starts_with("/v1/projects/") && path.ends_with("/messages:send") => fcm::API,
        path if path.starts_with(apns::PATH) && head.version == Version::HTTP_2 => apns::API,
        path if path.starts_with(webpush::PATH) => webpush::API,
        _ => return Ok(json(404, Value::Null)),
    };
    let mut message = match (api.read)(&state, &call) {
        Ok(message) => message,
        Err(refusal) => return Ok(*refusal),
    };
    let behaviour = state.script.lock().behaviour_for(&message.to, message.at);
    let is_new = behaviour.takes_the_message() && !resend::is_repeat(&state, &call, &mut message);
    let reply = (api.answer)(behaviour, &message);
    drop(call);
    if is_new {
        state.take(message);
    }
    behaviour.delay().await;
    if behaviour == Behaviour::HangUp {
        return Err(io::ErrorKind::ConnectionAborted.into());
    }
    Ok(reply)
}

fn get(state: &State, call: &Call) -> Reply {
    match call.uri.path() {
        "/v3/messages" => sendgrid::look_up(state, call),
        "/messages/outbound" => postmark::look_up(state, call),
        "/v2/reports/records" => vonage::look_up(state, call),
        path if path.starts_with(twilio::PATH) => twilio::look_up(state, call),
        _ => sns::get(&state.identity, call),
    }
}

pub fn json(status: u16, body: Value) -> Reply {
    with_header(plain(status, body.to_string()), "content-type", "application/json")
}

pub fn plain(status: u16, body: impl Into<Bytes>) -> Reply {
    Response::builder().status(status).body(Full::new(body.into())).expect("a valid status")
}

pub fn with_header(mut reply: Reply, name: &'static str, value: &str) -> Reply {
    reply.headers_mut().insert(name, HeaderValue::from_str(value).expect("a valid header"));
    reply
}

/// Empty if it is not a string.
pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

/// Empty if it is not a list.
pub fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// The addresses, without their names, in a list or in one line with commas.
pub fn addresses(value: &Value) -> Vec<String> {
    let lines = value.as_str().into_iter().chain(items(value).filter_map(Value::as_str));
    let mut found = Vec::new();
    for line in lines {
        let (mut bare, mut is_quoted, mut letters) = (String::new(), false, line.chars());
        while let Some(letter) = letters.next() {
            match letter {
                '"' => is_quoted = !is_quoted,
                '\\' if is_quoted => _ = letters.next(),
                _ if is_quoted => {}
                _ => bare.push(letter),
            }
        }
        let inner = bare.split(',').filter_map(|one| one.rsplit('<').next());
        found.extend(inner.map(|one| one.trim().trim_end_matches('>').to_owned()));
    }
    found
}
