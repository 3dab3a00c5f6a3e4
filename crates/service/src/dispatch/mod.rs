//! Sending: what a worker does when it is woken.
//!
//! It works in rounds. A round takes the lanes at the front of the line, finds out how much each
//! may send ([`turn`]), claims that much in one transaction and routes it ([`authorize`]), and
//! starts the calls ([`call`]). It does not wait for them: their outcomes go to a group commit
//! ([`record`]).

mod allowance;
mod authorize;
mod call;
mod decision;
mod enclosures;
mod footer;
mod gauge;
mod health;
mod record;
mod render;
mod route;
mod slots;
mod turn;
mod ways;

use std::{collections::HashMap, sync::Arc, time::Duration};

use domain::{Queue, Time};
use lanes::{Lanes, Mark, Taken};
use ledger::Db;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

pub use self::{
    decision::{Blocks, Case},
    gauge::Gauge,
    record::Aftermath,
    render::{Made, Order, Source},
    slots::Slots,
};
use crate::{Result, Service, batcher::Batcher};

const LANES_A_ROUND: usize = 100;
/// A round that claims this many is not slowed down to gather more.
const FULL_ROUND: usize = 200;
const LONGEST_GAP: Duration = Duration::from_millis(25);
const AFTER_AN_ERROR: Duration = Duration::from_millis(500);

pub struct Dispatch {
    recorder: Batcher<record::Finished>,
    /// Its commit is what puts a message on someone's screen.
    inbox_recorder: Batcher<record::Finished>,
    files: enclosures::Files,
    paces: HashMap<Queue, Mutex<Pace>>,
}

/// A round costs about as much as twenty deliveries, so under steady load rounds are spaced to let
/// work gather. The gap follows the size of the last round, and is nothing when there was none.
struct Pace {
    last_start: Instant,
    gap: Duration,
}

impl Pace {
    fn next_start(&mut self) -> Instant {
        self.last_start = Instant::now().max(self.last_start + self.gap);
        self.last_start
    }

    fn after(&mut self, claimed: usize) {
        let gap = Duration::from_micros(250) * claimed.saturating_sub(1) as u32;
        self.gap = if claimed >= FULL_ROUND { Duration::ZERO } else { gap.min(LONGEST_GAP) };
    }
}

impl Dispatch {
    pub fn start(db: &Db, lanes: &Lanes, retry_delay: Duration) -> Self {
        let pace = || Mutex::new(Pace { last_start: Instant::now(), gap: Duration::ZERO });
        let paces = Queue::all().map(|queue| (queue, pace())).collect();
        Self {
            recorder: record::start(db, lanes, retry_delay, false),
            inbox_recorder: record::start(db, lanes, retry_delay, true),
            files: enclosures::cache(),
            paces,
        }
    }
}

impl Service {
    /// Runs rounds until the queue has no ready lane, or until `stop`.
    pub async fn dispatch(self: &Arc<Self>, queue: Queue, stop: &CancellationToken) -> Result<()> {
        let _unfinished = self.unfinished.token();
        let pace = &self.dispatch.paces[&queue];
        let mut put_back = Vec::new();
        loop {
            let start = pace.lock().next_start();
            if start > Instant::now() {
                sleep_until(start).await;
            }
            let most = if stop.is_cancelled() { 0 } else { LANES_A_ROUND };
            let taken = self.lanes.take(queue, &put_back, most).await?;
            if taken.is_empty() {
                return Ok(());
            }
            put_back.clear();
            match self.round(queue, &taken, &mut put_back).await {
                Ok(claimed) => pace.lock().after(claimed),
                Err(error) => {
                    tracing::warn!(%queue, cause = error.cause(), "a round failed and will be repeated");
                    put_back = taken.iter().map(|lane| again(lane, AFTER_AN_ERROR)).collect();
                }
            }
        }
    }

    /// Says how many deliveries it claimed.
    async fn round(
        self: &Arc<Self>,
        queue: Queue,
        taken: &[Taken],
        put_back: &mut Vec<Mark>,
    ) -> Result<usize> {
        let mut turns = self.start_turns(queue, taken, put_back).await?;
        if turns.is_empty() {
            return Ok(0);
        }
        let claim = self.authorize(queue, &mut turns).await?;
        for call in claim.calls {
            self.unfinished.spawn(self.clone().call(call));
        }
        self.end_turns(queue, turns, put_back).await;
        Ok(claim.size)
    }
}

fn again(lane: &Taken, wait: Duration) -> Mark {
    Mark { environment: lane.environment, since: lane.since, ready_at: Time::now() + wait }
}
