//! Each recipient's inbox. Whoever may call these with a recipient's id has shown that it is theirs.

use domain::{CategoryId, DeliveryId, EnvironmentId, RecipientId, Time, content::Notice};
use serde::Serialize;
use sqlx::types::Json;
use utoipa::ToSchema;

use crate::{Connection, Result, column};

#[derive(Debug)]
pub struct NewMessage {
    pub environment: EnvironmentId,
    pub recipient: RecipientId,
    pub delivery: DeliveryId,
    pub category: CategoryId,
    pub notice: Notice,
    pub keep_until: Option<Time>,
}

#[derive(Debug)]
pub struct Message {
    pub id: DeliveryId,
    pub number: i64,
    pub version: i64,
    pub category: CategoryId,
    pub notice: Json<Notice>,
    pub created_at: Time,
    pub read_at: Option<Time>,
    pub archived_at: Option<Time>,
}

#[derive(Debug, Clone, Copy, Serialize, ToSchema)]
#[schema(as = InboxCounts)]
pub struct Counts {
    /// Neither read nor archived.
    pub unread: i64,
    /// Every message up to this `number` is read.
    pub read_up_to: i64,
    /// Rises with every change.
    pub version: i64,
}

/// Returns each inbox's new version. A message that is there already stays as it is.
pub async fn add_across_tenants(
    db: &mut Connection,
    new: &[&NewMessage],
) -> Result<Vec<(RecipientId, i64)>> {
    if new.is_empty() {
        return Ok(Vec::new());
    }
    Ok(sqlx::query!(
        r#"with new as (
               select *, row_number() over (partition by recipient order by id desc) - 1 as back
               from unnest($1::int[], $2::bigint[], $3::uuid[], $4::int[], $5::jsonb[], $6::timestamptz[])
                   n(environment, recipient, id, category, notice, keep_until)
           ), inbox as (
               insert into inboxes as i (recipient_id, version) select recipient, count(*) from new group by 1 order by 1
               on conflict (recipient_id) do update set version = i.version + excluded.version
               returning recipient_id, version
           ), stored as (
               insert into inbox_messages
                   (environment_id, recipient_id, delivery_id, category_id, notice, keep_until, number, version)
               select environment, recipient, id, category, notice, keep_until, version - back, version - back
               from (
                   select *, max(own) over (partition by recipient) as version from (
                       select *, null::bigint as own from new
                       union all select null, recipient_id, null, null, null, null, null, version from inbox
                   ) both_kinds
               ) numbered where id is not null
               on conflict do nothing
           )
           select recipient_id, version from inbox"#,
        column(new, |message| message.environment) as _,
        column(new, |message| message.recipient) as _,
        column(new, |message| message.delivery) as _,
        column(new, |message| message.category) as _,
        column(new, |message| Json(&message.notice)) as _,
        column(new, |message| message.keep_until) as _,
    )
    .map(|row| (row.recipient_id.into(), row.version))
    .fetch_all(db)
    .await?)
}

pub async fn versions_across_tenants(
    db: &mut Connection,
    of: &[RecipientId],
) -> Result<Vec<(RecipientId, i64)>> {
    Ok(sqlx::query!(
        "select recipient_id, version from inboxes where recipient_id = any($1)",
        of as _
    )
    .map(|row| (row.recipient_id.into(), row.version))
    .fetch_all(db)
    .await?)
}

pub async fn counts(db: &mut Connection, of: RecipientId) -> Result<Counts> {
    let counts = sqlx::query_as!(
        Counts,
        r#"select version, read_up_to, (
               select count(*) from inbox_messages where recipient_id = $1 and read_at is null and archived_at is null
           ) as "unread!" from inboxes where recipient_id = $1"#,
        of.0,
    );
    Ok(counts.fetch_optional(db).await?.unwrap_or(Counts { unread: 0, read_up_to: 0, version: 0 }))
}

