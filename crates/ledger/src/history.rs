//! Reading back notifications, deliveries, attempts and events.

use domain::{
    AccountId, CategoryId, Channel, DeliveryId, Money, NotificationId, Priority, Reason, Status,
    TemplateId, Time, outcome::Outcome,
};
use serde::Serialize;
use sqlx::QueryBuilder;
use utoipa::ToSchema;

use crate::{Connection, Page, Paging, Result, Scope};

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

#[derive(Debug, sqlx::FromRow)]
pub struct Delivery {
    pub id: DeliveryId,
    pub recipient: String,
    pub channel: Channel,
    pub priority: Priority,
    pub category: CategoryId,
    pub template: Option<TemplateId>,
    pub status: Status,
    pub reason: Option<Reason>,
    pub detail: Option<String>,
    pub accepted_at: Time,
    pub updated_at: Time,
    pub due_at: Time,
    pub expires_at: Time,
    pub cost: Money,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Attempt {
    pub number: i32,
    /// Null for the sandbox.
    pub provider: Option<AccountId>,
    pub to: String,
    pub authorized_at: Time,
    pub finished_at: Option<Time>,
    /// Null while it is in flight.
    pub outcome: Option<Outcome>,
    /// The provider's own id for the message.
    pub provider_ref: Option<String>,
    /// The provider's words.
    pub detail: Option<String>,
    pub cost: Money,
}

#[derive(Debug)]
pub struct Event {
    pub at: Time,
    pub status: Status,
    pub reason: Option<Reason>,
    pub detail: Option<String>,
    pub due_at: Option<Time>,
}

#[derive(Debug, Default)]
pub struct Filter<'a> {
    /// The lowest and highest id to include.
    pub ids: Option<(DeliveryId, DeliveryId)>,
    pub status: Option<Status>,
    pub channel: Option<Channel>,
    pub recipient: Option<&'a str>,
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

/// Newest first.
pub async fn deliveries(
    db: &mut Connection,
    scope: Scope,
    filter: &Filter<'_>,
    paging: Paging<DeliveryId>,
) -> Result<Page<Delivery>> {
    let mut query = QueryBuilder::new(
        "select d.id, (select handle from recipients where id = d.recipient_id) as recipient,
                d.channel, d.priority, d.category_id as category, d.template_id as template,
                case when l.delivery_id is null then d.status else 'in_flight' end as status,
                case when l.delivery_id is null then d.reason end as reason, d.detail,
                d.accepted_at, coalesce(l.authorized_at, d.updated_at) as updated_at,
                d.due_at, d.expires_at, d.cost
         from deliveries d left join leases l on l.delivery_id = d.id
         where d.environment_id = ",
    );
    query.push_bind(scope.environment);
    if let Some((lowest, highest)) = filter.ids {
        query.push(" and d.id between ").push_bind(lowest).push(" and ").push_bind(highest);
    }
    match filter.status {
        None => &mut query,
        Some(Status::Queued) => query
            .push(" and d.id in (select delivery_id from waiting where environment_id = ")
            .push_bind(scope.environment)
            .push(")"),
        Some(Status::InFlight) => query.push(" and l.delivery_id is not null"),
        Some(common @ (Status::HandedOff | Status::Delivered)) => {
            query.push(" and d.status = ").push_bind(common)
        }
        Some(rare) => query.push(" and d.rare_status = ").push_bind(rare),
    };
    if let Some(channel) = filter.channel {
        query.push(" and d.channel = ").push_bind(channel);
    }
    if let Some(recipient) = filter.recipient {
        query
            .push(" and d.recipient_id in (select id from recipients where environment_id = ")
            .push_bind(scope.environment)
            .push(" and handle = ")
            .push_bind(recipient)
            .push(")");
    }
    if let Some(after) = paging.after {
        query.push(" and d.id < ").push_bind(after);
    }
    query.push(" order by d.id desc limit ").push_bind(paging.rows());
    // The best plan depends on the values, so none is kept.
    let rows = query.build_query_as::<Delivery>().persistent(false).fetch_all(db).await?;
    Ok(paging.page(rows, |delivery| delivery.id))
}

/// Oldest first, ending with the one in flight if there is one.
pub async fn attempts(db: &mut Connection, scope: Scope, id: DeliveryId) -> Result<Vec<Attempt>> {
    Ok(sqlx::query_as!(
        Attempt,
        r#"select number as "number!", account_id as "provider: _", address as "to!",
                  authorized_at as "authorized_at!", finished_at, outcome as "outcome: _",
                  provider_ref, detail, cost as "cost!"
           from attempts where environment_id = $1 and delivery_id = $2
           union all
           select number, account_id, address, authorized_at, null, null, null, null, 0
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
