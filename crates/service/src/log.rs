//! Finding deliveries.

use domain::{
    AccountId, CampaignId, Channel, DeliveryId, NotificationId, Permission, Priority, Reason,
    Status, Time, address::Phone, figures::Milestone, first_id_at, send::key_digest, time::MINUTE,
};
use ledger::{
    Connection, Scope,
    log::{self, Search},
    search,
};
use serde::Deserialize;
use utoipa::IntoParams;

use crate::{Caller, Page, Paging, Result, Service, directory::Setup, history::Delivery};

#[derive(Debug, Default, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct LogFilter {
    /// `failed` gives the dead-letter list.
    pub status: Option<Status>,
    pub channel: Option<Channel>,
    pub category: Option<String>,
    pub template: Option<String>,
    pub campaign: Option<CampaignId>,
    pub reason: Option<Reason>,
    #[param(inline)]
    pub reached: Option<Milestone>,
    #[param(value_type = Option<i16>)]
    pub priority: Option<Priority>,
    /// The account that its last attempt went to, once it is no longer queued.
    pub provider: Option<AccountId>,
    /// Accepted at or after this.
    pub since: Option<Time>,
    /// Accepted before this.
    pub until: Option<Time>,
    /// A recipient's id, or their present address.
    pub recipient: Option<String>,
    /// The same, or a key, or the id of a notification or a delivery.
    pub search: Option<String>,
}

impl Service {
    pub async fn deliveries(
        &self,
        caller: &Caller,
        by: &LogFilter,
        paging: Paging<DeliveryId>,
    ) -> Result<Page<Delivery>> {
        let (scope, setup) = (caller.allowed_to(Permission::Log)?, &caller.setup);
        let db = &mut *self.db.connection().await?;
        let search = match (by.recipient.as_deref(), by.search.as_deref().map(str::trim)) {
            (None, None) => None,
            (Some(_), Some(_)) => {
                return Err(
                    domain::Invalid::new("search", "Give search or recipient, not both.").into()
                );
            }
            (Some(text), None) => {
                Some(Search { people: people(db, setup, text).await?, range: None })
            }
            (None, Some(text)) => Some(Search {
                people: people(db, setup, text).await?,
                range: named(db, scope, text).await?,
            }),
        };
        let mut filter = log::Filter {
            ids: (by.since.map(first_id_at), by.until.map(first_id_at)),
            status: by.status,
            channel: by.channel,
            category: by.category.as_deref().map(|key| setup.category_id(key)),
            template: by.template.as_deref().map(|key| setup.template_id(key)),
            reason: by.reason,
            reached: by.reached,
            priority: by.priority,
            account: by.provider,
            campaign: by.campaign,
            search,
        };
        if let Some(id) = by.campaign {
            let found = ledger::campaigns::find(db, scope, id).await?;
            let started =
                found.and_then(|it| Some((it.pinned?.template, it.started_at?, it.ended_at)));
            let Some((template, since, until)) = started else {
                return Ok(Page::whole(Vec::new()));
            };
            // With room for another machine's clock.
            let (since, until) =
                (first_id_at(since - MINUTE), until.map(|at| first_id_at(at + MINUTE)));
            filter.ids =
                (filter.ids.0.max(Some(since)), filter.ids.1.into_iter().chain(until).min());
            filter.template.get_or_insert(template.into());
        }
        let page = log::page(db, scope, &filter, paging).await?;
        let data = page.data.into_iter().map(|row| Delivery::new(setup, row)).collect();
        Ok(Page { data, next: page.next })
    }
}

pub(crate) async fn people(
    db: &mut Connection,
    setup: &Setup,
    text: &str,
) -> Result<Vec<domain::RecipientId>> {
    let phone = Phone::parse_loosely(text, setup.settings.region).ok();
    let phone = phone.as_ref().map(Phone::as_str);
    let mut people = search::holders(db, setup.scope, Some(text), phone, Some(100)).await?;
    people.extend(search::named(db, setup.scope, text).await?);
    Ok(people)
}

/// The lowest and highest of the deliveries that an id or a key names.
pub(crate) async fn named(
    db: &mut Connection,
    scope: Scope,
    text: &str,
) -> Result<Option<(DeliveryId, DeliveryId)>> {
    if let Ok(delivery) = text.parse() {
        return Ok(Some((delivery, delivery)));
    }
    let notification = match text.parse::<NotificationId>() {
        Ok(id) => Some(id),
        Err(_) => {
            ledger::intake::holder(db, scope, key_digest(text)).await?.map(|key| key.notification)
        }
    };
    Ok(notification.map(NotificationId::deliveries))
}
