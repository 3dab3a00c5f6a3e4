//! Duties that run on timers. Any number of processes may do each at once.

use std::time::Duration;

use domain::{
    Reason, Status, Time,
    figures::GRAINS,
    outcome::{Outcome, Situation},
    time::DAY,
};
use ledger::{
    Db, figures,
    settle::{self, Ending, Transition},
    upkeep,
};

use crate::{Result, Service, dispatch::Aftermath};

pub const PARTITIONS_AHEAD: i32 = 7;
/// The longest that a lane can go unnoticed after a crash took its mark.
const SWEEP_PERIOD: Duration = Duration::from_secs(2);
/// For the sandbox and webhooks' messages.
const TRACES_LAST: Duration = DAY.saturating_mul(7);
/// Rows in one transaction.
pub(crate) const CHUNK: i64 = 2000;

impl Service {
    /// Marks every lane that has work, whatever Redis has been told or has lost.
    pub async fn sweep_lanes(&self) -> Result<()> {
        if self.lanes.take_turn("sweep", SWEEP_PERIOD).await? {
            let waiting = upkeep::waiting_lanes(&mut *self.db.begin_batch().await?).await?;
            self.lanes.mark_all(waiting);
            self.lanes.vacuum_jobs().await?;
        }
        self.lanes.ring_all();
        Ok(())
    }

    /// Makes deliveries `unknown` when their worker never said how the call ended.
    pub async fn lapse_leases(&self) -> Result<()> {
        self.release_files();
        let leases = settle::lapsed_leases(&mut *self.db.connection().await?, CHUNK * 5).await?;
        if !leases.is_empty() {
            tracing::warn!(count = leases.len(), "leases lapsed; their deliveries are unknown");
        }
        for lease in leases {
            let setup = self.setup(lease.environment).await?;
            let outlet = lease.account.and_then(|account| setup.outlet_of(account));
            let repeats_harmlessly = lease.account.is_none()
                || outlet.is_some_and(|outlet| outlet.has(|it| it.repeats_harmlessly));
            let situation =
                Situation { spent: lease.spent_attempts, repeats_harmlessly, others: None };
            self.record(
                Ending::new(lease, Outcome::Lapsed),
                situation,
                Time::now(),
                Aftermath::None,
            )
            .await;
        }
        Ok(())
    }

    /// Ends stale deliveries that no claim reaches, as behind a quota or without a provider.
    pub async fn expire_waiting(&self) -> Result<()> {
        in_chunks(|| async {
            let mut tx = self.db.begin_batch().await?;
            let stale = settle::take_expired(&mut tx, CHUNK).await?;
            let (now, reason) = (Time::now(), Some(Reason::DeadlinePassed));
            let expire =
                |&delivery| Transition::from_queued(delivery, now, Status::Expired, reason);
            settle::apply(&mut tx, &stale.iter().map(expire).collect::<Vec<_>>()).await?;
            Db::commit(tx).await?;
            Ok(stale.len() as i64)
        })
        .await
    }

    /// Wakes deliveries that were held for an account, once their tenant has changed anything. A
    /// budget can also come to have room by itself, when a call fails or a price is corrected.
    pub async fn release_held(&self) -> Result<()> {
        let budgets = self.count_spending().await?.into_iter();
        let spent: Vec<_> =
            budgets.filter(|(_, budget)| budget.is_spent()).map(|(id, _)| id).collect();
        in_chunks(|| async {
            let (mut tx, now) = (self.db.begin_batch().await?, Time::now());
            let held = settle::take_held(&mut tx, &spent, CHUNK).await?;
            let wake = |&delivery| Transition {
                due_at: Some(now),
                is_quiet: true,
                ..Transition::from_queued(delivery, now, Status::Queued, None)
            };
            let lanes = settle::apply(&mut tx, &held.iter().map(wake).collect::<Vec<_>>()).await?;
            Db::commit(tx).await?;
            self.lanes.mark_all(lanes);
            Ok(held.len() as i64)
        })
        .await
    }

    pub async fn purge_sensitive(&self) -> Result<()> {
        in_chunks(|| async {
            ledger::inbox::purge_across_tenants(&mut *self.db.batch_connection().await?, CHUNK)
                .await
        })
        .await?;
        in_chunks(|| async {
            let mut tx = self.db.begin_batch().await?;
            let looked_at = upkeep::purge_sensitive(&mut tx, CHUNK).await?;
            Db::commit(tx).await.map(|()| looked_at)
        })
        .await
    }

    pub async fn fold_rollups(&self) -> Result<()> {
        in_chunks(|| async { upkeep::fold_deltas(&mut *self.db.connection().await?, CHUNK).await })
            .await
    }

    /// Adds the coming days' partitions, and removes what has had its time.
    pub async fn tidy(&self) -> Result<()> {
        let (db, before) = (&self.db, Time::now() - TRACES_LAST);
        upkeep::add_partitions(&mut *db.connection().await?, PARTITIONS_AHEAD).await?;
        upkeep::purge_access(&mut *db.connection().await?).await?;
        upkeep::purge_account_counts(&mut *db.connection().await?, Time::now()).await?;
        while ledger::attachments::purge_across_tenants(&mut *db.connection().await?, 10).await? > 0
        {
        }
        ledger::alerts::purge_across_tenants(&mut *db.connection().await?).await?;
        for grain in &GRAINS[..2] {
            in_chunks(|| async {
                figures::purge_across_tenants(&mut *db.connection().await?, *grain, CHUNK).await
            })
            .await?;
        }
        ledger::imports::purge_one_across_tenants(&mut *db.connection().await?).await?;
        in_chunks(|| async { upkeep::purge_keys(&mut *db.connection().await?, CHUNK).await })
            .await?;
        in_chunks(|| async {
            ledger::webhook_messages::purge_across_tenants(
                &mut *db.batch_connection().await?,
                before,
                CHUNK,
            )
            .await
        })
        .await?;
        in_chunks(|| async {
            upkeep::purge_sandbox(&mut *db.connection().await?, before, CHUNK).await
        })
        .await
    }
}

pub(crate) async fn in_chunks<F: Future<Output = ledger::Result<i64>>>(
    chunk: impl Fn() -> F,
) -> Result<()> {
    while chunk().await? == CHUNK {}
    Ok(())
}
