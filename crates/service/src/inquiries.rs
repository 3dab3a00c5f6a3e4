//! Asking providers what became of a message whose reply was lost, or what one cost.

use std::{collections::HashMap, sync::Arc};

use domain::{
    Reason, Status, Time,
    outcome::Outcome,
    receipt::{Fact, Receipt},
    tenant::OnUnknown,
    time::DAY,
};
use ledger::{
    Db,
    inquiries::{self, Inquiry},
    receipts::{self, Attempt, Subject},
    settle::{self, Transition},
};
use providers::Sought;

use crate::{
    Result, Service,
    directory::{Outlet, Setup},
    receipts::unread,
};

/// Each round waits four times as long as the one before, starting from the delay of a retry.
const LAST_ROUND: i16 = 6;
/// A price takes a while to be known, so its inquiry starts as if this round were over.
pub const PRICE_ROUND: i16 = 2;
/// By now a callback has had its time.
pub const RESEND_ROUND: i16 = 3;
const BATCH: i64 = 200;

/// The attempt to ask about, while there is something to learn.
fn open_question(subject: &Subject) -> Option<&Attempt> {
    match subject.status {
        Status::Unknown => subject.attempts.iter().rfind(|attempt| attempt.outcome.may_have_gone()),
        Status::Queued | Status::InFlight => None,
        _ => {
            let last = subject.attempts.last().filter(|attempt| !attempt.is_priced)?;
            (last.outcome == Outcome::Accepted || last.outcome.may_have_gone()).then_some(last)
        }
    }
}

impl Service {
    /// Starts every round that is due, and does not wait for the providers' answers.
    pub async fn inquire(self: &Arc<Self>) -> Result<()> {
        loop {
            let mut tx = self.db.begin_batch().await?;
            let due = inquiries::take_due(&mut tx, self.config.retry_delay, BATCH).await?;
            let named: Vec<_> = due.iter().map(|due| (due.environment, due.delivery)).collect();
            let subjects = receipts::subjects(&mut tx, &named).await?;
            let mut subjects: HashMap<_, _> = subjects.into_iter().map(|s| (s.id, s)).collect();
            let (mut over, mut lanes) = (Vec::new(), Vec::new());
            for &Inquiry { environment, delivery, round } in &due {
                let (setup, subject) = (self.setup(environment).await?, subjects.remove(&delivery));
                let is_open = match subject {
                    Some(subject) if let Some(resend) = resend(&setup, &subject, round) => {
                        lanes.extend(settle::apply(&mut tx, &[resend]).await?);
                        false
                    }
                    Some(subject) => self.ask_about(&setup, subject),
                    None => false,
                };
                over.extend((!is_open || round >= LAST_ROUND).then_some(delivery));
            }
            inquiries::close(&mut tx, &over).await?;
            Db::commit(tx).await?;
            self.lanes.mark_all(lanes);
            if due.len() < BATCH as usize {
                return Ok(());
            }
        }
    }

    /// Says whether there is reason to come back to it.
    fn ask_about(self: &Arc<Self>, setup: &Setup, subject: Subject) -> bool {
        let is_unknown = subject.status == Status::Unknown;
        let attempt = open_question(&subject).filter(|attempt| !attempt.address.is_empty());
        let outlet =
            attempt.and_then(|attempt| setup.outlet_of(attempt.account?)).filter(|outlet| {
                outlet.has(if is_unknown { |it| it.has_lookup } else { |it| it.prices_later })
            });
        let Some(outlet) = outlet.cloned() else { return is_unknown };
        // A provider that is slow to answer misses its own rounds, and delays nobody else's.
        if let Some(turn) = outlet.gauge.turn_to_ask() {
            let this = self.clone();
            tokio::spawn(async move { (this.look_up(&outlet, &subject).await, drop(turn)) });
        }
        true
    }

    async fn look_up(&self, outlet: &Outlet, subject: &Subject) -> Option<()> {
        let (attempt, delivery) = (open_question(subject)?, subject.id);
        let sought = Sought {
            delivery,
            address: &attempt.address,
            authorized_at: attempt.authorized_at,
            provider_ref: attempt.provider_ref.as_deref(),
            text_digest: attempt.text_digest,
        };
        let not_found = |detail: Option<String>| {
            let key = format!("{delivery} {} {}", attempt.number, detail.is_some());
            let receipt =
                Receipt { delivery: Some(delivery), detail, ..Receipt::new(Fact::NotFound, key) };
            Vec::from_iter((subject.status == Status::Unknown).then_some(receipt))
        };
        let mut found =
            outlet.provider()?.look_up(sought).await.unwrap_or_else(|why| not_found(Some(why)));
        // A lookup that compares texts can find the same words, sent before.
        if attempt.text_digest.is_some()
            && let Some(id) = found.first().and_then(|first| first.provider_ref.as_ref())
        {
            let (db, since) =
                (&mut *self.db.connection().await.ok()?, attempt.authorized_at - 2 * DAY);
            if receipts::is_anothers(db, subject, id, since).await.ok()? {
                found.clear();
            }
        }
        if found.is_empty() {
            found = not_found(None);
        }
        let unread = |receipt| unread(subject.environment, attempt.account, receipt, Time::now());
        self.store_receipts(found.into_iter().map(unread).collect()).await.ok()
    }
}

/// The ladder's last step, taken once, where the category asks for it.
fn resend(setup: &Setup, subject: &Subject, round: i16) -> Option<Transition<'static>> {
    let (now, category) = (Time::now(), setup.category_by_id(subject.category)?);
    let is_due = subject.status == Status::Unknown
        && category.on_unknown == OnUnknown::Resend
        && round >= RESEND_ROUND
        && subject.earlier_attempts.is_none()
        && subject.expires_at > now;
    let (key, reason) = ((subject.environment, subject.id), Some(Reason::PossibleDuplicate));
    is_due.then(|| Transition {
        from: Status::Unknown,
        due_at: Some(now),
        at_least: Some(Status::Unknown),
        is_anew: true,
        ..Transition::from_queued(key, now, Status::Queued, reason)
    })
}
