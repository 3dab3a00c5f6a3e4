//! Moving cascades on. Every change to one of their deliveries leaves a check in Postgres, and so
//! does every wait.

use std::collections::{BTreeSet, HashMap, HashSet};

use domain::{
    DeliveryId, EnvironmentId, Status, Time,
    cascade::{Move, Step},
    send::DEFAULT_LIFETIME,
};
use ledger::{
    Db,
    cascades::{self, Check, Standing},
    settle::{self, Transition},
};

use crate::{Result, Service};

const AT_ONCE: i64 = 1000;

fn how_it_reached(step: &Step) -> String {
    format!(
        "By {}, it was {}.",
        step.channel,
        if step.is_read { "read".to_owned() } else { step.status.as_str().replace('_', " ") }
    )
}

impl Service {
    /// Works until none is due.
    pub async fn follow_cascades(&self) -> Result<()> {
        while self.follow_some().await? {}
        Ok(())
    }

    async fn follow_some(&self) -> Result<bool> {
        let (mut tx, now) = (self.db.begin_batch().await?, Time::now());
        let firsts = BTreeSet::from_iter(cascades::take_checks(&mut tx, now, AT_ONCE).await?);
        if firsts.is_empty() {
            return Ok(false);
        }
        let mut all = cascades::read(&mut tx, &Vec::from_iter(firsts)).await?;
        let environments: HashSet<_> = all.iter().map(|standing| standing.environment).collect();
        let setups = self.setups(&Vec::from_iter(environments)).await?;
        let asked: Vec<_> =
            all.iter().filter(|it| it.cascade.in_app_when_online).map(|it| it.recipient).collect();
        // Without Redis nobody is known to be online, and so they are told the usual way.
        let answers = self.lanes.are_online(&asked).await.unwrap_or_default();
        let online: HashSet<_> =
            asked.into_iter().zip(answers).filter_map(|(id, is)| is.then_some(id)).collect();

        let (mut checks, mut changes) =
            (Vec::new(), HashMap::<EnvironmentId, HashMap<DeliveryId, _>>::new());
        for Standing { environment, recipient, cascade, has_deadline, due_at, deliveries, steps } in
            &mut all
        {
            let (environment, Some(setup)) = (*environment, setups.get(environment)) else {
                continue;
            };
            steps.iter_mut().for_each(|step| step.is_served = setup.serves(step.channel));
            let mut change = |step: usize, status, reason, detail: Option<String>| {
                let starts = status == Status::Queued;
                let transition = Transition {
                    due_at: starts.then_some(now),
                    expires_at: (starts && !*has_deadline).then_some(now + DEFAULT_LIFETIME),
                    ..Transition::from_queued((environment, deliveries[step]), now, status, reason)
                };
                changes
                    .entry(environment)
                    .or_default()
                    .insert(deliveries[step], (transition, detail));
            };
            let mut look_at =
                |at| checks.push(Check { environment, delivery: deliveries[0], step: 0, at });
            match cascade.next(steps, online.contains(recipient), now) {
                Move::Start(..) if *due_at > now => look_at(*due_at),
                Move::Start(step, reason) => change(step, Status::Queued, reason, None),
                Move::Stop { steps: stopped, because_of, reason } => {
                    for step in stopped {
                        change(
                            step,
                            Status::Cancelled,
                            Some(reason),
                            Some(how_it_reached(&steps[because_of])),
                        );
                    }
                }
                Move::LookAgain(at) => look_at(at),
                Move::Nothing => {}
            }
        }

        let mut transitions = Vec::new();
        for (environment, changes) in &changes {
            // One that a claim has taken meanwhile leaves a check of its own when it is through.
            let ids: Vec<_> = changes.keys().copied().collect();
            for id in settle::take_waiting(&mut tx, setups[environment].scope, &ids).await? {
                let (transition, detail) = &changes[&id];
                transitions.push(Transition { detail: detail.as_deref(), ..*transition });
            }
        }
        let lanes = settle::apply(&mut tx, &transitions).await?;
        cascades::add_checks(&mut tx, &checks).await?;
        Db::commit(tx).await?;
        self.lanes.mark_all(lanes);
        Ok(true)
    }
}
