//! Channels that are tried in turn.

use nix::sys::signal::Signal::SIGKILL;

use crate::harness::*;

fn content() -> Value {
    json!({"email": {"subject": "Hello", "text": "Hello"}, "sms": {"text": "Hello"}, "push": {"body": "Hello"}, "in_app": {"body": "Hello"}})
}

async fn send(live: &Api, to: &str, route: Value) -> String {
    let to = json!({"id": to, "email": format!("{to}@example.test"), "phone": "+447911123456"});
    live.send(json!({"to": to, "content": content(), "route": route})).await
}

/// Each delivery's reason, or else its status.
async fn outcomes(live: &Api, id: &str) -> Vec<String> {
    let outcome = |d: &Value| d["reason"].as_str().unwrap_or(d["status"].text()).to_owned();
    live.deliveries_of(id).await.as_array().unwrap().iter().map(outcome).collect()
}

async fn expect(live: &Api, id: &str, expected: &str) {
    eventually(expected.to_owned(), async || outcomes(live, id).await.join(" ")).await;
}

async fn timeline(live: &Api, id: &str, step: usize) -> Value {
    let path = format!("/v1/deliveries/{}", live.deliveries_of(id).await[step]["id"].text());
    live.get(&path).await.ok()["timeline"].take()
}

#[tokio::test]
async fn a_channel_that_cannot_be_used_moves_on_at_once_and_an_unknown_one_after_the_wait() {
    let (world, _up, Tenant { live, .. }) = World::running().await;
    let (mail, texts) =
        (live.connect("sendgrid", json!({})).await, live.connect("twilio", json!({})).await);
    let route = |wait| json!({"order": ["push", "sms", "email", "in_app"], "wait": wait});

    texts.next([Behaviour::RejectMessage]);
    let id = send(&live, "u1", route("1h")).await;
    // Push has no account, so it never gets as far as finding that they have no device.
    expect(&live, &id, "reached_elsewhere rejected handed_off reached_elsewhere").await;
    assert_eq!(
        timeline(&live, &id, 2).await.each("reason"),
        json!([null, "standby", "earlier_channel_failed", null, null])
    );
    assert_eq!(timeline(&live, &id, 3).await[2]["detail"], "By email, it was handed off.");

    texts.hide_from_lookups(true);
    texts.next([Behaviour::HangUp]);
    let id = send(&live, "u2", route("4s")).await;
    expect(&live, &id, "reached_elsewhere no_reply handed_off reached_elsewhere").await;
    let (texted, mailed) = (timeline(&live, &id, 1).await, timeline(&live, &id, 2).await);
    let turn = |timeline: &Value| timeline[2]["at"].text().parse::<domain::Time>().unwrap();
    assert!(
        mailed[2]["reason"] == "wait_ended" && turn(&mailed).since(turn(&texted)).as_secs() >= 4,
        "{mailed}"
    );
    expect_each_once(&mail, 2).await;
    world.expect_settled().await;
}

#[tokio::test]
async fn a_read_or_a_receipt_ends_it_and_what_waits_survives_a_crash_and_a_wipe() {
    let (world, mut up, Tenant { live, .. }) = World::running().await;
    let (mail, texts) =
        (live.connect("sendgrid", json!({})).await, live.connect("twilio", json!({})).await);
    let route = json!({"order": ["in_app", "email"], "wait": "8s", "until": "read"});
    let version =
        json!({"category": "informational", "content": content(), "route": route, "publish": true});
    live.post("/v1/templates/t/versions", version).await.ok();
    let by_receipt =
        send(&live, "u0", json!({"order": ["sms", "email"], "wait": "1h", "until": "delivered"}))
            .await;
    expect(&live, &by_receipt, "handed_off standby").await;
    texts.report(0, Event::Delivered).await;
    expect(&live, &by_receipt, "delivered reached_elsewhere").await;

    let to =
        ["reads", "ignores"].map(|id| json!({"id": id, "email": format!("{id}@example.test")}));
    let id = live.send(json!({"to": to, "template": "t"})).await;
    expect(&live, &id, "handed_off standby handed_off standby").await;
    live.reader("reads").await.post("/v1/inbox/read-all", json!({})).await.ok();
    up.stop(SIGKILL).await;
    world.redis::<()>(&["FLUSHALL"]).await;
    let up = world.start("up").await;
    let live = live.at(&up);

    expect(&live, &id, "handed_off reached_elsewhere handed_off handed_off").await;
    assert_eq!(
        mail.received().iter().map(|message| &*message.to).collect::<Vec<_>>(),
        ["ignores@example.test"]
    );
    let cancelled =
        live.send(json!({"to": "reads", "template": "t", "send_at": in_seconds(60)})).await;
    assert_eq!(
        live.post(&format!("/v1/notifications/{cancelled}/cancel"), json!({})).await.ok()["cancelled"],
        2
    );
    world.expect_settled().await;
}

#[tokio::test]
async fn someone_who_is_online_is_told_in_the_app_alone() {
    let (_world, _up, Tenant { live, .. }) = World::running().await;
    let mail = live.connect("sendgrid", json!({})).await;
    let route =
        |order| json!({"order": order, "wait": "0s", "until": "read", "in_app_when_online": true});
    expect(&live, &send(&live, "u1", route(["in_app", "email"])).await, "handed_off handed_off")
        .await;
    let mut stream = Stream::open(&live.reader("u1").await, None).await;
    stream.until_unread(1).await;

    let waiting = |order| route(order).with(json!({"wait": "1h"}));
    expect(
        &live,
        &send(&live, "u1", route(["in_app", "email"]).with(json!({"until": "delivered"}))).await,
        "handed_off online",
    )
    .await;
    expect(&live, &send(&live, "u1", route(["email", "in_app"])).await, "online handed_off").await;
    expect(&live, &send(&live, "u2", waiting(["email", "in_app"])).await, "handed_off standby")
        .await;
    live.prefer("u1", json!({"channels": {"in_app": false}})).await;
    expect(&live, &send(&live, "u1", waiting(["email", "in_app"])).await, "handed_off opted_out")
        .await;
    expect_each_once(&mail, 3).await;

    for (extra, field) in [
        (json!({"route": {"order": []}}), "route.order"),
        (json!({"route": {"order": ["email", "sms"]}}), "route.order[1]"),
        (json!({"route": {"order": ["email", "email"]}}), "route.order[1]"),
        (json!({"route": {"order": ["email"], "wait": "8d"}}), "route.wait"),
        (json!({"route": {"order": ["email"]}, "channels": ["email"]}), "route"),
    ] {
        assert_eq!(
            live.try_send(email("a@example.test").with(extra)).await.problem(),
            (422, "invalid", field)
        );
    }
}
