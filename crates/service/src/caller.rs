//! Who is asking, and what they may do.

use std::sync::Arc;

use domain::{Mode, Permission, RequestId, Role, TenantId, Time, UserId};
use ledger::{Connection, Scope, keys::Grant};

use crate::{Error, Result, Service, directory::Setup, people::SignedIn, vault::token_hash};

/// Made only from a verified credential.
#[derive(Clone)]
pub struct Caller {
    pub(crate) setup: Arc<Setup>,
    pub(crate) request: RequestId,
    actor: Actor,
}

#[derive(Clone)]
enum Actor {
    Key(Arc<Grant>),
    Member {
        user: UserId,
        email: String,
        role: Role,
    },
    /// The service itself, to answer a recipient.
    Itself,
}

impl Caller {
    pub(crate) fn itself(setup: Arc<Setup>) -> Self {
        Self { setup, request: domain::new_id(), actor: Actor::Itself }
    }

    pub fn may(&self, permission: Permission) -> bool {
        match &self.actor {
            Actor::Key(key) => key.scopes.contains(&permission),
            Actor::Member { role, .. } => role.permissions().contains(&permission),
            Actor::Itself => permission == Permission::Send,
        }
    }

    pub fn allowed_to(&self, permission: Permission) -> Result<Scope> {
        if permission == Permission::Send {
            self.check_not_suspended()?;
        }
        self.allowed_even_if_suspended(permission)
    }

    /// For what takes a permission but sends nothing.
    pub(crate) fn allowed_even_if_suspended(&self, permission: Permission) -> Result<Scope> {
        match &self.actor {
            _ if self.may(permission) => Ok(self.setup.scope),
            Actor::Key(_) | Actor::Itself => Err(Error::Forbidden(format!(
                "This key lacks the scope \"{permission}\". Use one that has it."
            ))),
            Actor::Member { role, .. } => Err(beyond(*role)),
        }
    }

    /// A suspension stops only sending, so that opt-outs and erasures are still heard.
    pub(crate) fn check_not_suspended(&self) -> Result<()> {
        let detail = "The operator has suspended this organisation's sending. Contact them.";
        if self.setup.is_suspended { Err(Error::Forbidden(detail.to_owned())) } else { Ok(()) }
    }

    /// A key reads what it may change. A member reads everything.
    pub(crate) fn allowed_to_see(&self, permission: Permission) -> Result<Scope> {
        match self.actor {
            Actor::Key(_) | Actor::Itself => self.allowed_to(permission),
            Actor::Member { .. } => Ok(self.setup.scope),
        }
    }

    /// For what both environments share, so that a test key cannot change live behaviour.
    pub(crate) fn allowed_for_tenant(&self, permission: Permission) -> Result<Scope> {
        let scope = self.allowed_to(permission)?;
        if scope.mode == Mode::Test && matches!(self.actor, Actor::Key(_)) {
            return Err(Error::Forbidden("This also changes live. Use a live key.".to_owned()));
        }
        Ok(scope)
    }

    pub(crate) fn as_member(&self) -> Result<(Scope, UserId, Role)> {
        match self.actor {
            Actor::Member { user, role, .. } => Ok((self.setup.scope, user, role)),
            Actor::Key(_) | Actor::Itself => {
                Err(Error::Forbidden("Sign in to the dashboard for this.".to_owned()))
            }
        }
    }

    pub(crate) fn name(&self) -> String {
        match &self.actor {
            Actor::Key(key) => format!("API key “{}”", key.name),
            Actor::Member { email, .. } => email.clone(),
            Actor::Itself => "Tidings".to_owned(),
        }
    }

    /// Adds to the audit log, in the transaction that makes the change.
    pub(crate) async fn audit(&self, db: &mut Connection, action: &str) -> Result<()> {
        let Scope { tenant, mode, .. } = self.setup.scope;
        Ok(ledger::audit::add(db, tenant, Some(mode), &self.name(), action).await?)
    }

    /// Likewise, for a change that is not one environment's.
    pub(crate) async fn audit_tenant(&self, db: &mut Connection, action: &str) -> Result<()> {
        Ok(ledger::audit::add(db, self.setup.scope.tenant, None, &self.name(), action).await?)
    }
}

pub(crate) fn beyond(role: Role) -> Error {
    Error::Forbidden(format!("Your role here is {role}, which cannot do this. Ask an owner."))
}

impl Service {
    pub async fn authenticate(&self, secret: &str, request: RequestId) -> Result<Caller> {
        let grant = self.grant(token_hash(secret)).await?.ok_or(Error::Unauthenticated)?;
        if grant.expires_at.is_some_and(|expiry| expiry <= Time::now()) {
            return Err(Error::Unauthenticated);
        }
        self.key_uses.note(grant.id);
        let setup = self.setup(grant.environment).await?;
        Ok(Caller { setup, request, actor: Actor::Key(grant) })
    }

    /// A tenant that they do not belong to is not found.
    pub async fn enter(
        &self,
        person: &SignedIn,
        tenant: TenantId,
        mode: Mode,
        request: RequestId,
    ) -> Result<Caller> {
        let membership = person.membership(tenant).ok_or(Error::NotFound("page"))?;
        let environment = if mode == Mode::Live { membership.live } else { membership.test };
        let actor =
            Actor::Member { user: person.user, email: person.email.clone(), role: membership.role };
        // They may have just changed something through another server.
        Ok(Caller { setup: self.newest_setup(environment).await?, request, actor })
    }
}
