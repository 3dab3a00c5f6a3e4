//! Unsubscribe links and the preference center, where a real browser is not needed.

use reqwest::Method;

use crate::harness::*;

#[tokio::test]
async fn only_a_post_unsubscribes_and_it_holds_for_the_address_but_not_for_a_reset() {
    let (_world, _up, Tenant { live, .. }) = World::running().await;
    let provider = live.connect("sendgrid", json!({})).await;
    for id in ["u1", "u2"] {
        live.put(&format!("/v1/recipients/{id}"), json!({"email": "family@example.test"}))
            .await
            .ok();
    }
    live.outcome(email_in("promotional", "u1")).await;
    let mail = provider.received().remove(0);
    let (link, nobody) = (link_in(&mail.headers["List-Unsubscribe"], "/p/"), live.with_key(""));
    assert_eq!(mail.headers["List-Unsubscribe-Post"], "List-Unsubscribe=One-Click");
    assert_eq!(link_in(&mail.body, "/p/"), link);

    for method in [Method::GET, Method::HEAD].iter().cycle().take(20) {
        assert_eq!(Answer::to(nobody.request(method.clone(), &link)).await.status, 200);
    }
    assert_eq!(live.about("u1", "/consent").await["data"], json!([]));
    for _ in 0..2 {
        let click = nobody.request(Method::POST, &link).form(&[("List-Unsubscribe", "One-Click")]);
        assert_eq!(Answer::to(click).await.status, 200);
    }

    assert_eq!(live.about("u1", "/consent").await["data"].each("via"), json!(["unsubscribe_link"]));
    for (request, expected) in [
        (email_in("promotional", "u1"), "opted_out"),
        (email_in("promotional", "u2"), "opted_out"),
        (email("FAMILY@example.test").with(json!({"category": "promotional"})), "opted_out"),
        (email_in("informational", "u1"), "handed_off"),
        (email_in("security", "u1"), "handed_off"),
    ] {
        assert_eq!(live.outcome(request).await, expected);
    }
    let reset = provider.received().pop().unwrap();
    assert_eq!((reset.headers.len(), &*reset.body), (0, "Hello there"));
    live.put("/v1/recipients/u1", json!({"email": "moved@example.test"})).await.ok();
    assert_eq!(live.outcome(email_in("promotional", "u1")).await, "opted_out");
    live.prefer("u2", json!({"categories": {"promotional": {"email": true}}})).await;
    assert_eq!(live.outcome(email_in("promotional", "u2")).await, "handed_off");
}

#[tokio::test]
async fn a_long_link_is_intact_in_its_header_and_a_template_can_place_its_own() {
    let public_url = format!("https://notify.example.test/{}", "long".repeat(50));
    let (_world, _up, Tenant { live, test, .. }) =
        World::new().await.set("TIDINGS_PUBLIC_URL", &public_url).and_start("up").await;
    let provider = live.connect("smtp", json!({})).await;
    live.outcome(email("a@example.test")).await;
    let message = provider.received().remove(0).body;
    let url = message
        .lines()
        .find_map(|line| line.strip_prefix("List-Unsubscribe: <")?.strip_suffix('>'))
        .unwrap();
    assert!(url.len() > 300);
    assert_eq!(live.get(url.strip_prefix(&public_url).unwrap()).await.status, 200);

    let html = "<body><a href=\"{{ unsubscribe_url }}\">Leave</a></body>";
    test.publish("t", json!({"email": {"subject": "Hello", "text": "Hello", "html": html}})).await;
    test.send(
        json!({"to": {"id": "u1", "email": "a@example.test", "locale": "de-AT"}, "template": "t"}),
    )
    .await;
    let mail = test.captured(1).await[0].take();
    assert_eq!(mail["html"], html.replace("{{ unsubscribe_url }}", mail["unsubscribe_url"].text()));
    assert_eq!(
        mail["text"],
        format!("Hello\n\n-- \nAbbestellen: {}\n", mail["unsubscribe_url"].text())
    );
}

#[tokio::test]
async fn a_link_shows_no_address_cannot_be_altered_and_a_stale_page_undoes_nothing() {
    let (_world, _up, Tenant { test, .. }) = World::running().await;
    let person = json!({"email": "private@hidden.test", "phone": "+447911123456", "name": "Private name", "locale": "fr"});
    test.put("/v1/recipients/u1", person).await.ok();
    let link = link_in(
        test.post("/v1/recipients/u1/links", json!({})).await.ok()["preferences_url"].text(),
        "/p/",
    );
    let mut browser = Browser::at(&test);

    let page = browser.get(&link).await.ok();
    assert!(page.text().contains("Heures de silence") && page.text().contains("p•••@h•••.test"));
    assert!(
        ["private@", "hidden.test", "7911", "Private name"]
            .iter()
            .all(|secret| !page.text().contains(secret))
    );
    let altered =
        format!("{}{}{}", &link[..20], if &link[20..21] == "A" { "B" } else { "A" }, &link[21..]);
    for path in
        [&altered, "/p/preview", &format!("{link}/unsubscribe"), &link.replace("/p/", "/my-data/")]
    {
        assert_eq!(browser.get(path).await.status, 404, "{path}");
    }

    test.prefer("u1", json!({"channels": {"sms": false}})).await;
    let stale = [("was", "sms"), ("on", "sms"), ("was", "promotional.email")];
    assert_eq!(browser.post(&link, &stale).await.status, 303);
    let preferences = test.about("u1", "/preferences").await;
    assert_eq!(
        (&preferences["channels"], &preferences["categories"]),
        (&json!({"sms": false}), &json!({"promotional": {"email": false}}))
    );
    let wording = test.about("u1", "/consent").await["data"][1]["wording"].take();
    assert!(
        wording.text().starts_with("Choisissez ce que Shop")
            && wording.text().ends_with("☐ Offres: E-mail")
    );

    for _ in 0..2 {
        assert_eq!(browser.post(&link, &[("data", "yes")]).await.status, 303);
    }
    let mail = test.captured(1).await[0].take();
    let data = browser.get(&link_in(mail["text"].text(), "/my-data/")).await.ok();
    assert_eq!(
        (data["recipient"]["name"].text(), data["consent"].each("actor")),
        ("Private name", json!([null, null]))
    );
}
