//! The operator's console.

use crate::harness::*;

async fn link(world: &World) -> String {
    link_in(&String::from_utf8(world.run(&["operator"]).await.stdout).unwrap(), "/operator/link/")
}

async fn operator(world: &World, site: &Api) -> Browser {
    let mut browser = Browser::at(site);
    assert_eq!(browser.post(&link(world).await, &[]).await.headers["location"], "/operator");
    browser
}

#[tokio::test]
async fn only_the_operator_opens_the_console_and_it_shows_no_message() {
    let (world, _up, tenant) = World::running().await;
    let _provider = tenant.live.connect("sendgrid", json!({})).await;
    tenant.live.hand_off(email("private@example.test")).await;
    let (mut owner, mut operator) =
        (Browser::of_owner(&tenant).await, operator(&world, &tenant.live).await);
    let mut routes = app::routes();
    routes.retain(|(_, path)| path.starts_with("/operator") && !path.contains("{token}"));
    routes.sort_by_key(|(_, path)| path == "/operator/leave");
    assert_eq!(operator.get(&format!("/t/{}/live/log", tenant.id)).await.status, 303);

    for (method, path) in routes {
        let (path, form) =
            (path.replace("{id}", &tenant.id), [("rate_limit", "5"), ("backlog_limit", "5")]);
        let here = [("sec-fetch-site", "same-origin")];
        for browser in [&mut Browser::at(&tenant.live), &mut owner] {
            assert_eq!(
                browser.call(method.clone(), &path, &form, &here).await.status,
                403,
                "{path}"
            );
        }
        if method == "POST" {
            let elsewhere = [("sec-fetch-site", "cross-site")];
            assert_eq!(
                operator.call(method.clone(), &path, &form, &elsewhere).await.status,
                403,
                "{path}"
            );
        }
        let answer = operator.call(method, &path, &form, &here).await;
        let page = answer.body.text();
        assert!(
            answer.status < 400 && !page.contains("private@") && !page.contains("Hello"),
            "{path}"
        );
    }

    assert_eq!(operator.get("/operator").await.status, 403);
    assert_eq!(tenant.live.get("/v1/settings").await.ok()["rate_limit"], 5);
}

#[tokio::test]
async fn its_link_works_once_and_not_by_being_fetched() {
    let (world, _server, Tenant { live, .. }) = World::new().await.and_start("serve").await;
    let (link, mut browser) = (link(&world).await, Browser::at(&live));
    browser.get(&link).await.ok();
    assert_eq!(browser.get("/operator").await.status, 403);
    assert_eq!(browser.post(&format!("{link}A"), &[]).await.status, 404);

    assert_eq!(browser.post(&link, &[]).await.status, 303);

    assert_eq!(Browser::at(&live).post(&link, &[]).await.status, 404);
    let shows = async |browser: &mut Browser, words| {
        browser.get("/operator").await.ok().text().contains(words)
    };
    assert!(shows(&mut browser, "No worker is running for: Email, SMS").await);
    let _worker = world.start("work --channels email").await;
    eventually(true, async || shows(&mut browser, "No worker is running for: SMS").await).await;
}

#[tokio::test]
async fn a_suspension_stops_sending_and_nothing_else_until_it_is_lifted() {
    let (world, up, Tenant { id, live, .. }) = World::running().await;
    let (neighbour, mut operator) = (world.tenant(&up).await, operator(&world, &live).await);
    live.put("/v1/recipients/u1", json!({})).await.ok();
    let waiting = live.send(email("a@example.test")).await;

    operator.post(&format!("/operator/tenants/{id}/suspend"), &[]).await;

    let provider = live.connect("sendgrid", json!({})).await;
    assert_eq!(live.try_send(email("b@example.test")).await.problem(), (403, "forbidden", ""));
    live.prefer("u1", json!({"channels": {"email": false}})).await;
    neighbour.test.hand_off(email("a@example.test")).await;
    // Long enough for a sweep to have marked its lane.
    pause(3000).await;
    assert_eq!((live.story(&waiting).await["reason"].text(), provider.calls()), ("suspended", 0));

    operator.post(&format!("/operator/tenants/{id}/resume"), &[]).await;

    live.delivery_when(&waiting, "handed_off").await;
}

#[tokio::test]
async fn a_suspended_tenant_can_cancel_and_roll_a_key_that_sends() {
    let (world, _up, Tenant { id, live, .. }) = World::running().await;
    let key = live.post("/v1/keys", json!({"name": "Leaked", "scopes": ["send"]})).await.ok();
    let waiting = live.send(email("a@example.test")).await;
    operator(&world, &live).await.post(&format!("/operator/tenants/{id}/suspend"), &[]).await;

    let cancelled = live.post(&format!("/v1/notifications/{waiting}/cancel"), json!({})).await;
    let roll = format!("/v1/keys/{}/roll", key["id"].text());
    let rolled = live.post(&roll, json!({"overlap": "1h"})).await.ok();

    assert_eq!(cancelled.ok()["cancelled"], 1);
    let refused = live.with_key(rolled["secret"].text()).try_send(email("b@example.test")).await;
    assert_eq!(refused.problem(), (403, "forbidden", ""));
}
