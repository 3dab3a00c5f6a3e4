//! Showing what a delivery says.

use domain::{DeliveryId, Message, Permission};
pub use ledger::sandbox::{Capture, Filter as SandboxFilter};

use crate::{Caller, Error, Page, Paging, Result, Service, dispatch::Source};

pub enum Shown {
    /// As it was, or will be, handed over.
    Exact(Message),
    /// From its template version and data, but with what is known of the recipient now.
    RenderedAgain(Message),
    /// Its category is sensitive.
    Withheld,
    Unavailable(String),
}

impl Service {
    pub async fn sandbox(
        &self,
        caller: &Caller,
        filter: &SandboxFilter<'_>,
        paging: Paging<DeliveryId>,
    ) -> Result<Page<Capture>> {
        let scope = caller.allowed_to(Permission::Log)?;
        Ok(ledger::sandbox::list(&mut *self.db.connection().await?, scope, filter, paging).await?)
    }

    pub async fn content(&self, caller: &Caller, id: DeliveryId) -> Result<Shown> {
        let scope = caller.allowed_to(Permission::Log)?;
        let only = SandboxFilter { delivery: Some(id), ..SandboxFilter::default() };
        if let Some(capture) = self.sandbox(caller, &only, Paging::first(1)).await?.data.pop() {
            return Ok(Shown::Exact(capture.message));
        }
        let mut db = self.db.connection().await?;
        let delivery = crate::history::read_delivery(&mut db, &caller.setup, id).await?;
        if caller.setup.category(&delivery.category).is_none_or(|category| category.sensitive) {
            return Ok(Shown::Withheld);
        }
        let missing = || Error::NotFound("delivery");
        let material = ledger::history::material(&mut db, scope, id).await?.ok_or_else(missing)?;
        let recipient =
            ledger::recipients::read_across_tenants(&mut db, &[material.recipient]).await?;
        drop(db);
        let source = Source::new(material.source, delivery.channel);
        let recipient = recipient.first().ok_or_else(missing)?;
        Ok(
            match self
                .render(scope, &source, delivery.channel, recipient, material.own_data)
                .await?
            {
                Ok(message) if delivery.template.is_some() => {
                    Shown::RenderedAgain(message.into_owned())
                }
                Ok(message) => Shown::Exact(message.into_owned()),
                Err(why) => Shown::Unavailable(why),
            },
        )
    }
}
