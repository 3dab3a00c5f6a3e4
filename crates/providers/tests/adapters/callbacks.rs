//! What every adapter that has callbacks believes, and what it refuses.

use std::{
    collections::BTreeSet,
    time::{Duration, SystemTime},
};

use base64::prelude::*;
use domain::{
    Channel, Time,
    receipt::Fact,
    time::{HOUR, MINUTE},
};
use serde_json::json;
use simulator::{Event, Post, Received};
use tidings_providers::Refused;

use crate::harness::*;

/// The setting that callbacks are verified with, and how old one may be if its time is signed.
fn proof(kind: &str) -> (&'static str, Option<Duration>) {
    match kind {
        "smtp" | "postmark" => ("webhook_password", None),
        "ses" => ("topic_arn", Some(65 * MINUTE)),
        "sendgrid" => ("webhook_public_key", Some(25 * HOUR)),
        "resend" => ("webhook_secret", Some(5 * MINUTE)),
        "twilio" => ("auth_token", None),
        "vonage" => ("signature_secret", Some(25 * HOUR)),
        _ => panic!("{kind} is missing from the contract"),
    }
}

fn with_callbacks() -> impl Iterator<Item = &'static str> {
    kinds(|kind| kind.traits.has_callbacks)
}

#[tokio::test]
async fn a_genuine_callback_names_its_delivery_and_keeps_its_key() {
    for kind in with_callbacks() {
        let rig = Rig::new(kind).await;
        let mut events = vec![
            (Event::Delivered, Fact::Delivered),
            (Event::SoftBounce, Fact::Undelivered),
            (Event::HardBounce, Fact::Bounced),
        ];
        if rig.kind.channel == Channel::Email {
            events.push((Event::Complaint, Fact::Complained));
            events.extend((kind != "smtp").then_some((Event::Opened, Fact::Opened)));
        }
        let mut keys = BTreeSet::new();
        for (event, fact) in events.repeat(2) {
            let message = rig.sent().await;
            let [receipt] = rig.receipts(&rig.post(&message, event)).await.try_into().unwrap();
            let [repeat] = rig.receipts(&rig.post(&message, event)).await.try_into().unwrap();

            assert_eq!(
                (receipt.fact, receipt.delivery),
                (fact, Some(delivery_of(&message))),
                "{kind}"
            );
            assert!(receipt.key == repeat.key && keys.insert(repeat.key), "{kind}: {receipt:?}");
            // A report by mail does not say what the relay called the message.
            assert_eq!(receipt.provider_ref, (kind != "smtp").then_some(message.provider_ref));
            assert!(receipt.address == Some(message.to) || event == Event::Opened, "{kind}");
        }
    }
}

#[tokio::test]
async fn two_events_of_one_message_have_different_keys() {
    for kind in with_callbacks() {
        let rig = Rig::new(kind).await;
        let message = rig.sent().await;
        let delivered = rig.receipts(&rig.post(&message, Event::Delivered)).await;
        let bounced = rig.receipts(&rig.post(&message, Event::HardBounce)).await;
        assert_ne!(delivered[0].key, bounced[0].key, "{kind}");
    }
}

#[tokio::test]
async fn a_forged_callback_is_refused() {
    for kind in with_callbacks() {
        let rig = Rig::new(kind).await;
        let genuine = rig.post(&rig.sent().await, Event::HardBounce);
        let mut forgeries = vec![Post { headers: vec![], body: b"{}".into(), ..genuine.clone() }];
        if proof(kind).0 == "webhook_password" {
            // Of "x:", "x:wrong" and nothing.
            forgeries.extend(["Basic eDo=", "Basic eDp3cm9uZw==", "Basic"].map(|value| Post {
                headers: vec![("authorization".into(), value.into())],
                ..genuine.clone()
            }));
        } else {
            forgeries.push(with_text_replaced(&genuine, &rig.address[1..], "447911000000"));
        }
        for forgery in forgeries {
            assert_eq!(rig.hear(&forgery).await.unwrap_err(), Refused::Forged, "{kind}");
        }
    }
}

