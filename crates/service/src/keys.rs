//! Making, listing, rolling and revoking API keys.

use std::{
    collections::{HashMap, HashSet},
    time::Instant,
};

use domain::{
    Invalid, KeyId, Permission, Span, Time,
    input::check_name,
    new_id,
    time::{DAY, MINUTE},
};
pub use ledger::keys::ApiKey;
use ledger::{Connection, Db, Scope};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Caller, Error, Page, Paging, Result, Service,
    vault::{new_token, token_hash},
};

#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewKey {
    pub name: String,
    pub scopes: Vec<Permission>,
    pub expires_at: Option<Time>,
}

#[derive(Serialize, ToSchema)]
pub struct MintedKey {
    /// Shown this once.
    pub secret: String,
    #[serde(flatten)]
    pub key: ApiKey,
}

#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Roll {
    /// How long the old one goes on working, up to 30 days.
    pub overlap: Span,
}

impl Roll {
    pub(crate) fn end(&self) -> Result<Time, Invalid> {
        let end = (self.overlap.0 <= 30 * DAY).then(|| Time::now() + self.overlap.0);
        end.ok_or(Invalid::new("overlap", "Use up to 30d."))
    }
}

/// The keys that this process has seen, so that each costs one write a minute.
#[derive(Default)]
pub(crate) struct Uses {
    unstored: Mutex<HashSet<KeyId>>,
    stored_at: Mutex<HashMap<KeyId, Instant>>,
}

impl Uses {
    pub fn note(&self, key: KeyId) {
        self.unstored.lock().insert(key);
    }

    fn take_due(&self) -> Vec<KeyId> {
        let mut stored_at = self.stored_at.lock();
        stored_at.retain(|_, at| at.elapsed() < MINUTE);
        let due: Vec<_> =
            self.unstored.lock().extract_if(|key| !stored_at.contains_key(key)).collect();
        stored_at.extend(due.iter().map(|&key| (key, Instant::now())));
        due
    }
}

/// Nobody can make or obtain a key that does more than they can.
fn within_own(caller: &Caller, scopes: &[Permission]) -> Result<()> {
    scopes.iter().try_for_each(|&permission| caller.allowed_even_if_suspended(permission).map(drop))
}

pub(crate) async fn mint(db: &mut Connection, scope: Scope, new: NewKey) -> Result<MintedKey> {
    let secret = format!("tdg_{}_{}", scope.mode, new_token());
    let key = ApiKey {
        id: new_id(),
        name: new.name,
        hint: secret[secret.len() - 4..].to_owned(),
        scopes: Permission::ALL
            .iter()
            .copied()
            .filter(|scope| new.scopes.contains(scope))
            .collect(),
        created_at: Time::now(),
        last_used_at: None,
        expires_at: new.expires_at,
        revoked_at: None,
    };
    ledger::keys::insert(db, scope, &key, &token_hash(&secret)).await?;
    Ok(MintedKey { secret, key })
}

impl Service {
    pub async fn create_key(&self, caller: &Caller, new: NewKey) -> Result<MintedKey> {
        let scope = caller.allowed_to(Permission::Keys)?;
        check_name("name", &new.name)?;
        if new.scopes.is_empty() {
            return Err(Invalid::new("scopes", "Give the key at least one scope.").into());
        }
        if new.expires_at.is_some_and(|expiry| expiry <= Time::now()) {
            return Err(Invalid::new("expires_at", "Use a time in the future.").into());
        }
        within_own(caller, &new.scopes)?;
        let mut tx = self.db.begin().await?;
        let minted = mint(&mut tx, scope, new).await?;
        let scopes: Vec<_> = minted.key.scopes.iter().map(|scope| scope.as_str()).collect();
        let action = format!("Created the API key “{}” ({})", minted.key.name, scopes.join(", "));
        caller.audit(&mut tx, &action).await?;
        Db::commit(tx).await?;
        Ok(minted)
    }

    /// Makes a key just like the old one, which stops working after the overlap.
    pub async fn roll_key(&self, caller: &Caller, id: KeyId, roll: Roll) -> Result<MintedKey> {
        let scope = caller.allowed_to(Permission::Keys)?;
        let end = roll.end()?;
        let mut tx = self.db.begin().await?;
        let old = ledger::keys::end(&mut tx, scope, id, Some(end)).await?;
        let old = old.ok_or(Error::NotFound("key"))?;
        within_own(caller, &old.scopes)?;
        if !old.works() {
            let detail = "This key no longer works. Create a new one.";
            return Err(Error::conflict("key_ended", detail));
        }
        let action =
            format!("Rolled the API key “{}”, with an overlap of {}", old.name, roll.overlap);
        caller.audit(&mut tx, &action).await?;
        let new = NewKey { name: old.name, scopes: old.scopes, expires_at: old.expires_at };
        let minted = mint(&mut tx, scope, new).await?;
        self.commit_change(tx, scope.tenant).await?;
        Ok(minted)
    }

    pub async fn store_key_uses(&self) -> Result<()> {
        let due = self.key_uses.take_due();
        if !due.is_empty() {
            ledger::keys::note_use_across_tenants(&mut *self.db.connection().await?, &due).await?;
        }
        Ok(())
    }

    pub async fn keys(&self, caller: &Caller, paging: Paging<KeyId>) -> Result<Page<ApiKey>> {
        let scope = caller.allowed_to_see(Permission::Keys)?;
        Ok(ledger::keys::list(&mut *self.db.connection().await?, scope, paging).await?)
    }

    pub async fn revoke_key(&self, caller: &Caller, id: KeyId) -> Result<ApiKey> {
        let scope = caller.allowed_to(Permission::Keys)?;
        let mut tx = self.db.begin().await?;
        let key =
            ledger::keys::end(&mut tx, scope, id, None).await?.ok_or(Error::NotFound("key"))?;
        caller.audit(&mut tx, &format!("Revoked the API key “{}”", key.name)).await?;
        self.commit_change(tx, scope.tenant).await?;
        Ok(ApiKey { revoked_at: key.revoked_at.or(Some(Time::now())), ..key })
    }
}
