//! The second factor: codes from an authenticator app, and recovery codes for when it is lost.

use domain::{Invalid, SignInId, Time};
use ledger::{Db, sign_ins, users, users::User};
use totp_rs::{Builder, Totp};

use super::{Admitted, Browser, SignedIn, admit, throttle};
use crate::{
    Error, Result, Service,
    vault::{new_token, random, token_hash},
};

const RECOVERY_CODES: usize = 10;

pub struct TotpSetup {
    /// In base 32, for typing.
    pub secret: String,
    /// For a QR code.
    pub url: String,
}

/// Without the spaces and dashes that make a code readable.
fn bare(code: &str) -> String {
    code.chars().filter(char::is_ascii_alphanumeric).collect::<String>().to_ascii_lowercase()
}

fn wrong_code() -> Error {
    Invalid::new("code", "That code is not right, or it has been used. Try the next one.").into()
}

impl Service {
    fn totp(&self, user: &User) -> Option<Totp> {
        let secret = self.vault.open(user.id.0.as_bytes(), user.sealed_totp_secret.as_ref()?)?;
        let named = Builder::new().with_issuer(Some("Tidings")).with_account_name(&*user.email);
        named.with_secret(secret).build().ok()
    }

    fn step_of(&self, user: &User, code: &str) -> Option<i64> {
        let seconds = Time::now().since(Time::EPOCH).as_secs();
        self.totp(user)?.check(&bare(code), seconds)?.try_into().ok()
    }

    async fn user(&self, email: &str) -> Result<User> {
        users::find(&mut *self.db.connection().await?, email).await?.ok_or(Error::Unauthenticated)
    }

    /// Replaces a sign-in that awaits a code with a full one.
    pub async fn give_code(
        &self,
        sign_in: SignInId,
        code: &str,
        browser: &Browser,
    ) -> Result<Admitted> {
        let holder = sign_ins::holder(&mut *self.db.connection().await?, sign_in).await?;
        // From a full sign-in, a code would prove a new secret without the password being asked for.
        let holder = holder.filter(|holder| holder.awaits_code).ok_or(Error::Unauthenticated)?;
        let user = self.user(&holder.email).await?;
        self.throttle(throttle::CODES, &user.email).await?;
        let mut tx = self.db.begin().await?;
        let is_right = match self.step_of(&user, code) {
            Some(step) => users::use_totp_step(&mut tx, user.id, step).await?,
            None => users::use_recovery_code(&mut tx, user.id, &token_hash(&bare(code))).await?,
        };
        if !is_right {
            return Err(wrong_code());
        }
        if !sign_ins::end(&mut tx, user.id, sign_in).await? {
            return Err(Error::Unauthenticated);
        }
        let admitted = admit(&mut tx, user.id, false, browser).await?;
        Db::commit(tx).await?;
        self.forgive(throttle::CODES, &user.email).await?;
        Ok(admitted)
    }

    /// Makes a secret, which counts for nothing until [`Self::turn_on_totp`].
    pub async fn begin_totp(&self, person: &SignedIn) -> Result<()> {
        let mut tx = self.db.begin().await?;
        if users::find_or_create(&mut tx, &person.email).await?.totp_step.is_none() {
            let sealed = self.vault.seal(person.user.0.as_bytes(), &random::<20>());
            users::reset_totp(&mut tx, person.user, Some(&sealed)).await?;
        }
        Ok(Db::commit(tx).await?)
    }

    /// The secret that is being set up. One in use is never shown again.
    pub async fn totp_setup(&self, person: &SignedIn) -> Result<Option<TotpSetup>> {
        let user = self.user(&person.email).await?;
        let totp = self.totp(&user).filter(|_| user.totp_step.is_none());
        Ok(totp.and_then(|totp| {
            Some(TotpSetup { secret: totp.secret().to_base32(), url: totp.to_url().ok()? })
        }))
    }

    /// Returns the recovery codes, this once.
    pub async fn turn_on_totp(
        &self,
        person: &SignedIn,
        password: &str,
        code: &str,
    ) -> Result<Vec<String>> {
        let user = self.confirm_password(person, "password", password).await?;
        let step = self.step_of(&user, code).ok_or_else(wrong_code)?;
        let recovery_code =
            |token: String| [&token[..5], &token[5..10], &token[10..15], &token[15..20]].join("-");
        let codes: Vec<_> = (0..RECOVERY_CODES).map(|_| recovery_code(new_token())).collect();
        let hashes: Vec<_> = codes.iter().map(|code| token_hash(&bare(code)).to_vec()).collect();
        let mut tx = self.db.begin().await?;
        if !users::use_totp_step(&mut tx, user.id, step).await? {
            return Err(wrong_code());
        }
        users::set_recovery_codes(&mut tx, user.id, &hashes).await?;
        Db::commit(tx).await?;
        Ok(codes)
    }

    pub async fn turn_off_totp(&self, person: &SignedIn, password: &str) -> Result<()> {
        let user = self.confirm_password(person, "password", password).await?;
        Ok(users::reset_totp(&mut *self.db.connection().await?, user.id, None).await?)
    }
}
