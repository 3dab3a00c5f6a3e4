//! The claim: one transaction that locks, then checks, then leases, for all of a round's lanes.

use std::{collections::HashMap, mem, sync::Arc};

use domain::{
    EnvironmentId, Queue, Reason, RecipientId, Status, Time,
    campaign::{CampaignStatus, LONGEST_PAUSE},
    caps::Tally,
    course::Tried,
    input::MEGABYTE,
    outcome::{Outcome, Situation},
    policy::Decision,
};
use lanes::State;
use ledger::{
    Db,
    claim::{self, Claimed, Lease, Locked},
    settle::{self, Ending, Transition},
};
use tokio::time::Instant;

use super::{
    Blocks, Case, Source, allowance, call::Call, record::Aftermath, turn::Turn, ways::Passage,
};
use crate::{Error, Result, Service};

const BYTES_A_ROUND: usize = 32 * MEGABYTE;

pub struct Claim {
    /// Deliveries taken from the waiting table, whatever was decided about them.
    pub size: usize,
    pub calls: Vec<Call>,
}

/// What one notification's deliveries have in common.
struct Shared {
    has_deadline: bool,
    /// Its status and its topics.
    campaign: Option<(CampaignStatus, Vec<String>)>,
    source: Arc<Source>,
}

/// What has been decided about a claim's rows so far.
struct Sorting {
    queue: Queue,
    started: Instant,
    blocks: Blocks,
    tallies: HashMap<RecipientId, Tally>,
    calls: Vec<Call>,
    stopped: Vec<Transition<'static>>,
    /// Each with the way that it waits for, unless that is about to be free.
    blocked: Vec<(Claimed, Option<usize>)>,
}

impl Service {
    pub(super) async fn authorize(&self, queue: Queue, turns: &mut [Turn]) -> Result<Claim> {
        let (now, started) = (Time::now(), Instant::now());
        let mut tx = self.db.begin_batch().await?;
        let asks = allowance::ask(&mut tx, queue.priority, turns, now).await?;
        let locked = claim::lock(&mut tx, queue, &asks, now).await?;
        let mut turn_of: HashMap<_, _> =
            turns.iter_mut().map(|t| (t.lane.environment, t)).collect();
        let mut claimed = claim::take(&mut tx, queue, &fitting(locked, &turn_of)).await?;

        let source = |row: &mut Claimed| {
            let stored = row.source.take()?;
            let (has_deadline, campaign) = (stored.has_deadline, row.standing.take());
            let source = Arc::new(Source::new(stored, queue.channel));
            Some((row.id.notification(), Shared { has_deadline, campaign, source }))
        };
        let sources: HashMap<_, _> = claimed.iter_mut().filter_map(source).collect();
        let people = claimed.iter().map(|row| (&row.recipient, queue.channel));
        let blocks = Blocks::read(&mut tx, people.collect()).await?;
        let mut tried = HashMap::<_, Vec<_>>::new();
        for (delivery, attempt) in claim::tried(&mut tx, &claimed).await? {
            tried.entry(delivery).or_default().push(attempt);
        }
        let (size, (tallies, stopped, blocked)) = (claimed.len(), Default::default());
        let calls = Vec::with_capacity(size);
        let mut sorting = Sorting { queue, started, blocks, tallies, calls, stopped, blocked };
        for row in claimed {
            let turn = turn_of.get_mut(&environment(&row)).expect("only these lanes were asked");
            turn.result.taken += 1;
            let (source, tried) = (&sources[&row.id.notification()], tried.remove(&row.id));
            sorting.sort(turn, row, source, &tried.unwrap_or_default())?;
        }
        let put_back = sorting.hold_blocked(&mut turn_of);
        let Sorting { tallies, calls, stopped, .. } = sorting;

        claim::put_back(&mut tx, queue, &put_back).await?;
        claim::save_tallies(&mut tx, &tallies.into_iter().collect::<Vec<_>>()).await?;
        settle::apply(&mut tx, &stopped).await?;
        allowance::spend(&mut tx, turns, now).await?;
        let leases: Vec<_> = calls.iter().map(|call| &call.lease).collect();
        let next_due = claim::lease(&mut tx, queue, &asks, &leases, self.config.lease()).await?;
        for (turn, next_due) in turns.iter_mut().zip(next_due) {
            turn.result.next_due = next_due;
        }
        if let Err(error) = Db::commit(tx).await {
            // The leases may be stored all the same. Saying that nothing was sent keeps them from
            // lapsing into `unknown`.
            for call in calls {
                let ending = Ending::new(call.lease, Outcome::NotCalled);
                self.record(ending, call.situation, now, Aftermath::None).await;
            }
            return Err(error.into());
        }
        Ok(Claim { size, calls })
    }
}

