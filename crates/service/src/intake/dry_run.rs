//! What a send would do, by the policy that sending itself asks. Nothing is stored.

use domain::{
    Channel, Message, Mode, Money, Priority, Queue, Reason, Time,
    fit::SmsSize,
    input::MEGABYTE,
    policy::Decision,
    send::{SendRequest, Terms},
};
use ledger::{
    claim,
    devices::{self, Device},
    recipients::{self, Recipient},
};
use serde::Serialize;
use utoipa::ToSchema;

use super::{
    Warning,
    entry::{Entry, Target},
    roster::unknown_recipient,
};
use crate::{
    Caller, Error, Result, Service,
    directory::Setup,
    dispatch::{Blocks, Case, Made, Order, Source},
};

/// Content is left out of the reply once it holds this much.
const MOST_CONTENT_BYTES: usize = 10 * MEGABYTE;

#[derive(Debug, Serialize, ToSchema)]
pub struct DryRun {
    /// Always true.
    pub dry_run: bool,
    pub category: String,
    pub priority: Priority,
    pub warnings: Vec<Warning>,
    pub deliveries: Vec<Forecast>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Send,
    Wait,
    Suppress,
    Expire,
    Fail,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Forecast {
    pub recipient: String,
    pub channel: Channel,
    pub decision: Verdict,
    pub reason: Option<Reason>,
    /// The template's error, or how the message was changed to fit.
    pub detail: Option<String>,
    /// When it would go.
    pub at: Option<Time>,
    /// Null if it would not go, and in live if its category is sensitive.
    pub content: Option<Message>,
    pub sms: Option<SmsSize>,
    pub cost: Money,
}

/// As the request would leave them, with their devices. None for an id that nobody has.
type Audience<'a> = Vec<(&'a Target, Option<(Recipient, Vec<Device>)>)>;

/// Follows a wait to its end, because that is when the caps and the deadline decide.
pub fn foresee(
    blocks: &Blocks,
    case: Case<'_>,
    is_served: bool,
    tally: &mut domain::caps::Tally,
) -> (Verdict, Option<Reason>, Option<Time>) {
    match blocks.decide(&case, case.due_at, tally) {
        Decision::Go { .. } if !is_served => (Verdict::Wait, Some(Reason::NoProvider), None),
        Decision::Go { .. } if case.due_at > Time::now() => {
            (Verdict::Wait, Some(Reason::Scheduled), Some(case.due_at))
        }
        Decision::Go { .. } => (Verdict::Send, None, Some(case.due_at)),
        Decision::Wait { until, expires_at } => {
            match foresee(blocks, Case { due_at: until, expires_at, ..case }, is_served, tally) {
                (_, _, Some(at)) => (Verdict::Wait, Some(Reason::QuietHours), Some(at)),
                otherwise => otherwise,
            }
        }
        Decision::Suppress(reason) => (Verdict::Suppress, Some(reason), None),
        Decision::Expire => (Verdict::Expire, Some(Reason::DeadlinePassed), None),
    }
}

