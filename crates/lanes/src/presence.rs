//! The processes that are running, as each last described itself.

use std::time::Duration;

use domain::Time;
use redis::AsyncCommands;

use crate::{Lanes, Result};

impl Lanes {
    /// Lists this description for `lasts`, in place of `earlier`.
    pub async fn announce(&self, earlier: &str, description: &str, lasts: Duration) -> Result<()> {
        let (key, now) = (self.key("processes", "alive"), Time::now());
        let mut pipe = redis::pipe();
        pipe.atomic().zrem(&key, earlier).zrembyscore(&key, 0, now.millis());
        pipe.zadd(&key, description, (now + lasts).millis());
        Ok(pipe.exec_async(&mut self.redis.clone()).await?)
    }

    pub async fn present(&self) -> Result<Vec<String>> {
        let key = self.key("processes", "alive");
        Ok(self.redis.clone().zrangebyscore(key, Time::now().millis(), "+inf").await?)
    }
}