fn environment(row: &Claimed) -> EnvironmentId {
    row.recipient.identity.environment
}

/// The rows that there are slots and memory for. The others stay queued.
fn fitting(mut locked: Vec<Locked>, turns: &HashMap<EnvironmentId, &mut Turn>) -> Vec<Locked> {
    let (mut bytes, mut slots_needed) = (0, HashMap::new());
    locked.retain(|row| {
        let ways = &turns[&row.environment].ways.all;
        let slots = ways.iter().flat_map(|way| &way.slots).map(|slots| slots.count()).sum();
        let needed = slots_needed.entry(row.environment).or_insert(0);
        let fits = *needed < slots && bytes < BYTES_A_ROUND;
        if fits {
            *needed += ways[0].outlet.slots.needed_for(row.weight);
            bytes += row.weight.unsigned_abs() as usize;
        }
        fits
    });
    locked
}

fn stop(row: &Claimed, status: Status, reason: Option<Reason>) -> Transition<'static> {
    Transition::from_queued((environment(row), row.id), row.now, status, reason)
}

/// Moves it out of its lane's way until then, or until the tenant changes anything.
fn hold(row: &Claimed, turn: &Turn, (reason, until): (Reason, Time)) -> Transition<'static> {
    Transition {
        due_at: Some(until),
        expires_at: Some(row.expires_at),
        held_at: Some(turn.setup.revision),
        is_quiet: row.reason == Some(reason),
        ..stop(row, Status::Queued, Some(reason))
    }
}

/// What becomes of it if its campaign does not run. Resuming one is a change that wakes it.
fn halted(
    row: &mut Claimed,
    turn: &Turn,
    campaign: Option<CampaignStatus>,
    has_deadline: bool,
) -> Option<Transition<'static>> {
    match campaign? {
        CampaignStatus::Cancelled => {
            Some(stop(row, Status::Cancelled, Some(Reason::CampaignCancelled)))
        }
        CampaignStatus::Paused if row.expires_at > row.now || !has_deadline => {
            if !has_deadline {
                row.expires_at = row.now + LONGEST_PAUSE;
            }
            Some(hold(row, turn, (Reason::CampaignPaused, row.expires_at)))
        }
        _ => None,
    }
}

/// How a delivery ends that has been tried, and has nowhere left to go.
fn exhausted(row: &Claimed, tried: &[Tried]) -> Transition<'static> {
    let any = |is: fn(Outcome) -> bool| tried.iter().any(|tried| is(tried.outcome));
    if any(|outcome| outcome == Outcome::Accepted) {
        stop(row, Status::HandedOff, None)
    } else if any(Outcome::may_have_gone) {
        stop(row, Status::Unknown, Some(Reason::NoReply))
    } else {
        stop(row, Status::Failed, Some(Reason::AttemptsExhausted))
    }
}

