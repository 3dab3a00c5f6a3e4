//! What became of a notification and its deliveries.

use domain::{
    AccountId, CampaignId, Channel, DeliveryId, Money, NotificationId, Permission, Priority,
    Reason, Status, Time, course::HARMLESS_FOR, outcome::Outcome, quota::Quota, receipt::Fact,
};
pub use ledger::history::Attempt;
use ledger::{
    Connection,
    history::{self, Event},
    log, receipts,
};
use serde::Serialize;
use utoipa::ToSchema;

use crate::{Caller, Error, Paging, Result, Service, directory::Setup};

#[derive(Debug, Serialize, ToSchema)]
pub struct Notification {
    pub id: NotificationId,
    pub key: Option<String>,
    pub category: String,
    pub priority: Priority,
    pub template: Option<String>,
    pub version: Option<i32>,
    pub accepted_at: Time,
    pub send_at: Option<Time>,
    /// The deadline that the request or its category set.
    pub expires_at: Option<Time>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct NotificationStory {
    #[serde(flatten)]
    pub notification: Notification,
    pub deliveries: Vec<Delivery>,
    /// For each person whose digest takes it, in place of their deliveries.
    pub digests: Vec<ledger::digests::Event>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Delivery {
    pub id: DeliveryId,
    pub notification: NotificationId,
    /// The recipient's id, or a guest's addresses.
    pub recipient: String,
    pub channel: Channel,
    pub priority: Priority,
    pub category: String,
    pub template: Option<String>,
    pub campaign: Option<CampaignId>,
    pub status: Status,
    pub reason: Option<Reason>,
    /// The provider's words, or the template's error.
    pub detail: Option<String>,
    /// While it is queued: the earliest that it can go.
    pub due_at: Option<Time>,
    pub accepted_at: Time,
    pub updated_at: Time,
    pub expires_at: Time,
    pub cost: Money,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct DeliveryStory {
    #[serde(flatten)]
    pub delivery: Delivery,
    pub attempts: Vec<Attempt>,
    /// What providers have reported, and the events given by the API. Oldest first.
    pub receipts: Vec<Receipt>,
    pub timeline: Vec<Moment>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Receipt {
    pub r#type: Fact,
    pub at: Time,
    pub received_at: Time,
    /// Null for an event from the API.
    pub provider: Option<AccountId>,
    pub attempt: Option<i32>,
    /// The address, if it is about someone in `cc` or `bcc`.
    pub copy: Option<String>,
    pub detail: Option<String>,
    pub price: Option<Money>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Moment {
    pub at: Time,
    pub status: Status,
    pub reason: Option<Reason>,
    /// Something that happened beside the status, such as `read` or `clicked`.
    pub event: Option<Fact>,
    pub detail: Option<String>,
    /// For a wait: when it ends.
    pub until: Option<Time>,
}

impl Notification {
    async fn read(db: &mut Connection, setup: &Setup, id: NotificationId) -> Result<Self> {
        let row = history::notification(db, setup.scope, id).await?;
        let row = row.ok_or(Error::NotFound("notification"))?;
        Ok(Self {
            id,
            key: row.key,
            category: setup.category_key(row.category),
            priority: row.priority,
            template: setup.template_key(row.template),
            version: row.template_version,
            accepted_at: row.accepted_at,
            send_at: row.send_at,
            expires_at: row.deadline,
        })
    }
}

impl Delivery {
    pub(crate) fn new(setup: &Setup, row: log::Delivery) -> Self {
        let queued = row.status == Status::Queued;
        // Why a due delivery still waits changes from moment to moment, so it is not stored.
        let has_quota = setup.outlets(row.channel).any(|outlet| outlet.quota != Quota::default());
        let reason = match row.reason {
            _ if !queued || row.due_at > Time::now() => row.reason,
            _ if setup.is_suspended => Some(Reason::Suspended),
            _ if !setup.serves(row.channel) => Some(Reason::NoProvider),
            None
            | Some(
                Reason::Scheduled
                | Reason::QuietHours
                | Reason::Budget
                | Reason::NoProvider
                | Reason::CampaignPaused,
            ) => has_quota.then_some(Reason::Quota),
            stored => stored,
        };
        Self {
            id: row.id,
            notification: row.id.notification(),
            recipient: row.recipient,
            channel: row.channel,
            priority: row.priority,
            category: setup.category_key(row.category),
            template: setup.template_key(row.template),
            campaign: row.campaign,
            status: row.status,
            reason,
            detail: row.detail,
            due_at: (queued && row.due_at != row.expires_at).then_some(row.due_at),
            accepted_at: row.accepted_at,
            updated_at: row.updated_at,
            expires_at: row.expires_at,
            cost: row.cost,
        }
    }
}

fn timeline(
    notification: &Notification,
    attempts: &[Attempt],
    events: Vec<Event>,
    receipts: &[Receipt],
) -> Vec<Moment> {
    let plain =
        |at, status| Moment { at, status, reason: None, event: None, detail: None, until: None };
    let until = notification.send_at.filter(|send_at| *send_at > notification.accepted_at);
    let reason = until.map(|_| Reason::Scheduled);
    let mut moments =
        vec![Moment { reason, until, ..plain(notification.accepted_at, Status::Queued) }];
    for attempt in attempts {
        moments.push(plain(attempt.authorized_at, Status::InFlight));
        if let (Some(Outcome::Accepted), Some(at)) = (attempt.outcome, attempt.finished_at) {
            moments.push(Moment { detail: attempt.detail.clone(), ..plain(at, Status::HandedOff) });
        }
    }
    moments.extend(events.into_iter().map(|Event { at, status, reason, detail, due_at }| Moment {
        at,
        status,
        reason,
        event: None,
        detail,
        until: due_at.filter(|due_at| {
            *due_at > at && !matches!(reason, Some(Reason::NoProvider | Reason::CampaignPaused))
        }),
    }));
    let asides =
        receipts.iter().filter(|receipt| receipt.r#type.is_an_aside() && receipt.copy.is_none());
    moments.extend(asides.map(|receipt| Moment {
        event: Some(receipt.r#type),
        detail: receipt.detail.clone(),
        ..plain(receipt.received_at, Status::Queued)
    }));
    // Acceptance stays first even if two machines' clocks disagree.
    moments[1..].sort_by_key(|moment| moment.at);
    for index in 1..moments.len() {
        if moments[index].event.is_some() {
            moments[index].status = moments[index - 1].status;
        }
    }
    moments
}

fn mark_possible_duplicates(setup: &Setup, attempts: &mut [Attempt]) {
    for index in 1..attempts.len() {
        let (earlier, [attempt, ..]) = attempts.split_at_mut(index) else { continue };
        let outlet = attempt.provider.and_then(|account| setup.outlet_of(account));
        let is_merged = |other: &Attempt| {
            other.provider == attempt.provider
                && outlet.is_none_or(|outlet| outlet.has(|it| it.repeats_harmlessly))
                && attempt.authorized_at.since(other.authorized_at) <= HARMLESS_FOR
        };
        attempt.possible_duplicate = earlier.iter().any(|other| {
            other.outcome.is_some_and(Outcome::may_have_gone)
                && other.to == attempt.to
                && !is_merged(other)
        });
    }
}

impl Service {
    pub async fn notification(
        &self,
        caller: &Caller,
        id: NotificationId,
    ) -> Result<NotificationStory> {
        caller.allowed_to(Permission::Log)?;
        self.read_notification(&caller.setup, id).await
    }

    pub async fn notification_alone(
        &self,
        caller: &Caller,
        id: NotificationId,
    ) -> Result<Notification> {
        caller.allowed_to(Permission::Log)?;
        Notification::read(&mut *self.db.connection().await?, &caller.setup, id).await
    }

    pub(crate) async fn read_notification(
        &self,
        setup: &Setup,
        id: NotificationId,
    ) -> Result<NotificationStory> {
        let db = &mut *self.db.connection().await?;
        let notification = Notification::read(db, setup, id).await?;
        Ok(NotificationStory {
            notification,
            deliveries: read_deliveries(db, setup, id.deliveries()).await?,
            digests: ledger::digests::list(db, setup.scope, Some(id), &[]).await?,
        })
    }

    pub async fn delivery(&self, caller: &Caller, id: DeliveryId) -> Result<DeliveryStory> {
        caller.allowed_to(Permission::Log)?;
        self.read_story(&caller.setup, id).await
    }

    pub(crate) async fn read_story(&self, setup: &Setup, id: DeliveryId) -> Result<DeliveryStory> {
        let scope = setup.scope;
        // One snapshot, so that the status, the attempts and the timeline agree.
        let db = &mut *self.db.begin_snapshot().await?;
        let delivery = read_delivery(db, setup, id).await?;
        let notification = Notification::read(db, setup, id.notification()).await?;
        let mut attempts = history::attempts(db, scope, id).await?;
        mark_possible_duplicates(setup, &mut attempts);
        let mut kept = receipts::kept(db, &[(id.0, id.made_after())]).await?;
        kept.sort_by_key(|receipt| (receipt.received_at, receipt.at));
        let receipt = |receipts::Kept {
                           fact,
                           at,
                           received_at,
                           account,
                           attempt,
                           copy,
                           detail,
                           price,
                           ..
                       }| {
            Receipt {
                r#type: fact,
                at,
                received_at,
                provider: account,
                attempt,
                copy,
                detail,
                price,
            }
        };
        let receipts: Vec<_> = kept.into_iter().map(receipt).collect();
        let events = history::events(db, scope, id).await?;
        let timeline = timeline(&notification, &attempts, events, &receipts);
        Ok(DeliveryStory { delivery, attempts, receipts, timeline })
    }
}

/// Oldest first.
async fn read_deliveries(
    db: &mut Connection,
    setup: &Setup,
    range: (DeliveryId, DeliveryId),
) -> Result<Vec<Delivery>> {
    let filter = log::Filter {
        search: Some(log::Search { people: Vec::new(), range: Some(range) }),
        ..log::Filter::default()
    };
    let page = log::page(db, setup.scope, &filter, Paging::first(u16::MAX.into())).await?;
    Ok(page.data.into_iter().rev().map(|row| Delivery::new(setup, row)).collect())
}

pub(crate) async fn read_delivery(
    db: &mut Connection,
    setup: &Setup,
    id: DeliveryId,
) -> Result<Delivery> {
    read_deliveries(db, setup, (id, id)).await?.pop().ok_or(Error::NotFound("delivery"))
}
