//! Vonage's SMS API, its Reports API and its signed callbacks.

use std::collections::BTreeMap;

use aws_lc_rs::hmac::HMAC_SHA256;
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::{
    Behaviour, Call, Event, NUMBER, Post, Received, SECRET,
    http::{Api, Read, Reply, json, plain},
    keys::{Identity, fresh_id, mac},
    segments,
    state::State,
};

pub const API: Api = Api { read, answer };
const SEGMENT_PRICE: &str = "0.03330000";

pub fn settings(identity: &Identity) -> Value {
    json!({
        "api_key": identity.name, "api_secret": SECRET, "from": NUMBER,
        "signature_secret": identity.secret, "signature_method": "sha256",
    })
}

fn error(status: &str, words: &str) -> Reply {
    json(200, json!({"message-count": "1", "messages": [{"status": status, "error-text": words}]}))
}

fn read(state: &State, call: &Call) -> Read {
    let form = call.form();
    let field = |name| form.get(name).map_or("", String::as_str);
    if field("api_key") != state.identity.name || field("api_secret") != SECRET {
        return Err(error("4", "Bad credentials").into());
    }
    let lives = form.get("ttl").map(|millis| millis.parse().unwrap_or(0));
    if field("from").is_empty()
        || field("to").is_empty()
        || !field("to").bytes().all(|byte| byte.is_ascii_digit())
        || field("client-ref").len() > 40
        || lives.is_some_and(|millis| !(20_000..=604_800_000).contains(&millis))
    {
        return Err(error("3", "A parameter is not valid").into());
    }
    // Unless it is called Unicode, what the GSM alphabet lacks is lost.
    let arrives =
        |letter: char| field("type") == "unicode" || segments::fits_gsm(&letter.to_string());
    Ok(Received {
        body: field("text").chars().map(|c| if arrives(c) { c } else { '?' }).collect(),
        reference: form.get("client-ref").cloned(),
        ..Received::new("vonage", fresh_id(), format!("+{}", field("to")))
    })
}

/// The message under each of its segments' ids, the first of which is its own.
pub fn segments(message: &Received) -> Vec<Received> {
    let later = (1..segments::count(&message.body)).map(|index| Received {
        provider_ref: format!("{}{index:02}", message.provider_ref),
        ..message.clone()
    });
    [message.clone()].into_iter().chain(later).collect()
}

fn answer(behaviour: Behaviour, message: &Received) -> Reply {
    let taken = |segment: &Received| {
        json!({
            "to": segment.to[1..], "message-id": segment.provider_ref, "status": "0",
            "message-price": SEGMENT_PRICE,
        })
    };
    match behaviour {
        Behaviour::Throttle => error("1", "Throttled"),
        Behaviour::Fail => plain(503, "Try again later."),
        Behaviour::RejectMessage | Behaviour::Stopped => error("6", "This message is refused"),
        Behaviour::RejectAddress => error("33", "The number is deactivated"),
        Behaviour::RefuseAccount => error("4", "Bad credentials"),
        Behaviour::RefuseSender => error("15", "The sender is not this account's"),
        _ => {
            let messages: Vec<_> = segments(message).iter().map(taken).collect();
            json(200, json!({"message-count": messages.len().to_string(), "messages": messages}))
        }
    }
}

fn status(event: Event) -> Option<(&'static str, &'static str)> {
    match event {
        Event::Delivered => Some(("delivered", "0")),
        Event::SoftBounce => Some(("failed", "2")),
        Event::HardBounce => Some(("failed", "3")),
        Event::Complaint | Event::Opened => None,
    }
}

pub fn look_up(state: &State, call: &Call) -> Reply {
    if !call.is_from(&state.identity.name, SECRET) {
        return json(401, json!({"title": "Unauthorized"}));
    }
    let query = call.query();
    let time = |name| query.get(name)?.parse::<Timestamp>().ok();
    let is_whole = ["account_id", "product", "direction"].iter().all(|&n| query.contains_key(n));
    let Some((start, end)) = time("date_start").zip(time("date_end")).filter(|_| is_whole) else {
        return json(422, json!({"title": "A parameter is missing"}));
    };
    let millis = start.as_millisecond()..=end.as_millisecond();
    let found = state.records("vonage", |one| millis.contains(&one.time().as_millisecond()));
    let records = found.iter().flat_map(|(message, fate)| {
        let (status, code) = fate.and_then(status).unwrap_or(("accepted", "0"));
        segments(message).into_iter().map(move |segment| {
            json!({
                "message_id": segment.provider_ref, "client_ref": segment.reference,
                "to": segment.to[1..], "status": status, "error_code": code,
                "total_price": SEGMENT_PRICE,
            })
        })
    });
    json(200, json!({"request_status": "SUCCESS", "records": records.collect::<Vec<_>>()}))
}

pub fn callback(
    identity: &Identity,
    url: &str,
    message: &Received,
    event: Event,
    at: Timestamp,
) -> Option<Post> {
    let (status, code) = status(event)?;
    let mut fields = vec![
        ("messageId", message.provider_ref.as_str()),
        ("msisdn", message.to.trim_start_matches('+')),
        ("status", status),
        ("err-code", code),
        ("price", SEGMENT_PRICE),
    ];
    fields.extend(message.reference.as_deref().map(|id| ("client-ref", id)));
    Some(signed(identity, url, &fields, at))
}

pub fn inbound(identity: &Identity, url: &str, from: &str, text: &str) -> Post {
    let (id, from) = (fresh_id(), from.trim_start_matches('+'));
    let fields = [("messageId", id.as_str()), ("msisdn", from), ("text", text), ("type", "text")];
    signed(identity, url, &fields, Timestamp::now())
}

fn signed(identity: &Identity, url: &str, own: &[(&str, &str)], at: Timestamp) -> Post {
    let (timestamp, nonce) = (at.as_second().to_string(), fresh_id());
    let mut fields = BTreeMap::from([
        ("api-key", identity.name.as_str()),
        ("to", &NUMBER[1..]),
        ("timestamp", &timestamp),
        ("nonce", &nonce),
    ]);
    fields.extend(own.iter().copied());
    let pairs =
        fields.iter().map(|(name, value)| format!("&{name}={}", value.replace(['&', '='], "_")));
    let signature =
        hex::encode_upper(mac(HMAC_SHA256, &identity.secret, pairs.collect::<String>()));
    Post::form(url, fields.into_iter().rev().chain([("sig", signature.as_str())]))
}
