//! Leaves a trace of each refused or duplicate send, so that "why did nothing arrive?" has an
//! answer even when nothing was stored.

use std::{collections::HashMap, time::Instant};

use domain::{
    EnvironmentId, NotificationId, Permission, RefusalId, Time,
    input::{LONGEST_NAME, MEGABYTE},
    new_id,
    send::MOST_RECIPIENTS,
};
use ledger::Db;
pub use ledger::refusals::{Filter, Refusal};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio_util::task::task_tracker::TaskTrackerToken;

use crate::{
    Caller, Page, Paging, Result, Service,
    batcher::{Batcher, Room},
};

/// For each environment and server, counting every recipient. Refusing a flood has to stay cheaper
/// than accepting it.
const MOST_TRACED_A_SECOND: usize = 2000;
const ROOM: Room = Room { queue_bytes: 8 * MEGABYTE, group_bytes: MEGABYTE, overlap_at: None };

pub(crate) struct Tracer {
    writer: Batcher<(Refusal, TaskTrackerToken)>,
    this_second: Mutex<(Instant, HashMap<EnvironmentId, usize>)>,
}

impl Tracer {
    pub fn start(db: &Db) -> Self {
        let db = db.clone();
        let writer = Batcher::start(ROOM, move |group| write(db.clone(), group));
        Self { writer, this_second: Mutex::new((Instant::now(), HashMap::new())) }
    }

    /// Adds to the environment's count for this second, and says whether it had room.
    fn spend(&self, environment: EnvironmentId, traced: usize) -> bool {
        let (started, counts) = &mut *self.this_second.lock();
        if started.elapsed().as_secs() >= 1 {
            (*started, *counts) = (Instant::now(), HashMap::new());
        }
        let count = counts.entry(environment).or_default();
        *count += traced;
        *count - traced < MOST_TRACED_A_SECOND
    }
}

async fn write(db: Db, group: Vec<(Refusal, TaskTrackerToken)>) {
    let (refusals, _unfinished): (Vec<_>, Vec<_>) = group.into_iter().unzip();
    let written = async {
        ledger::refusals::insert_across_tenants(&mut *db.connection().await?, &refusals).await
    };
    if let Err(error) = written.await {
        tracing::warn!(%error, lost = refusals.len(), "could not store traces of refusals");
    }
}

pub(crate) struct Refused<'a> {
    /// The request as it came, however broken.
    pub json: &'a [u8],
    pub header_key: Option<&'a str>,
    pub code: &'static str,
    pub field: Option<&'a str>,
    pub repeats: Option<NotificationId>,
}

#[derive(Default, Deserialize)]
struct Names<'a> {
    #[serde(borrow)]
    key: Option<&'a RawValue>,
    template: Option<&'a RawValue>,
    to: Option<&'a RawValue>,
    id: Option<&'a RawValue>,
    email: Option<&'a RawValue>,
    phone: Option<&'a RawValue>,
    dry_run: Option<&'a RawValue>,
}

fn storable(text: &str) -> String {
    text.chars().filter(|letter| !letter.is_control()).take(LONGEST_NAME).collect()
}

fn text_of(json: Option<&RawValue>) -> Option<String> {
    serde_json::from_str::<String>(json?.get()).ok().map(|text| storable(&text))
}

fn recipients_of(to: &RawValue) -> Vec<String> {
    let list: Vec<&RawValue> = serde_json::from_str(to.get()).unwrap_or_else(|_| vec![to]);
    let name = |addressee: &RawValue| {
        let person: Names = serde_json::from_str(addressee.get()).unwrap_or_default();
        [Some(addressee), person.id, person.email, person.phone].into_iter().find_map(text_of)
    };
    list.into_iter().take(MOST_RECIPIENTS).filter_map(name).collect()
}

impl Service {
    pub(crate) fn trace(&self, caller: &Caller, refused: Refused<'_>) {
        let environment = caller.setup.scope.environment;
        if !self.tracer.spend(environment, 1) {
            return;
        }
        let names: Names = serde_json::from_slice(refused.json).unwrap_or_default();
        if names.dry_run.is_some_and(|flag| flag.get() == "true") {
            return;
        }
        let recipients = names.to.map(recipients_of).unwrap_or_default();
        self.tracer.spend(environment, recipients.len().saturating_sub(1));
        let bytes = 512 + recipients.iter().map(|name| name.len() + 32).sum::<usize>();
        let refusal = Refusal {
            id: new_id(),
            environment,
            at: Time::now(),
            request_id: caller.request,
            code: refused.code.to_owned(),
            field: refused.field.map(storable),
            key: text_of(names.key).or(refused.header_key.map(storable)),
            template: text_of(names.template),
            recipients,
            notification: refused.repeats,
        };
        self.tracer.writer.offer((refusal, self.unfinished.token()), bytes);
    }

    pub async fn refusals(
        &self,
        caller: &Caller,
        filter: &Filter<'_>,
        paging: Paging<RefusalId>,
    ) -> Result<Page<Refusal>> {
        let scope = caller.allowed_to(Permission::Log)?;
        Ok(ledger::refusals::list(&mut *self.db.connection().await?, scope, filter, paging).await?)
    }
}
