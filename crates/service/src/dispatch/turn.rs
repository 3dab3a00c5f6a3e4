//! The policy that orders work: how much each lane may send in a round, and when it comes again.

use std::{sync::Arc, time::Duration};

use domain::{Lane, Queue, Time};
use lanes::{Draw, Grant, Mark, Settlement, Taken};

use super::{
    again,
    slots::LOOK_AGAIN,
    ways::{Way, Ways},
};
use crate::{Result, Service, directory::Setup};

/// A round's lanes share this many deliveries equally.
const DELIVERIES_A_ROUND: usize = 400;
const LEAST_SHARE: usize = 10;
/// How long to leave a lane whose next delivery is due, but whose recipient someone holds.
const WHILE_BUSY: Duration = Duration::from_millis(10);
/// How long to leave one whose deliveries went back to wait for their preferred account.
const WHILE_PATIENT: Duration = Duration::from_millis(50);

/// One lane's part in a round.
pub struct Turn {
    pub lane: Taken,
    pub setup: Arc<Setup>,
    pub share: u32,
    pub ways: Ways,
    /// What the claim found.
    pub result: TurnResult,
}

#[derive(Default)]
pub struct TurnResult {
    pub taken: u32,
    pub put_back: u32,
    pub next_due: Option<Time>,
}

impl Turn {
    /// How long until one of its accounts has more to give.
    fn wait(&self) -> Duration {
        let wait = |way: &Way| match way.slots {
            _ if way.spent.is_some() => None,
            None => Some(LOOK_AGAIN),
            Some(_) if way.used < way.permits => Some(Duration::ZERO),
            Some(_) => Some(way.grant.wait),
        };
        self.ways.all.iter().filter_map(wait).min().unwrap_or_default()
    }
}

impl Service {
    /// Gives turns to the lanes that can send now, and puts back those that cannot.
    pub(super) async fn start_turns(
        &self,
        queue: Queue,
        taken: &[Taken],
        put_back: &mut Vec<Mark>,
    ) -> Result<Vec<Turn>> {
        let environments: Vec<_> = taken.iter().map(|lane| lane.environment).collect();
        let mut setups = self.setups(&environments).await?;
        if setups.values().any(|setup| !setup.serves(queue.channel)) {
            self.refresh().await?;
            setups = self.setups(&environments).await?;
        }
        let share = (DELIVERIES_A_ROUND / taken.len()).max(LEAST_SHARE) as u32;
        let mut turns = Vec::new();
        for &lane in taken {
            // A lane without a provider, or of a suspended tenant, leaves the line until a sweep.
            let Some(setup) = setups.remove(&lane.environment).filter(|setup| !setup.is_suspended)
            else {
                continue;
            };
            let ways = setup.outlets(queue.channel).map(|outlet| {
                let slots = outlet.slots.take(
                    Lane { environment: lane.environment, queue },
                    lane.since,
                    share,
                );
                let permits = slots.as_ref().map_or(0, |slots| slots.count());
                let (outlet, grant) = (outlet.clone(), Grant::free(permits));
                Way { outlet, slots, grant, permits, used: 0, spent: None }
            });
            let ways = Ways { all: ways.collect(), budget: None };
            if !ways.all.is_empty() {
                turns.push(Turn { lane, setup, share, ways, result: TurnResult::default() });
            }
        }

        let ways = turns.iter_mut().flat_map(|turn| &mut turn.ways.all);
        let draw = |way: &Way| {
            let account = way.outlet.account.filter(|_| way.permits > 0)?;
            Some(Draw { account, quota: way.outlet.quota, wanted: way.permits })
        };
        let (draws, ways): (Vec<_>, Vec<_>) =
            ways.filter_map(|way| Some((draw(way)?, way))).unzip();
        for (way, grant) in ways.into_iter().zip(self.lanes.draw(queue.priority, &draws).await?) {
            (way.permits, way.grant) = (grant.permits, grant);
            if way.permits == 0 {
                way.outlet.slots.set_wanted(queue.priority, false);
            }
        }
        for turn in turns.extract_if(.., |turn| !turn.ways.all.iter().any(Way::is_open)) {
            put_back.push(again(&turn.lane, turn.wait()));
        }
        Ok(turns)
    }

    /// Returns what the turns did not use, and sends lanes that have more to the back of the line.
    pub(super) async fn end_turns(
        &self,
        queue: Queue,
        mut turns: Vec<Turn>,
        put_back: &mut Vec<Mark>,
    ) {
        let (now, mut settlements) = (Time::now(), Vec::new());
        for turn in &mut turns {
            let TurnResult { taken, next_due, .. } = turn.result;
            let wait = match turn.wait() {
                wait if turn.result.put_back > 0 => wait.max(WHILE_PATIENT),
                wait if taken == 0 => wait.max(WHILE_BUSY),
                wait => wait,
            };
            let environment = turn.lane.environment;
            put_back.extend(next_due.map(|since| Mark {
                environment,
                since,
                ready_at: since.max(now + wait),
            }));

            for way in &mut turn.ways.all {
                let has_more = way.spent.is_none() && next_due.is_some_and(|due| due <= now);
                let lacked_slots = way.slots.as_ref().is_none_or(|slots| slots.count() == 0);
                way.outlet.slots.set_wanted(queue.priority, has_more && lacked_slots);
                let (had_slots, is_sated) =
                    (way.slots.take().is_some(), !has_more || way.used < way.permits);
                let Way { outlet, grant, used, .. } = way;
                let account = outlet.account.filter(|_| had_slots);
                settlements.extend(account.map(|account| Settlement {
                    account,
                    grant,
                    used: *used,
                    is_sated,
                }));
            }
        }
        // Permits that do not get back simply lapse.
        let _ = self.lanes.settle(queue.priority, &settlements).await;
    }
}
