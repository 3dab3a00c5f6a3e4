//! The apalis queues: one for each channel and priority, holding wake-ups and never messages.

use std::time::Duration;

use apalis_core::backend::{TaskSink, Vacuum};
use apalis_redis::{Config, RedisStorage};
use domain::Queue;
use futures::{Stream, StreamExt};
use redis::AsyncTypedCommands;
use serde::{Deserialize, Serialize};

use crate::{Error, Lanes, Result};

/// "Look at this queue's ready lanes." Repeating or losing one is harmless.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct WakeUp {}

pub type JobStorage = RedisStorage<WakeUp>;

impl Lanes {
    pub fn jobs(&self, queue: Queue) -> JobStorage {
        RedisStorage::new(self.redis.clone()).with_config(self.job_config(queue))
    }

    /// The queues that have just been given a job. Ends when the connection does.
    pub async fn rings(&self) -> Result<impl Stream<Item = Queue> + use<>> {
        let mut subscriber = self.client.get_async_pubsub().await?;
        subscriber.subscribe(self.key("bell", "all")).await?;
        Ok(subscriber.into_on_message().filter_map(|message| async move {
            Queue::all().find(|queue| queue.to_string().as_bytes() == message.get_payload_bytes())
        }))
    }

    /// Removes what finished jobs leave behind.
    pub async fn vacuum_jobs(&self) -> Result<()> {
        for queue in Queue::all() {
            self.jobs(queue).vacuum().await.map_err(|error| Error::Jobs(error.to_string()))?;
            let config = self.job_config(queue);
            self.redis.clone().del(&[config.done_jobs_set(), config.dead_jobs_set()]).await?;
        }
        Ok(())
    }

    /// A job that has yet to start will see the lane too, so a queue holds about one job for each
    /// process. It must stay short: apalis-redis stops for good at about 8,000.
    pub(crate) async fn wake(&self, queue: Queue, job_waiting: bool) -> Result<()> {
        if !job_waiting {
            let pushed = self.jobs(queue).push(WakeUp {}).await;
            pushed.map_err(|error| Error::Jobs(error.to_string()))?;
        }
        // apalis never announces a job itself, because every push goes through its scheduled set.
        self.redis.clone().publish(self.key("bell", "all"), queue.to_string()).await?;
        Ok(())
    }

    pub(crate) fn job_config(&self, queue: Queue) -> Config {
        Config::default()
            .queue(self.key("jobs", queue))
            .batch_size(1)
            .heartbeat_interval(Duration::from_secs(10))
            .lock_tasks(false)
            .emit_events(false)
    }
}
