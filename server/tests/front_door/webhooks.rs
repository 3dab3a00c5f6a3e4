//! Outbound webhooks. The SDKs' tests have the official library verify their signatures.

use std::sync::{
    Arc, Mutex,
    atomic::{AtomicU16, Ordering::Relaxed},
};

use axum::{Router, http::HeaderMap, http::StatusCode, routing::post};
use nix::sys::signal::Signal;
use tokio::{net::TcpListener, task::JoinSet};

use crate::harness::*;

/// Answers with `status`, or at 0 never.
struct Endpoint {
    url: String,
    status: Arc<AtomicU16>,
    heard: Arc<Mutex<Vec<(HeaderMap, Value)>>>,
    _server: JoinSet<std::io::Result<()>>,
}

impl Endpoint {
    async fn answering(status: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/", listener.local_addr().unwrap());
        let (status, heard) = (Arc::new(AtomicU16::new(status)), Arc::<Mutex<Vec<_>>>::default());
        let (answer, kept, mut server) = (status.clone(), heard.clone(), JoinSet::new());
        let hear = async move |headers: HeaderMap, axum::Json(event): axum::Json<Value>| {
            let status = StatusCode::from_u16(answer.load(Relaxed));
            kept.lock().unwrap().push((headers, event));
            if let Ok(status) = status { status } else { std::future::pending().await }
        };
        server.spawn(axum::serve(listener, Router::new().route("/", post(hear))).into_future());
        Self { url, status, heard, _server: server }
    }

    /// Returns the webhook's path.
    async fn add_to(&self, api: &Api, fields: Value) -> String {
        let added = api.post("/v1/webhooks", json!({"url": self.url}).with(fields)).await.ok();
        format!("/v1/webhooks/{}", added["id"].text())
    }

    async fn events(&self, count: usize) -> Value {
        eventually(count, async || self.heard.lock().unwrap().len()).await;
        let mut events: Vec<_> =
            self.heard.lock().unwrap().iter().map(|(_, event)| event.clone()).collect();
        events.sort_by_key(|event| event["type"].to_string());
        events.into()
    }

    fn header(&self, index: usize, name: &str) -> String {
        self.heard.lock().unwrap()[index].0[name].to_str().unwrap().to_owned()
    }
}

#[tokio::test]
async fn each_change_is_told_once_to_the_webhooks_that_asked_for_it() {
    let (world, up, Tenant { live, test, .. }) = World::running().await;
    let [all, few, others] =
        futures::future::join_all([200; 3].map(Endpoint::answering)).await.try_into().ok().unwrap();
    let path = all.add_to(&live, json!({})).await;
    few.add_to(&live, json!({"events": ["delivery.bounced"]})).await;
    others.add_to(&test, json!({})).await;
    others.add_to(&world.tenant(&up).await.live, json!({})).await;
    let provider = live.connect("sendgrid", json!({})).await;
    live.put("/v1/recipients/u1", json!({"email": "u1@example.test"})).await.ok();

    let sent = live.send(email_in("informational", "u1")).await;
    live.delivery_when(&sent, "handed_off").await;
    provider.report(0, Event::HardBounce).await;
    live.delivery_when(&sent, "bounced").await;
    let suppression = live.get("/v1/suppressions").await.ok()["data"][0].take();
    live.delete(&format!("/v1/suppressions/{}", suppression["id"].text())).await.ok();
    live.prefer("u1", json!({"channels": {"email": false}})).await;
    live.send(email_in("promotional", "u1")).await;

    let events = all.events(6).await;
    let types = "consent.changed delivery.bounced delivery.handed_off delivery.suppressed suppression.added suppression.lifted";
    assert_eq!(events.each("type"), json!(types.split(' ').collect::<Vec<_>>()));
    let data = events.each("data");
    assert_eq!(
        (&data[0]["recipient"], &data[0]["preferences"]["channels"]),
        (&json!("u1"), &json!({"email": false}))
    );
    assert_eq!((data[1]["notification"].text(), data[1]["recipient"].text()), (&*sent, "u1"));
    assert_eq!(
        (data[5]["address"].text(), &data[5]["id"]),
        ("u1@example.test", &suppression["id"])
    );
    assert_eq!(few.events(1).await[0], events[1]);
    others.events(0).await;

    live.post("/v1/suppressions", json!({"address": "u1@example.test"})).await.ok();
    live.delete("/v1/recipients/u1").await.ok();
    let log = live.get(&format!("{path}/messages")).await.ok().to_string();
    assert!(log.contains("consent.changed") && !log.contains("u1"), "{log}");
}

