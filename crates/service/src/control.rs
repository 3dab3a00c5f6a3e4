//! Cancelling a notification, and retrying deliveries by hand.

use domain::{
    Channel, DeliveryId, Invalid, NotificationId, Permission, Reason, Status, Time,
    digest::EventStatus, time::DAY, time::HOUR,
};
use ledger::{
    Db, Scope, Tx,
    attention::{self, Retryable, Selection},
    settle::{self, Transition},
};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Caller, Error, Result, Service, history::NotificationStory};

/// How far back the list of what needs attention, and so a bulk retry, reaches.
pub(crate) const ATTENTION_SPAN: std::time::Duration = DAY.saturating_mul(7);
pub const MOST_RETRIED: i64 = 10_000;
const CHUNK: usize = 500;

/// The newest 10,000 of the last week that match.
#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct BulkRetry {
    /// `failed`, `expired` or `unknown`.
    pub status: Status,
    pub reason: Option<Reason>,
    pub channel: Option<Channel>,
    /// Leaves out deliveries that are newer than this one.
    pub up_to: Option<DeliveryId>,
}

#[derive(Debug, Default, Serialize, ToSchema)]
pub struct BulkRetried {
    pub retried: usize,
    /// Their content is no longer stored.
    pub skipped: usize,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Cancellation {
    /// Deliveries that this call stopped, and events that it took out of their digests.
    pub cancelled: usize,
    /// Deliveries that were in flight or had already ended some other way.
    pub too_late: usize,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Retried {
    pub id: DeliveryId,
    pub status: Status,
    pub expires_at: Time,
}

impl Service {
    pub async fn cancel(&self, caller: &Caller, id: NotificationId) -> Result<Cancellation> {
        let scope = caller.allowed_even_if_suspended(Permission::Send)?;
        let all = self.read_notification(&caller.setup, id).await?.deliveries;
        let all: Vec<_> = all.iter().map(|delivery| delivery.id).collect();
        let mut tx = self.db.begin().await?;
        let stopped = settle::take_waiting(&mut tx, scope, &all).await?;
        let (now, reason) = (Time::now(), Some(Reason::CancelledByRequest));
        let cancel =
            |&id| Transition::from_queued((scope.environment, id), now, Status::Cancelled, reason);
        settle::apply(&mut tx, &stopped.iter().map(cancel).collect::<Vec<_>>()).await?;
        let events = ledger::digests::cancel(&mut tx, scope, id).await?;
        if stopped.len() + events > 0 && caller.as_member().is_ok() {
            caller.audit(&mut tx, &format!("Cancelled {id}")).await?;
        }
        Db::commit(tx).await?;
        let NotificationStory { deliveries: all, digests, .. } =
            self.read_notification(&caller.setup, id).await?;
        let too_late = all.iter().filter(|delivery| delivery.status != Status::Cancelled).count()
            + digests.iter().filter(|event| event.status != EventStatus::Cancelled).count();
        // One that a provider may already have is stopped, and does not end as cancelled.
        let stopped: std::collections::HashSet<_> = stopped.into_iter().collect();
        let ours = all.iter().filter(|d| d.status == Status::Cancelled && stopped.contains(&d.id));
        Ok(Cancellation { cancelled: ours.count() + events, too_late })
    }

    /// Gives a delivery three fresh attempts under its own id. If its deadline has passed, asking
    /// for this overrules it, for an hour.
    pub async fn retry(&self, caller: &Caller, id: DeliveryId) -> Result<Retried> {
        let scope = caller.allowed_to(Permission::Send)?;
        let mut tx = self.db.begin().await?;
        let locked = attention::lock(&mut tx, scope, &[id]).await?.pop();
        let requeue = requeue(scope, &locked.ok_or(Error::NotFound("delivery"))?)?;
        let expires_at = requeue.expires_at.expect("a retry has a deadline");
        self.commit_retries(tx, caller, &[requeue], &format!("Retried {id}")).await?;
        Ok(Retried { id, status: Status::Queued, expires_at })
    }

    pub async fn retry_many(&self, caller: &Caller, which: BulkRetry) -> Result<BulkRetried> {
        let scope = caller.allowed_to(Permission::Send)?;
        let BulkRetry { status, reason, channel, up_to } = which;
        if !status.can_be_retried_by_hand() {
            return Err(Invalid::new("status", "Use failed, expired or unknown.").into());
        }
        let (since, up_to) =
            (Time::now() - ATTENTION_SPAN, up_to.unwrap_or(uuid::Uuid::max().into()));
        let which = Selection { status, reason, channel, since, up_to };
        let ids = attention::select(&mut *self.db.begin_batch().await?, scope, which, MOST_RETRIED)
            .await?;
        let mut retried = 0;
        for chunk in ids.chunks(CHUNK) {
            let mut tx = self.db.begin_batch().await?;
            let locked = attention::lock(&mut tx, scope, chunk).await?;
            let still = locked.iter().filter(|delivery| delivery.status == status);
            let requeues: Vec<_> = still.flat_map(|delivery| requeue(scope, delivery)).collect();
            let action = format!("Retried {} {status} deliveries", requeues.len());
            self.commit_retries(tx, caller, &requeues, &action).await?;
            retried += requeues.len();
        }
        Ok(BulkRetried { retried, skipped: ids.len() - retried })
    }

    async fn commit_retries(
        &self,
        mut tx: Tx,
        caller: &Caller,
        requeues: &[Transition<'_>],
        action: &str,
    ) -> Result<()> {
        let lanes = settle::apply(&mut tx, requeues).await?;
        caller.audit(&mut tx, action).await?;
        Db::commit(tx).await?;
        self.lanes.mark_all(lanes);
        Ok(())
    }
}

fn requeue(scope: Scope, delivery: &Retryable) -> Result<Transition<'static>> {
    let (now, Retryable { id, status, reason, expires_at, is_fleeting, is_erased }) =
        (Time::now(), delivery);
    let refuse = |detail| Err(Error::conflict("not_retryable", detail));
    if !status.can_be_retried_by_hand() {
        return refuse("Only a failed, expired or unknown delivery can be retried.");
    } else if *is_erased {
        return refuse("Its recipient has been erased.");
    } else if *is_fleeting && (*expires_at <= now || *reason == Some(Reason::Undelivered)) {
        return refuse("Its content was sensitive or old, and is no longer kept. Send it anew.");
    }
    let reason = Some(Reason::RetriedByHand);
    Ok(Transition {
        from: *status,
        due_at: Some(now),
        expires_at: Some(if *expires_at > now { *expires_at } else { now + HOUR }),
        at_least: (*status == Status::Unknown).then_some(Status::Unknown),
        is_anew: true,
        ..Transition::from_queued((scope.environment, *id), now, Status::Queued, reason)
    })
}
