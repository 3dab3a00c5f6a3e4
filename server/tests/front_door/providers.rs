//! Connecting accounts.

use crate::harness::*;

#[tokio::test]
async fn credentials_are_encrypted_and_never_shown_again() {
    let (world, _server, Tenant { live, .. }) = World::new().await.and_start("serve").await;
    let account = Simulator::start().unwrap().account("sendgrid");
    let added = live.post("/v1/providers", account).await.ok();
    let path = format!("/v1/providers/{}", added["id"].text());

    for shown in [added, live.get(&path).await.ok(), live.get("/v1/providers").await.ok()] {
        assert!(
            shown.to_string().contains("hello@shop.test")
                && !shown.to_string().contains(simulator::SECRET)
        );
    }
    let in_the_clear =
        "select count(*) from provider_accounts where position('simulated' in sealed_settings) > 0";
    assert_eq!(world.number(in_the_clear).await, 0);
    let moved = live.patch(&path, json!({"settings": {"base_url": "http://127.0.0.1:1"}})).await;
    assert_eq!(moved.problem(), (422, "invalid", "settings.api_key"));
    let wrong_secret = world.set("TIDINGS_SECRET", &"x".repeat(32)).run(&["work"]).await;
    assert!(
        String::from_utf8_lossy(&wrong_secret.stderr).contains("TIDINGS_SECRET is not the one")
    );
}

#[tokio::test]
async fn each_mistake_in_an_account_is_named() {
    let (_world, _server, Tenant { live, test, .. }) = World::new().await.and_start("serve").await;
    let account = Simulator::start().unwrap().account("smtp");
    let settings = |change| json!({"settings": account["settings"].clone().with(change)});
    for (change, expected) in [
        (json!({"kind": "pigeon"}), (422, "invalid", "kind")),
        (json!({"price": 0.01}), (422, "invalid", "price")),
        (json!({"rate_limit": {"per_second": 0}}), (422, "invalid", "rate_limit.per_second")),
        (settings(json!({"from": null})), (422, "invalid", "settings.from")),
        (settings(json!({"from": "nobody"})), (422, "invalid", "settings.from")),
        (settings(json!({"port": "25"})), (422, "invalid", "settings.port")),
        (settings(json!({"tls": "maybe"})), (422, "invalid", "settings.tls")),
        (settings(json!({"pasword": "x"})), (422, "unknown_field", "settings.pasword")),
    ] {
        assert_eq!(
            live.post("/v1/providers", account.clone().with(change)).await.problem(),
            expected
        );
    }
    assert_eq!(test.post("/v1/providers", account).await.problem(), (422, "test_environment", ""));
}

#[tokio::test]
async fn a_host_that_is_not_public_is_refused_on_saving_and_on_connecting() {
    let (world, lenient, _) = World::new().await.and_start("serve").await;
    let world = world.set("TIDINGS_ALLOW_HOSTS", "");
    let strict = world.start("up").await;
    let provider = Simulator::start().unwrap();
    let by_name = |kind| {
        serde_json::from_str(&provider.account(kind).to_string().replace("127.0.0.1", "localhost"))
    };
    let accounts: [(Value, _); 3] = [
        (provider.account("sendgrid"), "settings.base_url"),
        (by_name("sendgrid").unwrap(), "settings.base_url"),
        (by_name("smtp").unwrap(), "settings.host"),
    ];
    for (account, field) in accounts {
        let Tenant { live, .. } = world.tenant(&strict).await;
        assert_eq!(
            live.post("/v1/providers", account.clone()).await.problem(),
            (422, "host_not_allowed", field)
        );

        live.at(&lenient).post("/v1/providers", account).await.ok();
        let id = live.send(email("a@example.test")).await;

        eventually(json!(["account_problem"]), async || {
            live.deliveries_of(&id).await.each("reason")
        })
        .await;
        assert!(live.deliveries_of(&id).await[0]["detail"].text().contains("TIDINGS_ALLOW_HOSTS"));
    }
    assert_eq!(provider.calls(), 0);
}

#[tokio::test]
async fn a_disabled_account_gives_way_to_the_next() {
    let (_world, _up, Tenant { live, .. }) = World::running().await;
    let (first, second) =
        (live.connect("smtp", json!({})).await, live.connect("sendgrid", json!({})).await);
    live.delivery_when(&live.send(email("a@example.test")).await, "handed_off").await;
    let id = live.get("/v1/providers").await.ok()["data"][0]["id"].take();

    live.patch(&format!("/v1/providers/{}", id.text()), json!({"enabled": false})).await.ok();

    live.delivery_when(&live.send(email("b@example.test")).await, "handed_off").await;
    assert_eq!((first.calls(), second.calls()), (1, 1));
}

#[tokio::test]
async fn starttls_is_never_given_up_for_plain_text() {
    let (_world, _up, Tenant { live, .. }) = World::running().await;
    let provider = Simulator::start().unwrap();
    let mut account = provider.account("smtp");
    account["settings"]["tls"] = Value::Null;
    live.post("/v1/providers", account).await.ok();

    let id = live.send(email("a@example.test")).await;

    eventually(json!(["account_problem"]), async || live.deliveries_of(&id).await.each("reason"))
        .await;
    assert_eq!(provider.calls(), 0);
}
