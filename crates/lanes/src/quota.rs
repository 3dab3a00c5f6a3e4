//! Each provider account's permits a second, shared by all workers, urgent work first.

use std::{sync::LazyLock, time::Duration};

use domain::{
    AccountId, Priority, Time,
    quota::{Bucket, Quota},
};
use redis::{Script, ScriptInvocation};

use crate::{Lanes, Result};

macro_rules! account_script {
    ($file:literal) => {
        LazyLock::new(|| Script::new(concat!(include_str!("account.lua"), include_str!($file))))
    };
}
pub(crate) use account_script;

static DRAW: LazyLock<Script> = account_script!("quota_draw.lua");
static SETTLE: LazyLock<Script> = account_script!("quota_settle.lua");

/// An account as its settings stood. A pause ends when they change.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Edition {
    pub id: AccountId,
    pub changed_at: Time,
}

#[derive(Debug)]
pub struct Draw {
    pub account: Edition,
    pub quota: Quota,
    pub wanted: u32,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum State {
    #[default]
    Working,
    Throttled,
    /// Its breaker is open.
    Broken,
    /// Its breaker is open, and lets one call through to see whether it still should be.
    Probing,
}

#[derive(Debug, Clone, Default)]
pub struct Grant {
    pub permits: u32,
    /// How long until asking again is worthwhile.
    pub wait: Duration,
    pub state: State,
    log_entry: String,
}

impl Grant {
    /// For what has no account.
    pub fn free(permits: u32) -> Self {
        Self { permits, ..Self::default() }
    }
}

#[derive(Debug)]
pub struct Settlement<'a> {
    pub account: Edition,
    pub grant: &'a Grant,
    pub used: u32,
    /// The lane wants no more for now, so lower priorities may draw again.
    pub is_sated: bool,
}

impl Lanes {
    pub async fn draw(&self, priority: Priority, draws: &[Draw]) -> Result<Vec<Grant>> {
        if draws.is_empty() {
            return Ok(Vec::new());
        }
        let mut call = DRAW.arg(priority.to_string());
        for Draw { account, quota, wanted } in draws {
            let bucket = quota.bucket().unwrap_or(Bucket { per_second: 0.0, burst: 0.0 });
            self.name(&mut call, *account);
            call.arg(wanted).arg(quota.per_second.unwrap_or(0));
            call.arg(bucket.per_second).arg(bucket.burst);
        }
        let grants: Vec<(u32, u64, String, String)> =
            call.invoke_async(&mut self.redis.clone()).await?;
        let grant = |(permits, millis, state, log_entry): (_, _, String, _)| Grant {
            permits,
            wait: Duration::from_millis(millis),
            state: state.parse().unwrap_or_default(),
            log_entry,
        };
        Ok(grants.into_iter().map(grant).collect())
    }

    pub async fn settle(&self, priority: Priority, settlements: &[Settlement<'_>]) -> Result<()> {
        if settlements.is_empty() {
            return Ok(());
        }
        let mut call = SETTLE.arg(priority.to_string());
        for Settlement { account, grant, used, is_sated } in settlements {
            self.name(&mut call, *account);
            call.arg(grant.permits).arg(used).arg(&grant.log_entry).arg(is_sated);
            call.arg(grant.state == State::Probing && grant.permits > 0);
        }
        Ok(call.invoke_async(&mut self.redis.clone()).await?)
    }

    pub(crate) fn name(&self, call: &mut ScriptInvocation<'_>, account: Edition) {
        call.key(self.key("account", account.id)).arg(account.changed_at.micros());
    }
}
