//! Reading back one notification, or one delivery's content, attempts and events.

use domain::{
    AccountId, CategoryId, Channel, DeliveryId, EnvironmentId, Money, NotificationId, Priority,
    Reason, RecipientId, Status, TemplateId, Time, outcome::Outcome,
};
use serde::Serialize;
use utoipa::ToSchema;

use crate::{Connection, Result, Scope, claim::Source, column};

#[derive(Debug)]
pub struct Notification {
    pub id: NotificationId,
    pub key: Option<String>,
    pub category: CategoryId,
    pub priority: Priority,
    pub template: Option<TemplateId>,
    pub template_version: Option<i32>,
    pub accepted_at: Time,
    pub send_at: Option<Time>,
    pub deadline: Option<Time>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Attempt {
    pub number: i32,
    /// Null for the inbox and the sandbox.
    pub provider: Option<AccountId>,
    pub to: String,
    /// The number of the recipient's newest consent record at the time. Null if they had none.
    pub consent: Option<i32>,
    pub authorized_at: Time,
    pub finished_at: Option<Time>,
    /// Null while it is in flight.
    pub outcome: Option<Outcome>,
    /// The provider's own id for the message.
    pub provider_ref: Option<String>,
    /// The provider's words.
    pub detail: Option<String>,
    pub cost: Money,
    /// Whether the cost is the provider's own figure, and not the price list's.
    pub cost_is_reported: bool,
    /// An earlier attempt may have arrived too.
    pub possible_duplicate: bool,
}

#[derive(Debug)]
pub struct Event {
    pub at: Time,
    pub status: Status,
    pub reason: Option<Reason>,
    pub detail: Option<String>,
    pub due_at: Option<Time>,
}

/// What a delivery says, and to whom.
#[derive(Debug)]
pub struct Material {
    pub source: Source,
    pub own_data: Option<String>,
    pub recipient: RecipientId,
    pub sensitive: bool,
    /// Its term of retention is over, and whatever content and data it had are gone.
    pub is_purged: bool,
}

pub async fn notification(
    db: &mut Connection,
    scope: Scope,
    id: NotificationId,
) -> Result<Option<Notification>> {
    Ok(sqlx::query_as!(
        Notification,
        r#"select id, key, category_id as category, priority as "priority: _",
                  template_id as "template: _", template_version, accepted_at, send_at, deadline
           from notifications where environment_id = $1 and id = $2"#,
        scope.environment.0,
        id.0,
    )
    .fetch_optional(db)
    .await?)
}

/// Of each that exists, in the order given.
pub async fn addressees_across_tenants(
    db: &mut Connection,
    ids: &[(EnvironmentId, DeliveryId)],
) -> Result<Vec<Option<(RecipientId, Channel)>>> {
    Ok(sqlx::query!(
        r#"select d.recipient_id as "recipient?: RecipientId", d.channel as "channel?"
           from unnest($1::int[], $2::uuid[]) wanted(environment, id)
           left join lateral (
               select recipient_id, channel from deliveries
               where environment_id = wanted.environment and id = wanted.id and id between $3 and $4
               limit 1
           ) d on true"#,
        column(ids, |id| id.0) as _,
        column(ids, |id| id.1) as _,
        ids.iter().map(|id| id.1).min() as _,
        ids.iter().map(|id| id.1).max() as _,
    )
    .map(|row| row.recipient.zip(row.channel))
    .fetch_all(db)
    .await?)
}

pub async fn material(
    db: &mut Connection,
    scope: Scope,
    id: DeliveryId,
) -> Result<Option<Material>> {
    Ok(sqlx::query!(
        "select n.template_id, n.template_version, n.content, n.data, n.attachments, n.deadline, n.sensitive,
                d.data as own_data, d.recipient_id, d.status <> 'queued' and coalesce(n.content, n.data, d.data) is null
                    and n.id <= (select content_id from retention_marks where environment_id = $1) as is_purged
         from deliveries d, notifications n
         where d.environment_id = $1 and d.id = $2 and n.environment_id = $1 and n.id = $3",
        scope.environment.0,
        id.0,
        id.notification().0,
    )
    .map(|row| Material {
        source: Source {
            template: row.template_id.map(TemplateId).zip(row.template_version),
            content: row.content,
            data: row.data,
            attachments: row.attachments,
            has_deadline: row.deadline.is_some(),
        },
        own_data: row.own_data,
        sensitive: row.sensitive,
        is_purged: row.is_purged == Some(true),
        recipient: row.recipient_id.into(),
    })
    .fetch_optional(db)
    .await?)
}

/// Oldest first, ending with the one in flight if there is one.
pub async fn attempts(db: &mut Connection, scope: Scope, id: DeliveryId) -> Result<Vec<Attempt>> {
    Ok(sqlx::query_as!(
        Attempt,
        r#"select number as "number!", account_id as "provider: _", address as "to!",
                  authorized_at as "authorized_at!", finished_at, outcome as "outcome: _",
                  provider_ref, detail, cost as "cost!", nullif(consent, 0) as consent,
                  is_priced is true as "cost_is_reported!", false as "possible_duplicate!"
           from attempts where environment_id = $1 and delivery_id = $2
           union all
           select number, account_id, address, authorized_at, null, null, null, null, 0,
                  nullif(consent, 0), false, false
           from leases where environment_id = $1 and delivery_id = $2
           order by 1"#,
        scope.environment.0,
        id.0,
    )
    .fetch_all(db)
    .await?)
}

pub async fn events(db: &mut Connection, scope: Scope, id: DeliveryId) -> Result<Vec<Event>> {
    Ok(sqlx::query_as!(
        Event,
        r#"select at, status, reason as "reason: _", detail, due_at from events
           where environment_id = $1 and delivery_id = $2 order by at"#,
        scope.environment.0,
        id.0,
    )
    .fetch_all(db)
    .await?)
}
