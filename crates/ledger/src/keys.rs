//! API keys. Only a hash of each secret is kept.

use domain::{EnvironmentId, KeyId, Permission, Time};
use serde::Serialize;
use utoipa::ToSchema;

use crate::{Connection, Page, Paging, Result, Scope};

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct ApiKey {
    pub id: KeyId,
    pub name: String,
    /// The secret's last characters.
    pub hint: String,
    pub scopes: Vec<Permission>,
    pub created_at: Time,
    pub expires_at: Option<Time>,
    pub revoked_at: Option<Time>,
}

/// What an unrevoked key allows, as of its environment's `revision`.
#[derive(Debug)]
pub struct Grant {
    pub id: KeyId,
    pub environment: EnvironmentId,
    pub revision: i64,
    pub scopes: Vec<Permission>,
    pub expires_at: Option<Time>,
}

pub async fn insert(db: &mut Connection, scope: Scope, key: &ApiKey, hash: &[u8]) -> Result<()> {
    sqlx::query!(
        "insert into api_keys
             (id, environment_id, name, secret_hash, hint, scopes, created_at, expires_at)
         values ($1, $2, $3, $4, $5, $6, $7, $8)",
        key.id.0,
        scope.environment.0,
        key.name,
        hash,
        key.hint,
        &key.scopes as _,
        key.created_at,
        key.expires_at,
    )
    .execute(db)
    .await?;
    Ok(())
}

pub async fn list(
    db: &mut Connection,
    scope: Scope,
    paging: Paging<KeyId>,
) -> Result<Page<ApiKey>> {
    let keys = sqlx::query_as!(
        ApiKey,
        r#"select id, name, hint, scopes as "scopes: _", created_at, expires_at, revoked_at
           from api_keys where environment_id = $1 and ($2::uuid is null or id < $2)
           order by id desc limit $3"#,
        scope.environment.0,
        paging.after as _,
        paging.rows(),
    )
    .fetch_all(db)
    .await?;
    Ok(paging.page(keys, |key| key.id))
}

pub async fn revoke(db: &mut Connection, scope: Scope, id: KeyId) -> Result<Option<ApiKey>> {
    Ok(sqlx::query_as!(
        ApiKey,
        r#"update api_keys set revoked_at = coalesce(revoked_at, now())
           where environment_id = $1 and id = $2
           returning id, name, hint, scopes as "scopes: _", created_at, expires_at, revoked_at"#,
        scope.environment.0,
        id.0,
    )
    .fetch_optional(db)
    .await?)
}

pub async fn find_across_tenants(db: &mut Connection, hash: &[u8]) -> Result<Option<Grant>> {
    Ok(sqlx::query_as!(
        Grant,
        r#"select k.id, e.id as environment, e.revision, k.scopes as "scopes: _", k.expires_at
           from api_keys k join environments e on e.id = k.environment_id
           where k.secret_hash = $1 and k.revoked_at is null"#,
        hash,
    )
    .fetch_optional(db)
    .await?)
}
