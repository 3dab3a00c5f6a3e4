//! The Apple Push Notification service.

use serde_json::{Value, json};
use uuid::Uuid;

use crate::{
    Behaviour, Call, Received,
    http::{Api, Read, Reply, json, plain, with_header},
    keys::{Identity, seconds_until},
    push::{LARGEST_PAYLOAD, Push},
    state::State,
};

pub const PATH: &str = "/3/device/";
pub const API: Api = Api { read, answer };
const TOPIC: &str = "test.shop.app";

fn id(identity: &Identity, start: &str) -> String {
    format!("{start}{}", identity.name.to_uppercase())
}

pub fn settings(identity: &Identity) -> Value {
    json!({
        "team_id": id(identity, "TM"), "key_id": id(identity, "KY"),
        "private_key": identity.p256_pem(), "topic": TOPIC,
    })
}

fn error(status: u16, reason: &str) -> Reply {
    json(status, json!({"reason": reason}))
}

fn read(state: &State, call: &Call) -> Read {
    let identity = &state.identity;
    let token = identity.read_es256(call.bearer()).filter(|(header, claims)| {
        header["kid"] == id(identity, "KY") && claims["iss"] == id(identity, "TM")
    });
    let (_, claims) = token.ok_or_else(|| error(403, "InvalidProviderToken"))?;
    let (payload, collapse_id) = (call.json(), call.header("apns-collapse-id"));
    let faults = [
        (seconds_until(&claims["iat"]).abs() > 3600, 403, "ExpiredProviderToken"),
        (call.header("apns-topic") != TOPIC, 400, "TopicDisallowed"),
        (call.header("apns-push-type") != "alert", 400, "InvalidPushType"),
        (call.header("apns-expiration").parse::<u32>().is_err(), 400, "BadExpirationDate"),
        (collapse_id.len() > 64, 400, "BadCollapseId"),
        (call.body.len() > LARGEST_PAYLOAD, 413, "PayloadTooLarge"),
        (!payload["aps"].is_object(), 400, "PayloadEmpty"),
    ];
    if let Some((_, status, reason)) = faults.into_iter().find(|fault| fault.0) {
        return Err(error(status, reason).into());
    }
    let push =
        Push { payload: &payload, alert: &payload["aps"]["alert"], data: &payload, collapse_id };
    Ok(push.received("apns", Uuid::now_v7().to_string(), call.uri.path()[PATH.len()..].to_owned()))
}

fn answer(behaviour: Behaviour, message: &Received) -> Reply {
    match behaviour {
        // The only limit that Apple has on messages is one for each device.
        Behaviour::Throttle => error(429, "TooManyRequests"),
        Behaviour::Fail => error(503, "ServiceUnavailable"),
        Behaviour::RejectMessage | Behaviour::Stopped => error(413, "PayloadTooLarge"),
        Behaviour::RejectAddress => error(410, "Unregistered"),
        Behaviour::RefuseAccount => error(403, "InvalidProviderToken"),
        Behaviour::RefuseSender => error(400, "TopicDisallowed"),
        _ => with_header(plain(200, ""), "apns-id", &message.provider_ref),
    }
}
