//! Limits on what could be guessed or used to flood a mailbox.

use std::{net::IpAddr, time::Duration};

use domain::{
    Time,
    time::{DAY, HOUR, MINUTE},
};

use super::Browser;
use crate::{Error, Result, Service, vault::token_hash};

#[derive(Clone, Copy)]
pub struct Throttle {
    name: &'static str,
    tries: i32,
    window: Duration,
}

const QUARTER_HOUR: Duration = MINUTE.saturating_mul(15);

pub const PASSWORDS: Throttle = Throttle { name: "password", tries: 10, window: QUARTER_HOUR };
pub const CODES: Throttle = Throttle { name: "code", tries: 10, window: HOUR };
pub const MAILS: Throttle = Throttle { name: "mail", tries: 5, window: HOUR };
pub const INVITATIONS: Throttle = Throttle { name: "invitation", tries: 50, window: DAY };
pub const NEW_TENANTS: Throttle = Throttle { name: "tenant", tries: 5, window: DAY };
pub const PROVIDER_TESTS: Throttle = Throttle { name: "provider test", tries: 20, window: HOUR };
const BROWSERS: Throttle = Throttle { name: "browser", tries: 100, window: QUARTER_HOUR };

impl Throttle {
    fn subject_hash(self, subject: &str) -> [u8; 32] {
        token_hash(&format!("{}:{}", self.name, subject.to_lowercase()))
    }
}

impl Service {
    /// Counts the try before it is made, so that tries at the same moment all count.
    pub(crate) async fn throttle(&self, throttle: Throttle, subject: &str) -> Result<()> {
        let (db, now) = (&mut *self.db.connection().await?, Time::now());
        let hash = throttle.subject_hash(subject);
        let (tries, resets_at) = ledger::throttles::count(db, &hash, now + throttle.window).await?;
        if tries <= throttle.tries {
            return Ok(());
        }
        let retry_after = resets_at.since(now);
        let minutes = retry_after.as_secs() / 60 + 1;
        let detail = format!("That has been tried too often. Try again in {minutes} min.");
        Err(Error::OverLimit { code: "throttled", detail, retry_after })
    }

    pub(super) async fn forgive(&self, throttle: Throttle, subject: &str) -> Result<()> {
        let db = &mut *self.db.connection().await?;
        Ok(ledger::throttles::clear(db, &throttle.subject_hash(subject)).await?)
    }

    pub(super) async fn throttle_browser(&self, browser: &Browser) -> Result<()> {
        match browser.address.to_canonical() {
            // An address on the inside is a proxy's, and one guesser would lock out everyone behind it.
            address if !providers::is_public(address) => Ok(()),
            IpAddr::V4(address) => self.throttle(BROWSERS, &address.to_string()).await,
            IpAddr::V6(address) => {
                self.throttle(BROWSERS, &(address.to_bits() >> 64).to_string()).await
            }
        }
    }
}
