//! What the test environment would have sent.

use domain::{Channel, DeliveryId, EnvironmentId, Message, Time};
use serde::Serialize;
use sqlx::types::Json;
use utoipa::ToSchema;

use crate::{Connection, Page, Paging, Result, Scope, column};

#[derive(Debug, Serialize, ToSchema)]
pub struct Capture {
    #[serde(skip)]
    pub environment: EnvironmentId,
    pub delivery: DeliveryId,
    pub captured_at: Time,
    pub recipient: String,
    /// The address that it would have gone to.
    pub to: String,
    /// What an optional email has in its `List-Unsubscribe` header.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unsubscribe_url: Option<String>,
    #[serde(flatten)]
    pub message: Message,
}

pub async fn insert_across_tenants(db: &mut Connection, captures: &[&Capture]) -> Result<()> {
    if captures.is_empty() {
        return Ok(());
    }
    sqlx::query!(
        "insert into sandbox_messages
             (environment_id, delivery_id, captured_at, channel, recipient, address, message,
              unsubscribe_url)
         select * from unnest($1::int[], $2::uuid[], $3::timestamptz[], $4::channel[], $5::text[],
                              $6::text[], $7::jsonb[], $8::text[])
         on conflict do nothing",
        column(captures, |capture| capture.environment) as _,
        column(captures, |capture| capture.delivery) as _,
        column(captures, |capture| capture.captured_at) as _,
        column(captures, |capture| capture.message.channel()) as _,
        column(captures, |capture| capture.recipient.as_str()) as _,
        column(captures, |capture| capture.to.as_str()) as _,
        column(captures, |capture| Json(&capture.message)) as _,
        column(captures, |capture| capture.unsubscribe_url.as_deref()) as _,
    )
    .execute(db)
    .await?;
    Ok(())
}

#[derive(Debug, Default)]
pub struct Filter<'a> {
    pub delivery: Option<DeliveryId>,
    pub channel: Option<Channel>,
    pub recipient: Option<&'a str>,
}

/// Newest first.
pub async fn list(
    db: &mut Connection,
    scope: Scope,
    filter: &Filter<'_>,
    paging: Paging<DeliveryId>,
) -> Result<Page<Capture>> {
    let captures = sqlx::query!(
        r#"select delivery_id, captured_at, recipient, address, unsubscribe_url,
                  message as "message: Json<Message>"
           from sandbox_messages
           where environment_id = $1
             and delivery_id < coalesce($2, 'ffffffff-ffff-ffff-ffff-ffffffffffff'::uuid)
             and delivery_id between coalesce($6, '00000000-0000-0000-0000-000000000000'::uuid)
                 and coalesce($6, 'ffffffff-ffff-ffff-ffff-ffffffffffff'::uuid)
             and ($3::channel is null or channel = $3) and ($4::text is null or recipient = $4)
           order by delivery_id desc limit $5"#,
        scope.environment.0,
        paging.after as _,
        filter.channel,
        filter.recipient,
        paging.rows(),
        filter.delivery as _,
    )
    .map(|row| Capture {
        environment: scope.environment,
        delivery: row.delivery_id.into(),
        captured_at: row.captured_at,
        recipient: row.recipient,
        to: row.address,
        unsubscribe_url: row.unsubscribe_url,
        message: row.message.0,
    })
    .fetch_all(db)
    .await?;
    Ok(paging.page(captures, |capture| capture.delivery))
}
