//! What each webhook has been told, or is still to be told. The statements that change a status,
//! consent or a suppression add the rows.

use domain::{
    Channel, DeliveryId, EnvironmentId, Reason, Status, Time, WebhookId, WebhookMessageId,
    consent::{Change, Preferences, Via},
    first_id_at,
    suppression::Cause,
    webhook::{
        Attempt, ConsentEvent, DeliveryEvent, Event, EventData, EventType, MessageStatus,
        SuppressionEvent,
    },
};
use serde::{Deserialize, Serialize};
use sqlx::types::Json;
use utoipa::ToSchema;
use uuid::Uuid;

use crate::{Connection, Page, Paging, Result, column};

#[derive(Debug, Clone, Serialize, ToSchema)]
#[schema(as = WebhookMessage)]
pub struct Message {
    /// The header `webhook-id`, which is the same in every attempt.
    pub id: WebhookMessageId,
    pub status: MessageStatus,
    pub event: Event,
    /// The last 20, oldest first.
    pub attempts: Vec<Attempt>,
    pub next_attempt_at: Option<Time>,
    #[serde(skip)]
    pub failures: i32,
}

#[derive(Debug, Deserialize)]
#[serde(untagged)]
enum Facts {
    Delivery {
        id: Uuid,
        campaign: Option<Uuid>,
        channel: Channel,
        status: Status,
        reason: Option<Reason>,
    },
    Suppression {
        id: Uuid,
        channel: Channel,
        cause: Cause,
    },
    Consent {
        number: i32,
    },
}

/// In the order of `ids`.
async fn read(db: &mut Connection, webhook: WebhookId, ids: &[Uuid]) -> Result<Vec<Message>> {
    Ok(sqlx::query!(
        r#"select m.id, m.at, m.next_at, m.failures, m.address, m.event as "event: EventType",
                  m.facts as "facts: Json<Facts>", m.attempts as "attempts: Json<Vec<Attempt>>",
                  (select handle from recipients where id = m.recipient_id and kind in ('known', 'missing')) as recipient,
                  (select key from categories where id = (m.facts ->> 'category')::int) as category,
                  c.via as "via?: Via", c.change as "change?: Json<Change>",
                  c.preferences as "preferences?: Json<Preferences>"
           from unnest($2::uuid[]) with ordinality wanted(id, place)
           cross join lateral (select * from webhook_messages where webhook_id = $1 and id = wanted.id limit 1) m
           left join lateral (
               select * from consent_records
               where environment_id = m.environment_id and recipient_id = m.recipient_id
                 and number = (m.facts ->> 'number')::int limit 1
           ) c on true
           order by place"#,
        webhook.0,
        ids,
    )
    .map(|row| {
        let (recipient, address, category, via) = (row.recipient, row.address, row.category, row.via);
        let data = match row.facts.0 {
            Facts::Delivery { id, campaign, channel, status, reason } => {
                let (id, campaign) = (DeliveryId(id), campaign.map(Into::into));
                let notification = id.notification();
                EventData::Delivery(DeliveryEvent { id, notification, campaign, recipient, channel, status, reason })
            }
            Facts::Suppression { id, channel, cause: reason } => {
                EventData::Suppression(SuppressionEvent { id: id.into(), channel, address, reason, category })
            }
            Facts::Consent { number } => {
                let preferences = via.map(|_| row.preferences.unwrap_or_default().0);
                let change = row.change.map(|change| change.0);
                EventData::Consent(Box::new(ConsentEvent { recipient, number, via, change, preferences }))
            }
        };
        Message {
            id: row.id.into(),
            status: match (row.next_at, row.failures) {
                (Some(_), _) => MessageStatus::Waiting,
                (None, 0) => MessageStatus::Delivered,
                (None, _) => MessageStatus::Failed,
            },
            event: Event { kind: row.event, timestamp: row.at, data },
            attempts: row.attempts.0,
            next_attempt_at: row.next_at,
            failures: row.failures,
        }
    })
    .fetch_all(db)
    .await?)
}

/// Newest first. The caller has found the webhook in its scope.
pub async fn list(
    db: &mut Connection,
    webhook: WebhookId,
    paging: Paging<WebhookMessageId>,
) -> Result<Page<Message>> {
    let ids = sqlx::query_scalar!(
        "select id from webhook_messages where webhook_id = $1 and id < $2 order by id desc limit $3",
        webhook.0,
        paging.after.map_or(Uuid::max(), |id| id.0),
        paging.rows(),
    );
    let ids = ids.fetch_all(&mut *db).await?;
    Ok(paging.page(read(db, webhook, &ids).await?, |message| message.id))
}

