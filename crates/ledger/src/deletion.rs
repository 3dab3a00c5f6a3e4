//! Deleting a whole tenant.

use domain::{EnvironmentId, TenantId};
use sqlx::AssertSqlSafe;

use crate::{Connection, Result};

/// Stops all that it does, and shuts everyone out. Returns its environments.
pub async fn close(db: &mut Connection, tenant: TenantId) -> Result<Vec<EnvironmentId>> {
    Ok(sqlx::query_scalar!(
        r#"with own as (
               select id from environments where tenant_id = $1
           ), tenant as (
               update tenants set suspended = true, deleted_at = coalesce(deleted_at, now()) where id = $1
           ), keys as (
               delete from api_keys where environment_id in (select id from own)
           ), hooks as (
               delete from webhooks where environment_id in (select id from own)
           ), invitations as (
               delete from links where tenant_id = $1
           ), team as (
               delete from members where tenant_id = $1 returning user_id
           ), people as (
               delete from users u where id in (select user_id from team)
                   and not exists (select from members where user_id = u.id and tenant_id <> $1)
               returning email
           ), their_links as (
               delete from links where tenant_id is null and lower(email) in (select lower(email) from people)
           )
           select id as "id: EnvironmentId" from own"#,
        tenant.0,
    )
    .fetch_all(db)
    .await?)
}

pub async fn has_calls_under_way(
    db: &mut Connection,
    environments: &[EnvironmentId],
) -> Result<bool> {
    Ok(sqlx::query_scalar!(
        r#"select exists (select from leases where environment_id = any($1) and lapses_at > now()) as "any!""#,
        environments as _,
    )
    .fetch_one(db)
    .await?)
}

/// Empties every table that names an environment, a partition at a time. The catalogue lists them, so
/// that none is forgotten. Work that would write more goes first.
pub async fn empty(db: &mut Connection, environments: &[EnvironmentId]) -> Result<()> {
    sqlx::query!(
        "with totals as (
             delete from campaign_totals where campaign_id in (select id from campaigns where environment_id = any($1))
         ), mishap as (
             delete from mishaps where account_id in (select id from provider_accounts where environment_id = any($1))
         )
         delete from inboxes where recipient_id in (select id from recipients where environment_id = any($1))",
        environments as _,
    )
    .execute(&mut *db)
    .await?;
    let deletions = sqlx::query_scalar!(
        r#"select format('delete from %I where environment_id = any($1)', relname) as "sql!"
           from pg_class c join pg_attribute a on attrelid = c.oid
           where relkind = 'r' and attname = 'environment_id' and pg_table_is_visible(c.oid)
           order by array_position('{campaigns,imports,digest_events,cascade_checks,waiting,leases,inquiries,
               unread_receipts,rollup_deltas,figure_deltas,recipients}', relname::text)"#
    );
    for sql in deletions.fetch_all(&mut *db).await? {
        sqlx::query(AssertSqlSafe(sql)).bind(environments).execute(&mut *db).await?;
    }
    Ok(())
}

/// Removes what its environments shared, and leaves its row blank.
pub async fn blank(db: &mut Connection, tenant: TenantId) -> Result<()> {
    sqlx::query!("delete from templates where tenant_id = $1", tenant.0).execute(&mut *db).await?;
    sqlx::query!(
        "with category as (delete from categories where tenant_id = $1),
              snippet as (delete from snippets where tenant_id = $1),
              entry as (delete from audit_entries where tenant_id = $1)
         update tenants set name = 'Deleted', logo = null, colour = null, inbox_origins = '{}', monthly_budget = null
         where id = $1",
        tenant.0,
    )
    .execute(db)
    .await?;
    Ok(())
}
