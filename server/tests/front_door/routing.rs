//! Several accounts on one channel: quotas, routes, breakers and failover.

use domain::{Time, time::DAY};

use crate::harness::*;

fn urgent(group: &str, count: usize) -> Value {
    emails(group, count).with(json!({"priority": 1}))
}

#[tokio::test]
async fn the_next_account_takes_what_a_daily_quota_leaves() {
    let (world, _up, Tenant { live, .. }) = World::running().await;
    let first = live.connect("sendgrid", json!({"rate_limit": {"per_day": 50}})).await;
    let second = live.connect("postmark", json!({})).await;

    live.send(urgent("a", 80)).await;

    world.expect_settled().await;
    assert_eq!((first.calls(), second.calls()), (50, 30));
    let health = live.health(&first).await;
    assert_eq!((health["state"].text(), &health["attempts_today"]), ("exhausted", &json!(50)));
}

#[tokio::test]
async fn behind_a_spent_quota_work_says_until_when_and_goes_as_the_day_turns() {
    let (world, _up, Tenant { live, .. }) = World::running().await;
    let provider = live.connect("sendgrid", json!({"rate_limit": {"per_day": 50}})).await;

    live.send(urgent("a", 80)).await;

    let tomorrow = json!(vec![Time::now().floor(DAY) + DAY; 30]);
    let waiting = async || json!(live.log("status=queued").await);
    eventually(tomorrow, async || waiting().await.each("due_at")).await;
    assert_eq!((waiting().await.each("reason"), provider.calls()), (json!(vec!["quota"; 30]), 50));

    // All that is stored grows a day older.
    let turn = "with quota as (update daily_quota_use set day = day - interval '1 day'),
                     lane as (update waiting set due_at = due_at - interval '1 day')
                update deliveries set due_at = due_at - interval '1 day' where status = 'queued'";
    sqlx::query(turn).execute(&world.db).await.unwrap();

    expect_each_once(&provider, 80).await;
}

#[tokio::test]
async fn raising_a_spent_quota_releases_what_waited_for_it() {
    let (_world, _up, Tenant { live, .. }) = World::running().await;
    let provider = live.connect("sendgrid", json!({"rate_limit": {"per_day": 1}})).await;
    live.hand_off(urgent("a", 1)).await;
    let id = live.send(urgent("b", 1)).await;
    let reasons = async || live.story(&id).await["timeline"].each("reason");
    eventually(json!([null, "quota"]), reasons).await;

    live.patch(&provider.path, json!({"rate_limit": {"per_day": 2}})).await.ok();

    live.delivery_when(&id, "handed_off").await;
}

#[tokio::test]
async fn two_workers_authorize_no_more_than_the_quota_in_any_second() {
    let (world, _up, Tenant { live, .. }) = World::running().await;
    let _second = world.start("work").await;
    let provider = live.connect("sendgrid", json!({"rate_limit": {"per_second": 100}})).await;

    live.send(emails("a", 400)).await;

    world.expect_settled().await;
    expect_each_once(&provider, 400).await;
    let busiest = "select max(count) from (select count(*) over (order by authorized_at
        range between interval '999 ms' preceding and current row) from attempts) windows";
    assert!(world.number(busiest).await <= 100);
}

#[tokio::test]
async fn a_throttled_account_slows_down_and_loses_nothing() {
    let (world, _up, Tenant { live, .. }) = World::running().await;
    let provider = live.connect("resend", json!({})).await;
    provider.limit(40);

    live.send(emails("a", 150)).await;

    eventually(true, async || live.health(&provider).await["held_to"].is_number()).await;
    world.expect_settled().await;
    expect_each_once(&provider, 150).await;
    // Without slowing down, all that are left would be refused again each second: 210 in all.
    assert!((110..190).contains(&provider.throttled()), "{}", provider.throttled());
}

