//! What an operator does once in a long while: changing the secret, restoring a dump, deleting a tenant.

use std::time::Duration;

use domain::{Invalid, Reason, Status, TenantId, Time};
use ledger::{
    Db, deletion, installation,
    settle::{self, Transition},
};
use tokio::time::sleep;

use crate::{Result, Service, upkeep::CHUNK};

/// By then, every process has heard of a change.
const NEWS_TRAVELS: Duration = Duration::from_secs(2);

impl Service {
    /// Encrypts with the main secret all that another one had. Says how many values those were.
    pub async fn reseal(&self) -> Result<usize> {
        let seal_anew = |owner: &[u8], sealed: &[u8]| {
            let anew = self.vault.seal(owner, &self.vault.open(owner, sealed)?);
            (anew != sealed).then_some(anew)
        };
        let mut tx = self.db.begin().await?;
        let count = installation::reseal(&mut tx, &self.vault.check(), seal_anew).await?;
        Db::commit(tx).await?;
        Ok(count)
    }

    /// Call before serving or sending. The installation that a dump was taken from may have gone on to
    /// send whatever has come due since, so that becomes `unknown` unless the operator knows better.
    pub async fn notice_restore(&self, send_anyway: bool) -> Result<()> {
        if !installation::is_restored(&mut *self.db.connection().await?).await? {
            return Ok(());
        }
        let (db, now) = (&mut self.db.patient_connection().await?, Time::now());
        let mut tx = Db::begin_on(db).await?;
        if installation::settle_in(&mut tx).await? && !send_anyway {
            installation::stop_sources(&mut tx, now).await?;
            let overdue = installation::take_overdue(&mut tx, now).await?;
            Db::plan_for_batches(&mut tx).await?;
            for chunk in overdue.chunks(CHUNK as usize) {
                let doubt =
                    |&id| Transition::from_queued(id, now, Status::Unknown, Some(Reason::Restored));
                settle::apply(&mut tx, &chunk.iter().map(doubt).collect::<Vec<_>>()).await?;
            }
            tracing::warn!(
                count = overdue.len(),
                "restored from a dump; what had come due is unknown"
            );
        }
        Ok(Db::commit(tx).await?)
    }

    /// One that breaks off can be asked for again.
    pub async fn delete_tenant(&self, id: TenantId, name: &str) -> Result<()> {
        let mut tx = self.db.begin().await?;
        let environments = deletion::close(&mut tx, id).await?;
        let stored = ledger::tenants::environments_across_tenants(&mut tx, &environments).await?;
        let stored = stored.first().ok_or(Invalid::new("id", "No tenant has this id."))?;
        if stored.settings.name != name {
            let detail =
                format!("This tenant is called “{}”. Nothing was deleted.", stored.settings.name);
            return Err(Invalid::new("name", detail).into());
        }
        self.commit_change(tx, id).await?;
        sleep(NEWS_TRAVELS).await;
        let db = &mut self.db.patient_connection().await?;
        while deletion::has_calls_under_way(db, &environments).await? {
            sleep(NEWS_TRAVELS).await;
        }
        deletion::empty(db, &environments).await?;
        ledger::tenants::announce_change(db, id).await?;
        // Its accounts could take callbacks until now, and timers may have been adding up its figures.
        sleep(NEWS_TRAVELS).await;
        deletion::empty(db, &environments).await?;
        deletion::blank(db, id).await?;
        Ok(ledger::tenants::announce_change(db, id).await?)
    }
}
