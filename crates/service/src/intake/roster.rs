//! The recipients that one group names: found, created and changed in its transaction.
//!
//! Only those who really change are locked, and never by waiting. An entry that needs a recipient
//! whom another transaction holds is turned away to try again, and the rest of its group goes on.

use std::collections::{HashMap, HashSet};

use domain::{
    Invalid, RecipientId,
    recipient::{Kind, Profile},
};
use ledger::{
    Connection, Result,
    recipients::{self, Identity, Recipient},
};

use super::entry::{Entry, Target};

#[derive(Default)]
pub struct Roster {
    ids: HashMap<Identity, RecipientId>,
    /// Of stored recipients that some entry describes.
    stored: HashMap<RecipientId, Recipient>,
    locked: HashSet<RecipientId>,
    /// New and changed recipients, as the admitted entries leave them.
    unsaved: HashMap<Identity, Profile>,
}

pub enum TurnedAway {
    Busy,
    Invalid(Invalid),
}

pub fn unknown_recipient(field: &str) -> Invalid {
    let detail = "No recipient has this id. Create them with PUT /v1/recipients/{id}, or give an \
                  object with an id and an address here.";
    Invalid::new(field, detail).coded("unknown_recipient")
}

fn placeholder(identity: &Identity) -> Identity {
    Identity { kind: Kind::Missing, ..identity.clone() }
}

impl Roster {
    pub async fn read(db: &mut Connection, entries: &[&Entry]) -> Result<Self> {
        let targets = || entries.iter().flat_map(|entry| &entry.targets);
        let mut roster = Self::default();
        roster.find(db, targets().map(|target| &target.identity).collect()).await?;

        let unknown = |t: &&Target| t.changes.is_none() && !roster.ids.contains_key(&t.identity);
        let placeholders: Vec<_> =
            targets().filter(unknown).map(|t| placeholder(&t.identity)).collect();
        roster.find(db, placeholders.iter().collect()).await?;

        let described: Vec<_> = targets()
            .filter_map(|target| {
                Some((target.changes.as_ref()?, *roster.ids.get(&target.identity)?))
            })
            .collect();
        roster.load(db, described.iter().map(|(_, id)| *id).collect()).await?;
        let changing = described.iter().filter(|(changes, id)| {
            let stored = roster.profile(id).cloned().unwrap_or_default();
            let mut changed = stored.clone();
            changes.apply_to(&mut changed).is_err() || changed != stored
        });
        let changing: Vec<_> = changing.map(|(_, id)| *id).collect();
        let locked = recipients::try_lock_across_tenants(db, &changing).await?;
        roster.locked.extend(&locked);
        roster.load(db, locked).await?;
        Ok(roster)
    }

    async fn find(&mut self, db: &mut Connection, identities: Vec<&Identity>) -> Result<()> {
        let ids = recipients::ids_across_tenants(db, &identities).await?;
        let found =
            identities.into_iter().zip(ids).filter_map(|(who, id)| Some((who.clone(), id?)));
        self.ids.extend(found);
        Ok(())
    }

    async fn load(&mut self, db: &mut Connection, ids: Vec<RecipientId>) -> Result<()> {
        let stored = recipients::read_across_tenants(db, &ids).await?;
        self.stored.extend(stored.into_iter().map(|recipient| (recipient.id, recipient)));
        Ok(())
    }

    fn profile(&self, id: &RecipientId) -> Option<&Profile> {
        self.stored.get(id).map(|recipient| &recipient.profile)
    }

    /// Takes all of an entry's changes, or none. Returns the indexes of ids that nobody has.
    pub fn admit(&mut self, entry: &Entry) -> Result<Vec<usize>, TurnedAway> {
        let mut changed: HashMap<Identity, Profile> = HashMap::new();
        for target in &entry.targets {
            let Some(changes) = &target.changes else { continue };
            let id = self.ids.get(&target.identity);
            let current = (changed.get(&target.identity).or(self.unsaved.get(&target.identity)))
                .or(id.and_then(|id| self.profile(id)));
            let mut profile = current.cloned().unwrap_or_default();
            changes
                .apply_to(&mut profile)
                .map_err(|invalid| TurnedAway::Invalid(invalid.under(&target.field)))?;
            if current != Some(&profile) {
                if id.is_some_and(|id| !self.locked.contains(id)) {
                    return Err(TurnedAway::Busy);
                }
                changed.insert(target.identity.clone(), profile);
            }
        }
        let mut missing = Vec::new();
        for (index, Target { identity, field, repeated, .. }) in entry.targets.iter().enumerate() {
            let exists = self.ids.contains_key(identity) || self.unsaved.contains_key(identity);
            if exists || *repeated || changed.contains_key(identity) {
                continue;
            }
            if !entry.draft.as_ref().is_some_and(|draft| draft.to_a_list) {
                return Err(TurnedAway::Invalid(unknown_recipient(field)));
            }
            missing.push(index);
            if !self.ids.contains_key(&placeholder(identity)) {
                changed.insert(placeholder(identity), Profile::default());
            }
        }
        self.unsaved.extend(changed);
        Ok(missing)
    }

    pub async fn save(&mut self, db: &mut Connection) -> Result<()> {
        let (mut changed, mut new) = (Vec::new(), Vec::new());
        for (identity, profile) in self.unsaved.drain() {
            match self.ids.get(&identity).and_then(|id| self.stored.remove(id)) {
                Some(stored) => changed.push(Recipient { profile, ..stored }),
                None => new.push(Recipient { profile, ..Recipient::new(identity) }),
            }
        }
        recipients::update_across_tenants(db, &changed.iter().collect::<Vec<_>>()).await?;
        recipients::insert_across_tenants(db, &mut new.iter_mut().collect::<Vec<_>>()).await?;
        self.ids.extend(new.iter().map(|recipient| (recipient.identity.clone(), recipient.id)));
        self.stored.extend(changed.into_iter().chain(new).map(|person| (person.id, person)));
        Ok(())
    }

    /// For a target that an admitted entry describes, once the roster is saved.
    pub fn person(&self, target: &Target) -> &Recipient {
        &self.stored[&self.id(target, false)]
    }

    /// For a target of an admitted entry, once the roster is saved.
    pub fn id(&self, target: &Target, missing: bool) -> RecipientId {
        if missing { self.ids[&placeholder(&target.identity)] } else { self.ids[&target.identity] }
    }
}
