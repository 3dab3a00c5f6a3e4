//! How much of a tenant's rate limit all servers together have used.

use domain::EnvironmentId;

use crate::{Lanes, Result};

impl Lanes {
    /// Adds this process's recent use, and returns each environment's running total.
    pub async fn add_spending(&self, spent: &[(EnvironmentId, u64)]) -> Result<Vec<u64>> {
        if spent.is_empty() {
            return Ok(Vec::new());
        }
        let mut pipe = redis::pipe();
        for (environment, recipients) in spent {
            let key = self.key("spent", environment.0);
            pipe.incr(&key, recipients).expire(&key, 60).ignore();
        }
        Ok(pipe.query_async(&mut self.redis.clone()).await?)
    }
}
