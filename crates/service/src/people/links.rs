//! Signing up, resetting a password and accepting an invitation. Each ends with a link sent to the
//! address, and a password is only ever chosen behind one, so every account's address is verified.

use std::{sync::Arc, time::Duration};

use domain::{
    Invalid, Role, TenantId, Time,
    address::Email,
    input::check_name,
    member::{Purpose, check_password},
    new_id,
    time::{DAY, HOUR},
};
use ledger::{Connection, Db, links, users};

use super::{Admitted, Browser, Link, SignedIn, admit, passwords, throttle};
use crate::{
    Error, Result, Service,
    tenants::{SIGN_UP_LIMITS, found},
    vault::{new_token, token_hash},
};

pub(super) fn new_link(purpose: Purpose, email: &str, lifetime: Duration) -> Link {
    Link {
        id: new_id(),
        purpose,
        email: email.to_owned(),
        tenant_name: None,
        tenant: None,
        role: None,
        invited_by: None,
        expires_at: Time::now() + lifetime,
    }
}

pub(super) fn read_email(text: &str) -> Result<Email, Invalid> {
    text.parse().map_err(|_| Invalid::new("email", "Use an address such as name@example.com."))
}

impl Service {
    pub fn sign_up_is_open(&self) -> bool {
        self.config.sign_up_is_open
    }

    fn require_open_sign_up(&self) -> Result<()> {
        let closed =
            || Error::Forbidden("Sign-up is closed here. Ask for an invitation.".to_owned());
        self.sign_up_is_open().then_some(()).ok_or_else(closed)
    }

    pub async fn sign_up(
        self: &Arc<Self>,
        email: &str,
        tenant_name: &str,
        browser: &Browser,
    ) -> Result<()> {
        self.require_open_sign_up()?;
        let email = read_email(email)?;
        check_name("organisation", tenant_name)?;
        self.mail_in_background(email, Some(tenant_name.trim().to_owned()), browser).await
    }

    pub async fn request_password_reset(
        self: &Arc<Self>,
        email: &str,
        browser: &Browser,
    ) -> Result<()> {
        self.mail_in_background(read_email(email)?, None, browser).await
    }

    /// An address with an account gets a password link, and one without gets a sign-up link if it
    /// asked for that. The caller does not wait, or the wait would tell which.
    async fn mail_in_background(
        self: &Arc<Self>,
        email: Email,
        tenant_name: Option<String>,
        browser: &Browser,
    ) -> Result<()> {
        self.throttle_browser(browser).await?;
        self.throttle(throttle::MAILS, email.as_str()).await?;
        let this = self.clone();
        let mail = async move {
            let mut db = this.db.connection().await?;
            let link = match users::find(&mut db, email.as_str()).await? {
                Some(user) => new_link(Purpose::Password, &user.email, HOUR),
                None if tenant_name.is_none() => return Ok(()),
                None => Link { tenant_name, ..new_link(Purpose::SignUp, email.as_str(), DAY) },
            };
            let url = this.store_link(&mut db, &link).await?;
            drop(db);
            this.mail_link(&link, &url).await;
            Ok::<_, Error>(())
        };
        self.unfinished.spawn(async {
            if let Err(error) = mail.await {
                tracing::error!(cause = error.cause(), "could not make a link");
            }
        });
        Ok(())
    }

    /// For the operator to hand over.
    pub(crate) async fn password_link(&self, db: &mut Connection, email: &str) -> Result<String> {
        self.store_link(db, &new_link(Purpose::Password, email, 7 * DAY)).await
    }

    /// Returns its URL.
    pub(super) async fn store_link(&self, db: &mut Connection, link: &Link) -> Result<String> {
        let token = new_token();
        links::insert(db, link, &token_hash(&token)).await?;
        Ok(format!("{}/link/{token}", self.config.public_url))
    }

    /// The link, and whether it asks for the password that its holder already has.
    pub async fn link(&self, token: &str) -> Result<(Link, bool)> {
        let db = &mut *self.db.connection().await?;
        let link = links::find(db, &token_hash(token)).await?.ok_or(Error::NotFound("link"))?;
        let user = users::find(db, &link.email).await?;
        let has_password = user.is_some_and(|user| user.password_hash.is_some());
        let asks_existing = has_password && link.purpose != Purpose::Password;
        Ok((link, asks_existing))
    }

    /// Signs its holder in, and says which tenant it led to.
    pub async fn follow_link(
        &self,
        token: &str,
        password: &str,
        browser: &Browser,
    ) -> Result<(Admitted, Option<TenantId>)> {
        let (link, asks_existing) = self.link(token).await?;
        let new_hash = if asks_existing {
            let wrong = Invalid::new("password", "That is not your password.");
            self.check_password(&link.email, password, wrong).await?;
            None
        } else {
            check_password("password", password, &link.email)?;
            Some(passwords::hash(password).await?)
        };

        let mut tx = self.db.begin().await?;
        let user = users::find_or_create(&mut tx, &link.email).await?;
        if !links::use_up(&mut tx, link.id).await? {
            return Err(Error::NotFound("link"));
        }
        if let Some(hash) = &new_hash {
            users::set_password(&mut tx, &user, hash).await?;
        }
        let tenant = match (link.tenant.zip(link.role), &link.tenant_name) {
            (Some((tenant, role)), _) => {
                ledger::members::add(&mut tx, tenant, user.id, role).await?;
                ledger::audit::add(
                    &mut tx,
                    tenant,
                    None,
                    &user.email,
                    &format!("Joined as {role}"),
                )
                .await?;
                Some(tenant)
            }
            (None, Some(name)) => {
                self.require_open_sign_up()?;
                Some(own_new_tenant(&mut tx, name, user.id, &user.email).await?)
            }
            (None, None) => None,
        };
        let admitted = admit(&mut tx, user.id, user.totp_step.is_some(), browser).await?;
        Db::commit(tx).await?;
        self.forgive(throttle::PASSWORDS, &user.email).await?;
        Ok((admitted, tenant))
    }

    /// A further tenant for someone who has an account.
    pub async fn add_organisation(&self, person: &SignedIn, name: &str) -> Result<TenantId> {
        self.require_open_sign_up()?;
        check_name("organisation", name)?;
        self.throttle(throttle::NEW_TENANTS, &person.email).await?;
        let mut tx = self.db.begin().await?;
        let tenant = own_new_tenant(&mut tx, name.trim(), person.user, &person.email).await?;
        Db::commit(tx).await?;
        Ok(tenant)
    }
}

async fn own_new_tenant(
    db: &mut Connection,
    name: &str,
    user: domain::UserId,
    email: &str,
) -> Result<TenantId> {
    let [live, _] = found(db, name, SIGN_UP_LIMITS, email).await?;
    ledger::members::add(db, live.tenant, user, Role::Owner).await?;
    Ok(live.tenant)
}
