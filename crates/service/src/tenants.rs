//! Making tenants, the operator's limits on them, and their own settings.

use domain::{
    Category, Invalid, Mode, Permission, Span, TenantId, Time, address::Email, input::check_name,
    new_id, time::DAY,
};
pub use ledger::tenants::Limits;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Caller, Error, Page, Result, Service,
    directory::Setup,
    keys::{NewKey, mint},
    vault::{new_token, token_hash},
};

/// For a tenant that the operator makes.
pub const OPERATOR_LIMITS: Limits = Limits { rate: 20_000, backlog: 5_000_000 };
const LONGEST_DUPLICATE_WINDOW: Span = Span(DAY);

#[derive(Serialize)]
pub struct NewTenant {
    pub id: TenantId,
    pub name: String,
    pub live_key: String,
    pub test_key: String,
    /// Where the owner sets a password. It works once, for a week.
    pub owner_link: String,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Settings {
    /// How long an identical request without a key counts as a duplicate.
    pub duplicate_window: Span,
    /// The same at priority 1.
    pub urgent_duplicate_window: Span,
    /// Recipients a second. The operator sets it.
    pub rate_limit: i32,
    /// Queued deliveries. The operator sets it.
    pub backlog_limit: i64,
}

#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SettingsChange {
    pub duplicate_window: Option<Span>,
    pub urgent_duplicate_window: Option<Span>,
}

impl From<&Setup> for Settings {
    fn from(setup: &Setup) -> Self {
        Self {
            duplicate_window: setup.duplicate_window,
            urgent_duplicate_window: setup.urgent_duplicate_window,
            rate_limit: setup.limits.rate,
            backlog_limit: setup.limits.backlog,
        }
    }
}

impl Service {
    pub async fn has_tenants(&self) -> Result<bool> {
        Ok(ledger::tenants::any_exist(&mut *self.db.connection().await?).await?)
    }

    /// For the operator.
    pub async fn create_tenant(
        &self,
        name: &str,
        owner: &Email,
        limits: Limits,
    ) -> Result<NewTenant> {
        check_name("name", name)?;
        let id = new_id();
        let mut tx = self.db.begin().await?;
        ledger::tenants::insert(&mut tx, id, name, limits).await?;
        for category in Category::starters() {
            ledger::categories::insert(&mut tx, id, &category).await?;
        }
        let mut first_key = async |mode| {
            let scope = ledger::tenants::add_environment(&mut tx, id, mode).await?;
            let key = NewKey {
                name: "First key".to_owned(),
                scopes: Permission::ALL.to_vec(),
                expires_at: None,
            };
            mint(&mut tx, scope, key).await.map(|minted| minted.secret)
        };
        let (live_key, test_key) = (first_key(Mode::Live).await?, first_key(Mode::Test).await?);
        let user = ledger::users::add_owner(&mut tx, id, owner.as_str()).await?;
        let token = new_token();
        ledger::users::add_password_link(&mut tx, user, &token_hash(&token), Time::now() + 7 * DAY)
            .await?;
        self.commit_change(tx, id).await?;
        let owner_link = format!("{}/set-password/{token}", self.config.public_url);
        Ok(NewTenant { id, name: name.to_owned(), live_key, test_key, owner_link })
    }

    /// For the operator.
    pub async fn set_limits(
        &self,
        tenant: TenantId,
        rate: Option<i32>,
        backlog: Option<i64>,
    ) -> Result<Limits> {
        let mut tx = self.db.begin().await?;
        let limits = ledger::tenants::set_limits(&mut tx, tenant, rate, backlog).await?;
        let limits = limits.ok_or_else(|| Invalid::new("id", "No tenant has this id."))?;
        self.commit_change(tx, tenant).await?;
        Ok(limits)
    }

    pub fn settings(&self, caller: &Caller) -> Result<Settings> {
        caller.allowed_to(Permission::Settings)?;
        Ok(Settings::from(&*caller.setup))
    }

    pub async fn change_settings(
        &self,
        caller: &Caller,
        change: SettingsChange,
    ) -> Result<Settings> {
        let scope = caller.allowed_for_tenant(Permission::Settings)?;
        let seconds = |field: &str, window: Option<Span>| match window {
            Some(window) if window > LONGEST_DUPLICATE_WINDOW => Err(Error::from(Invalid::new(
                field,
                "Use up to 24h. To rule out duplicates for longer, send a key.",
            ))),
            _ => Ok(window.map(Span::seconds)),
        };
        let usual = seconds("duplicate_window", change.duplicate_window)?;
        let urgent = seconds("urgent_duplicate_window", change.urgent_duplicate_window)?;
        let mut tx = self.db.begin().await?;
        ledger::tenants::set_duplicate_windows(&mut tx, scope, usual, urgent).await?;
        self.commit_change(tx, scope.tenant).await?;
        Ok(Settings::from(&*self.setup(scope.environment).await?))
    }

    pub fn categories(&self, caller: &Caller) -> Result<Page<Category>> {
        caller.allowed_to(Permission::Categories)?;
        Ok(Page::whole(caller.setup.categories.clone()))
    }
}
