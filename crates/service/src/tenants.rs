//! Making tenants, and the operator's limits on them.

use domain::{
    Category, Invalid, Mode, Permission, Role, TenantId, address::Email, input::check_name, new_id,
};
pub use ledger::tenants::{Limits, Progress};
use ledger::{Connection, Db, Scope};
use serde::Serialize;

use crate::{
    Caller, Result, Service,
    keys::{NewKey, mint},
};

/// For a tenant that the operator makes.
pub const OPERATOR_LIMITS: Limits = Limits { rate: 20_000, backlog: 5_000_000 };
pub(crate) const SIGN_UP_LIMITS: Limits = Limits { rate: 100, backlog: 100_000 };
pub(crate) const OPERATOR: &str = "The operator";

#[derive(Serialize)]
pub struct NewTenant {
    pub id: TenantId,
    pub name: String,
    pub live_key: String,
    pub test_key: String,
    /// Where the owner sets a password. It works once, for a week.
    pub owner_link: String,
}

/// Creates a tenant, and returns its live and its test environment.
pub(crate) async fn found(
    db: &mut Connection,
    name: &str,
    limits: Limits,
    by: &str,
) -> Result<[Scope; 2]> {
    let id = new_id();
    ledger::tenants::insert(db, id, name, limits).await?;
    for category in Category::starters() {
        ledger::categories::save(db, id, &category).await?;
    }
    ledger::audit::add(db, id, None, by, &format!("Created “{name}”")).await?;
    let live = ledger::tenants::add_environment(db, id, Mode::Live).await?;
    Ok([live, ledger::tenants::add_environment(db, id, Mode::Test).await?])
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
        let mut tx = self.db.begin().await?;
        let [live, test] = found(&mut tx, name, limits, OPERATOR).await?;
        let key = || NewKey {
            name: "First key".to_owned(),
            scopes: Permission::ALL.to_vec(),
            expires_at: None,
        };
        let live_key = mint(&mut tx, live, key()).await?.secret;
        let test_key = mint(&mut tx, test, key()).await?.secret;
        let (id, user) =
            (live.tenant, ledger::users::find_or_create(&mut tx, owner.as_str()).await?);
        ledger::members::add(&mut tx, id, user.id, Role::Owner).await?;
        let owner_link = self.password_link(&mut tx, &user.email).await?;
        Db::commit(tx).await?;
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
        let action =
            format!("Set the limits to {} a second and {} queued", limits.rate, limits.backlog);
        ledger::audit::add(&mut tx, tenant, None, OPERATOR, &action).await?;
        self.commit_change(tx, tenant).await?;
        Ok(limits)
    }

    pub async fn progress(&self, caller: &Caller) -> Result<Progress> {
        let (scope, ..) = caller.as_member()?;
        Ok(ledger::tenants::progress(&mut *self.db.connection().await?, scope).await?)
    }
}
