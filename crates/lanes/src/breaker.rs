//! Whether each provider account is throttled or broken, shared by all workers.

use std::{sync::LazyLock, time::Duration};

use domain::{AccountId, Time};
use redis::{AsyncCommands, Script};

use crate::{Edition, Lanes, Result, quota::account_script};

static BREAKER: LazyLock<Script> = account_script!("breaker.lua");
static HEALTH: LazyLock<Script> = account_script!("health.lua");

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum News {
    /// Pauses it, and halves its rate.
    Throttled,
    /// Opens its breaker.
    Broke,
    /// Keeps it open for an eighth of the time that it has been, up to a minute.
    ProbeFailed,
    Mended,
}

#[derive(Debug, Default)]
pub struct Pulse {
    /// In the last whole second.
    pub calls: u32,
    /// The calls a second that it is held to while it recovers from a throttle.
    pub ceiling: Option<u32>,
    /// What it can be expected to average meanwhile.
    pub sustained: Option<u32>,
    pub paused_until: Option<Time>,
    pub broken_since: Option<Time>,
    pub problem: Option<String>,
}

impl Lanes {
    /// Returns how long the account now rests, which is no less than `rest` if the news counts.
    pub async fn tell(
        &self,
        account: Edition,
        news: News,
        rest: Duration,
        problem: &str,
    ) -> Result<Duration> {
        let mut call = BREAKER.prepare_invoke();
        self.name(&mut call, account);
        call.arg(<&str>::from(news)).arg(rest.as_millis() as u64).arg(problem);
        call.key(self.key("accounts", "broken")).arg(account.id.to_string());
        Ok(Duration::from_millis(call.invoke_async(&mut self.redis.clone()).await?))
    }

    /// The accounts whose breakers have opened. Some may have closed since.
    pub async fn suspects(&self) -> Result<Vec<AccountId>> {
        let ids: Vec<String> = self.redis.clone().smembers(self.key("accounts", "broken")).await?;
        Ok(ids.iter().flat_map(|id| id.parse()).collect())
    }

    pub async fn acquit(&self, account: AccountId) -> Result<()> {
        Ok(self.redis.clone().srem(self.key("accounts", "broken"), account.to_string()).await?)
    }

    pub async fn pulses(&self, accounts: &[Edition]) -> Result<Vec<Pulse>> {
        let mut call = HEALTH.prepare_invoke();
        accounts.iter().for_each(|account| self.name(&mut call, *account));
        let time = |millis: Option<i64>| millis.map(|millis| Time::from_micros(millis * 1000));
        let pulse = |(calls, ceiling, sustained, paused, broken, problem)| Pulse {
            calls,
            ceiling,
            sustained,
            paused_until: time(paused),
            broken_since: time(broken),
            problem,
        };
        let replies: Vec<_> = call.invoke_async(&mut self.redis.clone()).await?;
        Ok(replies.into_iter().map(pulse).collect())
    }
}
