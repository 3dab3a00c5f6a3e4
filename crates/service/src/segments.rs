//! Segments, and finding out who is in one.

use std::{sync::Arc, time::Duration};

use domain::{
    EnvironmentId, Permission, Time, input::check_name, segment::Rule, template::check_key,
};
pub use ledger::segments::Segment;
use ledger::{Db, audience, segments};
use moka::sync::Cache;
use serde::{Deserialize, Serialize};
use tokio::{
    sync::{Mutex, Semaphore},
    time::timeout,
};
use utoipa::ToSchema;

use crate::{Caller, Error, Page, Paging, Result, Service, recipients::Recipient};

const SAMPLE: i64 = 8;
const SCANS_AT_ONCE: usize = 3;
const PATIENCE: Duration = Duration::from_secs(15);

#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewSegment {
    /// By default, its key.
    pub name: Option<String>,
    pub rule: Rule,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Members {
    pub count: i64,
    /// A few of them.
    pub sample: Vec<Recipient>,
}

/// Reading everyone holds a connection for seconds, so environments take turns, one scan each.
pub(crate) struct Scans {
    all: Semaphore,
    each: Cache<EnvironmentId, Arc<Mutex<()>>>,
}

impl Default for Scans {
    fn default() -> Self {
        Self { all: Semaphore::new(SCANS_AT_ONCE), each: Cache::new(10_000) }
    }
}

impl Scans {
    pub async fn turn(&self, environment: EnvironmentId) -> Result<impl Send> {
        let own = self.each.get_with(environment, Arc::default);
        let turn = timeout(PATIENCE, async { (own.lock_owned().await, self.all.acquire().await) });
        turn.await.map_err(|_| Error::OverLimit {
            code: "busy",
            detail: "Other counts and forecasts are still running. Wait, then repeat this."
                .to_owned(),
            retry_after: Duration::from_secs(5),
        })
    }
}

impl Service {
    pub async fn segments(&self, caller: &Caller, paging: Paging<String>) -> Result<Page<Segment>> {
        let scope = caller.allowed_to_see(Permission::Recipients)?;
        // The first key that can follow it.
        let first = paging.after.clone().unwrap_or_default() + " ";
        let found =
            segments::list(&mut *self.db.connection().await?, scope, &first, paging.rows()).await?;
        Ok(paging.page(found, |segment| segment.key.clone()))
    }

    pub async fn segment(&self, caller: &Caller, key: &str) -> Result<Segment> {
        let scope = caller.allowed_to_see(Permission::Recipients)?;
        segments::find(&mut *self.db.connection().await?, scope, key)
            .await?
            .ok_or(Error::NotFound("segment"))
    }

    pub async fn put_segment(
        &self,
        caller: &Caller,
        key: &str,
        new: NewSegment,
    ) -> Result<Segment> {
        let scope = caller.allowed_to(Permission::Recipients)?;
        let (name, rule) = (new.name.unwrap_or(key.to_owned()), new.rule);
        check_key(key)?;
        check_name("name", &name)?;
        rule.check().map_err(|invalid| invalid.under("rule"))?;
        let segment = Segment { key: key.to_owned(), name, rule, updated_at: Time::now() };
        let mut tx = self.db.begin().await?;
        segments::save(&mut tx, scope, &segment).await?;
        caller.audit(&mut tx, &format!("Saved the segment “{key}”")).await?;
        Db::commit(tx).await?;
        Ok(segment)
    }

    /// A campaign that has been started keeps its own copy of the rule.
    pub async fn remove_segment(&self, caller: &Caller, key: &str) -> Result<()> {
        let (scope, mut tx) = (caller.allowed_to(Permission::Recipients)?, self.db.begin().await?);
        segments::remove(&mut tx, scope, key)
            .await?
            .then_some(())
            .ok_or(Error::NotFound("segment"))?;
        caller.audit(&mut tx, &format!("Deleted the segment “{key}”")).await?;
        Ok(Db::commit(tx).await?)
    }

    pub async fn members(&self, caller: &Caller, rule: &Rule) -> Result<Members> {
        let scope = caller.allowed_to_see(Permission::Recipients)?;
        let test = rule.check().map_err(|invalid| invalid.under("rule"))?;
        let _turn = self.scans.turn(scope.environment).await?;
        let db = &mut *self.db.connection().await?;
        let count = audience::count(db, scope, &test).await?;
        let ids = audience::sample(db, scope, &test, SAMPLE.min(count)).await?;
        let sample = ledger::recipients::read(db, scope, &ids).await?;
        Ok(Members { count, sample: sample.into_iter().map(Into::into).collect() })
    }
}
