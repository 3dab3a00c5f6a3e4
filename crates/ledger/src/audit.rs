//! Who changed what. Entries are only ever added.

use domain::{AuditId, Mode, TenantId, Time, new_id};

use crate::{Connection, Page, Paging, Result, Scope};

#[derive(Debug, serde::Serialize, utoipa::ToSchema)]
#[schema(as = AuditEntry)]
pub struct Entry {
    pub id: AuditId,
    pub at: Time,
    pub mode: Option<Mode>,
    pub actor: String,
    pub action: String,
}

pub async fn add(
    db: &mut Connection,
    tenant: TenantId,
    mode: Option<Mode>,
    actor: &str,
    action: &str,
) -> Result<()> {
    sqlx::query!(
        "insert into audit_entries (id, tenant_id, mode, actor, action) values ($1, $2, $3, $4, $5)",
        new_id::<AuditId>().0,
        tenant.0,
        mode,
        actor,
        action,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Newest first, across both environments.
pub async fn list(
    db: &mut Connection,
    scope: Scope,
    paging: Paging<AuditId>,
) -> Result<Page<Entry>> {
    let entries = sqlx::query_as!(
        Entry,
        "select id, at, mode, actor, action from audit_entries
         where tenant_id = $1 and id < coalesce($2, 'ffffffff-ffff-ffff-ffff-ffffffffffff'::uuid)
         order by id desc limit $3",
        scope.tenant.0,
        paging.after as _,
        paging.rows(),
    )
    .fetch_all(db)
    .await?;
    Ok(paging.page(entries, |entry| entry.id))
}