impl Sorting {
    fn sort(
        &mut self,
        turn: &mut Turn,
        mut row: Claimed,
        Shared { has_deadline, campaign, source }: &Shared,
        tried: &[Tried],
    ) -> Result<()> {
        if let Some(halted) =
            halted(&mut row, turn, campaign.as_ref().map(|(status, _)| *status), *has_deadline)
        {
            self.stopped.push(halted);
            return Ok(());
        }
        let (setup, channel, now) = (&*turn.setup, self.queue.channel, row.now);
        // Made a moment ago through another process. The round is repeated, and then knows it.
        let too_new = || Error::Unavailable("a category is not yet in the cache".into());
        let category = setup.category_by_id(row.category).ok_or_else(too_new)?;
        let case = Case {
            setup,
            queue: self.queue,
            // A campaign's channels are in notifications of their own, and count once together.
            notification: row.campaign.map_or(row.id.notification(), |campaign| campaign.0.into()),
            category,
            topics: campaign.as_ref().map_or(&[], |(_, topics)| topics),
            recipient: &row.recipient,
            device: row.devices.first().map(|device| &*device.token),
            due_at: row.due_at,
            expires_at: row.expires_at,
            has_deadline: *has_deadline,
            is_repeat: row.attempts > 0,
        };
        let mut tally = self.tallies.get(&row.recipient.id).unwrap_or(&row.recipient.tally).clone();
        let address = match self.blocks.decide(&case, now, &mut tally) {
            Decision::Go { address, expires_at } => {
                row.expires_at = expires_at;
                Ok(address)
            }
            Decision::Wait { until, expires_at } => Err(Transition {
                due_at: Some(until),
                expires_at: Some(expires_at),
                ..stop(&row, Status::Queued, Some(Reason::QuietHours))
            }),
            Decision::Suppress(reason) => Err(stop(&row, Status::Suppressed, Some(reason))),
            Decision::Expire => Err(stop(&row, Status::Expired, Some(Reason::DeadlinePassed))),
        };
        let address = match address {
            Ok(address) => address,
            Err(stopped) => {
                self.stopped.push(stopped);
                return Ok(());
            }
        };

        let devices = mem::take(&mut row.devices);
        let targets = setup.targets((channel, category), Some(&address), &devices, tried, now);
        match turn.ways.find(&targets, now.since(row.due_at), now) {
            _ if targets.is_empty() => self.stopped.push(exhausted(&row, tried)),
            Passage::Blocked(None) => {
                self.stopped.push(hold(&row, turn, (Reason::NoProvider, row.expires_at)));
            }
            Passage::Blocked(way) => self.blocked.push((row, way)),
            Passage::Soon => self.blocked.push((row, None)),
            Passage::Through { target, way, price } => {
                if tally != row.recipient.tally {
                    self.tallies.insert(row.recipient.id, tally);
                }
                let slots = turn.ways.pass(way, price, row.weight, now);
                let (way, device) = (&turn.ways.all[way], target.device.cloned().map(Box::new));
                let others = targets.iter().filter(|other| !std::ptr::eq(*other, target));
                self.calls.push(Call {
                    lease: Lease {
                        delivery: row.id,
                        environment: turn.lane.environment,
                        authorized_at: now,
                        account: way.outlet.account_id(),
                        number: row.attempts + 1,
                        consent: row.recipient.consent,
                        spent_attempts: target.course.spent,
                        address: device.as_ref().map_or(address, |device| device.token.clone()),
                        price,
                    },
                    situation: Situation {
                        spent: target.course.spent,
                        repeats_harmlessly: way.outlet.has(|it| it.repeats_harmlessly),
                        others: others.map(|other| other.course.spent).min(),
                    },
                    is_probe: way.grant.state == State::Probing,
                    leased_at: self.started,
                    setup: turn.setup.clone(),
                    category: row.category,
                    queue: self.queue,
                    expires_at: row.expires_at,
                    recipient: row.recipient,
                    device,
                    own_data: row.data,
                    source: source.clone(),
                    outlet: way.outlet.clone(),
                    _slots: slots,
                });
            }
        }
        Ok(())
    }

    /// Returns the rows that keep their place.
    fn hold_blocked(&mut self, turns: &mut HashMap<EnvironmentId, &mut Turn>) -> Vec<Claimed> {
        let mut put_back = Vec::new();
        for (row, way) in self.blocked.drain(..) {
            let turn = turns.get_mut(&environment(&row)).expect("only these lanes were asked");
            match way.and_then(|way| {
                turn.ways.hold(way, (self.queue.priority, turn.setup.revision), row.now)
            }) {
                Some(wait) => self.stopped.push(hold(&row, turn, wait)),
                None => {
                    turn.result.put_back += 1;
                    put_back.push(row);
                }
            }
        }
        put_back
    }
}
