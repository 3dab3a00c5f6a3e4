//! Everything on Redis: which lanes are ready, the jobs that wake workers, and shared counters.
//!
//! Nothing here is the truth. Any of it can be lost, and the sweeper rebuilds it from Postgres.

mod breaker;
mod inboxes;
mod jobs;
mod presence;
mod quota;
mod ready;
mod spending;

use std::{fmt::Display, sync::Arc, time::Duration};

pub use breaker::{News, Pulse};
pub use jobs::{JobStorage, WakeUp};
pub use quota::{Draw, Edition, Grant, Settlement, State};
pub use ready::{Mark, Taken};
use redis::{
    Client,
    aio::{ConnectionManager, ConnectionManagerConfig},
};

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("Redis: {0}")]
    Redis(#[from] redis::RedisError),
    #[error("the job queue: {0}")]
    Jobs(String),
}

#[derive(Clone)]
pub struct Lanes {
    client: Client,
    redis: ConnectionManager,
    prefix: Arc<str>,
    bell: Arc<ready::Bell>,
}

impl Lanes {
    /// Does not connect until a command needs to. `namespace` sets this installation's keys apart.
    pub fn new(url: &str, namespace: impl Display) -> Result<Self> {
        let client = Client::open(url)?;
        // Callers all have their own way to try again, so a command fails fast.
        let config = ConnectionManagerConfig::new()
            .set_number_of_retries(0)
            .set_connection_timeout(Some(Duration::from_secs(2)))
            .set_response_timeout(Some(Duration::from_secs(2)));
        Ok(Self {
            redis: ConnectionManager::new_lazy_with_config(client.clone(), config)?,
            client,
            prefix: format!("tidings:{namespace}").into(),
            bell: Arc::default(),
        })
    }

    /// True for one caller in each `period`, and at once after Redis has lost its data.
    pub async fn take_turn(&self, duty: &str, period: Duration) -> Result<bool> {
        let mut set = redis::cmd("SET");
        set.arg(self.key("turn", duty)).arg(1).arg("NX").arg("PX").arg(period.as_millis() as u64);
        Ok(set.query_async(&mut self.redis.clone()).await?)
    }

    pub async fn version(&self) -> Result<String> {
        let info: redis::InfoDict =
            redis::cmd("INFO").arg("server").query_async(&mut self.redis.clone()).await?;
        Ok(info.get("redis_version").unwrap_or_default())
    }

    fn key(&self, kind: &str, name: impl Display) -> String {
        format!("{}:{kind}:{name}", self.prefix)
    }
}
