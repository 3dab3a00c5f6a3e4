//! Who may be told: each check, at each priority.

use futures::future::join_all;

use crate::harness::*;

const GOES: &str = "handed_off";

#[tokio::test]
async fn each_check_decides_as_it_should_at_each_priority_and_a_dry_run_agrees() {
    let (_world, _up, Tenant { live, test, .. }) = World::running().await;
    let provider = live.connect("sendgrid", json!({"price": "0.01"})).await;
    let class = json!({"class": "informational"});
    live.put("/v1/categories/letters", class.clone().with(json!({"opt_in": true}))).await.ok();
    live.put("/v1/categories/polite", class.clone().with(json!({"respect_quiet_hours": true})))
        .await
        .ok();
    live.put("/v1/categories/vital", class.with(json!({"required": true}))).await.ok();
    live.patch("/v1/settings", json!({"frequency_cap": {"count": 2, "window": "1h"}})).await.ok();
    let (none, quiet) = (json!({}), json!({"quiet_hours": {"email": quiet_now()}}));
    let switch = |key: &str, on| json!({"categories": {key: {"email": on}}});
    let (email_off, news) = (json!({"channels": {"email": false}}), "informational");

    // The person, their preferences, their address's suppression, the category, and what follows
    // at priority 1 and at the others.
    let table = [
        (json!({"email": null}), &none, "", news, "no_address", "no_address"),
        (json!({}), &none, "bounce", news, "address_suppressed", "address_suppressed"),
        (json!({}), &none, "bounce", "vital", "address_suppressed", "address_suppressed"),
        (json!({}), &none, "stop", "vital", "stop", "stop"),
        (json!({}), &none, "complaint", news, "complaint", "complaint"),
        (json!({}), &none, "complaint", "vital", GOES, GOES),
        (json!({}), &email_off, "", news, "opted_out", "opted_out"),
        (json!({}), &email_off, "", "vital", GOES, GOES),
        (json!({}), &switch(news, false), "", news, "opted_out", "opted_out"),
        (json!({}), &switch(news, false), "", "polite", GOES, GOES),
        (json!({}), &none, "", "letters", "no_consent", "no_consent"),
        (json!({}), &switch("letters", true), "", "letters", GOES, GOES),
        (json!({"preferred_channels": ["sms"]}), &none, "", news, GOES, "channel_not_preferred"),
        (json!({}), &quiet, "", news, GOES, "quiet_hours"),
        (json!({}), &quiet, "", "polite", "quiet_hours", "quiet_hours"),
        (json!({"time_zone": "Asia/Tokyo"}), &quiet, "", news, GOES, GOES),
        (json!({}), &json!({"quiet_hours": {"sms": quiet_now()}}), "", news, GOES, GOES),
    ];
    for (row, (person, preferences, suppression, category, urgent, others)) in
        table.iter().enumerate()
    {
        let (id, address) = (format!("u{row}"), format!("U{row}@example.test"));
        live.put(&format!("/v1/recipients/{id}"), json!({"email": address}).with(person.clone()))
            .await
            .ok();
        live.prefer(&id, (*preferences).clone()).await;
        if !suppression.is_empty() {
            live.post(
                "/v1/suppressions",
                json!({"address": address.to_lowercase(), "reason": suppression}),
            )
            .await
            .ok();
        }
        for (priority, expected) in [(1, *urgent), (2, *others), (3, *others)] {
            let request = email_in(category, &id).with(json!({"priority": priority}));
            let dry = live.try_send(request.clone().with(json!({"dry_run": true}))).await.ok();
            let foreseen = dry["deliveries"][0]["reason"].as_str().unwrap_or(GOES);
            assert_eq!(
                (&*live.outcome(request).await, foreseen),
                (expected, expected),
                "row {row} at {priority}"
            );
        }
    }
    let goes = table.iter().map(|row| usize::from(row.4 == GOES) + 2 * usize::from(row.5 == GOES));
    assert_eq!(provider.received().len(), goes.sum::<usize>());

    for (priority, expected) in [(1, GOES), (2, "frequency_cap"), (3, "frequency_cap")] {
        assert_eq!(
            live.outcome(email_in(news, "u16").with(json!({"priority": priority}))).await,
            expected
        );
    }
    for priority in 1..=3 {
        let stale = sms("+447911123456").with(json!({"priority": priority, "expires_in": "3s"}));
        let accepted = live.try_send(stale).await.ok();
        assert_eq!(accepted["warnings"].each("code"), json!(["no_provider"]));
        assert_eq!(live.deliveries_of(accepted["id"].text()).await[0]["reason"], "no_provider");
    }
    eventually(3, async || live.count("expired").await).await;
    assert_eq!(test.outcome(email("u1@example.test")).await, GOES);
}

