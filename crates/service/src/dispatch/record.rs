//! The group commit of outcomes. What it has not written when the process dies becomes `unknown`,
//! so it holds on to a group for as long as Postgres is away.

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use domain::{
    Channel, Status, Time,
    input::MEGABYTE,
    outcome::Outcome,
    suppression::{Block, Cause},
};
use lanes::Lanes;
use ledger::{
    Connection, Db,
    sandbox::Capture,
    settle::{self, Ending, Transition},
    suppressions::{self, Suppression},
};
use tokio_util::task::task_tracker::TaskTrackerToken;

use crate::{
    Service,
    batcher::{Batcher, Room},
};

const ROOM: Room = Room { queue_bytes: 16 * MEGABYTE, group_bytes: MEGABYTE, overlap_at: None };
const OUTCOME_BYTES: usize = 1024;
const FULL_GROUP: usize = 500;
const GAP_AN_OUTCOME: Duration = Duration::from_millis(1);
const LONGEST_GAP: Duration = Duration::from_millis(50);

/// What is stored with an outcome.
pub enum Aftermath {
    None,
    Capture(Box<Capture>),
    DeadAddresses(Channel, Vec<String>),
}

pub struct Finished {
    ending: Ending,
    /// When to go again, should the outcome queue it again.
    retry_at: Option<Time>,
    aftermath: Aftermath,
    _unfinished: TaskTrackerToken,
}

impl Service {
    pub(crate) async fn record(
        &self,
        ending: Ending,
        retry_at: Option<Time>,
        mut aftermath: Aftermath,
    ) {
        let mut bytes = OUTCOME_BYTES;
        if let Aftermath::Capture(capture) = &mut aftermath {
            bytes += capture.message.bytes();
        }
        let finished =
            Finished { ending, retry_at, aftermath, _unfinished: self.unfinished.token() };
        self.dispatch.recorder.push(finished, bytes).await;
    }
}

pub fn start(db: Db, lanes: Lanes) -> Batcher<Finished> {
    Batcher::start(ROOM, move |group| write(db.clone(), lanes.clone(), group))
}

async fn write(db: Db, lanes: Lanes, group: Vec<Finished>) {
    let mut parts = vec![&group[..]];
    while let Some(part) = parts.pop() {
        match commit(&db, &lanes, part).await {
            Ok(()) => {}
            Err(error @ (ledger::Error::Away(_) | ledger::Error::Contended)) => {
                tracing::warn!(%error, count = part.len(), "outcomes wait to be recorded");
                tokio::time::sleep(Duration::from_millis(100)).await;
                parts.push(part);
            }
            Err(_) if part.len() > 1 => parts.extend(part.chunks(part.len().div_ceil(2))),
            Err(error) => {
                let delivery = part[0].ending.lease.delivery;
                tracing::error!(%error, %delivery, "an outcome cannot be recorded");
            }
        }
    }
    // A commit costs as much as dozens of outcomes, and nobody waits for this one. So under load
    // the next group is given time to gather, which a crash would add to the unknowns.
    if (2..FULL_GROUP).contains(&group.len()) {
        tokio::time::sleep((GAP_AN_OUTCOME * group.len() as u32).min(LONGEST_GAP)).await;
    }
}

/// Safe to repeat after a commit whose answer was lost.
async fn commit(db: &Db, lanes: &Lanes, group: &[Finished]) -> ledger::Result<()> {
    let mut tx = db.begin_batch().await?;
    let name =
        |finished: &Finished| (finished.ending.lease.delivery, finished.ending.lease.authorized_at);
    // When a lease lapses just as its answer comes, the answer is the one that counts.
    let (lapsed, answered): (Vec<_>, Vec<_>) =
        group.iter().partition(|finished| finished.ending.outcome == Outcome::Lapsed);
    let mut seen = HashSet::new();
    let group: Vec<_> =
        answered.into_iter().chain(lapsed).filter(|f| seen.insert(name(f))).collect();

    let endings: Vec<_> = group.iter().map(|finished| &finished.ending).collect();
    let closed: HashMap<_, bool> =
        settle::close_leases(&mut tx, &endings).await?.into_iter().collect();
    let (on_time, late): (Vec<&Finished>, Vec<_>) =
        group.iter().partition(|f| closed.contains_key(&name(f)));
    let was_erased = |finished: &Finished| closed.get(&name(finished)) == Some(&true);
    let transitions: Vec<_> = on_time
        .into_iter()
        .map(|finished| {
            let change = transition(finished);
            Transition { detail: change.detail.filter(|_| !was_erased(finished)), ..change }
        })
        .collect();
    let mut queued = settle::apply(&mut tx, &transitions).await?;
    for finished in late.into_iter().filter(|late| late.ending.outcome != Outcome::Lapsed) {
        let transition = late_transition(&mut tx, finished).await?;
        queued.extend(settle::apply(&mut tx, transition.as_slice()).await?);
    }
    let (mut captures, mut dead) = (Vec::new(), Vec::new());
    for finished in group.into_iter().filter(|finished| !was_erased(finished)) {
        let Ending { lease, detail, .. } = &finished.ending;
        match finished.aftermath {
            Aftermath::None => {}
            Aftermath::Capture(ref capture) => captures.push(&**capture),
            Aftermath::DeadAddresses(channel, ref addresses) => {
                let block = Block { channel, cause: Cause::Bounce, category: None };
                let suppress = |address: &String| Suppression {
                    detail: detail.clone(),
                    ..Suppression::of_address(lease.environment, address, block)
                };
                dead.extend(addresses.iter().map(suppress));
            }
        }
    }
    ledger::sandbox::insert_across_tenants(&mut tx, &captures).await?;
    suppressions::add_across_tenants(&mut tx, &dead).await?;
    Db::commit(tx).await?;
    lanes.mark_all(queued);
    Ok(())
}

fn transition(finished: &Finished) -> Transition<'_> {
    let Ending { lease, finished_at, outcome, detail, cost, .. } = &finished.ending;
    let next = outcome.next(lease.spent_attempts);
    Transition {
        detail: detail.as_deref(),
        due_at: finished.retry_at.filter(|_| next.status == Status::Queued),
        attempts: Some(lease.number),
        spent_attempts: Some(lease.spent_attempts + i16::from(next.spends_attempt)),
        cost: *cost,
        ..Transition::from_queued(
            (lease.environment, lease.delivery),
            *finished_at,
            next.status,
            next.reason,
        )
    }
}

/// An outcome that comes after its lease has lapsed settles its own attempt. It also settles the
/// delivery, unless that has moved on since.
async fn late_transition<'a>(
    db: &mut Connection,
    finished: &'a Finished,
) -> ledger::Result<Option<Transition<'a>>> {
    let lease = &finished.ending.lease;
    if !settle::correct_lapsed(db, &finished.ending).await? {
        return Ok(None);
    }
    let standing = settle::lock_delivery(db, lease.environment, lease.delivery).await?;
    Ok(standing.map(|standing| {
        let late = Transition { from: standing.status, ..transition(finished) };
        if standing.status == Status::Unknown && standing.attempts == lease.number {
            late
        } else {
            Transition { to: None, due_at: None, attempts: None, spent_attempts: None, ..late }
        }
    }))
}
