//! Every route of the dashboard, called anonymously, from another site, by another tenant and by
//! each role.

use std::collections::BTreeSet;

use domain::Role::{self, Admin, Developer, Viewer};
use reqwest::Method;

use crate::harness::*;

const MARK: &str = "owners-own";
const BASE: &str = "/t/{tenant}/{mode}";

/// Outside any tenant. `accounts.rs` tests what they do.
const PUBLIC: [&str; 6] = [
    "/sign-in",
    "/sign-up",
    "/forgot-password",
    "/link/{token}",
    "/sign-in/code",
    "/organisations",
];
/// Opened by a recipient's link, or public. `center.rs` tests what they give away.
const FOR_RECIPIENTS: [&str; 6] = [
    "GET /p/{token}",
    "POST /p/{token}",
    "GET /p/{token}/unsubscribe",
    "POST /p/{token}/unsubscribe",
    "GET /my-data/{token}",
    "GET /logos/{tenant}/{hash}",
];
const OUTSIDE: [(Method, &str); 2] = [(Method::GET, "/"), (Method::POST, "/sign-out")];

struct Route {
    method: Method,
    path: &'static str,
    /// The owner's value for `{id}`, if that is an id.
    id: String,
    /// The least role that may call it.
    role: Role,
    form: &'static [(&'static str, &'static str)],
}

impl Route {
    async fn call(&self, browser: &mut Browser, tenant: &Tenant, site: Option<&str>) -> Answer {
        let path = format!("/t/{}/live{}", tenant.id, self.path.replace("{id}", &self.id));
        let headers = site.map(|site| ("sec-fetch-site", site));
        browser.call(self.method.clone(), &path, self.form, headers.as_slice()).await
    }

    fn name(&self) -> String {
        format!("{} {BASE}{}", self.method, self.path)
    }
}

