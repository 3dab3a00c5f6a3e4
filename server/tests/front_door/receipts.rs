//! Callbacks, and what they change.

use std::time::{Duration, SystemTime};

use crate::harness::*;

const WITH_CALLBACKS: [&str; 7] =
    ["smtp", "ses", "sendgrid", "postmark", "resend", "twilio", "vonage"];

#[tokio::test]
async fn only_a_genuine_callback_of_the_same_account_changes_anything() {
    let world = World::new().await;
    let up = world.start("up").await;
    for kind in WITH_CALLBACKS {
        let (Tenant { live, .. }, stranger) =
            (world.tenant(&up).await, world.tenant(&up).await.live);
        let account = live.connect(kind, json!({})).await;
        let (sibling, foreign) =
            (live.connect(kind, json!({})).await, stranger.connect(kind, json!({})).await);
        account.hide_from_lookups(true);
        let id = live.hand_off(message_for(kind)).await;
        let bounce = [(&account.received()[0], Event::HardBounce)];

        let mut refused = vec![foreign.callback(&account.callback_url, &bounce)];
        let mut unsigned = account.callback(&account.callback_url, &bounce);
        unsigned.headers.retain(|(name, _)| name.eq_ignore_ascii_case("content-type"));
        unsigned.body = String::from_utf8_lossy(&unsigned.body).replace("dlv_", "dlv_0").into();
        refused.push(unsigned);
        if ["ses", "sendgrid", "resend", "vonage"].contains(&kind) {
            let last_week = SystemTime::now() - Duration::from_secs(7 * 86_400);
            refused.push(account.callback_at(&account.callback_url, &bounce, last_week));
        }
        for post in &refused {
            assert_eq!(post.send().await, 401, "{kind}");
        }
        // These are authentic, and about a delivery that their account never had.
        for other in [&sibling, &foreign] {
            assert_eq!(other.callback(&other.callback_url, &bounce).send().await, 200, "{kind}");
        }

        world.expect_receipts_read().await;
        let story = live.story(&id).await;
        assert_eq!(
            (story["status"].text(), &story["receipts"]),
            ("handed_off", &json!([])),
            "{kind}"
        );
        for tenant in [&live, &stranger] {
            assert_eq!(tenant.get("/v1/suppressions").await.ok()["data"], json!([]), "{kind}");
        }
        let counted = async || {
            let counts = live.health(&account).await["refused_callbacks"].each("count");
            counts.as_array().unwrap().iter().flat_map(Value::as_u64).sum::<u64>() as usize
        };
        eventually(refused.len(), counted).await;

        account.report(0, Event::HardBounce).await;

        assert_eq!(live.delivery_when(&id, "bounced").await["reason"], "bad_address", "{kind}");
        assert_eq!(live.outcome(message_for(kind)).await, "address_suppressed", "{kind}");
    }
    world.expect_settled().await;
}

#[tokio::test]
async fn only_a_dead_address_or_a_complaint_suppresses_and_a_repeat_counts_once() {
    let world = World::new().await;
    let up = world.start("up").await;
    for kind in &WITH_CALLBACKS[..5] {
        let Tenant { live, .. } = world.tenant(&up).await;
        let account = live.connect(kind, json!({})).await;
        for (index, (event, status, next)) in [
            (Event::SoftBounce, "bounced", "handed_off"),
            (Event::HardBounce, "bounced", "address_suppressed"),
            (Event::Complaint, "handed_off", "complaint"),
        ]
        .into_iter()
        .enumerate()
        {
            let (person, address) = (format!("u{index}"), format!("u{index}@example.test"));
            live.put(&format!("/v1/recipients/{person}"), json!({"email": address})).await.ok();
            let id = live.hand_off(email_in("informational", &person)).await;

            for _ in 0..2 {
                account.report(account.received().len() - 1, event).await;
                world.expect_receipts_read().await;
            }

            let story = live.story(&id).await;
            assert_eq!(story["status"], status, "{kind} {event:?}");
            assert_eq!(story["receipts"].as_array().unwrap().len(), 1, "{kind} {event:?}");
            assert_eq!(live.outcome(email_in("informational", &person)).await, next, "{kind}");
        }
        assert_eq!(live.about("u2", "/consent").await["data"].each("via"), json!(["complaint"]));
        assert_eq!(live.outcome(email_in("security", "u2")).await, "handed_off");
    }
    world.expect_settled().await;
}

