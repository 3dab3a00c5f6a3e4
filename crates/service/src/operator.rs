//! The operator's console: tenants, processes and queues. It has no way to any message.

use std::{collections::BTreeMap, time::Duration};

use domain::{
    Channel, Invalid, LinkId, Queue, TenantId, Time, new_id,
    time::{DAY, HOUR, MINUTE},
};
pub use ledger::oversight::{Load, Tenant};
use ledger::{oversight, upkeep};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::{Error, Page, Paging, Result, Service, tenants::OPERATOR};

const LINK_LASTS: Duration = MINUTE.saturating_mul(15);
const VISIT_LASTS: Duration = HOUR.saturating_mul(8);
const PRESENCE_LASTS: Duration = Duration::from_secs(15);

/// Made only from an operator's link. A browser's session keeps it, on the server.
#[derive(Serialize, Deserialize)]
pub struct Operator {
    until: Time,
}

impl Operator {
    pub fn check(&self) -> Result<()> {
        if Time::now() < self.until { Ok(()) } else { Err(Error::NotFound("link")) }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Process {
    pub host: String,
    pub pid: u32,
    pub version: String,
    pub started_at: Time,
    pub serves: bool,
    pub sends: Vec<Channel>,
    /// Its calls under way, and outcomes still to be recorded.
    pub unfinished: usize,
}

/// This process, and how it last described itself.
pub struct Presence(Process, Mutex<String>);

impl Presence {
    pub fn new(host: String, serves: bool, sends: &[Channel]) -> Self {
        let (pid, version) = (std::process::id(), env!("CARGO_PKG_VERSION").to_owned());
        let (started_at, sends) = (Time::now(), sends.to_vec());
        Self(
            Process { host, pid, version, started_at, serves, sends, unfinished: 0 },
            Mutex::default(),
        )
    }
}

/// One channel and priority that has work due.
#[derive(Debug)]
pub struct QueueHealth {
    pub queue: Queue,
    pub environments: usize,
    pub oldest_due_at: Time,
}

pub struct System {
    /// None while Redis cannot be reached.
    pub processes: Option<Vec<Process>>,
    pub queues: Vec<QueueHealth>,
    pub queued: i64,
    pub load: Load,
}

impl Service {
    /// For someone at the command line, who has shown that they hold the installation's secret.
    pub fn operator_link(&self) -> String {
        let token =
            self.vault.seal_token(b"operator", (new_id::<LinkId>(), Time::now() + LINK_LASTS));
        format!("{}/operator/link/{token}", self.public_url())
    }

    /// A link works once.
    pub async fn admit_operator(&self, token: &str) -> Result<Operator> {
        let ((id, expires_at), now): ((LinkId, Time), _) =
            (self.vault.open_token(b"operator", token)?, Time::now());
        let (db, hash) =
            (&mut *self.db.connection().await?, crate::vault::token_hash(&id.to_string()));
        let (uses, _) = ledger::throttles::count(db, &hash, expires_at + HOUR).await?;
        let is_good = uses == 1 && now < expires_at;
        is_good.then_some(Operator { until: now + VISIT_LASTS }).ok_or(Error::NotFound("link"))
    }

    pub async fn announce(&self, Presence(process, earlier): &Presence) -> Result<()> {
        let process = Process { unfinished: self.unfinished.len(), ..process.clone() };
        let description = serde_json::to_string(&process).expect("plain data");
        let earlier = std::mem::replace(&mut *earlier.lock(), description.clone());
        Ok(self.lanes.announce(&earlier, &description, PRESENCE_LASTS).await?)
    }

    pub async fn system(&self, operator: &Operator) -> Result<System> {
        operator.check()?;
        self.survey().await
    }

    /// Counts alone, which name no tenant.
    pub async fn survey(&self) -> Result<System> {
        let processes = self.lanes.present().await.ok().map(|all| {
            let mut all: Vec<Process> =
                all.iter().flat_map(|json| serde_json::from_str(json)).collect();
            all.sort_by_key(|process| process.started_at);
            all
        });
        let (mut queues, now) = (BTreeMap::new(), Time::now());
        let lanes = upkeep::waiting_lanes(&mut *self.db.begin_batch().await?).await?;
        for (lane, due_at) in lanes.into_iter().filter(|(_, due_at)| *due_at <= now) {
            let (queue, empty) = (
                lane.queue,
                QueueHealth { queue: lane.queue, environments: 0, oldest_due_at: now },
            );
            let health = queues.entry((queue.channel, queue.priority.index())).or_insert(empty);
            health.environments += 1;
            health.oldest_due_at = health.oldest_due_at.min(due_at);
        }
        let db = &mut *self.db.connection().await?;
        let queued = upkeep::backlogs(db).await?.iter().map(|(_, queued)| queued).sum();
        Ok(System {
            processes,
            queues: queues.into_values().collect(),
            queued,
            load: oversight::load(db).await?,
        })
    }

    pub async fn all_tenants(
        &self,
        operator: &Operator,
        search: &str,
        paging: Paging<TenantId>,
    ) -> Result<Page<Tenant>> {
        operator.check()?;
        let db = &mut *self.db.connection().await?;
        Ok(oversight::tenants(db, (None, search), Time::now().floor(DAY), paging).await?)
    }

    pub async fn tenant(&self, operator: &Operator, id: TenantId) -> Result<Tenant> {
        operator.check()?;
        let db = &mut *self.db.connection().await?;
        let mut found =
            oversight::tenants(db, (Some(id), ""), Time::now().floor(DAY), Paging::first(1))
                .await?;
        found.data.pop().ok_or(Error::NotFound("tenant"))
    }

    pub async fn limit_tenant(
        &self,
        operator: &Operator,
        id: TenantId,
        rate: i32,
        backlog: i32,
    ) -> Result<()> {
        operator.check()?;
        if let Some((field, _)) =
            [("rate_limit", rate), ("backlog_limit", backlog)].into_iter().find(|(_, n)| *n < 1)
        {
            return Err(Invalid::new(field, "Use 1 or more.").into());
        }
        self.set_limits(id, Some(rate), Some(backlog.into())).await.map(drop)
    }

    pub async fn suspend(&self, operator: &Operator, id: TenantId, suspended: bool) -> Result<()> {
        operator.check()?;
        let mut tx = self.db.begin().await?;
        oversight::set_suspended(&mut tx, id, suspended)
            .await?
            .then_some(())
            .ok_or(Error::NotFound("tenant"))?;
        let action = if suspended { "Suspended sending" } else { "Resumed sending" };
        ledger::audit::add(&mut tx, id, None, OPERATOR, action).await?;
        self.commit_change(tx, id).await
    }
}
