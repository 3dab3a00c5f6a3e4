//! Bad input gets a problem that names the field, and stores nothing.

use futures::future::join_all;
use reqwest::Method;

use crate::harness::*;

const MEGABYTE: usize = 1024 * 1024;

fn nested(levels: usize) -> Value {
    (0..levels).fold(json!(1), |inner, _| json!({"a": inner}))
}

#[tokio::test]
async fn each_mistake_in_a_send_is_named() {
    let (world, _up, Tenant { test, .. }) = World::running().await;
    let new_person = json!({"id": "u1", "email": "u1@example.test"});
    let too_deep = format!("data{}", ".a".repeat(31));
    for (change, expected) in [
        (json!({"tempalte": "t"}), (422, "unknown_field", "tempalte")),
        (
            json!({"to": [new_person, {"id": "u2", "emial": ""}]}),
            (422, "unknown_field", "to[1].emial"),
        ),
        (
            json!({"to": [new_person, {"email": "a@b\r\nBcc: c@d"}]}),
            (422, "invalid", "to[1].email"),
        ),
        (json!({"to": [new_person, {"name": "No address"}]}), (422, "invalid", "to[1]")),
        (json!({"to": {"phone": "0791"}}), (422, "invalid", "to.phone")),
        (
            json!({"to": {"id": "u1", "time_zone": "Mars/Olympus"}}),
            (422, "invalid", "to.time_zone"),
        ),
        (json!({"to": []}), (422, "invalid", "to")),
        (json!({"to": [7]}), (422, "invalid", "to[0]")),
        (json!({"to": vec!["u1"; 1001]}), (422, "invalid", "to")),
        (json!({"key": "k".repeat(256)}), (422, "invalid", "key")),
        (
            json!({"content": {"email": {"text": "No subject"}}}),
            (422, "invalid", "content.email.subject"),
        ),
        (
            json!({"content": {"email": {"subject": "No body"}}}),
            (422, "invalid", "content.email.text"),
        ),
        (json!({"content": {"sms": {"text": "a\0b"}}}), (422, "invalid", "content.sms.text")),
        (
            json!({"content": {"sms": {"text": "a".repeat(MEGABYTE + 1)}}}),
            (413, "too_large", "content"),
        ),
        (json!({"content": null}), (422, "invalid", "template")),
        (json!({"content": null, "template": "t"}), (422, "unknown_template", "template")),
        (json!({"category": "news"}), (422, "unknown_category", "category")),
        (json!({"channels": ["sms"]}), (422, "invalid", "channels[0]")),
        (json!({"channels": ["fax"]}), (422, "invalid", "channels[0]")),
        (json!({"priority": 4}), (422, "invalid", "priority")),
        (json!({"send_at": "tomorrow"}), (422, "invalid", "send_at")),
        (json!({"expires_in": "soon"}), (422, "invalid", "expires_in")),
        (json!({"expires_at": "2001-01-01T00:00:00Z"}), (422, "already_expired", "expires_at")),
        (json!({"data": [1]}), (422, "invalid", "data")),
        (json!({"data": nested(32)}), (422, "invalid", &too_deep)),
        (json!({"data": {"a": "a".repeat(MEGABYTE)}}), (413, "too_large", "data")),
        (json!({"data": {"a": "a".repeat(37 * MEGABYTE)}}), (413, "too_large", "")),
    ] {
        let answer = test.try_send(email("a@example.test").with(change)).await;
        assert_eq!(answer.problem(), expected, "{}", answer.body);
    }
    for body in [&b"{\"to\": "[..], b"", b"{\"to\": \"\xff\"}", br#"{"to": "\ud800"}"#] {
        let answer = Answer::to(test.request(Method::POST, "/v1/notifications").body(body)).await;
        assert_eq!(answer.problem(), (400, "malformed_json", ""));
    }
    let stored = "select (select count(*) from recipients) + (select count(*) from notifications)
        + (select count(*) from notification_keys)";
    assert_eq!(world.number(stored).await, 0);
}

#[tokio::test]
async fn requests_at_the_limits_are_taken_and_past_them_refused_whole() {
    let (world, _server, Tenant { test, .. }) = World::new().await.and_start("serve").await;
    let batch = async |notifications: Vec<Value>| {
        test.post("/v1/notifications/batch", json!({"notifications": notifications})).await
    };
    let thousands = |count| (0..count).map(|n| emails(&format!("g{n}-"), 1000)).collect::<Vec<_>>();

    let one_more = [thousands(10), vec![email("a@example.test")]].concat();
    assert_eq!(batch(one_more).await.problem(), (422, "invalid", "notifications"));
    assert_eq!(
        batch(vec![email("a@example.test"); 1001]).await.problem(),
        (422, "invalid", "notifications")
    );
    assert_eq!(world.number("select count(*) from deliveries").await, 0);

    assert_eq!(batch(thousands(10)).await.ok()["data"].each("status"), json!(vec!["accepted"; 10]));
    test.send(email("a@example.test").with(json!({"data": nested(31)}))).await;
    test.send(email("a@example.test").with(json!({"data": {"a": "a".repeat(MEGABYTE - 100)}})))
        .await;
    assert_eq!(world.number("select count(*) from deliveries").await, 10_002);
}

#[tokio::test]
async fn a_nul_fails_its_own_request_and_no_other() {
    let (_world, _up, Tenant { test, .. }) = World::running().await;

    let answers = join_all((0..60).map(|n| {
        let key = if n % 3 == 0 { format!("{n}\0") } else { format!("{n}") };
        test.try_send(email("a@example.test").with(json!({"key": key})))
    }))
    .await;

    let statuses: Vec<_> = answers.iter().map(|answer| answer.status).collect();
    assert_eq!(statuses, [422, 202, 202].repeat(20));
    test.captured(40).await;
    eventually(20, async || test.get("/v1/refusals").await.ok()["data"].as_array().unwrap().len())
        .await;
}

#[tokio::test]
async fn mistakes_in_paths_and_queries_are_named() {
    let (_world, _up, Tenant { test, .. }) = World::running().await;
    for (path, expected) in [
        ("/v1/deliveries?status=sent", (422, "invalid", "status")),
        ("/v1/deliveries?stauts=failed", (422, "unknown_field", "stauts")),
        ("/v1/deliveries?limit=0", (422, "invalid", "limit")),
        ("/v1/deliveries?after=x", (422, "invalid", "after")),
        ("/v1/deliveries?recipient=%00", (422, "invalid", "recipient")),
        ("/v1/recipients/%00", (422, "invalid", "id")),
        ("/v1/deliveries/nonsense", (404, "not_found", "")),
        ("/v2/deliveries", (404, "not_found", "")),
        ("/v1/notifications", (405, "method_not_allowed", "")),
    ] {
        assert_eq!(test.get(path).await.problem(), expected, "{path}");
    }
}
