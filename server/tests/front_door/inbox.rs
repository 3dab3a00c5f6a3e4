//! The in-app inbox, its streams and its tokens.

use nix::sys::signal::Signal::SIGTERM;
use reqwest::Method;

use crate::harness::*;

/// All that take only an inbox token.
pub const ROUTES: [(&str, &str); 9] = [
    ("GET", "/v1/inbox"),
    ("GET", "/v1/inbox/counts"),
    ("GET", "/v1/inbox/stream"),
    ("POST", "/v1/inbox/{id}/read"),
    ("POST", "/v1/inbox/{id}/archive"),
    ("POST", "/v1/inbox/read-all"),
    ("GET", "/v1/inbox/pushes/{id}"),
    ("GET", "/v1/inbox/preferences"),
    ("PATCH", "/v1/inbox/preferences"),
];

fn notice(to: &str, title: impl ToString) -> Value {
    json!({"to": {"id": to}, "content": {"in_app": {"title": title.to_string()}}})
}

async fn listed(reader: &Api, query: &str) -> Value {
    reader.get(&format!("/v1/inbox?{query}")).await.ok()["data"].take()
}

async fn mark(reader: &Api, message: &Value, verb: &str) -> Value {
    reader.post(&format!("/v1/inbox/{}/{verb}", message["id"].text()), json!({})).await.ok()["unread"].take()
}

#[tokio::test]
async fn two_tabs_at_two_servers_and_the_api_agree_and_a_reconnect_misses_nothing() {
    let (world, _up, Tenant { live, .. }) = World::running().await;
    let mut other = world.start("serve").await;
    live.put("/v1/recipients/u1", json!({})).await.ok();
    let reader = live.reader("u1").await;
    let (mut one, mut two) =
        (Stream::open(&reader, None).await, Stream::open(&reader.at(&other), None).await);
    for tab in [&mut one, &mut two] {
        tab.until_unread(0).await;
    }
    for n in 1..=5 {
        live.hand_off(notice("u1", n)).await;
    }
    for tab in [&mut one, &mut two] {
        tab.until_unread(5).await;
        assert_eq!(json!(tab.messages).each("title"), json!(["1", "2", "3", "4", "5"]));
    }

    assert!(other.stop(SIGTERM).await.success());
    let messages = listed(&reader, "").await;
    for (index, unread) in [(0, 4), (1, 3), (1, 3)] {
        assert_eq!(mark(&reader, &messages[index], "read").await, unread);
    }
    let mut two = Stream::open(&reader, two.last_id).await;
    for tab in [&mut one, &mut two] {
        tab.until_unread(3).await;
    }
    assert_eq!(json!(two.messages).each("title"), json!(["5", "4"]));
    assert_eq!(reader.get("/v1/inbox/counts").await.ok()["unread"], 3);
    world.expect_receipts_read().await;
    assert_eq!(live.log("reached=read").await.len(), 2);

    let away_since = two.last_id;
    let many: Vec<_> = (0..70).map(|n| notice("u1", format!("later {n}"))).collect();
    live.post("/v1/notifications/batch", json!({"notifications": many})).await.ok();
    world.redis::<()>(&["CLIENT", "KILL", "TYPE", "pubsub"]).await;
    one.until_unread(73).await;
    let mut two = Stream::open(&reader, away_since).await;
    two.until_unread(73).await;
    assert_eq!(json!(two.messages).each("id"), json!(one.messages[7..]).each("id"));
    assert_eq!(two.messages.len(), 70);

    assert_eq!(mark(&reader, &messages[4], "archive").await, 72);
    assert_eq!(listed(&reader, "archived=true").await.each("title"), json!(["1"]));
    let all_but_the_last = json!({"up_to": two.messages[68]["number"]});
    assert_eq!(reader.post("/v1/inbox/read-all", all_but_the_last).await.ok()["unread"], 1);
    one.until_unread(1).await;
    let page = reader.get("/v1/inbox?limit=72").await.ok();
    assert_eq!(
        listed(&reader, &format!("after={}", page["next"].text())).await.each("title"),
        json!(["3", "2"])
    );
}

