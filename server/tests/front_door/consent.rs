//! Changes of consent, their records, and the suppression list.

use futures::{StreamExt, stream};

use crate::harness::*;

#[tokio::test]
async fn two_opt_outs_while_a_send_waits_both_hold() {
    let (_world, _up, Tenant { test, .. }) = World::running().await;
    test.put("/v1/recipients/u1", json!({"email": "u1@example.test"})).await.ok();
    test.post("/v1/recipients/u1/devices", json!({"platform": "fcm", "token": "t"})).await.ok();
    let content =
        json!({"email": {"subject": "Hello", "text": "Hello"}, "push": {"title": "Hello"}});
    let id = test.send(json!({"to": "u1", "content": content, "send_at": in_seconds(4)})).await;

    test.prefer("u1", json!({"channels": {"email": false}})).await;
    let both = test.prefer("u1", json!({"channels": {"push": false}})).await;
    test.send(email("").with(json!({"to": {"id": "u1", "name": "Another name"}}))).await;

    assert_eq!(both["channels"], json!({"email": false, "push": false}));
    eventually(json!(["opted_out", "opted_out"]), async || {
        test.deliveries_of(&id).await.each("reason")
    })
    .await;
    assert_eq!((test.count("suppressed").await, test.about("u1", "/preferences").await), (3, both));
}

#[tokio::test]
async fn nothing_is_authorized_after_an_acknowledged_opt_out() {
    const ROUNDS: usize = 3000;
    let (world, _up, Tenant { live, .. }) = World::running().await;
    let _second_worker = world.start("work").await;
    let provider = live.connect("sendgrid", json!({})).await;
    let file: String = (0..ROUNDS).map(|n| format!("u{n},u{n}@example.test\n")).collect();
    live.import("", format!("id,email\n{file}")).await;

    let round = async |n: usize| {
        let id = format!("u{n}");
        let opt_out = async {
            pause(fastrand::Rng::with_seed(n as u64).u64(..120)).await;
            match n % 3 {
                0 => live.prefer(&id, json!({"channels": {"email": false}})).await,
                1 => {
                    live.prefer(&id, json!({"categories": {"informational": {"email": false}}}))
                        .await
                }
                _ => live
                    .post(
                        "/v1/suppressions",
                        json!({"address": format!("{id}@example.test"), "reason": "complaint"}),
                    )
                    .await
                    .ok(),
            };
            domain::Time::now()
        };
        let (_, acknowledged) = tokio::join!(live.send(email_in("informational", &id)), opt_out);
        (format!("{id}@example.test"), acknowledged)
    };
    let acknowledged: std::collections::HashMap<_, _> =
        stream::iter(0..ROUNDS).map(round).buffer_unordered(12).collect().await;

    world.expect_settled().await;
    let attempts = sqlx::query_as("select address, authorized_at, consent from attempts");
    let attempts: Vec<(String, domain::Time, i32)> = attempts.fetch_all(&world.db).await.unwrap();
    for (address, authorized_at, consent) in &attempts {
        assert!(*authorized_at < acknowledged[address] && *consent == 0, "{address}");
    }
    // Both sides must have won often, or there was no race.
    assert!((30..ROUNDS - 30).contains(&attempts.len()), "{} went", attempts.len());
    assert_eq!(
        (provider.received().len(), live.count("suppressed").await),
        (attempts.len(), ROUNDS - attempts.len())
    );
}

