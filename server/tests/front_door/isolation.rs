//! Every route, called anonymously, without its scope, and as someone else.

use std::collections::BTreeSet;

use reqwest::Method;

use crate::harness::*;

/// In every piece of the owner's data that another tenant does not itself send.
const MARK: &str = "owners-own";

/// What a route gives someone who is not the owner.
#[derive(Clone, Copy, PartialEq)]
enum Others {
    /// The same as for an id that nobody has.
    GetNotFound,
    /// It works, on their own data.
    SeeTheirOwn,
}

struct Route {
    method: &'static str,
    pattern: &'static str,
    /// The owner's value for the pattern's parameter.
    id: String,
    body: Value,
    scope: &'static str,
    others: Others,
}

impl Route {
    async fn call(&self, api: &Api, id: &str) -> Answer {
        let path = self.pattern.replace("{id}", id).replace("{key}", id).replace("{version}", "1");
        let method: Method = self.method.parse().unwrap();
        let body = self.body.as_str().map_or(self.body.to_string(), str::to_owned);
        Answer::to(api.request(method, &format!("{path}{}", self.query())).body(body)).await
    }

    fn query(&self) -> &str {
        if self.method == "DELETE" && self.pattern.ends_with("/devices") {
            "?token=theirs"
        } else {
            ""
        }
    }
}

