//! The group commit of changes to preferences. A change takes the lock that an authorization takes,
//! so nothing is authorized against one that has been acknowledged.

use std::{collections::HashMap, sync::Arc};

use domain::{
    Invalid, Lane, Reason, RecipientId, Status, Time,
    consent::{Change, Preferences, Via},
    input::MEGABYTE,
    recipient::Kind,
    suppression::Cause,
};
use lanes::Lanes;
use ledger::{
    Connection, Db, Scope, Tx,
    consent::{self, Record},
    recipients::{self, Recipient},
    settle::{self, Transition},
    suppressions::{self, Suppression},
};

use super::{in_effect, subjects};
use crate::{
    Error, Result, Service,
    batcher::{Desk, Room},
    directory::Setup,
    topics,
};

const ROOM: Room = Room { queue_bytes: 8 * MEGABYTE, group_bytes: MEGABYTE, overlap_at: None };
/// Roughly what a person and their record cost to hold, and what each topic adds.
const PERSON_BYTES: usize = 4096;
const TOPIC_BYTES: usize = 512;

pub enum Who {
    Handle(String),
    Id(RecipientId),
}

pub struct Amendment {
    pub setup: Arc<Setup>,
    pub who: Who,
    /// Already validated.
    pub change: Change,
    pub via: Via,
    pub actor: Option<String>,
    pub time_zone: Option<String>,
}

/// What holds from now on. None if another transaction has the person.
type Answer = Option<Result<Preferences>>;
pub type Amendments = Desk<Arc<Amendment>, Answer>;

/// A locked person, as the group's amendments so far leave them.
struct Subject {
    person: Recipient,
    held: Vec<Suppression>,
    records: Vec<Record>,
    /// Set if what waits for their quiet hours must be looked at again.
    hours_moved: Option<Scope>,
}

pub fn start(db: &Db, lanes: &Lanes) -> Amendments {
    let (db, lanes) = (db.clone(), lanes.clone());
    Desk::start(ROOM, move |group: Vec<_>| {
        let (db, lanes) = (db.clone(), lanes.clone());
        async move { commit(db.begin_batch().await?, &lanes, &group, false).await }
    })
}

impl Service {
    pub(crate) async fn amend(&self, amendment: Amendment) -> Result<Preferences> {
        let bytes = PERSON_BYTES + amendment.change.topics.len() * TOPIC_BYTES;
        let amendment = Arc::new(amendment);
        if let Ok(Some(answer)) = self.amendments.ask(amendment.clone(), bytes).await {
            return answer;
        }
        // Alone, it can wait for its lock and fail without harm to others.
        let (tx, alone) = (self.db.begin().await?, [amendment]);
        let answer = Box::pin(commit(tx, &self.lanes, &alone, true)).await?.pop().flatten();
        answer.unwrap_or(Err(Error::NotFound("recipient")))
    }
}

async fn ids(db: &mut Connection, group: &[Arc<Amendment>]) -> Result<Vec<Option<RecipientId>>> {
    let mut handles = Vec::new();
    for amendment in group {
        if let Who::Handle(handle) = &amendment.who {
            handles.push((amendment.setup.scope.environment, handle.as_str()));
        }
    }
    let mut found = recipients::find_across_tenants(db, &handles).await?.into_iter();
    let ids = group.iter().map(|amendment| match amendment.who {
        Who::Handle(_) => found.next().flatten(),
        Who::Id(id) => Some(id),
    });
    Ok(ids.collect())
}

/// Only a group of one `waits` for its lock.
async fn commit(
    mut tx: Tx,
    lanes: &Lanes,
    group: &[Arc<Amendment>],
    waits: bool,
) -> Result<Vec<Answer>> {
    let ids = ids(&mut tx, group).await?;
    let wanted: Vec<_> = ids.iter().flatten().copied().collect();
    let people = if waits {
        recipients::lock(&mut tx, group[0].setup.scope, &wanted).await?
    } else {
        let locked = recipients::try_lock_across_tenants(&mut tx, &wanted).await?;
        recipients::read_across_tenants(&mut tx, &locked).await?
    };
    let filed_under: Vec<_> = people.iter().map(subjects).collect();
    let held = suppressions::on(&mut tx, &filed_under.concat()).await?;
    let mut locked = HashMap::new();
    for (person, own) in people.into_iter().zip(filed_under) {
        let held = held.iter().filter(|held| own.contains(&held.subject)).cloned().collect();
        locked.insert(person.id, Subject { person, held, records: Vec::new(), hours_moved: None });
    }

    let (mut answers, mut lifted) = (Vec::new(), Vec::new());
    for (amendment, id) in group.iter().zip(ids) {
        answers.push(match id.map(|id| locked.get_mut(&id)) {
            Some(None) => None,
            Some(Some(subject)) if subject.is_in(amendment.setup.scope) => {
                match subject.apply(&mut tx, amendment, &mut lifted).await {
                    Err(error) if !matches!(error, Error::Invalid(_)) => return Err(error),
                    answer => Some(answer),
                }
            }
            _ => Some(Err(Error::NotFound("recipient"))),
        });
    }
    let woken = save(&mut tx, &locked.into_values().collect::<Vec<_>>()).await?;
    Db::commit(tx).await?;
    lanes.mark_all(woken);
    Ok(answers)
}

