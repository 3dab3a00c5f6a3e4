//! Price lists, reported prices and the month's budget.

use crate::harness::*;

fn two_segments(to: &str) -> Value {
    sms(to).with(json!({"content": {"sms": {"text": "a".repeat(161)}}}))
}

#[tokio::test]
async fn an_sms_costs_its_countrys_price_a_segment_until_the_provider_reports_its_own() {
    let (world, _up, Tenant { live, .. }) = World::running().await;
    let account = live.connect("twilio", json!({"price": "0.01", "prices": {"GB": "0.04"}})).await;
    account.hide_from_lookups(true);
    let mut ids = Vec::new();
    for (to, cost) in [("+14155550123", "0.02"), ("+447911123456", "0.08")] {
        let forecast = live.try_send(two_segments(to).with(json!({"dry_run": true}))).await.ok();
        let id = ids.push_mut(live.hand_off(two_segments(to)).await);
        assert_eq!(
            (forecast["deliveries"][0]["cost"].text(), live.story(id).await["cost"].text()),
            (cost, cost)
        );
    }

    account.hide_from_lookups(false);

    for id in ids {
        eventually(json!("0.0158"), async || live.story(&id).await["cost"].take()).await;
        assert_eq!(live.story(&id).await["attempts"].each("cost_is_reported"), json!([true]));
    }
    world.expect_settled().await;
    assert_eq!(live.health(&account).await["this_month"], json!({"messages": 2, "cost": "0.0316"}));
}

#[tokio::test]
async fn a_price_in_the_reply_is_not_charged_again_by_the_receipt() {
    let (world, _up, Tenant { live, .. }) = World::running().await;
    let account = live.connect("vonage", json!({"price": "1"})).await;
    let id = live.hand_off(two_segments("+447911123456")).await;
    assert_eq!(live.story(&id).await["cost"], "0.0666");

    account.report(0, Event::Delivered).await;

    assert_eq!(live.delivery_when(&id, "delivered").await["cost"], "0.0666");
    world.expect_settled().await;
}

#[tokio::test]
async fn a_budget_warns_and_then_holds_all_but_what_is_urgent_or_free() {
    let (world, _up, Tenant { live, .. }) = World::running().await;
    let account = live.connect("sendgrid", json!({"price": "1"})).await;
    let _free = live.connect("twilio", json!({})).await;
    live.patch("/v1/settings", json!({"monthly_budget": "10"})).await.ok();
    let warnings = async || {
        let dry = email("a@example.test").with(json!({"dry_run": true}));
        live.try_send(dry).await.ok()["warnings"].each("code")
    };
    assert_eq!(warnings().await, json!([]));
    live.send(emails("a", 8)).await;
    eventually(json!(["budget_nearly_spent"]), warnings).await;

    live.send(emails("b", 30)).await;

    let held = async || json!(live.log("status=queued").await).each("reason");
    eventually(json!(vec!["budget"; 28]), held).await;
    eventually(json!(["budget_spent"]), warnings).await;
    assert_eq!(
        live.get("/v1/attention").await.ok()["budget"],
        json!({"limit": "10", "spent": "10"})
    );
    live.hand_off(email("code@example.test").with(json!({"priority": 1}))).await;
    live.hand_off(sms("+447911123456")).await;
    assert_eq!(account.calls(), 11);

    live.patch("/v1/settings", json!({"monthly_budget": "5000"})).await.ok();

    expect_each_once(&account, 39).await;
    world.expect_settled().await;
}

#[tokio::test]
async fn what_a_failed_call_had_reserved_goes_to_the_next_message() {
    let (world, _up, Tenant { live, .. }) = World::running().await;
    let account = live.connect("sendgrid", json!({"price": "1"})).await;
    live.patch("/v1/settings", json!({"monthly_budget": "1"})).await.ok();
    account.next([Behaviour::RejectMessage]);

    live.send(emails("a", 2)).await;

    world.expect_settled().await;
    assert_eq!((live.count("failed").await, live.count("handed_off").await), (1, 1));
}
