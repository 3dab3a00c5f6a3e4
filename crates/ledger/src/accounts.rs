//! Provider accounts. Their settings arrive here already encrypted.

use domain::{AccountId, Channel, EnvironmentId, Money, Time, quota::Quota};

use crate::{Connection, Result, Scope};

#[derive(Debug, Clone)]
pub struct Account {
    pub id: AccountId,
    pub environment: EnvironmentId,
    pub name: String,
    pub kind: String,
    pub channel: Channel,
    pub sealed_settings: Vec<u8>,
    pub per_second: Option<i32>,
    pub per_day: Option<i32>,
    pub price: Money,
    pub enabled: bool,
    pub created_at: Time,
    pub updated_at: Time,
}

impl Account {
    pub fn quota(&self) -> Quota {
        Quota { per_second: self.per_second, per_day: self.per_day }
    }
}

pub async fn save(db: &mut Connection, scope: Scope, account: &Account) -> Result<()> {
    sqlx::query!(
        "insert into provider_accounts as a (id, environment_id, name, kind, channel,
             sealed_settings, per_second, per_day, price, enabled, created_at, updated_at)
         values ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)
         on conflict (id) do update
         set name = $3, sealed_settings = $6, per_second = $7, per_day = $8, price = $9,
             enabled = $10, updated_at = $12
         where a.environment_id = $2",
        account.id.0,
        scope.environment.0,
        account.name,
        account.kind,
        account.channel,
        account.sealed_settings,
        account.per_second,
        account.per_day,
        account.price.0,
        account.enabled,
        account.created_at,
        account.updated_at,
    )
    .execute(db)
    .await?;
    Ok(())
}

pub async fn lock(db: &mut Connection, scope: Scope, id: AccountId) -> Result<Option<Account>> {
    Ok(sqlx::query_as!(
        Account,
        "select id, environment_id as environment, name, kind, channel, sealed_settings,
                per_second, per_day, price, enabled, created_at, updated_at
         from provider_accounts where environment_id = $1 and id = $2 for no key update",
        scope.environment.0,
        id.0,
    )
    .fetch_optional(db)
    .await?)
}

/// Oldest first.
pub async fn across_tenants(
    db: &mut Connection,
    environments: &[EnvironmentId],
) -> Result<Vec<Account>> {
    Ok(sqlx::query_as!(
        Account,
        "select id, environment_id as environment, name, kind, channel, sealed_settings,
                per_second, per_day, price, enabled, created_at, updated_at
         from provider_accounts where environment_id = any($1) order by id",
        environments as _,
    )
    .fetch_all(db)
    .await?)
}
