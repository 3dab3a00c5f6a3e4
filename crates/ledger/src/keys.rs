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
    /// To the minute.
    pub last_used_at: Option<Time>,
    pub expires_at: Option<Time>,
    pub revoked_at: Option<Time>,
}

impl ApiKey {
    pub fn works(&self) -> bool {
        self.revoked_at.is_none() && self.expires_at.is_none_or(|expiry| expiry > Time::now())
    }
}

/// What an unrevoked key allows, as of its environment's `revision`.
#[derive(Debug)]
pub struct Grant {
    pub id: KeyId,
    pub name: String,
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
        r#"select id, name, hint, scopes as "scopes: _", created_at, last_used_at, expires_at,
                  revoked_at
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

/// Revokes the key or, given `until`, lets it work until then at the latest. Returns it as it was.
pub async fn end(
    db: &mut Connection,
    scope: Scope,
    id: KeyId,
    until: Option<Time>,
) -> Result<Option<ApiKey>> {
    Ok(sqlx::query_as!(
        ApiKey,
        r#"update api_keys k
           set expires_at = least(k.expires_at, $3),
               revoked_at = coalesce(k.revoked_at, case when $3 is null then now() end)
           from (select * from api_keys where environment_id = $1 and id = $2 for update) was
           where k.id = was.id
           returning was.id, was.name, was.hint, was.scopes as "scopes: _", was.created_at,
                     was.last_used_at, was.expires_at, was.revoked_at"#,
        scope.environment.0,
        id.0,
        until,
    )
    .fetch_optional(db)
    .await?)
}

pub async fn note_use_across_tenants(db: &mut Connection, ids: &[KeyId]) -> Result<()> {
    sqlx::query!(
        "update api_keys set last_used_at = now()
         where id = any(array(select id from api_keys where id = any($1) for no key update skip locked))",
        ids as _,
    )
    .execute(db)
    .await?;
    Ok(())
}

pub async fn find_across_tenants(db: &mut Connection, hash: &[u8]) -> Result<Option<Grant>> {
    Ok(sqlx::query_as!(
        Grant,
        r#"select k.id, k.name, e.id as environment, e.revision, k.scopes as "scopes: _",
                  k.expires_at
           from api_keys k join environments e on e.id = k.environment_id
           where k.secret_hash = $1 and k.revoked_at is null"#,
        hash,
    )
    .fetch_optional(db)
    .await?)
}