#[tokio::test]
async fn a_receipt_that_overtakes_its_call_still_counts() {
    let (world, _up, Tenant { live, .. }) = World::running().await;
    let account = live.connect("sendgrid", json!({"price": "0.01"})).await;
    account.always(Behaviour::Slow(Duration::from_secs(2)));
    let id = live.send(email("a@example.test")).await;
    eventually(1, async || account.received().len()).await;

    account.report(0, Event::Delivered).await;

    assert_eq!(live.story(&id).await["status"], "in_flight");
    assert_eq!(live.delivery_when(&id, "delivered").await["cost"], "0.01");
    world.expect_settled().await;
}

#[tokio::test]
async fn delivered_and_a_failure_end_the_same_in_either_order() {
    let world = World::new().await;
    let up = world.start("up").await;
    for (kind, status) in [("ses", "bounced"), ("twilio", "delivered")] {
        for events in [[Event::Delivered, Event::HardBounce], [Event::HardBounce, Event::Delivered]]
        {
            let Tenant { live, .. } = world.tenant(&up).await;
            let account = live.connect(kind, json!({})).await;
            account.hide_from_lookups(true);
            let id = live.hand_off(message_for(kind)).await;

            for event in events {
                account.report(0, event).await;
                world.expect_receipts_read().await;
            }

            let story = live.story(&id).await;
            assert_eq!(
                (story["status"].text(), story["receipts"].as_array().unwrap().len()),
                (status, 2)
            );
        }
    }
    world.expect_settled().await;
}

#[tokio::test]
async fn repeated_and_shuffled_callbacks_give_every_delivery_the_same_story() {
    let (world, _up, Tenant { live, .. }) = World::running().await;
    let account = live.connect("resend", json!({})).await;
    account.call_back(
        &account.callback_url,
        vec![Event::Delivered, Event::Opened, Event::SoftBounce],
        true,
    );

    live.send(emails("a", 60)).await;

    eventually(180, async || world.number("select count(*) from receipts").await).await;
    world.expect_settled().await;
    assert_eq!(json!(live.log("").await).each("reason"), json!(vec!["undelivered"; 60]));
    assert_eq!(world.number("select count(*) from receipts").await, 180);
}

#[tokio::test]
async fn a_receipt_survives_a_crash_once_it_is_answered() {
    let (world, mut up, Tenant { live, .. }) = World::running().await;
    let account = live.connect("postmark", json!({})).await;
    let id = live.hand_off(email("a@example.test")).await;
    up.stop(nix::sys::signal::Signal::SIGTERM).await;
    let mut server = world.start("serve").await;
    let url = account.callback_url.replace(&up.url(), &server.url());

    assert_eq!(
        account.callback(&url, &[(&account.received()[0], Event::Delivered)]).send().await,
        200
    );
    server.stop(nix::sys::signal::Signal::SIGKILL).await;

    let again = world.start("up").await;
    live.at(&again).delivery_when(&id, "delivered").await;
}

#[tokio::test]
async fn an_earlier_attempts_failure_does_not_fail_a_retry() {
    let (world, _up, Tenant { live, .. }) = World::running().await;
    let account = live.connect("twilio", json!({})).await;
    account.hide_from_lookups(true);
    let id = live.hand_off(sms("+447911123456")).await;
    account.report(0, Event::SoftBounce).await;
    let failed = live.delivery_when(&id, "failed").await;
    live.post(&format!("/v1/deliveries/{}/retry", failed["id"].text()), json!({})).await.ok();
    live.delivery_when(&id, "handed_off").await;

    account.report(0, Event::HardBounce).await;
    world.expect_receipts_read().await;
    assert_eq!(live.story(&id).await["status"], "handed_off");
    account.report(1, Event::Delivered).await;

    assert_eq!(
        live.delivery_when(&id, "delivered").await["receipts"].each("attempt"),
        json!([1, 1, 2])
    );
}

