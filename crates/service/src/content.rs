//! Showing what a delivery says.

use domain::{Category, DeliveryId, Message, Permission};
use ledger::history::Material;
pub use ledger::sandbox::{Capture, Filter as SandboxFilter};

use crate::{
    Caller, Error, Page, Paging, Result, Service,
    directory::Setup,
    dispatch::{Order, Source},
    history::Delivery,
    recipients::unless_erased,
};

pub enum Shown {
    /// As it was, or will be, handed over. Outside the sandbox, its links to the preference center are dummies.
    Exact(Message),
    /// From its template version and data, but with what is known of the recipient now.
    RenderedAgain(Message),
    /// Its category is sensitive.
    Withheld,
    Unavailable(String),
}

impl Shown {
    pub fn message(self) -> Option<Message> {
        match self {
            Self::Exact(message) | Self::RenderedAgain(message) => Some(message),
            Self::Withheld | Self::Unavailable(_) => None,
        }
    }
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
        caller.allowed_to(Permission::Log)?;
        self.read_content(&caller.setup, id).await
    }

    pub(crate) async fn read_content(&self, setup: &Setup, id: DeliveryId) -> Result<Shown> {
        let (scope, mut db) = (setup.scope, self.db.connection().await?);
        let only = SandboxFilter { delivery: Some(id), ..SandboxFilter::default() };
        if let Some(capture) =
            ledger::sandbox::list(&mut db, scope, &only, Paging::first(1)).await?.data.pop()
        {
            return Ok(Shown::Exact(capture.message));
        }
        let delivery = crate::history::read_delivery(&mut db, setup, id).await?;
        let material = ledger::history::material(&mut db, scope, id).await?;
        let material = material.ok_or(Error::NotFound("delivery"))?;
        drop(db);
        match setup.category(&delivery.category).filter(|c| !c.sensitive && !material.sensitive) {
            Some(category) => self.make_again(setup, &delivery, material, category).await,
            None => Ok(Shown::Withheld),
        }
    }

    pub(crate) async fn make_again(
        &self,
        setup: &Setup,
        delivery: &Delivery,
        material: Material,
        category: &Category,
    ) -> Result<Shown> {
        if material.is_purged {
            return Ok(Shown::Unavailable("Content of this age is no longer kept.".to_owned()));
        }
        let found = ledger::recipients::read(
            &mut *self.db.connection().await?,
            setup.scope,
            &[material.recipient],
        )
        .await?;
        let Ok(recipient) = unless_erased(found) else {
            return Ok(Shown::Unavailable("The recipient was erased.".to_owned()));
        };
        let (source, channel) = (Source::new(material.source, delivery.channel), delivery.channel);
        let order = Order {
            setup,
            source: &source,
            channel,
            category,
            recipient: &recipient,
            own_data: material.own_data,
        };
        Ok(match self.render(order, &self.dummy_links()).await? {
            Ok(made) if delivery.template.is_some() => Shown::RenderedAgain(made.message),
            Ok(made) => Shown::Exact(made.message),
            Err(why) => Shown::Unavailable(why),
        })
    }
}
