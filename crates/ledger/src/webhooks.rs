//! A tenant's webhook endpoints.

use domain::{EnvironmentId, Time, WebhookId, webhook::EventType};
use serde::Serialize;
use utoipa::ToSchema;

use crate::{Connection, Result, Scope, column};

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct Webhook {
    pub id: WebhookId,
    pub url: String,
    pub events: Vec<EventType>,
    /// While it is off, its messages wait and no new ones are made. An answer of 410 turns it off.
    pub enabled: bool,
    /// Until then, requests are also signed with the secret before the last rotation.
    pub overlap_until: Option<Time>,
    pub created_at: Time,
    #[serde(skip)]
    pub sealed_secret: Vec<u8>,
    #[serde(skip)]
    pub sealed_old_secret: Option<Vec<u8>>,
}

pub async fn save(db: &mut Connection, scope: Scope, webhook: &Webhook) -> Result<()> {
    sqlx::query!(
        "insert into webhooks
             (id, environment_id, url, events, enabled, sealed_secret, sealed_old_secret, overlap_until, created_at)
         values ($1, $2, $3, $4, $5, $6, $7, $8, $9)
         on conflict (id) do update
         set url = $3, events = $4, enabled = $5, sealed_secret = $6, sealed_old_secret = $7, overlap_until = $8",
        webhook.id.0,
        scope.environment.0,
        webhook.url,
        column(&webhook.events, |event| event.as_str()) as _,
        webhook.enabled,
        webhook.sealed_secret,
        webhook.sealed_old_secret,
        webhook.overlap_until,
        webhook.created_at,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Oldest first.
pub async fn list(db: &mut Connection, environment: EnvironmentId) -> Result<Vec<Webhook>> {
    Ok(sqlx::query_as!(
        Webhook,
        r#"select id, url, events as "events: Vec<EventType>", enabled, overlap_until, created_at,
                  sealed_secret, sealed_old_secret
           from webhooks where environment_id = $1 order by id"#,
        environment.0,
    )
    .fetch_all(db)
    .await?)
}

/// Its messages are purged later.
pub async fn remove(db: &mut Connection, scope: Scope, id: WebhookId) -> Result<()> {
    sqlx::query!(
        "delete from webhooks where environment_id = $1 and id = $2",
        scope.environment.0,
        id.0
    )
    .execute(db)
    .await?;
    Ok(())
}

pub async fn turn_off_across_tenants(db: &mut Connection, id: WebhookId) -> Result<()> {
    sqlx::query!("update webhooks set enabled = false where id = $1", id.0).execute(db).await?;
    Ok(())
}
