//! What every adapter makes of each way that a send can end.

use domain::outcome::Outcome::{self, *};
use serde_json::json;
use simulator::{Behaviour, Simulator};

use crate::harness::*;

/// Where providers differ.
struct Expected {
    throttled: Outcome,
    bad_address: Outcome,
    bad_credentials: Outcome,
    unreachable: Outcome,
    /// The settings that prove who we are.
    credentials: &'static [&'static str],
}

fn expected(kind: &str) -> Expected {
    let usual = |credentials| Expected {
        throttled: Throttled,
        bad_address: BadAddress,
        bad_credentials: AccountProblem,
        unreachable: Unreachable,
        credentials,
    };
    // These say that an address is dead only later, by callback.
    let learns_later = |credentials| Expected { bad_address: Accepted, ..usual(credentials) };
    match kind {
        "smtp" => usual(&["password"]),
        "ses" => learns_later(&["secret_access_key"]),
        "sendgrid" | "resend" => learns_later(&["api_key"]),
        "postmark" => usual(&["server_token"]),
        "twilio" => usual(&["auth_token"]),
        "vonage" => usual(&["api_secret"]),
        "fcm" => usual(&["service_account"]),
        "apns" => Expected { throttled: Retry, ..usual(&["private_key"]) },
        "webpush" => Expected {
            bad_credentials: Retry,
            unreachable: Retry,
            ..usual(&["public_key", "private_key"])
        },
        _ => panic!("{kind} is missing from the contract"),
    }
}

#[tokio::test]
async fn an_accepted_message_arrives_once_with_our_id() {
    for kind in kinds(|_| true) {
        let (rig, delivery) = (Rig::new(kind).await, new_delivery());
        let report = rig.provider.send(rig.outgoing(delivery)).await;

        assert_eq!(report.outcome, Accepted, "{kind}: {report:?}");
        let [taken] = rig.sim.received().try_into().unwrap();
        assert_eq!((taken.kind, &taken.to, delivery_of(&taken)), (kind, &rig.address, delivery));
        assert!(taken.body.contains(TEXT) && taken.copies.is_empty(), "{taken:?}");
        assert_eq!(report.provider_ref, Some(taken.provider_ref));
    }
}

#[tokio::test]
async fn each_refusal_has_its_class_and_is_not_repeated() {
    for kind in kinds(|_| true) {
        let (rig, expected) = (Rig::new(kind).await, expected(kind));
        let cases = [
            (Behaviour::Throttle, expected.throttled),
            (Behaviour::Fail, Retry),
            (Behaviour::RejectMessage, Rejected),
            (Behaviour::RejectAddress, expected.bad_address),
            (Behaviour::RefuseAccount, expected.bad_credentials),
        ];
        for (behaviour, outcome) in cases {
            assert_eq!(rig.outcome_of(behaviour).await, outcome, "{kind}: {behaviour:?}");
        }
        assert_eq!((rig.sim.calls(), rig.sim.received().len()), (cases.len(), 0), "{kind}");
        assert_eq!(rig.send().await.outcome, Accepted, "{kind}");
    }
}

#[tokio::test]
async fn a_throttle_passes_on_the_wait_that_the_provider_asks_for() {
    for kind in ["sendgrid", "resend", "fcm", "webpush"] {
        let rig = Rig::new(kind).await;
        rig.sim.limit(0);
        let wait = rig.send().await.retry_after;
        assert!(wait.is_some_and(|wait| wait.as_secs() <= 1), "{kind}: {wait:?}");
        assert_eq!(rig.sim.throttled(), 1);
    }
}

#[tokio::test]
async fn wrong_credentials_send_nothing() {
    for kind in kinds(|_| true) {
        let (mut rig, expected) = (Rig::new(kind).await, expected(kind));
        let other = Simulator::start().unwrap().account(kind);
        // A key has to be a real one to get as far as the provider.
        let wrong = |name: &str| match rig.kind.platform {
            Some(_) => other["settings"][name].clone(),
            None => json!("wrong"),
        };
        let changes = expected.credentials.iter().map(|&name| (name, wrong(name))).collect();
        rig.change(changes).await;

        assert_eq!(rig.send().await.outcome, expected.bad_credentials, "{kind}");
        assert_eq!(rig.sim.calls(), 0, "{kind}");
    }
}

#[tokio::test]
async fn a_lost_reply_is_unknown_and_is_not_repeated() {
    for kind in kinds(|_| true) {
        let rig = Rig::new(kind).await;
        assert_eq!(rig.outcome_of(Behaviour::HangUp).await, Unknown, "{kind}");
        assert_eq!((rig.sim.calls(), rig.sim.received().len()), (1, 1), "{kind}");
    }
}

#[tokio::test]
async fn silence_after_the_message_ends_as_unknown() {
    let network = network_with("127.0.0.1", std::time::Duration::from_secs(4));
    let mut rigs = Vec::new();
    for kind in kinds(|_| true) {
        let mut rig = Rig::new(kind).await;
        rig.provider = connect(&rig.sim.account(kind), json!({}), &network).await.unwrap();
        rigs.push(rig);
    }
    let waits = rigs.iter().map(async |rig| {
        assert_eq!(rig.outcome_of(Behaviour::Hang).await, Unknown, "{}", rig.kind.name);
    });
    futures::future::join_all(waits).await;
}

#[tokio::test]
async fn a_refused_connection_blames_no_message_and_passes() {
    for kind in kinds(|_| true) {
        let mut rig = Rig::new(kind).await;
        rig.sim.refuse_connections(true);
        assert_eq!(rig.send().await.outcome, expected(kind).unreachable, "{kind}");

        rig.sim.refuse_connections(false);
        if kind == "fcm" {
            // It remembers for a second that it could get no token.
            rig.change(json!({})).await;
        }
        assert_eq!(rig.send().await.outcome, Accepted, "{kind}");
        rig.sim.refuse_connections(true);
        rig.sim.refuse_connections(false);
        rig.change(json!({})).await;
        assert_eq!(rig.send().await.outcome, Accepted, "{kind}");
    }
}

#[tokio::test]
async fn the_guard_stands_before_every_provider() {
    let closed = network_with("", std::time::Duration::from_secs(20));
    for (kind, host) in kinds(|_| true).flat_map(|kind| [(kind, "127.0.0.1"), (kind, "localhost")])
    {
        let mut rig = Rig::new(kind).await;
        rig.address = rig.address.replace("127.0.0.1", host);
        let settings = rig.sim.account(kind)["settings"].to_string().replace("127.0.0.1", host);
        // Built without the check of its settings, as when a name comes to resolve differently.
        match (rig.kind.build)(&serde_json::from_str(&settings).unwrap(), &closed) {
            Ok(provider) => {
                let report = provider.send(rig.outgoing(new_delivery())).await;
                let outcome = if kind == "webpush" { Rejected } else { AccountProblem };
                assert_eq!(report.outcome, outcome, "{kind} at {host}: {report:?}");
                assert!(report.detail.unwrap().contains("not a public address"));
            }
            Err(invalid) => assert!(invalid.detail.contains("not a public address"), "{invalid}"),
        }
        assert_eq!((rig.sim.requests().len(), rig.sim.calls()), (0, 0), "{kind} at {host}");
    }
}