impl Subject {
    fn is_in(&self, scope: Scope) -> bool {
        let identity = &self.person.identity;
        identity.environment == scope.environment && identity.kind != Kind::Erased
    }

    /// Changes nothing if it is invalid.
    async fn apply(
        &mut self,
        db: &mut Connection,
        amendment: &Amendment,
        lifted: &mut Vec<Suppression>,
    ) -> Result<Preferences> {
        let Amendment { setup, change, via, actor, time_zone, .. } = amendment;
        if *via == Via::PreferenceCenter && !change.topics.is_empty() {
            let offered = topics::offered(db, setup.scope, &self.person.preferences).await?;
            if !change.topics.keys().all(|key| offered.iter().any(|topic| topic.key == *key)) {
                let detail = "Choose among the topics that are offered.";
                return Err(Invalid::new("topics", detail).into());
            }
        }
        self.person.preferences.check_room(change)?;

        // An address can be shared with someone earlier in the group.
        self.held.retain(|held| lifted.iter().all(|gone| gone.id != held.id));
        let lifted_before = lifted.len();
        lifted.extend(self.held.extract_if(.., |held| amendment.lifts(held)));
        for suppression in &lifted[lifted_before..] {
            suppressions::remove(db, suppression).await?;
        }
        let joined: Vec<_> =
            change.topics.iter().filter(|(_, on)| **on).map(|(key, _)| &**key).collect();
        ledger::topics::note(db, setup.scope, &joined).await?;

        let mut after = self.person.preferences.clone();
        after.apply(change);
        if time_zone.is_some() || after.quiet_hours != self.person.preferences.quiet_hours {
            self.hours_moved = Some(setup.scope);
        }
        if time_zone.is_some() {
            self.person.profile.time_zone.clone_from(time_zone);
        }
        let is_evidence = *via == Via::Api && (change.wording.is_some() || change.source.is_some());
        if after != self.person.preferences || lifted.len() > lifted_before || is_evidence {
            self.records.push(Record::of(&mut self.person, change.clone(), *via, actor.as_deref()));
        }
        Ok(in_effect(setup, &self.person, &self.held))
    }
}

impl Amendment {
    /// Saying yes lifts an earlier no that is held against their address. Only the person
    /// themselves can lift a complaint.
    fn lifts(&self, held: &Suppression) -> bool {
        let (block, via) = (held.block, self.via);
        let category = block.category.map(|id| self.setup.category_key(id));
        self.change.switches().any(|switch| switch == (category.as_deref(), block.channel, true))
            && (block.cause == Cause::OptOut
                || (block.cause, via) == (Cause::Complaint, Via::PreferenceCenter))
    }
}

/// Returns the lanes in which it has woken deliveries.
async fn save(db: &mut Connection, subjects: &[Subject]) -> Result<Vec<(Lane, Time)>> {
    let (mut changed, mut records, mut woken, now) =
        (Vec::new(), Vec::new(), Vec::new(), Time::now());
    for Subject { person, records: own, hours_moved, .. } in subjects {
        changed.extend((!own.is_empty() || hours_moved.is_some()).then_some(person));
        records.extend(own.iter().map(|record| (person, record)));
        let Some(scope) = *hours_moved else { continue };
        let deferred = settle::deferred(db, scope, person.id).await?;
        let reason = Some(Reason::PreferencesChanged);
        let wake = |id| Transition {
            due_at: Some(now),
            ..Transition::from_queued((scope.environment, id), now, Status::Queued, reason)
        };
        if !deferred.is_empty() {
            woken.extend(settle::take_waiting(db, scope, &deferred).await?.into_iter().map(wake));
        }
    }
    recipients::update_across_tenants(db, &changed).await?;
    consent::append_across_tenants(db, &records).await?;
    Ok(settle::apply(db, &woken).await?)
}
