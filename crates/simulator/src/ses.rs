//! Amazon SES's v2 API, and the events that it publishes.

use aws_lc_rs::hmac::HMAC_SHA256;
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::{
    Behaviour, Call, Event, Post, Received, SECRET, SENDER,
    http::{Api, Read, Reply, addresses, items, json, text, with_header},
    keys::{Identity, fresh_id, mac, sha256},
    sns::{self, REGION},
    state::State,
};

pub const API: Api = Api { read, answer };
const KEY_ID: &str = "SIMULATEDACCESSKEYID";

pub fn settings(identity: &Identity) -> Value {
    json!({
        "region": REGION, "access_key_id": KEY_ID, "secret_access_key": SECRET, "from": SENDER,
        "configuration_set": "tidings", "topic_arn": sns::topic(identity),
    })
}

fn error(status: u16, name: &str, message: &str) -> Reply {
    let name = format!("{name}:http://internal.amazon.test/");
    with_header(json(status, json!({"message": message})), "x-amzn-errortype", &name)
}

fn bad_signature() -> Reply {
    error(403, "InvalidSignatureException", "The signature does not match.")
}

/// The `Authorization` header that a recent call should have, given the headers it chose to sign.
fn expected_authorization(call: &Call) -> Option<String> {
    let moment = call.header("x-amz-date");
    let signed_at = Timestamp::strptime("%Y%m%dT%H%M%S%z", moment.replace('Z', "+0000")).ok()?;
    let names = call.header("authorization").split_once("SignedHeaders=")?.1.split_once(',')?.0;
    if (Timestamp::now().as_second() - signed_at.as_second()).abs() > 300
        || !names.split(';').any(|name| name == "host")
    {
        return None;
    }
    let mut lines = vec![call.method.to_string(), call.uri.path().to_owned(), String::new()];
    lines.extend(names.split(';').map(|name| format!("{name}:{}", call.header(name))));
    lines.extend([String::new(), names.to_owned(), hex::encode(sha256(&call.body))]);

    let day = &moment[..8];
    let scope = format!("{day}/{REGION}/ses/aws4_request");
    let mut key = mac(HMAC_SHA256, format!("AWS4{SECRET}"), day);
    for step in [REGION, "ses", "aws4_request"] {
        key = mac(HMAC_SHA256, key, step);
    }
    let signed = ["AWS4-HMAC-SHA256", moment, &scope, &hex::encode(sha256(lines.join("\n")))];
    let signature = hex::encode(mac(HMAC_SHA256, key, signed.join("\n")));
    Some(format!(
        "AWS4-HMAC-SHA256 Credential={KEY_ID}/{scope}, SignedHeaders={names}, Signature={signature}"
    ))
}

fn read(_: &State, call: &Call) -> Read {
    if expected_authorization(call).as_deref() != Some(call.header("authorization")) {
        return Err(bad_signature().into());
    }
    let mail = call.json();
    let (people, content) = (&mail["Destination"], &mail["Content"]["Simple"]);
    let subject = text(&content["Subject"]["Data"]);
    let is_ascii = people.to_string().is_ascii() && mail["FromEmailAddress"].to_string().is_ascii();
    let to = addresses(&people["ToAddresses"]).pop().filter(|_| is_ascii && !subject.is_empty());
    let to = to.ok_or_else(|| {
        error(400, "BadRequestException", "A subject and addresses in ASCII are required.")
    })?;
    let pairs = |list: &Value, name: &str, value: &str| -> Vec<_> {
        items(list).map(|one| (text(&one[name]), text(&one[value]))).collect()
    };
    Ok(Received {
        subject,
        body: ["Text", "Html"].map(|part| text(&content["Body"][part]["Data"])).concat(),
        reference: mail["EmailTags"][0]["Value"].as_str().map(str::to_owned),
        headers: pairs(&content["Headers"], "Name", "Value").into_iter().collect(),
        copies: ["CcAddresses", "BccAddresses"].map(|list| addresses(&people[list])).concat(),
        files: pairs(&content["Attachments"], "FileName", "RawContent"),
        ..Received::new("ses", fresh_id(), to)
    })
}

fn answer(behaviour: Behaviour, message: &Received) -> Reply {
    match behaviour {
        Behaviour::Throttle => error(429, "TooManyRequestsException", "The rate is too high."),
        Behaviour::Fail => error(503, "ServiceUnavailable", "Try again later."),
        Behaviour::RejectMessage | Behaviour::Stopped => {
            // What the sandbox says of a recipient, which is easy to take for a word on the sender.
            error(400, "MessageRejected", &format!("Email address is not verified: {}", message.to))
        }
        Behaviour::RefuseAccount => bad_signature(),
        Behaviour::RefuseSender => {
            error(400, "MessageRejected", "Email address is not verified: hello@shop.test")
        }
        _ => json(200, json!({"MessageId": message.provider_ref})),
    }
}

pub fn callback(
    identity: &Identity,
    url: &str,
    message: &Received,
    event: Event,
    at: Timestamp,
) -> Post {
    let bounce = |kind, cause, status, words| {
        let person = json!({"emailAddress": message.to, "status": status, "diagnosticCode": words});
        (
            "Bounce",
            json!({"bounceType": kind, "bounceSubType": cause, "bouncedRecipients": [person]}),
        )
    };
    let (kind, mut section) = match event {
        Event::Delivered => ("Delivery", json!({"recipients": [message.to]})),
        Event::SoftBounce => bounce("Transient", "MailboxFull", "4.2.2", "smtp; 452 4.2.2 Full"),
        Event::HardBounce => bounce("Permanent", "General", "5.1.1", "smtp; 550 5.1.1 Unknown"),
        Event::Complaint => {
            ("Complaint", json!({"complainedRecipients": [{"emailAddress": message.to}]}))
        }
        Event::Opened => ("Open", json!({})),
    };
    section["timestamp"] = json!(format!("{at:.3}"));
    let published = json!({
        "eventType": kind,
        kind.to_lowercase(): section,
        "mail": {
            "messageId": message.provider_ref, "destination": [message.to],
            "tags": {"tidings_delivery": message.reference.as_slice()},
        },
    });
    sns::notification(identity, url, &event.id(message), &published.to_string(), at)
}