#[tokio::test]
async fn calls_in_flight_grow_to_fill_the_quota_of_a_slow_provider() {
    let (world, _up, Tenant { live, .. }) = World::running().await;
    let provider = live.connect("sendgrid", json!({"rate_limit": {"per_second": 1000}})).await;
    provider.next([Behaviour::Slow(std::time::Duration::from_secs(1))]);
    live.hand_off(email("first@example.test")).await;
    provider.always(Behaviour::Hang);

    live.send(emails("a", 400)).await;

    eventually(400, async || world.number("select count(*) from leases").await).await;
}

#[tokio::test]
async fn a_message_fails_over_only_when_the_first_account_cannot_have_it() {
    let world = World::new().await.set("TIDINGS_PROVIDER_TIMEOUT", "3s");
    let up = world.start("up").await;
    for (behaviour, status, outcomes) in [
        (None, "handed_off", json!(["unreachable", "accepted"])),
        (Some(Behaviour::RefuseAccount), "handed_off", json!(["account_problem", "accepted"])),
        (Some(Behaviour::Fail), "handed_off", json!(["retry", "accepted"])),
        (Some(Behaviour::Throttle), "handed_off", json!(["throttled", "accepted"])),
        (Some(Behaviour::RejectMessage), "failed", json!(["rejected"])),
        (Some(Behaviour::Hang), "unknown", json!(["unknown"])),
    ] {
        let Tenant { live, .. } = world.tenant(&up).await;
        let (first, second) =
            (live.connect("smtp", json!({})).await, live.connect("ses", json!({})).await);
        behaviour
            .map_or_else(|| first.refuse_connections(true), |behaviour| first.always(behaviour));

        let id = live.send(email("a@example.test")).await;

        live.delivery_when(&id, status).await;
        pause(300).await;
        assert_eq!(live.story(&id).await["attempts"].each("outcome"), outcomes);
        assert_eq!(second.calls(), usize::from(status == "handed_off"), "{behaviour:?}");
    }
}

#[tokio::test]
async fn failures_of_many_messages_open_the_breaker_and_one_poisonous_message_does_not() {
    let (world, _up, Tenant { live, .. }) = World::running().await;
    let provider = live.connect("sendgrid", json!({})).await;
    provider.treat("poison@example.test", [Behaviour::Fail; 3]);
    live.delivery_when(&live.send(email("poison@example.test")).await, "failed").await;
    assert_eq!(live.health(&provider).await["state"], "working");

    provider.always(Behaviour::Fail);
    live.send(emails("a", 30)).await;
    eventually(json!("broken"), async || live.health(&provider).await["state"].take()).await;
    let calls = provider.calls();
    eventually(true, async || provider.calls() >= 33.max(calls + 1)).await;
    provider.always(Behaviour::Accept);

    world.expect_settled().await;
    expect_each_once(&provider, 30).await;
    assert_eq!(live.count("failed").await, 1);
}

#[tokio::test]
async fn a_busy_account_overflows_into_the_next_only_once_work_has_waited() {
    let (world, _up, Tenant { live, .. }) = World::running().await;
    let first = live.connect("sendgrid", json!({"rate_limit": {"per_second": 10}})).await;
    let second = live.connect("sendgrid", json!({})).await;
    live.hand_off(email("one@example.test")).await;
    assert_eq!((first.calls(), second.calls()), (1, 0));

    live.send(emails("a", 300)).await;

    world.expect_settled().await;
    assert!(first.calls() + second.calls() == 301 && second.calls() > 100, "{}", second.calls());
}

