//! Old content and history, and deleting a tenant.

use nix::sys::signal::Signal;

use crate::harness::*;

/// Makes all that is stored 31 days older.
const A_MONTH_PASSES: &str = "
    select add_partitions(7, 40);
    create function pg_temp.aged(id uuid) returns uuid language sql return (lpad(to_hex(
        ('x' || left(replace(id::text, '-', ''), 12))::bit(48)::bigint - 31 * 86400000::bigint), 12, '0')
        || right(replace(id::text, '-', ''), 20))::uuid;
    do $$ declare sql text; begin
        for sql in
            select format('update %I set %s', table_name, string_agg(format(case data_type
                when 'uuid' then '%I = pg_temp.aged(%1$I)' else '%I = %1$I - interval ''744 hours''' end, column_name), ', '))
            from information_schema.columns
            where table_name = any('{notifications,deliveries,waiting,attempts,events,receipts,notification_keys,
                    sightings,inbox_messages,refusals}')
              and (data_type like 'timestamp%' or column_name in ('id', 'delivery_id', 'notification_id', 'about'))
            group by table_name
        loop execute sql; end loop;
    end $$";

/// Sends, and leaves a little of everything that is to outlive it.
async fn fill(live: &Api) -> Simulator {
    let provider = Simulator::start().unwrap();
    live.post("/v1/providers", provider.account("sendgrid").with(json!({"price": "0.25"})))
        .await
        .ok();
    live.put("/v1/recipients/u1", json!({"email": "u1@example.test"})).await.ok();
    live.prefer("u1", json!({"channels": {"sms": false}})).await;
    live.post("/v1/suppressions", json!({"address": "gone@example.test"})).await.ok();
    let content = json!({"email": {"subject": "Old news", "text": "Old news"}, "in_app": {"title": "Old news"}});
    live.send(json!({"key": "old", "to": "u1", "content": content})).await;
    eventually(2, async || live.count("handed_off").await).await;
    let delivery = live.log("channel=email").await.remove(0);
    live.post(&format!("/v1/deliveries/{}/events", delivery["id"].text()), json!({"type": "read"}))
        .await
        .ok();
    provider.always(Behaviour::RejectMessage);
    live.delivery_when(&live.send(email("refused@example.test")).await, "failed").await;
    provider.always(Behaviour::Accept);
    live.try_send(json!({"key": "bad"})).await;
    let later = json!({"to": "u1", "send_at": in_seconds(45 * 86400), "content": {"email": {"subject": "Day 45", "text": "Now"}}});
    live.send(later).await;
    provider
}

async fn after_a_month(world: &World, up: &mut Process) -> Process {
    world.expect_receipts_read().await;
    world.expect_figures_added().await;
    up.stop(Signal::SIGTERM).await;
    sqlx::raw_sql(A_MONTH_PASSES).execute(&world.db).await.unwrap();
    world.start("up").await
}

async fn expect_what_must_stay(world: &World, live: &Api, provider: &Simulator) {
    assert_eq!(live.about("u1", "/consent").await["data"].each("number"), json!([1]));
    assert_eq!(
        live.get("/v1/suppressions").await.ok()["data"].each("address"),
        json!(["gone@example.test"])
    );
    assert_eq!(live.get("/v1/metrics").await.ok()["month"]["spent"], "0.25");
    let day_45 = "update waiting set due_at = now(); update deliveries set due_at = now() where status = 'queued'";
    sqlx::raw_sql(day_45).execute(&world.db).await.unwrap();
    eventually(true, async || format!("{:?}", provider.received()).contains("Day 45")).await;
}

const OLD_CONTENT: &str =
    "select (select count(*) from notifications where content like '%Old news%')
    + (select count(*) from inbox_messages)";

#[tokio::test]
async fn content_goes_after_its_term_and_the_log_stays() {
    let (world, mut up, Tenant { live, .. }) = World::running().await;
    let keeper = world.tenant(&up).await.live;
    live.patch("/v1/settings", json!({"keep_content_days": 30})).await.ok();
    let (provider, _kept) = (fill(&live).await, fill(&keeper).await);
    assert_eq!(world.number(OLD_CONTENT).await, 4);

    let up = after_a_month(&world, &mut up).await;

    let live = live.at(&up);
    eventually(2, async || world.number(OLD_CONTENT).await).await;
    assert_eq!(live.log("").await.len(), 4);
    assert!(!live.about("u1", "/export").await.to_string().contains("Old news"));
    let retry = format!("/v1/deliveries/{}/retry", live.log("status=failed").await[0]["id"].text());
    assert_eq!(live.post(&retry, json!({})).await.problem(), (409, "not_retryable", ""));
    expect_what_must_stay(&world, &live, &provider).await;
}

