//! Background statements that serve every tenant at once.

use domain::{EnvironmentId, Lane, Priority, Time, time::DAY};

use crate::{Connection, Result};

/// Every lane with waiting work, and when its first delivery is due. Costs one index lookup a
/// lane, however long the lanes are.
pub async fn waiting_lanes(db: &mut Connection) -> Result<Vec<(Lane, Time)>> {
    Ok(sqlx::query!(
        r#"with recursive lane as (
               (select channel, priority, environment_id, due_at from waiting
                order by 1, 2, 3, 4 limit 1)
               union all
               select next.* from lane, lateral (
                   select w.channel, w.priority, w.environment_id, w.due_at from waiting w
                   where (w.channel, w.priority, w.environment_id)
                       >= (lane.channel, lane.priority, lane.environment_id + 1)
                   order by 1, 2, 3, 4 limit 1
               ) next
           )
           select channel as "channel!", priority as "priority!: Priority",
                  environment_id as "environment!", due_at as "due_at!"
           from lane"#
    )
    .map(|row| (Lane::new(row.environment.into(), row.channel, row.priority), row.due_at))
    .fetch_all(db)
    .await?)
}

/// Folds up to `most` deltas into the running totals, passes them on to the figures, and says
/// how many it folded.
/// Folds nothing while another process is at it.
pub async fn fold_deltas(db: &mut Connection, most: i64) -> Result<i64> {
    Ok(sqlx::query_file_scalar!("src/sql/fold.sql", most).fetch_one(db).await?)
}

/// The queued deliveries of each environment that has any, whether or not folding keeps up.
pub async fn backlogs(db: &mut Connection) -> Result<Vec<(EnvironmentId, i64)>> {
    Ok(sqlx::query!(
        r#"select environment_id as "environment!", sum(queued)::bigint as "queued!" from (
               select environment_id, queued from backlogs where queued <> 0
               union all
               select environment_id, count from rollup_deltas where to_status = 'queued'
               union all
               select environment_id, -count from rollup_deltas where from_status = 'queued'
           ) parts group by 1"#
    )
    .map(|row| (row.environment.into(), row.queued))
    .fetch_all(db)
    .await?)
}

pub async fn add_partitions(db: &mut Connection, days_ahead: i32) -> Result<()> {
    sqlx::query!("select from add_partitions($1)", days_ahead).execute(db).await?;
    Ok(())
}

/// Forgets up to `most` keyless requests whose duplicate window has closed.
pub async fn purge_keys(db: &mut Connection, most: i64) -> Result<i64> {
    let purged = sqlx::query!(
        "delete from notification_keys where ctid = any(array(
             select ctid from notification_keys where expires_at < now()
             limit $1 for update skip locked))",
        most,
    )
    .execute(db)
    .await?;
    Ok(purged.rows_affected() as i64)
}

/// Removes the content of sensitive notifications that no longer need it. Says how many it looked at.
pub async fn purge_sensitive(db: &mut Connection, most: i64) -> Result<i64> {
    Ok(sqlx::query_file_scalar!("src/sql/purge_sensitive.sql", most).fetch_one(db).await?)
}

pub async fn purge_sandbox(db: &mut Connection, before: Time, most: i64) -> Result<i64> {
    let purged = sqlx::query!(
        "delete from sandbox_messages where ctid = any(array(
             select ctid from sandbox_messages where captured_at < $1
             limit $2 for update skip locked))",
        before,
        most,
    )
    .execute(db)
    .await?;
    Ok(purged.rows_affected() as i64)
}

/// Removes the sessions, sign-ins, links and throttles that have run out.
pub async fn purge_access(db: &mut Connection) -> Result<()> {
    sqlx::query!(
        "with sessions as (delete from sessions where expiry_date < now()),
              sign_ins as (delete from sign_ins where expires_at < now()),
              links as (delete from links where expires_at < now())
         delete from throttles where resets_at < now()"
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Removes accounts' old counts. Only today's use of a quota is read. The metrics read refused
/// callbacks for any range, so those last as long as its hourly figures.
pub async fn purge_account_counts(db: &mut Connection, now: Time) -> Result<()> {
    sqlx::query!(
        "with quotas as (delete from daily_quota_use where day < $1)
         delete from callback_failures where hour < $2",
        now - DAY * 7,
        now - DAY * 400,
    )
    .execute(db)
    .await?;
    Ok(())
}
