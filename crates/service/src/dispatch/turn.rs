//! The policy that orders work: how much each lane may send in a round, and when it comes again.

use std::{sync::Arc, time::Duration};

use domain::{Lane, Queue, Time};
use lanes::{Draw, Mark, Refund, Taken};

use super::{
    again,
    slots::{Held, LOOK_AGAIN},
};
use crate::{
    Result, Service,
    directory::{Outlet, Setup},
};

/// A round's lanes share this many deliveries equally.
const DELIVERIES_A_ROUND: usize = 400;
const LEAST_SHARE: usize = 10;
/// How long to leave a lane whose next delivery is due, but whose recipient someone holds.
const WHILE_BUSY: Duration = Duration::from_millis(10);

/// One lane's part in a round.
pub struct Turn {
    pub lane: Taken,
    pub setup: Arc<Setup>,
    pub outlet: Arc<Outlet>,
    pub slots: Held,
    /// The most that it may authorize.
    pub permits: u32,
    /// How long until its quota has more to give.
    wait: Duration,
    /// What the claim found.
    pub result: TurnResult,
}

#[derive(Default)]
pub struct TurnResult {
    pub taken: u32,
    pub authorized: u32,
    pub next_due: Option<Time>,
    /// When the day's quota is spent: the start of the next day.
    pub resumes_at: Option<Time>,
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
        if setups.values().any(|setup| setup.outlet(queue.channel).is_none()) {
            self.refresh().await?;
            setups = self.setups(&environments).await?;
        }
        let share = (DELIVERIES_A_ROUND / taken.len()).max(LEAST_SHARE) as u32;
        let mut turns = Vec::new();
        for &lane in taken {
            // A lane without a provider leaves the line. Connecting one marks it again.
            let Some(setup) = setups.remove(&lane.environment) else { continue };
            let Some(outlet) = setup.outlet(queue.channel).cloned() else { continue };
            match outlet.slots.take(
                Lane { environment: lane.environment, queue },
                lane.since,
                share,
            ) {
                Some(slots) => {
                    let (permits, wait, result) =
                        (slots.count(), Duration::ZERO, TurnResult::default());
                    turns.push(Turn { lane, setup, outlet, slots, permits, wait, result });
                }
                None => put_back.push(again(&lane, LOOK_AGAIN)),
            }
        }

        let draw = |turn: &Turn| {
            let ((account, version), bucket) = (turn.outlet.account?, turn.outlet.quota.bucket());
            Some(Draw { account, version, bucket, wanted: turn.permits })
        };
        let draws: Vec<_> = turns.iter().filter_map(draw).collect();
        let grants = self.lanes.draw(queue.priority, &draws).await?;
        let with_accounts = turns.iter_mut().filter(|turn| turn.outlet.account.is_some());
        for (turn, grant) in with_accounts.zip(grants) {
            (turn.permits, turn.wait) = (grant.permits, grant.wait);
        }
        for turn in turns.extract_if(.., |turn| turn.permits == 0) {
            turn.outlet.slots.set_wanted(queue.priority, false);
            put_back.push(again(&turn.lane, turn.wait));
        }
        Ok(turns)
    }

    /// Returns what the turns did not use, and sends lanes that have more to the back of the line.
    pub(super) async fn end_turns(&self, queue: Queue, turns: Vec<Turn>, put_back: &mut Vec<Mark>) {
        let now = Time::now();
        let mut refunds = Vec::new();
        for Turn { lane, outlet, slots, permits, wait, result, .. } in turns {
            let has_more =
                result.resumes_at.is_none() && result.next_due.is_some_and(|due| due <= now);
            outlet.slots.set_wanted(queue.priority, has_more && slots.count() == 0);
            if let (Some(account), Some(_)) = (outlet.account_id(), outlet.quota.per_second) {
                refunds.push(Refund {
                    account,
                    permits: permits - result.authorized,
                    drained: !has_more,
                });
            }
            let Some(since) = result.next_due else { continue };
            let earliest = match result.resumes_at {
                Some(tomorrow) => tomorrow,
                None if result.authorized == permits => now + wait,
                None if result.taken == 0 => now + WHILE_BUSY,
                None => now,
            };
            put_back.push(Mark {
                environment: lane.environment,
                since,
                ready_at: since.max(earliest),
            });
        }
        // Permits that do not get back simply lapse.
        let _ = self.lanes.refund(queue.priority, &refunds).await;
    }
}
