//! Erasing a person. Totals stay, and their opt-outs go on holding under hashes.

use domain::{
    Permission, Reason, RecipientId, Status, Time,
    consent::each_switch,
    recipient::Kind,
    suppression::{Block, Cause},
};
use ledger::{
    Connection, Db, Scope, erasure,
    recipients::{self, Recipient},
    search,
    settle::{self, Transition},
    suppressions::{self, Suppression},
};

use crate::{
    Caller, Result, Service,
    consent::{subjects, subjects_on},
    directory::Setup,
    recipients::find,
};

/// Deliveries in one transaction.
const CHUNK: usize = 500;

/// The person, and the guests and missing ids that are the same person under another heading.
pub(crate) async fn selves(
    db: &mut Connection,
    scope: Scope,
    person: &Recipient,
) -> Result<Vec<RecipientId>> {
    let (email, phone) = (person.profile.email.as_deref(), person.profile.phone.as_deref());
    let mut ids = search::holders(db, scope, email, phone, None).await?;
    ids.extend(search::named(db, scope, &person.identity.handle).await?);
    let others = recipients::read(db, scope, &ids).await?.into_iter();
    let others = others.filter(|other| other.identity.kind != Kind::Known && other.id != person.id);
    Ok(others.map(|other| other.id).chain([person.id]).collect())
}

fn lasting_opt_outs(setup: &Setup, person: &Recipient) -> Vec<Suppression> {
    let said = each_switch(&person.preferences.channels, &person.preferences.categories);
    let opt_outs = said.filter(|(_, _, on)| !on).flat_map(|(key, channel, _)| {
        let category = key.and_then(|key| setup.category(key)).map(|category| category.id);
        let block = Block { channel, cause: Cause::OptOut, category };
        subjects_on(person, channel).map(move |subject| (subject, block))
    });
    opt_outs
        .map(|(subject, block)| Suppression::new(setup.scope.environment, subject, block))
        .collect()
}

impl Service {
    /// The person goes with their last deliveries, so one that breaks off can be asked for again.
    pub async fn erase(&self, caller: &Caller, id: &str) -> Result<()> {
        let scope = caller.allowed_to(Permission::Recipients)?;
        let setup = self.newest_setup(scope.environment).await?;
        let ids = {
            let db = &mut *self.db.connection().await?;
            let person = find(db, scope, id).await?;
            selves(db, scope, &person).await?
        };
        let mut after = None;
        loop {
            let mut tx = self.db.begin().await?;
            let people = recipients::lock(&mut tx, scope, &ids).await?;
            let chunk = erasure::deliveries(&mut tx, scope, &ids, after, CHUNK as i64).await?;
            let (now, reason) = (Time::now(), Some(Reason::RecipientErased));
            let cancel = |id| {
                Transition::from_queued((scope.environment, id), now, Status::Cancelled, reason)
            };
            let stopped = settle::take_waiting(&mut tx, scope, &chunk).await?;
            settle::apply(&mut tx, &stopped.into_iter().map(cancel).collect::<Vec<_>>()).await?;
            erasure::blank_deliveries(&mut tx, scope, &ids, &chunk).await?;
            if chunk.len() < CHUNK {
                forget(&mut tx, &setup, &people).await?;
                caller.audit(&mut tx, "Erased a recipient").await?;
                return Ok(Db::commit(tx).await?);
            }
            Db::commit(tx).await?;
            after = chunk.last().copied();
        }
    }
}

async fn forget(db: &mut Connection, setup: &Setup, people: &[Recipient]) -> Result<()> {
    let mut names = Vec::new();
    for person @ Recipient { identity, profile, .. } in people {
        suppressions::add_across_tenants(db, &lasting_opt_outs(setup, person)).await?;
        suppressions::keep_only_hashes(db, &subjects(person)).await?;
        names.push(identity.handle.clone());
        names.extend(
            profile.email.iter().chain(&profile.phone).flat_map(|a| [a.clone(), a.to_lowercase()]),
        );
    }
    let ids: Vec<_> = people.iter().map(|person| person.id).collect();
    Ok(erasure::blank_people(db, setup.scope, &ids, &names).await?)
}
