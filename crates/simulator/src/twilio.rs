//! Twilio's Messages API, its records and its signed callbacks.

use std::collections::BTreeMap;

use aws_lc_rs::hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY;
use base64::prelude::*;
use serde_json::{Value, json};

use crate::{
    Behaviour, Call, Event, NUMBER, Post, Received, SECRET,
    http::{Api, Read, Reply, json},
    keys::{Identity, fresh_id, mac},
    segments,
    state::State,
};

pub const PATH: &str = "/2010-04-01/Accounts/";
pub const API: Api = Api { read, answer };
const SEGMENT_PRICE: f64 = 0.0079;

fn account_sid(identity: &Identity) -> String {
    format!("AC{:032x}", identity.number)
}

pub fn settings(identity: &Identity) -> Value {
    json!({"account_sid": account_sid(identity), "auth_token": identity.secret, "from": NUMBER})
}

fn error(status: u16, code: u32, message: &str) -> Reply {
    json(status, json!({"code": code, "message": message, "status": status}))
}

fn bad_credentials() -> Reply {
    error(401, 20003, "The credentials are not valid.")
}

/// The rest of the path, for a call to our own account with its credentials.
fn resource<'a>(identity: &Identity, call: &'a Call) -> Option<&'a str> {
    let sid = account_sid(identity);
    let rest = call.uri.path().strip_prefix(PATH)?.strip_prefix(&sid)?;
    (call.is_from(&sid, &identity.secret) || call.is_from(&sid, SECRET)).then_some(rest)
}

fn read(state: &State, call: &Call) -> Read {
    resource(&state.identity, call).ok_or_else(bad_credentials)?;
    let mut form = call.form();
    if !form.contains_key("From") && !form.contains_key("MessagingServiceSid") {
        return Err(error(400, 21603, "A sender is required.").into());
    }
    let validity = form.get("ValidityPeriod").map(|seconds| seconds.parse().unwrap_or(0));
    if validity.is_some_and(|seconds| !(1..=36_000).contains(&seconds)) {
        return Err(error(400, 21626, "The validity period is out of range.").into());
    }
    let to = form.remove("To").filter(|number| number.starts_with('+'));
    let to = to.ok_or_else(|| error(400, 21211, "This is not a phone number."))?;
    let text = form.remove("Body").filter(|text| (1..=1600).contains(&text.chars().count()));
    let reference = form
        .get("StatusCallback")
        .and_then(|url| Some(url.split_once("?delivery=")?.1.split(['&', '#']).next()?.to_owned()));
    Ok(Received {
        body: text.ok_or_else(|| error(400, 21617, "A text has 1 to 1,600 characters."))?,
        reference,
        ..Received::new("twilio", format!("SM{}", fresh_id()), to)
    })
}

fn answer(behaviour: Behaviour, message: &Received) -> Reply {
    match behaviour {
        Behaviour::Throttle => error(429, 20429, "Too many requests."),
        Behaviour::Fail => error(503, 20503, "Try again later."),
        Behaviour::RejectMessage => error(400, 21617, "This message is refused."),
        Behaviour::RejectAddress => error(400, 21211, "This is not a phone number."),
        Behaviour::RefuseAccount => bad_credentials(),
        Behaviour::RefuseSender => error(400, 21606, "The sender is not this account's."),
        Behaviour::Stopped => error(400, 21610, "This number has unsubscribed."),
        _ => json(201, json!({"sid": message.provider_ref, "status": "queued", "price": null})),
    }
}

fn status(event: Event) -> Option<(&'static str, Option<u32>)> {
    match event {
        Event::Delivered => Some(("delivered", None)),
        Event::SoftBounce => Some(("undelivered", Some(30003))),
        Event::HardBounce => Some(("undelivered", Some(30006))),
        Event::Opened => Some(("read", None)),
        Event::Complaint => None,
    }
}

fn record((message, fate): &(Received, Option<Event>)) -> Value {
    let (status, code) = fate.and_then(status).unwrap_or(("sent", None));
    let segments = segments::count(&message.body);
    json!({
        "sid": message.provider_ref, "to": message.to, "from": NUMBER, "body": message.body,
        "status": status, "error_code": code, "num_segments": segments.to_string(),
        "date_created": message.time().strftime("%a, %d %b %Y %H:%M:%S +0000").to_string(),
        "price": format!("-{:.5}", SEGMENT_PRICE * segments as f64), "price_unit": "USD",
    })
}

pub fn look_up(state: &State, call: &Call) -> Reply {
    let Some(resource) = resource(&state.identity, call) else { return bad_credentials() };
    if resource == "/Messages.json" {
        let query = call.query();
        let found = state.records("twilio", |one| query.get("To").is_none_or(|to| *to == one.to));
        let size = query.get("PageSize").and_then(|size| size.parse().ok()).unwrap_or(50);
        let next = (found.len() > size).then(|| format!("{}?Page=1", call.uri.path()));
        let messages: Vec<_> = found.iter().take(size).map(record).collect();
        return json(200, json!({"messages": messages, "next_page_uri": next}));
    }
    let sid = resource.strip_prefix("/Messages/").and_then(|rest| rest.strip_suffix(".json"));
    match state.records("twilio", |one| Some(&*one.provider_ref) == sid).first() {
        Some(found) => json(200, record(found)),
        None => error(404, 20404, "There is no such message."),
    }
}

pub fn callback(identity: &Identity, url: &str, message: &Received, event: Event) -> Option<Post> {
    let (status, code) = status(event)?;
    let code = code.map(|code| code.to_string());
    let mut fields = vec![
        ("MessageSid", message.provider_ref.as_str()),
        ("MessageStatus", status),
        ("SmsStatus", status),
        ("From", NUMBER),
        ("To", &message.to),
    ];
    fields.extend(code.as_deref().map(|code| ("ErrorCode", code)));
    let query = message.reference.as_ref().map(|id| format!("?delivery={id}")).unwrap_or_default();
    Some(signed(identity, &format!("{url}{query}"), &fields))
}

pub fn inbound(identity: &Identity, url: &str, from: &str, text: &str) -> Post {
    let (sid, from) = (format!("SM{}", fresh_id()), format!("+{}", from.trim_start_matches('+')));
    let fields = [
        ("MessageSid", sid.as_str()),
        ("SmsStatus", "received"),
        ("From", &from),
        ("FromCity", ""),
        ("To", NUMBER),
        ("Body", text),
    ];
    signed(identity, url, &fields)
}

fn signed(identity: &Identity, url: &str, own: &[(&str, &str)]) -> Post {
    let sid = account_sid(identity);
    let mut fields = BTreeMap::from([("AccountSid", sid.as_str()), ("ApiVersion", "2010-04-01")]);
    fields.extend(own.iter().copied());
    let text = fields.iter().fold(url.to_owned(), |text, (name, value)| text + name + value);
    let signature = mac(HMAC_SHA1_FOR_LEGACY_USE_ONLY, &identity.secret, text);
    // In another order than the signed one, which the receiver has to find for itself.
    Post::form(url, fields.into_iter().rev())
        .with("x-twilio-signature", BASE64_STANDARD.encode(signature))
}