#[tokio::test]
async fn a_copys_bounce_suppresses_only_the_copy_and_only_on_a_providers_word() {
    let world = World::new().await;
    let up = world.start("up").await;
    for (kind, expected) in [("sendgrid", json!(["copy@example.test"])), ("smtp", json!([]))] {
        let Tenant { live, .. } = world.tenant(&up).await;
        let account = live.connect(kind, json!({})).await;
        let mut request = email("a@example.test");
        request["content"]["email"]["cc"] = json!(["copy@example.test"]);
        let id = live.hand_off(request).await;
        let mut copy = account.received().remove(0);
        copy.to = "copy@example.test".to_owned();

        account.callback(&account.callback_url, &[(&copy, Event::HardBounce)]).send().await;

        world.expect_receipts_read().await;
        assert_eq!(live.story(&id).await["status"], "handed_off");
        let suppressed = live.get("/v1/suppressions").await.ok()["data"].each("address");
        assert_eq!(suppressed, expected);
    }
}

#[tokio::test]
async fn stop_blocks_a_number_until_start_and_a_replayed_start_lifts_nothing() {
    let world = World::new().await;
    let up = world.start("up").await;
    for kind in ["twilio", "vonage"] {
        let Tenant { live, .. } = world.tenant(&up).await;
        let account = live.connect(kind, json!({})).await;
        live.put("/v1/recipients/u1", json!({"phone": "+44 (0)7911 123456"})).await.ok();
        let code = sms("").with(json!({"to": "u1", "category": "security"}));
        let text = |words| account.inbound(kind, &account.callback_url, "+447911123456", words);
        let start = text("Start");

        for (post, outcome) in [
            (text("Please stop by at noon"), "handed_off"),
            (text("stop"), "stop"),
            (start.clone(), "handed_off"),
            (text("UNSUBSCRIBE"), "stop"),
            (start, "stop"),
        ] {
            assert_eq!(post.send().await, 200);
            world.expect_receipts_read().await;
            assert_eq!(live.outcome(code.clone()).await, outcome, "{kind}");
        }

        assert_eq!(
            live.about("u1", "/consent").await["data"].each("via"),
            json!(["stop", "start", "stop"])
        );
    }
}

#[tokio::test]
async fn reads_and_clicks_join_the_timeline_and_change_no_status() {
    let (world, _up, Tenant { test, .. }) = World::running().await;
    let id = test.hand_off(email("a@example.test")).await;
    let path = format!("/v1/deliveries/{}/events", test.story(&id).await["id"].text());

    for event in ["read", "clicked"] {
        assert_eq!(test.post(&path, json!({"type": event})).await.status, 202);
    }

    assert_eq!(
        test.post(&path, json!({"type": "delivered"})).await.problem(),
        (422, "invalid", "type")
    );
    world.expect_receipts_read().await;
    let story = test.story(&id).await;
    assert_eq!(story["timeline"].each("event"), json!([null, null, null, "read", "clicked"]));
    assert_eq!(story["status"], "handed_off");
}

#[tokio::test]
async fn a_receipt_about_someone_erased_keeps_nothing_of_them() {
    let (world, _up, Tenant { live, .. }) = World::running().await;
    let account = live.connect("ses", json!({})).await;
    live.put("/v1/recipients/u1", json!({"email": "gone@example.test"})).await.ok();
    let id = live.hand_off(email_in("informational", "u1")).await;
    account.report(0, Event::SoftBounce).await;
    live.delivery_when(&id, "bounced").await;
    live.delete("/v1/recipients/u1").await.ok();

    account.report(0, Event::Complaint).await;

    world.expect_receipts_read().await;
    let traces =
        "select (select count(*) from receipts where num_nonnulls(detail, copy, provider_ref) > 0)
        + (select count(*) from suppressions where num_nonnulls(address, detail) > 0)";
    assert_eq!(world.number(traces).await, 0);
    assert_eq!(live.outcome(email("gone@example.test")).await, "complaint");
}
