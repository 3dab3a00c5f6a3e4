//! The inbox: what a recipient can see and do with the token that their tenant's backend got for them.

mod preferences;
mod streams;

use std::{sync::Arc, time::Duration};

use domain::{
    Category, Channel, DeliveryId, EnvironmentId, Message, RecipientId, Time, content::Notice,
    receipt::Fact, time::HOUR,
};
pub use ledger::inbox::Counts;
use ledger::{Db, history, inbox, receipts};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub(crate) use self::streams::Streams;
pub use self::{preferences::InboxPreferences, streams::Update};
use crate::{
    Error, Page, Paging, Result, Service,
    directory::Setup,
    history::read_delivery,
    receipts::{NewEvent, own_event},
};

pub const TOKEN_PREFIX: &str = "tdg_inbox_";
const TOKEN_LIFETIME: Duration = HOUR;

/// Made only from a verified token.
pub struct Reader {
    setup: Arc<Setup>,
    recipient: RecipientId,
    expires_at: Time,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct InboxMessage {
    /// Its delivery's.
    pub id: DeliveryId,
    /// Higher for each newer message of this inbox.
    pub number: i64,
    pub category: String,
    #[serde(flatten)]
    pub notice: Notice,
    pub created_at: Time,
    pub read_at: Option<Time>,
    pub archived_at: Option<Time>,
}

#[derive(Debug, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ReadAll {
    /// The newest `number` that was on screen, so that one which has just come stays unread.
    pub up_to: Option<i64>,
}

impl InboxMessage {
    fn new(setup: &Setup, stored: inbox::Message) -> Self {
        let inbox::Message {
            id, number, category, notice, created_at, read_at, archived_at, ..
        } = stored;
        Self {
            id,
            number,
            category: setup.category_key(category),
            notice: notice.0,
            created_at,
            read_at,
            archived_at,
        }
    }
}

impl Service {
    pub(crate) fn inbox_token(
        &self,
        environment: EnvironmentId,
        recipient: RecipientId,
    ) -> (String, Time) {
        let expires_at = Time::now() + TOKEN_LIFETIME;
        let contents = (environment.0, recipient.0, expires_at.micros());
        (TOKEN_PREFIX.to_owned() + &self.vault.seal_token(b"inbox", contents), expires_at)
    }

    /// `origin` is that of the page that asks, unless it is ours.
    pub async fn reader(&self, token: &str, origin: Option<&str>) -> Result<Reader> {
        let sealed = token.strip_prefix(TOKEN_PREFIX).ok_or(Error::NoInboxToken)?;
        let (environment, recipient, expiry): (i32, i64, i64) =
            self.vault.open_token(b"inbox", sealed).map_err(|_| Error::NoInboxToken)?;
        let expires_at = Some(Time::from_micros(expiry))
            .filter(|at| *at > Time::now())
            .ok_or(Error::NoInboxToken)?;
        let setup = self.setup(environment.into()).await?;
        if origin.is_some_and(|origin| {
            !setup.settings.inbox_origins.iter().any(|allowed| allowed == origin)
        }) {
            return Err(Error::Forbidden(
                "This site is not among the inbox_origins in the settings. Add it there."
                    .to_owned(),
            ));
        }
        Ok(Reader { setup, recipient: recipient.into(), expires_at })
    }

    /// Newest first.
    pub async fn inbox(
        &self,
        reader: &Reader,
        archived: bool,
        paging: Paging<i64>,
    ) -> Result<Page<InboxMessage>> {
        let (db, before) = (&mut *self.db.connection().await?, paging.after.unwrap_or(i64::MAX));
        let stored = inbox::list(db, reader.recipient, archived, before, paging.rows()).await?;
        let messages = stored.into_iter().map(|message| InboxMessage::new(&reader.setup, message));
        Ok(paging.page(messages.collect(), |message| message.number))
    }

