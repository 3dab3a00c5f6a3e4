//! Receipts: a callback is verified and stored before it is answered ([`hear`]). Workers then match
//! what was stored with its deliveries ([`read`]), and draw the consequences.

mod bans;
mod hear;
mod judge;
mod read;

use std::collections::HashMap;

use domain::{
    AccountId, Channel, DeliveryId, EnvironmentId, Money, RecipientId, Time, input::MEGABYTE,
    receipt::Receipt,
};
use ledger::{
    Db, history,
    receipts::{self, Unread},
};
use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use uuid::Uuid;

pub(crate) use self::hear::own_event;
pub use self::hear::{Incoming, NewEvent, Refused};
use crate::{
    Result, Service,
    batcher::{Desk, Room},
    intake::Allowance,
};

const ROOM: Room = Room { queue_bytes: 32 * MEGABYTE, group_bytes: MEGABYTE, overlap_at: None };
const RECEIPT_BYTES: usize = 512;

pub(crate) struct Receipts {
    writer: Desk<Vec<Unread>, ()>,
    /// Finds whose delivery an event is about.
    addressees: Desk<(EnvironmentId, DeliveryId), Option<(RecipientId, Channel)>>,
    rates: Mutex<HashMap<EnvironmentId, Allowance>>,
    /// Refused callbacks that are not counted in Postgres yet, by cause.
    failures: Mutex<HashMap<(AccountId, String), i64>>,
}

impl Receipts {
    pub fn start(db: &Db) -> Self {
        let (writing, reading) = (db.clone(), db.clone());
        Self {
            writer: Desk::start(ROOM, move |group| write(writing.clone(), group)),
            addressees: Desk::start(ROOM, move |ids: Vec<_>| {
                let db = reading.clone();
                async move {
                    let db = &mut *db.batch_connection().await?;
                    Ok(history::addressees_across_tenants(db, &ids).await?)
                }
            }),
            rates: Mutex::default(),
            failures: Mutex::default(),
        }
    }
}

async fn write(db: Db, group: Vec<Vec<Unread>>) -> Result<Vec<()>> {
    let all: Vec<_> = group.iter().flatten().collect();
    receipts::store(&mut *db.batch_connection().await?, &all, Time::now()).await?;
    Ok(vec![(); group.len()])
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
        let bytes = receipts.len() * RECEIPT_BYTES;
        self.receipts.writer.ask(receipts, bytes).await
    }
}
