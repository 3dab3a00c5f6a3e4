//! Each tenant's rate and backlog limits.
//!
//! Both are judged from memory, so that a refusal costs almost nothing and intake survives without
//! Redis. A timer brings in what other servers have admitted.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use domain::{EnvironmentId, Priority};
use parking_lot::Mutex;

use crate::{Error, Result, Service, directory::Setup};

const FORGET_AFTER: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Admission {
    rates: Mutex<HashMap<EnvironmentId, Allowance>>,
    backlogs: Mutex<HashMap<EnvironmentId, i64>>,
}

pub(crate) struct Allowance {
    rate: f64,
    /// Negative after a request larger than a second's worth.
    left: f64,
    refilled_at: Instant,
    used_at: Instant,
    unshared: u64,
    /// All servers' total, when it was last shared.
    total: Option<u64>,
}

impl Allowance {
    pub fn full() -> Self {
        let now = Instant::now();
        Self { rate: 0.0, left: f64::MAX, refilled_at: now, used_at: now, unshared: 0, total: None }
    }

    pub fn spend(&mut self, rate: f64, count: usize, of_what: &str) -> Result<()> {
        self.rate = rate;
        self.refill();
        self.used_at = self.refilled_at;
        // A request for more than the rate could never fit, so it may go into debt.
        let short = rate.min(count as f64) - self.left;
        if short > 0.0 {
            return Err(Error::OverLimit {
                code: "rate_limited",
                detail: format!("The limit is {rate} {of_what} a second. Wait, then repeat this."),
                retry_after: Duration::from_secs_f64(short / rate),
            });
        }
        self.left -= count as f64;
        self.unshared += count as u64;
        Ok(())
    }

    fn refill(&mut self) {
        let now = Instant::now();
        let refill = now.duration_since(self.refilled_at).as_secs_f64() * self.rate;
        (self.left, self.refilled_at) = ((self.left + refill).min(self.rate), now);
    }
}

impl Admission {
    pub fn spend_rate(&self, setup: &Setup, recipients: usize) -> Result<()> {
        let mut rates = self.rates.lock();
        let allowance = rates.entry(setup.scope.environment).or_insert_with(Allowance::full);
        allowance.spend(setup.limits.rate.into(), recipients, "recipients")
    }

    pub fn add_backlog(&self, setup: &Setup, priority: Priority, deliveries: usize) -> Result<()> {
        let limit = setup.limits.backlog;
        // A full backlog of newsletters must not lock out a login code.
        let headroom = if priority == Priority::URGENT { limit / 10 } else { 0 };
        let mut backlogs = self.backlogs.lock();
        let queued = backlogs.entry(setup.scope.environment).or_default();
        if *queued >= limit.saturating_add(headroom) {
            return Err(Error::OverLimit {
                code: "backlog_full",
                detail: format!(
                    "{limit} deliveries are already queued. Let some go, or cancel some."
                ),
                retry_after: Duration::from_secs(5),
            });
        }
        *queued += deliveries as i64;
        Ok(())
    }
}

impl Service {
    /// Tells other servers what this one has admitted, and charges it for what they have.
    pub async fn share_rates(&self) -> Result<()> {
        let rates = &self.intake.admission.rates;
        let spent: Vec<_> = {
            let mut rates = rates.lock();
            rates.retain(|_, allowance| {
                allowance.refill();
                allowance.left < 0.0 || allowance.used_at.elapsed() < FORGET_AFTER
            });
            let unshared = |(id, allowance): (&EnvironmentId, &mut Allowance)| {
                (*id, std::mem::take(&mut allowance.unshared))
            };
            rates.iter_mut().map(unshared).collect()
        };
        let totals = self.lanes.add_spending(&spent).await?;
        let mut rates = rates.lock();
        for ((environment, ours), total) in spent.into_iter().zip(totals) {
            if let Some(allowance) = rates.get_mut(&environment)
                && let Some(before) = allowance.total.replace(total)
            {
                allowance.left -= total.saturating_sub(before + ours) as f64;
            }
        }
        Ok(())
    }

    pub async fn count_backlogs(&self) -> Result<()> {
        let counted = ledger::upkeep::backlogs(&mut *self.db.connection().await?).await?;
        *self.intake.admission.backlogs.lock() = counted.into_iter().collect();
        Ok(())
    }
}
