//! The SNS topic that carries SES's events. Its messages name Amazon's host, as real ones do, and
//! an account's `base_url` brings the fetches here.

use std::collections::BTreeMap;

use aws_lc_rs::{rand::SystemRandom, signature::RSA_PKCS1_SHA256};
use base64::prelude::*;
use jiff::Timestamp;
use serde_json::json;

use crate::{
    Call, Post,
    http::{Reply, plain},
    keys::{Identity, RSA, fresh_id},
};

pub const REGION: &str = "eu-west-1";
const CERTIFICATE: &str = "/SimpleNotificationService-simulated.pem";

pub fn topic(identity: &Identity) -> String {
    format!("arn:aws:sns:{REGION}:{:012}:tidings", identity.number)
}

fn address(path: &str) -> String {
    format!("https://sns.{REGION}.amazonaws.com{path}")
}

pub fn get(identity: &Identity, call: &Call) -> Reply {
    match call.uri.path() {
        CERTIFICATE => plain(200, RSA.certificate.clone()),
        "/" if call.query().get("Token") == Some(&identity.name) => {
            plain(200, "<ConfirmSubscriptionResponse/>")
        }
        _ => plain(404, ""),
    }
}

pub fn notification(identity: &Identity, url: &str, id: &str, text: &str, at: Timestamp) -> Post {
    signed(identity, url, "Notification", at, &[("MessageId", id), ("Message", text)])
}

pub fn confirmation(identity: &Identity, url: &str) -> Post {
    let (topic, token) = (topic(identity), &identity.name);
    let link = address(&format!("/?Action=ConfirmSubscription&TopicArn={topic}&Token={token}"));
    let id = fresh_id();
    let fields = [
        ("MessageId", id.as_str()),
        ("Message", "Visit the SubscribeURL to subscribe."),
        ("SubscribeURL", &link),
        ("Token", token),
    ];
    signed(identity, url, "SubscriptionConfirmation", Timestamp::now(), &fields)
}

fn signed(identity: &Identity, url: &str, kind: &str, at: Timestamp, own: &[(&str, &str)]) -> Post {
    let (topic, timestamp) = (topic(identity), format!("{at:.3}"));
    let mut fields =
        BTreeMap::from([("Type", kind), ("TopicArn", &topic), ("Timestamp", &timestamp)]);
    fields.extend(own.iter().copied());
    let text: String = fields.iter().map(|(name, value)| format!("{name}\n{value}\n")).collect();
    let mut signature = vec![0; RSA.key.public_modulus_len()];
    let signing =
        RSA.key.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), text.as_bytes(), &mut signature);
    signing.expect("a key");

    let mut envelope = json!(fields);
    envelope["SignatureVersion"] = json!("2");
    envelope["Signature"] = json!(BASE64_STANDARD.encode(signature));
    envelope["SigningCertURL"] = json!(address(CERTIFICATE));
    Post::new(url, "text/plain; charset=UTF-8", envelope.to_string())
        .with("x-amz-sns-message-type", kind)
}
