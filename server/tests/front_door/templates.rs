//! Stored templates.

use crate::harness::*;

fn text_template(text: &str) -> Value {
    json!({"sms": {"text": text}})
}

fn by_template(data: Value) -> Value {
    json!({"to": {"phone": "+447911123456"}, "template": "t", "data": data})
}

#[tokio::test]
async fn a_template_sees_the_data_the_recipient_and_their_own_data() {
    let (_world, _up, Tenant { test, .. }) = World::running().await;
    test.publish(
        "t",
        text_template("{{ recipient.name | default('Hello') }}: {{ order }} {{ note }}"),
    )
    .await;
    let to = json!([
        {"id": "u1", "name": "First", "phone": "+447911123456", "data": {"note": "for you"}},
        {"phone": "+447911123457"},
    ]);

    test.send(by_template(json!({"order": 1042, "note": "for all"})).with(json!({"to": to}))).await;

    assert_eq!(
        test.captured(2).await.each("text"),
        json!(["First: 1042 for you", "Hello: 1042 for all"])
    );
}

#[tokio::test]
async fn a_notification_keeps_the_version_that_it_was_accepted_with() {
    let (world, _server, Tenant { test, live, .. }) = World::new().await.and_start("serve").await;
    let elsewhere_server = world.start("serve").await;
    let elsewhere = test.at(&elsewhere_server);
    elsewhere.get("/v1/deliveries").await.ok();
    assert_eq!(test.publish("t", text_template("one")).await, json!({"version": 1}));
    elsewhere.send(by_template(json!({"n": 1}))).await;
    test.publish("t", text_template("two")).await;
    test.send(by_template(json!({"n": 2}))).await;
    test.send(by_template(json!({"n": 3})).with(json!({"version": 1}))).await;
    test.post("/v1/templates/t/publish", json!({"version": 1})).await.ok();
    test.send(by_template(json!({"n": 4}))).await;

    let _worker = world.start("work").await;

    assert_eq!(test.captured(4).await.each("text"), json!(["one", "two", "one", "one"]));
    for (api, change, expected) in [
        (&live, json!({}), (422, "template_not_published", "template")),
        (&test, json!({"version": 3}), (422, "unknown_version", "version")),
        (&test, json!({"category": "security"}), (422, "invalid", "category")),
    ] {
        assert_eq!(api.try_send(by_template(json!({})).with(change)).await.problem(), expected);
    }
}

#[tokio::test]
async fn missing_data_fails_the_delivery_and_names_the_variable() {
    let (_world, _up, Tenant { test, .. }) = World::running().await;
    test.publish("t", text_template("Hello {{ name }},")).await;

    let delivery = test.delivery_when(&test.send(by_template(json!({}))).await, "failed").await;

    assert_eq!(delivery["reason"], "render_failed");
    assert_eq!(delivery["detail"], "In sms.text: Line 1, column 10: `name` has no value.");
}

#[tokio::test]
async fn hostile_templates_end_in_an_error_with_the_process_alive() {
    let (_world, _up, Tenant { test, .. }) = World::running().await;
    let long_expression = format!("{{{{ a{} }}}}", "~a".repeat(9999));
    let many_branches = format!("{{% if a %}}{}{{% endif %}}", "{% elif a %}".repeat(8000));
    let deep_list = "{% set n = namespace(v=1) %}{% for i in range(90000) %}\
                     {% set n.v = [n.v] %}{% endfor %}{{ n.v }}";
    for source in [&*long_expression, &many_branches, deep_list, "Hello\n{{ name"] {
        let version = json!({"category": "informational", "content": text_template(source)});
        let refused = test.post("/v1/templates/t/versions", version).await;
        assert_eq!(refused.problem(), (422, "invalid_template", "content.sms.text"));
    }

    let doubling = "{% set a = [a, a] %}".repeat(60);
    test.publish("t", text_template(&format!("{doubling}{{{{ a }}}}"))).await;
    let id = test.send(by_template(json!({"a": 1}))).await;
    assert_eq!(test.delivery_when(&id, "failed").await["reason"], "render_failed");

    test.delivery_when(&test.send(sms("+447911123456")).await, "handed_off").await;
}