impl Service {
    pub(super) async fn dry_run(&self, caller: &Caller, request: SendRequest) -> Result<DryRun> {
        let fingerprint = request.fingerprint();
        let (entry, accepted) = self.prepare(caller, request, fingerprint).await?;
        let setup = self.setup(caller.setup.scope.environment).await?;
        let draft = entry.draft.as_ref().expect("a send has one");
        let (notification, terms) = (&draft.notification, draft.notification.terms);
        let category =
            setup.category_by_id(notification.category).ok_or(Error::NotFound("category"))?;
        let (audience, blocks) = self.audience(&setup, &entry).await?;
        let source = |&channel: &Channel| {
            let (content, data) = (notification.content.clone(), notification.data.clone());
            let stored = claim::Source {
                template: notification.template,
                content,
                data,
                attachments: notification.attachments.clone(),
                has_deadline: false,
            };
            (channel, Source::new(stored, channel))
        };
        let sources: Vec<_> = draft.channels.iter().map(source).collect();
        let (links, is_withheld) =
            (self.dummy_links(), category.sensitive && setup.scope.mode == Mode::Live);
        let (mut deliveries, mut bytes) = (Vec::new(), 0);
        for (target, found) in &audience {
            let mut tally =
                found.as_ref().map(|(person, _)| person.tally.clone()).unwrap_or_default();
            let profile = found.as_ref().map(|(person, _)| &person.profile);
            let due_at = draft
                .gathering
                .as_ref()
                .map_or(terms.due_at, |it| it.closes_at(terms.due_at, profile));
            let (terms, mut has_a_channel) = (Terms { due_at, ..terms }, false);
            for &(channel, ref source) in &sources {
                let forecast = deliveries.push_mut(Forecast {
                    recipient: target.identity.handle.clone(),
                    channel,
                    decision: Verdict::Suppress,
                    reason: Some(Reason::UnknownRecipient),
                    detail: None,
                    at: None,
                    content: None,
                    sms: None,
                    cost: Money::default(),
                });
                let Some((recipient, devices)) = found else { continue };
                let prices = setup.prices((channel, category), recipient, devices, terms.due_at);
                let case = Case {
                    setup: &setup,
                    queue: Queue { channel, priority: terms.priority },
                    notification: notification.id,
                    category,
                    topics: &[],
                    recipient,
                    device: devices.first().map(|device| &*device.token),
                    due_at: terms.due_at,
                    expires_at: terms.expires_at(),
                    has_deadline: terms.deadline.is_some(),
                    is_repeat: false,
                };
                (forecast.decision, forecast.reason, forecast.at) =
                    foresee(&blocks, case, prices.is_some(), &mut tally);
                if !matches!(forecast.decision, Verdict::Send | Verdict::Wait) {
                    continue;
                }
                if notification.cascade.is_some() && has_a_channel {
                    (forecast.decision, forecast.reason, forecast.at) =
                        (Verdict::Wait, Some(Reason::Standby), None);
                }
                has_a_channel |= forecast.at.is_some();
                let own_data = target.data().map(str::to_owned);
                match self
                    .render(
                        Order { setup: &setup, source, channel, category, recipient, own_data },
                        &links,
                    )
                    .await?
                {
                    Ok(Made { mut message, note, .. }) => {
                        bytes += message.bytes();
                        forecast.cost = message.cost(prices.unwrap_or_default());
                        (forecast.sms, forecast.detail) = (message.sms_size(), note);
                        forecast.content =
                            (!is_withheld && bytes <= MOST_CONTENT_BYTES).then_some(message);
                    }
                    Err(why) => {
                        (forecast.decision, forecast.reason) =
                            (Verdict::Fail, Some(Reason::RenderFailed));
                        (forecast.detail, forecast.at) = (Some(why), None);
                    }
                }
            }
            // A thousand large messages must not hold a thread that others are waiting for.
            tokio::task::yield_now().await;
        }
        Ok(DryRun {
            dry_run: true,
            category: accepted.category,
            priority: accepted.priority,
            warnings: accepted.warnings,
            deliveries,
        })
    }

    async fn audience<'a>(
        &self,
        setup: &Setup,
        entry: &'a Entry,
    ) -> Result<(Audience<'a>, Blocks)> {
        let (db, draft) =
            (&mut *self.db.connection().await?, entry.draft.as_ref().expect("a send has one"));
        let targets: Vec<_> = entry.targets.iter().filter(|target| !target.repeated).collect();
        let ids = recipients::ids_across_tenants(
            db,
            &targets.iter().map(|t| &t.identity).collect::<Vec<_>>(),
        )
        .await?;
        let mut stored =
            recipients::read(db, setup.scope, &ids.into_iter().flatten().collect::<Vec<_>>())
                .await?;
        let mut audience = Vec::new();
        for target in targets {
            let mut person =
                stored.extract_if(.., |person| person.identity == target.identity).next();
            let mut devices = Vec::new();
            if let Some(person) =
                person.as_ref().filter(|_| draft.channels.contains(&Channel::Push))
            {
                devices = devices::list(db, setup.scope, person.id).await?;
            }
            if let Some(changes) = &target.changes {
                let person = person.get_or_insert_with(|| Recipient::new(target.identity.clone()));
                changes
                    .apply_to(&mut person.profile)
                    .map_err(|invalid| invalid.under(&target.field))?;
            } else if person.is_none() && !draft.to_a_list {
                return Err(unknown_recipient(&target.field).into());
            }
            audience.push((target, person.map(|person| (person, devices))));
        }
        let people = audience.iter().filter_map(|(_, found)| found.as_ref());
        let people =
            people.flat_map(|(person, _)| draft.channels.iter().map(move |&c| (person, c)));
        let blocks = Blocks::read(db, people.collect()).await?;
        Ok((audience, blocks))
    }
}