/// Gives the owner one of everything, and lists every route against it.
async fn table(world: &World, owner: &Tenant, provider: &Simulator) -> Vec<Route> {
    let (live, mut browser) = (&owner.live, Browser::of_owner(owner).await);
    let id = |created: Value| created["id"].text().to_owned();
    let account = id(live
        .post("/v1/providers", provider.account("sendgrid").with(json!({"name": MARK})))
        .await
        .ok());
    let key = id(live.post("/v1/keys", json!({"name": MARK, "scopes": ["send"]})).await.ok());
    provider.always(Behaviour::RejectMessage);
    let html = json!({"content": {"email": {"subject": MARK, "html": MARK}}});
    let failed = live.send(email(&format!("{MARK}@example.test")).with(html)).await;
    let delivery = id(live.delivery_when(&failed, "failed").await);
    live.try_send(json!({"key": MARK})).await;
    let import = id(live
        .import(
            &format!("name={MARK}"),
            format!("id,email\nu_1,{MARK}@example.test\nu_2,\n{MARK},bad\n"),
        )
        .await);
    live.prefer("u_1", json!({"channels": {"sms": false}, "wording": MARK})).await;
    let suppression = id(live
        .post("/v1/suppressions", json!({"address": format!("{MARK}@gone.test")}))
        .await
        .ok());
    live.put("/v1/categories/their_own", json!({"name": MARK, "class": "promotional"})).await.ok();
    live.publish("their_own", json!({"sms": {"text": MARK}})).await;
    live.post("/v1/snippets", json!({"kind": "partial", "key": MARK, "source": MARK})).await.ok();
    live.put("/v1/topics/news", json!({"name": MARK})).await.ok();
    live.put("/v1/segments/their_own", json!({"name": MARK, "rule": {"all": []}})).await.ok();
    let campaign = live
        .draft(json!({"name": MARK, "template": "their_own", "send_at": in_seconds(9000)}))
        .await;
    let campaign = campaign.trim_start_matches("/v1/campaigns/");
    let hook = json!({"url": format!("http://127.0.0.1:1/{MARK}"), "enabled": false});
    let webhook = id(live.post("/v1/webhooks", hook).await.ok());
    let invitee = [("email", "owners-own@example.test"), ("role", "viewer")];
    browser.post(&format!("/t/{}/live/team", owner.id), &invitee).await;
    let colleague = "with u as (insert into users (id, email) values (gen_random_uuid(), 'owners-own-colleague') returning id)
                     insert into members select tenant_id, u.id, 'viewer' from u, links where purpose = 'invitation'
                     returning 'usr_' || user_id";
    let stored =
        async |sql| sqlx::query_scalar::<_, String>(sql).fetch_one(&world.db).await.unwrap();
    let member = stored(colleague).await;
    let invitation = stored("select 'lnk_' || id from links where purpose = 'invitation'").await;
    let device = stored("select 'sig_' || id from sign_ins").await;

    const SEND: &[(&str, &str)] =
        &[("json.to", "+447911123456"), ("json.content.sms.text", "Hello")];
    const ACCOUNT: &[(&str, &str)] = &[("name", "Theirs"), ("to", "a@example.test")];
    let rows: [(&str, _, &str, _, &[_]); _] = [
        ("GET", "", "", Viewer, &[]),
        ("GET", "/log", "", Viewer, &[]),
        ("GET", "/log/refused", "", Viewer, &[]),
        ("GET", "/deliveries/{id}", &delivery, Viewer, &[]),
        ("GET", "/deliveries/{id}/html", &delivery, Viewer, &[]),
        ("POST", "/deliveries/{id}/retry", &delivery, Developer, &[]),
        ("POST", "/deliveries/{id}/cancel", &delivery, Developer, &[]),
        ("GET", "/send", "", Viewer, &[]),
        ("POST", "/send", "", Developer, SEND),
        ("GET", "/campaigns", "", Viewer, &[]),
        ("GET", "/new-campaign", "", Developer, &[]),
        ("POST", "/new-campaign", "", Developer, &[]),
        ("GET", "/campaigns/{id}", campaign, Viewer, &[]),
        ("GET", "/campaigns/{id}/edit", campaign, Developer, &[]),
        ("POST", "/campaigns/{id}/edit", campaign, Developer, &[]),
        ("POST", "/campaigns/{id}/test", campaign, Developer, &[("json.to", "u_1")]),
        ("POST", "/campaigns/{id}/start", campaign, Developer, &[]),
        ("POST", "/campaigns/{id}/pause", campaign, Developer, &[]),
        ("POST", "/campaigns/{id}/resume", campaign, Developer, &[]),
        ("POST", "/campaigns/{id}/cancel", campaign, Developer, &[]),
        ("GET", "/segments", "", Viewer, &[]),
        ("GET", "/new-segment", "", Developer, &[]),
        ("POST", "/new-segment", "", Developer, &[]),
        ("GET", "/segments/{id}", "their_own", Viewer, &[]),
        ("POST", "/segments/{id}", "their_own", Developer, &[("do", "save")]),
        ("POST", "/segments/{id}/delete", "their_own", Developer, &[]),
        ("GET", "/topics", "", Viewer, &[]),
        ("POST", "/topics", "", Developer, &[("key", "news"), ("name", "Theirs")]),
        ("GET", "/sandbox", "", Viewer, &[]),
        ("GET", "/recipients", "", Viewer, &[]),
        ("GET", "/new-recipient", "", Developer, &[]),
        ("POST", "/new-recipient", "", Developer, &[("id", "theirs")]),
        ("GET", "/recipients/{id}", "u_1", Viewer, &[]),
        ("POST", "/recipients/{id}", "u_1", Developer, &[("was", "email")]),
        ("GET", "/recipients/{id}/edit", "u_1", Developer, &[]),
        ("POST", "/recipients/{id}/edit", "u_1", Developer, &[("name", "Theirs")]),
        ("GET", "/recipients/{id}/export", "u_1", Developer, &[]),
        ("POST", "/recipients/{id}/erase", "u_2", Developer, &[]),
        ("GET", "/consent", "", Developer, &[]),
        ("GET", "/suppressions", "", Viewer, &[]),
        ("POST", "/suppressions", "", Developer, &[("address", "a@gone.test")]),
        ("POST", "/suppressions/{id}/lift", &suppression, Developer, &[]),
        ("GET", "/imports", "", Viewer, &[]),
        ("POST", "/imports", "", Developer, &[]),
        ("GET", "/imports/{id}", &import, Viewer, &[]),
        ("POST", "/imports/{id}", &import, Developer, &[]),
        ("POST", "/imports/{id}/cancel", &import, Developer, &[]),
        ("GET", "/imports/{id}/errors", &import, Viewer, &[]),
        ("GET", "/templates", "", Viewer, &[]),
        ("GET", "/new-template", "", Developer, &[]),
        ("POST", "/new-template", "", Developer, &[("key", "theirs")]),
        ("GET", "/templates/{id}", "their_own", Viewer, &[]),
        ("POST", "/templates/{id}", "their_own", Developer, &[("do", "save")]),
        ("GET", "/templates/{id}/history", "their_own", Viewer, &[]),
        ("POST", "/templates/{id}/publish", "their_own", Developer, &[]),
        ("GET", "/snippet", "", Viewer, &[]),
        ("POST", "/snippet", "", Developer, &[("key", "theirs"), ("source", "Theirs")]),
        ("GET", "/inbox", "", Viewer, &[]),
        ("POST", "/inbox", "", Admin, &[]),
        ("POST", "/inbox/sample", "", Developer, &[]),
        ("GET", "/categories", "", Viewer, &[]),
        ("GET", "/new-category", "", Admin, &[]),
        ("POST", "/new-category", "", Admin, &[("key", "theirs")]),
        ("GET", "/categories/{id}", "their_own", Viewer, &[]),
        ("POST", "/categories/{id}", "their_own", Admin, &[("name", "Theirs")]),
        ("GET", "/settings", "", Viewer, &[]),
        ("POST", "/settings", "", Admin, &[("name", "Shop")]),
        ("POST", "/settings/logo", "", Admin, &[]),
        ("POST", "/settings/logo/remove", "", Admin, &[]),
        ("GET", "/overview", "", Viewer, &[]),
        ("GET", "/overview/csv", "", Viewer, &[]),
        ("GET", "/attention", "", Viewer, &[]),
        ("POST", "/attention/retry", "", Developer, &[("status", "expired")]),
        ("GET", "/providers", "", Viewer, &[]),
        ("GET", "/providers/new/{id}", "smtp", Admin, &[]),
        ("POST", "/providers/new/{id}", "smtp", Admin, ACCOUNT),
        ("GET", "/providers/{id}", &account, Viewer, &[]),
        ("POST", "/providers/{id}", &account, Admin, ACCOUNT),
        ("POST", "/providers/{id}/test", &account, Admin, ACCOUNT),
        ("POST", "/providers/{id}/enable", &account, Admin, &[]),
        ("POST", "/providers/{id}/disable", &account, Admin, &[]),
        ("GET", "/webhooks", "", Viewer, &[]),
        ("POST", "/webhooks", "", Developer, &[]),
        ("GET", "/webhooks/{id}", &webhook, Viewer, &[]),
        ("POST", "/webhooks/{id}", &webhook, Developer, &[]),
        ("POST", "/webhooks/{id}/roll", &webhook, Developer, &[("overlap", "1h")]),
        ("POST", "/webhooks/{id}/replay", &webhook, Developer, &[]),
        ("POST", "/webhooks/{id}/delete", &webhook, Developer, &[]),
        ("GET", "/keys", "", Viewer, &[]),
        ("GET", "/keys/new", "", Developer, &[]),
        ("POST", "/keys/new", "", Developer, &[("name", "Theirs"), ("scopes", "send")]),
        ("POST", "/keys/{id}/roll", &key, Developer, &[("overlap", "1h")]),
        ("POST", "/keys/{id}/revoke", &key, Developer, &[]),
        ("GET", "/team", "", Viewer, &[]),
        ("POST", "/team", "", Admin, &[("email", "new@example.test"), ("role", "viewer")]),
        ("POST", "/team/{id}/role", &member, Admin, &[("new_role", "developer")]),
        ("POST", "/team/{id}/remove", &member, Admin, &[]),
        ("POST", "/invitations/{id}/withdraw", &invitation, Admin, &[]),
        ("GET", "/audit", "", Admin, &[]),
        ("GET", "/account", "", Viewer, &[]),
        ("POST", "/account", "", Viewer, &[]),
        ("POST", "/account/devices/{id}/sign-out", &device, Viewer, &[]),
        ("GET", "/account/totp", "", Viewer, &[]),
        ("POST", "/account/totp", "", Viewer, &[]),
        ("POST", "/account/totp/begin", "", Viewer, &[]),
    ];
    let route = |(method, path, id, role, form): (&str, _, &str, _, _)| Route {
        method: method.parse().unwrap(),
        path,
        id: id.to_owned(),
        role,
        form,
    };
    rows.into_iter().map(route).collect()
}

