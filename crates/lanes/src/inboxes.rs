//! Telling every server that an inbox has changed, and who has theirs open.

use domain::{RecipientId, Time};
use futures::{Stream, StreamExt};
use redis::AsyncTypedCommands;

use crate::{Lanes, Result};

/// An inbox, and the version that it has reached.
pub type Change = (RecipientId, i64);

impl Lanes {
    /// One that is lost is made up for, because servers also read the versions from Postgres.
    pub async fn tell_inboxes(&self, changes: &[Change]) {
        if !changes.is_empty() {
            let bytes: Vec<_> = changes
                .iter()
                .flat_map(|(id, version)| [id.0, *version])
                .flat_map(i64::to_be_bytes)
                .collect();
            let _ = self.redis.clone().publish(self.key("inboxes", "all"), bytes).await;
        }
    }

    /// Ends when the connection does.
    pub async fn inbox_changes(&self) -> Result<impl Stream<Item = Vec<Change>> + use<>> {
        let mut subscriber = self.client.get_async_pubsub().await?;
        subscriber.subscribe(self.key("inboxes", "all")).await?;
        let change = |&[id, version]: &[[u8; 8]; 2]| {
            (RecipientId(i64::from_be_bytes(id)), i64::from_be_bytes(version))
        };
        Ok(subscriber.into_on_message().map(move |message| {
            message.get_payload_bytes().as_chunks().0.as_chunks().0.iter().map(change).collect()
        }))
    }

    /// Says until when each counts as online at this server. Nobody's time is more than a minute off.
    pub async fn set_online(&self, server: u64, people: &[(RecipientId, Time)]) -> Result<()> {
        for people in people.chunks(500) {
            let mut pipe = redis::pipe();
            for (id, until) in people {
                let key = self.key("online", id.0);
                pipe.zadd(&key, server, until.millis()).expire(&key, 60);
            }
            pipe.exec_async(&mut self.redis.clone()).await?;
        }
        Ok(())
    }

    pub async fn are_online(&self, people: &[RecipientId]) -> Result<Vec<bool>> {
        if people.is_empty() {
            return Ok(Vec::new());
        }
        let (mut pipe, now) = (redis::pipe(), Time::now().millis());
        for id in people {
            pipe.zcount(self.key("online", id.0), now, "+inf");
        }
        let servers: Vec<u32> = pipe.query_async(&mut self.redis.clone()).await?;
        Ok(servers.into_iter().map(|count| count > 0).collect())
    }
}