#[tokio::test]
async fn a_callback_is_believed_for_as_long_as_its_provider_retries() {
    for (kind, oldest) in with_callbacks().filter_map(|kind| Some((kind, proof(kind).1?))) {
        let rig = Rig::new(kind).await;
        let (message, now) = (rig.sent().await, SystemTime::now());
        for (signed_at, refusal) in [
            (now - oldest + 2 * MINUTE, None),
            (now - oldest - MINUTE, Some(Refused::Stale)),
            (now + HOUR, Some(Refused::Stale)),
        ] {
            let post =
                rig.sim.callback_at(CALLBACK_URL, &[(&message, Event::Delivered)], signed_at);
            assert_eq!(rig.hear(&post).await.err(), refusal, "{kind}");
        }
    }
}

#[tokio::test]
async fn another_accounts_callback_is_refused_even_under_a_shared_secret() {
    for kind in with_callbacks() {
        let (mut ours, theirs) = (Rig::new(kind).await, Rig::new(kind).await);
        let post = theirs.post(&theirs.sent().await, Event::HardBounce);
        let refusal = if kind == "ses" { Refused::OtherAccount } else { Refused::Forged };
        assert_eq!(ours.hear(&post).await.unwrap_err(), refusal, "{kind}");
        assert!(ours.sim.requests().is_empty(), "{kind}");

        if ["postmark", "twilio", "vonage"].contains(&kind) {
            let secret = proof(kind).0;
            ours.change(json!({secret: theirs.sim.account(kind)["settings"][secret]})).await;
            assert_eq!(ours.hear(&post).await.unwrap_err(), Refused::OtherAccount, "{kind}");
        }
    }
}

#[tokio::test]
async fn an_account_without_a_key_believes_nothing() {
    for kind in with_callbacks().filter(|&kind| kind != "twilio") {
        let rig = Rig::with(kind, json!({proof(kind).0: null})).await;
        let post = rig.post(&rig.sent().await, Event::Delivered);
        assert_eq!(rig.hear(&post).await.unwrap_err(), Refused::NotSetUp, "{kind}");
    }
}

#[tokio::test]
async fn whatever_a_provider_writes_can_be_stored() {
    for kind in with_callbacks() {
        let rig = Rig::new(kind).await;
        let odd = format!("a\0b{}", "é".repeat(5000));
        let mut message = Received { to: odd.clone(), ..rig.sent().await };
        if kind != "resend" {
            // Resend's would not fit in its header.
            message.provider_ref = odd;
        }
        let [receipt] =
            rig.receipts(&rig.post(&message, Event::HardBounce)).await.try_into().unwrap();
        let texts = [Some(receipt.key), receipt.provider_ref, receipt.address, receipt.detail];
        for text in texts.into_iter().flatten() {
            assert!(!text.contains('\0') && text.chars().count() <= 500, "{kind}");
        }
    }
}

#[tokio::test]
async fn sns_confirms_our_own_subscription_and_fetches_its_certificate_once() {
    let (rig, other) = (Rig::new("ses").await, Rig::new("ses").await);
    let refusal = rig.hear(&other.sim.subscription(CALLBACK_URL)).await.unwrap_err();
    assert_eq!((refusal, rig.sim.requests().len()), (Refused::OtherAccount, 0));

    assert_eq!(rig.facts(&rig.sim.subscription(CALLBACK_URL)).await, []);
    assert_eq!(rig.facts(&rig.post(&rig.sent().await, Event::Opened)).await, [Fact::Opened]);

    let [certificate, confirmation, _send] = rig.sim.requests().try_into().unwrap();
    assert!(certificate.uri.path().ends_with(".pem"));
    assert_eq!(confirmation.query()["Action"], "ConfirmSubscription");
}

