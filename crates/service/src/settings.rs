//! A tenant's own settings, and its logo.

use std::collections::BTreeMap;

use domain::{
    Channel, Invalid, Money, Permission, Span, TenantId,
    address::Region,
    alert::AlertKind,
    caps::FrequencyCap,
    input::{check_name, present},
    recipient::zone_named,
    routing::Strategy,
    tenant::Colour,
    time::DAY,
};
pub use ledger::tenants::Settings;
use serde::{Deserialize, Serialize};
use serde_json::json;
use url::Url;
use utoipa::ToSchema;

use crate::{Caller, Error, Result, Service, directory::Setup};

const MOST_ORIGINS: usize = 50;
pub const LARGEST_LOGO: usize = 256 * 1024;

#[derive(Debug, Serialize, ToSchema)]
pub struct SettingsAndLimits {
    #[serde(flatten)]
    pub settings: Settings,
    pub logo_url: Option<String>,
    /// Recipients a second. The operator sets it.
    pub rate_limit: i32,
    /// Queued deliveries. The operator sets it.
    pub backlog_limit: i64,
}

/// A field that is left out stays. `null` turns off a cap, the region, the countries, the budget or a
/// term of retention.
#[derive(Debug, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields, default)]
pub struct SettingsChange {
    pub name: Option<String>,
    pub colour: Option<Colour>,
    #[serde(deserialize_with = "present")]
    pub region: Option<Option<Region>>,
    pub time_zone: Option<String>,
    #[serde(deserialize_with = "present")]
    pub frequency_cap: Option<Option<FrequencyCap>>,
    #[serde(deserialize_with = "present")]
    pub promotional_daily_cap: Option<Option<i32>>,
    pub duplicate_window: Option<Span>,
    pub urgent_duplicate_window: Option<Span>,
    /// Merged channel by channel.
    pub routing: BTreeMap<Channel, Strategy>,
    #[serde(deserialize_with = "present")]
    pub sms_countries: Option<Option<Vec<Region>>>,
    #[serde(deserialize_with = "present")]
    pub monthly_budget: Option<Option<Money>>,
    /// Replaces the list.
    pub muted_alerts: Option<Vec<AlertKind>>,
    /// Replaces the list.
    pub inbox_origins: Option<Vec<String>>,
    #[serde(deserialize_with = "present")]
    pub keep_content_days: Option<Option<i32>>,
    #[serde(deserialize_with = "present")]
    pub keep_history_days: Option<Option<i32>>,
}

/// As a browser spells them.
fn origins(typed: Vec<String>) -> Result<Vec<String>, Invalid> {
    if typed.len() > MOST_ORIGINS {
        return Err(Invalid::new("inbox_origins", "Name up to 50."));
    }
    let origin = |(index, text): (usize, &String)| {
        let is_bare = |url: &Url| {
            ["http", "https"].contains(&url.scheme())
                && url.path() == "/"
                && !text.contains(['*', '?', '#', '@'])
        };
        let refusal = Invalid::new(
            format!("inbox_origins[{index}]"),
            "Use a scheme and a host, without a path, such as https://app.example.com.",
        );
        Url::parse(text)
            .ok()
            .filter(is_bare)
            .map(|url| url.origin().ascii_serialization())
            .ok_or(refusal)
    };
    typed.iter().enumerate().map(origin).collect()
}

impl SettingsChange {
    fn applied_to(self, was: Settings) -> Result<Settings, Invalid> {
        let mut now = Settings {
            name: self.name.unwrap_or(was.name),
            colour: self.colour.unwrap_or(was.colour),
            region: self.region.unwrap_or(was.region),
            time_zone: self.time_zone.unwrap_or(was.time_zone),
            frequency_cap: self.frequency_cap.unwrap_or(was.frequency_cap),
            promotional_daily_cap: self.promotional_daily_cap.unwrap_or(was.promotional_daily_cap),
            duplicate_window: self.duplicate_window.unwrap_or(was.duplicate_window),
            urgent_duplicate_window: self
                .urgent_duplicate_window
                .unwrap_or(was.urgent_duplicate_window),
            routing: was.routing.into_iter().chain(self.routing).collect(),
            sms_countries: self.sms_countries.unwrap_or(was.sms_countries),
            monthly_budget: self.monthly_budget.unwrap_or(was.monthly_budget),
            muted_alerts: self.muted_alerts.unwrap_or(was.muted_alerts),
            inbox_origins: self.inbox_origins.map_or(Ok(was.inbox_origins), origins)?,
            keep_content_days: self.keep_content_days.unwrap_or(was.keep_content_days),
            keep_history_days: self.keep_history_days.unwrap_or(was.keep_history_days),
        };
        for (field, days) in [
            ("keep_content_days", now.keep_content_days),
            ("keep_history_days", now.keep_history_days),
        ] {
            if days.is_some_and(|days| !(1..=3650).contains(&days)) {
                return Err(Invalid::new(field, "Use from 1 to 3650 days."));
            }
        }
        now.muted_alerts.sort();
        now.muted_alerts.dedup();
        if let Some(countries) = &mut now.sms_countries {
            countries.sort();
            countries.dedup();
        }
        check_name("name", &now.name)?;
        zone_named("time_zone", &now.time_zone)?;
        now.caps().validate()?;
        let windows = [
            ("duplicate_window", now.duplicate_window),
            ("urgent_duplicate_window", now.urgent_duplicate_window),
        ];
        match windows.into_iter().find(|(_, window)| window.0 > DAY) {
            Some((field, _)) => Err(Invalid::new(
                field,
                "Use up to 24h. To rule out duplicates for longer, send a key.",
            )),
            None => Ok(now),
        }
    }
}

