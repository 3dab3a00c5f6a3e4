//! Accepting notifications: from a request's bytes to a commit.

mod admission;
mod commit;
mod crowd;
mod dry_run;
mod entry;
mod files;
mod gathering;
mod older;
mod prepare;
mod roster;

use std::{sync::Arc, time::Duration};

use domain::{
    Invalid, NotificationId, Permission, Priority,
    address::Region,
    input::{self, MEGABYTE},
    recipient::Person,
    send::{MOST_BATCH_NOTIFICATIONS, MOST_BATCH_RECIPIENTS, SendRequest, key_digest},
};
use futures::future::join_all;
use lanes::Lanes;
use ledger::{Db, Scope, intake::Holder};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tokio::{
    sync::{Semaphore, oneshot},
    task::block_in_place,
    time::{Instant, sleep, timeout},
};
use utoipa::ToSchema;

pub use self::dry_run::{DryRun, Forecast, Verdict};
pub use self::older::OlderRequest;
use self::{
    admission::Admission,
    commit::Job,
    entry::{Entry, Stored, Target},
};
pub(crate) use self::{dry_run::foresee, entry::Draft, prepare::named_category};
use crate::{
    Caller, Error, Result, Service,
    batcher::{Batcher, Room},
    recipients::Recipient,
    refusals::Refused,
};

pub(crate) use admission::Allowance;

