//! Matching stored receipts with their deliveries, and turning them into status, suppression and cost.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use domain::{
    DeliveryId, EnvironmentId, Money, Status, Time,
    time::{DAY, HOUR},
};
use ledger::{
    Connection, Db,
    cascades::{self, Check},
    receipts::{self, Kept, Subject, Unread},
    settle::{self, Transition},
};
use uuid::Uuid;

use super::{
    bans::{self, Word},
    judge,
};
use crate::{Error, Result, Service, directory::Setup};

const BATCH: i64 = 1000;
/// How long a receipt that has overtaken its call's outcome waits for it.
const UNTIL_SETTLED: Duration = Duration::from_millis(250);
/// For how long a repeat of a receipt without a delivery is known to be one.
const MEMORY: Duration = DAY.saturating_mul(30);

type Setups = HashMap<EnvironmentId, Arc<Setup>>;
type Subjects = BTreeMap<(EnvironmentId, DeliveryId), Subject>;

/// A batch of receipts, sorted.
#[derive(Default)]
struct Sorted<'a> {
    /// By what they are about: the earlier ones, then the new.
    kept: HashMap<Uuid, Vec<Kept>>,
    new: HashMap<Uuid, Vec<&'a Unread>>,
    too_early: Vec<&'a Unread>,
    words: Vec<Word<'a>>,
}

impl Service {
    /// Works until none is left.
    pub async fn read_receipts(&self) -> Result<()> {
        let mut most = BATCH;
        loop {
            match self.read_batch(most).await {
                Ok(taken) if taken < most as usize => return Ok(()),
                Ok(_) => most = BATCH.min(2 * most),
                Err(Error::Internal(_)) if most > 1 => most /= 2,
                Err(Error::Internal(cause)) => {
                    tracing::error!(%cause, "a receipt cannot be read, and is set aside for an hour");
                    let mut tx = self.db.begin_batch().await?;
                    let unread = receipts::take_unread(&mut tx, Time::now(), 1).await?;
                    receipts::store(
                        &mut tx,
                        &unread.iter().collect::<Vec<_>>(),
                        Time::now() + HOUR,
                    )
                    .await?;
                    Db::commit(tx).await?;
                }
                Err(error) => return Err(error),
            }
        }
    }

    async fn read_batch(&self, most: i64) -> Result<usize> {
        let (mut tx, now) = (self.db.begin_batch().await?, Time::now());
        let mut unread = receipts::take_unread(&mut tx, now, most).await?;
        if unread.is_empty() {
            return Ok(0);
        }
        unread.sort_by_key(|receipt| (receipt.received_at, receipt.at));
        let environments: HashSet<_> = unread.iter().map(|receipt| receipt.environment).collect();
        let setups = self.setups(&Vec::from_iter(environments)).await?;
        let named: HashSet<_> = unread.iter().filter_map(name).collect();
        let subjects = receipts::subjects(&mut tx, &Vec::from_iter(named)).await?;
        let mut subjects: Subjects =
            subjects.into_iter().map(|s| ((s.environment, s.id), s)).collect();

        let loose = unread.iter().filter(|receipt| receipt.delivery.is_none());
        let about = (subjects.keys().map(|(_, id)| (id.0, id.made_after())))
            .chain(loose.map(|receipt| (receipt.digest, now - MEMORY)));
        let mut sorted = Sorted::default();
        for receipt in receipts::kept(&mut tx, &about.collect::<Vec<_>>()).await? {
            sorted.kept.entry(receipt.about).or_default().push(receipt);
        }
        unread.iter().for_each(|receipt| sorted.add(receipt, &setups, &subjects));
        let Sorted { kept, mut new, mut too_early, words } = sorted;

        // First, because recipients are locked before deliveries. Doing it again is harmless.
        bans::apply(&mut tx, words).await?;
        let (mut changes, mut repriced, mut sightings, mut checks) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for subject in subjects.values_mut() {
            let (about, setup) = (subject.id.0, setups.get(&subject.environment));
            let (Some(setup), true) = (setup, new.contains_key(&about)) else { continue };
            let news = judge::new_status(subject, &kept[&about]);
            // A read or a click changes nothing of its delivery, whose lock could hold up sending.
            let may_change = news.is_some() || new[&about].iter().any(|new| new.account.is_some());
            if may_change && !lock(&mut tx, setup, subject, news.is_some()).await? {
                too_early.extend(new.remove(&about).into_iter().flatten());
                continue;
            }
            checks.extend(subject.step.map(|step| Check {
                environment: subject.environment,
                delivery: subject.id,
                step,
                at: now,
            }));
            sightings.extend(judge::sightings(subject, &kept[&about], new[&about].len()));
            let (key, mut status) = ((subject.environment, subject.id), subject.status);
            // A receipt that came early takes effect as its call ends.
            let ended = subject.attempts.last().map_or(now, |attempt| attempt.finished_at);
            let was_in_doubt = matches!(status, Status::Unknown | Status::Queued);
            let mut change = news.map(|(verdict, receipt)| Transition {
                from: std::mem::replace(&mut status, verdict.status),
                detail: receipt.detail.as_deref().filter(|_| verdict.reason.is_some()),
                // Counts the message, even if it turns out to cost nothing.
                account: receipt.account,
                cost: was_in_doubt.then_some(Money(0)),
                is_proven: true,
                ..Transition::from_queued(
                    key,
                    ended.max(receipt.received_at),
                    verdict.status,
                    verdict.reason,
                )
            });
            let mut steps = Vec::new();
            for attempt in &mut subject.attempts {
                let Some((account, cost)) = judge::reprice(attempt, &kept[&about]) else {
                    continue;
                };
                repriced.push((key.1, &*attempt));
                let plain = Transition {
                    from: status,
                    to: None,
                    ..Transition::from_queued(key, now, status, None)
                };
                steps.push(Transition {
                    account: Some(account),
                    cost: Some(cost),
                    ..change.take().unwrap_or(plain)
                });
            }
            changes.push(change.into_iter().chain(steps).collect::<Vec<_>>().into_iter());
        }
        // One statement changes a delivery once, and a second attempt's cost needs another.
        loop {
            let step: Vec<_> = changes.iter_mut().filter_map(Iterator::next).collect();
            if step.is_empty() {
                break;
            }
            settle::apply(&mut tx, &step).await?;
        }
        ledger::figures::add_sightings_across_tenants(&mut tx, &sightings).await?;
        cascades::add_checks(&mut tx, &checks).await?;
        receipts::reprice(&mut tx, &repriced).await?;
        let fresh = new.iter().flat_map(|(about, new)| kept[about].iter().rev().take(new.len()));
        receipts::keep(&mut tx, &fresh.collect::<Vec<_>>()).await?;
        receipts::store(&mut tx, &too_early, now + UNTIL_SETTLED).await?;
        Db::commit(tx).await?;
        Ok(unread.len())
    }
}

