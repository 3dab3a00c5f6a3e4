//! Losing Redis, Postgres or a process.

use std::time::{Duration, Instant};

use nix::sys::signal::Signal::{SIGCONT, SIGKILL, SIGSTOP, SIGTERM};

use crate::harness::*;

#[tokio::test]
async fn wiping_redis_under_a_backlog_loses_and_doubles_nothing() {
    let (world, _up, Tenant { live, .. }) = World::running().await;
    let provider = live.connect("sendgrid", json!({"rate_limit": {"per_second": 100}})).await;
    live.send(emails("a", 600)).await;

    for _ in 0..2 {
        eventually(true, async || provider.received().len() >= 50).await;
        world.redis::<()>(&["FLUSHALL"]).await;
        // More than could have been authorized before the wipe.
        let resumed = provider.received().len() + 20;
        within(Duration::from_secs(5), true, async || provider.received().len() >= resumed).await;
    }

    world.expect_settled().await;
    expect_each_once(&provider, 600).await;
    assert_eq!(live.count("handed_off").await, 600);
}

#[tokio::test]
async fn without_redis_intake_goes_on_and_sending_waits() {
    let world = World::new().await;
    let redis = Proxy::to(&world.settings["REDIS_URL"]).await;
    redis.cut();
    let (_world, _up, Tenant { test, .. }) =
        world.set("REDIS_URL", &redis.url).and_start("up").await;

    for round in 0..2 {
        let id = test.send(email(&format!("{round}@example.test"))).await;
        pause(1000).await;
        assert_eq!(test.deliveries_of(&id).await.each("status"), json!(["queued"]));
        redis.mend();
        test.delivery_when(&id, "handed_off").await;
        redis.cut();
    }
}

#[tokio::test]
async fn without_postgres_the_answer_is_a_quick_503_and_the_service_recovers() {
    let world = World::new().await;
    let postgres = Proxy::to(&world.settings["DATABASE_URL"]).await;
    let (world, _up, Tenant { live, .. }) =
        world.set("DATABASE_URL", &postgres.url).and_start("up").await;
    let provider = live.connect("sendgrid", json!({})).await;
    provider.next([Behaviour::Slow(Duration::from_secs(1))]);
    let in_flight = live.send(email("before@example.test")).await;
    expect_each_once(&provider, 1).await;

    postgres.cut();

    for _ in 0..4 {
        let started = Instant::now();
        let refused = live.try_send(email("during@example.test")).await;
        assert_eq!(refused.problem(), (503, "unavailable", ""));
        assert!(refused.headers.contains_key("retry-after") && started.elapsed().as_secs() < 5);
        pause(400).await;
    }
    assert_eq!((live.get("/readyz").await.status, live.get("/healthz").await.status), (503, 200));
    postgres.mend();
    eventually(202, async || live.try_send(email("after@example.test")).await.status).await;
    live.delivery_when(&in_flight, "handed_off").await;
    world.expect_settled().await;
    expect_each_once(&provider, 2).await;
}

#[tokio::test]
async fn a_kill_in_mid_flight_loses_nothing_and_resends_nothing() {
    let world = World::new().await.set("TIDINGS_PROVIDER_TIMEOUT", "8s");
    let (world, mut up, Tenant { live, .. }) = world.and_start("up").await;
    let provider = live.connect("sendgrid", json!({})).await;
    provider.hide_from_lookups(true);
    provider.next([Behaviour::Accept; 100]);
    provider.always(Behaviour::Hang);
    live.send(emails("a", 1000)).await;
    eventually(true, async || provider.received().len() >= 300).await;

    up.stop(SIGKILL).await;
    pause(200).await;
    let possibly_held: Vec<_> = provider.received();
    provider.always(Behaviour::Accept);
    let restarted = world.start("up").await;

    world.expect_settled().await;
    let live = live.at(&restarted);
    let (handed_off, unknown) =
        (live.log("status=handed_off").await, live.log("status=unknown").await);
    assert_eq!(handed_off.len() + unknown.len(), 1000);
    assert!(unknown.len() >= possibly_held.len() - 100);
    assert!(unknown.iter().all(|delivery| delivery["reason"] == "lease_lapsed"));
    let received: Vec<_> =
        provider.received().into_iter().map(|message| json!(message.reference)).collect();
    assert!(handed_off.iter().all(|delivery| received.contains(&delivery["id"])));
    expect_each_once(&provider, received.len()).await;
}

#[tokio::test]
async fn sigterm_finishes_what_is_in_flight_and_leaves_no_unknowns() {
    let (world, _server, Tenant { live, .. }) = World::new().await.and_start("serve").await;
    let provider = live.connect("sendgrid", json!({})).await;
    provider.always(Behaviour::Slow(Duration::from_secs(2)));
    live.send(emails("a", 1000)).await;
    let mut worker = world.start("work").await;
    eventually(true, async || !provider.received().is_empty()).await;

    assert!(worker.stop(SIGTERM).await.success());

    let (handed_off, queued) = (live.count("handed_off").await, live.count("queued").await);
    assert!(queued > 0);
    assert_eq!((handed_off, handed_off + queued), (provider.received().len(), 1000));
    provider.always(Behaviour::Accept);
    let _successor = world.start("work").await;
    expect_each_once(&provider, 1000).await;
}

#[tokio::test]
async fn an_answer_that_comes_after_its_lease_lapsed_settles_the_delivery() {
    let (world, _server, Tenant { live, .. }) = World::new().await.and_start("serve").await;
    let provider = live.connect("sendgrid", json!({"price": "1"})).await;
    provider.hide_from_lookups(true);
    provider.always(Behaviour::Slow(Duration::from_secs(4)));
    let _worker = world.start("work").await;
    let id = live.send(email("a@example.test")).await;
    expect_each_once(&provider, 1).await;

    sqlx::query("update leases set lapses_at = now()").execute(&world.db).await.unwrap();

    let delivery = live.delivery_when(&id, "handed_off").await;
    let steps = delivery["timeline"].as_array().unwrap().iter().filter(|m| m["event"].is_null());
    assert_eq!(
        Value::from_iter(steps.cloned()).each("status"),
        json!(["queued", "in_flight", "unknown", "handed_off"])
    );
    assert_eq!(
        (delivery["attempts"].each("outcome"), delivery["cost"].text()),
        (json!(["accepted"]), "1")
    );
    world.expect_settled().await;
}

#[tokio::test]
async fn a_worker_that_wakes_after_its_lease_does_not_overwrite_its_successor() {
    let world = World::new().await.set("TIDINGS_PROVIDER_TIMEOUT", "3s");
    let (world, _server, Tenant { live, .. }) = world.and_start("serve").await;
    let provider = live.connect("sendgrid", json!({})).await;
    provider.next([Behaviour::Hang]);
    let sleeper = world.start("work").await;
    let id = live.send(email("a@example.test")).await;
    expect_each_once(&provider, 1).await;
    sleeper.signal(SIGSTOP);
    let _successor = world.start("work").await;
    let path = format!("/v1/deliveries/{}", live.delivery_when(&id, "unknown").await["id"].text());
    live.post(&format!("{path}/retry"), json!({})).await.ok();
    live.delivery_when(&id, "handed_off").await;

    sleeper.signal(SIGCONT);

    let outcomes = async || live.get(&path).await.ok()["attempts"].each("outcome");
    eventually(json!(["unknown", "accepted"]), outcomes).await;
    assert_eq!(live.get(&path).await.ok()["status"], "handed_off");
    world.expect_settled().await;
}
