//! The claim: one transaction that locks, then checks, then leases, for all of a round's lanes.

use std::{collections::HashMap, sync::Arc};

use domain::{
    AccountId, EnvironmentId, Queue, Reason, Status, Time,
    input::MEGABYTE,
    outcome::Outcome,
    policy::{Decision, Facts, decide},
    time::DAY,
};
use ledger::{
    Connection, Db,
    claim::{self, Ask, Claimed, Lease, Locked},
    settle::{self, Transition},
};
use tokio::time::Instant;

use super::{Source, call::Call, turn::Turn};
use crate::{Result, Service};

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
            Some((row.id.notification(), Arc::new(Source::new(row.source.take()?, queue.channel))))
        };
        let sources: HashMap<_, _> = claimed.iter_mut().filter_map(source).collect();
        let (size, mut calls, mut stopped) = (claimed.len(), Vec::new(), Vec::new());
        for row in claimed {
            let environment = row.recipient.identity.environment;
            let turn = turn_of.get_mut(&environment).expect("only these lanes were asked");
            turn.result.taken += 1;
            let address = match decide(&facts(queue, &row)) {
                Decision::Go { address } => Ok(address.to_owned()),
                Decision::Suppress(reason) => Err((Status::Suppressed, reason)),
                Decision::Expire => Err((Status::Expired, Reason::DeadlinePassed)),
            };
            match address {
                Ok(address) => {
                    let source = sources[&row.id.notification()].clone();
                    calls.push(permit(turn, queue, row, address, source, started));
                }
                Err((status, reason)) => {
                    stopped.push(Transition::from_queued(
                        (environment, row.id),
                        row.now,
                        status,
                        Some(reason),
                    ));
                }
            }
        }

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
                self.record(call.ending(Outcome::NotCalled), Some(now), None).await;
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

fn facts(queue: Queue, row: &Claimed) -> Facts<'_> {
    Facts {
        now: row.now,
        channel: queue.channel,
        priority: queue.priority,
        expires_at: row.expires_at,
        kind: row.recipient.identity.kind,
        recipient: &row.recipient.identity.handle,
        profile: &row.recipient.profile,
        device: row.device.as_deref(),
    }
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
            spent_attempts: row.spent_attempts,
            address,
        },
        leased_at,
        scope: turn.setup.scope,
        channel: queue.channel,
        expires_at: row.expires_at,
        recipient: row.recipient,
        own_data: row.data,
        source,
        outlet: turn.outlet.clone(),
        _slots: turn.slots.split(turn.outlet.slots.needed_for(row.weight)),
    }
}
