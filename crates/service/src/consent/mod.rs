//! A person's preferences, and the records of their consent.

pub(crate) mod amend;

use domain::{
    Channel, Permission, RecipientId,
    consent::{Change, Preferences, Via},
    suppression::Subject,
};
pub use ledger::consent::Record;
use ledger::{
    Connection, Scope, consent,
    recipients::Recipient,
    suppressions::{self, Suppression},
};

use self::amend::{Amendment, Who};
use crate::{
    Caller, Page, Paging, Result, Service,
    directory::Setup,
    recipients::{find, id_of},
};

/// What a suppression of this person on one channel can be filed under.
pub(crate) fn subjects_on(
    person: &Recipient,
    channel: Channel,
) -> impl Iterator<Item = Subject> + use<> {
    let environment = person.identity.environment;
    let address = person.address(channel, None).filter(|_| channel != Channel::InApp);
    let address = address.map(|address| Subject::address(environment, channel, address));
    address.into_iter().chain(person.known_as().map(|id| Subject::id(environment, channel, id)))
}

pub(crate) fn subjects(person: &Recipient) -> Vec<Subject> {
    Channel::ALL.iter().flat_map(|&channel| subjects_on(person, channel)).collect()
}

/// All that holds for them: what they said, and the opt-outs on their addresses.
pub(crate) fn in_effect(setup: &Setup, person: &Recipient, held: &[Suppression]) -> Preferences {
    let blocks: Vec<_> = held.iter().map(|suppression| suppression.block).collect();
    person.preferences.clone().with_blocks(&blocks, &setup.categories)
}

pub(crate) async fn records(
    db: &mut Connection,
    scope: Scope,
    person: RecipientId,
    after: i32,
    most: i64,
) -> Result<Vec<Record>> {
    let listed = consent::list(db, scope, (person, after), person, most).await?;
    Ok(listed.into_iter().map(|listed| listed.record).collect())
}

impl Service {
    pub async fn preferences(&self, caller: &Caller, id: &str) -> Result<Preferences> {
        let scope = caller.allowed_to_see(Permission::Recipients)?;
        let db = &mut *self.db.connection().await?;
        let person = find(db, scope, id).await?;
        Ok(in_effect(&caller.setup, &person, &suppressions::on(db, &subjects(&person)).await?))
    }

    pub async fn change_preferences(
        &self,
        caller: &Caller,
        id: &str,
        change: Change,
    ) -> Result<Preferences> {
        let scope = caller.allowed_to(Permission::Recipients)?;
        let mut setup = caller.setup.clone();
        if change.validate(&setup.categories).is_err() {
            setup = self.newest_setup(scope.environment).await?;
            change.validate(&setup.categories)?;
        }
        let via = if caller.as_member().is_ok() { Via::Dashboard } else { Via::Api };
        let (who, actor) = (Who::Handle(id.to_owned()), Some(caller.name()));
        self.amend(Amendment { setup, who, change, via, actor, time_zone: None }).await
    }

    /// Oldest first.
    pub async fn consent(
        &self,
        caller: &Caller,
        id: &str,
        paging: Paging<i32>,
    ) -> Result<Page<Record>> {
        let scope = caller.allowed_to_see(Permission::Recipients)?;
        let db = &mut *self.db.connection().await?;
        let id = id_of(db, scope, id).await?;
        let data = records(db, scope, id, paging.after.unwrap_or(0), paging.rows()).await?;
        Ok(paging.page(data, |record| record.number))
    }

    /// Their newest `count` records, newest first.
    pub async fn latest_consent(
        &self,
        caller: &Caller,
        id: &str,
        count: i32,
    ) -> Result<Vec<Record>> {
        let scope = caller.allowed_to_see(Permission::Recipients)?;
        let db = &mut *self.db.connection().await?;
        let person = find(db, scope, id).await?;
        let mut records =
            records(db, scope, person.id, person.consent - count, count.into()).await?;
        records.reverse();
        Ok(records)
    }
}
