//! Deliveries that wait for a person's decision, by cause.

use domain::{Channel, DeliveryId, Reason, Status, Time, first_id_at};
use serde::Serialize;
use utoipa::ToSchema;

use crate::{Connection, Result, Scope};

#[derive(Debug, Serialize, ToSchema)]
#[schema(as = AttentionGroup)]
pub struct Group {
    pub status: Status,
    pub reason: Reason,
    pub channel: Channel,
    pub count: i64,
    pub newest: DeliveryId,
    pub last_at: Time,
    /// The provider's words about the newest.
    pub detail: Option<String>,
}

/// Among the newest `most` of each status that were accepted since then. The largest comes first.
pub async fn groups(
    db: &mut Connection,
    scope: Scope,
    since: Time,
    most: i64,
) -> Result<Vec<Group>> {
    Ok(sqlx::query_as!(
        Group,
        r#"select d.status, d.reason as "reason!: _", d.channel, count(*) as "count!",
                  (array_agg(d.id order by d.id desc))[1] as "newest!", max(d.updated_at) as "last_at!",
                  (array_agg(d.detail order by d.id desc))[1] as detail
           from unnest('{failed,unknown}'::status[]) wanted, lateral (
               select * from deliveries where environment_id = $1 and rare_status = wanted and id >= $2
               order by id desc limit $3
           ) d
           group by 1, 2, 3 order by 4 desc, 1, 2, 3"#,
        scope.environment.0,
        first_id_at(since),
        most,
    )
    .fetch_all(db)
    .await?)
}

/// Which deliveries to retry.
#[derive(Debug, Clone, Copy)]
pub struct Selection {
    pub status: Status,
    pub reason: Option<Reason>,
    pub channel: Option<Channel>,
    pub since: Time,
    pub up_to: DeliveryId,
}

#[derive(Debug)]
pub struct Retryable {
    pub id: DeliveryId,
    pub status: Status,
    pub reason: Option<Reason>,
    pub expires_at: Time,
    /// Its content is sensitive or old, and is kept only for as long as a delivery needs it.
    pub is_fleeting: bool,
    pub is_erased: bool,
}

/// Newest first.
pub async fn select(
    db: &mut Connection,
    scope: Scope,
    which: Selection,
    most: i64,
) -> Result<Vec<DeliveryId>> {
    Ok(sqlx::query_scalar!(
        r#"select id as "id: DeliveryId" from deliveries
           where environment_id = $1 and rare_status = $2 and id between $3 and $4
             and (reason = coalesce($5, reason) and channel = coalesce($6, channel)) is true
           order by id desc limit $7"#,
        scope.environment.0,
        which.status,
        first_id_at(which.since),
        which.up_to.0,
        which.reason.map(Reason::as_str),
        which.channel,
        most,
    )
    .fetch_all(db)
    .await?)
}

pub async fn lock(db: &mut Connection, scope: Scope, ids: &[DeliveryId]) -> Result<Vec<Retryable>> {
    Ok(sqlx::query_as!(
        Retryable,
        r#"select d.id, d.status, d.reason as "reason: _", d.expires_at,
                  (select sensitive from notifications where environment_id = $1 and id = wanted.notification)
                      is true or (select wanted.notification <= content_id from retention_marks where environment_id = $1)
                      is true as "is_fleeting!",
                  (select kind = 'erased' from recipients where id = d.recipient_id) is true as "is_erased!"
           from unnest($2::uuid[], $3::uuid[]) wanted(id, notification), lateral (
               select * from deliveries where environment_id = $1 and id = wanted.id for no key update
           ) d"#,
        scope.environment.0,
        ids as _,
        crate::column(ids, |id| id.notification()) as _,
    )
    .fetch_all(db)
    .await?)
}
