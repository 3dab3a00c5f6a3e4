//! Writes down what the adapters sent and believed, for `scripts/check-adapters` to give to the
//! vendors' own libraries.

use std::{collections::BTreeMap, fs};

use base64::prelude::*;
use domain::{Channel, Message};
use serde_json::{Value, json};
use simulator::{Call, Event, Post};

use crate::harness::*;

fn request(call: &Call) -> Value {
    let names = call.headers.keys().map(|name| name.as_str());
    let headers: BTreeMap<_, _> = names.map(|name| (name, call.header(name))).collect();
    let url = format!("http://{}{}", call.header("host"), call.uri.path_and_query().unwrap());
    json!({"url": url, "headers": headers, "body": BASE64_STANDARD.encode(&call.body)})
}

fn post(post: &Post) -> Value {
    let headers: BTreeMap<_, _> = post.headers.iter().cloned().collect();
    json!({"url": post.url, "headers": headers, "body": BASE64_STANDARD.encode(&post.body)})
}

async fn sample(kind: &str) -> Value {
    let rig = Rig::full(kind).await;
    let message = rig.sent().await;
    let mut posts = Vec::new();
    posts.extend(rig.kind.traits.has_callbacks.then(|| rig.post(&message, Event::HardBounce)));
    posts.extend((kind == "ses").then(|| rig.sim.subscription(CALLBACK_URL)));
    if rig.kind.channel == Channel::Sms {
        posts.push(rig.sim.inbound(kind, CALLBACK_URL, &rig.address, "Fish & chips = £5+"));
    }
    for post in &posts {
        assert_eq!(rig.hear(post).await.err(), None, "{kind}");
    }
    let found = rig.provider.look_up(rig.sought(delivery_of(&message))).await.unwrap();
    assert_eq!(found.len(), usize::from(rig.kind.traits.has_lookup), "{kind}");

    let (settings, requests) = (rig.sim.account(kind)["settings"].take(), rig.sim.requests());
    let mut sample = json!({
        "settings": settings,
        "requests": requests.iter().map(request).collect::<Value>(),
        "posts": posts.iter().map(post).collect::<Value>(),
    });
    match kind {
        "webpush" => sample["device"] = rig.sim.device("web", "phone"),
        "ses" => sample["certificate"] = rig.sim.sns_certificate().into(),
        _ => {}
    }
    sample
}

async fn signed_letter(algorithm: &'static rcgen::SignatureAlgorithm, text: Option<&str>) -> Value {
    let mut rig = Rig::full("smtp").await;
    if let (Message::Email(email), Some(text)) = (&mut rig.message, text) {
        (email.text, email.html, rig.files) = (Some(text.into()), None, vec![]);
    }
    let key = rcgen::KeyPair::generate_for(algorithm).unwrap().serialize_pem();
    rig.change(json!({"dkim_private_key": key, "dkim_selector": "mail"})).await;
    json!({"key": key, "message": rig.sent().await.body})
}

#[tokio::test]
async fn samples_are_written_of_messages_and_callbacks_that_were_accepted() {
    let awkward = ".A dot first\nA space last \n\nThank you.\n\n\n";
    let mut samples = json!({"dkim": {
        "RSA with files": signed_letter(&rcgen::PKCS_RSA_SHA256, None).await,
        "Ed25519 with blank lines": signed_letter(&rcgen::PKCS_ED25519, Some(awkward)).await,
    }});
    for kind in kinds(|kind| kind.name != "smtp") {
        samples[kind] = sample(kind).await;
    }
    let path = concat!(env!("CARGO_TARGET_TMPDIR"), "/adapter-samples.json");
    fs::write(path, samples.to_string()).unwrap();
}
