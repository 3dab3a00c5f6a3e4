//! Payloads, collapse ids, tokens and subscriptions.

use std::collections::BTreeSet;

use domain::{Channel, Message, address::PushKeys, outcome::Outcome};
use futures::future::join_all;
use serde_json::json;
use simulator::Behaviour;
use tidings_providers::check_subscription;

use crate::harness::*;

fn push_kinds() -> impl Iterator<Item = &'static str> {
    kinds(|kind| kind.channel == Channel::Push)
}

#[tokio::test]
async fn a_repeat_collapses_onto_the_first_and_no_other_push_does() {
    for kind in push_kinds() {
        let (rig, delivery) = (Rig::new(kind).await, new_delivery());
        for delivery in [delivery, delivery, delivery.notification().delivery(2)] {
            rig.provider.send(rig.outgoing(delivery)).await;
        }
        let [first, repeat, other] = rig.sim.received().try_into().unwrap();
        assert_eq!((&*first.subject, &*first.headers["url"]), ("Shipped", LINK), "{kind}");
        assert_eq!(first.headers["collapse_id"], repeat.headers["collapse_id"], "{kind}");
        assert_ne!(first.headers["collapse_id"], other.headers["collapse_id"], "{kind}");
    }
}

#[tokio::test]
async fn the_largest_notice_fits_and_one_that_was_not_cut_does_not() {
    for kind in push_kinds() {
        let mut rig = Rig::new(kind).await;
        let Message::Push(notice) = &mut rig.message else { unreachable!() };
        notice.body = Some("中\"a".repeat(700));
        assert_eq!(rig.send().await.outcome, Outcome::Rejected, "{kind}");

        let Message::Push(notice) = &mut rig.message else { unreachable!() };
        notice.cut_to_fit();
        assert!(rig.sent().await.body.ends_with('…'), "{kind}");
    }
}

#[tokio::test]
async fn calls_at_once_share_one_token() {
    for kind in push_kinds() {
        let rig = Rig::new(kind).await;
        join_all((0..20).map(|_| rig.send())).await;

        let (grants, sends): (Vec<_>, Vec<_>) =
            rig.sim.requests().into_iter().partition(|call| call.uri.path() == "/token");
        let tokens: BTreeSet<_> = sends.iter().map(|call| call.header("authorization")).collect();
        assert_eq!((rig.sim.received().len(), tokens.len()), (20, 1), "{kind}");
        assert_eq!(grants.len(), usize::from(kind == "fcm"));
    }
}

#[tokio::test]
async fn the_time_left_is_passed_on() {
    for kind in push_kinds() {
        let rig = Rig::new(kind).await;
        rig.sent().await;
        let call = rig.sim.requests().pop().unwrap();
        let number = |text: &str| text.trim_end_matches('s').parse::<i64>().unwrap();
        let seconds = match kind {
            "fcm" => number(call.json()["message"]["android"]["ttl"].as_str().unwrap()),
            "webpush" => number(call.header("ttl")),
            _ => number(call.header("apns-expiration")) - domain::Time::now().millis() / 1000,
        };
        assert!((3000..=3600).contains(&seconds), "{kind}: {seconds}");
    }
}

#[tokio::test]
async fn one_odd_device_does_not_stop_the_account() {
    for kind in ["fcm", "webpush"] {
        let outcome = Rig::new(kind).await.outcome_of(Behaviour::RefuseSender).await;
        assert_eq!(outcome, Outcome::Retry, "{kind}");
    }
    let mut rig = Rig::new("apns").await;
    rig.address = "..".into();
    assert_eq!((rig.send().await.outcome, rig.sim.requests().len()), (Outcome::BadAddress, 0));
}

#[tokio::test]
async fn a_base_url_takes_the_place_of_a_subscriptions_server() {
    let (mut rig, elsewhere) = (Rig::new("webpush").await, Rig::new("webpush").await);
    rig.change(json!({"base_url": rig.sim.account("fcm")["settings"]["base_url"]})).await;
    rig.address.clone_from(&elsewhere.address);
    assert_eq!(rig.sent().await.body, TEXT);
    assert!(elsewhere.sim.requests().is_empty());
}

#[tokio::test]
async fn a_subscription_needs_an_https_address_and_real_keys() {
    let keys = Rig::new("webpush").await.keys.unwrap();
    let good = "https://push.example.test/1";
    let fault = |endpoint: &str, keys: &PushKeys| {
        check_subscription(endpoint, keys).err().map(|it| it.field)
    };
    let plain_base64 = keys.p256dh.replace('-', "+").replace('_', "/") + "=";
    assert_eq!(fault(good, &keys), None);
    assert_eq!(fault(good, &PushKeys { p256dh: plain_base64, ..keys.clone() }), None);

    let too_long = format!("{good}{}", "a".repeat(2048));
    for endpoint in ["", "http://push.example.test/1", "https://a:b@example.test/", &too_long] {
        assert_eq!(fault(endpoint, &keys).unwrap(), "endpoint");
    }
    let off_the_curve = PushKeys { p256dh: format!("B{}", "A".repeat(86)), ..keys.clone() };
    assert_eq!(fault(good, &off_the_curve).unwrap(), "keys.p256dh");
    assert_eq!(fault(good, &PushKeys { auth: "c2hvcnQ".into(), ..keys }).unwrap(), "keys.auth");
}
