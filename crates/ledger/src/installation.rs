//! The installation as a whole: its secret, its server, and whether it has been restored from a dump.

use domain::{DeliveryId, EnvironmentId, Time};
use uuid::Uuid;

use crate::{Connection, Result};

pub struct Installation {
    pub id: Uuid,
    pub revision: i64,
    pub secret_check: Vec<u8>,
}

/// Stores `secret_check` unless an earlier start stored its own.
pub async fn open(db: &mut Connection, secret_check: &[u8]) -> Result<Installation> {
    Ok(sqlx::query_as!(
        Installation,
        r#"update installation set secret_check = coalesce(secret_check, $1)
           returning id, revision, secret_check as "secret_check!""#,
        secret_check,
    )
    .fetch_one(db)
    .await?)
}

/// Passes every sealed value, with its owner, through `seal_anew`, and stores those that it returns.
/// Says how many.
pub async fn reseal(
    db: &mut Connection,
    secret_check: &[u8],
    seal_anew: impl Fn(&[u8], &[u8]) -> Option<Vec<u8>>,
) -> Result<usize> {
    let mut count = 0;
    for (table, column) in [
        ("provider_accounts", "sealed_settings"),
        ("users", "sealed_totp_secret"),
        ("webhooks", "sealed_secret"),
        ("webhooks", "sealed_old_secret"),
    ] {
        let read = format!(
            "select id, {column} from {table} where {column} is not null for no key update"
        );
        let rows: Vec<(Uuid, Vec<u8>)> =
            sqlx::query_as(sqlx::AssertSqlSafe(read)).fetch_all(&mut *db).await?;
        let anew = |(id, sealed): (Uuid, Vec<u8>)| Some((id, seal_anew(id.as_bytes(), &sealed)?));
        let (ids, sealed): (Vec<_>, Vec<_>) = rows.into_iter().filter_map(anew).unzip();
        count += ids.len();
        let write = format!(
            "update {table} t set {column} = n.sealed from unnest($1, $2) n(id, sealed) where t.id = n.id"
        );
        sqlx::query(sqlx::AssertSqlSafe(write)).bind(ids).bind(sealed).execute(&mut *db).await?;
    }
    sqlx::query!("update installation set secret_check = $1", secret_check).execute(db).await?;
    Ok(count)
}

/// A dump keeps `home` as it was, and its tables get new numbers or a new cluster.
pub async fn is_restored(db: &mut Connection) -> Result<bool> {
    Ok(sqlx::query_scalar!("select home <> this_home() from installation").fetch_one(db).await?
        == Some(true))
}

/// False if another process has done so first, which this waits for.
pub async fn settle_in(db: &mut Connection) -> Result<bool> {
    let moved =
        sqlx::query!("update installation set home = this_home() where home <> this_home()");
    Ok(moved.execute(db).await?.rows_affected() > 0)
}

/// Pauses the campaigns, and cancels the digests' events, that could have gone by `now`.
pub async fn stop_sources(db: &mut Connection, now: Time) -> Result<()> {
    sqlx::query!(
        "with campaign as (
             update campaigns set status = 'paused', paused_for = 'restore' where status = 'running' and starts_at <= $1
         )
         update digest_events set status = 'cancelled', item = null, dispatch = null
         where status = 'gathering' and (recipient_id, key, template_id) in (
             select recipient_id, key, template_id from digest_events where status = 'gathering' and closes_at <= $1
         ) and due_at <= $1",
        now,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Takes out of the waiting table what could have gone by `now`: what is due, what is held for an
/// account, and the later steps of a route that has begun.
pub async fn take_overdue(
    db: &mut Connection,
    now: Time,
) -> Result<Vec<(EnvironmentId, DeliveryId)>> {
    Ok(sqlx::query!(
        "delete from waiting w where due_at <= $1 or held_at is not null or exists (
             select from deliveries d join notifications n
                 on n.environment_id = d.environment_id and n.id = (left(d.id::text, 32) || '0000')::uuid
             where d.environment_id = w.environment_id and d.id = w.delivery_id and d.step is not null
               and greatest(n.accepted_at, n.send_at) <= $1 offset 0)
         returning environment_id, delivery_id",
        now,
    )
    .map(|row| (row.environment_id.into(), row.delivery_id.into()))
    .fetch_all(db)
    .await?)
}

/// What `tidings doctor` asks of Postgres.
#[derive(Debug)]
pub struct Server {
    pub version: i32,
    pub now: Time,
    pub is_durable: bool,
    pub is_standby: bool,
    /// Over TLS, or on this machine.
    pub is_private: bool,
    pub max_connections: i32,
}

pub async fn server(db: &mut Connection) -> Result<Server> {
    Ok(sqlx::query_as!(
        Server,
        r#"select current_setting('server_version_num')::int / 10000 as "version!", clock_timestamp() as "now!",
                  current_setting('fsync')::bool as "is_durable!", pg_is_in_recovery() as "is_standby!",
                  (select ssl or coalesce(client_addr << '127.0.0.0/8' or client_addr = '::1', true)
                   from pg_stat_ssl join pg_stat_activity using (pid) where pid = pg_backend_pid()) as "is_private!",
                  current_setting('max_connections')::int as "max_connections!""#
    )
    .fetch_one(db)
    .await?)
}
