//! Topics and segments.

use crate::harness::*;

struct Person {
    plan: Option<&'static str>,
    seats: Value,
    locale: Option<&'static str>,
    has_phone: bool,
    subscribes: bool,
}

type Plain = fn(&Person) -> bool;
type Check = Box<dyn Fn(&Person) -> bool>;

/// A rule, and the same said in Rust.
fn any_rule(random: &mut fastrand::Rng, depth: u8) -> (Value, Check) {
    if depth > 0 && random.bool() {
        let (rules, checks): (Vec<_>, Vec<_>) =
            (0..random.u8(1..4)).map(|_| any_rule(random, depth - 1)).unzip();
        return match random.bool() {
            true => (json!({"all": rules}), Box::new(move |p| checks.iter().all(|check| check(p)))),
            false => {
                (json!({"any": rules}), Box::new(move |p| checks.iter().any(|check| check(p))))
            }
        };
    }
    fn seats(person: &Person) -> Option<f64> {
        person.seats.as_f64().or(person.seats.as_str().and_then(|text| text.parse().ok()))
    }
    let conditions: [(_, _, _, Plain); _] = [
        ("attributes.plan", "is", json!("pro"), |p| p.plan == Some("pro")),
        ("attributes.plan", "is_not", json!("pro"), |p| p.plan != Some("pro")),
        ("attributes.plan", "is", json!("o'clock%"), |p| p.plan == Some("o'clock%")),
        ("attributes.plan", "contains", json!("K%"), |p| p.plan == Some("o'clock%")),
        ("attributes.plan", "less_than", json!("g"), |p| p.plan == Some("free")),
        ("attributes.plan", "is_not_set", Value::Null, |p| p.plan.is_none()),
        ("attributes.it's", "is_set", Value::Null, |_| false),
        ("attributes.seats", "greater_than", json!(9), |p| seats(p) > Some(9.0)),
        ("attributes.seats", "is", json!(10), |p| seats(p) == Some(10.0)),
        ("locale", "is", json!("PT"), |p| matches!(p.locale, Some("pt" | "pt-BR"))),
        ("locale", "is_not", json!("pt-BR"), |p| p.locale != Some("pt-BR")),
        ("topic", "is", json!("news"), |p| p.subscribes),
        ("topic", "is_not", json!("news"), |p| !p.subscribes),
        ("reachable", "is", json!("sms"), |p| p.has_phone),
        ("reachable", "is_not", json!("push"), |_| true),
    ];
    let (field, op, value, check) = conditions[random.usize(..conditions.len())].clone();
    (json!({"field": field, "op": op, "value": value}), Box::new(check))
}

#[tokio::test]
async fn any_rule_picks_exactly_those_who_pass_it() {
    let (_world, _server, Tenant { live, .. }) = World::new().await.and_start("serve").await;
    let (mut random, mut people) = (fastrand::Rng::with_seed(8), Vec::new());
    for n in 0..40 {
        let person = Person {
            plan: [None, Some("pro"), Some("free"), Some("o'clock%")][random.usize(..4)],
            seats: [json!(null), json!(2), json!(10), json!("10"), json!("9.5"), json!("many")]
                [random.usize(..6)]
            .clone(),
            locale: [None, Some("pt"), Some("pt-BR"), Some("ptk")][random.usize(..4)],
            has_phone: random.bool(),
            subscribes: random.bool(),
        };
        let profile = json!({"attributes": {"plan": person.plan, "seats": person.seats}, "locale": person.locale,
            "phone": person.has_phone.then_some("+447911123456")});
        live.put(&format!("/v1/recipients/u{n}"), profile).await.ok();
        live.prefer(&format!("u{n}"), json!({"topics": {"news": person.subscribes}})).await;
        people.push(person);
    }
    live.send(email("guest@example.test")).await;

    for _ in 0..120 {
        let (rule, check) = any_rule(&mut random, 3);
        let found = live.post("/v1/segment-previews", json!({"rule": rule})).await.ok();
        let expected = people.iter().filter(|person| check(person)).count();
        assert_eq!(found["count"], expected, "{rule}");
        let sample = found["sample"].as_array().unwrap();
        assert_eq!(sample.len(), expected.min(8));
        assert!(
            sample.iter().all(|it| check(&people[it["id"].text()[1..].parse::<usize>().unwrap()])),
            "{rule}"
        );
    }
}

#[tokio::test]
async fn a_rule_that_is_wrong_or_too_large_is_refused_by_its_path() {
    let (_world, _server, Tenant { live, .. }) = World::new().await.and_start("serve").await;
    let leaf = json!({"field": "locale", "op": "is", "value": "en"});
    let nested = |depth| (0..depth).fold(leaf.clone(), |rule, _| json!({"all": [rule]}));
    for rule in [nested(4), json!({"any": vec![&leaf; 49]})] {
        live.put("/v1/segments/s", json!({"rule": rule})).await.ok();
    }
    for (rule, field) in [
        (nested(5), "rule.all[0].all[0].all[0].all[0]"),
        (json!({"any": vec![&leaf; 50]}), "rule.any[49]"),
        (json!({"all": [{"any": []}]}), "rule.all[0].any"),
        (json!({"all": [{"field": "plan", "op": "is", "value": "pro"}]}), "rule.all[0].field"),
        (json!({"field": "attributes.plan", "op": "is", "value": ["pro"]}), "rule.value"),
        (json!({"field": "topic", "op": "contains", "value": "news"}), "rule.op"),
        (json!({}), "rule"),
    ] {
        assert_eq!(
            live.put("/v1/segments/s", json!({"rule": rule})).await.problem(),
            (422, "invalid", field)
        );
    }
}

#[tokio::test]
async fn people_subscribe_by_api_import_and_their_own_page_and_an_import_never_undoes_leaving() {
    let (_world, _up, Tenant { live, .. }) = World::running().await;
    live.put("/v1/topics/releases", json!({"name": "New releases", "public": true})).await.ok();
    live.put("/v1/topics/staff", json!({"name": "For staff"})).await.ok();
    live.import("", "id,email,topics\nu1,u1@example.test,Tips; offers\n").await;
    live.prefer("u1", json!({"topics": {"beta": true, "offers": false}})).await;
    let links = live.post("/v1/recipients/u1/links", json!({})).await.ok();
    let (path, mut browser) = (link_in(links["preferences_url"].text(), "/p/"), Browser::at(&live));

    let page = browser.get(&path).await.ok();
    assert!(
        page.text().contains("New releases")
            && page.text().contains("topic:tips")
            && !page.text().contains("For staff")
    );
    browser
        .post(&path, &[("on", "topic:releases"), ("on", "topic:staff"), ("was", "topic:tips")])
        .await;
    live.import("", "id,topics\nu1,tips offers extras\n").await;

    let said = live.about("u1", "/preferences").await;
    assert_eq!(
        (&said["topics"], &said["left_topics"]),
        (&json!(["beta", "releases", "extras"]), &json!(["offers", "tips"]))
    );
    assert_eq!(
        live.about("u1", "/consent").await["data"].each("via"),
        json!(["import", "api", "preference_center", "import"])
    );
    let keys = live.get("/v1/topics").await.ok()["data"].each("key");
    assert_eq!(keys, json!(["beta", "extras", "offers", "releases", "staff", "tips"]));
}
