//! Each provider account's permits a second, shared by all workers, urgent work first.

use std::{sync::LazyLock, time::Duration};

use domain::{AccountId, Priority, Time, quota::Bucket};
use redis::Script;

use crate::{Lanes, Result};

static DRAW: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("quota_draw.lua")));
static REFUND: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("quota_refund.lua")));

#[derive(Debug)]
pub struct Draw {
    pub account: AccountId,
    /// When its settings last changed. A pause ends when they change again.
    pub version: Time,
    pub bucket: Option<Bucket>,
    pub wanted: u32,
}

#[derive(Debug, Clone, Copy)]
pub struct Grant {
    pub permits: u32,
    /// How long until asking again is worthwhile.
    pub wait: Duration,
}

#[derive(Debug)]
pub struct Refund {
    pub account: AccountId,
    pub permits: u32,
    /// The lane has nothing more due, so lower priorities may draw again.
    pub drained: bool,
}

impl Lanes {
    pub async fn draw(&self, priority: Priority, draws: &[Draw]) -> Result<Vec<Grant>> {
        if draws.is_empty() {
            return Ok(Vec::new());
        }
        let mut call = DRAW.arg(priority.to_string());
        for draw in draws {
            let bucket = draw.bucket.unwrap_or(Bucket { per_second: 0.0, burst: 0.0 });
            call.key(self.key("quota", draw.account)).arg(draw.wanted);
            call.arg(bucket.per_second).arg(bucket.burst).arg(draw.version.micros());
        }
        let grants: Vec<(u32, u64)> = call.invoke_async(&mut self.redis.clone()).await?;
        let grant = |(permits, millis)| Grant { permits, wait: Duration::from_millis(millis) };
        Ok(grants.into_iter().map(grant).collect())
    }

    pub async fn refund(&self, priority: Priority, refunds: &[Refund]) -> Result<()> {
        if refunds.is_empty() {
            return Ok(());
        }
        let mut call = REFUND.arg(priority.to_string());
        for refund in refunds {
            call.key(self.key("quota", refund.account)).arg(refund.permits).arg(refund.drained);
        }
        Ok(call.invoke_async(&mut self.redis.clone()).await?)
    }

    /// Grants the account nothing until `until`, or until its settings change.
    pub async fn pause(&self, account: AccountId, version: Time, until: Time) -> Result<()> {
        let key = self.key("quota", account);
        let fields = [("paused", until.millis()), ("version", version.micros())];
        let mut pipe = redis::pipe();
        pipe.hset_multiple(&key, &fields).expire(&key, 86_400);
        Ok(pipe.exec_async(&mut self.redis.clone()).await?)
    }
}
