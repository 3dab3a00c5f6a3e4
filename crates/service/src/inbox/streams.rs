//! The inboxes that are open at this server. A stream is only told that its inbox has a newer
//! version, and reads the changes from Postgres as its client takes them. So one that is slow, or
//! that was away, holds no queue and misses nothing.

use std::{collections::HashMap, pin::pin, sync::Arc, time::Duration};

use async_stream::stream;
use domain::{RecipientId, Time, time::MINUTE};
use futures::{Stream, StreamExt};
use ledger::inbox::{self, Counts};
use parking_lot::Mutex;
use tokio::{
    sync::{Semaphore, watch},
    time::timeout,
};

use super::{InboxMessage, Reader};
use crate::{Error, Result, Service};

const MOST_FOR_ONE: usize = 20;
const MESSAGES_AT_ONCE: i64 = 20;
/// So that a message to everyone leaves connections for other requests.
const READS_AT_ONCE: usize = 4;
/// A client then connects again. One that has vanished does not, and so stops counting as online.
const LONGEST_STREAM: Duration = MINUTE.saturating_mul(10);
const ONLINE_FOR: Duration = Duration::from_secs(45);

pub enum Update {
    /// One that has come or changed, and the version that did it.
    Message(i64, Box<InboxMessage>),
    Counts(Counts),
}

pub(crate) struct Streams {
    /// Tells this server's word on who is online from another's.
    server: u64,
    open: Mutex<HashMap<RecipientId, Open>>,
    reads: Semaphore,
}

struct Open {
    version: watch::Sender<i64>,
    /// When the last of their streams is to end.
    until: Time,
}

impl Default for Streams {
    fn default() -> Self {
        Self {
            server: fastrand::u64(..),
            open: Mutex::default(),
            reads: Semaphore::new(READS_AT_ONCE),
        }
    }
}

impl Streams {
    fn tell(&self, changes: Vec<(RecipientId, i64)>) {
        let open = self.open.lock();
        for (open, version) in
            changes.into_iter().filter_map(|(id, version)| Some((open.get(&id)?, version)))
        {
            open.version
                .send_if_modified(|known| std::mem::replace(known, version.max(*known)) < version);
        }
    }
}

/// One stream's place among the open ones.
struct Seat {
    service: Arc<Service>,
    recipient: RecipientId,
    version: watch::Receiver<i64>,
}

impl Drop for Seat {
    fn drop(&mut self) {
        let (mut open, id) = (self.service.streams.open.lock(), self.recipient);
        // Let go under the lock, or two that leave together would each take the other to be staying.
        self.version = watch::channel(0).1;
        if open.get(&id).is_some_and(|open| open.version.is_closed()) {
            open.remove(&id);
            let service = self.service.clone();
            tokio::spawn(async move {
                service.lanes.set_online(service.streams.server, &[(id, Time::EPOCH)]).await
            });
        }
    }
}

impl Service {
    /// What has changed after the version `after`, and then each change as it comes. It always
    /// starts with, or comes to, the counts.
    pub async fn stream(
        self: &Arc<Self>,
        reader: Reader,
        mut after: Option<i64>,
    ) -> Result<impl Stream<Item = Update> + use<>> {
        let (now, recipient) = (Time::now(), reader.recipient);
        let until =
            reader.expires_at.min(now + LONGEST_STREAM.mul_f64(0.5 + fastrand::f64() / 2.0));
        let version = {
            let mut all = self.streams.open.lock();
            let open = all
                .entry(recipient)
                .or_insert_with(|| Open { version: watch::Sender::new(0), until });
            if open.version.receiver_count() >= MOST_FOR_ONE {
                let detail = "This person has 20 streams open. Close one.".to_owned();
                return Err(Error::OverLimit {
                    code: "too_many_streams",
                    detail,
                    retry_after: Duration::from_secs(10),
                });
            }
            open.until = open.until.max(until);
            open.version.subscribe()
        };
        let mut seat = Seat { service: self.clone(), recipient, version };
        let _ = self
            .lanes
            .set_online(self.streams.server, &[(recipient, until.min(now + ONLINE_FOR))])
            .await;

        Ok(stream! {
            // After an error the client connects again, with the last version that it has had.
            while let Ok((messages, counts)) = Box::pin(seat.service.changes(recipient, after)).await {
                let has_more = messages.len() as i64 == MESSAGES_AT_ONCE;
                for message in messages {
                    after = Some(message.version);
                    yield Update::Message(message.version, Box::new(InboxMessage::new(&reader.setup, message)));
                }
                if !has_more {
                    after = Some(counts.version);
                    yield Update::Counts(counts);
                    let newer = async { seat.version.wait_for(|version| *version > counts.version).await.is_ok() };
                    if timeout(until.since(Time::now()), newer).await != Ok(true) {
                        break;
                    }
                }
                if until <= Time::now() {
                    break;
                }
            }
        })
    }

    async fn changes(
        &self,
        of: RecipientId,
        after: Option<i64>,
    ) -> Result<(Vec<inbox::Message>, Counts)> {
        let (_turn, mut db) = (self.streams.reads.acquire().await, self.db.connection().await?);
        let counts = inbox::counts(&mut db, of).await?;
        let messages = match after.filter(|after| *after < counts.version) {
            Some(after) => {
                inbox::changed(&mut db, of, (after, counts.version), MESSAGES_AT_ONCE).await?
            }
            None => Vec::new(),
        };
        Ok((messages, counts))
    }

    /// Returns when Redis is lost.
    pub async fn hear_of_inboxes(&self) -> Result<()> {
        let mut changes = pin!(self.lanes.inbox_changes().await?);
        self.catch_up_streams().await?;
        while let Some(changes) = changes.next().await {
            self.streams.tell(changes);
        }
        Ok(())
    }

    /// For the changes that Redis did not pass on.
    pub async fn catch_up_streams(&self) -> Result<()> {
        let open: Vec<_> = self.streams.open.lock().keys().copied().collect();
        for some in open.chunks(1000) {
            self.streams.tell(
                inbox::versions_across_tenants(&mut *self.db.batch_connection().await?, some)
                    .await?,
            );
        }
        Ok(())
    }

    pub async fn renew_presence(&self) -> Result<()> {
        let soon = Time::now() + ONLINE_FOR;
        let online: Vec<_> =
            self.streams.open.lock().iter().map(|(id, open)| (*id, open.until.min(soon))).collect();
        Ok(self.lanes.set_online(self.streams.server, &online).await?)
    }

    pub fn end_streams(&self) {
        self.streams.open.lock().clear();
    }
}