#[tokio::test]
async fn a_failure_is_retried_under_one_id_and_can_be_replayed_after_a_crash() {
    let (world, mut up, Tenant { test, .. }) = World::running().await;
    let endpoint = Endpoint::answering(500).await;
    let path = endpoint.add_to(&test, json!({})).await;
    let newest =
        async |api: &Api| api.get(&format!("{path}/messages")).await.ok()["data"][0].clone();

    test.send(email("a@example.test")).await;
    eventually(json!(500), async || newest(&test).await["attempts"][1]["status"].clone()).await;
    up.stop(Signal::SIGKILL).await;
    sqlx::query("update webhook_messages set failures = 9, next_at = now()")
        .execute(&world.db)
        .await
        .unwrap();
    let up = world.start("up").await;
    let test = test.at(&up);
    eventually(json!("failed"), async || newest(&test).await["status"].take()).await;

    endpoint.status.store(204, Relaxed);
    test.post(&format!("{path}/roll"), json!({"overlap": "1h"})).await.ok();
    let before = endpoint.heard.lock().unwrap().len();
    assert_eq!(test.post(&format!("{path}/replay"), json!({})).await.ok()["replayed"], 1);
    eventually(json!("delivered"), async || newest(&test).await["status"].take()).await;
    let id = newest(&test).await["id"].text().to_owned();
    assert_eq!(
        [0, before].map(|index| endpoint.header(index, "webhook-id")),
        [id.clone(), id.clone()]
    );
    assert_eq!(
        [0, before].map(|index| endpoint.header(index, "webhook-signature").split(' ').count()),
        [1, 2]
    );
    assert_eq!(test.post(&format!("{path}/replay"), json!({})).await.ok()["replayed"], 0);

    endpoint.status.store(410, Relaxed);
    test.post(&format!("{path}/replay"), json!({"message": id})).await.ok();
    eventually(json!(false), async || test.get(&path).await.ok()["enabled"].take()).await;
}

#[tokio::test]
async fn an_endpoint_that_never_answers_holds_up_no_send_and_no_other_webhook() {
    let (_world, _up, Tenant { live, .. }) =
        World::new().await.set("TIDINGS_PROVIDER_TIMEOUT", "10m").and_start("up").await;
    let (dead, alive) = (Endpoint::answering(0).await, Endpoint::answering(200).await);
    dead.add_to(&live, json!({})).await;
    alive.add_to(&live, json!({})).await;
    let provider = live.connect("sendgrid", json!({})).await;

    live.send(emails("a", 500)).await;
    alive.events(500).await;
    live.send(emails("b", 500)).await;

    expect_each_once(&provider, 1000).await;
    alive.events(1000).await;
    assert!((1..=64).contains(&dead.heard.lock().unwrap().len()));
}

#[tokio::test]
async fn an_address_that_is_not_public_is_never_called() {
    let (_world, _up, Tenant { test, .. }) =
        World::new().await.set("TIDINGS_ALLOW_HOSTS", "").and_start("up").await;
    let endpoint = Endpoint::answering(200).await;
    for url in [&*endpoint.url, "file:///a", ""] {
        assert_eq!(
            test.post("/v1/webhooks", json!({"url": url})).await.problem(),
            (422, "invalid", "url")
        );
    }

    let path = endpoint
        .add_to(&test, json!({"url": endpoint.url.replace("127.0.0.1", "localhost")}))
        .await;
    test.send(email("a@example.test")).await;

    let log = async || test.get(&format!("{path}/messages")).await.ok().to_string();
    eventually(true, async || log().await.contains("not a public address")).await;
    endpoint.events(0).await;
}
