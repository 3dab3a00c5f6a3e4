//! One authorized attempt: render, call the provider, hand over the outcome. It holds its
//! account's slots and no connection.

use std::{borrow::Cow, sync::Arc, time::Duration};

use domain::{
    Channel, Content, Message, Money, TemplateId, Time,
    outcome::{Outcome, backoff},
    recipient::Kind,
    time::HOUR,
};
use ledger::{Scope, claim, claim::Lease, recipients::Recipient, sandbox::Capture, settle::Ending};
use providers::{Outgoing, Report};
use templates::{Context, Data};
use tokio::time::Instant;

use super::slots::Held;
use crate::{
    Error, Service,
    directory::{Outlet, Sender},
};

/// How long an account rests when a provider throttles it and names no time.
const THROTTLE_PAUSE: Duration = Duration::from_secs(1);
/// How long a broken account rests before it is tried again.
const BROKEN_PAUSE: Duration = Duration::from_secs(30);

/// A notification's content for one channel, shared by its deliveries in a claim.
pub enum Source {
    Inline(Option<Message>),
    Template { id: TemplateId, version: i32, data: Option<Arc<Data>> },
}

impl Source {
    pub fn new(stored: claim::Source, channel: Channel) -> Self {
        match stored.template {
            Some((id, version)) => Self::Template { id, version, data: stored.data.map(Data::new) },
            None => {
                let content = stored.content.and_then(|json| serde_json::from_str(&json).ok());
                Self::Inline(content.and_then(|content: Content| content.on(channel)))
            }
        }
    }
}

pub struct Call {
    pub lease: Lease,
    /// On this process's own clock, and no later than the lease began.
    pub leased_at: Instant,
    pub scope: Scope,
    pub channel: Channel,
    pub expires_at: Time,
    pub recipient: Recipient,
    pub own_data: Option<String>,
    pub source: Arc<Source>,
    pub outlet: Arc<Outlet>,
    pub _slots: Held,
}

impl Call {
    pub fn ending(&self, outcome: Outcome) -> Ending {
        let cost = if outcome == Outcome::Accepted { self.outlet.price } else { Money::default() };
        Ending { cost, ..Ending::new(self.lease.clone(), outcome) }
    }
}

impl Service {
    pub(super) async fn call(self: Arc<Self>, call: Call) {
        let (report, capture) = match self.render(&call).await {
            Ok(message) => self.hand_over(&call, message).await,
            Err(report) => (report, None),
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
        self.record(ending, Some(retry_at), capture).await;
    }

    async fn render<'a>(&self, call: &'a Call) -> Result<Cow<'a, Message>, Report> {
        let failed = |detail: &str| Report::new(Outcome::RenderFailed, detail);
        let (id, number, data) = match &*call.source {
            Source::Inline(Some(message)) => return Ok(Cow::Borrowed(message)),
            Source::Inline(None) => return Err(failed("The content is no longer stored.")),
            Source::Template { id, version, data } => (*id, *version, data),
        };
        let version = match self.template_version(call.scope, id, number).await {
            Ok(version) => version,
            Err(Error::Unavailable(_)) => {
                return Err(Report::new(Outcome::NotCalled, "The template could not be loaded."));
            }
            Err(error) => return Err(failed(&error.to_string())),
        };
        let Recipient { identity, profile, .. } = &call.recipient;
        let known_as = (identity.kind == Kind::Known).then_some(identity.handle.as_str());
        let layers = data.iter().cloned().chain(call.own_data.clone().map(Data::new)).collect();
        let rendering =
            version.template.render(call.channel, Context::new(known_as, profile, layers));
        // Slow templates queue for their turn, and must give up before the lease does.
        match tokio::time::timeout_at(self.last_moment(call), rendering).await {
            Ok(rendered) => rendered.map(Cow::Owned).map_err(|error| failed(&error.to_string())),
            Err(_) => {
                Err(Report::new(Outcome::NotCalled, "The template waited too long to render."))
            }
        }
    }

    /// The latest that a call can start and still end within its lease.
    fn last_moment(&self, call: &Call) -> Instant {
        call.leased_at + (self.config.lease() - self.config.provider_timeout)
    }

    async fn hand_over(&self, call: &Call, message: Cow<'_, Message>) -> (Report, Option<Capture>) {
        if Instant::now() > self.last_moment(call) || Time::now() >= call.expires_at {
            return (
                Report::new(Outcome::NotCalled, "Too little time was left to make the call."),
                None,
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
                    message: message.into_owned(),
                };
                return (Report::accepted(None), Some(capture));
            }
        };
        (report, None)
    }
}
