//! Receipts: a callback is verified and stored before it is answered ([`hear`]). Workers then match
//! what was stored with its deliveries ([`read`]), and draw the consequences.

mod bans;
mod hear;
mod judge;
mod read;

use std::collections::HashMap;

use domain::{AccountId, EnvironmentId, Money, Time, input::MEGABYTE, receipt::Receipt};
use ledger::{
    Db,
    receipts::{self, Unread},
};
use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use tokio::sync::oneshot;
use uuid::Uuid;

pub(crate) use self::hear::own_event;
pub use self::hear::{Incoming, NewEvent, Refused};
use crate::{
    Error, Result, Service,
    batcher::{Batcher, Room},
    intake::Allowance,
};

const ROOM: Room = Room { queue_bytes: 32 * MEGABYTE, group_bytes: MEGABYTE, overlap_at: None };
const RECEIPT_BYTES: usize = 512;

struct Job {
    receipts: Vec<Unread>,
    reply: oneshot::Sender<Result<()>>,
}

pub(crate) struct Receipts {
    writer: Batcher<Job>,
    rates: Mutex<HashMap<EnvironmentId, Allowance>>,
    /// Refused callbacks that are not counted in Postgres yet, by cause.
    failures: Mutex<HashMap<(AccountId, String), i64>>,
}

impl Receipts {
    pub fn start(db: &Db) -> Self {
        let db = db.clone();
        let writer = Batcher::start(ROOM, move |group| write(db.clone(), group));
        Self { writer, rates: Mutex::default(), failures: Mutex::default() }
    }
}

async fn write(db: Db, group: Vec<Job>) {
    let all: Vec<_> = group.iter().flat_map(|job| &job.receipts).collect();
    let stored =
        async { receipts::store(&mut *db.batch_connection().await?, &all, Time::now()).await };
    let stored = stored.await.map_err(Error::from);
    for job in group {
        let _ = job.reply.send(stored.clone());
    }
}

/// Whatever a provider has said, the result can be stored: it shares a commit with other tenants'.
pub(crate) fn unread(
    environment: EnvironmentId,
    account: Option<AccountId>,
    receipt: Receipt,
    now: Time,
) -> Unread {
    let Receipt { fact, key, delivery, provider_ref, address, at, detail, price } = receipt;
    let hash = Sha256::new().chain_update(account.map(|id| id.0).unwrap_or_default());
    let hash = hash.chain_update(fact.as_str()).chain_update(key).finalize();
    let storable =
        |text: Option<String>| text.filter(|text| text.len() <= 2000 && !text.contains('\0'));
    Unread {
        digest: Uuid::from_bytes(*hash.first_chunk().expect("32 bytes")),
        environment,
        account,
        delivery,
        received_at: now,
        at: at.map_or(now, |at| at.clamp(Time::EPOCH, now)),
        fact,
        price: price.filter(|price| (Money(0)..=Money::HIGHEST_PRICE).contains(price)),
        provider_ref: storable(provider_ref),
        address: storable(address),
        detail: storable(detail),
    }
}

impl Service {
    /// Returns once they are durable.
    pub(crate) async fn store_receipts(&self, receipts: Vec<Unread>) -> Result<()> {
        if receipts.is_empty() {
            return Ok(());
        }
        let ((reply, stored), bytes) = (oneshot::channel(), receipts.len() * RECEIPT_BYTES);
        self.receipts.writer.push(Job { receipts, reply }, bytes).await;
        stored.await.map_err(|_| Error::Unavailable("the writer dropped a group".into()))?
    }
}
