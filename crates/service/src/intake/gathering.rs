//! A send that a digest will carry.

use std::{collections::HashMap, sync::Arc};

use domain::{
    Invalid, RecipientId, Time,
    digest::{self, Digest, Dispatch, MOST_ITEM_BYTES},
    input::Data,
    recipient::Profile,
};
use jiff::tz::TimeZone;
use ledger::{
    Connection,
    digests::{self, NewEvent},
    recipients,
};

use super::entry::{Draft, Target};

pub struct Gathering {
    digest: Digest,
    /// For those who have none of their own.
    zone: TimeZone,
    /// Each target's data, as JSON.
    pub items: Vec<Arc<str>>,
    dispatch: String,
}

/// Makes the data that of a digest of one, which is what it is checked as, and sent as if it cannot
/// wait. Returns each target's item.
pub fn as_digest_of_one(
    digest: &Digest,
    shared: &mut Option<Data>,
    targets: &mut [Target],
) -> Result<Vec<Arc<str>>, Invalid> {
    let common = shared.as_ref().map(Data::to_map).unwrap_or_default();
    let wrap = |item: serde_json::Map<_, _>| {
        let text: Arc<str> = String::from(Data::from(item.clone())).into();
        if text.len() > MOST_ITEM_BYTES {
            return Err(Invalid::new("data", "An event in a digest has up to 16 KB of data.")
                .coded(Invalid::TOO_LARGE));
        }
        Ok((text, digest::data(&digest.key, vec![item.clone()], item, 1)))
    };
    let (common_item, wrapped) = wrap(common.clone())?;
    *shared = Some(wrapped);
    let item = |target: &mut Target| {
        let Some(own) = target.changes.as_mut().and_then(|person| person.data.as_mut()) else {
            return Ok(common_item.clone());
        };
        let (item, wrapped) = wrap(common.clone().into_iter().chain(own.to_map()).collect())
            .map_err(|invalid| invalid.under(&target.field))?;
        *own = wrapped;
        Ok(item)
    };
    targets.iter_mut().map(item).collect()
}

impl Gathering {
    /// When a digest would go that began with it.
    pub fn closes_at(&self, due_at: Time, profile: Option<&Profile>) -> Time {
        self.digest.closes_at(
            due_at,
            &profile.map_or(self.zone.clone(), |profile| profile.zone(&self.zone)),
        )
    }

    pub fn new(digest: Digest, zone: TimeZone, items: Vec<Arc<str>>, dispatch: &Dispatch) -> Self {
        Self { digest, zone, items, dispatch: serde_json::to_string(dispatch).expect("plain data") }
    }
}

/// Each is a draft that is gathered, the index of one of its targets, and who that is.
pub async fn store(
    db: &mut Connection,
    events: &[(&Draft, &Gathering, usize, RecipientId)],
) -> ledger::Result<()> {
    let by_their_clock: Vec<_> =
        events.iter().filter(|event| event.1.digest.at.is_some()).map(|event| event.3).collect();
    let people = recipients::read_across_tenants(db, &by_their_clock).await?;
    let profiles: HashMap<_, _> =
        people.iter().map(|person| (person.id, &person.profile)).collect();
    let events = events.iter().filter_map(
        |&(
            Draft { notification, .. },
            gathering @ Gathering { digest, items, dispatch, .. },
            index,
            recipient,
        )| {
            Some(NewEvent {
                environment: notification.environment,
                notification: notification.id,
                recipient,
                template: notification.template?.0,
                key: &digest.key,
                due_at: notification.terms.due_at,
                closes_at: gathering
                    .closes_at(notification.terms.due_at, profiles.get(&recipient).copied()),
                deadline: notification.terms.deadline,
                item: &items[index],
                dispatch,
            })
        },
    );
    digests::add_across_tenants(db, &events.collect::<Vec<_>>()).await
}
