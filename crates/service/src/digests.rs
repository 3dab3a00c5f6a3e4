//! Closing digests. Taking the events and making the notification that carries them commit together.

use std::collections::HashMap;

use domain::{
    NotificationId, Permission, Time,
    digest::{self, Dispatch},
    input::MEGABYTE,
    send::Terms,
};
pub use ledger::digests::Event;
use ledger::{
    Db,
    digests::{self, Closed, Due},
    intake::{self, Notification},
};

use crate::{Caller, Result, Service, intake::Draft, log};

const EVENTS_AT_ONCE: i64 = 1000;
const BYTES_AT_ONCE: i64 = 4 * MEGABYTE as i64;

fn draft(due: &Due, closed: Closed, now: Time) -> Option<Draft> {
    let Dispatch { version, category, priority, channels, cascade, weight } =
        serde_json::from_str(&closed.dispatch).ok()?;
    let read = |item: &String| serde_json::from_str(item).unwrap_or_default();
    let data = digest::data(
        &due.key,
        closed.items.iter().map(read).collect(),
        read(&closed.newest),
        closed.count,
    );
    let weight = weight + data.as_str().len();
    let notification = Notification {
        id: closed.digest,
        environment: due.environment,
        accepted_at: now,
        key: None,
        category: category.into(),
        sensitive: false,
        template: Some((due.template, version)),
        content: None,
        data: Some(data.into()),
        attachments: None,
        send_at: None,
        terms: Terms { priority, due_at: now, deadline: closed.deadline },
        campaign: None,
        cascade,
    };
    Some(Draft { notification, key: None, channels, weight, to_a_list: false, gathering: None })
}

impl Service {
    /// Works until none is due.
    pub async fn close_digests(&self) -> Result<()> {
        loop {
            let mut tx = self.db.begin_batch().await?;
            let (due, mut bytes) =
                (digests::due_across_tenants(&mut tx, Time::now(), EVENTS_AT_ONCE).await?, 0);
            if due.is_empty() {
                return Ok(());
            }
            let has_room = |due: &Due| {
                bytes += due.bytes;
                bytes - due.bytes < BYTES_AT_ONCE
            };
            let due: Vec<_> = due
                .into_iter()
                .take_while(has_room)
                .map(|due| (NotificationId::generate(), due))
                .collect();
            let now = Time::now();
            let closed = digests::close_across_tenants(&mut tx, &due, now).await?;
            let due: HashMap<_, _> = due.into_iter().collect();
            let made = |closed: Closed| {
                let due = &due[&closed.digest];
                Some((draft(due, closed, now)?, due.recipient))
            };
            let drafts: Vec<_> = closed.into_iter().filter_map(made).collect();
            let notifications: Vec<_> =
                drafts.iter().map(|(draft, _)| &draft.notification).collect();
            let deliveries: Vec<_> = drafts
                .iter()
                .flat_map(|(draft, recipient)| draft.deliveries(0, *recipient, None))
                .collect();
            intake::insert(&mut tx, &notifications, &deliveries).await?;
            Db::commit(tx).await?;
            self.lanes.mark_all(drafts.iter().flat_map(|(draft, _)| draft.lanes()));
        }
    }

    /// The events that a search of the log names, or that are gathering for the people whom it names.
    pub async fn digest_events(&self, caller: &Caller, search: &str) -> Result<Vec<Event>> {
        let (scope, db) = (caller.allowed_to(Permission::Log)?, &mut *self.db.connection().await?);
        let named = log::named(db, scope, search).await?.map(|(first, _)| first.notification());
        let people = log::people(db, &caller.setup, search).await?;
        Ok(digests::list(db, scope, named, &people).await?)
    }
}
