//! The people who use the dashboard: signing in, passwords, and their signed-in browsers.
//!
//! No answer from here, and no delay in answering, says whether an address has an account.

mod links;
mod mail;
mod passwords;
mod team;
mod throttle;
mod totp;

use std::{net::IpAddr, time::Duration};

use domain::{
    Invalid, SignInId, TenantId, Time, UserId,
    member::check_password,
    new_id,
    time::{DAY, MINUTE},
};
use ledger::{Connection, Db, sign_ins, users::User};
pub use ledger::{
    audit::Entry as AuditEntry,
    links::Link,
    members::{Member, Membership},
    sign_ins::SignIn,
};

pub(crate) use self::throttle::PROVIDER_TESTS;
pub use self::totp::TotpSetup;
use crate::{Error, Result, Service};

pub const SIGN_IN_LIFETIME: Duration = DAY.saturating_mul(30);
const TIME_TO_ENTER_A_CODE: Duration = MINUTE.saturating_mul(10);

/// Where a request comes from.
#[derive(Debug, Clone)]
pub struct Browser {
    pub user_agent: String,
    pub address: IpAddr,
}

/// A person who has passed every factor that they have.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct SignedIn {
    pub sign_in: SignInId,
    pub user: UserId,
    pub email: String,
    pub has_totp: bool,
    pub recovery_codes: i32,
    pub memberships: Vec<Membership>,
}

impl SignedIn {
    pub fn membership(&self, tenant: TenantId) -> Option<&Membership> {
        self.memberships.iter().find(|membership| membership.tenant == tenant)
    }
}

/// A new sign-in. One that awaits a code opens nothing until it is given.
#[derive(Debug, Clone, Copy)]
pub struct Admitted {
    pub sign_in: SignInId,
    pub awaits_code: bool,
}

async fn admit(
    db: &mut Connection,
    user: UserId,
    awaits_code: bool,
    browser: &Browser,
) -> Result<Admitted> {
    let now = Time::now();
    let sign_in = SignIn {
        id: new_id(),
        user_agent: browser.user_agent.chars().take(300).collect(),
        address: browser.address.to_canonical().to_string(),
        created_at: now,
        last_seen_at: now,
    };
    let lifetime = if awaits_code { TIME_TO_ENTER_A_CODE } else { SIGN_IN_LIFETIME };
    sign_ins::insert(db, user, &sign_in, awaits_code, now + lifetime).await?;
    Ok(Admitted { sign_in: sign_in.id, awaits_code })
}

/// Locks the user whose password was just checked, unless it has changed since.
async fn lock_unchanged(db: &mut Connection, checked: &User) -> Result<User> {
    let user = ledger::users::find_or_create(db, &checked.email).await?;
    if user.password_hash != checked.password_hash {
        return Err(Invalid::new("password", "The password has just been changed.").into());
    }
    Ok(user)
}

impl Service {
    pub async fn sign_in(
        &self,
        email: &str,
        password: &str,
        browser: &Browser,
    ) -> Result<Admitted> {
        self.throttle_browser(browser).await?;
        let wrong = Invalid::new("password", "That email address and password do not match.");
        let checked = self.check_password(email.trim(), password, wrong).await?;
        let mut tx = self.db.begin().await?;
        let user = lock_unchanged(&mut tx, &checked).await?;
        let admitted = admit(&mut tx, user.id, user.totp_step.is_some(), browser).await?;
        Db::commit(tx).await?;
        Ok(admitted)
    }

    pub async fn signed_in(&self, sign_in: SignInId) -> Result<SignedIn> {
        let db = &mut *self.db.connection().await?;
        let holder = sign_ins::holder(db, sign_in).await?.filter(|holder| !holder.awaits_code);
        let holder = holder.ok_or(Error::Unauthenticated)?;
        Ok(SignedIn {
            sign_in,
            user: holder.user,
            memberships: ledger::members::of_user_across_tenants(db, holder.user).await?,
            email: holder.email,
            has_totp: holder.has_totp,
            recovery_codes: holder.recovery_codes,
        })
    }

    pub async fn sign_ins(&self, person: &SignedIn) -> Result<Vec<SignIn>> {
        Ok(sign_ins::list(&mut *self.db.connection().await?, person.user).await?)
    }

    pub async fn sign_out(&self, person: &SignedIn, sign_in: SignInId) -> Result<()> {
        let ended = sign_ins::end(&mut *self.db.connection().await?, person.user, sign_in).await?;
        ended.then_some(()).ok_or(Error::NotFound("device"))
    }

    /// Ends every sign-in, and gives this browser a new one.
    pub async fn change_password(
        &self,
        person: &SignedIn,
        current: &str,
        new: &str,
        browser: &Browser,
    ) -> Result<Admitted> {
        check_password("new_password", new, &person.email)?;
        let checked = self.confirm_password(person, "current_password", current).await?;
        let hash = passwords::hash(new).await?;
        let mut tx = self.db.begin().await?;
        let user = lock_unchanged(&mut tx, &checked).await?;
        ledger::users::set_password(&mut tx, &user, &hash).await?;
        let admitted = admit(&mut tx, user.id, false, browser).await?;
        Db::commit(tx).await?;
        Ok(admitted)
    }

    async fn confirm_password(
        &self,
        person: &SignedIn,
        field: &str,
        password: &str,
    ) -> Result<User> {
        self.check_password(
            &person.email,
            password,
            Invalid::new(field, "That is not your password."),
        )
        .await
    }

    async fn check_password(&self, email: &str, password: &str, wrong: Invalid) -> Result<User> {
        // Postgres and Rust may fold the case of other letters differently, so tries are counted
        // against the account's own spelling.
        let user = ledger::users::find(&mut *self.db.connection().await?, email).await?;
        let subject = user.as_ref().map_or(email, |user| &user.email).to_owned();
        self.throttle(throttle::PASSWORDS, &subject).await?;
        let hash = user.as_ref().and_then(|user| user.password_hash.clone());
        let matches = passwords::verify(password, hash).await?;
        let user = user.filter(|_| matches).ok_or(wrong)?;
        self.forgive(throttle::PASSWORDS, &subject).await?;
        Ok(user)
    }
}
