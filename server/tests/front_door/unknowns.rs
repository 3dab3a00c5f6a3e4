//! The ladder that a message climbs when its provider's reply is lost.

use crate::harness::*;

#[tokio::test]
async fn where_a_repeat_is_harmless_it_is_made_to_the_same_account() {
    let (world, _up, Tenant { live, .. }) = World::running().await;
    let account = live.connect("resend", json!({"price": "0.001"})).await;
    let other = live.connect("resend", json!({})).await;
    account.next([Behaviour::HangUp]);

    let delivery = live.story(&live.hand_off(email("a@example.test")).await).await;

    assert_eq!(delivery["attempts"].each("outcome"), json!(["unknown", "accepted"]));
    assert_eq!(delivery["attempts"].each("possible_duplicate"), json!([false, false]));
    assert_eq!((account.received().len(), other.calls()), (1, 0));
    account.report(0, Event::Delivered).await;
    assert_eq!(
        live.delivery_when(delivery["notification"].text(), "delivered").await["cost"],
        "0.001"
    );
    world.expect_settled().await;
}

#[tokio::test]
async fn a_message_stopped_before_its_harmless_repeat_is_unknown_and_not_cancelled() {
    let world = World::new().await.set("TIDINGS_RETRY_DELAY", "1h");
    let (world, _up, Tenant { live, .. }) = world.and_start("up").await;
    let account = live.connect("resend", json!({})).await;
    account.next([Behaviour::HangUp]);
    let id = live.send(email("a@example.test")).await;
    eventually(json!("harmless_repeat"), async || live.story(&id).await["reason"].take()).await;

    let stopped = live.post(&format!("/v1/notifications/{id}/cancel"), json!({})).await.ok();

    assert_eq!(stopped, json!({"cancelled": 0, "too_late": 1}));
    assert_eq!(live.delivery_when(&id, "unknown").await["reason"], "no_reply");
    world.expect_settled().await;
}

#[tokio::test]
async fn a_callback_settles_it_and_brings_its_cost() {
    let (world, _up, Tenant { live, .. }) = World::running().await;
    let account = live.connect("ses", json!({"price": "0.0001"})).await;
    account.next([Behaviour::HangUp]);
    let id = live.send(email("a@example.test")).await;
    assert_eq!(live.delivery_when(&id, "unknown").await["cost"], "0");

    account.report(0, Event::Delivered).await;

    assert_eq!(live.delivery_when(&id, "delivered").await["cost"], "0.0001");
    world.expect_settled().await;
    assert_eq!(live.health(&account).await["today"], json!({"messages": 1, "cost": "0.0001"}));
}

#[tokio::test]
async fn a_lookup_settles_it_and_not_found_proves_nothing() {
    let world = World::new().await;
    let up = world.start("up").await;
    let climb = async |kind| {
        let Tenant { live, .. } = world.tenant(&up).await;
        let account = live.connect(kind, json!({})).await;
        account.next([Behaviour::HangUp]);
        account.hide_from_lookups(true);
        let id = live.send(message_for(kind)).await;
        eventually(json!(["not_found"]), async || live.story(&id).await["receipts"].each("type"))
            .await;
        assert_eq!(live.story(&id).await["status"], "unknown", "{kind}");

        account.hide_from_lookups(false);

        eventually(false, async || live.story(&id).await["status"] == "unknown").await;
        let status = live.story(&id).await["status"].take();
        assert!(status == "handed_off" || status == "delivered", "{kind}: {status}");
        assert_eq!(account.calls(), 1);
    };
    futures::future::join_all(["postmark", "sendgrid", "twilio", "vonage"].map(climb)).await;
    world.expect_settled().await;
}

#[tokio::test]
async fn a_lookup_does_not_take_an_identical_text_for_the_lost_one() {
    let world = World::new().await.set("TIDINGS_PROVIDER_TIMEOUT", "2s");
    let (_world, _up, Tenant { live, .. }) = world.and_start("up").await;
    let account = live.connect("twilio", json!({})).await;
    live.hand_off(sms("+447911123456")).await;
    account.next([Behaviour::StallGreeting]);

    let id = live.send(sms("+447911123456")).await;

    eventually(json!(["not_found"]), async || live.story(&id).await["receipts"].each("type")).await;
    assert_eq!(live.story(&id).await["status"], "unknown");
}

#[tokio::test]
async fn a_category_may_prefer_one_marked_duplicate_to_a_loss() {
    let world = World::new().await.set("TIDINGS_RETRY_DELAY", "10ms");
    let (world, _up, Tenant { live, .. }) = world.and_start("up").await;
    let account = live.connect("smtp", json!({})).await;
    live.put("/v1/categories/transactional", json!({"on_unknown": "resend"})).await.ok();
    account.always(Behaviour::HangUp);
    let held = live.send(email("held@example.test")).await;
    let resent = live.send(email("resent@example.test").with(json!({"priority": 1}))).await;

    let rounds = "select count(*) from inquiries where round > 3";
    eventually(2, async || world.number(rounds).await).await;

    let marks =
        async |id| live.delivery_when(id, "unknown").await["attempts"].each("possible_duplicate");
    assert_eq!((marks(&held).await, marks(&resent).await), (json!([false]), json!([false, true])));
}

#[tokio::test]
async fn dead_letters_and_unknowns_are_listed_by_cause_and_retried_in_bulk() {
    let (world, _up, Tenant { live, .. }) = World::running().await;
    let account = live.connect("smtp", json!({})).await;
    account.always(Behaviour::RejectMessage);
    account.treat("lost@example.test", [Behaviour::HangUp]);
    live.send(email("lost@example.test")).await;
    live.send(emails("a", 600)).await;
    world.expect_settled().await;

    let groups = live.get("/v1/attention").await.ok()["deliveries"].take();
    assert_eq!(
        (groups.each("reason"), groups.each("count")),
        (json!(["rejected", "no_reply"]), json!([600, 1]))
    );
    live.delivery_when(&live.send(email("later@example.test")).await, "failed").await;
    account.always(Behaviour::Accept);
    let which = json!({"status": "failed", "reason": "rejected", "up_to": groups[0]["newest"]});
    let retried = live.post("/v1/deliveries/retry", which).await.ok();

    assert_eq!(retried, json!({"retried": 600, "skipped": 0}));
    world.expect_settled().await;
    assert_eq!(live.get("/v1/attention").await.ok()["deliveries"].each("count"), json!([1, 1]));
    assert_eq!(live.count("handed_off").await, 600);
    let refused = live.post("/v1/deliveries/retry", json!({"status": "delivered"})).await;
    assert_eq!(refused.problem(), (422, "invalid", "status"));
}
