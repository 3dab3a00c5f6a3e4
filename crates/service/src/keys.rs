//! Making, listing and revoking API keys.

use domain::{Invalid, KeyId, Permission, Time, input::check_name, new_id};
pub use ledger::keys::ApiKey;
use ledger::{Connection, Scope};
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
        // Nobody can make a key that does more than they can.
        for &permission in &new.scopes {
            caller.allowed_to(permission)?;
        }
        mint(&mut *self.db.connection().await?, scope, new).await
    }

    pub async fn keys(&self, caller: &Caller, paging: Paging<KeyId>) -> Result<Page<ApiKey>> {
        let scope = caller.allowed_to(Permission::Keys)?;
        Ok(ledger::keys::list(&mut *self.db.connection().await?, scope, paging).await?)
    }

    pub async fn revoke_key(&self, caller: &Caller, id: KeyId) -> Result<ApiKey> {
        let scope = caller.allowed_to(Permission::Keys)?;
        let mut tx = self.db.begin().await?;
        let key = ledger::keys::revoke(&mut tx, scope, id).await?.ok_or(Error::NotFound("key"))?;
        self.commit_change(tx, scope.tenant).await?;
        Ok(key)
    }
}