#[tokio::test]
async fn records_say_what_changed_never_change_and_are_safe_in_a_spreadsheet() {
    let (world, _up, Tenant { test, .. }) = World::running().await;
    test.put("/v1/recipients/=1+1", json!({"email": "u1@example.test"})).await.ok();
    let off = json!({"categories": {"promotional": {"email": false}}});
    test.prefer(
        "=1+1",
        off.clone().with(json!({"wording": "@SUM(A1), \"please\"", "source": "Checkout"})),
    )
    .await;
    test.prefer("=1+1", off.clone()).await;
    test.prefer("=1+1", json!({"channels": {"sms": true}})).await;

    let records = test.about("=1+1", "/consent").await["data"].take();
    assert_eq!(records.each("change"), json!([off, {"channels": {"sms": true}}]));
    assert_eq!(
        (records[0]["via"].text(), records[0]["actor"].text()),
        ("api", "API key “First key”")
    );
    let csv = test.get("/v1/consent").await.ok();
    let first = csv.text().lines().nth(1).unwrap();
    assert!(first.starts_with(r#""'=1+1","1","#), "{first}");
    assert!(
        first.ends_with(r#""Checkout","promotional.email off","'@SUM(A1), ""please""""#),
        "{first}"
    );
    for change in ["update consent_records set wording = null", "delete from consent_records"] {
        assert!(sqlx::query(change).execute(&world.db).await.is_err());
    }
    for (change, field) in [
        (json!({"categories": {"security": {"email": false}}}), "categories.security"),
        (json!({"categories": {"none": {"email": false}}}), "categories.none"),
        (json!({"quiet_hours": {"sms": {"from": "22:00", "to": "22:00"}}}), "quiet_hours.sms.to"),
        (json!({"quiet_hours": {"sms": {"from": "25:00", "to": "07:00"}}}), "quiet_hours.sms.from"),
    ] {
        assert_eq!(test.patch("/v1/recipients/=1+1/preferences", change).await.problem().2, field);
    }
}

#[tokio::test]
async fn a_bounce_suppresses_the_address_and_lifting_it_leaves_an_opt_out() {
    let (world, _up, Tenant { live, .. }) = World::running().await;
    let provider = live.connect("smtp", json!({})).await;
    live.put("/v1/recipients/u1", json!({"email": "gone@example.test"})).await.ok();
    live.prefer("u1", json!({"categories": {"promotional": {"email": false}}})).await;
    provider.next([Behaviour::RejectAddress]);

    assert_eq!(live.outcome(email("Gone@example.test")).await, "bad_address");
    assert_eq!(live.outcome(email_in("security", "u1")).await, "address_suppressed");
    let listed = live.get("/v1/suppressions?address=GONE@example.test").await.ok()["data"].take();
    live.delete(&format!("/v1/suppressions/{}", listed[0]["id"].text())).await.ok();

    assert_eq!(live.outcome(email_in("security", "u1")).await, "handed_off");
    assert_eq!(live.outcome(email_in("promotional", "u1")).await, "opted_out");
    assert_eq!(
        world.number("select count(*) from audit_entries where action like 'Lifted%bounce%'").await,
        1
    );
}

#[tokio::test]
async fn every_spelling_of_a_number_is_one_number_and_stop_suppresses_it() {
    let (_world, _up, Tenant { live, .. }) = World::running().await;
    live.connect("twilio", json!({})).await;
    let national = json!({"phone": "07911 123456"});
    assert_eq!(
        live.put("/v1/recipients/u1", national.clone()).await.problem(),
        (422, "invalid", "phone")
    );
    live.patch("/v1/settings", json!({"region": "GB"})).await.ok();
    for (id, person) in [("u1", national), ("u2", json!({"phone": "+44 (0)7911 123456"}))] {
        assert_eq!(
            live.put(&format!("/v1/recipients/{id}"), person).await.ok()["phone"],
            "+447911123456"
        );
    }

    let stop = live
        .post("/v1/suppressions", json!({"address": "447911123456", "reason": "stop"}))
        .await
        .ok();

    assert_eq!(stop["address"], "+447911123456");
    let lifted = live.delete(&format!("/v1/suppressions/{}", stop["id"].text())).await;
    assert_eq!(lifted.problem(), (409, "own_opt_out", ""));
    live.prefer("u1", json!({"channels": {"sms": true}})).await;
    for to in [json!("u1"), json!("u2"), json!({"phone": "07911123456"})] {
        assert_eq!(
            live.outcome(sms("").with(json!({"to": to, "category": "security"}))).await,
            "stop"
        );
    }
    assert_eq!(live.about("u2", "/consent").await["data"].each("via"), json!(["stop"]));
}

#[tokio::test]
async fn a_category_is_checked_audited_and_cannot_reveal_what_was_sensitive() {
    let (world, _up, tenant) = World::running().await;
    let Tenant { live, test, .. } = &tenant;
    let promotion = json!({"class": "promotional", "required": true});
    assert_eq!(live.put("/v1/categories/offers", promotion).await.problem().2, "required");
    assert_eq!(
        live.put("/v1/categories/sms", json!({"class": "promotional"})).await.problem().2,
        "key"
    );
    assert_eq!(
        test.put("/v1/categories/transactional", json!({"required": true})).await.status,
        403
    );
    let id = live.send(email("a@example.test").with(json!({"category": "security"}))).await;

    let changed = live.put("/v1/categories/security", json!({"sensitive": false})).await.ok();

    assert_eq!((&changed["required"], &changed["expires_in"]), (&json!(true), &json!("30m")));
    assert_eq!(
        world
            .number("select count(*) from audit_entries where action like '%sensitive to false'")
            .await,
        1
    );
    let page = format!(
        "/t/{}/live/deliveries/{}",
        tenant.id,
        live.deliveries_of(&id).await[0]["id"].text()
    );
    assert!(!Browser::of_owner(&tenant).await.get(&page).await.ok().text().contains("Hello there"));
}

#[tokio::test]
async fn changes_made_together_all_hold_and_wait_for_no_other_persons_lock() {
    let (world, _up, Tenant { test, .. }) = World::running().await;
    test.import("", "id,email\nbusy,busy@example.test\nu1,u1@example.test\n").await;
    let mut holder = world.db.begin().await.unwrap();
    sqlx::query("select from recipients where handle = 'busy' for update")
        .execute(&mut *holder)
        .await
        .unwrap();

    let others = async {
        let join =
            async |n| test.prefer("u1", json!({"topics": {format!("topic-{n}"): true}})).await;
        let nobody =
            test.patch("/v1/recipients/nobody/preferences", json!({"channels": {"sms": false}}));
        let (_, nobody) = tokio::join!(futures::future::join_all((0..40).map(join)), nobody);
        assert_eq!(nobody.problem(), (404, "not_found", ""));
        holder.commit().await.unwrap();
    };
    let (busy, ()) = tokio::join!(test.prefer("busy", json!({"channels": {"sms": false}})), others);

    assert_eq!(busy["channels"], json!({"sms": false}));
    assert_eq!(test.about("u1", "/preferences").await["topics"].as_array().unwrap().len(), 40);
    assert_eq!(
        test.about("u1", "/consent").await["data"].each("number"),
        json!(Vec::from_iter(1..=40))
    );
}
