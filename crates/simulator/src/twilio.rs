//! Twilio's Messages API.

use std::{collections::HashMap, time::Instant};

use base64::prelude::*;
use serde_json::json;
use uuid::Uuid;

use crate::{
    Behaviour, Received, SECRET, USERNAME,
    http::{Api, Reply, json},
};

pub const API: Api = Api { read, answer };

pub fn serves(path: &str) -> bool {
    let account = path.strip_prefix("/2010-04-01/Accounts/");
    account.and_then(|rest| rest.strip_suffix("/Messages.json")) == Some(USERNAME)
}

fn error(status: u16, code: u32, message: &str) -> Reply {
    json(status, json!({"code": code, "message": message, "status": status}))
}

fn read(authorization: &str, body: &[u8]) -> Result<Received, Box<Reply>> {
    if authorization != format!("Basic {}", BASE64_STANDARD.encode(format!("{USERNAME}:{SECRET}")))
    {
        return Err(error(401, 20003, "The credentials are not valid.").into());
    }
    let mut form: HashMap<String, String> = form_urlencoded::parse(body).into_owned().collect();
    if !form.contains_key("From") && !form.contains_key("MessagingServiceSid") {
        return Err(error(400, 21603, "A sender is required.").into());
    }
    let validity = form.get("ValidityPeriod").map(|seconds| seconds.parse().unwrap_or(0));
    if validity.is_some_and(|seconds| !(1..=36_000).contains(&seconds)) {
        return Err(error(400, 21626, "The validity period is out of range.").into());
    }
    let to = form.remove("To").filter(|number| number.starts_with('+'));
    let text = form.remove("Body").filter(|text| (1..=1600).contains(&text.chars().count()));
    Ok(Received {
        at: Instant::now(),
        headers: Default::default(),
        copies: Vec::new(),
        files: Vec::new(),
        to: to.ok_or_else(|| answer(Behaviour::RejectAddress))?,
        subject: String::new(),
        body: text.ok_or_else(|| answer(Behaviour::RejectMessage))?,
        reference: None,
    })
}

fn answer(behaviour: Behaviour) -> Reply {
    match behaviour {
        Behaviour::Throttle => error(429, 20429, "Too many requests."),
        Behaviour::Fail => error(503, 20503, "Try again later."),
        Behaviour::RejectMessage => error(400, 21617, "This message is refused."),
        Behaviour::RejectAddress => error(400, 21211, "This is not a phone number."),
        _ => {
            json(201, json!({"sid": format!("SM{}", Uuid::now_v7().simple()), "status": "queued"}))
        }
    }
}
