//! Firebase Cloud Messaging's HTTP v1 API, and Google's token endpoint.

use aws_lc_rs::signature::{KeyPair, RSA_PKCS1_2048_8192_SHA256};
use serde_json::{Value, json};

use crate::{
    Behaviour, Call, Received,
    http::{Api, Read, Reply, json, text, with_header},
    keys::{Identity, RSA, fresh_id, read_jwt, seconds_until},
    push::{LARGEST_PAYLOAD, Push},
    state::State,
};

pub const API: Api = Api { read, answer };

fn project(identity: &Identity) -> String {
    format!("shop-{}", identity.name)
}

fn client_email(identity: &Identity) -> String {
    format!("tidings@{}.iam.test", project(identity))
}

pub fn settings(identity: &Identity) -> Value {
    let file = json!({
        "type": "service_account", "project_id": project(identity), "private_key": RSA.pem,
        "private_key_id": identity.name, "client_email": client_email(identity),
    });
    json!({"service_account": format!("{file:#}")})
}

pub fn grant(state: &State, call: &Call) -> Reply {
    let form = json!(call.form());
    let key = RSA.key.public_key().as_ref();
    let token = read_jwt(&text(&form["assertion"]), "RS256", &RSA_PKCS1_2048_8192_SHA256, key);
    let is_good = token.is_some_and(|(_, claims)| {
        claims["iss"] == client_email(&state.identity)
            && claims["aud"] == "https://oauth2.googleapis.com/token"
            && claims["scope"] == "https://www.googleapis.com/auth/firebase.messaging"
            && (1..=3600).contains(&seconds_until(&claims["exp"]))
    });
    if !is_good || form["grant_type"] != "urn:ietf:params:oauth:grant-type:jwt-bearer" {
        return json(400, json!({"error": "invalid_grant", "error_description": "Invalid JWT."}));
    }
    let token = format!("{}.{}", state.identity.secret, fresh_id());
    json(200, json!({"access_token": token, "expires_in": 3599, "token_type": "Bearer"}))
}

fn error(status: u16, code: Option<&str>, message: &str) -> Reply {
    let kind = "type.googleapis.com/google.firebase.fcm.v1.FcmError";
    let details = code.map(|code| json!({"@type": kind, "errorCode": code}));
    json(
        status,
        json!({"error": {"code": status, "message": message, "details": details.as_slice()}}),
    )
}

fn bad_token() -> Reply {
    error(401, None, "The access token is not valid.")
}

fn read(state: &State, call: &Call) -> Read {
    let project = format!("projects/{}", project(&state.identity));
    if !call.bearer().starts_with(&state.identity.secret) {
        return Err(bad_token().into());
    }
    if call.uri.path() != format!("/v1/{project}/messages:send") {
        return Err(error(403, None, "This is another project.").into());
    }
    let message = &call.json()["message"];
    let (alert, data) = (&message["notification"], &message["data"]);
    let is_text = data.as_object().is_none_or(|data| data.values().all(Value::is_string));
    let size = || json!({"notification": alert, "data": data}).to_string().len();
    let is_too_large = call.body.len() > LARGEST_PAYLOAD && size() > LARGEST_PAYLOAD;
    if !message["token"].is_string() || !is_text || is_too_large {
        return Err(error(400, Some("INVALID_ARGUMENT"), "The message is not valid.").into());
    }
    let collapse_id = &text(&message["android"]["notification"]["tag"]);
    let name = format!("{project}/messages/{}", fresh_id());
    let push = Push { payload: message, alert, data, collapse_id };
    Ok(push.received("fcm", name, text(&message["token"])))
}

fn answer(behaviour: Behaviour, message: &Received) -> Reply {
    let for_now = |status, code| {
        with_header(error(status, Some(code), "Try again later."), "retry-after", "1")
    };
    match behaviour {
        Behaviour::Throttle => for_now(429, "QUOTA_EXCEEDED"),
        Behaviour::Fail => for_now(503, "UNAVAILABLE"),
        Behaviour::RejectMessage | Behaviour::Stopped => {
            error(400, Some("INVALID_ARGUMENT"), "This message is refused.")
        }
        Behaviour::RejectAddress => error(404, Some("UNREGISTERED"), "The token is not known."),
        Behaviour::RefuseAccount => bad_token(),
        Behaviour::RefuseSender => {
            error(403, Some("SENDER_ID_MISMATCH"), "The token is another project's.")
        }
        _ => json(200, json!({"name": message.provider_ref})),
    }
}
