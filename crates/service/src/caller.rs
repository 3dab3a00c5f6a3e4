//! Who is asking, and what they may do.

use std::sync::Arc;

use domain::{Mode, Permission, RequestId, Time};
use ledger::Scope;

use crate::{Error, Result, Service, directory::Setup, vault::token_hash};

/// Made only from a verified credential.
#[derive(Clone)]
pub struct Caller {
    pub(crate) setup: Arc<Setup>,
    pub(crate) permissions: Vec<Permission>,
    pub(crate) request: RequestId,
}

impl Caller {
    /// The only way from a caller to the scope that queries need.
    pub(crate) fn allowed_to(&self, permission: Permission) -> Result<Scope> {
        if !self.permissions.contains(&permission) {
            let detail = format!("This key lacks the scope \"{permission}\". Use one that has it.");
            return Err(Error::Forbidden(detail));
        }
        Ok(self.setup.scope)
    }

    /// For what both environments share, so that a test key cannot change live behaviour.
    pub(crate) fn allowed_for_tenant(&self, permission: Permission) -> Result<Scope> {
        let scope = self.allowed_to(permission)?;
        if scope.mode == Mode::Test {
            return Err(Error::Forbidden("This also changes live. Use a live key.".to_owned()));
        }
        Ok(scope)
    }
}

impl Service {
    pub async fn authenticate(&self, secret: &str, request: RequestId) -> Result<Caller> {
        let grant = self.grant(token_hash(secret)).await?.ok_or(Error::Unauthenticated)?;
        if grant.expires_at.is_some_and(|expiry| expiry <= Time::now()) {
            return Err(Error::Unauthenticated);
        }
        let setup = self.setup(grant.environment).await?;
        Ok(Caller { setup, permissions: grant.scopes.clone(), request })
    }
}
