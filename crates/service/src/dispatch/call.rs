//! One authorized attempt: render, call the provider, hand over the outcome. It holds its
//! account's slots and no connection.

use std::sync::Arc;

use domain::{
    CategoryId, Channel, Message, Mode, Priority, Queue, Time,
    outcome::{Outcome, Situation},
    time::HOUR,
};
use ledger::{
    claim::Lease, devices::Device, inbox::NewMessage, recipients::Recipient, sandbox::Capture,
    settle::Ending,
};
use providers::{File, Outgoing, Report, text_digest};
use tokio::time::Instant;

use super::{Made, Order, Source, record::Aftermath, slots::Held};
use crate::{
    Error, Service,
    directory::{Outlet, Sender, Setup},
};

pub struct Call {
    pub lease: Lease,
    pub situation: Situation,
    /// Whether its outcome decides if the account's breaker closes.
    pub is_probe: bool,
    /// On this process's own clock, and no later than the lease began.
    pub leased_at: Instant,
    pub setup: Arc<Setup>,
    pub category: CategoryId,
    pub queue: Queue,
    pub expires_at: Time,
    pub recipient: Recipient,
    pub device: Option<Box<Device>>,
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
            channel: self.queue.channel,
            category: self.setup.category_by_id(self.category).expect("found at the authorization"),
            recipient: &self.recipient,
            own_data: self.own_data.clone(),
        }
    }
}

impl Service {
    pub(super) async fn call(self: Arc<Self>, mut call: Call) {
        let mut ending = Ending::new(call.lease.clone(), Outcome::NotCalled);
        let (mut aftermath, started) = (Aftermath::None, Instant::now());
        let mut report = match self.make_in_time(&call).await {
            Ok(parcel) => {
                let message = &parcel.made.message;
                ending.quote = message.cost(call.lease.price);
                let digest = |text| text_digest(call.lease.delivery, text);
                ending.text_digest =
                    if let Message::Sms(sms) = message { Some(digest(&sms.text)) } else { None };
                self.hand_over(&call, parcel, &mut aftermath).await
            }
            Err(report) => report,
        };
        ending.finished_at = Time::now();
        self.learn_from(&call, &mut report, started.elapsed()).await;
        let Report { outcome, provider_ref, detail, retry_after, price, .. } = report;
        metrics::histogram!("tidings_attempt_seconds", "channel" => call.queue.channel.as_str(), "outcome" => outcome.as_str())
            .record(started.elapsed());
        let price = price.filter(|price| *price <= domain::Money::HIGHEST_PRICE);
        let ending = Ending {
            outcome,
            provider_ref,
            detail,
            quote: price.unwrap_or(ending.quote),
            is_priced: price.is_some(),
            text_digest: ending.text_digest.filter(|_| outcome.may_have_gone()),
            ..ending
        };
        match outcome {
            Outcome::Accepted if call.outlet.has(|it| it.prices_later) => {
                aftermath = Aftermath::AskPrice
            }
            Outcome::BadAddress if let Some(device) = call.device.take() => {
                aftermath = Aftermath::DeadDevice(device)
            }
            _ => {}
        }
        let not_before = ending.finished_at + retry_after.unwrap_or_default().min(HOUR);
        self.record(ending, call.situation, not_before, aftermath).await;
    }

    async fn make(&self, call: &Call) -> crate::Result<Result<Parcel, String>> {
        let (order, scope, to) = (call.order(), call.setup.scope, &*call.lease.address);
        let category = order.category;
        let mail = (call.queue.channel == Channel::Email && !category.required)
            .then_some((category.id, to));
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
                    push_keys: call.device.as_ref().and_then(|device| device.keys.as_ref()),
                    is_urgent: call.queue.priority == Priority::URGENT,
                    callback_url: call.outlet.callback_url.as_deref(),
                };
                provider.send(outgoing).await
            }
            Sender::Itself => {
                let Lease { environment, delivery, .. } = call.lease;
                let (recipient, category) = (call.recipient.id, call.category);
                let keep_until = call.order().category.sensitive.then_some(call.expires_at);
                let notice =
                    if let Message::InApp(notice) = &message { Some(notice.clone()) } else { None };
                let inbox = notice.map(|notice| {
                    Box::new(NewMessage {
                        environment,
                        recipient,
                        delivery,
                        category,
                        notice,
                        keep_until,
                    })
                });
                let capture = (call.setup.scope.mode == Mode::Test).then(|| {
                    Box::new(Capture {
                        environment,
                        delivery,
                        captured_at: Time::now(),
                        recipient: call.recipient.identity.handle.clone(),
                        to: call.lease.address.clone(),
                        unsubscribe_url,
                        message,
                    })
                });
                *aftermath = Aftermath::Kept { capture, inbox };
                Report::accepted(None)
            }
        };
        let mut dead = std::mem::take(&mut report.dead_copies);
        dead.extend((report.outcome == Outcome::BadAddress).then(|| call.lease.address.clone()));
        if !dead.is_empty() {
            *aftermath = Aftermath::DeadAddresses(call.queue.channel, dead);
        }
        let notes = note
            .filter(|_| report.outcome == Outcome::Accepted)
            .into_iter()
            .chain(report.detail.take());
        Report { detail: notes.reduce(|one, other| format!("{one} {other}")), ..report }
    }
}
