//! One authorized attempt: render, call the provider, hand over the outcome. It holds its
//! account's slots and no connection.

use std::{borrow::Cow, sync::Arc, time::Duration};

use domain::{
    CategoryId, Channel, Message, Money, Time,
    outcome::{Outcome, backoff},
    time::HOUR,
};
use ledger::{claim::Lease, recipients::Recipient, sandbox::Capture, settle::Ending};
use providers::{Outgoing, Report};
use tokio::time::Instant;

use super::{Order, Source, record::Aftermath, slots::Held};
use crate::{
    Error, Service,
    center::Links,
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
        let cost = if outcome == Outcome::Accepted { self.outlet.price } else { Money::default() };
        Ending { cost, ..Ending::new(self.lease.clone(), outcome) }
    }
}

impl Service {
    pub(super) async fn call(self: Arc<Self>, call: Call) {
        let order = call.order();
        let mail = order.is_optional_mail().then_some((call.category, &*call.lease.address));
        let links = self.links(call.lease.environment, call.recipient.id, mail);
        let unsubscribe_url = mail.map(|_| &*links.unsubscribe);
        let (report, aftermath) = match self.render_in_time(&call, order, &links).await {
            Ok(message) => self.hand_over(&call, message, unsubscribe_url).await,
            Err(report) => (report, Aftermath::None),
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
            ..call.ending(report.outcome)
        };
        self.record(ending, Some(retry_at), aftermath).await;
    }

    async fn render_in_time<'a>(
        &self,
        call: &Call,
        order: Order<'a>,
        links: &Links,
    ) -> Result<Cow<'a, Message>, Report> {
        let rendering = self.render(order, links);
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

    async fn hand_over(
        &self,
        call: &Call,
        message: Cow<'_, Message>,
        unsubscribe_url: Option<&str>,
    ) -> (Report, Aftermath) {
        if Instant::now() > self.last_moment(call) || Time::now() >= call.expires_at {
            return (
                Report::new(Outcome::NotCalled, "Too little time was left to make the call."),
                Aftermath::None,
            );
        }
        let report = match &call.outlet.sender {
            Sender::Broken(detail) => Report::new(Outcome::AccountProblem, detail),
            Sender::Provider(provider) => {
                let outgoing = Outgoing {
                    delivery: call.lease.delivery,
                    address: &call.lease.address,
                    name: call.recipient.profile.name.as_deref(),
                    message: &message,
                    expires_at: call.expires_at,
                    unsubscribe_url,
                };
                provider.send(outgoing).await
            }
            Sender::Sandbox => {
                let capture = Capture {
                    environment: call.lease.environment,
                    delivery: call.lease.delivery,
                    captured_at: Time::now(),
                    recipient: call.recipient.identity.handle.clone(),
                    to: call.lease.address.clone(),
                    unsubscribe_url: unsubscribe_url.map(str::to_owned),
                    message: message.into_owned(),
                };
                return (Report::accepted(None), Aftermath::Capture(Box::new(capture)));
            }
        };
        let is_dead = report.outcome == Outcome::BadAddress;
        (report, if is_dead { Aftermath::DeadAddress(call.channel) } else { Aftermath::None })
    }
}
