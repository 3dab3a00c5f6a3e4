//! One authorized attempt: render, call the provider, hand over the outcome. It holds its
//! account's slots and no connection.

use std::{sync::Arc, time::Duration};

use domain::{
    CategoryId, Channel, Message, Money, Time,
    outcome::{Outcome, backoff},
    time::HOUR,
};
use ledger::{claim::Lease, recipients::Recipient, sandbox::Capture, settle::Ending};
use providers::{File, Outgoing, Report};
use tokio::time::Instant;

use super::{Made, Order, Source, record::Aftermath, slots::Held};
use crate::{
    Error, Service,
    directory::{Outlet, Sender, Setup},
};

/// How long an account rests when a provider throttles it and names no time.
const THROTTLE_PAUSE: Duration = Duration::from_secs(1);
/// How long a broken account rests before it is tried again.
const BROKEN_PAUSE: Duration = Duration::from_secs(30);

pub struct Call {
    pub lease: Lease,
    /// On this process's own clock, and no later than the lease began.
    pub leased_at: Instant,
    pub setup: Arc<Setup>,
    pub category: CategoryId,
    pub channel: Channel,
    pub expires_at: Time,
    pub recipient: Recipient,
    pub own_data: Option<String>,
    pub source: Arc<Source>,
    pub outlet: Arc<Outlet>,
    pub _slots: Held,
}

struct Parcel {
    made: Made,
    unsubscribe_url: Option<String>,
    files: Option<Arc<[File]>>,
}

impl Call {
    fn order(&self) -> Order<'_> {
        Order {
            setup: &self.setup,
            source: &self.source,
            channel: self.channel,
            category: self.setup.category_by_id(self.category).expect("found at the authorization"),
            recipient: &self.recipient,
            own_data: self.own_data.clone(),
        }
    }

    pub fn ending(&self, outcome: Outcome) -> Ending {
        Ending::new(self.lease.clone(), outcome)
    }
}

impl Service {
    pub(super) async fn call(self: Arc<Self>, call: Call) {
        let (mut cost, mut aftermath) = (Money::default(), Aftermath::None);
        let report = match self.make_in_time(&call).await {
            Ok(parcel) => {
                cost = parcel.made.message.cost(call.outlet.price);
                self.hand_over(&call, parcel, &mut aftermath).await
            }
            Err(report) => report,
        };
        let now = Time::now();
        let pause = match report.outcome {
            Outcome::Throttled => {
                Some(report.retry_after.unwrap_or_default().clamp(THROTTLE_PAUSE, HOUR))
            }
            Outcome::AccountProblem => Some(BROKEN_PAUSE),
            _ => None,
        };
        if let (Some(pause), Some((account, version))) = (pause, call.outlet.account) {
            // Without Redis nothing is being sent anyway.
            let _ = self.lanes.pause(account, version, now + pause).await;
        }
        let retry_at = match report.outcome {
            Outcome::Retry => {
                let wait =
                    backoff(self.config.retry_delay, call.lease.spent_attempts, fastrand::f64());
                now + wait.max(report.retry_after.unwrap_or_default().min(HOUR))
            }
            // A paused account holds these back, and releases them as soon as it is mended.
            _ => now,
        };
        let ending = Ending {
            provider_ref: report.provider_ref,
            detail: report.detail,
            cost: if report.outcome == Outcome::Accepted { cost } else { Money::default() },
            ..call.ending(report.outcome)
        };
        self.record(ending, Some(retry_at), aftermath).await;
    }

    async fn make(&self, call: &Call) -> crate::Result<Result<Parcel, String>> {
        let (order, scope, to) = (call.order(), call.setup.scope, &*call.lease.address);
        let category = order.category;
        let mail =
            (call.channel == Channel::Email && !category.required).then_some((category.id, to));
        let links = self.links(scope.environment, call.recipient.id, mail);
        let mut made = match self.render(order, &links).await? {
            Ok(made) => made,
            Err(why) => return Ok(Err(why)),
        };
        let mut files = None;
        if let Message::Email(email) = &mut made.message {
            if email.has_copies() {
                made.note = Box::pin(self.screen_copies(scope, category, to, email)).await?;
            }
            if !email.attachments.is_empty() && call.outlet.account.is_some() {
                files = Some(
                    Box::pin(self.files(
                        scope,
                        call.lease.delivery.notification(),
                        &email.attachments,
                    ))
                    .await?,
                );
            }
        }
        Ok(Ok(Parcel { unsubscribe_url: made.has_links.then_some(links.unsubscribe), made, files }))
    }

    async fn make_in_time(&self, call: &Call) -> Result<Parcel, Report> {
        let rendering = self.make(call);
        // Slow templates queue for their turn, and must give up before the lease does.
        match tokio::time::timeout_at(self.last_moment(call), rendering).await {
            Ok(Ok(rendered)) => rendered.map_err(|why| Report::new(Outcome::RenderFailed, &why)),
            Ok(Err(Error::Unavailable(_))) | Err(_) => {
                Err(Report::new(Outcome::NotCalled, "The message could not be made in time."))
            }
            Ok(Err(error)) => Err(Report::new(Outcome::RenderFailed, &error.to_string())),
        }
    }

    /// The latest that a call can start and still end within its lease.
    fn last_moment(&self, call: &Call) -> Instant {
        call.leased_at + (self.config.lease() - self.config.provider_timeout)
    }

    async fn hand_over(&self, call: &Call, parcel: Parcel, aftermath: &mut Aftermath) -> Report {
        if Instant::now() > self.last_moment(call) || Time::now() >= call.expires_at {
            return Report::new(Outcome::NotCalled, "Too little time was left to make the call.");
        }
        let Parcel { made: Made { message, note, .. }, unsubscribe_url, files } = parcel;
        let mut report = match &call.outlet.sender {
            Sender::Broken(detail) => Report::new(Outcome::AccountProblem, detail),
            Sender::Provider(provider) => {
                let outgoing = Outgoing {
                    delivery: call.lease.delivery,
                    address: &call.lease.address,
                    name: call.recipient.profile.name.as_deref(),
                    message: &message,
                    expires_at: call.expires_at,
                    unsubscribe_url: unsubscribe_url.as_deref(),
                    files: files.as_deref().unwrap_or_default(),
                    push_keys: None,
                    is_urgent: false,
                    callback_url: None,
                };
                provider.send(outgoing).await
            }
            Sender::Sandbox => {
                *aftermath = Aftermath::Capture(Box::new(Capture {
                    environment: call.lease.environment,
                    delivery: call.lease.delivery,
                    captured_at: Time::now(),
                    recipient: call.recipient.identity.handle.clone(),
                    to: call.lease.address.clone(),
                    unsubscribe_url,
                    message,
                }));
                Report::accepted(None)
            }
        };
        let mut dead = std::mem::take(&mut report.dead_copies);
        dead.extend((report.outcome == Outcome::BadAddress).then(|| call.lease.address.clone()));
        if !dead.is_empty() {
            *aftermath = Aftermath::DeadAddresses(call.channel, dead);
        }
        let notes = note
            .filter(|_| report.outcome == Outcome::Accepted)
            .into_iter()
            .chain(report.detail.take());
        Report { detail: notes.reduce(|one, other| format!("{one} {other}")), ..report }
    }
}
