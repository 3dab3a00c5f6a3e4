//! Tenants with people, providers and a template, and the sends that they make.

use std::time::Instant;

use anyhow::Result;
use hyper::Method;
use serde_json::{Value, json};
use simulator::Simulator;

use super::witness::Witness;
use crate::{
    client::Client,
    installation::{Installation, Tenant},
};

/// About 1 KB.
pub fn shipped_email() -> Value {
    let html = r#"<p>Hi {{ name }}, order {{ order }} shipped.</p><a href="{{ url }}">Track</a>"#
        .to_owned()
        + &"<p>Thanks for shopping with us.</p>".repeat(28);
    json!({"subject": "Order {{ order }} has shipped", "html": html})
}

/// A kind of send.
#[derive(Clone, Copy)]
pub(super) struct Class {
    pub name: &'static str,
    pub channel: &'static str,
    pub priority: u8,
    /// More of the request, each field after a comma.
    pub extra: &'static str,
}

impl Class {
    pub const EMAIL: Self = Self { name: "email", channel: "email", priority: 2, extra: "" };
    pub const PUSH: Self = Self { name: "push", channel: "push", ..Self::EMAIL };
}

pub(super) struct Shops {
    pub witness: Witness,
    /// Person `n` belongs to tenant `n % tenants`.
    pub people: usize,
    tenants: usize,
}

impl Shops {
    pub async fn open(
        installation: &Installation,
        tenants: &[Tenant],
        people: usize,
    ) -> Result<Self> {
        let ids: Vec<_> = tenants.iter().map(Tenant::uuid).collect();
        let names = format!("\\set people {people}\n\\set tenants {{{}}}\n", ids.join(","));
        installation.sql(&(names + include_str!("people.sql"))).await?;
        let mut witness = Witness::default();
        witness.keys.extend(tenants.iter().map(|tenant| tenant.live_key.clone()));
        let shops = Self { witness, people, tenants: tenants.len() };
        let text = "Order {{ order }} has shipped";
        let content = json!({"email": shipped_email(), "sms": {"text": text},
            "push": {"title": text, "body": "It is on its way, {{ name }}.", "url": "{{ url }}"}});
        let template = json!({"category": "informational", "content": content, "publish": true});
        shops
            .tell_all(installation, Method::POST, "/v1/templates/shipped/versions", template)
            .await?;
        Ok(shops)
    }

    pub async fn tell_all(
        &self,
        installation: &Installation,
        method: Method,
        path: &str,
        body: Value,
    ) -> Result<()> {
        let mut client = installation.client();
        for key in &self.witness.keys[..self.tenants] {
            client.call(method.clone(), path, key, body.to_string()).await?;
        }
        Ok(())
    }

    /// Gives each tenant an account at a new provider, and an equal share of its quota.
    pub async fn connect(
        &self,
        installation: &Installation,
        kind: &str,
        quota: Option<u32>,
    ) -> Result<Simulator> {
        let provider = self.witness.provider()?;
        let mut account = provider.account(kind);
        account["rate_limit"] =
            json!({"per_second": quota.map(|quota| quota / self.tenants as u32)});
        self.tell_all(installation, Method::POST, "/v1/providers", account).await?;
        Ok(provider)
    }

    pub fn key_of(&self, person: usize) -> &str {
        &self.witness.keys[person % self.tenants]
    }

    /// For anyone. Returns its number and its request's fields.
    pub fn order(&self, class: Class, due: Instant) -> (usize, String) {
        self.order_for(fastrand::usize(..self.people), class, due)
    }

    pub fn order_for(&self, person: usize, class: Class, due: Instant) -> (usize, String) {
        let Class { name, channel, priority, extra } = class;
        let number = self.witness.order(person % self.tenants, person, name, due);
        let fields = format!(
            r#""to":"p{person}","template":"shipped","channels":["{channel}"],"priority":{priority},"data":{{"name":"A customer","order":"{number}","url":"https://shop.test/o/{number}"}}{extra}"#
        );
        (number, fields)
    }

    pub async fn send(&self, client: &mut Client, class: Class, due: Instant) -> Result<()> {
        let (number, fields) = self.order(class, due);
        self.witness.send(client, number, &fields).await
    }
}
