//! Events that wait for their digest. One update takes an event for a digest or cancels it, so it
//! ends in exactly one of those.

use domain::{
    EnvironmentId, NotificationId, RecipientId, TemplateId, Time,
    digest::{EventStatus, MOST_ITEMS},
};
use serde::Serialize;
use utoipa::ToSchema;

use crate::{Connection, Result, Scope, column};

#[derive(Debug)]
pub struct NewEvent<'a> {
    pub environment: EnvironmentId,
    pub notification: NotificationId,
    pub recipient: RecipientId,
    pub template: TemplateId,
    pub key: &'a str,
    pub due_at: Time,
    pub closes_at: Time,
    pub deadline: Option<Time>,
    pub item: &'a str,
    pub dispatch: &'a str,
}

#[derive(Debug, Serialize, ToSchema)]
#[schema(as = DigestEvent)]
pub struct Event {
    #[serde(skip)]
    pub notification: NotificationId,
    pub recipient: String,
    pub key: String,
    pub status: EventStatus,
    /// While it is gathering: when its digest goes.
    pub closes_at: Option<Time>,
    /// The notification that carried it.
    pub digest: Option<NotificationId>,
}

/// One person's events under one key and template, whose time has come.
#[derive(Debug)]
pub struct Due {
    pub environment: EnvironmentId,
    pub recipient: RecipientId,
    pub template: TemplateId,
    pub key: String,
    pub closes_at: Time,
    /// Of the items that its template will see.
    pub bytes: i64,
}

#[derive(Debug)]
pub struct Closed {
    pub digest: NotificationId,
    pub count: i64,
    /// The first ones, oldest first.
    pub items: Vec<String>,
    /// The newest event's.
    pub newest: String,
    pub dispatch: String,
    /// The last of its events', if each has one.
    pub deadline: Option<Time>,
}

pub async fn add_across_tenants(db: &mut Connection, events: &[NewEvent<'_>]) -> Result<()> {
    if !events.is_empty() {
        sqlx::query!(
            "insert into digest_events (environment_id, notification_id, recipient_id, template_id, key,
                                        due_at, closes_at, deadline, item, dispatch)
             select * from unnest($1::int[], $2::uuid[], $3::bigint[], $4::int[], $5::text[], $6::timestamptz[],
                                  $7::timestamptz[], $8::timestamptz[], $9::text[], $10::text[])",
            column(events, |event| event.environment) as _,
            column(events, |event| event.notification) as _,
            column(events, |event| event.recipient) as _,
            column(events, |event| event.template) as _,
            column(events, |event| event.key) as _,
            column(events, |event| event.due_at) as _,
            column(events, |event| event.closes_at) as _,
            column(events, |event| event.deadline) as _,
            column(events, |event| event.item) as _,
            column(events, |event| event.dispatch) as _,
        )
        .execute(db)
        .await?;
    }
    Ok(())
}

/// Those of the first `most` events that are due. None while another process is closing digests.
pub async fn due_across_tenants(db: &mut Connection, now: Time, most: i64) -> Result<Vec<Due>> {
    Ok(sqlx::query_as!(
        Due,
        r#"select environment_id as environment, recipient_id as recipient, template_id as template, key,
                  closes_at as "closes_at!", (
                      select sum(octet_length(item)) from (
                          select item from digest_events e
                          where (e.recipient_id, e.status, e.key, e.template_id)
                              = (due.recipient_id, 'gathering', due.key, due.template_id)
                          order by e.due_at limit $3) first
                  ) as "bytes!"
           from (
               select environment_id, recipient_id, template_id, key, min(closes_at) as closes_at from (
                   select * from digest_events
                   where item is not null and closes_at <= $1
                     and (select pg_try_advisory_xact_lock(hashtext('close_digests')))
                   order by closes_at limit $2
               ) first group by 1, 2, 3, 4
           ) due order by closes_at"#,
        now,
        most,
        MOST_ITEMS,
    )
    .fetch_all(db)
    .await?)
}

/// Gives each digest its events. One that is left with none is left out.
pub async fn close_across_tenants(
    db: &mut Connection,
    digests: &[(NotificationId, Due)],
    now: Time,
) -> Result<Vec<Closed>> {
    Ok(sqlx::query_file_as!(
        Closed,
        "src/sql/close_digests.sql",
        column(digests, |(id, _)| *id) as _,
        column(digests, |(_, due)| due.recipient) as _,
        column(digests, |(_, due)| due.key.as_str()) as _,
        column(digests, |(_, due)| due.template) as _,
        column(digests, |(_, due)| due.closes_at) as _,
        now,
        MOST_ITEMS,
    )
    .fetch_all(db)
    .await?)
}

/// Says how many were still gathering.
pub async fn cancel(db: &mut Connection, scope: Scope, id: NotificationId) -> Result<usize> {
    let cancelled = sqlx::query!(
        "update digest_events set status = 'cancelled', item = null, dispatch = null
         where environment_id = $1 and notification_id = $2 and (status = 'gathering') is true",
        scope.environment.0,
        id.0,
    );
    Ok(cancelled.execute(db).await?.rows_affected() as usize)
}

/// All of one notification's, and the first that are gathering for these people.
pub async fn list(
    db: &mut Connection,
    scope: Scope,
    of: Option<NotificationId>,
    people: &[RecipientId],
) -> Result<Vec<Event>> {
    Ok(sqlx::query_as!(
        Event,
        r#"select notification_id as "notification!", key as "key!", status as "status!: _", digest_id as "digest: _",
                  (select handle from recipients where id = e.recipient_id) as "recipient!",
                  case when status = 'gathering' then least(closes_at, (
                      select min(closes_at) filter (where closes_at >= e.due_at) from (
                          select closes_at from digest_events
                          where (recipient_id, status, key, template_id) = (e.recipient_id, e.status, e.key, e.template_id)
                          order by due_at limit 50) first
                  )) end as closes_at
           from (
               select * from digest_events where environment_id = $1 and notification_id = $2
               union all
               (select * from digest_events
                where recipient_id = any($3) and status = 'gathering' and (environment_id = $1) is true limit 20)
           ) e"#,
        scope.environment.0,
        of as _,
        people as _,
    )
    .fetch_all(db)
    .await?)
}

/// The data of these people's events that no digest has taken yet, oldest first.
pub async fn gathering(
    db: &mut Connection,
    scope: Scope,
    people: &[RecipientId],
) -> Result<Vec<String>> {
    Ok(sqlx::query_scalar!(
        r#"select item as "item!" from digest_events
           where recipient_id = any($2) and status = 'gathering' and (environment_id = $1) is true order by due_at"#,
        scope.environment.0,
        people as _,
    )
    .fetch_all(db)
    .await?)
}
