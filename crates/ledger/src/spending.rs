//! What each account has cost, and how much of its day's quota is used.

use domain::{AccountId, EnvironmentId, Money, Time};

use crate::{Connection, Result, Scope};

#[derive(Debug)]
pub struct Usage {
    pub account: AccountId,
    /// Counted only for an account with a daily quota.
    pub attempts_today: i32,
    pub messages_today: i64,
    pub cost_today: Money,
    pub messages_this_month: i64,
    pub cost_this_month: Money,
}

/// Of every account of the environment.
pub async fn usage(db: &mut Connection, scope: Scope, today: Time) -> Result<Vec<Usage>> {
    Ok(sqlx::query_as!(
        Usage,
        r#"select a.id as account,
                  coalesce((select used from daily_quota_use where account_id = a.id and day = $2), 0)
                      as "attempts_today!",
                  coalesce(sum(messages) filter (where day = $2), 0)::bigint as "messages_today!",
                  coalesce(sum(cost) filter (where day = $2), 0)::bigint as "cost_today!",
                  coalesce(sum(messages), 0)::bigint as "messages_this_month!",
                  coalesce(sum(cost), 0)::bigint as "cost_this_month!"
           from provider_accounts a
           left join spending s on s.environment_id = $1 and account_id = a.id and day >= $3
           where a.environment_id = $1 group by a.id"#,
        scope.environment.0,
        today,
        today.month().0,
    )
    .fetch_all(db)
    .await?)
}

/// What each environment has spent since `month`, with calls under way at their price.
pub async fn totals_across_tenants(
    db: &mut Connection,
    environments: &[EnvironmentId],
    month: Time,
) -> Result<Vec<(EnvironmentId, Money)>> {
    if environments.is_empty() {
        return Ok(Vec::new());
    }
    Ok(sqlx::query!(
        r#"select environment_id as "environment!", sum(cost)::bigint as "cost!" from (
               select environment_id, cost from spending where environment_id = any($1) and day >= $2
               union all
               select environment_id, cost from rollup_deltas where environment_id = any($1)
               union all
               select environment_id, price from leases where environment_id = any($1)
               union all
               select unnest($1), 0
           ) parts group by 1"#,
        environments as _,
        month,
    )
    .map(|row| (row.environment.into(), row.cost.into()))
    .fetch_all(db)
    .await?)
}

pub async fn budgets_across_tenants(db: &mut Connection) -> Result<Vec<(EnvironmentId, Money)>> {
    Ok(sqlx::query!(
        r#"select e.id, monthly_budget as "budget!" from tenants t join environments e on tenant_id = t.id
           where monthly_budget is not null and mode = 'live'"#
    )
    .map(|row| (row.id.into(), row.budget.into()))
    .fetch_all(db)
    .await?)
}
