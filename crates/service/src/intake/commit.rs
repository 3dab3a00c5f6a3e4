//! The group commit: many requests, of any tenants, in one transaction.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use domain::{EnvironmentId, Reason, Status};
use lanes::Lanes;
use ledger::{
    Connection, Db,
    intake::{self, Delivery, Holder, Key},
};
use tokio::sync::oneshot;
use uuid::Uuid;

use super::{
    entry::{Draft, Entry, Stored},
    gathering,
    roster::{Roster, TurnedAway},
};
use crate::{Result, recipients::Recipient};

/// `None` means that something was in the way, and the entry should come again.
type Answer = Result<Option<Stored>>;

pub struct Job {
    pub entry: Arc<Entry>,
    pub reply: oneshot::Sender<Answer>,
}

pub async fn write(db: Db, lanes: Lanes, mut group: Vec<Job>) {
    // Whoever has stopped waiting was not told that it is stored, so it need not be.
    group.retain(|job| !job.reply.is_closed());
    if let Some(failed) = write_or_return(&db, &lanes, group).await {
        // One entry may be to blame. Looking for it must not hold up the groups behind.
        tokio::spawn(async move {
            let mut groups = vec![failed];
            while let Some(mut first) = groups.pop() {
                let second = first.split_off(first.len() / 2);
                let first = write_or_return(&db, &lanes, first).await;
                groups.extend(write_or_return(&db, &lanes, second).await.into_iter().chain(first));
            }
        });
    }
}

/// Answers every job, or gives the group back if a smaller one might succeed.
async fn write_or_return(db: &Db, lanes: &Lanes, group: Vec<Job>) -> Option<Vec<Job>> {
    if group.is_empty() {
        return None;
    }
    let entries: Vec<_> = group.iter().map(|job| &*job.entry).collect();
    let answers = match commit(db, &entries).await {
        Ok(answers) => answers,
        Err(ledger::Error::Contended | ledger::Error::Other(_)) if group.len() > 1 => {
            return Some(group);
        }
        Err(ledger::Error::Contended) => vec![Ok(None)],
        Err(error) => {
            let error = crate::Error::from(error);
            group.iter().map(|_| Err(error.clone())).collect()
        }
    };
    let stored =
        entries.iter().zip(&answers).filter_map(|(entry, answer)| Some(new(entry, answer)?.0));
    lanes.mark_all(stored.flat_map(Draft::lanes));
    for (job, answer) in group.into_iter().zip(answers) {
        let _ = job.reply.send(answer);
    }
    None
}

/// The entry's notification and its missing recipients, if it is being stored.
fn new<'a>(entry: &'a Entry, answer: &'a Answer) -> Option<(&'a Draft, &'a [usize])> {
    match answer {
        Ok(Some(Stored::New { missing })) => Some((entry.draft.as_ref()?, missing)),
        _ => None,
    }
}

fn name(key: &Key) -> (EnvironmentId, Uuid) {
    (key.environment, key.digest)
}

async fn commit(db: &Db, entries: &[&Entry]) -> ledger::Result<Vec<Answer>> {
    let mut tx = db.begin_batch().await?;
    let mut seen = HashSet::new();
    let keys: Vec<_> = entries
        .iter()
        .filter_map(|entry| entry.key())
        .filter(|key| seen.insert(name(key)))
        .collect();
    let won: HashSet<_> =
        intake::take_keys(&mut tx, &keys, domain::Time::now()).await?.into_iter().collect();
    let is_first = |entry: &Entry| entry.key().is_none_or(|key| won.contains(&key.notification));

    let firsts: Vec<_> = entries.iter().copied().filter(|entry| is_first(entry)).collect();
    let mut roster = Roster::read(&mut tx, &firsts).await?;
    let (mut answers, mut unused_keys) = (Vec::new(), Vec::new());
    for entry in entries {
        let admitted = is_first(entry).then(|| roster.admit(entry));
        if matches!(admitted, Some(Err(_))) {
            unused_keys.extend(entry.key());
        }
        answers.push(match admitted {
            Some(Ok(missing)) => Ok(Some(Stored::New { missing })),
            Some(Err(TurnedAway::Invalid(invalid))) => Err(invalid.into()),
            Some(Err(TurnedAway::Busy)) | None => Ok(None),
        });
    }
    intake::release_keys(&mut tx, &unused_keys).await?;
    roster.save(&mut tx).await?;
    insert(&mut tx, entries, &answers, &roster).await?;
    show_saved(&mut tx, entries, &mut answers, &roster).await?;

    // Read last, so that a repeat finds its first even within this group.
    let lost = |entry: &Entry| entry.key().filter(|_| !is_first(entry)).map(name);
    let repeats: Vec<_> = entries.iter().filter_map(|entry| lost(entry)).collect();
    let holders = intake::holders(&mut tx, &repeats).await?.into_iter();
    let holders: HashMap<_, Holder> = holders.map(|h| ((h.environment, h.digest), h)).collect();
    for (entry, answer) in entries.iter().zip(&mut answers) {
        if let Some(holder) = lost(entry).and_then(|name| holders.get(&name)) {
            *answer = Ok(Some(Stored::Held(holder.clone())));
        }
    }
    Db::commit(tx).await?;
    Ok(answers)
}

/// Gives each entry that only saves a person that person as its answer.
async fn show_saved(
    db: &mut Connection,
    entries: &[&Entry],
    answers: &mut [Answer],
    roster: &Roster,
) -> ledger::Result<()> {
    let mut saves = Vec::new();
    for (entry, answer) in entries.iter().zip(answers) {
        if let (None, Ok(Some(stored))) = (&entry.draft, answer) {
            saves.push((roster.person(&entry.targets[0]), stored));
        }
    }
    let ids: Vec<_> =
        saves.iter().map(|(person, _)| (person.identity.environment, person.id)).collect();
    let devices = ledger::devices::list_across_tenants(db, &ids).await?;
    for (person, stored) in saves {
        let devices = Some(devices.get(&person.id).cloned().unwrap_or_default());
        *stored = Stored::Saved(Box::new(Recipient { devices, ..person.clone().into() }));
    }
    Ok(())
}

async fn insert(
    db: &mut Connection,
    entries: &[&Entry],
    answers: &[Answer],
    roster: &Roster,
) -> ledger::Result<()> {
    let (mut notifications, mut deliveries, mut events) = (Vec::new(), Vec::new(), Vec::new());
    for (entry, answer) in entries.iter().zip(answers) {
        let Some((draft, missing)) = new(entry, answer) else { continue };
        notifications.push(&draft.notification);
        let targets = entry.targets.iter().enumerate().filter(|(_, target)| !target.repeated);
        for (position, (index, target)) in targets.enumerate() {
            let is_missing = missing.binary_search(&index).is_ok();
            let recipient = roster.id(target, is_missing);
            let own = draft.deliveries(position, recipient, target.data());
            match &draft.gathering {
                _ if is_missing => deliveries.extend(own.map(|delivery| Delivery {
                    status: Status::Suppressed,
                    reason: Some(Reason::UnknownRecipient),
                    ..delivery
                })),
                Some(gathering) => events.push((draft, gathering, index, recipient)),
                None => deliveries.extend(own),
            }
        }
    }
    intake::insert(db, &notifications, &deliveries).await?;
    gathering::store(db, &events).await
}
