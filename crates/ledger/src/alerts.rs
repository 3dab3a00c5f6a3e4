//! Alerts, and the figures across tenants that raise them.

use std::time::Duration;

use domain::{AccountId, AlertId, EnvironmentId, Time, alert::AlertKind, new_id};
use serde::Serialize;
use utoipa::ToSchema;

use crate::{Connection, Page, Paging, Result, Scope, column};

#[derive(Debug, Serialize, ToSchema)]
pub struct Alert {
    pub id: AlertId,
    #[serde(skip)]
    pub environment: EnvironmentId,
    pub kind: AlertKind,
    /// For one that is about an account.
    pub provider: Option<AccountId>,
    /// As things stood when its condition last held.
    pub summary: String,
    pub raised_at: Time,
    pub cleared_at: Option<Time>,
}

/// A condition that holds now.
#[derive(Debug)]
pub struct Finding {
    pub environment: EnvironmentId,
    pub kind: AlertKind,
    pub account: Option<AccountId>,
    pub summary: String,
    /// Otherwise it only keeps up an alert that is raised already.
    pub raises: bool,
}

/// Raises those that are new, and clears the alerts that nothing has kept up for `calm`.
/// No two findings may be about the same thing.
pub async fn note_across_tenants(
    db: &mut Connection,
    found: &[Finding],
    calm: Duration,
) -> Result<()> {
    sqlx::query!(
        "insert into alerts (id, environment_id, kind, account_id, summary)
         select f.id, f.environment, f.kind, f.account, f.summary
         from unnest($1::uuid[], $2::int[], $3::text[], $4::uuid[], $5::text[], $6::bool[])
             f(id, environment, kind, account, summary, raises)
         join environments e on e.id = f.environment and e.mode = 'live'
         join tenants t on t.id = e.tenant_id and f.kind <> all(t.muted_alerts)
         where f.raises or exists (
             select from alerts where environment_id = f.environment and kind = f.kind
                 and account_id is not distinct from f.account and cleared_at is null)
         order by 2, 3, 4
         on conflict (environment_id, kind, account_id) where cleared_at is null
         do update set summary = excluded.summary, seen_at = now()",
        column(found, |_| new_id::<AlertId>()) as _,
        column(found, |finding| finding.environment) as _,
        column(found, |finding| finding.kind.as_str()) as _,
        column(found, |finding| finding.account) as _,
        column(found, |finding| finding.summary.as_str()) as _,
        &column(found, |finding| finding.raises),
    )
    .execute(&mut *db)
    .await?;
    // Nobody hears of the end of what they never heard begin.
    sqlx::query!(
        "update alerts set cleared_at = now(), is_told = not is_told
         where cleared_at is null and seen_at < now() - $1 * interval '1 second'",
        calm.as_secs_f64(),
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Those that were raised or cleared in the last day, and have not been mailed since.
pub async fn untold_across_tenants(db: &mut Connection, most: i64) -> Result<Vec<Alert>> {
    Ok(sqlx::query_as!(
        Alert,
        r#"select id, environment_id as environment, kind as "kind: _", account_id as "provider: _",
                  summary, raised_at, cleared_at
           from alerts where not is_told and coalesce(cleared_at, raised_at) > now() - interval '1 day'
           order by coalesce(cleared_at, raised_at) limit $1"#,
        most,
    )
    .fetch_all(db)
    .await?)
}

pub async fn set_told(db: &mut Connection, scope: Scope, alert: &Alert) -> Result<()> {
    sqlx::query!(
        "update alerts set is_told = cleared_at is not distinct from $3
         where environment_id = $1 and id = $2",
        scope.environment.0,
        alert.id.0,
        alert.cleared_at,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Newest first.
pub async fn list(
    db: &mut Connection,
    scope: Scope,
    paging: Paging<AlertId>,
) -> Result<Page<Alert>> {
    let alerts = sqlx::query_as!(
        Alert,
        r#"select id, environment_id as environment, kind as "kind: _", account_id as "provider: _",
                  summary, raised_at, cleared_at
           from alerts
           where environment_id = $1 and id < coalesce($2, 'ffffffff-ffff-ffff-ffff-ffffffffffff'::uuid)
           order by id desc limit $3"#,
        scope.environment.0,
        paging.after as _,
        paging.rows(),
    )
    .fetch_all(db)
    .await?;
    Ok(paging.page(alerts, |alert| alert.id))
}

/// Each is an account, and whether it was a complaint and not a dead address.
pub async fn add_mishaps_across_tenants(
    db: &mut Connection,
    new: &[(AccountId, bool)],
) -> Result<()> {
    if !new.is_empty() {
        sqlx::query!(
            "insert into mishaps (account_id, is_complaint) select * from unnest($1::uuid[], $2::bool[])",
            column(new, |(account, _)| *account) as _,
            &column(new, |(_, is_complaint)| *is_complaint),
        )
        .execute(db)
        .await?;
    }
    Ok(())
}

#[derive(Debug)]
pub struct Rate {
    pub environment: EnvironmentId,
    pub account: AccountId,
    pub name: String,
    pub is_complaint: bool,
    pub count: i64,
    /// That it has taken.
    pub taken: i64,
}

/// Of the email accounts that have had any mishap since the start of this day.
pub async fn rates_across_tenants(db: &mut Connection, day: Time) -> Result<Vec<Rate>> {
    Ok(sqlx::query_as!(
        Rate,
        r#"select a.environment_id as environment, a.id as account, a.name, m.is_complaint,
                  m.count as "count!",
                  (select coalesce(sum(messages), 0)::bigint from spending
                   where environment_id = a.environment_id and account_id = a.id and day >= $1) as "taken!"
           from (select account_id, is_complaint, count(*) from mishaps where at >= $1 group by 1, 2) m
           join provider_accounts a on a.id = m.account_id and a.channel = 'email'"#,
        day,
    )
    .fetch_all(db)
    .await?)
}

/// By environment, the deliveries that are still unknown after this many rounds of inquiry.
pub async fn unknowns_across_tenants(
    db: &mut Connection,
    rounds: i16,
) -> Result<Vec<(EnvironmentId, i64)>> {
    Ok(sqlx::query!(
        r#"select environment_id, count(*) as "count!" from inquiries i
           where round >= $1 and (
               select status = 'unknown' from deliveries
               where environment_id = i.environment_id and id = i.delivery_id)
           group by 1"#,
        rounds,
    )
    .map(|row| (row.environment_id.into(), row.count))
    .fetch_all(db)
    .await?)
}

pub async fn purge_across_tenants(db: &mut Connection) -> Result<()> {
    sqlx::query!(
        "with mishap as (delete from mishaps where at < now() - interval '2 days')
         delete from alerts where cleared_at < now() - interval '90 days'"
    )
    .execute(db)
    .await?;
    Ok(())
}