/// Gives the owner one of everything, and lists every route against it.
async fn table(world: &World, owner: &Tenant, provider: &Simulator) -> Vec<Route> {
    use Others::{GetNotFound, SeeTheirOwn};
    let Tenant { live, test, .. } = owner;
    let id = |created: Value| created["id"].text().to_owned();
    live.put("/v1/recipients/u1", json!({"email": format!("{MARK}@example.test")})).await.ok();
    live.prefer("u1", json!({"channels": {"sms": false}, "wording": MARK})).await;
    live.post("/v1/recipients/u1/devices", json!({"platform": "fcm", "token": "theirs"}))
        .await
        .ok();
    let import =
        id(live.import(&format!("name={MARK}"), format!("id,email\nleaving,\n{MARK},bad\n")).await);
    let suppression = id(live
        .post("/v1/suppressions", json!({"address": format!("{MARK}@gone.test")}))
        .await
        .ok());
    live.publish("t", json!({"sms": {"text": MARK}})).await;
    live.try_send(json!({"key": MARK})).await;
    test.send(email(&format!("{MARK}@example.test"))).await;
    test.captured(1).await;
    let account = id(live
        .post("/v1/providers", provider.account("smtp").with(json!({"name": MARK})))
        .await
        .ok());
    let key = id(live.post("/v1/keys", json!({"name": MARK, "scopes": ["keys"]})).await.ok());
    provider.always(Behaviour::RejectMessage);
    let failed = id(live
        .delivery_when(&live.send(email(&format!("{MARK}@example.test"))).await, "failed")
        .await);
    let waiting = live
        .send(
            email("")
                .with(json!({"to": "u1", "key": format!("{MARK}-2"), "send_at": in_seconds(9000)})),
        )
        .await;
    let version = json!({"category": "informational", "content": {"sms": {"text": "Theirs"}}});
    live.post("/v1/snippets", json!({"kind": "partial", "key": "p", "source": MARK})).await.ok();
    let including =
        version.clone().with(json!({"content": {"sms": {"text": "{% include 'p' %}"}}}));
    let older = json!({"channels": ["sms"], "recipient": {"userId": "u1"}, "content": {"message": "Theirs"}});
    let rule = json!({"rule": {"all": []}});
    live.put("/v1/topics/news", json!({"name": MARK})).await.ok();
    for key in ["picked", "leaving"] {
        live.put(&format!("/v1/segments/{key}"), rule.clone().with(json!({"name": MARK})))
            .await
            .ok();
    }
    let plan = json!({"name": "Theirs", "template": "t", "audience": {"all": true}, "send_at": in_seconds(9000)});
    let campaign =
        id(live.post("/v1/campaigns", plan.clone().with(json!({"name": MARK}))).await.ok());
    let published = version.clone().with(json!({"publish": true}));
    let none = || json!({});
    let hook = json!({"url": format!("http://127.0.0.1:1/{MARK}"), "enabled": false});
    let webhook = id(live.post("/v1/webhooks", hook).await.ok());
    let their_hook = json!({"url": "http://127.0.0.1:1/", "enabled": false});
    let invitee = |name: &str| json!({"email": format!("{name}@example.test"), "role": "viewer"});
    live.post("/v1/team/invitations", invitee(MARK)).await.ok();
    let invitation = id(live.get("/v1/team").await.ok()["invitations"][0].take());
    let colleague = "with u as (insert into users (id, email) values (gen_random_uuid(), 'owners-own-colleague') returning id)
                     insert into members select tenant_id, u.id, 'viewer' from u, links where purpose = 'invitation'
                     returning 'usr_' || user_id";
    let member: String = sqlx::query_scalar(colleague).fetch_one(&world.db).await.unwrap();

    let rows: [(_, _, &str, _, _, _); _] = [
        ("GET", "/v1/notifications/{id}", &waiting, none(), "log", GetNotFound),
        ("POST", "/v1/notifications/{id}/cancel", &waiting, none(), "send", GetNotFound),
        ("GET", "/v1/deliveries", "", none(), "log", SeeTheirOwn),
        ("GET", "/v1/deliveries/{id}", &failed, none(), "log", GetNotFound),
        ("POST", "/v1/deliveries/{id}/retry", &failed, none(), "send", GetNotFound),
        (
            "POST",
            "/v1/deliveries/{id}/events",
            &failed,
            json!({"type": "read"}),
            "send",
            GetNotFound,
        ),
        ("POST", "/v1/deliveries/retry", "", json!({"status": "failed"}), "send", SeeTheirOwn),
        ("GET", "/v1/metrics", "", none(), "log", SeeTheirOwn),
        ("GET", "/v1/alerts", "", none(), "log", SeeTheirOwn),
        ("GET", "/v1/attention", "", none(), "log", SeeTheirOwn),
        ("GET", "/v1/refusals", "", none(), "log", SeeTheirOwn),
        ("GET", "/v1/sandbox/messages", "", none(), "log", SeeTheirOwn),
        ("POST", "/v1/notifications", "", email("a@example.test"), "send", SeeTheirOwn),
        (
            "POST",
            "/v1/notifications/batch",
            "",
            json!({"notifications": [{"to": "u1", "template": "t"}]}),
            "send",
            SeeTheirOwn,
        ),
        ("GET", "/v1/recipients/{id}", "u1", none(), "recipients", GetNotFound),
        (
            "POST",
            "/v1/recipients/{id}/devices",
            "u1",
            json!({"platform": "fcm", "token": "t"}),
            "recipients",
            GetNotFound,
        ),
        ("DELETE", "/v1/recipients/{id}/devices", "u1", none(), "recipients", GetNotFound),
        ("GET", "/v1/recipients/{id}/preferences", "u1", none(), "recipients", GetNotFound),
        (
            "PATCH",
            "/v1/recipients/{id}/preferences",
            "u1",
            json!({"channels": {"sms": true}}),
            "recipients",
            GetNotFound,
        ),
        ("GET", "/v1/recipients/{id}/consent", "u1", none(), "recipients", GetNotFound),
        ("GET", "/v1/recipients/{id}/export", "u1", none(), "recipients", GetNotFound),
        ("POST", "/v1/recipients/{id}/links", "u1", none(), "recipients", GetNotFound),
        ("DELETE", "/v1/recipients/{id}", "leaving", none(), "recipients", GetNotFound),
        ("GET", "/v1/recipients", "", none(), "recipients", SeeTheirOwn),
        ("GET", "/v1/consent", "", none(), "recipients", SeeTheirOwn),
        ("GET", "/v1/suppressions", "", none(), "recipients", SeeTheirOwn),
        (
            "POST",
            "/v1/suppressions",
            "",
            json!({"address": "a@gone.test"}),
            "recipients",
            SeeTheirOwn,
        ),
        ("DELETE", "/v1/suppressions/{id}", &suppression, none(), "recipients", GetNotFound),
        ("GET", "/v1/imports", "", none(), "recipients", SeeTheirOwn),
        ("POST", "/v1/imports", "", json!("id\ntheirs"), "recipients", SeeTheirOwn),
        ("GET", "/v1/imports/{id}", &import, none(), "recipients", GetNotFound),
        ("GET", "/v1/imports/{id}/errors", &import, none(), "recipients", GetNotFound),
        ("POST", "/v1/imports/{id}/cancel", &import, none(), "recipients", GetNotFound),
        (
            "PUT",
            "/v1/categories/{key}",
            "promotional",
            json!({"name": "Theirs"}),
            "categories",
            SeeTheirOwn,
        ),
        ("PUT", "/v1/settings/logo", "", json!("GIF89a"), "settings", SeeTheirOwn),
        ("DELETE", "/v1/settings/logo", "", none(), "settings", SeeTheirOwn),
        ("PUT", "/v1/recipients/{id}", "u1", json!({"name": "Theirs"}), "recipients", SeeTheirOwn),
        ("GET", "/v1/templates", "", none(), "templates", SeeTheirOwn),
        ("GET", "/v1/templates/{key}", "t", none(), "templates", GetNotFound),
        ("GET", "/v1/templates/{key}/versions", "t", none(), "templates", GetNotFound),
        ("GET", "/v1/templates/{key}/versions/{version}", "t", none(), "templates", GetNotFound),
        ("GET", "/v1/snippets", "", none(), "templates", SeeTheirOwn),
        (
            "POST",
            "/v1/snippets",
            "",
            json!({"kind": "partial", "key": "p", "source": "Theirs"}),
            "templates",
            SeeTheirOwn,
        ),
        ("POST", "/v1/previews", "", json!({"template": including}), "templates", SeeTheirOwn),
        ("POST", "/send-notification", "", older, "send", SeeTheirOwn),
        (
            "POST",
            "/v1/templates/{key}/publish",
            "t",
            json!({"version": 1}),
            "templates",
            GetNotFound,
        ),
        ("POST", "/v1/templates/{key}/versions", "t", published, "templates", SeeTheirOwn),
        ("GET", "/v1/topics", "", none(), "recipients", SeeTheirOwn),
        ("PUT", "/v1/topics/{key}", "news", none(), "recipients", SeeTheirOwn),
        ("GET", "/v1/segments", "", none(), "recipients", SeeTheirOwn),
        ("GET", "/v1/segments/{key}", "picked", none(), "recipients", GetNotFound),
        ("DELETE", "/v1/segments/{key}", "leaving", none(), "recipients", GetNotFound),
        ("PUT", "/v1/segments/{key}", "picked", rule.clone(), "recipients", SeeTheirOwn),
        ("POST", "/v1/segment-previews", "", rule, "recipients", SeeTheirOwn),
        ("GET", "/v1/campaigns", "", none(), "campaigns", SeeTheirOwn),
        ("POST", "/v1/campaigns", "", plan.clone(), "campaigns", SeeTheirOwn),
        ("GET", "/v1/campaigns/{id}", &campaign, none(), "campaigns", GetNotFound),
        ("PUT", "/v1/campaigns/{id}", &campaign, plan, "campaigns", GetNotFound),
        ("GET", "/v1/campaigns/{id}/forecast", &campaign, none(), "campaigns", GetNotFound),
        (
            "POST",
            "/v1/campaigns/{id}/test",
            &campaign,
            json!({"to": "u1"}),
            "campaigns",
            GetNotFound,
        ),
        ("POST", "/v1/campaigns/{id}/start", &campaign, none(), "campaigns", GetNotFound),
        ("POST", "/v1/campaigns/{id}/pause", &campaign, none(), "campaigns", GetNotFound),
        ("POST", "/v1/campaigns/{id}/resume", &campaign, none(), "campaigns", GetNotFound),
        ("POST", "/v1/campaigns/{id}/cancel", &campaign, none(), "campaigns", GetNotFound),
        ("GET", "/v1/providers", "", none(), "providers", SeeTheirOwn),
        ("POST", "/v1/providers", "", provider.account("twilio"), "providers", SeeTheirOwn),
        ("GET", "/v1/providers/{id}", &account, none(), "providers", GetNotFound),
        ("GET", "/v1/providers/{id}/health", &account, none(), "providers", GetNotFound),
        (
            "PATCH",
            "/v1/providers/{id}",
            &account,
            json!({"enabled": false}),
            "providers",
            GetNotFound,
        ),
        ("GET", "/v1/webhooks", "", none(), "webhooks", SeeTheirOwn),
        ("POST", "/v1/webhooks", "", their_hook, "webhooks", SeeTheirOwn),
        ("GET", "/v1/webhooks/{id}", &webhook, none(), "webhooks", GetNotFound),
        ("PATCH", "/v1/webhooks/{id}", &webhook, none(), "webhooks", GetNotFound),
        ("GET", "/v1/webhooks/{id}/messages", &webhook, none(), "webhooks", GetNotFound),
        ("POST", "/v1/webhooks/{id}/replay", &webhook, none(), "webhooks", GetNotFound),
        (
            "POST",
            "/v1/webhooks/{id}/roll",
            &webhook,
            json!({"overlap": "1h"}),
            "webhooks",
            GetNotFound,
        ),
        ("DELETE", "/v1/webhooks/{id}", &webhook, none(), "webhooks", GetNotFound),
        ("GET", "/v1/team", "", none(), "team", SeeTheirOwn),
        ("GET", "/v1/audit", "", none(), "team", SeeTheirOwn),
        ("POST", "/v1/team/invitations", "", invitee("theirs"), "team", SeeTheirOwn),
        ("DELETE", "/v1/team/invitations/{id}", &invitation, none(), "team", GetNotFound),
        ("PATCH", "/v1/team/members/{id}", &member, json!({"role": "admin"}), "team", GetNotFound),
        ("DELETE", "/v1/team/members/{id}", &member, none(), "team", GetNotFound),
        ("GET", "/v1/keys", "", none(), "keys", SeeTheirOwn),
        (
            "POST",
            "/v1/keys",
            "",
            json!({"name": "Theirs", "scopes": ["keys"]}),
            "keys",
            SeeTheirOwn,
        ),
        ("POST", "/v1/keys/{id}/roll", &key, json!({"overlap": "1h"}), "keys", GetNotFound),
        ("DELETE", "/v1/keys/{id}", &key, none(), "keys", GetNotFound),
        ("GET", "/v1/settings", "", none(), "settings", SeeTheirOwn),
        ("PATCH", "/v1/settings", "", json!({"duplicate_window": "1h"}), "settings", SeeTheirOwn),
        ("GET", "/v1/categories", "", none(), "categories", SeeTheirOwn),
    ];
    let route = |(method, pattern, id, body, scope, others): (_, _, &str, _, _, _)| Route {
        method,
        pattern,
        id: id.to_owned(),
        body,
        scope,
        others,
    };
    rows.into_iter().map(route).collect()
}

