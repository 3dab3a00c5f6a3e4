//! Push, to each of a person's devices.

use crate::harness::*;

fn push() -> Value {
    json!({"to": "u1", "content": {"push": {"title": "Shipped", "body": "On its way"}}})
}

async fn register(api: &Api, device: Value) {
    api.put("/v1/recipients/u1", json!({})).await.ok();
    api.post("/v1/recipients/u1/devices", device).await.ok();
}

#[tokio::test]
async fn a_dead_device_is_retired_and_only_a_failed_one_is_retried() {
    let (world, _up, Tenant { live, .. }) = World::running().await;
    let account = live.connect("fcm", json!({})).await;
    for name in ["third", "second", "first"] {
        register(&live, account.device("fcm", name)).await;
    }
    account.treat("second", [Behaviour::RejectAddress]);
    account.treat("third", [Behaviour::Fail]);

    let attempts = live.story(&live.hand_off(push()).await).await["attempts"].take();

    assert_eq!(attempts.each("to"), json!(["first", "second", "third", "third"]));
    assert_eq!(attempts.each("outcome"), json!(["accepted", "bad_address", "retry", "accepted"]));
    assert_eq!(live.about("u1", "").await["devices"].each("token"), json!(["first", "third"]));
    world.expect_settled().await;
}

#[tokio::test]
async fn each_device_is_reached_through_its_own_service() {
    let (world, _up, Tenant { live, .. }) = World::running().await;
    let mut accounts = Vec::new();
    for (kind, platform) in [("fcm", "fcm"), ("apns", "apns"), ("webpush", "web")] {
        let account = accounts.push_mut(live.connect(kind, json!({})).await);
        register(&live, account.device(platform, "phone")).await;
        // Each loses its first reply, and is given the message again under the same id.
        account.next([Behaviour::HangUp]);
    }

    let delivery = live.story(&live.hand_off(push()).await).await;

    for received in accounts.iter().map(|account| account.received()) {
        let [first, again] = &received[..] else { panic!("{received:?}") };
        assert_eq!(
            (&*first.subject, first.reference.as_deref()),
            ("Shipped", delivery["id"].as_str())
        );
        assert_eq!(first.headers["collapse_id"], again.headers["collapse_id"]);
    }
    assert!(!live.about("u1", "").await.to_string().contains("p256dh"));
    world.expect_settled().await;
}

#[tokio::test]
async fn one_device_that_has_it_is_enough_and_one_without_an_account_holds_nothing_up() {
    let (world, _up, Tenant { live, .. }) = World::running().await;
    let account = live.connect("fcm", json!({})).await;
    register(&live, account.device("apns", "unserved")).await;
    let id = live.send(push()).await;
    eventually(json!("no_provider"), async || live.story(&id).await["reason"].take()).await;
    for name in ["refuses", "takes"] {
        register(&live, account.device("fcm", name)).await;
    }
    account.treat("refuses", [Behaviour::RejectMessage]);

    let delivery = live.story(&live.hand_off(push()).await).await;

    assert_eq!(delivery["attempts"].each("outcome"), json!(["accepted", "rejected"]));
    assert_eq!((&delivery["reason"], &delivery["detail"]), (&Value::Null, &Value::Null));
    live.post(&format!("/v1/notifications/{id}/cancel"), json!({})).await.ok();
    world.expect_settled().await;
}

#[tokio::test]
async fn a_subscription_is_checked_as_it_is_registered() {
    let (_world, _server, Tenant { live, .. }) = World::new().await.and_start("serve").await;
    let subscription = Simulator::start().unwrap().device("web", "browser");
    register(&live, subscription.clone().with(json!({"expirationTime": null}))).await;
    let bad_key = json!({"keys": {"p256dh": "AAAA", "auth": subscription["keys"]["auth"]}});
    for device in [
        subscription.clone().with(bad_key),
        subscription.with(json!({"keys": null})),
        json!({"token": "t"}),
    ] {
        assert_eq!(live.post("/v1/recipients/u1/devices", device).await.problem().0, 422);
    }
}
