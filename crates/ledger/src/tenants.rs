//! Tenants, their environments, and the revisions that tell caches when to reload.

use std::collections::BTreeMap;

use domain::{
    Channel, EnvironmentId, Mode, Money, Span, TenantId,
    address::Region,
    alert::AlertKind,
    caps::{Caps, FrequencyCap},
    routing::Strategy,
    tenant::Colour,
};
use serde::Serialize;
use sqlx::types::Json;
use utoipa::ToSchema;

use crate::{Connection, Result, Scope, column};

/// What the operator allows a tenant, in each of its environments.
#[derive(Debug, Clone, Copy)]
pub struct Limits {
    /// Recipients a second.
    pub rate: i32,
    /// Queued deliveries.
    pub backlog: i64,
}

/// What a tenant sets for both its environments.
#[derive(Debug, Clone, PartialEq, Serialize, ToSchema)]
pub struct Settings {
    /// Recipients see it in the preference center.
    pub name: String,
    pub colour: Colour,
    /// Where phone numbers without a country code are.
    pub region: Option<Region>,
    /// For recipients who have none of their own.
    pub time_zone: String,
    /// The most notifications for one person in a window. Priority 1 does not count.
    pub frequency_cap: Option<FrequencyCap>,
    /// The most promotional notifications for one person in one of their days.
    pub promotional_daily_cap: Option<i32>,
    /// How long an identical request without a key counts as a duplicate.
    pub duplicate_window: Span,
    /// The same at priority 1.
    pub urgent_duplicate_window: Span,
    /// How each channel chooses among its accounts. One that is left out goes by `order`.
    pub routing: BTreeMap<Channel, Strategy>,
    /// The only countries that SMS goes to. Null allows all.
    pub sms_countries: Option<Vec<Region>>,
    /// Once a UTC month has cost this much, only priority 1 goes by accounts that charge.
    pub monthly_budget: Option<Money>,
    /// The kinds of alert that are not raised.
    pub muted_alerts: Vec<AlertKind>,
    /// The sites whose pages may open an inbox, such as `https://app.example.com`.
    pub inbox_origins: Vec<String>,
    /// After this many days, a notification's content and data are removed. Null keeps them.
    pub keep_content_days: Option<i32>,
    /// After this many days, its deliveries and its key go too. Null keeps them.
    pub keep_history_days: Option<i32>,
}

impl Settings {
    pub fn caps(&self) -> Caps {
        Caps { frequency: self.frequency_cap, promotional_per_day: self.promotional_daily_cap }
    }
}

#[derive(Debug)]
pub struct Environment {
    pub scope: Scope,
    pub revision: i64,
    pub limits: Limits,
    pub is_suspended: bool,
    pub settings: Settings,
    pub logo_hash: Option<String>,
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

/// Makes changes to a tenant's settings, categories, webhooks and team take turns.
pub async fn lock(db: &mut Connection, scope: Scope) -> Result<()> {
    sqlx::query!("select from tenants where id = $1 for no key update", scope.tenant.0)
        .execute(db)
        .await?;
    Ok(())
}

pub async fn save_settings(db: &mut Connection, scope: Scope, settings: &Settings) -> Result<()> {
    sqlx::query!(
        "update tenants set name = $2, colour = $3, region = $4, time_zone = $5, cap_count = $6,
             cap_window_seconds = $7, promotional_daily_cap = $8, duplicate_window_seconds = $9,
             urgent_duplicate_window_seconds = $10, routing = $11, sms_countries = $12,
             monthly_budget = $13, muted_alerts = $14, inbox_origins = $15, keep_content_days = $16,
             keep_history_days = $17
         where id = $1",
        scope.tenant.0,
        settings.name,
        settings.colour.to_string(),
        settings.region.map(|region| region.to_string()),
        settings.time_zone,
        settings.frequency_cap.map(|cap| cap.count),
        settings.frequency_cap.map(|cap| cap.window.seconds()),
        settings.promotional_daily_cap,
        settings.duplicate_window.seconds(),
        settings.urgent_duplicate_window.seconds(),
        Json(&settings.routing) as _,
        settings.sms_countries.as_ref().map(|all| column(all, Region::to_string)) as _,
        settings.monthly_budget as _,
        column(&settings.muted_alerts, |kind| kind.as_str()) as _,
        &settings.inbox_origins,
        settings.keep_content_days,
        settings.keep_history_days,
    )
    .execute(db)
    .await?;
    Ok(())
}

pub async fn save_logo(db: &mut Connection, scope: Scope, logo: Option<&[u8]>) -> Result<()> {
    sqlx::query!("update tenants set logo = $2 where id = $1", scope.tenant.0, logo)
        .execute(db)
        .await?;
    Ok(())
}

/// A logo is public.
pub async fn logo_across_tenants(db: &mut Connection, tenant: TenantId) -> Result<Option<Vec<u8>>> {
    let logo = sqlx::query_scalar!("select logo from tenants where id = $1", tenant.0);
    Ok(logo.fetch_optional(db).await?.flatten())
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
    Ok(sqlx::query!(
        r#"select e.id, e.tenant_id, e.mode, e.revision, t.rate_limit, t.backlog_limit, t.name,
                t.colour, t.logo_hash, t.region, t.time_zone, t.cap_count, t.cap_window_seconds,
                t.promotional_daily_cap, t.duplicate_window_seconds,
                t.urgent_duplicate_window_seconds, t.sms_countries, t.monthly_budget,
                t.muted_alerts, t.inbox_origins, t.suspended, t.keep_content_days, t.keep_history_days,
                t.routing as "routing: Json<BTreeMap<Channel, Strategy>>"
         from environments e join tenants t on t.id = e.tenant_id
         where e.id = any($1)"#,
        ids as _,
    )
    .map(|row| Environment {
        scope: Scope { tenant: row.tenant_id.into(), environment: row.id.into(), mode: row.mode },
        revision: row.revision,
        limits: Limits { rate: row.rate_limit, backlog: row.backlog_limit },
        is_suspended: row.suspended,
        logo_hash: row.logo_hash,
        settings: Settings {
            name: row.name,
            colour: row.colour.and_then(|text| text.parse().ok()).unwrap_or_default(),
            region: row.region.and_then(|text| text.parse().ok()),
            time_zone: row.time_zone,
            frequency_cap: (row.cap_count.zip(row.cap_window_seconds.map(Span::from_seconds)))
                .map(|(count, window)| FrequencyCap { count, window }),
            promotional_daily_cap: row.promotional_daily_cap,
            duplicate_window: Span::from_seconds(row.duplicate_window_seconds),
            urgent_duplicate_window: Span::from_seconds(row.urgent_duplicate_window_seconds),
            routing: row.routing.0,
            sms_countries: row
                .sms_countries
                .map(|all| all.iter().flat_map(|code| code.parse()).collect()),
            monthly_budget: row.monthly_budget.map(Money),
            muted_alerts: row.muted_alerts.iter().flat_map(|kind| kind.parse()).collect(),
            inbox_origins: row.inbox_origins,
            keep_content_days: row.keep_content_days,
            keep_history_days: row.keep_history_days,
        },
    })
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