impl From<&Setup> for SettingsAndLimits {
    fn from(setup: &Setup) -> Self {
        Self {
            settings: setup.settings.clone(),
            logo_url: setup.logo_url.clone(),
            rate_limit: setup.limits.rate,
            backlog_limit: setup.limits.backlog,
        }
    }
}

/// The fields that differ, with their new values, for the audit log.
pub(crate) fn differences(before: impl Serialize, after: impl Serialize) -> String {
    let (before, after) = (json!(before), json!(after));
    let changed =
        after.as_object().into_iter().flatten().filter(|(name, value)| before[name] != **value);
    let changed: Vec<_> = changed.map(|(name, value)| format!("{name} to {value}")).collect();
    if changed.is_empty() { "nothing".to_owned() } else { changed.join(", ") }
}

/// Not SVG: it can hold scripts, and most mail clients do not show it.
fn image_type(image: &[u8]) -> Option<&'static str> {
    match image {
        [0x89, b'P', b'N', b'G', ..] => Some("image/png"),
        [0xff, 0xd8, 0xff, ..] => Some("image/jpeg"),
        [b'G', b'I', b'F', b'8', ..] => Some("image/gif"),
        _ => None,
    }
}

impl Service {
    pub fn settings(&self, caller: &Caller) -> Result<SettingsAndLimits> {
        caller.allowed_to_see(Permission::Settings)?;
        Ok((&*caller.setup).into())
    }

    pub async fn change_settings(
        &self,
        caller: &Caller,
        change: SettingsChange,
    ) -> Result<SettingsAndLimits> {
        let scope = caller.allowed_for_tenant(Permission::Settings)?;
        let mut tx = self.db.begin().await?;
        ledger::tenants::lock(&mut tx, scope).await?;
        let stored =
            ledger::tenants::environments_across_tenants(&mut tx, &[scope.environment]).await?;
        let before = stored.into_iter().next().ok_or(Error::NotFound("tenant"))?.settings;
        let after = change.applied_to(before.clone())?;
        ledger::tenants::save_settings(&mut tx, scope, &after).await?;
        caller
            .audit_tenant(&mut tx, &format!("Changed settings: {}", differences(before, after)))
            .await?;
        self.commit_change(tx, scope.tenant).await?;
        Ok((&*self.setup(scope.environment).await?).into())
    }

    pub async fn set_logo(
        &self,
        caller: &Caller,
        logo: Option<&[u8]>,
    ) -> Result<SettingsAndLimits> {
        let scope = caller.allowed_for_tenant(Permission::Settings)?;
        if logo.is_some_and(|logo| logo.len() > LARGEST_LOGO || image_type(logo).is_none()) {
            return Err(Invalid::new("logo", "Use a PNG, JPEG or GIF of up to 256 KB.").into());
        }
        let mut tx = self.db.begin().await?;
        ledger::tenants::save_logo(&mut tx, scope, logo).await?;
        caller
            .audit_tenant(&mut tx, if logo.is_some() { "Set the logo" } else { "Removed the logo" })
            .await?;
        self.commit_change(tx, scope.tenant).await?;
        Ok((&*self.setup(scope.environment).await?).into())
    }

    /// With its media type. Anyone may see it.
    pub async fn logo(&self, tenant: TenantId) -> Result<(&'static str, Vec<u8>)> {
        let logo =
            ledger::tenants::logo_across_tenants(&mut *self.db.connection().await?, tenant).await?;
        logo.and_then(|logo| Some((image_type(&logo)?, logo))).ok_or(Error::NotFound("logo"))
    }
}
