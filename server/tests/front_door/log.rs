//! The log's filters and searches.

use crate::harness::*;

#[tokio::test]
async fn any_filter_gives_exactly_the_matching_part_of_the_whole_log() {
    let (world, _up, Tenant { live, .. }) = World::running().await;
    let provider = live.connect("sendgrid", json!({})).await;
    provider.next([Behaviour::RejectMessage, Behaviour::HangUp, Behaviour::Accept].repeat(4));
    let content = json!({"email": {"subject": "Hello", "text": "Hello"}, "sms": {"text": "Hello"}});
    live.publish("t", content.clone()).await;
    let mut random = fastrand::Rng::with_seed(5);
    for n in 0..40 {
        let person = random.u8(..4);
        let to = json!({"id": format!("u{person}"), "email": (person > 0).then(|| format!("U{person}@example.test"))});
        let what = match random.u8(..3) {
            0 => json!({"template": "t"}),
            class => json!({"content": content, "priority": class}),
        };
        live.send(what.with(json!({"to": to, "key": format!("k{n}")}))).await;
    }
    let unsettled = async || {
        live.log("channel=email&status=queued").await.len() + live.count("in_flight").await
    };
    eventually(0, unsettled).await;
    let all = live.log("").await;
    assert_eq!(all.len(), 80);

    let read: Vec<_> = all.iter().step_by(3).map(|delivery| &delivery["id"]).collect();
    for id in &read {
        live.post(&format!("/v1/deliveries/{}/events", id.text()), json!({"type": "read"}))
            .await
            .ok();
    }
    world.expect_receipts_read().await;

    let mut matched = 0;
    for round in 0..300 {
        if round == 150 {
            // The totals only choose the way in, and these make it the one for a long history.
            let inflate = "update stream_totals set count = count * 1000000";
            world.expect_figures_added().await;
            sqlx::query(inflate).execute(&world.db).await.unwrap();
        }
        let like = &all[random.usize(..all.len())];
        let mut wanted: Vec<_> =
            ["status", "channel", "category", "template", "recipient", "priority", "reason"]
                .into_iter()
                .map(|field| (field, &all[random.usize(..all.len())][field]))
                // The reason that a due delivery waits for is not stored.
                .filter(|(_, value)| !value.is_null() && **value != "no_provider")
                .collect();
        wanted.retain(|_| random.u8(..4) == 0);
        let reached = ["", "", "", "read", "handed_off"][random.usize(..5)];
        let pairs =
            wanted.iter().map(|(field, value)| format!("&{field}={value}").replace('"', ""));
        let query = pairs.collect::<String>() + "&reached=" + reached;
        let matches = |d: &&Value| {
            d["id"].text() < like["id"].text()
                && (reached != "read" || read.contains(&&d["id"]))
                && (reached != "handed_off" || d["status"] == "handed_off")
                && wanted.iter().all(|(field, value)| d[field] == **value)
        };
        let expected: Value = all.iter().filter(matches).take(7).cloned().collect();

        let page = live
            .get(&format!("/v1/deliveries?limit=7&after={}{query}", like["id"].text()))
            .await
            .ok();

        assert_eq!(page["data"].each("id"), expected.each("id"), "{query}");
        matched += usize::from(expected != json!([]));
    }
    assert!(matched > 120);

    let (newest, count) = (&all[0], async |query: String| live.log(&query).await.len());
    assert_eq!(count(format!("search={}", newest["id"].text())).await, 1);
    assert_eq!(count(format!("search={}", newest["notification"].text())).await, 2);
    assert_eq!(live.log("search=k39").await, all[..2]);
    assert_eq!(live.log("search=u1@EXAMPLE.test").await, live.log("recipient=u1").await);
    assert_eq!(count(format!("since={}", in_seconds(1))).await, 0);
    assert_eq!(count(format!("until={}&since=2020-01-01T00:00:00Z", in_seconds(1))).await, 80);
    assert_eq!(
        count("template=none".to_owned()).await + count("search=nobody".to_owned()).await,
        0
    );
}
