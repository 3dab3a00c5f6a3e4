//! Gives a tenant some of everything, and times the large inputs on the way.

use std::collections::HashMap;

use anyhow::{Context, Result};
use hyper::Method;
use serde_json::{Value, json};
use simulator::{Behaviour, Simulator};

use super::Times;
use crate::{
    client::Client,
    installation::Tenant,
    instance::Instance,
    load,
    log::{NOTHING_WAITS, store_history},
    overview::derive_figures,
    people::{csv, import},
};

pub struct Stock {
    /// One of each kind, by the step of a path that comes before it.
    pub ids: HashMap<&'static str, String>,
    pub inbox_token: String,
    _provider: Simulator,
}

struct Api<'a> {
    client: Client,
    key: &'a str,
}

impl Api<'_> {
    async fn call(&mut self, method: Method, path: &str, body: Value) -> Result<Value> {
        self.client.json(method, &format!("/v1/{path}"), self.key, body).await
    }

    async fn create(&mut self, path: &str, body: Value) -> Result<String> {
        id(&self.call(Method::POST, path, body).await?)
    }

    /// The id of a delivery that the query finds, once there is one.
    async fn delivery(&mut self, query: &str) -> Result<String> {
        for _ in 0..300 {
            if let Ok(id) = id(&self
                .call(Method::GET, &format!("deliveries?{query}"), Value::Null)
                .await?["data"][0])
            {
                return Ok(id);
            }
            load::wait(0.1).await?;
        }
        anyhow::bail!("no delivery has {query}")
    }
}

fn id(thing: &Value) -> Result<String> {
    Ok(thing["id"].as_str().context("an id")?.to_owned())
}

pub async fn fill(
    instance: &Instance,
    tenant: &Tenant,
    scale: usize,
    times: &mut Times,
) -> Result<Stock> {
    store_history(instance, tenant, 100_000 * scale as u64, 30).await?;
    instance.sql(NOTHING_WAITS).await?;
    derive_figures(instance).await?;
    let (mut api, provider) =
        (Api { client: instance.client(), key: &tenant.live_key }, Simulator::observed(drop)?);
    let mut ids = HashMap::from([("recipients", "u1".to_owned()), ("versions", "1".to_owned())]);
    for kind in ["fcm", "twilio", "sendgrid"] {
        ids.insert("providers", api.create("providers", provider.account(kind)).await?);
    }
    configure(&mut api, scale, &mut ids).await?;

    let people = 10_000 * scale;
    times.of("bulk: an import", import(instance, api.key, csv(0..people), people)).await?;
    ids.insert("imports", id(&api.call(Method::GET, "imports", Value::Null).await?["data"][0])?);
    let markdown =
        "News for {{ recipient.name }}, with **bold** words and [a link](https://shop.test).\n\n"
            .repeat(100 * scale);
    let template = json!({"category": "promotional", "content": {"email": {"subject": "News", "markdown": markdown}}});
    times
        .of("a long template", api.call(Method::POST, "templates/long-1/versions", template))
        .await?;
    let to: Vec<_> = (1..=100 * scale).map(|n| format!("u{n}")).collect();
    let list = json!({"to": to, "template": "order-shipped", "data": {"order": "1"}});
    ids.insert(
        "notifications",
        times.of("a send to a long list", api.create("notifications", list)).await?,
    );
    let notice = |n| json!({"to": "u1", "content": {"in_app": {"title": format!("Notice {n}")}}});
    let batch = json!({"notifications": Vec::from_iter((0..100 * scale).map(notice))});
    times.of("a long batch", api.call(Method::POST, "notifications/batch", batch)).await?;

    api.call(Method::POST, "recipients/u1/devices", provider.device("fcm", "phone")).await?;
    provider.treat("refused@bench.test", [Behaviour::RejectMessage]);
    for (kind, status, to, content) in [
        ("pushes", "handed_off", json!("u1"), json!({"push": {"title": "Hello", "body": "Hello"}})),
        ("inbox", "handed_off", json!("u1"), json!({"in_app": {"title": "Hello"}})),
        (
            "deliveries",
            "failed",
            json!({"email": "refused@bench.test"}),
            json!({"email": {"subject": "Hello", "text": "Hello"}}),
        ),
    ] {
        let sent = api.create("notifications", json!({"to": to, "content": content})).await?;
        ids.insert(kind, api.delivery(&format!("search={sent}&status={status}")).await?);
    }
    let colleague = format!(
        "with u as (insert into users (id, email) values (gen_random_uuid(), 'member@bench.test') returning id)
         insert into members select '{}', id, 'developer' from u returning 'usr_' || user_id",
        tenant.uuid()
    );
    ids.insert("members", instance.sql(&colleague).await?);
    let links = api.call(Method::POST, "recipients/u1/links", Value::Null).await?;
    let inbox_token = links["inbox_token"].as_str().context("a token")?.to_owned();
    Ok(Stock { ids, inbox_token, _provider: provider })
}

async fn configure(api: &mut Api<'_>, scale: usize, ids: &mut HashMap<&str, String>) -> Result<()> {
    let email =
        json!({"subject": "Order {{ order }} has shipped", "markdown": "It is on its way."});
    let template = json!({"category": "transactional", "content": {"email": email}, "sample": {"order": "1"}, "publish": true});
    api.call(Method::POST, "templates/order-shipped/versions", template.clone()).await?;
    ids.insert("templates", "order-shipped".to_owned());
    api.call(Method::PUT, "topics/news", json!({"name": "News"})).await?;
    for n in 0..4 * scale {
        let (key, rule) = (
            format!("key-{n}"),
            json!({"all": [{"field": "attributes.plan", "op": "is", "value": "pro"}]}),
        );
        for (kind, body) in [
            ("topics", json!({"name": key})),
            ("segments", json!({"name": key, "rule": rule})),
            ("categories", json!({"name": key, "class": "informational"})),
        ] {
            api.call(Method::PUT, &format!("{kind}/{key}"), body).await?;
            ids.insert(kind, key.clone());
        }
        api.call(Method::POST, &format!("templates/{key}/versions"), template.clone()).await?;
        ids.insert("keys", api.create("keys", json!({"name": key, "scopes": ["send"]})).await?);
        let plan = json!({"name": key, "template": "order-shipped", "data": {"order": "1"}, "audience": {"all": true}});
        ids.insert("campaigns", api.create("campaigns", plan).await?);
    }
    for n in 0..200 * scale {
        ids.insert(
            "suppressions",
            api.create("suppressions", json!({"address": format!("gone{n}@bench.test")})).await?,
        );
        api.call(
            Method::PATCH,
            "recipients/u1/preferences",
            json!({"channels": {"sms": n % 2 == 1}}),
        )
        .await?;
    }
    // Nothing makes this event, so it is never called.
    let webhook = json!({"url": "http://127.0.0.1:1/hook", "events": ["delivery.bounced"]});
    ids.insert("webhooks", api.create("webhooks", webhook).await?);
    let invitation = json!({"email": "invited@bench.test", "role": "viewer"});
    api.call(Method::POST, "team/invitations", invitation).await?;
    ids.insert(
        "invitations",
        id(&api.call(Method::GET, "team", Value::Null).await?["invitations"][0])?,
    );
    Ok(())
}
