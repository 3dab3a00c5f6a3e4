//! Exporting and erasing one person.

use sqlx::AssertSqlSafe;

use crate::harness::*;

/// The tables in which `text` can be read.
async fn tables_with(world: &World, text: &str) -> Vec<String> {
    let tables =
        "select relname::text from pg_class where relkind in ('r', 'p') and not relispartition
                  and relnamespace = 'public'::regnamespace order by 1";
    let mut found = Vec::new();
    for table in sqlx::query_scalar::<_, String>(tables).fetch_all(&world.db).await.unwrap() {
        let search =
            AssertSqlSafe(format!("select exists (select from {table} t where t::text ilike $1)"));
        let has_it: bool = sqlx::query_scalar(search)
            .bind(format!("%{text}%"))
            .fetch_one(&world.db)
            .await
            .unwrap();
        found.extend(has_it.then_some(table));
    }
    found
}

#[tokio::test]
async fn erasure_leaves_nothing_but_totals_and_the_opt_outs() {
    let (world, _up, Tenant { live, test, .. }) = World::running().await;
    let provider = live.connect("sendgrid", json!({"price": "0.01"})).await;
    let address = "secret-address@example.test";
    for api in [&live, &test] {
        let person =
            json!({"email": address, "name": "secret name", "attributes": {"plan": "secret"}});
        api.put("/v1/recipients/secret-id", person).await.ok();
        api.post("/v1/recipients/secret-id/devices", json!({"platform": "fcm", "token": "secret"}))
            .await
            .ok();
        api.prefer(
            "secret-id",
            json!({"categories": {"promotional": {"email": false}}, "wording": "secret"}),
        )
        .await;
        let own = email_in("informational", "secret-id")
            .with(json!({"content": {"email": {"subject": "secret", "text": "a"}}}));
        api.outcome(own.clone()).await;
        api.outcome(email(address)).await;
        api.send(own.with(json!({"key": "secret", "send_at": in_seconds(900_000)}))).await;
        api.send(email("").with(json!({"to": [{"id": "secret-id", "data": {"a": "secret"}}, {"id": "other", "email": "other@example.test"}]}))).await;
        api.try_send(json!({"to": "secret-id", "key": "secret-2"})).await;
        api.import("", "id,email\nsecret-id,secret-but-bad\n").await;
        api.post(
            "/v1/suppressions",
            json!({"address": address, "reason": "complaint", "detail": "secret"}),
        )
        .await
        .ok();
        api.prefer("secret-id", json!({"channels": {"in_app": false}})).await;
    }
    let many: Vec<_> = (0..600)
        .map(|n| {
            email_in("promotional", "secret-id").with(json!({"key": format!("secret-{n}-of-many")}))
        })
        .collect();
    live.post("/v1/notifications/batch", json!({"notifications": many})).await.ok();
    let export = live.about("secret-id", "/export").await;
    assert_eq!(
        (
            export["deliveries"].as_array().unwrap().len(),
            &export["deliveries"][0]["content"]["subject"]
        ),
        (604, &json!("secret"))
    );
    assert_eq!(export["consent"].each("via"), json!(["api", "complaint", "api"]));
    provider.next([Behaviour::Slow(std::time::Duration::from_secs(3))]);
    live.delivery_when(&live.send(email_in("security", "secret-id")).await, "in_flight").await;
    assert!(tables_with(&world, "secret").await.len() > 9);

    for api in [&live, &test] {
        assert_eq!(api.delete("/v1/recipients/secret-id").await.status, 204);
        assert_eq!(api.get("/v1/recipients/secret-id").await.status, 404);
    }

    world.expect_settled().await;
    assert_eq!(tables_with(&world, "secret").await, [""; 0]);
    assert_eq!(world.number("select count(*) from deliveries").await, 611);
    assert_eq!(
        world.number("select sum(cost)::bigint from spending").await,
        10_000 * provider.received().len() as i64
    );
    assert_eq!(
        live.about("other", "/export").await["deliveries"][0]["content"]["subject"],
        "Hello"
    );
    live.put("/v1/recipients/secret-id", json!({"email": "new@example.test"})).await.ok();
    assert_eq!(live.outcome(email_in("promotional", "secret-id")).await, "opted_out");
    assert_eq!(live.outcome(email_in("informational", "secret-id")).await, "handed_off");
    assert_eq!(live.outcome(email(address)).await, "complaint");
    assert_eq!(live.about("secret-id", "/preferences").await["channels"], json!({"in_app": false}));
}