#[tokio::test]
async fn an_sns_certificate_comes_only_from_the_regions_own_host() {
    let rig = Rig::new("ses").await;
    let genuine = rig.post(&rig.sent().await, Event::Delivered);
    // The account's base_url would bring each of these to the simulator, were it fetched.
    for (from, to) in [
        ("https://sns", "http://sns"),
        ("sns.eu-west-1", "sns.us-east-1"),
        ("amazonaws.com/", "amazonaws.com.example.test/"),
        ("amazonaws.com/", "amazonaws.com@example.test/"),
        ("amazonaws.com/", "amazonaws.com:8443/"),
        (".pem", ".txt"),
        (".pem", "?.pem"),
    ] {
        let refusal = rig.hear(&with_text_replaced(&genuine, from, to)).await.unwrap_err();
        assert_eq!((refusal, rig.sim.requests().len()), (Refused::Forged, 1), "{to}");
    }
}

#[tokio::test]
async fn sns_is_asked_to_try_later_while_its_certificate_is_out_of_reach() {
    let rig = Rig::new("ses").await;
    let post = rig.post(&Received::new("ses", "1".into(), rig.address.clone()), Event::Delivered);
    rig.sim.refuse_connections(true);
    assert_eq!(rig.hear(&post).await.unwrap_err(), Refused::TryLater);
    rig.sim.refuse_connections(false);
    assert_eq!(rig.facts(&post).await, [Fact::Delivered]);
}

#[tokio::test]
async fn an_odd_event_in_a_sendgrid_batch_loses_no_other() {
    let key = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap();
    let public_key: String = key.public_key_pem().lines().filter(|l| !l.starts_with('-')).collect();
    let rig = Rig::with("sendgrid", json!({"webhook_public_key": public_key})).await;
    let events = json!([
        {"event": "deferred", "response": "NOT-UTF-8"},
        7,
        {"event": "delivered", "timestamp": "soon"},
        {"event": "invented"},
        {"event": "bounce", "type": "bounce", "status": "5.2.2"},
        {"event": "dropped", "reason": "Spam Reporting Address", "sg_event_id": "1"},
        {"event": "click", "tidings_delivery": "not ours"},
    ]);
    let events = events.to_string();
    let (before, after) = events.split_once("NOT-UTF-8").unwrap();
    let body = [before.as_bytes(), b"\xff", after.as_bytes()].concat();
    let timestamp = Time::now().timestamp().as_second().to_string();
    let signature = rcgen::SigningKey::sign(&key, &[timestamp.as_bytes(), &body].concat()).unwrap();
    let signature = BASE64_STANDARD.encode(signature);
    let headers = [("timestamp", timestamp), ("signature", signature)]
        .map(|(name, value)| (format!("x-twilio-email-event-webhook-{name}"), value));

    let post = Post { url: CALLBACK_URL.into(), headers: headers.into(), body };
    use Fact::*;
    assert_eq!(rig.facts(&post).await, [Delayed, Undelivered, Undelivered, Complained, Clicked]);
    let keys: BTreeSet<_> = rig.receipts(&post).await.into_iter().map(|one| one.key).collect();
    assert_eq!(keys.len(), 5);
}

#[tokio::test]
async fn the_simulator_calls_back_by_itself() {
    // A second simulator records what is posted to it, and answers its token address with 400.
    let (rig, listener) = (Rig::new("sendgrid").await, simulator::Simulator::start().unwrap());
    let base = listener.account("fcm")["settings"]["base_url"].as_str().unwrap().to_owned();
    let url = format!("{base}/token");
    let message = rig.sent().await;
    assert_eq!(rig.sim.callback(&url, &[(&message, Event::Opened)]).send().await, 400);

    rig.sim.call_back(&url, vec![Event::Delivered], true);
    let delivery = delivery_of(&rig.sent().await);
    eventually(|| listener.requests().len() >= 3).await;

    for call in &listener.requests()[1..3] {
        let headers =
            call.headers.keys().map(|name| (name.to_string(), call.header(name.as_str()).into()));
        let post = Post { url: url.clone(), headers: headers.collect(), body: call.body.to_vec() };
        let [receipt] = rig.receipts(&post).await.try_into().unwrap();
        assert_eq!((receipt.fact, receipt.delivery), (Fact::Delivered, Some(delivery)));
    }
}