fn name(receipt: &Unread) -> Option<(EnvironmentId, DeliveryId)> {
    Some((receipt.environment, receipt.delivery?))
}

/// Makes sure that the delivery stays as it was read. False if it has moved on.
async fn lock(
    db: &mut Connection,
    setup: &Setup,
    subject: &Subject,
    will_change: bool,
) -> Result<bool> {
    Ok(match subject.status {
        // Only receipts change these, and one process reads them at a time.
        Status::HandedOff | Status::Delivered | Status::Bounced => true,
        Status::Queued if will_change => {
            !settle::take_waiting(db, setup.scope, &[subject.id]).await?.is_empty()
        }
        status => {
            let standing = settle::lock_delivery(db, subject.environment, subject.id).await?;
            standing.is_some_and(|standing| standing.status == status)
        }
    })
}

impl<'a> Sorted<'a> {
    /// Drops repeats, and receipts about a delivery that their account never had.
    fn add(&mut self, receipt: &'a Unread, setups: &'a Setups, subjects: &Subjects) {
        let Some(setup) = setups.get(&receipt.environment) else { return };
        let about = match name(receipt).map(|name| subjects.get(&name)) {
            None if bans::concerns_an_address(receipt.fact) => None,
            None | Some(None) => return,
            Some(Some(subject)) if subject.status == Status::InFlight => {
                return self.too_early.push(receipt);
            }
            Some(Some(subject)) if receipt.account.is_none() => Some((subject, None)),
            Some(Some(subject)) => match judge::attempt_of(subject, receipt) {
                None => return,
                attempt => Some((subject, attempt)),
            },
        };
        let new = judge::to_keep(receipt, about);
        let kept = self.kept.entry(new.about).or_default();
        if kept.iter().any(|kept| kept.digest == new.digest) || !judge::has_room(kept, new.fact) {
            return;
        }
        let own = about.and_then(|(_, attempt)| attempt).map(|attempt| &attempt.address);
        let was_erased = own.is_some_and(String::is_empty);
        let address =
            new.copy.as_ref().or(own.filter(|_| !was_erased)).or(receipt.address.as_ref());
        if bans::concerns_an_address(receipt.fact)
            && let Some(address) = address.cloned()
            && let Some(outlet) = receipt.account.and_then(|account| setup.outlet_of(account))
            // Such a report is believed only about the person who could have forged it.
            && !(outlet.has(|it| it.reports_by_mail) && (was_erased || own != Some(&address)))
        {
            let (channel, category) = (outlet.channel, about.map(|(subject, _)| subject.category));
            self.words.push(Word { setup, receipt, channel, address, category, was_erased });
        }
        self.new.entry(new.about).or_default().push(receipt);
        kept.push(new);
    }
}
