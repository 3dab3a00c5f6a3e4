//! The use cases, one module each. API handlers and jobs only translate to and from these.

pub mod accounts;
mod administration;
pub mod alerts;
mod batcher;
pub mod budget;
mod caller;
pub mod campaigns;
mod cascades;
pub mod categories;
pub mod center;
pub mod consent;
pub mod content;
pub mod control;
pub mod digests;
mod directory;
mod dispatch;
pub mod doctor;
mod download;
mod erasure;
mod error;
mod export;
pub mod health;
pub mod history;
pub mod imports;
pub mod inbox;
mod inquiries;
pub mod intake;
pub mod keys;
pub mod log;
pub mod metrics;
pub mod operator;
pub mod people;
pub mod receipts;
pub mod recipients;
pub mod refusals;
mod retention;
pub mod segments;
pub mod settings;
pub mod suppressions;
pub mod templates;
pub mod tenants;
pub mod topics;
mod upkeep;
mod vault;
pub mod webhooks;

use std::{sync::Arc, time::Duration};

pub use caller::Caller;
pub use download::Download;
pub use error::{Error, Result, StartError};
use ipnet::IpNet;
use lanes::Lanes;
use ledger::Db;
pub use ledger::{Page, Paging};
pub use providers::Guard;
use providers::Network;
use tokio_util::task::TaskTracker;

use crate::{directory::Directory, vault::Vault};

#[derive(Default)]
pub struct Config {
    pub database_url: String,
    pub redis_url: String,
    pub secret: String,
    /// They open what they sealed, and seal nothing new.
    pub other_secrets: Vec<String>,
    /// Whose `X-Forwarded-For` is believed.
    pub proxies: Vec<IpNet>,
    /// The longest that any tenant's history is kept.
    pub keep_days: Option<i32>,
    /// Where people reach this service, without a final slash.
    pub public_url: String,
    pub guard: Guard,
    pub sign_up_is_open: bool,
    /// A live API key that the service sends its own mail with.
    pub mail_key: Option<String>,
    /// The longest that one call to a provider may take.
    pub provider_timeout: Duration,
    /// The wait after a first failed attempt.
    pub retry_delay: Duration,
    /// Every page then says that its traffic is simulated.
    pub is_demo: bool,
}

impl Config {
    /// How long a worker owns a delivery. It exceeds the timeout, or a slow call would look like
    /// a crash; a longer one would delay noticing a real crash.
    fn lease(&self) -> Duration {
        self.provider_timeout * 3 / 2
    }
}

pub struct Service {
    config: Config,
    db: Db,
    lanes: Lanes,
    network: Network,
    vault: Vault,
    directory: Directory,
    intake: intake::Intake,
    dispatch: dispatch::Dispatch,
    receipts: receipts::Receipts,
    amendments: consent::amend::Amendments,
    tracer: refusals::Tracer,
    key_uses: keys::Uses,
    uploads: imports::Uploads,
    scans: segments::Scans,
    streams: inbox::Streams,
    posters: webhooks::Posters,
    /// Work that a shutdown must see through: calls under way, and what is still to be written.
    unfinished: TaskTracker,
}

pub async fn migrate(database_url: &str) -> Result<(), StartError> {
    Ok(Db::new(database_url)?.migrate().await?)
}

impl Service {
    /// Needs Postgres to be there. Redis may come later.
    pub async fn start(config: Config) -> Result<Arc<Self>, StartError> {
        let db = Db::new(&config.database_url)?;
        if !db.is_migrated().await? {
            return Err(StartError::NotMigrated);
        }
        let vault = Vault::new(&config.secret, &config.other_secrets)?;
        let installation = {
            let mut connection = db.connection().await?;
            ledger::upkeep::add_partitions(&mut connection, upkeep::PARTITIONS_AHEAD).await?;
            ledger::installation::open(&mut connection, &vault.check()).await?
        };
        vault.open(b"check", &installation.secret_check).ok_or(StartError::WrongSecret)?;

        let lanes = Lanes::new(&config.redis_url, installation.id.simple())?;
        let ringer = lanes.clone();
        tokio::spawn(async move { ringer.keep_ringing().await });
        let network = Network::new(config.guard.clone(), config.provider_timeout)
            .map_err(|error| StartError::Network(error.into()))?;
        Ok(Arc::new(Self {
            directory: Directory::new(installation.revision),
            intake: intake::Intake::start(&db, &lanes),
            dispatch: dispatch::Dispatch::start(&db, &lanes, config.retry_delay),
            receipts: receipts::Receipts::start(&db),
            amendments: consent::amend::start(&db, &lanes),
            tracer: refusals::Tracer::start(&db),
            key_uses: keys::Uses::default(),
            uploads: imports::Uploads::default(),
            scans: segments::Scans::default(),
            streams: inbox::Streams::default(),
            posters: webhooks::Posters::default(),
            unfinished: TaskTracker::new(),
            config,
            db,
            lanes,
            network,
            vault,
        }))
    }

    pub fn lanes(&self) -> &Lanes {
        &self.lanes
    }

    pub fn public_url(&self) -> &str {
        &self.config.public_url
    }

    pub fn proxies(&self) -> &[IpNet] {
        &self.config.proxies
    }

    pub fn is_demo(&self) -> bool {
        self.config.is_demo
    }

    /// Where the dashboard's sessions are kept, and the key that signs their cookies.
    pub fn sessions(&self) -> (ledger::SessionStore, [u8; 64]) {
        (self.db.session_store(), vault::cookie_key(&self.config.secret))
    }

    /// Whether requests can be served. Intake does not need Redis.
    pub async fn check_ready(&self) -> Result<()> {
        self.refresh().await
    }

    /// Waits for calls under way and records their outcomes. Stop taking work first.
    pub async fn finish(&self) {
        self.unfinished.close();
        if tokio::time::timeout(self.config.lease(), self.unfinished.wait()).await.is_err() {
            tracing::error!("stopping with outcomes unrecorded; their deliveries will be unknown");
        }
        self.lanes.flush().await;
    }
}
