//! Events that are gathered into one message.

use nix::sys::signal::Signal::SIGKILL;

use crate::harness::*;

/// The template `t` has the count as its subject, and lists the items.
async fn prepare(live: &Api) -> impl std::ops::Deref<Target = Simulator> + use<> {
    let email = json!({"subject": "{{ digest.count }}", "text": "{% for item in digest.items %}{{ item.n }} {% endfor %}|"});
    live.publish("t", json!({"email": email})).await;
    live.put("/v1/recipients/u1", json!({"email": "u1@example.test", "time_zone": "Europe/Paris"}))
        .await
        .ok();
    live.connect("sendgrid", json!({})).await
}

fn event(n: usize, window: &str) -> Value {
    json!({"to": "u1", "template": "t", "data": {"n": n}, "digest": {"key": "comments", "window": window}})
}

/// Each message's count, and the items that it lists.
fn received(provider: &Simulator) -> Vec<(usize, Vec<usize>)> {
    let items = |body: &str| {
        body.split('|').next().unwrap().split_whitespace().map(|n| n.parse().unwrap()).collect()
    };
    provider
        .received()
        .iter()
        .map(|message| (message.subject.parse().unwrap(), items(&message.body)))
        .collect()
}

async fn story(live: &Api, id: &str) -> Value {
    live.get(&format!("/v1/notifications/{id}")).await.ok()["digests"][0].take()
}

#[tokio::test]
async fn events_go_as_one_message_without_those_cancelled_and_through_a_crash_and_a_wipe() {
    let (world, mut up, Tenant { live, .. }) = World::running().await;
    let (provider, at) = (prepare(&live).await, json!({"send_at": in_seconds(2)}));
    let mut ids = Vec::new();
    for n in 1..=3 {
        ids.push(live.send(event(n, "4s").with(at.clone())).await);
    }
    let cancel = async |live: &Api, id: &str| {
        live.post(&format!("/v1/notifications/{id}/cancel"), json!({})).await.ok()
    };
    assert_eq!(cancel(&live, &ids[0]).await, json!({"cancelled": 1, "too_late": 0}));
    assert_eq!(story(&live, &ids[1]).await["status"], "gathering");

    up.stop(SIGKILL).await;
    world.redis::<()>(&["FLUSHALL"]).await;
    let up = world.start("up").await;
    let live = live.at(&up);

    eventually(vec![(2, vec![2, 3])], async || received(&provider)).await;
    assert_eq!(cancel(&live, &ids[1]).await, json!({"cancelled": 0, "too_late": 1}));
    let digest = story(&live, &ids[1]).await["digest"].take();
    assert_eq!(
        (&story(&live, &ids[2]).await["digest"], story(&live, &ids[0]).await["status"].text()),
        (&digest, "cancelled")
    );
    live.delivery_when(digest.text(), "handed_off").await;

    let urgent = live.try_send(event(4, "1h").with(json!({"priority": 1}))).await.ok();
    assert_eq!(urgent["warnings"].each("code"), json!(["not_gathered"]));
    eventually(Some((1, vec![4])), async || received(&provider).get(1).cloned()).await;
    world.expect_settled().await;
}

#[tokio::test]
async fn an_event_that_races_a_closing_digest_lands_in_exactly_one_and_a_large_one_has_its_true_total()
 {
    let (world, _up, Tenant { live, .. }) = World::running().await;
    let (_worker, provider) = (world.start("work").await, prepare(&live).await);
    let sender = async |first: usize| {
        let mut ids = Vec::new();
        for n in (first..240).step_by(4) {
            ids.push(live.send(event(n, "50ms")).await);
            pause(40).await;
        }
        ids
    };
    let ids = futures::future::join_all((0..4).map(sender)).await.concat();

    eventually(240, async || received(&provider).iter().map(|(count, _)| count).sum::<usize>())
        .await;
    let mut items: Vec<_> = received(&provider).into_iter().flat_map(|(_, items)| items).collect();
    let (messages, shown) = (provider.received().len(), items.len());
    items.sort();
    items.dedup();
    assert!(
        messages > 3
            && items.len() == shown
            && shown == received(&provider).iter().map(|(count, _)| *count.min(&50)).sum::<usize>()
    );
    assert_eq!(
        world.number("select count(distinct digest_id) from digest_events").await,
        messages as i64
    );
    assert_eq!(story(&live, &ids[239]).await["status"], "carried");

    let at = json!({"send_at": in_seconds(5)});
    let many: Vec<_> = (1000..1700).map(|n| event(n, "1s").with(at.clone())).collect();
    live.post("/v1/notifications/batch", json!({"notifications": many})).await.ok();
    eventually(Some((700, Vec::from_iter(1000..1050))), async || {
        received(&provider).get(messages).cloned()
    })
    .await;
}

#[tokio::test]
async fn a_daily_digest_is_at_the_persons_own_time_and_an_erasure_takes_what_was_gathered() {
    let (world, _server, Tenant { live, .. }) = World::new().await.and_start("serve").await;
    let _provider = prepare(&live).await;
    let year = jiff::Timestamp::now().to_zoned_datetime(jiff::tz::TimeZone::UTC).year() + 1;
    for (n, (day, closes)) in [("01-15", "08:00"), ("07-15", "07:00")].into_iter().enumerate() {
        let daily = json!({"send_at": format!("{year}-{day}T00:00:00Z"), "digest": {"key": "comments", "at": "09:00"}});
        let id = live.send(event(n, "").with(daily)).await;
        assert_eq!(story(&live, &id).await["closes_at"], format!("{year}-{day}T{closes}:00Z"));
    }
    for (extra, problem) in [
        (json!({"digest": {"key": "k"}}), (422, "invalid", "digest")),
        (json!({"digest": {"key": "k", "window": "32d"}}), (422, "invalid", "digest.window")),
        (json!({"expires_in": "5m"}), (422, "already_expired", "digest.window")),
        (json!({"data": {"n": "x".repeat(17_000)}}), (413, "too_large", "data")),
        (json!({"data": {}}), (422, "missing_data", "data")),
    ] {
        assert_eq!(live.try_send(event(0, "1h").with(extra)).await.problem(), problem);
    }

    assert_eq!(live.about("u1", "/export").await["awaiting_a_digest"].as_array().unwrap().len(), 2);
    live.delete("/v1/recipients/u1").await.ok();
    assert_eq!(
        world
            .number("select (select count(*) from digest_events) + count(data) from notifications")
            .await,
        0
    );
}
