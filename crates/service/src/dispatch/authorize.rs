//! The claim: one transaction that locks, then checks, then leases, for all of a round's lanes.

use std::{collections::HashMap, sync::Arc};

use domain::{
    AccountId, EnvironmentId, Queue, Reason, Status, Time, input::MEGABYTE, outcome::Outcome,
    policy::Decision, time::DAY,
};
use ledger::{
    Connection, Db,
    claim::{self, Ask, Claimed, Lease, Locked},
    settle::{self, Transition},
};
use tokio::time::Instant;

use super::{Blocks, Case, Source, call::Call, record::Aftermath, turn::Turn};
use crate::{Error, Result, Service, directory::Setup};

const BYTES_A_ROUND: usize = 32 * MEGABYTE;

pub struct Claim {
    /// Deliveries taken from the waiting table, whatever was decided about them.
    pub size: usize,
    pub calls: Vec<Call>,
}

impl Service {
    pub(super) async fn authorize(&self, queue: Queue, turns: &mut [Turn]) -> Result<Claim> {
        let (now, started) = (Time::now(), Instant::now());
        let mut tx = self.db.begin_batch().await?;
        let asks = ask(&mut tx, queue, turns, now).await?;
        let locked = claim::lock(&mut tx, queue, &asks, now).await?;
        let mut turn_of: HashMap<_, _> =
            turns.iter_mut().map(|t| (t.lane.environment, t)).collect();
        let mut claimed = claim::take(&mut tx, queue, &fitting(locked, &turn_of)).await?;

        let source = |row: &mut Claimed| {
            let stored = row.source.take()?;
            Some((
                row.id.notification(),
                (stored.has_deadline, Arc::new(Source::new(stored, queue.channel))),
            ))
        };
        let sources: HashMap<_, _> = claimed.iter_mut().filter_map(source).collect();
        let people =
            claimed.iter().map(|row| (&row.recipient, queue.channel, row.device.as_deref()));
        let blocks = Blocks::read(&mut tx, people.collect()).await?;
        let (size, mut calls, mut stopped) = (claimed.len(), Vec::new(), Vec::new());
        let mut tallies = HashMap::new();
        for row in claimed {
            let environment = row.recipient.identity.environment;
            let turn = turn_of.get_mut(&environment).expect("only these lanes were asked");
            turn.result.taken += 1;
            let (has_deadline, source) = &sources[&row.id.notification()];
            let case = case(&turn.setup, queue, &row, *has_deadline)?;
            let mut tally = tallies.get(&row.recipient.id).unwrap_or(&row.recipient.tally).clone();
            let stop = |status, reason| {
                Transition::from_queued((environment, row.id), row.now, status, Some(reason))
            };
            match blocks.decide(&case, row.now, &mut tally) {
                Decision::Go { address, expires_at } => {
                    if tally != row.recipient.tally {
                        tallies.insert(row.recipient.id, tally);
                    }
                    let row = Claimed { expires_at, ..row };
                    calls.push(permit(turn, queue, row, address, source.clone(), started));
                }
                Decision::Wait { until, expires_at } => stopped.push(Transition {
                    due_at: Some(until),
                    expires_at: Some(expires_at),
                    ..stop(Status::Queued, Reason::QuietHours)
                }),
                Decision::Suppress(reason) => stopped.push(stop(Status::Suppressed, reason)),
                Decision::Expire => stopped.push(stop(Status::Expired, Reason::DeadlinePassed)),
            }
        }

        claim::save_tallies(&mut tx, &tallies.into_iter().collect::<Vec<_>>()).await?;
        settle::apply(&mut tx, &stopped).await?;
        let used = |turn: &Turn| Some((with_daily_quota(turn)?, turn.result.authorized as i32));
        claim::add_daily_use(
            &mut tx,
            now.floor(DAY),
            &turns.iter().filter_map(used).collect::<Vec<_>>(),
        )
        .await?;
        let leases: Vec<_> = calls.iter().map(|call| &call.lease).collect();
        let next_due = claim::lease(&mut tx, queue, &asks, &leases, self.config.lease()).await?;
        for (turn, next_due) in turns.iter_mut().zip(next_due) {
            turn.result.next_due = next_due;
        }
        if let Err(error) = Db::commit(tx).await {
            // The leases may be stored all the same. Saying that nothing was sent keeps them from
            // lapsing into `unknown`.
            for call in calls {
                self.record(call.ending(Outcome::NotCalled), Some(now), Aftermath::None).await;
            }
            return Err(error.into());
        }
        Ok(Claim { size, calls })
    }
}