    pub async fn inbox_counts(&self, reader: &Reader) -> Result<Counts> {
        Ok(inbox::counts(&mut *self.db.connection().await?, reader.recipient).await?)
    }

    /// Reads it, or archives it. Doing so again changes nothing.
    pub async fn mark_message(
        &self,
        reader: &Reader,
        id: DeliveryId,
        archives: bool,
    ) -> Result<Counts> {
        let is_there = self.mark_in_inbox(&reader.setup, reader.recipient, id, archives).await?;
        is_there.then_some(()).ok_or(Error::NotFound("message"))?;
        self.inbox_counts(reader).await
    }

    /// False if their inbox has no such message.
    pub(crate) async fn mark_in_inbox(
        &self,
        setup: &Setup,
        of: RecipientId,
        id: DeliveryId,
        archives: bool,
    ) -> Result<bool> {
        let mut tx = self.db.begin().await?;
        let Some(version) = inbox::next_version(&mut tx, of).await? else { return Ok(false) };
        let is_news = inbox::mark(&mut tx, (of, version), id, archives).await?;
        if is_news == Some(true) {
            let read = if archives { Vec::new() } else { vec![id] };
            self.commit_inbox(tx, setup, (of, version), read).await?;
        }
        Ok(is_news.is_some())
    }

    pub async fn read_all(&self, reader: &Reader, ReadAll { up_to }: ReadAll) -> Result<Counts> {
        let (mut tx, of) = (self.db.begin().await?, reader.recipient);
        match inbox::next_version(&mut tx, of).await? {
            Some(version) => {
                match inbox::read_all(&mut tx, (of, version), up_to.unwrap_or(version)).await? {
                    read if read.is_empty() => drop(tx),
                    read => self.commit_inbox(tx, &reader.setup, (of, version), read).await?,
                }
            }
            None => drop(tx),
        }
        self.inbox_counts(reader).await
    }

    /// Each read is a receipt too, which is how timelines and figures come to know of it.
    async fn commit_inbox(
        &self,
        mut tx: ledger::Tx,
        setup: &Setup,
        change: (RecipientId, i64),
        read: Vec<DeliveryId>,
    ) -> Result<()> {
        let events: Vec<_> = read.into_iter().map(|id| own_event(setup, id, Fact::Read)).collect();
        receipts::store(&mut tx, &events.iter().collect::<Vec<_>>(), Time::now()).await?;
        Db::commit(tx).await?;
        self.lanes.tell_inboxes(&[change]).await;
        Ok(())
    }

    pub async fn add_own_event(
        &self,
        reader: &Reader,
        id: DeliveryId,
        event: NewEvent,
    ) -> Result<()> {
        self.note_event(&reader.setup, id, event, Some(reader.recipient)).await
    }

    /// What a push of theirs stands for, once it has gone. A sensitive one's is there until its deadline.
    pub async fn push_content(
        &self,
        Reader { setup, recipient, .. }: &Reader,
        id: DeliveryId,
    ) -> Result<Notice> {
        let (mut db, missing) = (self.db.connection().await?, || Error::NotFound("push"));
        let material = history::material(&mut db, setup.scope, id).await?;
        let material =
            material.filter(|material| material.recipient == *recipient).ok_or_else(missing)?;
        let (delivery, attempts) = (
            read_delivery(&mut db, setup, id).await?,
            history::attempts(&mut db, setup.scope, id).await?,
        );
        drop(db);
        if delivery.channel != Channel::Push
            || attempts.is_empty()
            || (material.sensitive && delivery.expires_at <= Time::now())
        {
            return Err(missing());
        }
        let in_full = Category {
            sensitive: false,
            ..setup.category(&delivery.category).ok_or_else(missing)?.clone()
        };
        match self.make_again(setup, &delivery, material, &in_full).await?.message() {
            Some(Message::Push(notice)) => Ok(notice),
            _ => Err(missing()),
        }
    }
}