/// Makes one message due again or, with none named, up to `most` of those that have not been
/// delivered. Says how many.
pub async fn replay(
    db: &mut Connection,
    webhook: WebhookId,
    only: Option<WebhookMessageId>,
    most: i64,
) -> Result<u64> {
    let (first, last) = only.map_or((Uuid::nil(), Uuid::max()), |id| (id.0, id.0));
    let replayed = sqlx::query!(
        "update webhook_messages set next_at = now(), failures = 0 where ctid = any(array(
             select ctid from webhook_messages
             where webhook_id = $1 and id between $2 and $3 and ($2 = $3 or failures > 0)
             order by id limit $4 for update skip locked))",
        webhook.0,
        first,
        last,
        most,
    );
    Ok(replayed.execute(db).await?.rows_affected())
}

/// The webhooks that are on and have a message due. Costs a lookup for each that has any waiting.
pub async fn due_across_tenants(db: &mut Connection) -> Result<Vec<(EnvironmentId, WebhookId)>> {
    Ok(sqlx::query!(
        "with recursive front as (
             (select webhook_id, next_at from webhook_messages where next_at is not null order by 1, 2 limit 1)
             union all
             select next.* from front, lateral (
                 select m.webhook_id, m.next_at from webhook_messages m
                 where m.next_at is not null and m.webhook_id > front.webhook_id order by 1, 2 limit 1
             ) next
         )
         select w.environment_id, w.id from front, lateral (select * from webhooks where id = webhook_id limit 1) w
         where enabled and next_at <= now()"
    )
    .map(|row| (row.environment_id.into(), row.id.into()))
    .fetch_all(db)
    .await?)
}

/// Takes due messages. Unless their attempts are recorded first, they come due again at `until`.
pub async fn claim(
    db: &mut Connection,
    webhook: WebhookId,
    most: i64,
    until: Time,
) -> Result<Vec<Message>> {
    let ids = sqlx::query_scalar!(
        "update webhook_messages set next_at = $3 where ctid = any(array(
             select ctid from webhook_messages where webhook_id = $1 and next_at <= now()
             order by next_at limit $2 for update skip locked))
         returning id",
        webhook.0,
        most,
        until,
    );
    let ids = ids.fetch_all(&mut *db).await?;
    read(db, webhook, &ids).await
}

/// Each with the time of its next attempt, if it gets one.
pub async fn record(
    db: &mut Connection,
    webhook: WebhookId,
    tried: &[(WebhookMessageId, Attempt, Option<Time>)],
) -> Result<()> {
    sqlx::query!(
        "update webhook_messages m
         set next_at = t.next_at, failures = case when t.succeeded then 0 else failures + 1 end,
             attempts = jsonb_path_query_array(attempts || t.attempt, '$[last - 19 to last]')
         from unnest($1::uuid[], $2::uuid[], $3::jsonb[], $4::bool[], $5::timestamptz[])
             t(webhook, id, attempt, succeeded, next_at)
         where m.webhook_id = any(array[t.webhook]) and m.id = t.id",
        &column(tried, |_| webhook.0),
        &column(tried, |(id, ..)| id.0),
        column(tried, |(_, attempt, _)| Json(attempt)) as _,
        &column(tried, |(_, attempt, _)| attempt.succeeded()),
        column(tried, |(.., next_at)| *next_at) as _,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Removes up to `most` that were made before then, or whose webhook is gone.
pub async fn purge_across_tenants(db: &mut Connection, before: Time, most: i64) -> Result<i64> {
    let purged = sqlx::query!(
        "with recursive hook as (
             (select webhook_id from webhook_messages order by 1 limit 1)
             union all
             select next.* from hook, lateral (
                 select m.webhook_id from webhook_messages m where m.webhook_id > hook.webhook_id order by 1 limit 1
             ) next
         )
         delete from webhook_messages where ctid = any(array(
             select old.ctid from hook, lateral (
                 select ctid from webhook_messages
                 where webhook_id = hook.webhook_id
                   and id < coalesce((select $1::uuid from webhooks where id = hook.webhook_id), $2)
                 limit $3 for update skip locked
             ) old limit $3))",
        first_id_at(before),
        Uuid::max(),
        most,
    );
    Ok(purged.execute(db).await?.rows_affected() as i64)
}
