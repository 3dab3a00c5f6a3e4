//! The group commit of outcomes. What it has not written when the process dies becomes `unknown`,
//! so it holds on to a group for as long as Postgres is away.

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use domain::{
    Channel, Money, RecipientId, Status, Time,
    input::MEGABYTE,
    outcome::{Next, Outcome, Situation, backoff},
    receipt::{Fact, Receipt},
    suppression::{Block, Cause},
};
use lanes::Lanes;
use ledger::{
    Connection, Db,
    devices::{self, Device},
    inbox::{self, NewMessage},
    inquiries::{self, Inquiry},
    receipts,
    sandbox::Capture,
    settle::{self, Ending, Transition},
    suppressions::{self, Suppression},
};
use tokio_util::task::task_tracker::TaskTrackerToken;

use crate::{
    Service,
    batcher::{Batcher, Room},
    inquiries::PRICE_ROUND,
    receipts::unread,
};

const ROOM: Room = Room { queue_bytes: 16 * MEGABYTE, group_bytes: MEGABYTE, overlap_at: None };
const OUTCOME_BYTES: usize = 1024;
const FULL_GROUP: usize = 500;
const GAP_AN_OUTCOME: Duration = Duration::from_millis(1);
const SHORTEST_GAP: Duration = Duration::from_millis(25);
const LONGEST_GAP: Duration = Duration::from_millis(50);

/// What is stored with an outcome.
pub enum Aftermath {
    None,
    /// For the sandbox, the inbox or both.
    Kept {
        capture: Option<Box<Capture>>,
        inbox: Option<Box<NewMessage>>,
    },
    DeadAddresses(Channel, Vec<String>),
    DeadDevice(Box<Device>),
    /// The provider tells its price only when asked.
    AskPrice,
}

pub struct Finished {
    ending: Ending,
    next: Next,
    /// When to go again, should the outcome queue it again.
    retry_at: Time,
    aftermath: Aftermath,
    _unfinished: TaskTrackerToken,
}

impl Service {
    pub(crate) async fn record(
        &self,
        ending: Ending,
        situation: Situation,
        not_before: Time,
        mut aftermath: Aftermath,
    ) {
        let next = ending.outcome.next(situation);
        let wait = backoff(self.config.retry_delay, next.backs_off, fastrand::f64());
        let retry_at = not_before.max(ending.finished_at + wait);
        let (mut bytes, mut recorder) = (OUTCOME_BYTES, &self.dispatch.recorder);
        if let Aftermath::Kept { capture, inbox } = &mut aftermath {
            bytes += capture.as_mut().map_or(0, |capture| capture.message.bytes());
            if let Some(message) = inbox {
                bytes += message.notice.body.as_ref().map_or(0, String::len);
                recorder = &self.dispatch.inbox_recorder;
            }
        }
        let finished =
            Finished { ending, next, retry_at, aftermath, _unfinished: self.unfinished.token() };
        recorder.push(finished, bytes).await;
    }
}

/// `first_wait` sets the pace of inquiries.
pub fn start(db: &Db, lanes: &Lanes, first_wait: Duration, is_awaited: bool) -> Batcher<Finished> {
    let (db, lanes) = (db.clone(), lanes.clone());
    Batcher::start(ROOM, move |group: Vec<_>| {
        // A commit costs as much as dozens of outcomes. So unless someone waits for them, the next
        // group is given time to gather, which a crash would add to the unknowns.
        let gap = (GAP_AN_OUTCOME * group.len() as u32).clamp(SHORTEST_GAP, LONGEST_GAP);
        let gap = (!is_awaited && group.len() < FULL_GROUP).then_some(gap);
        let writing = write(db.clone(), lanes.clone(), first_wait, group);
        async move {
            writing.await;
            if let Some(gap) = gap {
                tokio::time::sleep(gap).await;
            }
        }
    })
}