fn with_daily_quota(turn: &Turn) -> Option<AccountId> {
    turn.outlet.quota.per_day.and(turn.outlet.account_id())
}

/// What to look for in each lane: its permits, or less if the day's quota has less left.
async fn ask(db: &mut Connection, queue: Queue, turns: &mut [Turn], now: Time) -> Result<Vec<Ask>> {
    let today = now.floor(DAY);
    let accounts: Vec<_> = turns.iter().filter_map(with_daily_quota).map(|id| (id, 0)).collect();
    let used: HashMap<_, _> =
        claim::add_daily_use(db, today, &accounts).await?.into_iter().collect();
    let ask = |turn: &mut Turn| {
        let used = with_daily_quota(turn).and_then(|account| used.get(&account));
        let left =
            turn.outlet.quota.daily_share(queue.priority).zip(used).map(|(all, used)| all - used);
        let most = left.unwrap_or(i32::MAX).clamp(0, turn.permits as i32);
        turn.result.resumes_at = (most == 0).then_some(today + DAY);
        Ask { environment: turn.lane.environment, since: turn.lane.since, most }
    };
    Ok(turns.iter_mut().map(ask).collect())
}

/// The rows that there are slots and memory for. The others stay queued.
fn fitting(mut locked: Vec<Locked>, turns: &HashMap<EnvironmentId, &mut Turn>) -> Vec<Locked> {
    let (mut bytes, mut slots_needed) = (0, HashMap::new());
    locked.retain(|row| {
        let (turn, needed) =
            (&turns[&row.environment], slots_needed.entry(row.environment).or_insert(0));
        let fits = *needed < turn.slots.count() && bytes < BYTES_A_ROUND;
        if fits {
            *needed += turn.outlet.slots.needed_for(row.weight);
            bytes += row.weight.unsigned_abs() as usize;
        }
        fits
    });
    locked
}

fn case<'a>(
    setup: &'a Setup,
    queue: Queue,
    row: &'a Claimed,
    has_deadline: bool,
) -> Result<Case<'a>> {
    // Made a moment ago through another process. The round is repeated, and then knows it.
    let too_new = || Error::Unavailable("a category is not yet in the cache".into());
    Ok(Case {
        setup,
        queue,
        notification: row.id.notification(),
        category: setup.category_by_id(row.category).ok_or_else(too_new)?,
        recipient: &row.recipient,
        device: row.device.as_deref(),
        due_at: row.due_at,
        expires_at: row.expires_at,
        has_deadline,
        is_repeat: row.attempts > 0,
    })
}

fn permit(
    turn: &mut Turn,
    queue: Queue,
    row: Claimed,
    address: String,
    source: Arc<Source>,
    leased_at: Instant,
) -> Call {
    turn.result.authorized += 1;
    Call {
        lease: Lease {
            delivery: row.id,
            environment: turn.lane.environment,
            authorized_at: row.now,
            account: turn.outlet.account_id(),
            number: row.attempts + 1,
            consent: row.recipient.consent,
            spent_attempts: row.spent_attempts,
            address,
        },
        leased_at,
        setup: turn.setup.clone(),
        category: row.category,
        channel: queue.channel,
        expires_at: row.expires_at,
        recipient: row.recipient,
        own_data: row.data,
        source,
        outlet: turn.outlet.clone(),
        _slots: turn.slots.split(turn.outlet.slots.needed_for(row.weight)),
    }
}
