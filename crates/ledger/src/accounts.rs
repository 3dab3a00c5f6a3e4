//! Provider accounts. Their settings arrive here already encrypted.

use std::collections::BTreeMap;

use domain::{
    AccountId, Channel, EnvironmentId, Money, Time,
    address::Region,
    quota::Quota,
    routing::{Route, Tariff},
};
use sqlx::types::Json;

use crate::{Connection, Result, Scope, column};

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
    pub prices: Json<BTreeMap<Region, Money>>,
    pub route: Json<Route>,
    pub enabled: bool,
    pub created_at: Time,
    pub updated_at: Time,
}

impl Account {
    pub fn tariff(&self) -> Tariff {
        Tariff { price: self.price, by_country: self.prices.0.clone() }
    }

    pub fn quota(&self) -> Quota {
        Quota { per_second: self.per_second, per_day: self.per_day }
    }
}

pub async fn save(db: &mut Connection, scope: Scope, account: &Account) -> Result<()> {
    sqlx::query!(
        "insert into provider_accounts as a (id, environment_id, name, kind, channel,
             sealed_settings, per_second, per_day, price, enabled, created_at, updated_at,
             prices, route)
         values ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14)
         on conflict (id) do update
         set name = $3, sealed_settings = $6, per_second = $7, per_day = $8, price = $9,
             enabled = $10, updated_at = $12, prices = $13, route = $14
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
        &account.prices as _,
        &account.route as _,
    )
    .execute(db)
    .await?;
    Ok(())
}

pub async fn lock(db: &mut Connection, scope: Scope, id: AccountId) -> Result<Option<Account>> {
    Ok(sqlx::query_as!(
        Account,
        r#"select id, environment_id as environment, name, kind, channel, sealed_settings,
                per_second, per_day, price, enabled, created_at, updated_at,
                prices as "prices: _", route as "route: _"
         from provider_accounts where environment_id = $1 and id = $2 for no key update"#,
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
        r#"select id, environment_id as environment, name, kind, channel, sealed_settings,
                per_second, per_day, price, enabled, created_at, updated_at,
                prices as "prices: _", route as "route: _"
         from provider_accounts where environment_id = any($1) order by id"#,
        environments as _,
    )
    .fetch_all(db)
    .await?)
}

/// A callback names only its account.
pub async fn environment_across_tenants(
    db: &mut Connection,
    id: AccountId,
) -> Result<Option<EnvironmentId>> {
    let found =
        sqlx::query_scalar!("select environment_id from provider_accounts where id = $1", id.0);
    Ok(found.fetch_optional(db).await?.map(Into::into))
}

/// Callbacks to one account that were refused for one cause.
#[derive(Debug)]
pub struct Failures {
    pub account: AccountId,
    pub cause: String,
    pub count: i64,
}

pub async fn add_failures_across_tenants(db: &mut Connection, new: &[Failures]) -> Result<()> {
    sqlx::query!(
        "insert into callback_failures as f (hour, account_id, cause, count)
         select date_bin('1 hour', now(), 'epoch'), * from unnest($1::uuid[], $2::text[], $3::bigint[])
         order by 2, 3
         on conflict (account_id, hour, cause) do update set count = f.count + excluded.count",
        column(new, |failures| failures.account) as _,
        column(new, |failures| failures.cause.as_str()) as _,
        &column(new, |failures| failures.count),
    )
    .execute(db)
    .await?;
    Ok(())
}

pub async fn failures(
    db: &mut Connection,
    scope: Scope,
    since: Time,
    until: Time,
) -> Result<Vec<Failures>> {
    Ok(sqlx::query_as!(
        Failures,
        r#"select account_id as account, cause, sum(count)::bigint as "count!"
           from provider_accounts a join callback_failures on account_id = a.id
           where environment_id = $1 and hour > $2::timestamptz - interval '1 hour' and hour < $3
           group by 1, 2 order by 3 desc"#,
        scope.environment.0,
        since,
        until,
    )
    .fetch_all(db)
    .await?)
}
