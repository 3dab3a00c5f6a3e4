//! Setting up webhooks, and reading and replaying their messages.

mod posting;

use base64::prelude::*;
use domain::{Invalid, Permission, Time, WebhookId, WebhookMessageId, new_id, webhook::EventType};
use ledger::{Connection, Db, Scope, Tx, webhook_messages, webhooks};
pub use ledger::{webhook_messages::Message, webhooks::Webhook};
pub(crate) use posting::Posters;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Caller, Error, Page, Paging, Result, Service, keys::Roll, vault::random};

const MOST_WEBHOOKS: usize = 10;
const LONGEST_URL: usize = 2000;
const MOST_REPLAYED: i64 = 100_000;

/// A field that is left out stays. A new webhook needs `url`, and by default takes every event.
#[derive(Debug, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct WebhookChange {
    pub url: Option<String>,
    pub events: Option<Vec<EventType>>,
    pub enabled: Option<bool>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct WebhookAndSecret {
    #[serde(flatten)]
    pub webhook: Webhook,
    /// Shown only this once.
    pub secret: String,
}

#[derive(Debug, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Replay {
    /// Without it, the oldest 100,000 whose last attempt failed.
    pub message: Option<WebhookMessageId>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Replayed {
    pub replayed: u64,
}

async fn find(db: &mut Connection, scope: Scope, id: WebhookId) -> Result<Webhook> {
    let all = webhooks::list(db, scope.environment).await?;
    all.into_iter().find(|webhook| webhook.id == id).ok_or(Error::NotFound("webhook"))
}

impl Service {
    pub async fn webhooks(&self, caller: &Caller) -> Result<Page<Webhook>> {
        let scope = caller.allowed_to_see(Permission::Webhooks)?;
        Ok(Page::whole(webhooks::list(&mut *self.db.connection().await?, scope.environment).await?))
    }

    pub async fn webhook(&self, caller: &Caller, id: WebhookId) -> Result<Webhook> {
        let scope = caller.allowed_to_see(Permission::Webhooks)?;
        find(&mut *self.db.connection().await?, scope, id).await
    }

    async fn begin_webhook_change(&self, caller: &Caller) -> Result<(Tx, Scope)> {
        let scope = caller.allowed_to(Permission::Webhooks)?;
        let mut tx = self.db.begin().await?;
        ledger::tenants::lock(&mut tx, scope).await?;
        Ok((tx, scope))
    }

    fn changed_webhook(&self, was: Webhook, change: WebhookChange) -> Result<Webhook, Invalid> {
        let url = change.url.unwrap_or(was.url);
        if url.len() > LONGEST_URL {
            return Err(Invalid::new("url", "Use up to 2,000 characters."));
        }
        let url = self.network.check_webhook_url(&url).map_err(|why| Invalid::new("url", why))?;
        let mut events = change.events.unwrap_or(was.events);
        events.sort();
        events.dedup();
        if events.is_empty() {
            return Err(Invalid::new("events", "Choose at least one."));
        }
        Ok(Webhook {
            url: url.into(),
            events,
            enabled: change.enabled.unwrap_or(was.enabled),
            ..was
        })
    }

    fn with_new_secret(&self, webhook: Webhook) -> WebhookAndSecret {
        let secret = random::<32>();
        let sealed_secret = self.vault.seal(webhook.id.0.as_bytes(), &secret);
        WebhookAndSecret {
            webhook: Webhook { sealed_secret, ..webhook },
            secret: format!("whsec_{}", BASE64_STANDARD.encode(secret)),
        }
    }

    pub async fn add_webhook(
        &self,
        caller: &Caller,
        new: WebhookChange,
    ) -> Result<WebhookAndSecret> {
        let (mut tx, scope) = self.begin_webhook_change(caller).await?;
        let blank = Webhook {
            id: new_id(),
            url: String::new(),
            events: EventType::ALL.to_vec(),
            enabled: true,
            overlap_until: None,
            created_at: Time::now(),
            sealed_secret: Vec::new(),
            sealed_old_secret: None,
        };
        let added = self.with_new_secret(self.changed_webhook(blank, new)?);
        if webhooks::list(&mut tx, scope.environment).await?.len() >= MOST_WEBHOOKS {
            let detail = "An environment can have 10 webhooks. Delete one first.";
            return Err(Error::conflict("too_many_webhooks", detail));
        }
        commit(tx, caller, &added.webhook, "Added").await?;
        Ok(added)
    }

    pub async fn change_webhook(
        &self,
        caller: &Caller,
        id: WebhookId,
        change: WebhookChange,
    ) -> Result<Webhook> {
        let (mut tx, scope) = self.begin_webhook_change(caller).await?;
        let webhook = self.changed_webhook(find(&mut tx, scope, id).await?, change)?;
        commit(tx, caller, &webhook, "Changed").await?;
        Ok(webhook)
    }

    /// The old secret signs as well until the overlap ends.
    pub async fn roll_webhook(
        &self,
        caller: &Caller,
        id: WebhookId,
        roll: Roll,
    ) -> Result<WebhookAndSecret> {
        let (mut tx, scope) = self.begin_webhook_change(caller).await?;
        let was = find(&mut tx, scope, id).await?;
        let (overlap_until, sealed_old_secret) =
            (Some(roll.end()?), Some(was.sealed_secret.clone()));
        let rolled = self.with_new_secret(Webhook { overlap_until, sealed_old_secret, ..was });
        commit(tx, caller, &rolled.webhook, "Rolled the secret of").await?;
        Ok(rolled)
    }

    pub async fn delete_webhook(&self, caller: &Caller, id: WebhookId) -> Result<Webhook> {
        let (mut tx, scope) = self.begin_webhook_change(caller).await?;
        let webhook = find(&mut tx, scope, id).await?;
        webhooks::remove(&mut tx, scope, id).await?;
        caller.audit(&mut tx, &format!("Deleted the webhook to {}", webhook.url)).await?;
        Db::commit(tx).await?;
        Ok(webhook)
    }

    pub async fn webhook_messages(
        &self,
        caller: &Caller,
        id: WebhookId,
        paging: Paging<WebhookMessageId>,
    ) -> Result<Page<Message>> {
        self.webhook(caller, id).await?;
        Ok(webhook_messages::list(&mut *self.db.connection().await?, id, paging).await?)
    }

    pub async fn replay(&self, caller: &Caller, id: WebhookId, which: Replay) -> Result<Replayed> {
        let scope = caller.allowed_to(Permission::Webhooks)?;
        let db = &mut *self.db.connection().await?;
        find(db, scope, id).await?;
        match webhook_messages::replay(db, id, which.message, MOST_REPLAYED).await? {
            0 if which.message.is_some() => Err(Error::NotFound("message")),
            replayed => Ok(Replayed { replayed }),
        }
    }
}

async fn commit(mut tx: Tx, caller: &Caller, webhook: &Webhook, did: &str) -> Result<()> {
    webhooks::save(&mut tx, caller.setup.scope, webhook).await?;
    caller.audit(&mut tx, &format!("{did} the webhook to {}", webhook.url)).await?;
    Ok(Db::commit(tx).await?)
}
