//! This process's cache of keys and configuration.
//!
//! Every change raises its environment's revision in Postgres. Nothing is served from here unless
//! those revisions were read within the last second, which is how a revoked key stops working
//! everywhere in that time, with or without Redis.

mod outlet;
mod setup;
mod versions;

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use domain::{AccountId, EnvironmentId, TenantId};
use ledger::{Db, Tx, keys::Grant};
use moka::sync::Cache;
use parking_lot::RwLock;
use tokio::{sync::Mutex, time::timeout};

pub use self::{
    outlet::{Outlet, Sender, edition},
    setup::Setup,
    versions::Version,
};
use crate::{Error, Result, Service};

/// After this, one caller reads the revisions again while the others go on.
const STALE: Duration = Duration::from_millis(300);
/// After this, everyone waits for them.
const UNUSABLE: Duration = Duration::from_millis(900);
const WATCH_TIMEOUT: Duration = Duration::from_millis(1500);
const MOST_CACHED: u64 = 100_000;

pub struct Directory {
    revisions: RwLock<Revisions>,
    watch: Mutex<Watch>,
    loading: Mutex<()>,
    setups: Cache<EnvironmentId, Arc<Setup>>,
    grants: Cache<[u8; 32], Arc<Grant>>,
    homes: Cache<AccountId, EnvironmentId>,
    versions: versions::Versions,
}

struct Revisions {
    /// Of the environments that have changed since this process started.
    changed: HashMap<EnvironmentId, i64>,
    read_at: Instant,
}

struct Watch {
    newest: i64,
    last_failure: Option<(Instant, Error)>,
}

impl Directory {
    pub fn new(revision: i64) -> Self {
        Self {
            revisions: RwLock::new(Revisions { changed: HashMap::new(), read_at: Instant::now() }),
            watch: Mutex::new(Watch { newest: revision, last_failure: None }),
            loading: Mutex::new(()),
            setups: Cache::new(MOST_CACHED),
            grants: Cache::new(MOST_CACHED),
            homes: Cache::new(MOST_CACHED),
            versions: versions::cache(),
        }
    }

    fn is_current(&self, environment: EnvironmentId, revision: i64) -> bool {
        self.revisions.read().changed.get(&environment).is_none_or(|&newest| revision >= newest)
    }

    fn current_setup(&self, environment: EnvironmentId) -> Option<Arc<Setup>> {
        self.setups.get(&environment).filter(|setup| self.is_current(environment, setup.revision))
    }
}

impl Service {
    pub(crate) async fn grant(&self, hash: [u8; 32]) -> Result<Option<Arc<Grant>>> {
        self.keep_fresh().await?;
        let directory = &self.directory;
        let cached = directory.grants.get(&hash);
        if cached.as_ref().is_some_and(|key| directory.is_current(key.environment, key.revision)) {
            return Ok(cached);
        }
        let db = &mut *self.db.connection().await?;
        let grant = ledger::keys::find_across_tenants(db, &hash).await?.map(Arc::new);
        if let Some(grant) = &grant {
            directory.grants.insert(hash, grant.clone());
        }
        Ok(grant)
    }

    pub(crate) async fn setup(&self, environment: EnvironmentId) -> Result<Arc<Setup>> {
        self.keep_fresh().await?;
        match self.directory.current_setup(environment) {
            Some(setup) => Ok(setup),
            None => self
                .setups(&[environment])
                .await?
                .remove(&environment)
                .ok_or(Error::NotFound("tenant")),
        }
    }

    /// For a callback, which names only its account.
    pub(crate) async fn home_of(&self, account: AccountId) -> Result<Arc<Setup>> {
        if let Some(environment) = self.directory.homes.get(&account) {
            return self.setup(environment).await;
        }
        let found = ledger::accounts::environment_across_tenants(
            &mut *self.db.connection().await?,
            account,
        )
        .await?;
        let environment = found.ok_or(Error::NotFound("provider"))?;
        let setup = self.newest_setup(environment).await?;
        self.directory.homes.insert(account, environment);
        Ok(setup)
    }

    pub(crate) fn cached_setup(&self, environment: EnvironmentId) -> Option<Arc<Setup>> {
        self.directory.setups.get(&environment)
    }

    /// Leaves out environments that no longer exist.
    pub(crate) async fn setups(
        &self,
        environments: &[EnvironmentId],
    ) -> Result<HashMap<EnvironmentId, Arc<Setup>>> {
        self.keep_fresh().await?;
        let cached = || -> HashMap<_, _> {
            let current = |&id| Some((id, self.directory.current_setup(id)?));
            environments.iter().filter_map(current).collect()
        };
        let setups = cached();
        if setups.len() == environments.len() {
            return Ok(setups);
        }
        // One load at a time, so that an account never gets two pools of connections.
        let _loading = self.directory.loading.lock().await;
        let mut setups = cached();
        let missing: Vec<_> =
            environments.iter().copied().filter(|id| !setups.contains_key(id)).collect();
        for setup in self.load_setups(&missing).await?.into_iter().map(Arc::new) {
            self.directory.setups.insert(setup.scope.environment, setup.clone());
            setups.insert(setup.scope.environment, setup);
        }
        Ok(setups)
    }

    /// The setup with every change committed before this call. For when something seems to be
    /// missing that another process may have just added.
    pub(crate) async fn newest_setup(&self, environment: EnvironmentId) -> Result<Arc<Setup>> {
        self.refresh().await?;
        self.setup(environment).await
    }

    /// Commits a change to anything that is cached about `tenant`.
    pub(crate) async fn commit_change(&self, mut tx: Tx, tenant: TenantId) -> Result<()> {
        ledger::tenants::announce_change(&mut tx, tenant).await?;
        Db::commit(tx).await?;
        // The change is made whether or not this works, and the next caller will try again.
        let _ = self.refresh().await;
        Ok(())
    }

    pub(crate) async fn refresh(&self) -> Result<()> {
        self.refresh_if_older(Duration::ZERO).await
    }

    async fn keep_fresh(&self) -> Result<()> {
        let age = self.directory.revisions.read().read_at.elapsed();
        if age > UNUSABLE {
            return self.refresh_if_older(STALE).await;
        }
        if age > STALE
            && let Ok(mut watch) = self.directory.watch.try_lock()
        {
            return self.read_revisions(&mut watch).await;
        }
        Ok(())
    }

    async fn refresh_if_older(&self, age: Duration) -> Result<()> {
        let asked_at = Instant::now();
        let mut watch = self.directory.watch.lock().await;
        if self.directory.revisions.read().read_at + age >= asked_at {
            return Ok(());
        }
        match &watch.last_failure {
            // Those who queued behind a failed read share its answer, and so get it quickly.
            Some((failed_at, error)) if *failed_at >= asked_at => Err(error.clone()),
            _ => self.read_revisions(&mut watch).await,
        }
    }

    async fn read_revisions(&self, watch: &mut Watch) -> Result<()> {
        let started = Instant::now();
        let read = timeout(WATCH_TIMEOUT, async {
            let mut connection = self.db.watch_connection().await?;
            Ok(ledger::tenants::changes_across_tenants(&mut connection, watch.newest).await?)
        });
        let changes = read
            .await
            .unwrap_or_else(|_| Err(Error::Unavailable("Postgres does not answer".into())))
            .inspect_err(|error| watch.last_failure = Some((Instant::now(), error.clone())))?;
        watch.newest = changes.iter().map(|(_, revision)| *revision).fold(watch.newest, i64::max);
        let mut revisions = self.directory.revisions.write();
        revisions.changed.extend(changes);
        revisions.read_at = started;
        Ok(())
    }
}
