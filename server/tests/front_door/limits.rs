//! Tenants' rate and backlog limits, and providers' quotas.

use std::time::Duration;

use crate::harness::*;

async fn limit(world: &World, tenant: &Tenant, flag: &str, value: u32) {
    let output = world.run(&["tenant", "limit", &tenant.id, flag, &value.to_string()]).await;
    assert!(output.status.success());
    let field = flag[2..].replace('-', "_");
    eventually(json!(value), async || tenant.live.get("/v1/settings").await.ok()[&field].take())
        .await;
}

#[tokio::test]
async fn the_rate_limit_counts_recipients_on_every_server_and_spares_other_tenants() {
    let (world, server, shop) = World::new().await.and_start("serve").await;
    let (second, other) = (world.start("serve").await, world.tenant(&server).await);
    limit(&world, &shop, "--rate-limit", 10).await;
    let elsewhere = shop.live.at(&second);
    elsewhere.send(email("first@example.test")).await;
    pause(500).await;

    shop.live.send(emails("a", 1000)).await;

    let refused = shop.live.try_send(email("a@example.test")).await;
    assert_eq!(refused.problem(), (429, "rate_limited", ""));
    assert!(refused.headers["retry-after"].to_str().unwrap().parse::<u32>().unwrap() > 60);
    pause(1000).await;
    assert_eq!(elsewhere.try_send(email("b@example.test")).await.status, 429);
    other.live.send(emails("a", 1000)).await;
}

#[tokio::test]
async fn a_full_backlog_refuses_all_but_urgent_work_until_it_drains() {
    let (world, _up, shop) = World::running().await;
    limit(&world, &shop, "--backlog-limit", 100).await;
    shop.live.send(emails("a", 100)).await;
    pause(1500).await;

    let refused = shop.live.try_send(email("b@example.test")).await;

    assert_eq!(refused.problem(), (429, "backlog_full", ""));
    assert!(refused.headers.contains_key("retry-after"));
    shop.live.send(email("b@example.test").with(json!({"priority": 1}))).await;
    let _provider = shop.live.connect("sendgrid", json!({})).await;
    eventually(202, async || shop.live.try_send(email("b@example.test")).await.status).await;
}

#[tokio::test]
async fn two_workers_together_authorize_no_more_than_the_quota() {
    let (world, _up, Tenant { live, .. }) = World::running().await;
    let _second = world.start("work").await;
    let provider = live.connect("sendgrid", json!({"rate_limit": {"per_second": 40}})).await;
    let started = std::time::Instant::now();

    for priority in [2, 3] {
        live.send(emails("a", 80).with(json!({"priority": priority}))).await;
    }

    assert!(live.log("status=queued").await.iter().all(|delivery| delivery["reason"] == "quota"));
    expect_each_once(&provider, 160).await;
    for (index, message) in provider.received().iter().enumerate() {
        let earliest = Duration::from_secs_f64((index + 1) as f64 / 40.0);
        assert!(message.at - started >= earliest, "message {index} came early");
    }
}

#[tokio::test]
async fn a_tenth_of_the_daily_quota_is_kept_for_urgent_work() {
    let (_world, _up, Tenant { live, .. }) = World::running().await;
    let provider = live.connect("sendgrid", json!({"rate_limit": {"per_day": 50}})).await;

    live.send(emails("bulk", 80).with(json!({"priority": 3}))).await;
    expect_each_once(&provider, 45).await;
    live.send(emails("urgent", 10).with(json!({"priority": 1}))).await;

    eventually(50, async || live.count("handed_off").await).await;
    // Long enough for a sweep to have marked the lanes again.
    pause(3000).await;
    assert_eq!((provider.calls(), live.count("queued").await), (50, 40));
    assert!(provider.received()[45..].iter().all(|message| message.to.starts_with("urgent")));
}