/// All that the owner can read.
async fn view(owner: &Api, routes: &[Route]) -> Vec<Value> {
    let mut view = Vec::new();
    // Reading an export adds to the audit log.
    for route in routes.iter().filter(|route| route.method == "GET" && route.pattern != "/v1/audit")
    {
        let mut seen = route.call(owner, &route.id).await.ok();
        // Looking is itself a use of the key, and has a time.
        for item in seen.get_mut("data").and_then(Value::as_array_mut).into_iter().flatten() {
            item["last_used_at"].take();
        }
        for passing in ["exported_at", "calls_last_second", "since", "until", "series"] {
            seen.get_mut(passing).map(Value::take);
        }
        view.push(seen);
    }
    view
}

/// The same kind of id, which nobody has.
fn nobodys(id: &str) -> String {
    id.split_once('_').map_or("nobodys".to_owned(), |(prefix, _)| format!("{prefix}_{:032}", 0))
}

#[tokio::test]
async fn no_route_gives_anything_away() {
    let (world, up, owner) = World::running().await;
    let (other, provider) = (world.tenant(&up).await, Simulator::start().unwrap());
    let routes = table(&world, &owner, &provider).await;
    world.expect_figures_added().await;
    let before = view(&owner.live, &routes).await;

    for route in &routes {
        let name = format!("{} {}", route.method, route.pattern);
        for key in ["", "tdg_live_wrong"] {
            let anonymous = route.call(&owner.live.with_key(key), &route.id).await;
            assert_eq!(anonymous.problem(), (401, "unauthenticated", ""), "{name}");
        }
        let answer = route.call(&other.live, &route.id).await;
        assert!(!answer.body.to_string().contains(MARK), "{name}: {}", answer.body);
        if route.others == Others::SeeTheirOwn {
            answer.ok();
            continue;
        }
        let missing = route.call(&other.live, &nobodys(&route.id)).await;
        assert_eq!(answer.problem(), (404, "not_found", ""), "{name}");
        assert_eq!(answer.body["detail"], missing.body["detail"], "{name}");
        // Templates alone are shared by a tenant's two environments.
        if route.scope != "templates" {
            let refusal = if route.scope == "team" { 403 } else { 404 };
            assert_eq!(route.call(&owner.test, &route.id).await.status, refusal, "{name}");
        }
    }

    assert_eq!(view(&owner.live, &routes).await, before);
    assert_eq!(other.test.captured(0).await, json!([]));
}

