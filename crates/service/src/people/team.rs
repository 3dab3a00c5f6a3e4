//! A tenant's members, its invitations and its audit log.

use domain::{AuditId, Invalid, LinkId, Permission, Role, UserId, member::Purpose, time::DAY};
use ledger::{Db, Scope, links, members};

use super::{
    AuditEntry, Link, Member,
    links::{new_link, read_email},
    throttle,
};
use crate::{Caller, Error, Page, Paging, Result, Service, caller::beyond};

/// A live key with the scope `team` counts as an admin.
fn acting(caller: &Caller) -> Result<(Scope, Option<UserId>, Role)> {
    match caller.as_member() {
        Ok((scope, user, role)) => Ok((scope, Some(user), role)),
        Err(_) => Ok((caller.allowed_for_tenant(Permission::Team)?, None, Role::Admin)),
    }
}

fn managing(caller: &Caller, other: Role) -> Result<Scope> {
    let (scope, _, role) = acting(caller)?;
    role.manages(other).then_some(scope).ok_or_else(|| beyond(role))
}

impl Service {
    /// The members, and the invitations that are still open.
    pub async fn team(&self, caller: &Caller) -> Result<(Vec<Member>, Vec<Link>)> {
        let (scope, ..) = acting(caller)?;
        let db = &mut *self.db.connection().await?;
        Ok((members::list(db, scope).await?, links::invitations(db, scope).await?))
    }

    /// The link goes only to the address, so that the inviter cannot take an account in its name.
    /// Says whether it could be mailed.
    pub async fn invite(&self, caller: &Caller, email: &str, role: Role) -> Result<bool> {
        let scope = managing(caller, role)?;
        let email = read_email(email)?;
        let (members, _) = self.team(caller).await?;
        if members.iter().any(|member| member.email.eq_ignore_ascii_case(email.as_str())) {
            return Err(Invalid::new("email", "They are already in the team.").into());
        }
        let (_, invited_by, _) = acting(caller)?;
        let inviter = invited_by.map_or(scope.tenant.to_string(), |user| user.to_string());
        self.throttle(throttle::INVITATIONS, &inviter).await?;
        let link = Link {
            tenant: Some(scope.tenant),
            tenant_name: Some(caller.setup.settings.name.clone()),
            role: Some(role),
            invited_by,
            ..new_link(Purpose::Invitation, email.as_str(), 7 * DAY)
        };
        let mut tx = self.db.begin().await?;
        let url = self.store_link(&mut tx, &link).await?;
        caller.audit_tenant(&mut tx, &format!("Invited {email} as {role}")).await?;
        Db::commit(tx).await?;
        Ok(self.mail_link(&link, &url).await)
    }

    pub async fn withdraw_invitation(&self, caller: &Caller, id: LinkId) -> Result<()> {
        let (_, invitations) = self.team(caller).await?;
        let link =
            invitations.iter().find(|link| link.id == id).ok_or(Error::NotFound("invitation"))?;
        managing(caller, link.role.unwrap_or(Role::Owner))?;
        let mut tx = self.db.begin().await?;
        links::use_up(&mut tx, id).await?;
        caller.audit_tenant(&mut tx, &format!("Withdrew the invitation to {}", link.email)).await?;
        Ok(Db::commit(tx).await?)
    }

    /// Gives a member another role or, with none, removes them. Anyone may leave.
    pub async fn set_role(&self, caller: &Caller, user: UserId, role: Option<Role>) -> Result<()> {
        let (scope, me, _) = acting(caller)?;
        let mut tx = self.db.begin().await?;
        // Or two owners could each remove the other.
        ledger::tenants::lock(&mut tx, scope).await?;
        let team = members::list(&mut tx, scope).await?;
        let member =
            team.iter().find(|member| member.id == user).ok_or(Error::NotFound("member"))?;
        if Some(user) != me || role.is_some() {
            managing(caller, member.role.min(role.unwrap_or(Role::Viewer)))?;
        }
        let has_other_owner =
            team.iter().any(|other| other.role == Role::Owner && other.id != user);
        if !has_other_owner && role != Some(Role::Owner) {
            let detail = "A team needs an owner. Make someone else one first.";
            return Err(Error::conflict("last_owner", detail));
        }
        let action = match role {
            Some(role) => {
                members::set_role(&mut tx, scope, user, role).await?;
                format!("Changed {} from {} to {role}", member.email, member.role)
            }
            None => {
                members::remove(&mut tx, scope, user).await?;
                format!("Removed {} from the team", member.email)
            }
        };
        caller.audit_tenant(&mut tx, &action).await?;
        Ok(Db::commit(tx).await?)
    }

    pub async fn audit_log(
        &self,
        caller: &Caller,
        paging: Paging<AuditId>,
    ) -> Result<Page<AuditEntry>> {
        let scope = managing(caller, Role::Viewer)?;
        Ok(ledger::audit::list(&mut *self.db.connection().await?, scope, paging).await?)
    }
}