async fn write(db: Db, lanes: Lanes, first_wait: Duration, group: Vec<Finished>) {
    let mut parts = vec![&group[..]];
    while let Some(part) = parts.pop() {
        match commit(&db, &lanes, first_wait, part).await {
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
}

/// Safe to repeat after a commit whose answer was lost.
async fn commit(
    db: &Db,
    lanes: &Lanes,
    first_wait: Duration,
    group: &[Finished],
) -> ledger::Result<()> {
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
    // A lapse that found no lease was answered after all.
    let counts =
        |f: &&Finished| f.ending.outcome != Outcome::Lapsed || closed.contains_key(&name(f));
    let lasting = group.into_iter().filter(counts).filter(|finished| !was_erased(finished));
    let inboxes = store_aftermath(&mut tx, lasting.collect(), first_wait).await?;
    Db::commit(tx).await?;
    lanes.mark_all(queued);
    lanes.tell_inboxes(&inboxes).await;
    Ok(())
}

/// Returns the inboxes that it changed.
async fn store_aftermath(
    db: &mut Connection,
    group: Vec<&Finished>,
    first_wait: Duration,
) -> ledger::Result<Vec<(RecipientId, i64)>> {
    let (mut captures, mut messages, mut dead, mut retired) =
        (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    let (mut asks, mut stops, mut mishaps) = (HashMap::new(), Vec::new(), Vec::new());
    for Finished { ending: Ending { lease, detail, outcome, .. }, next, aftermath, .. } in group {
        let (environment, delivery) = (lease.environment, lease.delivery);
        let mut ask = |round| asks.insert(delivery, Inquiry { environment, delivery, round });
        if next.status == Status::Unknown {
            ask(0);
        }
        // As a receipt, because a STOP needs the locks of everyone who holds the number.
        if *outcome == Outcome::Stopped {
            let stop = Receipt::new(Fact::Stop, format!("{delivery} {}", lease.number));
            let stop = Receipt { address: Some(lease.address.clone()), ..stop };
            stops.push(unread(environment, lease.account, stop, Time::now()));
        }
        match *aftermath {
            Aftermath::None => {}
            Aftermath::AskPrice => drop(ask(PRICE_ROUND)),
            Aftermath::Kept { ref capture, ref inbox } => {
                captures.extend(capture.as_deref());
                messages.extend(inbox.as_deref());
            }
            Aftermath::DeadDevice(ref device) => retired.push((environment, &**device)),
            Aftermath::DeadAddresses(channel, ref addresses) => {
                let block = Block { channel, cause: Cause::Bounce, category: None };
                let suppress = |address: &String| Suppression {
                    detail: detail.clone(),
                    ..Suppression::of_address(environment, address, block)
                };
                dead.extend(addresses.iter().map(suppress));
                mishaps.extend(lease.account.map(|account| (account, false)));
            }
        }
    }
    ledger::sandbox::insert_across_tenants(db, &captures).await?;
    suppressions::add_across_tenants(db, &dead).await?;
    ledger::alerts::add_mishaps_across_tenants(db, &mishaps).await?;
    devices::retire_across_tenants(db, &retired).await?;
    receipts::store(db, &stops.iter().collect::<Vec<_>>(), Time::now()).await?;
    inquiries::open(db, &asks.into_values().collect::<Vec<_>>(), first_wait).await?;
    inbox::add_across_tenants(db, &messages).await
}

fn transition(Finished { ending, next, retry_at, .. }: &Finished) -> Transition<'_> {
    let Ending { lease, finished_at, outcome, detail, .. } = ending;
    Transition {
        detail: detail.as_deref(),
        due_at: (next.status == Status::Queued).then_some(*retry_at),
        attempts: Some(lease.number),
        at_least: next.at_least,
        account: lease.account,
        cost: lease.account.filter(|_| *outcome == Outcome::Accepted).map(|_| ending.cost()),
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
    let standing = settle::lock_delivery(db, lease.environment, lease.delivery).await?;
    let charged = settle::correct_lapsed(db, &finished.ending).await?;
    Ok(standing.zip(charged).map(|(standing, charged)| {
        let mut late = Transition { from: standing.status, ..transition(finished) };
        late.cost = late.cost.map(|cost| Money((cost.0 - charged.0).max(0)));
        if standing.status == Status::Unknown && standing.attempts == lease.number {
            late
        } else {
            Transition { to: None, due_at: None, attempts: None, at_least: None, ..late }
        }
    }))
}
