//! What this process has lately seen of one account.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use domain::{DeliveryId, Priority, Time};
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// When this many different deliveries fail with no success between, the account is to blame.
const FAILURES_TO_BREAK: usize = 5;
const OVERFLOW_LASTS: Duration = Duration::from_secs(5);
const LOOKUPS_AT_ONCE: usize = 200;

pub struct Gauge {
    readings: Mutex<Readings>,
    lookups: Arc<Semaphore>,
}

impl Default for Gauge {
    fn default() -> Self {
        Self { readings: Mutex::default(), lookups: Arc::new(Semaphore::new(LOOKUPS_AT_ONCE)) }
    }
}

#[derive(Default)]
struct Readings {
    failing: Vec<DeliveryId>,
    latency: Option<Duration>,
    overflowed_at: Option<Instant>,
    /// By priority, with the revision. A later one has woken all that were booked before.
    booked_until: [Option<(i64, Time)>; 3],
}

impl Gauge {
    /// Returns how long its calls have been taking.
    pub fn answered(&self, took: Duration) -> Duration {
        let mut readings = self.readings.lock();
        readings.failing.clear();
        let usual = readings.latency.map_or(took, |usual| (usual * 15 + took) / 16);
        *readings.latency.insert(usual)
    }

    /// Says whether the account seems to be down.
    pub fn failed(&self, delivery: DeliveryId) -> bool {
        let failing = &mut self.readings.lock().failing;
        if failing.len() < FAILURES_TO_BREAK && !failing.contains(&delivery) {
            failing.push(delivery);
        }
        failing.len() == FAILURES_TO_BREAK
    }

    pub fn turn_to_ask(&self) -> Option<OwnedSemaphorePermit> {
        self.lookups.clone().try_acquire_owned().ok()
    }

    pub fn overflow(&self) {
        self.readings.lock().overflowed_at = Some(Instant::now());
    }

    /// Whether it has lately had more work than it can take, so that waiting for it is no use.
    pub fn is_overflowing(&self) -> bool {
        self.readings.lock().overflowed_at.is_some_and(|at| at.elapsed() < OVERFLOW_LASTS)
    }

    /// A time for one more delivery to come back, after those that were given one before.
    pub fn book(
        &self,
        (priority, revision): (Priority, i64),
        earliest: Time,
        spacing: Duration,
    ) -> Time {
        let booked = &mut self.readings.lock().booked_until[priority.index()];
        let last = booked.filter(|(booked_at, _)| *booked_at == revision);
        booked.insert((revision, last.map_or(earliest, |(_, last)| earliest.max(last + spacing)))).1
    }
}
