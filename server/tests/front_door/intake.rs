//! Sending, and reading back what happened.

use futures::future::join_all;

use crate::harness::*;

#[tokio::test]
async fn the_sandbox_captures_every_channel() {
    let (world, _up, Tenant { test, .. }) = World::running().await;
    test.put("/v1/recipients/u1", json!({"email": "u1@example.test", "phone": "+44 7911 123456"}))
        .await
        .ok();
    test.post("/v1/recipients/u1/devices", json!({"platform": "fcm", "token": "t-1"})).await.ok();
    let content = json!({
        "email": {"subject": "{{ not a template }}", "html": "<b>Hi</b>"}, "sms": {"text": "Hi"},
        "push": {"title": "Pushed"}, "in_app": {"body": "In the app"},
    });

    let accepted = test.try_send(json!({"to": "u1", "content": content})).await.ok();

    let expected = json!({"status": "accepted", "duplicate": false, "category": "informational", "priority": 2, "warnings": []});
    assert_eq!(accepted, expected.with(json!({"id": accepted["id"]})));
    let captured = test.captured(4).await;
    assert_eq!(captured.each("channel"), json!(["email", "sms", "push", "in_app"]));
    assert_eq!(captured.each("to"), json!(["u1@example.test", "+447911123456", "t-1", "u1"]));
    assert_eq!(captured[0]["subject"], "{{ not a template }}");
    let deliveries = test.deliveries_of(accepted["id"].text()).await;
    assert_eq!(deliveries.each("id"), captured.each("delivery"));
    assert_eq!(deliveries.each("status"), json!(vec!["handed_off"; 4]));
    world.expect_settled().await;
}

#[tokio::test]
async fn everyone_in_a_list_gets_an_outcome_with_a_reason() {
    let (world, _up, Tenant { test, .. }) = World::running().await;
    let to = json!([
        {"id": "u1", "email": "u1@example.test"}, "u1", "nobody", {"id": "u2"},
        {"id": "u3", "email": "u3@example.test", "preferred_channels": ["sms"]},
        {"email": "Guest@example.test"},
    ]);

    let accepted = test.try_send(email("").with(json!({"to": to}))).await.ok();

    assert_eq!(
        accepted["warnings"].each("code"),
        json!(["repeated_recipient", "unknown_recipient"])
    );
    assert_eq!(accepted["warnings"].each("field"), json!(["to[1]", "to[2]"]));
    world.expect_settled().await;
    let deliveries = test.deliveries_of(accepted["id"].text()).await;
    assert_eq!(
        deliveries.each("recipient"),
        json!(["u1", "nobody", "u2", "u3", "guest@example.test"])
    );
    assert_eq!(
        deliveries.each("reason"),
        json!([null, "unknown_recipient", "no_address", "channel_not_preferred", null])
    );
    assert_eq!(test.count("suppressed").await, 3);
    assert_eq!(test.log("recipient=nobody").await.len(), 1);
    assert_eq!(test.log("channel=sms").await.len(), 0);
    assert_eq!(test.get("/v1/recipients/nobody").await.status, 404);
    assert_eq!(test.about("guest@example.test", "").await["guest"], true);
}

#[tokio::test]
async fn a_put_merges_and_null_clears() {
    let (_world, _up, Tenant { live, .. }) = World::running().await;
    let path = "/v1/recipients/org%2F7%20%C3%A9";
    live.put(path, json!({"email": "a@example.test", "name": "A", "attributes": {"plan": "pro"}}))
        .await
        .ok();
    live.put(path, json!({"name": null, "time_zone": "Europe/Paris", "attributes": {"seats": 3}}))
        .await
        .ok();

    let expected = json!({
        "id": "org/7 é", "email": "a@example.test", "phone": null, "name": null, "locale": null,
        "time_zone": "Europe/Paris", "attributes": {"plan": "pro", "seats": 3},
        "preferred_channels": [], "devices": [], "guest": false,
    });
    assert_eq!(live.get(path).await.ok(), expected);
}

#[tokio::test]
async fn a_hundred_sends_that_name_a_new_recipient_make_one_who_has_the_address() {
    let (world, _up, Tenant { test, .. }) = World::running().await;
    let second = world.start("serve").await;
    let servers = [test.clone(), test.at(&second)];

    join_all((0..100).map(|n| {
        let to = if n % 4 < 2 {
            json!({"id": "u1"})
        } else {
            json!({"id": "u1", "email": "u1@example.test"})
        };
        servers[n % 2].send(email("").with(json!({"to": to, "key": format!("k{n}")})))
    }))
    .await;

    assert_eq!(world.number("select count(*) from recipients").await, 1);
    assert_eq!(test.get("/v1/recipients/u1").await.ok()["email"], "u1@example.test");
    assert_eq!(test.log("recipient=u1").await.len(), 100);
}

#[tokio::test]
async fn a_batch_answers_each_notification_in_order() {
    let (world, _up, Tenant { test, .. }) = World::running().await;
    let first = email("").with(json!({"key": "a", "to": {"id": "u1", "email": "u1@example.test"}}));
    let notifications = json!([
        first,
        email("").with(json!({"to": "u1"})),
        email("not an address"),
        first,
        email("b@example.test").with(json!({"key": "a"})),
        email("").with(json!({"to": "nobody"})),
        7,
    ]);

    let results = &test
        .post("/v1/notifications/batch", json!({"notifications": notifications}))
        .await
        .ok()["data"];

    assert_eq!(
        results.each("status"),
        json!(["accepted", "accepted", 422, "accepted", 409, 422, 422])
    );
    assert_eq!(results[2]["field"], "to.email");
    assert_eq!((&results[3]["id"], &results[3]["duplicate"]), (&results[0]["id"], &json!(true)));
    assert_eq!(test.captured(2).await.each("recipient"), json!(["u1", "u1"]));
    world.expect_settled().await;
}

