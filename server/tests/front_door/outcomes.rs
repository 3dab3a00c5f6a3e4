//! What follows from each answer that a provider can give.

use crate::harness::*;

const KINDS: [&str; 3] = ["smtp", "sendgrid", "twilio"];

/// For each kind of provider: a new tenant sends one message, which meets `behaviours` and ends
/// as `status`.
async fn for_each_kind(
    behaviours: &[Behaviour],
    status: &str,
    check: impl AsyncFn(&Api, &Simulator, Value),
) {
    let world = World::new().await.set("TIDINGS_PROVIDER_TIMEOUT", "4s");
    let up = world.start("up").await;
    for kind in KINDS {
        let Tenant { live, .. } = world.tenant(&up).await;
        let provider = live.connect(kind, json!({"price": "0.0083"})).await;
        provider.hide_from_lookups(true);
        provider.next(behaviours.iter().copied());
        let delivery = live.delivery_when(&live.send(message_for(kind)).await, status).await;
        check(&live, &provider, delivery).await;
    }
    world.expect_settled().await;
}

async fn retry(api: &Api, delivery: &Value) -> Answer {
    api.post(&format!("/v1/deliveries/{}/retry", delivery["id"].text()), json!({})).await
}

#[tokio::test]
async fn an_accepted_message_is_handed_off_and_costs_its_price() {
    for_each_kind(&[], "handed_off", async |live, provider, delivery| {
        assert!(provider.received()[0].body.contains("Hello there"));
        assert_eq!(delivery["cost"], "0.0083");
        assert!(!delivery["attempts"][0]["provider_ref"].text().is_empty());
        assert_eq!(retry(live, &delivery).await.problem(), (409, "not_retryable", ""));
    })
    .await;
}

#[tokio::test]
async fn three_failures_make_a_dead_letter_that_can_be_retried_by_hand() {
    for_each_kind(&[Behaviour::Fail; 4], "failed", async |live, provider, delivery| {
        assert_eq!(
            (delivery["reason"].text(), delivery["cost"].text()),
            ("attempts_exhausted", "0")
        );
        assert!(delivery["detail"].text().contains("Try again later."), "{delivery}");
        assert_eq!(provider.calls(), 3);
        let waits = delivery["timeline"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|moment| moment["reason"] == "retry");
        assert_eq!(waits.filter(|wait| wait["until"].is_string()).count(), 2);
        assert_eq!(json!(live.log("status=failed").await).each("id"), json!([delivery["id"]]));

        retry(live, &delivery).await.ok();

        let retried = live.delivery_when(delivery["notification"].text(), "handed_off").await;
        assert_eq!(retried["attempts"].each("number"), json!([1, 2, 3, 4, 5]));
        assert_eq!((provider.received().len(), live.count("failed").await), (1, 0));
    })
    .await;
}

#[tokio::test]
async fn throttling_spends_no_attempt() {
    let behaviours = [Behaviour::Fail, Behaviour::Fail, Behaviour::Throttle];
    for_each_kind(&behaviours, "handed_off", async |_, _, delivery| {
        assert_eq!(
            delivery["attempts"].each("outcome"),
            json!(["retry", "retry", "throttled", "accepted"])
        );
    })
    .await;
}

#[tokio::test]
async fn a_refused_message_fails_at_once_with_the_providers_words() {
    for_each_kind(&[Behaviour::RejectMessage], "failed", async |_, provider, delivery| {
        assert_eq!((delivery["reason"].text(), provider.calls()), ("rejected", 1));
        assert!(delivery["detail"].text().contains("This message is refused."), "{delivery}");
    })
    .await;
}

#[tokio::test]
async fn a_server_that_takes_the_message_and_hangs_up_gives_unknown() {
    for_each_kind(&[Behaviour::HangUp], "unknown", async |live, provider, delivery| {
        // Well past the retry delay.
        pause(500).await;
        assert_eq!((delivery["reason"].text(), provider.calls()), ("no_reply", 1));

        retry(live, &delivery).await.ok();

        live.delivery_when(delivery["notification"].text(), "handed_off").await;
        assert_eq!(provider.received().len(), 2);
    })
    .await;
}

#[tokio::test]
async fn a_server_that_takes_the_message_and_falls_silent_gives_unknown() {
    for_each_kind(&[Behaviour::Hang], "unknown", async |_, provider, delivery| {
        assert_eq!((delivery["reason"].text(), provider.calls()), ("no_reply", 1));
    })
    .await;
}

#[tokio::test]
async fn a_dead_address_bounces() {
    let (_world, _up, Tenant { live, .. }) = World::running().await;
    for kind in ["smtp", "twilio"] {
        let provider = live.connect(kind, json!({})).await;
        provider.always(Behaviour::RejectAddress);
        let delivery = live.delivery_when(&live.send(message_for(kind)).await, "bounced").await;
        assert_eq!((delivery["reason"].text(), provider.calls()), ("bad_address", 1));
    }
}

#[tokio::test]
async fn work_waits_out_an_outage_and_spends_no_attempt() {
    let world = World::new().await;
    let up = world.start("up").await;
    for kind in KINDS {
        let Tenant { live, .. } = world.tenant(&up).await;
        let provider = live.connect(kind, json!({})).await;
        provider.refuse_connections(true);
        let id = live.send(message_for(kind)).await;
        let outcomes = async || live.story(&id).await["attempts"].each("outcome");
        eventually(json!(vec!["unreachable"; 3]), outcomes).await;
        assert_eq!(live.story(&id).await["reason"], "provider_down");
        assert_eq!(
            live.get("/v1/attention").await.ok()["providers"].each("state"),
            json!(["broken"])
        );

        provider.refuse_connections(false);

        live.delivery_when(&id, "handed_off").await;
        assert_eq!(
            (live.health(&provider).await["state"].text(), provider.calls()),
            ("working", 1)
        );
    }
}

#[tokio::test]
async fn a_pool_whose_greetings_stall_recovers_unaided() {
    let world = World::new().await.set("TIDINGS_PROVIDER_TIMEOUT", "1s");
    let (world, _up, Tenant { live, .. }) = world.and_start("up").await;
    let provider = Simulator::start().unwrap();
    let mut account = provider.account("smtp");
    account["settings"]["connections"] = json!(2);
    provider.next([Behaviour::StallGreeting; 5]);
    live.post("/v1/providers", account).await.ok();

    live.send(emails("a", 20)).await;

    world.expect_settled().await;
    expect_each_once(&provider, 20).await;
    assert_eq!(live.count("handed_off").await, 20);
}

#[tokio::test]
async fn wrong_credentials_hold_the_work_until_they_are_mended() {
    let world = World::new().await;
    let up = world.start("up").await;
    for (kind, secret) in KINDS.into_iter().zip(["password", "api_key", "auth_token"]) {
        let (Tenant { live, .. }, provider) =
            (world.tenant(&up).await, Simulator::start().unwrap());
        let mut account = provider.account(kind);
        account["settings"][secret] = json!("wrong");
        let path = format!(
            "/v1/providers/{}",
            live.post("/v1/providers", account).await.ok()["id"].text()
        );
        let id = live.send(message_for(kind)).await;
        eventually(json!(["account_problem"]), async || {
            live.deliveries_of(&id).await.each("reason")
        })
        .await;

        live.patch(&path, json!({"settings": {secret: simulator::SECRET}})).await.ok();

        let delivery = live.delivery_when(&id, "handed_off").await;
        assert_eq!(delivery["attempts"].each("outcome"), json!(["account_problem", "accepted"]));
    }
}
