//! One intent, one delivery.

use futures::future::join_all;
use reqwest::Method;

use crate::harness::*;

#[tokio::test]
async fn a_hundred_requests_with_one_key_over_two_servers_give_one_delivery() {
    let (world, _up, Tenant { live, .. }) = World::running().await;
    let second = world.start("up").await;
    let provider = live.connect("sendgrid", json!({})).await;
    let servers = [live.clone(), live.at(&second)];
    let request = email("a@example.test").with(json!({"key": "order-1"}));

    let answers = join_all((0..100).map(|n| servers[n % 2].try_send(request.clone()))).await;

    let answers: Vec<_> = answers.into_iter().map(Answer::ok).collect();
    assert!(answers.iter().all(|answer| answer["id"] == answers[0]["id"]));
    assert_eq!(answers.iter().filter(|answer| answer["duplicate"] == false).count(), 1);
    world.expect_settled().await;
    assert_eq!((live.log("").await.len(), provider.calls()), (1, 1));
}

#[tokio::test]
async fn a_key_answers_for_its_own_request_only() {
    let (_world, _up, Tenant { test, live, .. }) = World::running().await;
    let request = email("a@example.test").with(json!({"expires_at": in_seconds(2)}));
    let by_header = test.request(Method::POST, "/v1/notifications").header("Idempotency-Key", "k");
    let first = Answer::to(by_header.json(&request)).await.ok();
    let request = request.with(json!({"key": "k"}));
    pause(2100).await;

    let repeat = test.try_send(request.clone()).await.ok();
    let other = test.try_send(email("b@example.test").with(json!({"key": "k"}))).await;

    assert_eq!(repeat, first.clone().with(json!({"duplicate": true})));
    assert_eq!(other.problem(), (409, "key_reused", "key"));
    assert_ne!(
        live.send(email("a@example.test").with(json!({"key": "k"}))).await,
        first["id"].text()
    );
    let traces = async || test.get("/v1/refusals?key=k").await.ok()["data"].take();
    eventually(json!(["key_reused", "duplicate"]), async || traces().await.each("code")).await;
    assert_eq!(traces().await[1]["notification"], first["id"]);
}

#[tokio::test]
async fn a_repeat_does_not_bring_back_an_old_address() {
    let (_world, _up, Tenant { test, .. }) = World::running().await;
    let request =
        email("").with(json!({"key": "k", "to": {"id": "u1", "email": "old@example.test"}}));
    test.send(request.clone()).await;
    test.put("/v1/recipients/u1", json!({"email": "new@example.test"})).await.ok();

    test.send(request).await;

    assert_eq!(test.get("/v1/recipients/u1").await.ok()["email"], "new@example.test");
}

#[tokio::test]
async fn without_a_key_a_repeat_is_a_duplicate_only_within_its_window() {
    let (_world, _up, Tenant { live, .. }) = World::running().await;
    let settings = live.patch("/v1/settings", json!({"urgent_duplicate_window": "1s"})).await.ok();
    assert_eq!(
        (settings["duplicate_window"].text(), settings["urgent_duplicate_window"].text()),
        ("10m", "1s")
    );
    let (reminder, code) =
        (email("a@example.test"), email("a@example.test").with(json!({"priority": 1})));
    let (first_reminder, first_code) =
        (live.send(reminder.clone()).await, live.send(code.clone()).await);
    pause(1100).await;

    let repeat = live.try_send(reminder).await.ok();

    assert_eq!((repeat["id"].text(), &repeat["duplicate"]), (&*first_reminder, &json!(true)));
    assert_eq!(repeat["warnings"].each("code"), json!(["duplicate"]));
    assert_ne!(live.send(code).await, first_code);
}

#[tokio::test]
async fn a_refused_send_leaves_a_trace_and_keeps_its_key_free() {
    let (_world, _up, Tenant { test, .. }) = World::running().await;
    let request = email("").with(json!({"key": "k", "to": "u1"}));
    let refused = test.try_send(request.clone()).await;
    assert_eq!(refused.problem(), (422, "unknown_recipient", "to"));

    let traces = async || test.get("/v1/refusals?recipient=u1").await.ok()["data"].take();
    eventually(json!([refused.body["request_id"]]), async || traces().await.each("request_id"))
        .await;
    assert!(!traces().await.to_string().contains("Hello"));
    test.put("/v1/recipients/u1", json!({"email": "u1@example.test"})).await.ok();
    assert_eq!(test.try_send(request).await.ok()["duplicate"], false);
}