#[tokio::test]
async fn a_token_opens_one_persons_inbox_from_the_named_sites_and_nothing_else() {
    let (world, up, Tenant { live, test, .. }) = World::running().await;
    let stranger = world.tenant(&up).await.live;
    let id = live.story(&live.hand_off(notice("u1", "owners-own")).await).await["id"].take();
    for (api, recipient) in [(&live, "u2"), (&test, "u1"), (&stranger, "u1")] {
        api.hand_off(notice(recipient, "Theirs")).await;
    }
    let own = live.reader("u1").await;
    let call = |api: &Api, (method, path): (&str, &str)| {
        api.request(method.parse().unwrap(), &path.replace("{id}", id.text()))
    };

    for route in ROUTES {
        for key in ["", &live.key, &own.key[..own.key.len() - 2]] {
            assert_eq!(
                Answer::to(call(&live.with_key(key), route)).await.problem(),
                (401, "unauthenticated", ""),
                "{route:?}"
            );
        }
        let elsewhere =
            Answer::to(call(&own, route).header("origin", "https://elsewhere.test")).await;
        assert!(
            elsewhere.status == 403
                && !elsewhere.headers.contains_key("access-control-allow-origin"),
            "{route:?}"
        );
    }
    for other in [live.reader("u2").await, test.reader("u1").await, stranger.reader("u1").await] {
        for route in ROUTES.into_iter().filter(|route| !route.1.ends_with("stream")) {
            let answer = Answer::to(call(&other, route)).await;
            assert_eq!(
                answer.status,
                if route.1.contains("{id}") { 404 } else { 200 },
                "{route:?}"
            );
            assert!(!answer.body.to_string().contains("owners-own"));
        }
        let mut stream = Stream::open(&other, Some("0".to_owned())).await;
        stream.until_unread(0).await;
        assert_eq!(json!(stream.messages).each("title"), json!(["Theirs"]));
        assert_eq!(
            other
                .post(&format!("/v1/deliveries/{}/events", id.text()), json!({"type": "read"}))
                .await
                .status,
            404
        );
    }
    assert_eq!(own.get("/v1/deliveries").await.status, 401);
    assert_eq!(
        own.patch("/v1/inbox/preferences", json!({"topics": {"staff": true}})).await.problem(),
        (422, "invalid", "topics")
    );

    let origins = |typed: &str| live.patch("/v1/settings", json!({"inbox_origins": [typed]}));
    assert_eq!(
        origins("https://shop.test/app").await.problem(),
        (422, "invalid", "inbox_origins[0]")
    );
    origins("HTTPS://Shop.test:443/").await.ok();
    let counts = Answer::to(
        own.request(Method::GET, "/v1/inbox/counts").header("origin", "https://shop.test"),
    )
    .await;
    assert_eq!(
        (&counts.body["unread"], counts.headers["access-control-allow-origin"].to_str().unwrap()),
        (&json!(1), "https://shop.test")
    );
    live.delete("/v1/recipients/u1").await.ok();
    assert_eq!(listed(&own, "").await, json!([]));
}

#[tokio::test]
async fn sensitive_content_is_there_for_its_person_until_its_deadline() {
    let (world, _up, Tenant { live, .. }) = World::running().await;
    let provider = live.connect("fcm", json!({})).await;
    for id in ["u1", "u2"] {
        live.put(&format!("/v1/recipients/{id}"), json!({})).await.ok();
    }
    live.post("/v1/recipients/u1/devices", provider.device("fcm", "phone")).await.ok();
    let content = json!({"push": {"body": "482913"}, "in_app": {"body": "482913"}});
    let id = live
        .send(json!({"to": "u1", "category": "security", "content": content, "expires_in": "12s"}))
        .await;
    eventually(json!(["handed_off", "handed_off"]), async || {
        live.deliveries_of(&id).await.each("status")
    })
    .await;
    let (reader, path) = (
        live.reader("u1").await,
        format!("/v1/inbox/pushes/{}", live.story(&id).await["id"].text()),
    );

    // Long enough for the content of any other sensitive message to be purged.
    pause(4000).await;
    assert!(!provider.received()[0].headers["payload"].contains("482913"));
    assert_eq!(reader.get(&path).await.ok(), json!({"body": "482913"}));
    assert_eq!(live.reader("u2").await.get(&path).await.status, 404);
    assert_eq!(listed(&reader, "").await.each("body"), json!(["482913"]));

    let kept =
        "select (select count(*) from inbox_messages) + (select count(content) from notifications)";
    eventually(0, async || world.number(kept).await).await;
    assert_eq!(reader.get(&path).await.status, 404);
}
