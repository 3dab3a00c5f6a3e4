//! Applying one chunk of an import. The chunk, its recipients and the progress commit together,
//! so a crash neither skips a row nor repeats one.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use domain::{
    ImportId, Invalid, Time,
    consent::{Change, Via},
    recipient::Kind,
};
use imports::{Entry, Plan};
use ledger::{
    Connection, Db, Scope,
    consent::{self, Record},
    imports::{self as stored, BadRow, Progress},
    recipients::{self, Identity, Recipient},
};

use crate::Result;

pub struct Job {
    pub id: ImportId,
    pub scope: Scope,
    pub actor: String,
    pub plan: Plan,
}

/// Each with its line, its cells and what they say.
pub type Rows = Vec<(i32, Vec<String>, Result<Entry, Invalid>)>;

/// One person of a chunk, as its rows so far leave them.
struct Subject {
    person: Recipient,
    is_new: bool,
    is_changed: bool,
    records: Vec<Record>,
    /// The dates and sources of consent that imports have given for them.
    evidence: HashSet<(Option<Time>, Option<String>)>,
}

impl Subject {
    fn of(person: Recipient, is_new: bool) -> Self {
        Self { person, is_new, is_changed: false, records: Vec::new(), evidence: HashSet::new() }
    }

    fn take(&mut self, entry: Entry, actor: &str) -> Result<(), Invalid> {
        // A yes counts only where they have said nothing, so it never undoes a no.
        let preferences = &self.person.preferences;
        let new_topics =
            entry.topics.into_iter().filter(|key| preferences.said_of_topic(key).is_none());
        let (topics, source) =
            (new_topics.map(|key| (key, true)).collect(), entry.consent.source.clone());
        let mut change = Change { topics, source, ..Change::default() };
        preferences.check_room(&change)?;
        let mut profile = self.person.profile.clone();
        entry.person.apply_to(&mut profile)?;
        self.is_changed |= profile != self.person.profile;
        self.person.profile = profile;

        for (key, channel, on) in entry.consent.switches() {
            let said = key.map_or(preferences.channels.get(&channel).copied(), |key| {
                preferences.said(key, channel)
            });
            if said.is_none_or(|said| said && !on) {
                change.set(key, channel, on);
            }
        }
        let evidence = (entry.consent_at, entry.consent.source);
        let is_news = evidence != (None, None) && self.evidence.insert(evidence);
        if is_news || change.switches().next().is_some() || !change.topics.is_empty() {
            let record = Record::of(&mut self.person, change, Via::Import, Some(actor));
            self.records.reserve_exact(usize::from(self.records.is_empty()));
            self.records.push(Record { given_at: entry.consent_at, ..record });
            self.is_changed = true;
        }
        Ok(())
    }
}

fn identity(scope: Scope, entry: &Entry) -> Identity {
    Identity { environment: scope.environment, handle: entry.id.clone(), kind: Kind::Known }
}

/// Those of the rows' people who exist, locked, by id.
async fn lock_existing(
    db: &mut Connection,
    scope: Scope,
    rows: &Rows,
) -> Result<HashMap<String, Subject>> {
    let entries = rows.iter().filter_map(|(_, _, entry)| entry.as_ref().ok());
    let mut handles: Vec<_> = entries.map(|entry| &*entry.id).collect();
    // Neighbours share the index's upper pages, which are then in the processor's cache.
    handles.sort_unstable();
    let ids = recipients::existing(db, scope, &handles).await?;
    let people = recipients::lock(db, scope, &ids).await?;
    let with_records: Vec<_> =
        people.iter().filter(|person| person.consent > 0).map(|person| person.id).collect();
    let mut subjects: HashMap<_, _> =
        people.into_iter().map(|person| (person.id, Subject::of(person, false))).collect();
    for (id, given_at, source) in consent::imported(db, scope, &with_records).await? {
        if let Some(subject) = subjects.get_mut(&id) {
            subject.evidence.insert((given_at, source));
        }
    }
    let known =
        subjects.into_values().filter(|subject| subject.person.identity.kind == Kind::Known);
    Ok(known.map(|subject| (subject.person.identity.handle.clone(), subject)).collect())
}

async fn save(db: &mut Connection, scope: Scope, mut subjects: Vec<Subject>) -> Result<()> {
    let changed: Vec<_> =
        subjects.iter().filter(|s| !s.is_new && s.is_changed).map(|s| &s.person).collect();
    recipients::update_across_tenants(db, &changed).await?;
    let mut new: Vec<_> = subjects.iter_mut().filter(|s| s.is_new).map(|s| &mut s.person).collect();
    recipients::insert_across_tenants(db, &mut new).await?;
    let mut records: Vec<_> =
        subjects.iter().flat_map(|s| s.records.iter().map(|record| (&s.person, record))).collect();
    records.sort_by_key(|(person, _)| person.id);
    consent::append_across_tenants(db, &records).await?;
    let topics =
        records.iter().flat_map(|(_, record)| record.change.topics.keys().map(String::as_str));
    Ok(ledger::topics::note(db, scope, &Vec::from_iter(topics.collect::<HashSet<_>>())).await?)
}

fn bad_row(
    plan: &Plan,
    line: i32,
    cells: Vec<String>,
    Invalid { field, detail, .. }: Invalid,
) -> BadRow {
    let storable = |text: &str| text.replace('\0', "\u{fffd}");
    BadRow {
        line,
        detail: storable(&if field.is_empty() { detail } else { format!("{field}: {detail}") }),
        handle: Some(storable(plan.id_of(&cells))),
        cells: cells.iter().map(|cell| storable(cell)).collect(),
    }
}

/// Writes one chunk, in a transaction of its own.
pub async fn apply(db: Db, job: Arc<Job>, number: i32, rows: Rows) -> Result<()> {
    let Job { id, scope, ref actor, ref plan } = *job;
    let mut tx = db.begin_bulk().await?;
    let mut subjects = lock_existing(&mut tx, scope, &rows).await?;
    subjects.reserve(rows.len());
    let mut progress = Progress { created: 0, updated: 0, bad: Vec::new() };
    for (line, cells, entry) in rows {
        let taken = entry.and_then(|entry| {
            if let Some(subject) = subjects.get_mut(&entry.id) {
                return subject.take(entry, actor).map(|()| progress.updated += 1);
            }
            let (id, mut subject) =
                (entry.id.clone(), Subject::of(Recipient::new(identity(scope, &entry)), true));
            subject.take(entry, actor)?;
            subjects.insert(id, subject);
            progress.created += 1;
            Ok(())
        });
        progress.bad.extend(taken.err().map(|invalid| bad_row(plan, line, cells, invalid)));
    }
    save(&mut tx, scope, subjects.into_values().collect()).await?;
    if stored::finish_chunk(&mut tx, id, number, &progress).await? {
        Db::commit(tx).await?;
    }
    Ok(())
}
