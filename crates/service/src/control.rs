//! Cancelling a notification, and retrying a delivery by hand.

use domain::{DeliveryId, Invalid, NotificationId, Permission, Reason, Status, Time, time::HOUR};
use ledger::{
    Db,
    settle::{self, Transition},
};
use serde::Serialize;
use utoipa::ToSchema;

use crate::{Caller, Error, Result, Service};

#[derive(Debug, Serialize, ToSchema)]
pub struct Cancellation {
    /// Deliveries that this call stopped.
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
        let scope = caller.allowed_to(Permission::Send)?;
        let all = self.read_notification(&caller.setup, id).await?.deliveries;
        let all: Vec<_> = all.iter().map(|delivery| delivery.id).collect();
        let mut tx = self.db.begin().await?;
        let stopped = settle::take_waiting(&mut tx, scope, &all).await?;
        let (now, reason) = (Time::now(), Some(Reason::CancelledByRequest));
        let cancel =
            |&id| Transition::from_queued((scope.environment, id), now, Status::Cancelled, reason);
        settle::apply(&mut tx, &stopped.iter().map(cancel).collect::<Vec<_>>()).await?;
        if !stopped.is_empty() && caller.as_member().is_ok() {
            caller.audit(&mut tx, &format!("Cancelled {id}")).await?;
        }
        Db::commit(tx).await?;
        let all = self.read_notification(&caller.setup, id).await?.deliveries;
        let too_late = all.iter().filter(|delivery| delivery.status != Status::Cancelled).count();
        Ok(Cancellation { cancelled: stopped.len(), too_late })
    }

    /// Gives a delivery three fresh attempts under its own id. If its deadline has passed, asking
    /// for this overrules it, for an hour.
    pub async fn retry(&self, caller: &Caller, id: DeliveryId) -> Result<Retried> {
        let scope = caller.allowed_to(Permission::Send)?;
        let mut tx = self.db.begin().await?;
        let standing = settle::lock_delivery(&mut tx, scope.environment, id).await?;
        let standing = standing.ok_or(Error::NotFound("delivery"))?;
        if !standing.status.can_be_retried_by_hand() {
            let detail = "Only a failed, expired or unknown delivery can be retried.";
            return Err(Error::Conflict(Invalid::new("", detail).coded("not_retryable")));
        }
        let now = Time::now();
        let material = ledger::history::material(&mut tx, scope, id).await?;
        if standing.expires_at <= now && material.is_some_and(|material| material.sensitive) {
            let detail =
                "Its content was sensitive, and is not kept past its deadline. Send it anew.";
            return Err(Error::Conflict(Invalid::new("", detail).coded("not_retryable")));
        }
        let expires_at = if standing.expires_at > now { standing.expires_at } else { now + HOUR };
        let reason = Some(Reason::RetriedByHand);
        let requeue = Transition {
            from: standing.status,
            due_at: Some(now),
            expires_at: Some(expires_at),
            spent_attempts: Some(0),
            ..Transition::from_queued((scope.environment, id), now, Status::Queued, reason)
        };
        let lanes = settle::apply(&mut tx, &[requeue]).await?;
        caller.audit(&mut tx, &format!("Retried {id}")).await?;
        Db::commit(tx).await?;
        self.lanes.mark_all(lanes);
        Ok(Retried { id, status: Status::Queued, expires_at })
    }
}