#[tokio::test]
async fn no_page_gives_anything_away_and_each_is_in_the_table() {
    let (world, up, owner) = World::running().await;
    let (other, provider) = (world.tenant(&up).await, Simulator::start().unwrap());
    let routes = table(&world, &owner, &provider).await;
    let (mut nobody, mut stranger) = (Browser::at(&owner.live), Browser::of_owner(&other).await);
    let same_origin = Some("same-origin");

    for route in &routes {
        let name = route.name();
        let anonymous = route.call(&mut nobody, &owner, same_origin).await;
        assert!(anonymous.headers["location"].to_str().unwrap().starts_with("/sign-in"), "{name}");
        let at_the_owners = route.call(&mut stranger, &owner, same_origin).await;
        assert_eq!(
            (at_the_owners.status, &at_the_owners.body),
            (404, &stranger.get("/t/ten_00000000000000000000000000000000/live").await.body),
            "{name}"
        );

        let at_their_own = route.call(&mut stranger, &other, same_origin).await;
        assert!(!at_their_own.body.text().contains(MARK), "{name}");
        assert_eq!(at_their_own.status == 404, route.id.contains('_'), "{name}");
        assert!(
            at_their_own.headers["content-security-policy"]
                .to_str()
                .unwrap()
                .starts_with("default-src 'none'")
        );
        for site in [None, Some("cross-site"), Some("same-site")]
            .into_iter()
            .filter(|_| route.method == Method::POST)
        {
            assert_eq!(route.call(&mut stranger, &other, site).await.status, 403, "{name}");
        }
    }
    for (method, path) in OUTSIDE.into_iter().chain([
        (Method::GET, "/organisations"),
        (Method::POST, "/organisations"),
        (Method::POST, "/sign-in/code"),
    ]) {
        let anonymous = nobody.call(method, path, &[], &[("origin", &owner.live.url)]).await;
        assert_eq!(anonymous.headers["location"], "/sign-in", "{path}");
    }

    let public = PUBLIC.iter().flat_map(|path| [format!("GET {path}"), format!("POST {path}")]);
    let listed = routes
        .iter()
        .map(Route::name)
        .chain(public)
        .chain(FOR_RECIPIENTS.map(str::to_owned))
        .chain(OUTSIDE.map(|(method, path)| format!("{method} {path}")));
    // `operator.rs` calls each of the console's.
    let served = app::routes()
        .into_iter()
        .filter(|(_, path)| !path.starts_with("/operator"))
        .map(|(method, path)| format!("{method} {path}"));
    assert_eq!(listed.collect::<BTreeSet<_>>(), served.collect());
}

