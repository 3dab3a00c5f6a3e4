//! Trouble stays where it is, and urgent work goes first.

use std::time::Duration;

use futures::{StreamExt, stream};

use crate::harness::*;

/// How many bulk messages went while five urgent ones were waiting.
async fn bulk_among_urgent(live: &Api, provider: &Simulator) -> usize {
    live.send(emails("bulk", 1000).with(json!({"priority": 3}))).await;
    eventually(true, async || provider.received().len() >= 5).await;
    live.send(emails("urgent", 5).with(json!({"priority": 1}))).await;
    let before = provider.received().len();
    let is_urgent = |message: &simulator::Received| message.to.starts_with("urgent");
    eventually(5, async || provider.received().iter().filter(|m| is_urgent(m)).count()).await;
    let received = provider.received();
    let last = received.iter().rposition(is_urgent).unwrap();
    received[before.min(last)..last].iter().filter(|message| !is_urgent(message)).count()
}

#[tokio::test]
async fn priority_one_overtakes_a_backlog_for_the_same_quota() {
    let (_world, _up, Tenant { live, .. }) = World::running().await;
    let provider = live.connect("sendgrid", json!({"rate_limit": {"per_second": 5}})).await;

    assert!(bulk_among_urgent(&live, &provider).await <= 2);
}

#[tokio::test]
async fn priority_one_overtakes_a_backlog_for_the_same_connection() {
    let (_world, _up, Tenant { live, .. }) = World::running().await;
    let provider = Simulator::start().unwrap();
    provider.always(Behaviour::Slow(Duration::from_millis(200)));
    let mut account = provider.account("smtp");
    account["settings"]["connections"] = json!(1);
    live.post("/v1/providers", account).await.ok();

    assert!(bulk_among_urgent(&live, &provider).await <= 2);
}

#[tokio::test]
async fn twenty_tenants_whose_providers_hang_hold_up_no_other_tenant_or_channel() {
    let world = World::new().await.set("TIDINGS_PROVIDER_TIMEOUT", "10m");
    let (world, up, Tenant { live: healthy, .. }) = world.and_start("up").await;
    let hanging = Simulator::start().unwrap();
    hanging.always(Behaviour::Hang);
    let mut stuck = Vec::new();
    for number in 0..20 {
        let Tenant { live, .. } = world.tenant(&up).await;
        let kind = if number < 2 { "sendgrid" } else { "smtp" };
        live.post("/v1/providers", hanging.account(kind)).await.ok();
        live.send(emails("stuck", 300)).await;
        stuck.push(live);
    }
    let every_slot = 2 * 256 + 18 * 8;
    eventually(every_slot, async || hanging.received().len()).await;
    let (mail, texts) =
        (healthy.connect("sendgrid", json!({})).await, stuck[0].connect("twilio", json!({})).await);

    healthy.send(emails("free", 500)).await;
    let text = stuck[0].send(sms("+447911123456")).await;

    expect_each_once(&mail, 500).await;
    stuck[0].delivery_when(&text, "handed_off").await;
    assert_eq!((texts.calls(), hanging.calls()), (1, every_slot));
    assert_eq!((stuck[0].count("in_flight").await, stuck[0].count("queued").await), (256, 44));
}

#[tokio::test(flavor = "multi_thread")]
async fn ten_thousand_ready_lanes_all_drain() {
    let (world, _server, Tenant { test, .. }) = World::new().await.and_start("serve").await;
    // Ten thousand runs of `tenant create` would take minutes, so these are copies of the first.
    let copies = "
        with tenant as (
            insert into tenants (id, name, rate_limit, backlog_limit)
            select md5(n::text)::uuid, n, 100, 100 from generate_series(1, 10000) n returning id, name
        ), category as (
            insert into categories (tenant_id, key, name, class, required, opt_in, sensitive, respect_quiet_hours)
            select tenant.id, key, c.name, class, required, opt_in, sensitive, respect_quiet_hours
            from tenant, categories c
        ), environment as (
            insert into environments (tenant_id, mode) select id, 'test' from tenant returning id, tenant_id
        )
        insert into api_keys (id, environment_id, name, secret_hash, hint, scopes)
        select tenant.id, e.id, '', sha256(('key-' || tenant.name)::bytea), '', '{send}'
        from environment e join tenant on tenant.id = e.tenant_id;
        analyze";
    sqlx::raw_sql(copies).execute(&world.db).await.unwrap();
    let send =
        async |n| drop(test.with_key(&format!("key-{n}")).send(email("a@example.test")).await);
    stream::iter(1..=10_000).for_each_concurrent(64, send).await;
    let longest = async |pattern: &str, length: &str| {
        let mut longest = 0;
        for key in world.redis::<Vec<String>>(&["KEYS", pattern]).await {
            longest = longest.max(world.redis::<u32>(&[length, &key]).await);
        }
        longest
    };
    eventually(10_000, async || longest("*:ready:email-2", "ZCARD").await).await;
    assert_eq!(longest("*:jobs:*:scheduled", "ZCARD").await, 1);

    let _worker = world.start("work").await;

    world.expect_settled().await;
    assert_eq!(
        world.number("select count(distinct environment_id) from sandbox_messages").await,
        10_000
    );
    // Finished jobs are cleared away too.
    eventually(true, async || world.redis::<u32>(&["DBSIZE"]).await < 100).await;
}
