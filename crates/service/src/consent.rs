//! Reading and changing a person's preferences. A change takes the lock that an authorization takes,
//! so nothing is authorized against a change that has been acknowledged.

use domain::{
    Channel, Permission, Reason, RecipientId, Status, Time,
    consent::{Change, Preferences, Via},
    suppression::{Cause, Subject},
};
pub use ledger::consent::Record;
use ledger::{
    Connection, Db, Scope, Tx, consent,
    recipients::{self, Recipient},
    settle::{self, Transition},
    suppressions::{self, Suppression},
};

use crate::{
    Caller, Page, Paging, Result, Service,
    directory::Setup,
    recipients::{find, id_of, unless_erased},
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

/// One person, locked for a change of consent.
pub(crate) struct Amendment<'a> {
    tx: Tx,
    setup: &'a Setup,
    pub person: Recipient,
    pub held: Vec<Suppression>,
    /// Whether what waits for their quiet hours must be looked at again.
    pub hours_moved: bool,
}

impl Amendment<'_> {
    /// Saying yes also lifts an earlier no that is held against their address. Only the person
    /// themselves can lift a complaint.
    pub async fn apply(&mut self, change: Change, via: Via, actor: Option<&str>) -> Result<()> {
        let is_lifted = |held: &mut Suppression| {
            let category = held.block.category.map(|id| self.setup.category_key(id));
            let said_yes =
                change.switches().any(|s| s == (category.as_deref(), held.block.channel, true));
            let cause = held.block.cause;
            said_yes
                && (cause == Cause::OptOut
                    || (cause, via) == (Cause::Complaint, Via::PreferenceCenter))
        };
        let lifted: Vec<_> = self.held.extract_if(.., is_lifted).collect();
        for suppression in &lifted {
            suppressions::remove(&mut self.tx, suppression).await?;
        }
        self.person.preferences.check_room(&change)?;
        let joined: Vec<_> =
            change.topics.iter().filter(|(_, on)| **on).map(|(key, _)| &**key).collect();
        ledger::topics::note(&mut self.tx, self.setup.scope, &joined).await?;
        let mut after = self.person.preferences.clone();
        after.apply(&change);
        let is_evidence = via == Via::Api && (change.wording.is_some() || change.source.is_some());
        if after == self.person.preferences && lifted.is_empty() && !is_evidence {
            return Ok(());
        }
        self.hours_moved |= after.quiet_hours != self.person.preferences.quiet_hours;
        let record = Record::of(&mut self.person, change, via, actor);
        Ok(consent::append(&mut self.tx, self.setup.scope, &[(self.person.id, &record)]).await?)
    }

    pub async fn offered_topics(&mut self) -> Result<Vec<crate::topics::Topic>> {
        crate::topics::offered(&mut self.tx, self.setup.scope, &self.person.preferences).await
    }

    pub async fn commit(mut self, service: &Service) -> Result<Preferences> {
        let (scope, now) = (self.setup.scope, Time::now());
        recipients::update_across_tenants(&mut self.tx, &[&self.person]).await?;
        let mut lanes = Vec::new();
        if self.hours_moved {
            let deferred = settle::deferred(&mut self.tx, scope, self.person.id).await?;
            let wake = |id| Transition {
                due_at: Some(now),
                ..Transition::from_queued(
                    (scope.environment, id),
                    now,
                    Status::Queued,
                    Some(Reason::PreferencesChanged),
                )
            };
            let woken = settle::take_waiting(&mut self.tx, scope, &deferred).await?;
            lanes = settle::apply(&mut self.tx, &woken.into_iter().map(wake).collect::<Vec<_>>())
                .await?;
        }
        Db::commit(self.tx).await?;
        service.lanes.mark_all(lanes);
        Ok(in_effect(self.setup, &self.person, &self.held))
    }
}

impl Service {
    pub(crate) async fn amend<'a>(
        &self,
        setup: &'a Setup,
        id: RecipientId,
    ) -> Result<Amendment<'a>> {
        let mut tx = self.db.begin().await?;
        let person = unless_erased(recipients::lock(&mut tx, setup.scope, &[id]).await?)?;
        let held = suppressions::on(&mut tx, &subjects(&person)).await?;
        Ok(Amendment { tx, setup, person, held, hours_moved: false })
    }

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
        let id = id_of(&mut *self.db.connection().await?, scope, id).await?;
        let mut amendment = self.amend(&setup, id).await?;
        let via = if caller.as_member().is_ok() { Via::Dashboard } else { Via::Api };
        amendment.apply(change, via, Some(&caller.name())).await?;
        amendment.commit(self).await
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
