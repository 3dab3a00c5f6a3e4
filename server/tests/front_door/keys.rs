//! API keys and their scopes.

use crate::harness::*;

#[tokio::test]
async fn a_revoked_key_is_refused_by_a_second_process_within_a_second() {
    let (world, _server, Tenant { live, .. }) = World::new().await.and_start("serve").await;
    let second = world.start("serve").await;
    let key = live.post("/v1/keys", json!({"name": "Backend", "scopes": ["send"]})).await.ok();
    let elsewhere = live.at(&second).with_key(key["secret"].text());
    elsewhere.send(email("a@example.test")).await;

    live.delete(&format!("/v1/keys/{}", key["id"].text())).await.ok();
    pause(1000).await;

    assert_eq!(
        elsewhere.try_send(email("b@example.test")).await.problem(),
        (401, "unauthenticated", "")
    );
    let listed = live.get("/v1/keys?limit=1").await.ok();
    assert!(listed["data"][0]["revoked_at"].is_string() && listed["next"] == key["id"]);
    assert!(!listed.to_string().contains(key["secret"].text()));
}

#[tokio::test]
async fn a_key_cannot_make_a_stronger_one_or_outlive_its_expiry() {
    let (_world, _server, Tenant { live, test, .. }) = World::new().await.and_start("serve").await;
    let new = json!({"name": "Limited", "scopes": ["keys"], "expires_at": in_seconds(3)});
    let limited = live.with_key(live.post("/v1/keys", new).await.ok()["secret"].text());

    let stronger = limited.post("/v1/keys", json!({"name": "More", "scopes": ["send"]})).await;

    assert_eq!(stronger.problem(), (403, "forbidden", ""));
    eventually(401, async || limited.get("/v1/keys").await.status).await;
    let from_test = test.patch("/v1/settings", json!({"duplicate_window": "1s"})).await;
    assert_eq!(from_test.problem(), (403, "forbidden", ""));
}
