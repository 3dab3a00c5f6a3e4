//! Other transactions in the way, and plans that go wrong.

use futures::future::join_all;

use crate::harness::*;

#[tokio::test]
async fn a_held_recipient_stalls_nobody_else_and_is_read_afresh_once_free() {
    let (world, _up, Tenant { test, .. }) = World::running().await;
    let held = json!({"id": "held", "email": "old@example.test"});
    test.put("/v1/recipients/held", held.clone()).await.ok();
    let mut holder = world.db.begin().await.unwrap();
    sqlx::query("update recipients set email = 'new@example.test'")
        .execute(&mut *holder)
        .await
        .unwrap();

    // More than a round takes, so that they would fill every claim if they blocked the lane.
    let to_held = |n| email("").with(json!({"key": format!("k{n}"), "to": held}));
    let waiting: Vec<_> = (0..500).map(to_held).collect();
    let accepted =
        test.post("/v1/notifications/batch", json!({"notifications": waiting})).await.ok();
    assert_eq!(accepted["data"].each("status"), json!(vec!["accepted"; 500]));
    let renaming = test.put("/v1/recipients/held", json!({"name": "Renamed"}));
    let (renamed, other) = tokio::join!(renaming, test.send(email("other@example.test")));

    assert_eq!(renamed.problem(), (503, "unavailable", ""));
    test.delivery_when(&other, "handed_off").await;
    assert_eq!(test.count("queued").await, 500);
    holder.commit().await.unwrap();
    let addresses = test.captured(501).await.each("to");
    assert_eq!(addresses.as_array().unwrap()[..500], vec![json!("new@example.test"); 500]);
}

#[tokio::test]
async fn an_entry_that_postgres_refuses_fails_alone() {
    let (world, _up, Tenant { test, .. }) = World::running().await;
    let trap = "alter table recipients add check (handle <> 'poison@example.test')";
    sqlx::query(trap).execute(&world.db).await.unwrap();
    let address =
        |n| if n == 13 { "poison@example.test".to_owned() } else { format!("{n}@example.test") };
    let notifications: Vec<_> = (0..40).map(|n| email(&address(n))).collect();

    let results =
        test.post("/v1/notifications/batch", json!({"notifications": notifications})).await.ok();

    let mut expected = vec![json!("accepted"); 40];
    expected[13] = json!(500);
    assert_eq!(results["data"].each("status"), json!(expected));
    test.captured(39).await;
}

#[tokio::test]
async fn keys_and_recipients_in_opposite_orders_do_not_deadlock() {
    let (world, _up, Tenant { test, .. }) = World::running().await;
    let second = world.start("up").await;
    let servers = [test.clone(), test.at(&second)];

    for round in 0..5 {
        let send = |n| {
            let to = json!({"id": format!("u{n}"), "email": format!("u{n}@round{round}.test")});
            email("").with(json!({"key": format!("{round}-{n}"), "to": to}))
        };
        let orders: [Vec<_>; 2] =
            [(0..100).map(send).collect(), (0..100).rev().map(send).collect()];
        let batches = servers.iter().zip(orders).map(|(server, notifications)| {
            server.post("/v1/notifications/batch", json!({"notifications": notifications}))
        });
        for answer in join_all(batches).await {
            assert_eq!(answer.ok()["data"].each("status"), json!(vec!["accepted"; 100]));
        }
    }

    test.captured(500).await;
}

#[tokio::test]
async fn a_backup_blocks_neither_new_partitions_nor_sending() {
    let (world, _up, Tenant { test, .. }) = World::running().await;
    let mut backup = world.db.begin_with("begin isolation level repeatable read").await.unwrap();
    let lock =
        "lock notifications, deliveries, attempts, events, refusals, waiting in access share mode;
                select count(*) from waiting";
    sqlx::raw_sql(lock).execute(&mut *backup).await.unwrap();

    let add = sqlx::raw_sql("set lock_timeout = '5s'; select add_partitions(9)");
    add.execute(&world.db).await.unwrap();

    test.delivery_when(&test.send(email("a@example.test")).await, "handed_off").await;
    let days = "select count(*) from pg_inherits where inhparent = 'deliveries_daily'::regclass";
    assert_eq!(world.number(days).await, 11);
}

#[tokio::test]
async fn plans_made_for_empty_tables_do_not_scan_full_ones() {
    let (world, mut up, Tenant { live, .. }) = World::running().await;
    let provider = live.connect("sendgrid", json!({})).await;
    live.delivery_when(&live.send(email("first@example.test")).await, "handed_off").await;
    let misleading = "alter table waiting set (autovacuum_enabled = off);
                      alter table leases set (autovacuum_enabled = off); analyze";
    sqlx::raw_sql(misleading).execute(&world.db).await.unwrap();

    for group in 0..8 {
        live.send(emails(&format!("g{group}-"), 1000)).await;
    }

    expect_each_once(&provider, 8001).await;
    // A connection reports its statistics as it closes.
    up.stop(nix::sys::signal::Signal::SIGTERM).await;
    let rows_changed =
        "select sum(n_tup_upd)::bigint from pg_stat_user_tables where relname like 'deliveries%'";
    eventually(8001, async || world.number(rows_changed).await).await;
    let most_rows_read = "select max(idx_tup_fetch + seq_tup_read) from pg_stat_user_tables
                          where relname not like 'rollup%'";
    let read = world.number(most_rows_read).await;
    assert!(read < 8001 * 6, "{read} rows were read from one table");
}
