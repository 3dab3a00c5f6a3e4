//! Emailed links: to sign up, to set a password, or to join a team. Only their hashes are kept.

use domain::{LinkId, Role, TenantId, Time, UserId, member::Purpose};

use crate::{Connection, Result, Scope};

#[derive(Debug, Clone, serde::Serialize, utoipa::ToSchema)]
#[schema(as = Invitation)]
pub struct Link {
    pub id: LinkId,
    #[serde(skip)]
    pub purpose: Purpose,
    pub email: String,
    /// Of the tenant to create or to join.
    #[serde(skip)]
    pub tenant_name: Option<String>,
    #[serde(skip)]
    pub tenant: Option<TenantId>,
    pub role: Option<Role>,
    pub invited_by: Option<UserId>,
    pub expires_at: Time,
}

/// A new invitation replaces an earlier one to the same person and team.
pub async fn insert(db: &mut Connection, link: &Link, token_hash: &[u8]) -> Result<()> {
    sqlx::query!(
        "with replaced as (delete from links where tenant_id = $6 and lower(email) = lower($4))
         insert into links
             (id, token_hash, purpose, email, tenant_name, tenant_id, role, invited_by, expires_at)
         values ($1, $2, $3, $4, $5, $6, $7, $8, $9)",
        link.id.0,
        token_hash,
        link.purpose,
        link.email,
        link.tenant_name,
        link.tenant as _,
        link.role,
        link.invited_by as _,
        link.expires_at,
    )
    .execute(db)
    .await?;
    Ok(())
}

pub async fn find(db: &mut Connection, token_hash: &[u8]) -> Result<Option<Link>> {
    Ok(sqlx::query_as!(
        Link,
        r#"select id, purpose, email, tenant_name, tenant_id as "tenant: _", role,
                  invited_by as "invited_by: _", expires_at
           from links where token_hash = $1 and expires_at > now()"#,
        token_hash,
    )
    .fetch_optional(db)
    .await?)
}

/// False if it has been used or withdrawn meanwhile.
pub async fn use_up(db: &mut Connection, id: LinkId) -> Result<bool> {
    Ok(sqlx::query!("delete from links where id = $1", id.0).execute(db).await?.rows_affected()
        == 1)
}

pub async fn invitations(db: &mut Connection, scope: Scope) -> Result<Vec<Link>> {
    Ok(sqlx::query_as!(
        Link,
        r#"select id, purpose, email, tenant_name, tenant_id as "tenant: _", role,
                  invited_by as "invited_by: _", expires_at
           from links where tenant_id = $1 and expires_at > now() order by id"#,
        scope.tenant.0,
    )
    .fetch_all(db)
    .await?)
}
