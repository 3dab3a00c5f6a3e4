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
async fn missing_data_is_refused_at_intake_by_name() {
    let (_world, _up, Tenant { test, .. }) = World::running().await;
    let text = "{{ name | upper }}{% if vip %}{{ perk.code }}{% endif %}{% for item in items %}{{ item.price }}{% endfor %}";
    let version = json!({"category": "informational", "content": text_template(text), "locales": {"de": text_template("{{ gruss }}")}, "publish": true});
    test.post("/v1/templates/t/versions", version).await.ok();
    let whole = json!({"name": "a", "items": [], "gruss": "b"});
    test.send(by_template(whole.clone())).await;

    for (change, field, named) in [
        (json!({"name": null}), "data.name", "`name`"),
        (json!({"vip": true}), "data.perk.code", "`perk.code`"),
        (json!({"items": [{"price": 1}, {}]}), "data", "`item.price`"),
        (json!({"gruss": null}), "data.gruss", "`gruss`"),
    ] {
        let refused = test.try_send(by_template(whole.clone().with(change))).await;
        assert_eq!(refused.problem(), (422, "missing_data", field));
        assert!(refused.body["detail"].text().contains(named), "{}", refused.body);
    }
    let own = |data| json!({"phone": format!("+44791112345{}", usize::from(data == json!({}))), "data": data});
    let list = by_template(json!({})).with(json!({"to": [own(whole), own(json!({}))]}));
    assert_eq!(test.try_send(list).await.problem().2, "to[1].data.name");

    test.publish("t", text_template("Hello {{ recipient.name }},")).await;
    let delivery = test.delivery_when(&test.send(by_template(json!({}))).await, "failed").await;
    assert_eq!(delivery["detail"], "In sms.text: `recipient.name` has no value.");
}

#[tokio::test]
async fn publishing_warns_of_data_that_recent_sends_lacked_and_a_stale_save_is_refused() {
    let (_world, _up, Tenant { test, .. }) = World::running().await;
    test.publish("t", text_template("{{ a }}")).await;
    test.send(by_template(json!({"a": 1}))).await;
    test.send(by_template(json!({"a": 1, "b": 2}))).await;
    let next = json!({"category": "informational", "content": text_template("{{ a }}{{ b }}{{ c | default(0) }}"), "base_version": 1});

    let saves = futures::future::join_all(
        (0..5).map(|_| test.post("/v1/templates/t/versions", next.clone())),
    )
    .await;
    let published = test.post("/v1/templates/t/publish", json!({"version": 2})).await.ok();

    let mut statuses: Vec<_> = saves.iter().map(|answer| answer.status).collect();
    statuses.sort();
    assert_eq!(
        (statuses, &published["latest_version"]),
        (vec![201, 409, 409, 409, 409], &json!(2))
    );
    assert_eq!(published["warnings"].each("field"), json!(["data.b"]));
    assert!(published["warnings"][0]["detail"].text().contains("1 of the last 2"));
}

#[tokio::test]
async fn a_scheduled_send_falls_back_by_locale_and_keeps_its_own_tenants_partial_as_it_was() {
    let (world, up, Tenant { test, .. }) = World::running().await;
    let other = world.tenant(&up).await.test;
    let partial = |source: &str| json!({"kind": "partial", "key": "sign", "source": source});
    test.post("/v1/snippets", partial("old")).await.ok();
    let locales = json!({"ja": text_template("ja"), "pt": text_template("pt")});
    let version = json!({"category": "informational", "content": text_template("{% include 'sign' %}"), "locales": locales, "publish": true});
    test.post("/v1/templates/t/versions", version.clone()).await.ok();
    let to = ["ja", "pt-BR", "xx"]
        .map(|locale| json!({"id": locale, "locale": locale, "phone": "+447911123456"}));

    test.send(by_template(json!({})).with(json!({"to": to, "send_at": in_seconds(2)}))).await;
    test.post("/v1/snippets", partial("new")).await.ok();

    assert_eq!(test.captured(3).await.each("text"), json!(["ja", "pt", "old"]));
    assert_eq!(
        other.post("/v1/templates/mine/versions", version).await.problem(),
        (422, "invalid_template", "content.sms.text")
    );
    assert_eq!(
        other.try_send(by_template(json!({}))).await.problem(),
        (422, "unknown_template", "template")
    );
}

#[tokio::test]
async fn an_sms_costs_by_the_segment_and_a_push_is_cut_to_fit() {
    let (_world, _up, Tenant { live, test, .. }) = World::running().await;
    let _provider = live.connect("twilio", json!({"price": "0.01"})).await;
    for (text, cost) in
        [("]".repeat(153), "0.03"), ("中".repeat(70), "0.01"), ("中".repeat(71), "0.02")]
    {
        let id =
            live.send(sms("+447911123456").with(json!({"content": text_template(&text)}))).await;
        assert_eq!(live.delivery_when(&id, "handed_off").await["cost"], cost);
    }
    test.put("/v1/recipients/u1", json!({})).await.ok();
    test.post("/v1/recipients/u1/devices", json!({"platform": "fcm", "token": "t"})).await.ok();

    let id = test
        .send(json!({"to": "u1", "content": {"push": {"title": "Hi", "body": "😀".repeat(2000)}}}))
        .await;

    assert!(
        test.delivery_when(&id, "handed_off").await["timeline"][2]["detail"]
            .text()
            .contains("was cut")
    );
    let push = test.captured(1).await[0].take();
    assert!(
        (3500..=4096).contains(&push.to_string().len()) && push["body"].text().ends_with("😀…")
    );
}

#[tokio::test]
async fn sensitive_content_is_left_out_of_a_push_and_purged_once_it_is_not_needed() {
    let (world, _up, Tenant { live, test, .. }) = World::running().await;
    let provider = live.connect("sendgrid", json!({})).await;
    provider.next([Behaviour::Accept, Behaviour::RejectMessage]);
    test.put("/v1/recipients/u1", json!({})).await.ok();
    test.post("/v1/recipients/u1/devices", json!({"platform": "fcm", "token": "t"})).await.ok();
    let secret = |text: &str| {
        let content = json!({"email": {"subject": "Code", "text": text}});
        let to = json!({"email": "a@example.test", "data": {"own": text}});
        json!({"to": to, "category": "security", "content": content, "attachments": [{"filename": "a", "content": "YQ"}]})
    };
    let kept = async || {
        let all = "select concat((select string_agg(content::json #>> '{email,text}', ' ' order by id) from notifications), '; ',
                   (select count(data) from deliveries), ' ', (select count(*) from attachments))";
        sqlx::query_scalar::<_, String>(all).fetch_one(&world.db).await.unwrap()
    };

    test.send(json!({"to": "u1", "category": "security", "content": {"push": {"title": "482913", "url": "https://shop.test/482913"}}})).await;
    live.delivery_when(&live.send(secret("sent")).await, "handed_off").await;
    let failed = live
        .delivery_when(
            &live.send(secret("failed").with(json!({"expires_in": "12s"}))).await,
            "failed",
        )
        .await;
    live.send(secret("waiting").with(json!({"send_at": in_seconds(600)}))).await;

    let push = test.captured(1).await[0].take();
    assert!(
        push["title"] == "Shop: You have a new message" && !push.to_string().contains("482913")
    );
    eventually("failed waiting; 2 2".to_owned(), kept).await;
    eventually("waiting; 1 1".to_owned(), kept).await;
    assert_eq!(
        live.post(&format!("/v1/deliveries/{}/retry", failed["id"].text()), json!({})).await.status,
        409
    );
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
