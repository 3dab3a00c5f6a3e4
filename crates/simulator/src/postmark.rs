//! Postmark's Email API, its search and its webhooks.

use serde_json::{Value, json};
use uuid::Uuid;

use crate::{
    Behaviour, Call, Event, Post, Received, SECRET, SENDER,
    http::{Api, Read, Reply, addresses, basic, items, json, text},
    keys::Identity,
    state::State,
};

pub const API: Api = Api { read, answer };

pub fn settings(identity: &Identity) -> Value {
    json!({
        "server_token": SECRET, "from": SENDER,
        "server_id": identity.number, "webhook_password": identity.secret,
    })
}

fn error(status: u16, code: u32, message: &str) -> Reply {
    json(status, json!({"ErrorCode": code, "Message": message}))
}

fn bad_token() -> Reply {
    error(401, 10, "The server token is not valid.")
}

fn read(_: &State, call: &Call) -> Read {
    if call.header("x-postmark-server-token") != SECRET {
        return Err(bad_token().into());
    }
    if ["accept", "content-type"].iter().any(|name| call.header(name) != "application/json") {
        return Err(error(422, 409, "JSON is required.").into());
    }
    let mail = call.json();
    let body = text(&mail["TextBody"]) + &text(&mail["HtmlBody"]);
    let mut to = addresses(&mail["To"]);
    if to.is_empty() || body.is_empty() || !text(&mail["From"]).contains('@') {
        return Err(error(422, 300, "A sender, a recipient and a body are required.").into());
    }
    let pairs = |list: &str, value: &str| -> Vec<_> {
        items(&mail[list]).map(|one| (text(&one["Name"]), text(&one[value]))).collect()
    };
    Ok(Received {
        subject: text(&mail["Subject"]),
        body,
        reference: mail["Metadata"]["tidings_delivery"].as_str().map(str::to_owned),
        headers: pairs("Headers", "Value").into_iter().collect(),
        copies: [to.split_off(1), addresses(&mail["Cc"]), addresses(&mail["Bcc"])].concat(),
        files: pairs("Attachments", "Content"),
        ..Received::new("postmark", Uuid::now_v7().to_string(), to.remove(0))
    })
}

fn answer(behaviour: Behaviour, message: &Received) -> Reply {
    match behaviour {
        Behaviour::Throttle => json(429, json!({"Message": "Too many requests."})),
        Behaviour::Fail => error(503, 100, "Try again later."),
        Behaviour::RejectMessage | Behaviour::Stopped => {
            error(422, 300, "This message is refused.")
        }
        Behaviour::RejectAddress => error(422, 406, "The recipient is inactive."),
        Behaviour::RefuseAccount => bad_token(),
        Behaviour::RefuseSender => error(422, 400, "The sender has no signature."),
        _ => json(
            200,
            json!({
                "To": message.to, "SubmittedAt": message.time().to_string(),
                "MessageID": message.provider_ref, "ErrorCode": 0, "Message": "OK",
            }),
        ),
    }
}

pub fn look_up(state: &State, call: &Call) -> Reply {
    if call.header("x-postmark-server-token") != SECRET {
        return bad_token();
    }
    let mut query = call.query();
    if !query.contains_key("count") || !query.contains_key("offset") {
        return error(422, 700, "A count and an offset are required.");
    }
    let wanted = query.remove("metadata_tidings_delivery");
    let found =
        state.records("postmark", |message| wanted.is_none() || message.reference == wanted);
    let messages = found.iter().map(|(message, _)| {
        json!({
            "MessageID": message.provider_ref, "Recipients": [message.to], "Status": "Sent",
            "ReceivedAt": message.time().to_string(),
            "Metadata": {"tidings_delivery": message.reference},
        })
    });
    json(200, json!({"TotalCount": found.len(), "Messages": messages.collect::<Vec<_>>()}))
}

pub fn callback(identity: &Identity, url: &str, message: &Received, event: Event) -> Post {
    // A retry is the same bytes, so the time cannot be the present one.
    let id = message.provider_ref.parse().ok().and_then(|id: Uuid| id.get_timestamp());
    let seconds = id.map_or(0, |made| made.to_unix().0.cast_signed());
    let at = jiff::Timestamp::from_second(seconds).unwrap_or_default().to_string();
    let returned = |record, kind, code, details| {
        json!({
            "RecordType": record, "Type": kind, "TypeCode": code, "Details": details,
            "Email": message.to, "BouncedAt": at, "ServerID": identity.number,
        })
    };
    let mut fields = match event {
        Event::Delivered => json!({
            "RecordType": "Delivery", "Recipient": message.to, "DeliveredAt": at,
            "ServerID": identity.number,
        }),
        Event::SoftBounce => returned("Bounce", "SoftBounce", 4096, "452 4.2.2 Full"),
        Event::HardBounce => returned("Bounce", "HardBounce", 1, "550 5.1.1 Unknown"),
        Event::Complaint => returned("SpamComplaint", "SpamComplaint", 100_001, ""),
        Event::Opened => json!({"RecordType": "Open", "Recipient": message.to, "ReceivedAt": at}),
    };
    fields["MessageID"] = json!(message.provider_ref);
    fields["Metadata"] = json!({"tidings_delivery": message.reference});
    Post::new(url, "application/json", fields.to_string())
        .with("authorization", basic("postmark", &identity.secret))
}