#[tokio::test]
async fn quiet_hours_defer_without_extending_a_deadline_and_end_when_the_person_says() {
    let (world, _up, Tenant { test, .. }) = World::running().await;
    test.put("/v1/recipients/u1", json!({"email": "u1@example.test"})).await.ok();
    let hours = quiet_now();
    test.prefer("u1", json!({"quiet_hours": {"email": hours}})).await;
    let open_ended = test.send(email_in("informational", "u1")).await;
    let brief = test.send(email_in("informational", "u1").with(json!({"expires_in": "2s"}))).await;

    assert_eq!(test.delivery_when(&brief, "expired").await["attempts"], json!([]));
    let waiting = test.delivery_when(&open_ended, "queued").await;
    let time = |field: &str| waiting[field].text().parse::<domain::Time>().unwrap();
    assert_eq!(
        (&waiting["reason"], &waiting["due_at"].text()[11..16]),
        (&json!("quiet_hours"), hours["to"].text())
    );
    assert_eq!(time("expires_at").since(time("due_at")), domain::time::DAY);

    test.prefer("u1", json!({"quiet_hours": {"email": null}})).await;
    assert_eq!(test.delivery_when(&open_ended, "handed_off").await["attempts"][0]["consent"], 2);
    world.expect_settled().await;
}

#[tokio::test]
async fn a_hundred_concurrent_sends_against_a_cap_of_three_give_three() {
    let (world, _up, Tenant { live, test, .. }) = World::running().await;
    let _second_worker = world.start("work").await;
    live.patch("/v1/settings", json!({"frequency_cap": {"count": 3, "window": "1h"}})).await.ok();
    test.put("/v1/recipients/u1", json!({"email": "u1@example.test", "phone": "+447911123456"}))
        .await
        .ok();
    let content = json!({"email": {"subject": "Hello", "text": "Hello"}, "sms": {"text": "Hello"}});

    let request = |n: u8| json!({"key": n.to_string(), "to": "u1", "content": content, "priority": 2 + n % 2});
    join_all((0..100).map(|n| test.send(request(n)))).await;

    world.expect_settled().await;
    let went = test.log("status=handed_off").await;
    let notifications: std::collections::HashSet<_> =
        went.iter().map(|d| d["notification"].text()).collect();
    assert_eq!((notifications.len(), went.len(), test.count("suppressed").await), (3, 6, 194));
}

#[tokio::test]
async fn the_promotional_cap_counts_only_promotions_and_a_retry_once() {
    let (_world, _up, Tenant { live, .. }) = World::running().await;
    let provider = live.connect("sendgrid", json!({})).await;
    // It is past noon there, or before it, but never about to be another day.
    let hour: i32 = in_seconds(0)[11..13].parse().unwrap();
    let zone = format!("Etc/GMT{:+}", hour - 12);
    live.patch("/v1/settings", json!({"promotional_daily_cap": 2, "time_zone": zone})).await.ok();
    live.put("/v1/recipients/u1", json!({"email": "u1@example.test"})).await.ok();
    provider.next([Behaviour::Fail, Behaviour::Fail]);

    live.delivery_when(&live.send(email_in("promotional", "u1")).await, GOES).await;

    for (category, expected) in [
        ("informational", GOES),
        ("promotional", GOES),
        ("promotional", "promotional_cap"),
        ("informational", GOES),
    ] {
        assert_eq!(live.outcome(email_in(category, "u1")).await, expected);
    }
}

#[tokio::test]
async fn a_dry_run_stores_nothing_and_gives_the_time_content_and_cost() {
    let (world, _up, Tenant { live, .. }) = World::running().await;
    live.connect("sendgrid", json!({"price": "0.01"})).await;
    live.publish(
        "t",
        json!({"email": {"subject": "For {{ who }}", "text": "{{ recipient.name }}"}}),
    )
    .await;
    let (at, person) = (in_seconds(600), |id: &str| json!({"id": id, "email": "a@example.test"}));
    let to = json!([
        person("u1").with(json!({"name": "A", "data": {"who": "you"}})),
        "nobody",
        person("u2")
    ]);

    let answer =
        live.try_send(json!({"to": to, "template": "t", "data": {"who": "all"}, "send_at": at, "dry_run": true})).await;
    live.try_send(json!({"to": "nobody", "template": "t", "dry_run": true})).await.problem();

    let deliveries = &answer.body["deliveries"];
    assert_eq!(
        (answer.status, deliveries.each("decision")),
        (200, json!(["wait", "suppress", "fail"]))
    );
    assert_eq!(deliveries.each("cost"), json!(["0.01", "0", "0"]));
    assert_eq!(
        (deliveries[0]["at"].text(), deliveries[0]["content"]["subject"].text()),
        (&*at, "For you")
    );
    assert!(deliveries[0]["content"]["text"].text().contains("/p/preview/unsubscribe"));
    live.try_send(json!({})).await.problem();
    eventually(1, async || world.number("select count(*) from refusals").await).await;
    assert_eq!(
        world
            .number(
                "select (select count(*) from recipients) + (select count(*) from notifications)"
            )
            .await,
        0
    );
}