const ROOM: Room = Room { queue_bytes: 32 * MEGABYTE, group_bytes: MEGABYTE, overlap_at: None };
/// Bulk groups never overlap, because a batch's notifications must be stored in their order.
const LIGHT_ROOM: Room = Room { overlap_at: Some(48), ..ROOM };
/// Anything heavier is bulk: it is parsed off the async threads and stored by its own writer, so
/// that a login code never queues behind it.
const LIGHT_BYTES: usize = 32 * 1024;
/// How long an entry goes on trying for a recipient that another transaction holds.
const PATIENCE: Duration = Duration::from_secs(3);
const STORE_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Debug, Serialize, ToSchema)]
#[serde(untagged)]
pub enum Sent {
    Accepted(Accepted),
    DryRun(DryRun),
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Accepted {
    pub id: NotificationId,
    /// Always `accepted`: stored, and not yet anything more.
    pub status: &'static str,
    /// True when an earlier request made this notification, and nothing was added.
    pub duplicate: bool,
    pub category: String,
    pub priority: Priority,
    pub warnings: Vec<Warning>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Warning {
    pub code: &'static str,
    pub field: String,
    pub detail: String,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Batch<'a> {
    #[serde(borrow)]
    #[schema(value_type = Vec<SendRequest>)]
    notifications: Vec<&'a RawValue>,
}

pub(crate) struct Intake {
    light: Batcher<Job>,
    bulk: Batcher<Job>,
    /// Parsed JSON can be many times its text, so large bodies take turns.
    parsing: Semaphore,
    admission: Admission,
    crowd: crowd::Crowd,
    file_turns: files::Turns,
}

impl Intake {
    pub fn start(db: &Db, lanes: &Lanes) -> Self {
        let writer = |room| {
            let (db, lanes) = (db.clone(), lanes.clone());
            Batcher::start(room, move |group| commit::write(db.clone(), lanes.clone(), group))
        };
        let (parsing, admission) = (Semaphore::new(1), Admission::default());
        Self {
            light: writer(LIGHT_ROOM),
            bulk: writer(ROOM),
            parsing,
            admission,
            crowd: Default::default(),
            file_turns: Default::default(),
        }
    }

    pub async fn save_person(&self, scope: Scope, person: Person) -> Result<Recipient> {
        let target = Target::inline(scope, Box::new(person), String::new())?;
        match self.store(&Arc::new(Entry::new(vec![target], None)), false).await? {
            Stored::Saved(person) => Ok(*person),
            _ => unreachable!("it has no draft"),
        }
    }

    async fn store(&self, entry: &Arc<Entry>, in_bulk: bool) -> Result<Stored> {
        let (writer, _seat) = if in_bulk || entry.bytes > LIGHT_BYTES {
            (&self.bulk, None)
        } else {
            (
                &self.light,
                Some(self.crowd.seat(entry.targets[0].identity.environment, entry.is_urgent())?),
            )
        };
        let unavailable = |cause: &str| Error::Unavailable(cause.into());
        let started = Instant::now();
        let stored = timeout(STORE_TIMEOUT, async {
            loop {
                let (reply, answer) = oneshot::channel();
                writer.push(Job { entry: entry.clone(), reply }, entry.bytes).await;
                match answer.await.map_err(|_| unavailable("the writer dropped a group"))?? {
                    Some(stored) => return Ok(stored),
                    None if started.elapsed() > PATIENCE => {
                        return Err(unavailable("its rows stayed locked"));
                    }
                    None => sleep(started.elapsed() / 4).await,
                }
            }
        });
        stored.await.unwrap_or_else(|_| Err(unavailable("storing took too long")))
    }

    async fn parse<T>(&self, bytes: usize, parse: impl FnOnce() -> T) -> T {
        if bytes <= LIGHT_BYTES {
            return parse();
        }
        let _turn = self.parsing.acquire().await;
        block_in_place(parse)
    }
}

fn read_request(
    json: &[u8],
    header_key: Option<&str>,
    region: Option<Region>,
) -> Result<SendRequest> {
    complete(input::parse(json)?, header_key, region)
}

fn complete(
    mut request: SendRequest,
    header_key: Option<&str>,
    region: Option<Region>,
) -> Result<SendRequest> {
    if let Some(header_key) = header_key
        && request.key.get_or_insert_with(|| header_key.to_owned()) != header_key
    {
        let detail = "This differs from the Idempotency-Key header. Give one of them.";
        return Err(Invalid::new("key", detail).into());
    }
    request.normalise(region)?;
    Ok(request)
}

impl Service {
    /// Takes the request's own bytes, so that even an unreadable one leaves a trace.
    pub async fn send(
        &self,
        caller: &Caller,
        json: &[u8],
        header_key: Option<&str>,
    ) -> Result<Sent> {
        let accepted = async {
            caller.allowed_to(Permission::Send)?;
            let read = || read_request(json, header_key, caller.setup.settings.region);
            let request = self.intake.parse(json.len(), read).await?;
            self.intake.admission.spend_rate(&caller.setup, request.to.list().len())?;
            if request.dry_run {
                return Ok(Sent::DryRun(Box::pin(self.dry_run(caller, request)).await?));
            }
            self.accept(caller, request, false).await.map(Sent::Accepted)
        };
        let sent = accepted.await;
        match &sent {
            Ok(Sent::Accepted(accepted)) => {
                self.trace_result(caller, json, header_key, Ok(accepted))
            }
            Ok(Sent::DryRun(_)) => {}
            Err(error) => self.trace_result(caller, json, header_key, Err(error)),
        }
        sent
    }

    /// Each notification stands or falls alone. Only the batch's own limits refuse it whole.
    pub async fn send_batch(&self, caller: &Caller, json: &[u8]) -> Result<Vec<Result<Accepted>>> {
        let read = async {
            caller.allowed_to(Permission::Send)?;
            self.intake.parse(json.len(), || read_batch(json, caller.setup.settings.region)).await
        };
        let items = read.await.inspect_err(|error| self.trace_error(caller, b"", None, error))?;
        let requests = items.iter().filter_map(|(_, request)| request.as_ref().ok());
        let recipients = requests.map(|request| request.to.list().len()).sum();
        if let Err(error) = self.intake.admission.spend_rate(&caller.setup, recipients) {
            items.iter().for_each(|(json, _)| self.trace_error(caller, json, None, &error));
            return Err(error);
        }
        let accept = |(json, request): (_, Result<_>)| async move {
            let accepted = async { self.accept(caller, request?, true).await }.await;
            self.trace_result(caller, json, None, accepted.as_ref());
            accepted
        };
        Ok(join_all(items.into_iter().map(accept)).await)
    }

    /// For a request that the service has put together itself.
    pub(crate) async fn admit_and_accept(
        &self,
        caller: &Caller,
        request: SendRequest,
    ) -> Result<Accepted> {
        self.intake.admission.spend_rate(&caller.setup, request.to.list().len())?;
        self.accept(caller, request, false).await
    }

    async fn accept(
        &self,
        caller: &Caller,
        request: SendRequest,
        in_bulk: bool,
    ) -> Result<Accepted> {
        let (key, fingerprint) = (request.key.as_deref().map(key_digest), request.fingerprint());
        let (entry, mut accepted) = match (self.prepare(caller, request, fingerprint).await, key) {
            (Ok(prepared), _) => prepared,
            // A repeat gets the first answer even if, say, its deadline has passed since.
            (Err(error @ Error::Invalid(_)), Some(key)) => {
                let db = &mut *self.db.connection().await?;
                let holder = ledger::intake::holder(db, caller.setup.scope, key).await?;
                let first =
                    holder.filter(|holder| holder.fingerprint == fingerprint).ok_or(error)?;
                return Ok(duplicate(caller, &first, true));
            }
            (Err(error), _) => return Err(error),
        };
        let entry = Arc::new(entry);
        let stored = self.intake.store(&entry, in_bulk).await;
        let with_files = entry
            .draft
            .as_ref()
            .map(|draft| &draft.notification)
            .filter(|n| n.attachments.is_some());
        if let (Some(notification), Ok(Stored::Held(_)) | Err(Error::Invalid(_))) =
            (with_files, &stored)
        {
            Box::pin(self.drop_files(caller.setup.scope, notification)).await;
        }
        match stored? {
            Stored::New { missing } => {
                accepted.warnings.extend(missing.into_iter().map(|index| Warning {
                    code: "unknown_recipient",
                    field: entry.targets[index].field.clone(),
                    detail: "No recipient has this id, so nothing goes to it.".to_owned(),
                }));
                Ok(accepted)
            }
            Stored::Saved(_) => unreachable!("it has a draft"),
            Stored::Held(first) if first.fingerprint == fingerprint => {
                Ok(duplicate(caller, &first, key.is_some()))
            }
            Stored::Held(first) => {
                let detail = format!(
                    "This key was used for a different request, {}. Use a new key for a new event.",
                    first.notification
                );
                Err(Error::Conflict(Invalid::new("key", detail).coded("key_reused")))
            }
        }
    }

    /// What it would store, having passed every check that needs no recipient.
    pub(crate) async fn draft_of(
        &self,
        caller: &Caller,
        request: SendRequest,
    ) -> Result<(Draft, Vec<Warning>)> {
        let request = SendRequest { dry_run: true, ..request };
        let (entry, accepted) = self.prepare(caller, request, uuid::Uuid::nil()).await?;
        Ok((entry.draft.expect("a send has one"), accepted.warnings))
    }

    fn trace_result(
        &self,
        caller: &Caller,
        json: &[u8],
        header_key: Option<&str>,
        result: Result<&Accepted, &Error>,
    ) {
        match result {
            Ok(accepted) if accepted.duplicate => {
                let repeats = Some(accepted.id);
                self.trace(
                    caller,
                    Refused { json, header_key, code: "duplicate", field: None, repeats },
                );
            }
            Ok(_) => {}
            Err(error) => self.trace_error(caller, json, header_key, error),
        }
    }

    fn trace_error(&self, caller: &Caller, json: &[u8], header_key: Option<&str>, error: &Error) {
        let (code, field) = (error.code(), error.field());
        self.trace(caller, Refused { json, header_key, code, field, repeats: None });
    }
}

fn read_batch(json: &[u8], region: Option<Region>) -> Result<Vec<(&[u8], Result<SendRequest>)>> {
    let too_many = |detail: &str| Err(Invalid::new("notifications", detail).into());
    let batch: Batch = input::parse_unchecked(json)?;
    if !(1..=MOST_BATCH_NOTIFICATIONS).contains(&batch.notifications.len()) {
        return too_many("A batch has 1 to 1,000 notifications.");
    }
    let (mut items, mut recipients) = (Vec::new(), 0);
    for json in batch.notifications.iter().map(|raw| raw.get().as_bytes()) {
        let request = read_request(json, None, region).and_then(|request| match request.dry_run {
            true => {
                Err(Invalid::new("dry_run", "Ask for a dry run with POST /v1/notifications.")
                    .into())
            }
            false => Ok(request),
        });
        recipients += request.as_ref().map_or(0, |request| request.to.list().len());
        if recipients > MOST_BATCH_RECIPIENTS {
            return too_many("A batch has up to 10,000 recipients in all. Split it.");
        }
        items.push((json, request));
    }
    Ok(items)
}

fn duplicate(caller: &Caller, first: &Holder, has_key: bool) -> Accepted {
    let window = domain::Span(caller.setup.duplicate_window_at(first.priority));
    let warning = Warning {
        code: "duplicate",
        field: "key".to_owned(),
        detail: format!("The same request came within {window}. To send it again, give it a key."),
    };
    Accepted {
        id: first.notification,
        status: "accepted",
        duplicate: true,
        category: caller.setup.category_key(first.category),
        priority: first.priority,
        warnings: if has_key { Vec::new() } else { vec![warning] },
    }
}