#[tokio::test]
async fn every_route_needs_its_scope_and_is_in_the_table() {
    let (world, _up, owner) = World::running().await;
    let provider = Simulator::start().unwrap();
    let routes = table(&world, &owner, &provider).await;

    for route in &routes {
        let others = domain::Permission::ALL.iter().filter(|scope| scope.as_str() != route.scope);
        for (scopes, allowed) in
            [(json!(others.collect::<Vec<_>>()), false), (json!([route.scope]), true)]
        {
            let key =
                owner.live.post("/v1/keys", json!({"name": "Scoped", "scopes": scopes})).await.ok();
            let answer = route.call(&owner.live.with_key(key["secret"].text()), &route.id).await;
            let as_expected = if allowed { answer.status < 300 } else { answer.status == 403 };
            assert!(as_expected, "{} {}: {}", route.method, route.pattern, answer.body);
        }
    }

    let description = owner.live.with_key("").get("/openapi.json").await.ok();
    let described = description["paths"].as_object().unwrap().iter().flat_map(|(path, methods)| {
        methods
            .as_object()
            .unwrap()
            .keys()
            .map(move |method| (method.to_uppercase(), path.as_str()))
    });
    let listed = routes.iter().map(|route| (route.method.to_owned(), route.pattern));
    let listed = listed.chain(crate::inbox::ROUTES.map(|(method, path)| (method.to_owned(), path)));
    assert_eq!(listed.collect::<BTreeSet<_>>(), described.collect());
}