/// Newest first, from below the number `before`.
pub async fn list(
    db: &mut Connection,
    of: RecipientId,
    archived: bool,
    before: i64,
    most: i64,
) -> Result<Vec<Message>> {
    Ok(sqlx::query_as!(
        Message,
        r#"select delivery_id as "id!", number as "number!", version as "version!", category_id as "category!",
                  notice as "notice!: _", created_at as "created_at!", read_at, archived_at
           from (
               (select * from inbox_messages where not $2 and recipient_id = $1 and archived_at is null and number < $3
                order by number desc limit $4)
               union all
               (select * from inbox_messages where $2 and recipient_id = $1 and archived_at is not null and number < $3
                order by number desc limit $4)
           ) found"#,
        of.0,
        archived,
        before,
        most,
    )
    .fetch_all(db)
    .await?)
}

/// Those that have come or changed after one version and up to another, in that order.
pub async fn changed(
    db: &mut Connection,
    of: RecipientId,
    (after, up_to): (i64, i64),
    most: i64,
) -> Result<Vec<Message>> {
    Ok(sqlx::query_as!(
        Message,
        r#"select delivery_id as id, number, version, category_id as category, notice as "notice: _",
                  created_at, read_at, archived_at
           from inbox_messages where recipient_id = $1 and version > $2 and version <= $3 order by version limit $4"#,
        of.0,
        after,
        up_to,
        most,
    )
    .fetch_all(db)
    .await?)
}

/// Locks the inbox for a change, and gives that change's version. None if it has never had a message.
pub async fn next_version(db: &mut Connection, of: RecipientId) -> Result<Option<i64>> {
    let version = sqlx::query_scalar!(
        "update inboxes set version = version + 1 where recipient_id = $1 returning version",
        of.0
    );
    Ok(version.fetch_optional(db).await?)
}

/// Says whether that was news. None if they have no such message.
pub async fn mark(
    db: &mut Connection,
    (of, version): (RecipientId, i64),
    id: DeliveryId,
    archives: bool,
) -> Result<Option<bool>> {
    Ok(sqlx::query_scalar!(
        r#"update inbox_messages m
           set version = $2, read_at = coalesce(m.read_at, case when not $4 then now() end),
               archived_at = coalesce(m.archived_at, case when $4 then now() end)
           from inbox_messages was
           where m.recipient_id = $1 and m.delivery_id = $3 and was.recipient_id = $1 and was.delivery_id = $3
           returning (was.read_at, was.archived_at) is distinct from (m.read_at, m.archived_at) as "is_news!""#,
        of.0,
        version,
        id.0,
        archives,
    )
    .fetch_optional(db)
    .await?)
}

/// Returns those that were unread. They keep their versions: `read_up_to` speaks for all of them.
pub async fn read_all(
    db: &mut Connection,
    (of, version): (RecipientId, i64),
    up_to: i64,
) -> Result<Vec<DeliveryId>> {
    Ok(sqlx::query_scalar!(
        r#"with inbox as (update inboxes set read_up_to = greatest(read_up_to, $2) where recipient_id = $1)
           update inbox_messages set read_at = now()
           where recipient_id = $1 and read_at is null and archived_at is null and number <= $2
           returning delivery_id as "id: DeliveryId""#,
        of.0,
        up_to.min(version),
    )
    .fetch_all(db)
    .await?)
}

/// Removes sensitive messages that are past their deadline, and says how many.
pub async fn purge_across_tenants(db: &mut Connection, most: i64) -> Result<i64> {
    Ok(sqlx::query_scalar!(
        r#"with gone as (
               delete from inbox_messages where ctid = any(array(
                   select ctid from inbox_messages where keep_until <= now() limit $1 for update skip locked))
               returning recipient_id
           ), inbox as (
               update inboxes set version = version + 1 where recipient_id = any(array(select recipient_id from gone))
           )
           select count(*) as "count!" from gone"#,
        most,
    )
    .fetch_one(db)
    .await?)
}