#[tokio::test]
async fn each_role_can_do_exactly_what_it_should() {
    let (world, up, owner) = World::running().await;
    let (other, provider) = (world.tenant(&up).await, Simulator::start().unwrap());
    let routes = table(&world, &owner, &provider).await;
    let mut member = Browser::of_owner(&other).await;
    let base = format!("/t/{}/live", owner.id);

    for role in [Viewer, Developer, Admin] {
        let join = "insert into members select $1, id, $2 from users where email = $3
                    on conflict (tenant_id, user_id) do update set role = $2";
        let tenant: domain::TenantId = owner.id.parse().unwrap();
        sqlx::query(join)
            .bind(tenant)
            .bind(role)
            .bind(&other.owner)
            .execute(&world.db)
            .await
            .unwrap();
        for route in &routes {
            let status = route.call(&mut member, &owner, Some("same-origin")).await.status;
            assert_eq!(
                status == 403,
                role > route.role,
                "{role} got {status} from {}",
                route.name()
            );
            assert!(status < 500, "{}", route.name());
        }
        if role == Developer {
            let stronger = [("name", "More"), ("scopes", "providers")];
            assert_eq!(member.post(&format!("{base}/keys/new"), &stronger).await.status, 403);
            let keys = owner.live.get("/v1/keys").await.ok();
            let full = keys["data"].as_array().unwrap().last().unwrap()["id"].text();
            assert_eq!(
                member.post(&format!("{base}/keys/{full}/roll"), &[("overlap", "0s")]).await.status,
                403
            );
        }
    }

    let the_owner =
        sqlx::query_scalar("select 'usr_' || id from users where email = $1").bind(&owner.owner);
    let the_owner: String = the_owner.fetch_one(&world.db).await.unwrap();
    for (path, form) in [
        (format!("{base}/team/{the_owner}/remove"), &[][..]),
        (format!("{base}/team/{the_owner}/role"), &[("new_role", "viewer")]),
        (format!("{base}/team"), &[("email", "a@example.test"), ("role", "owner")]),
    ] {
        assert_eq!(member.post(&path, form).await.status, 403, "{path}");
    }
}