#[tokio::test]
async fn one_tenants_history_goes_and_anothers_stays() {
    let (world, mut up, Tenant { live, .. }) = World::running().await;
    let keeper = world.tenant(&up).await.live;
    let _kept = fill(&keeper).await;
    let rows = "select (select count(*) from notifications) + (select count(*) from deliveries)
        + (select count(*) from attempts) + (select count(*) from events) + (select count(*) from receipts)
        + (select count(*) from sightings) + (select count(*) from refusals) + (select count(*) from notification_keys)
        + (select count(*) from inbox_messages) - (select count(*) from notification_keys where expires_at is not null)";
    world.expect_receipts_read().await;
    eventually(1, async || world.number("select count(*) from refusals").await).await;
    let kept = world.number(rows).await;
    live.patch("/v1/settings", json!({"keep_history_days": 30})).await.ok();
    let provider = fill(&live).await;

    let up = after_a_month(&world, &mut up).await;

    let live = live.at(&up);
    // The send for day 45 is a notification and a delivery.
    eventually(kept + 2, async || world.number(rows).await).await;
    assert_eq!((live.log("").await.len(), keeper.at(&up).log("").await.len()), (1, 4));
    expect_what_must_stay(&world, &live, &provider).await;
}

#[tokio::test]
async fn days_that_nobody_keeps_are_dropped_once_a_backup_lets_go_of_them() {
    let (world, mut up, Tenant { live, .. }) = World::running().await;
    let provider = fill(&live).await;
    let mut up = after_a_month(&world, &mut up).await;
    let mut backup = world.db.begin().await.unwrap();
    sqlx::raw_sql("lock notifications, deliveries, attempts in access share mode")
        .execute(&mut *backup)
        .await
        .unwrap();
    up.stop(Signal::SIGTERM).await;
    let world = world.set("TIDINGS_KEEP_DAYS", "30");
    let days = "select count(*) from pg_inherits where inhparent = 'deliveries_daily'::regclass";

    let mut up = world.start("up").await;
    eventually(true, async || up.log().contains("apply retention")).await;
    live.at(&up).hand_off(email("meanwhile@example.test")).await;
    // The blocked drop does not hold up the rest of the round.
    eventually(0, async || world.number(OLD_CONTENT).await).await;
    assert_eq!(world.number(days).await, 48);
    backup.commit().await.unwrap();
    up.stop(Signal::SIGTERM).await;
    let up = world.start("up").await;

    let live = live.at(&up);
    eventually(38, async || world.number(days).await).await;
    eventually(0, async || world.number(OLD_CONTENT).await).await;
    assert_eq!(live.log("").await.len(), 2);
    let again = email("gone@example.test").with(json!({"key": "old"}));
    assert_eq!(live.try_send(again.clone()).await.ok()["duplicate"], false);
    assert_eq!(live.try_send(again).await.ok()["duplicate"], true);
    sqlx::raw_sql("update waiting set due_at = now()").execute(&world.db).await.unwrap();
    eventually(true, async || format!("{:?}", provider.received()).contains("Day 45")).await;
}

#[tokio::test]
async fn deleting_a_tenant_leaves_nothing_of_it_and_all_of_another() {
    let (world, up, doomed) = World::running().await;
    let keeper = world.tenant(&up).await.live;
    let _providers = (fill(&doomed.live).await, fill(&keeper).await);
    doomed.live.publish("t", json!({"email": {"subject": "Hi", "text": "Hi"}})).await;
    doomed
        .live
        .post(&format!("{}/start", doomed.live.draft(json!({})).await), json!({}))
        .await
        .ok();
    doomed.test.hand_off(email("a@example.test")).await;
    let delete = async |name| {
        world.run(&["tenant", "delete", &doomed.id, "--name", name]).await.status.success()
    };
    assert!(!delete("Another").await);
    doomed.live.get("/v1/settings").await.ok();

    assert!(delete("Shop").await);

    assert_eq!(doomed.live.get("/v1/settings").await.status, 401);
    let left = "select coalesce(sum((xpath('//count/text()', query_to_xml(format(
            'select count(*) from %I where %I::text in (select unnest(array[e.id::text, t.id::text])
                 from environments e join tenants t on t.id = tenant_id where deleted_at is not null)',
            table_name, column_name), false, true, '')))[1]::text::bigint), 0)::bigint
        from information_schema.columns where column_name in ('environment_id', 'tenant_id') and table_name <> 'environments'";
    assert_eq!(
        (world.number(left).await, world.number("select count(*) from users").await),
        (0, 2)
    );
    assert_eq!(keeper.log("").await.len(), 4);
    keeper.hand_off(email("still@example.test")).await;
}

#[tokio::test]
async fn old_counts_of_quota_use_and_refused_callbacks_go() {
    let (world, _up, Tenant { live, .. }) = World::running().await;
    let _provider = live.connect("sendgrid", json!({})).await;
    let counts = "
        insert into daily_quota_use (account_id, day, used)
            select id, now() - days * interval '1 day', 1 from provider_accounts, unnest('{0,8}'::int[]) days;
        insert into callback_failures (account_id, hour, cause, count)
            select id, now() - days * interval '1 day', 'signature', 1
            from provider_accounts, unnest('{399,401}'::int[]) days";
    sqlx::raw_sql(counts).execute(&world.db).await.unwrap();

    // A process tidies as it starts.
    let _another = world.start("up").await;

    for left in ["select count(*) from daily_quota_use", "select count(*) from callback_failures"] {
        eventually(1, async || world.number(left).await).await;
    }
}