#[tokio::test]
async fn priority_and_category_follow_each_other() {
    let (_world, _up, Tenant { test, .. }) = World::running().await;
    for (given, category, priority) in [
        (json!({"priority": 1}), "transactional", 1),
        (json!({"priority": 3}), "promotional", 3),
        (json!({"category": "security"}), "security", 1),
        (json!({"category": "promotional", "priority": 2}), "promotional", 2),
    ] {
        let accepted = test.try_send(email("a@example.test").with(given)).await.ok();
        assert_eq!(
            (accepted["category"].text(), &accepted["priority"]),
            (category, &json!(priority))
        );
    }
    let urgent_offer =
        email("a@example.test").with(json!({"category": "promotional", "priority": 1}));
    assert_eq!(test.try_send(urgent_offer).await.problem(), (422, "invalid", "priority"));
}

#[tokio::test]
async fn a_scheduled_send_waits_for_its_time_and_can_be_cancelled_until_then() {
    let (world, _up, Tenant { test, .. }) = World::running().await;
    let send_at = in_seconds(2);
    let soon = test.send(email("soon@example.test").with(json!({"send_at": send_at}))).await;
    let next_year = test
        .send(email("later@example.test").with(json!({"send_at": in_seconds(31_536_000)})))
        .await;
    assert_eq!(test.delivery_when(&next_year, "queued").await["reason"], "scheduled");
    assert_eq!(world.number("select count(*) from deliveries_far_ahead").await, 1);

    let gone = test.delivery_when(&soon, "handed_off").await;
    let time = |text: &str| text.parse::<domain::Time>().unwrap();
    assert!(time(gone["attempts"][0]["authorized_at"].text()) >= time(&send_at));
    assert_eq!(gone["timeline"].each("status"), json!(["queued", "in_flight", "handed_off"]));

    let cancel =
        async |id| test.post(&format!("/v1/notifications/{id}/cancel"), json!({})).await.ok();
    assert_eq!(cancel(&soon).await, json!({"cancelled": 0, "too_late": 1}));
    assert_eq!(cancel(&next_year).await, json!({"cancelled": 1, "too_late": 0}));
    assert_eq!(test.delivery_when(&next_year, "cancelled").await["reason"], "cancelled_by_request");
    world.expect_settled().await;
}

#[tokio::test]
async fn without_a_provider_a_delivery_waits_until_one_comes_or_it_expires() {
    let (world, _up, Tenant { live, .. }) = World::running().await;
    let patient = live.try_send(email("patient@example.test")).await.ok();
    let brief = live.send(email("brief@example.test").with(json!({"expires_in": "1s"}))).await;

    assert_eq!(patient["warnings"].each("code"), json!(["no_provider"]));
    assert_eq!(live.delivery_when(patient["id"].text(), "queued").await["reason"], "no_provider");
    let expired = live.delivery_when(&brief, "expired").await;
    let provider = live.connect("sendgrid", json!({})).await;
    live.delivery_when(patient["id"].text(), "handed_off").await;
    assert_eq!(provider.received().len(), 1);

    live.post(&format!("/v1/deliveries/{}/retry", expired["id"].text()), json!({})).await.ok();
    live.delivery_when(&brief, "handed_off").await;
    world.expect_settled().await;
}

#[tokio::test]
async fn what_expired_while_no_worker_ran_is_never_handed_off() {
    let (world, _server, Tenant { live, .. }) = World::new().await.and_start("serve").await;
    let provider = live.connect("sendgrid", json!({})).await;
    live.send(emails("stale", 50).with(json!({"expires_in": "200ms"}))).await;
    pause(300).await;

    let _worker = world.start("work").await;

    eventually(50, async || live.count("expired").await).await;
    assert_eq!(provider.calls(), 0);
}

#[tokio::test]
async fn a_worker_sends_only_on_its_channels() {
    let (world, _server, Tenant { test, .. }) = World::new().await.and_start("serve").await;
    let mail = test.send(email("a@example.test")).await;
    let text = test.send(sms("+447911123456")).await;

    let _worker = world.start("work --channels sms,push").await;

    test.delivery_when(&text, "handed_off").await;
    assert_eq!(test.deliveries_of(&mail).await.each("status"), json!(["queued"]));
}

#[tokio::test]
async fn logs_name_the_request_and_hold_no_content_or_secret() {
    let (_world, up, Tenant { live, .. }) = World::running().await;
    let _provider = live.connect("sendgrid", json!({})).await;
    live.put("/v1/recipients/private-id", json!({"email": "private@example.test"})).await.ok();
    let content = json!({"email": {"subject": "private subject", "text": "private text"}});
    live.delivery_when(
        &live.send(json!({"to": "private-id", "content": content})).await,
        "handed_off",
    )
    .await;

    let refused = live.try_send(json!({"to": "private-id", "priority": "private"})).await;

    eventually(true, async || up.log().contains(refused.body["request_id"].text())).await;
    for hidden in ["private", &live.key, simulator::SECRET] {
        assert!(!up.log().contains(hidden), "{hidden}");
    }
}
