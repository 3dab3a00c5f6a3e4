//! Tenants, their environments, and the revisions that tell caches when to reload.

use domain::{EnvironmentId, Mode, TenantId};
use uuid::Uuid;

use crate::{Connection, Result, Scope};

/// What the operator allows a tenant, in each of its environments.
#[derive(Debug, Clone, Copy)]
pub struct Limits {
    /// Recipients a second.
    pub rate: i32,
    /// Queued deliveries.
    pub backlog: i64,
}

#[derive(Debug)]
pub struct Environment {
    pub id: EnvironmentId,
    pub tenant: TenantId,
    pub mode: Mode,
    pub revision: i64,
    pub rate_limit: i32,
    pub backlog_limit: i64,
    pub duplicate_window_seconds: i32,
    pub urgent_duplicate_window_seconds: i32,
}

impl Environment {
    pub fn scope(&self) -> Scope {
        Scope { tenant: self.tenant, environment: self.id, mode: self.mode }
    }
}

pub struct Installation {
    pub id: Uuid,
    pub revision: i64,
    pub secret_check: Vec<u8>,
}

/// Stores `secret_check` unless an earlier start stored its own.
pub async fn open_installation(db: &mut Connection, secret_check: &[u8]) -> Result<Installation> {
    Ok(sqlx::query_as!(
        Installation,
        r#"update installation set secret_check = coalesce(secret_check, $1)
           returning id, revision, secret_check as "secret_check!""#,
        secret_check,
    )
    .fetch_one(db)
    .await?)
}

pub async fn any_exist(db: &mut Connection) -> Result<bool> {
    Ok(sqlx::query_scalar!(r#"select exists (select from tenants) as "any!""#)
        .fetch_one(db)
        .await?)
}

pub async fn insert(db: &mut Connection, id: TenantId, name: &str, limits: Limits) -> Result<()> {
    sqlx::query!(
        "insert into tenants (id, name, rate_limit, backlog_limit) values ($1, $2, $3, $4)",
        id.0,
        name,
        limits.rate,
        limits.backlog,
    )
    .execute(db)
    .await?;
    Ok(())
}

pub async fn add_environment(db: &mut Connection, tenant: TenantId, mode: Mode) -> Result<Scope> {
    let id = sqlx::query_scalar!(
        "insert into environments (tenant_id, mode) values ($1, $2) returning id",
        tenant.0,
        mode,
    )
    .fetch_one(db)
    .await?;
    Ok(Scope { tenant, environment: id.into(), mode })
}

pub async fn set_limits(
    db: &mut Connection,
    tenant: TenantId,
    rate: Option<i32>,
    backlog: Option<i64>,
) -> Result<Option<Limits>> {
    Ok(sqlx::query_as!(
        Limits,
        "update tenants
         set rate_limit = coalesce($2, rate_limit), backlog_limit = coalesce($3, backlog_limit)
         where id = $1 returning rate_limit as rate, backlog_limit as backlog",
        tenant.0,
        rate,
        backlog,
    )
    .fetch_optional(db)
    .await?)
}

pub async fn set_duplicate_windows(
    db: &mut Connection,
    scope: Scope,
    seconds: Option<i32>,
    urgent_seconds: Option<i32>,
) -> Result<()> {
    sqlx::query!(
        "update tenants set
             duplicate_window_seconds = coalesce($2, duplicate_window_seconds),
             urgent_duplicate_window_seconds = coalesce($3, urgent_duplicate_window_seconds)
         where id = $1",
        scope.tenant.0,
        seconds,
        urgent_seconds,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Call last in any transaction that changes what processes cache about a tenant.
pub async fn announce_change(db: &mut Connection, tenant: TenantId) -> Result<()> {
    sqlx::query!(
        "with next as (update installation set revision = revision + 1 returning revision)
         update environments set revision = next.revision from next where tenant_id = $1",
        tenant.0,
    )
    .execute(db)
    .await?;
    Ok(())
}

pub async fn changes_across_tenants(
    db: &mut Connection,
    after_revision: i64,
) -> Result<Vec<(EnvironmentId, i64)>> {
    Ok(sqlx::query!("select id, revision from environments where revision > $1", after_revision)
        .map(|row| (row.id.into(), row.revision))
        .fetch_all(db)
        .await?)
}

pub async fn environments_across_tenants(
    db: &mut Connection,
    ids: &[EnvironmentId],
) -> Result<Vec<Environment>> {
    Ok(sqlx::query_as!(
        Environment,
        "select e.id, e.tenant_id as tenant, e.mode, e.revision, t.rate_limit, t.backlog_limit,
                t.duplicate_window_seconds, t.urgent_duplicate_window_seconds
         from environments e join tenants t on t.id = e.tenant_id
         where e.id = any($1)",
        ids as _,
    )
    .fetch_all(db)
    .await?)
}

/// How far a tenant has come with its first steps.
#[derive(Debug, Clone, Copy)]
pub struct Progress {
    pub has_key: bool,
    pub has_sent_test: bool,
    pub has_provider: bool,
    pub has_sent_live: bool,
}

pub async fn progress(db: &mut Connection, scope: Scope) -> Result<Progress> {
    Ok(sqlx::query_as!(
        Progress,
        r#"select
               bool_or(exists (select from api_keys where environment_id = e.id)) as "has_key!",
               bool_or(exists (select from provider_accounts where environment_id = e.id)) as "has_provider!",
               bool_or(mode = 'test' and sent) as "has_sent_test!",
               bool_or(mode = 'live' and sent) as "has_sent_live!"
           from environments e, lateral (select exists (
               select from stream_totals
               where environment_id = e.id and status in ('handed_off', 'delivered')) as sent) totals
           where tenant_id = $1"#,
        scope.tenant.0,
    )
    .fetch_one(db)
    .await?)
}