#[tokio::test]
async fn accounts_are_chosen_by_order_weight_or_price() {
    let (world, _up, Tenant { live, .. }) = World::running().await;
    let heavy = live
        .connect("sendgrid", json!({"price": "0.002", "route": {"order": 2, "weight": 9}}))
        .await;
    let first = live.connect("sendgrid", json!({"price": "0.003", "route": {"order": 1}})).await;
    let cheap = live
        .connect("sendgrid", json!({"price": "0.001", "route": {"order": 3, "weight": 0}}))
        .await;
    let calls_after = async |strategy: &str, count| {
        live.patch("/v1/settings", json!({"routing": {"email": strategy}})).await.ok();
        live.send(emails(strategy, count)).await;
        world.expect_settled().await;
        [&first, &cheap, &heavy].map(|account| account.calls())
    };

    assert_eq!(calls_after("order", 5).await, [5, 0, 0]);
    assert_eq!(calls_after("price", 5).await, [5, 5, 0]);
    let [first, cheap, heavy] = calls_after("weight", 200).await;
    assert!(first > 5 && cheap == 5 && heavy > 150, "{first} {cheap} {heavy}");
}

#[tokio::test]
async fn an_account_for_one_category_neither_takes_nor_holds_up_the_rest() {
    let (_world, _up, Tenant { live, .. }) = World::running().await;
    let only = |category| json!({"route": {"categories": [category]}});
    let offers = live.connect("sendgrid", only("promotional")).await;
    let news = live.connect("sendgrid", only("informational")).await;
    let of = |category, count| {
        emails(category, count).with(json!({"category": category, "priority": 2}))
    };
    offers.refuse_connections(true);
    live.send(of("promotional", 600)).await;
    let unserved = live.send(of("transactional", 1)).await;

    live.hand_off(of("informational", 1)).await;
    eventually(json!("no_provider"), async || live.story(&unserved).await["reason"].take()).await;
    offers.refuse_connections(false);
    let general =
        live.connect("sendgrid", json!({"route": {"categories": ["transactional"]}})).await;

    expect_each_once(&offers, 600).await;
    live.delivery_when(&unserved, "handed_off").await;
    assert_eq!((news.calls(), general.calls()), (1, 1));
}

#[tokio::test]
async fn work_that_is_moved_aside_for_a_slow_account_does_not_drift_later_with_each_change() {
    let (world, _up, Tenant { live, .. }) = World::running().await;
    let slow = json!({"rate_limit": {"per_second": 1}, "route": {"categories": ["informational"]}});
    let _slow = live.connect("sendgrid", slow).await;
    let _idle = live.connect("sendgrid", json!({"route": {"categories": ["security"]}})).await;
    live.send(emails("a", 200)).await;
    let held = "select count(*) from waiting
        where held_at = (select revision from environments where id = environment_id)";

    for window in ["1m", "2m", "3m"] {
        live.patch("/v1/settings", json!({"duplicate_window": window})).await.ok();
        eventually(true, async || world.number(held).await > 100).await;
    }

    let late = "select count(*) from waiting where due_at > now() + interval '15 seconds'";
    assert_eq!(world.number(late).await, 0);
}

#[tokio::test]
async fn sms_goes_only_to_allowed_countries_and_by_the_account_for_each() {
    let (_world, _up, Tenant { live, .. }) = World::running().await;
    let anywhere = live.connect("twilio", json!({})).await;
    let french = live.connect("vonage", json!({"route": {"countries": ["fr"]}})).await;
    live.patch("/v1/settings", json!({"sms_countries": ["US", "FR"]})).await.ok();

    assert_eq!(live.outcome(sms("+14155550123")).await, "handed_off");
    assert_eq!(live.outcome(sms("+33612345678")).await, "handed_off");
    // Jamaica shares the calling code of the United States.
    assert_eq!(live.outcome(sms("+18765550123")).await, "country_not_allowed");

    assert_eq!((anywhere.calls(), &*french.received()[0].to), (1, "+33612345678"));
    for (change, field) in [
        (json!({"route": {"categories": ["nonesuch"]}}), "route.categories"),
        (json!({"route": {"countries": ["UK"]}}), "route.countries[0]"),
        (json!({"route": {"weight": 1001}}), "route.weight"),
        (json!({"prices": {"GB": "1001"}}), "prices"),
    ] {
        assert_eq!(live.patch(&french.path, change).await.problem(), (422, "invalid", field));
    }
}
