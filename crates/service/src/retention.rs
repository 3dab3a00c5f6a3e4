//! Letting go of old content and history. Consent, suppressions, costs and figures stay, and so does
//! whatever is still to be sent.

use domain::{EnvironmentId, Time, time::DAY};
use ledger::{
    Db,
    retention::{self, Pass, Terms},
};
use tokio::time::{Instant, sleep};
use uuid::Uuid;

use crate::{
    Result, Service,
    upkeep::{CHUNK, in_chunks},
};

/// History goes by whole UTC days, as its partitions do.
fn cutoff(days: i32) -> Time {
    Time::now().floor(DAY) - DAY * days.unsigned_abs()
}

impl Service {
    /// A step that fails holds up no other. The first error is returned at the end.
    pub async fn apply_retention(&self) -> Result<()> {
        let all = retention::terms_across_tenants(
            &mut *self.db.connection().await?,
            self.config.keep_days,
        )
        .await?;
        let histories: Option<Vec<_>> = all.iter().map(|terms| terms.history).collect();
        let mut outcome = match histories.into_iter().flatten().max() {
            Some(longest) => self.drop_days_before(cutoff(longest)).await,
            None => Ok(()),
        };
        for Terms { environment, content, history, history_before } in all {
            if let Some(before) =
                history.map(cutoff).filter(|before| Some(*before) > history_before)
            {
                outcome = outcome.and(self.remove_history(environment, before).await);
            }
            if let Some(days) = content {
                outcome = outcome.and(self.release_content(environment, days).await);
            }
        }
        outcome
    }

    /// What no tenant keeps goes at almost no cost.
    async fn drop_days_before(&self, before: Time) -> Result<()> {
        let db = &mut *self.db.connection().await?;
        for day in retention::old_days(db, before).await? {
            if retention::has_work_before(db, day + DAY).await? {
                break;
            }
            retention::drop_day(db, day).await?;
        }
        Ok(())
    }

    /// Row by row. It rests for as long as it works, to leave the database to sending.
    async fn remove_history(&self, environment: EnvironmentId, before: Time) -> Result<()> {
        for pass in Pass::ALL {
            let mut next = Some(Uuid::nil());
            while let Some(after) = next {
                let (started, mut tx) = (Instant::now(), self.db.begin_batch().await?);
                if !retention::try_lock(&mut tx).await? {
                    return Ok(());
                }
                next = pass.step(&mut tx, environment, (after, before), CHUNK).await?;
                Db::commit(tx).await?;
                sleep(started.elapsed()).await;
            }
        }
        Ok(retention::mark_history(&mut *self.db.connection().await?, environment, before).await?)
    }

    async fn release_content(&self, environment: EnvironmentId, days: i32) -> Result<()> {
        in_chunks(|| async {
            let mut tx = self.db.begin_batch().await?;
            if !retention::try_lock(&mut tx).await? {
                return Ok(0);
            }
            let released = retention::release_content(&mut tx, environment, days, CHUNK).await?;
            Db::commit(tx).await.map(|()| released)
        })
        .await
    }
}
