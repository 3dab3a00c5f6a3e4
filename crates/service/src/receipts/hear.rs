//! Taking in providers' callbacks, and the events that a tenant reports itself.

use domain::{
    AccountId, Channel, DeliveryId, Invalid, Permission, RecipientId, Time,
    receipt::{Fact, Receipt},
    time::MINUTE,
};
use ledger::{
    accounts::{self, Failures},
    receipts::Unread,
};
pub use providers::Refused;
use providers::{Callback, Heard};
use serde::Deserialize;
use utoipa::ToSchema;

use super::unread;
use crate::{Caller, Error, Result, Service, directory::Setup, intake::Allowance};

/// A message can bring several receipts, and they come in bursts.
const RECEIPTS_A_SEND: f64 = 10.0;

pub struct Incoming<'a> {
    pub query: &'a str,
    pub headers: &'a http::HeaderMap,
    pub body: &'a [u8],
}

#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewEvent {
    /// `read` or `clicked`.
    pub r#type: String,
}

/// Repeats within a minute count as one.
pub(crate) fn own_event(setup: &Setup, id: DeliveryId, fact: Fact) -> Unread {
    let now = Time::now();
    let receipt = Receipt::new(fact, format!("{id} {}", now.floor(MINUTE).millis()));
    unread(setup.scope.environment, None, Receipt { delivery: Some(id), ..receipt }, now)
}

impl Service {
    pub async fn expect_callbacks(&self, account: AccountId) -> Result<()> {
        self.home_of(account).await.map(drop)
    }

    /// Returns the content type and body that the provider wants back. A refusal is counted, and
    /// changes nothing.
    pub async fn hear(
        &self,
        account: AccountId,
        Incoming { query, headers, body }: Incoming<'_>,
    ) -> Result<Result<Option<(&'static str, &'static str)>, Refused>> {
        let (setup, now) = (self.home_of(account).await?, Time::now());
        let outlet = setup.outlet_of(account).ok_or(Error::NotFound("provider"))?;
        let url = outlet.callback_url.as_deref().ok_or(Error::NotFound("provider"))?;
        let heard = match outlet.provider() {
            Some(provider) => provider.hear(Callback { url, query, headers, body, now }).await,
            None => Err(Refused::TryLater),
        };
        let Heard { receipts, answer } = match heard {
            Ok(heard) => heard,
            Err(refused) => {
                *self
                    .receipts
                    .failures
                    .lock()
                    .entry((account, refused.to_string()))
                    .or_default() += 1;
                return Ok(Err(refused));
            }
        };
        self.admit_receipts(&setup, receipts.len())?;
        let unread = |receipt| unread(setup.scope.environment, Some(account), receipt, now);
        self.store_receipts(receipts.into_iter().map(unread).collect()).await?;
        Ok(Ok(answer))
    }

    pub async fn add_event(&self, caller: &Caller, id: DeliveryId, event: NewEvent) -> Result<()> {
        caller.allowed_to(Permission::Send)?;
        self.note_event(&caller.setup, id, event, None).await
    }

    /// With `only`, it has to be that person's delivery. One in an inbox is then also read there.
    pub(crate) async fn note_event(
        &self,
        setup: &Setup,
        id: DeliveryId,
        event: NewEvent,
        only: Option<RecipientId>,
    ) -> Result<()> {
        let fact =
            event.r#type.parse().ok().filter(|fact| matches!(fact, Fact::Read | Fact::Clicked));
        let fact = fact.ok_or(Invalid::new("type", "Use read or clicked."))?;
        self.admit_receipts(setup, 1)?;
        let found = self
            .receipts
            .addressees
            .ask((setup.scope.environment, id), super::RECEIPT_BYTES)
            .await?;
        let found = found.filter(|(recipient, _)| only.is_none_or(|only| only == *recipient));
        let (recipient, channel) = found.ok_or(Error::NotFound("delivery"))?;
        if channel == Channel::InApp {
            Box::pin(self.mark_in_inbox(setup, recipient, id, false)).await?;
        }
        self.store_receipts(vec![own_event(setup, id, fact)]).await
    }

    fn admit_receipts(&self, setup: &Setup, count: usize) -> Result<()> {
        let rate = f64::from(setup.limits.rate) * RECEIPTS_A_SEND;
        let mut rates = self.receipts.rates.lock();
        let allowance = rates.entry(setup.scope.environment).or_insert_with(Allowance::full);
        allowance.spend(rate, count, "receipts and events")
    }

    pub async fn store_callback_failures(&self) -> Result<()> {
        let counted = std::mem::take(&mut *self.receipts.failures.lock());
        let failures = |((account, cause), count)| Failures { account, cause, count };
        let counted: Vec<_> = counted.into_iter().map(failures).collect();
        if !counted.is_empty() {
            accounts::add_failures_across_tenants(&mut *self.db.connection().await?, &counted)
                .await?;
        }
        Ok(())
    }
}
