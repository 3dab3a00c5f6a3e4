//! SendGrid's v3 Mail Send API.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::{Instant, UNIX_EPOCH},
};

use hyper::Response;
use serde::Deserialize;
use serde_json::json;
use uuid::Uuid;

use crate::{
    Behaviour, Received, SECRET,
    http::{Api, Reply, json},
};

pub const PATH: &str = "/v3/mail/send";
pub const API: Api = Api { read, answer };

#[derive(Deserialize)]
struct Mail {
    personalizations: (Personalization,),
    from: Address,
    subject: String,
    content: Vec<Part>,
    #[serde(default)]
    headers: BTreeMap<String, String>,
    #[serde(default)]
    attachments: Vec<Attachment>,
}

#[derive(Deserialize)]
struct Attachment {
    filename: String,
    content: String,
}

#[derive(Deserialize)]
struct Personalization {
    to: (Address,),
    #[serde(default)]
    cc: Vec<Address>,
    #[serde(default)]
    bcc: Vec<Address>,
    #[serde(default)]
    custom_args: BTreeMap<String, String>,
}

#[derive(Deserialize)]
struct Address {
    email: String,
}

#[derive(Deserialize)]
struct Part {
    r#type: String,
    value: String,
}

fn error(status: u16, message: &str) -> Reply {
    json(status, json!({"errors": [{"message": message, "field": null, "help": null}]}))
}

fn read(authorization: &str, body: &[u8]) -> Result<Received, Box<Reply>> {
    if authorization.strip_prefix("Bearer ") != Some(SECRET) {
        return Err(error(401, "The key is not valid.").into());
    }
    let mail: Mail = serde_json::from_slice(body).map_err(|e| error(400, &e.to_string()))?;
    let plain_comes_late = mail.content.iter().skip(1).any(|part| part.r#type == "text/plain");
    let has_empty_part = mail.content.iter().any(|part| part.value.is_empty());
    if mail.content.is_empty() || has_empty_part || plain_comes_late {
        return Err(error(400, "Content needs parts that are not empty, plain text first.").into());
    }
    if mail.subject.is_empty() || !mail.from.email.contains('@') {
        return Err(error(400, "A subject and a sender are required.").into());
    }
    let (Personalization { to: (to,), cc, bcc, custom_args },) = mail.personalizations;
    let copies: Vec<_> = cc.into_iter().chain(bcc).map(|copy| copy.email).collect();
    let distinct: BTreeSet<_> =
        copies.iter().chain([&to.email]).map(|email| email.to_lowercase()).collect();
    if distinct.len() <= copies.len() {
        return Err(error(400, "An address is given twice among to, cc and bcc.").into());
    }
    Ok(Received {
        at: Instant::now(),
        to: to.email,
        subject: mail.subject,
        headers: mail.headers,
        copies,
        files: mail.attachments.into_iter().map(|file| (file.filename, file.content)).collect(),
        body: mail.content.into_iter().map(|part| part.value).collect(),
        reference: custom_args.into_values().next(),
    })
}

fn answer(behaviour: Behaviour) -> Reply {
    match behaviour {
        Behaviour::Throttle => {
            let mut reply = error(429, "Too many requests.");
            let reset = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() + 1;
            reply.headers_mut().insert("x-ratelimit-reset", reset.into());
            reply
        }
        Behaviour::Fail => error(503, "Try again later."),
        Behaviour::RejectMessage => error(400, "This message is refused."),
        // SendGrid reports a dead address later, by callback.
        _ => Response::builder()
            .status(202)
            .header("x-message-id", Uuid::now_v7().simple().to_string())
            .body("".into())
            .expect("a valid reply"),
    }
}
