//! Removing content and history that have had their time.

use domain::{EnvironmentId, Time, first_id_at};
use sqlx::AssertSqlSafe;
use uuid::Uuid;

use crate::{Connection, Result};

/// An environment's terms in days, with the operator's limit applied. None keeps for good.
#[derive(Debug)]
pub struct Terms {
    pub environment: EnvironmentId,
    pub content: Option<i32>,
    pub history: Option<i32>,
    /// The cutoff of the last whole pass over its history.
    pub history_before: Option<Time>,
}

/// Makes this transaction the only one that removes anything.
pub async fn try_lock(db: &mut Connection) -> Result<bool> {
    let locked = sqlx::query_scalar!("select pg_try_advisory_xact_lock(hashtext('retention'))");
    Ok(locked.fetch_one(db).await? == Some(true))
}

pub async fn terms_across_tenants(db: &mut Connection, longest: Option<i32>) -> Result<Vec<Terms>> {
    Ok(sqlx::query_as!(
        Terms,
        r#"select e.id as environment, least(keep_content_days, keep_history_days, $1) as content,
                  least(keep_history_days, $1) as history, history_before as "history_before?"
           from environments e join tenants t on t.id = tenant_id
           left join retention_marks on environment_id = e.id where deleted_at is null"#,
        longest,
    )
    .fetch_all(db)
    .await?)
}

/// Hands up to `most` notifications that are `days` old to the purge of sensitive content, which
/// waits for as long as a delivery needs it. Does the same for inboxes. Says how many.
pub async fn release_content(
    db: &mut Connection,
    environment: EnvironmentId,
    days: i32,
    most: i64,
) -> Result<i64> {
    Ok(sqlx::query_file_scalar!("src/sql/release_content.sql", environment.0, days, most)
        .fetch_one(db)
        .await?)
}

/// The days before `before` that still have partitions, oldest first.
pub async fn old_days(db: &mut Connection, before: Time) -> Result<Vec<Time>> {
    Ok(sqlx::query_scalar!(
        r#"select distinct day as "day!" from daily_tables, pg_inherits,
               lateral (select to_date(right(inhrelid::regclass::text, 8), 'YYYYMMDD')::timestamp at time zone 'UTC' as day
                        where inhparent = parent::regclass offset 0) named
           where day < $1 order by 1"#,
        before,
    )
    .fetch_all(db)
    .await?)
}

/// Whether anything that was accepted before `end`, and lies in a daily partition, is still to go.
pub async fn has_work_before(db: &mut Connection, end: Time) -> Result<bool> {
    Ok(sqlx::query_scalar!(
        r#"select exists (
               select from (select environment_id, delivery_id from waiting
                            union all select environment_id, delivery_id from leases) w
               where delivery_id < $1 and exists (
                   select from deliveries_daily where environment_id = w.environment_id and id = w.delivery_id)
           ) or exists (select from digest_events where item is not null and notification_id < $1) as "any!""#,
        first_id_at(end),
    )
    .fetch_one(db)
    .await?)
}

/// Intake waits behind a drop's lock, so each table goes by itself and gives up quickly.
pub async fn drop_day(db: &mut Connection, day: Time) -> Result<()> {
    let drops = sqlx::query_scalar!(
        r#"select format('set local lock_timeout = 100; drop table if exists %I',
               prefix || to_char($1 at time zone 'UTC', '_YYYYMMDD')) as "drop!" from daily_tables"#,
        day as Time,
    );
    for drop in drops.fetch_all(&mut *db).await? {
        sqlx::raw_sql(AssertSqlSafe(drop)).execute(&mut *db).await?;
    }
    Ok(())
}

/// One walk over an environment's rows, in the order of a key.
#[derive(Debug, Clone, Copy)]
pub enum Pass {
    Deliveries,
    Notifications,
    Sightings,
    DigestEvents,
    Refusals,
    Keys,
}

impl Pass {
    /// Each relies on those before it.
    pub const ALL: [Self; 6] = [
        Self::Deliveries,
        Self::Notifications,
        Self::Sightings,
        Self::DigestEvents,
        Self::Refusals,
        Self::Keys,
    ];

    /// Looks at about `most` rows after `after`, and removes those that ended before `before`. Returns
    /// where to go on from, unless it has reached the end.
    pub async fn step(
        self,
        db: &mut Connection,
        environment: EnvironmentId,
        (after, before): (Uuid, Time),
        most: i64,
    ) -> Result<Option<Uuid>> {
        let sql = match self {
            Self::Deliveries => include_str!("sql/retention/deliveries.sql"),
            Self::Notifications => include_str!("sql/retention/notifications.sql"),
            Self::Sightings => include_str!("sql/retention/sightings.sql"),
            Self::DigestEvents => include_str!("sql/retention/digest_events.sql"),
            Self::Refusals => include_str!("sql/retention/refusals.sql"),
            Self::Keys => include_str!("sql/retention/keys.sql"),
        };
        let step = sqlx::query_scalar(sql).bind(environment).bind(after).bind(before).bind(most);
        Ok(step.fetch_optional(db).await?)
    }
}

pub async fn mark_history(
    db: &mut Connection,
    environment: EnvironmentId,
    before: Time,
) -> Result<()> {
    sqlx::query!(
        "insert into retention_marks (environment_id, history_before) values ($1, $2)
         on conflict (environment_id) do update set history_before = $2",
        environment.0,
        before,
    )
    .execute(db)
    .await?;
    Ok(())
}
