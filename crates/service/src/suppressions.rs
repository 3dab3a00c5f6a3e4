//! The list of addresses that must not be used.

use domain::{
    Channel, Invalid, Permission, RecipientId, SuppressionId, Time,
    address::{Email, Phone, masked},
    consent::{Change, Via},
    input::check_name,
    recipient::Kind,
    suppression::{Block, Cause, Subject},
};
use ledger::{
    Connection, Db,
    consent::{self, Record},
    recipients::{self, Recipient},
    search, suppressions,
};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Caller, Error, Page, Paging, Result, Service, consent::subjects, directory::Setup,
    recipients::find,
};

#[derive(Debug, Serialize, ToSchema)]
pub struct Suppression {
    pub id: SuppressionId,
    pub channel: Channel,
    /// Null when only its hash is kept, after an erasure.
    pub address: Option<String>,
    pub reason: Cause,
    /// Null for every category.
    pub category: Option<String>,
    /// The provider's words, or your own note.
    pub detail: Option<String>,
    pub created_at: Time,
}

impl Suppression {
    pub(crate) fn new(setup: &Setup, stored: suppressions::Suppression) -> Self {
        let suppressions::Suppression { id, block, address, detail, created_at, .. } = stored;
        let category = block.category.map(|id| setup.category_key(id));
        Self {
            id,
            channel: block.channel,
            address,
            reason: block.cause,
            category,
            detail,
            created_at,
        }
    }
}

#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewSuppression {
    /// An email address or a phone number.
    pub address: String,
    /// `manual` by default. `stop`, `complaint` and `opt_out` are the person's own, and cannot be lifted.
    pub reason: Option<Cause>,
    pub detail: Option<String>,
}

fn read_address(setup: &Setup, text: &str) -> Result<(Channel, String), Invalid> {
    let read = match text.contains('@') {
        true => text.parse::<Email>().map(|email| (Channel::Email, email.to_string())),
        false => Phone::parse_loosely(text, setup.settings.region)
            .map(|phone| (Channel::Sms, phone.to_string())),
    };
    read.map_err(|_| {
        Invalid::new("address", "Use an email address, or a phone number with its country code.")
    })
}

/// What a suppression was, and whom else it is about.
pub(crate) struct Ban<'a> {
    pub address: &'a str,
    pub block: Block,
    pub detail: Option<String>,
    /// If it is the person's own word: each holder of the address gets a consent record.
    pub said: Option<(Change, Via)>,
    pub actor: Option<&'a str>,
    /// Who said it, if that is known. Their own preferences change too.
    pub sayer: Option<RecipientId>,
}

/// Everyone who holds the address, and the sayer.
async fn lock_holders(
    db: &mut Connection,
    setup: &Setup,
    (channel, address): (Channel, &str),
    sayer: Option<RecipientId>,
) -> Result<Vec<Recipient>> {
    let on = |wanted| (channel == wanted).then_some(address);
    let mut ids =
        search::holders(db, setup.scope, on(Channel::Email), on(Channel::Sms), None).await?;
    ids.extend(sayer);
    Ok(recipients::lock(db, setup.scope, &ids).await?)
}

/// Stores it under the locks of everyone who holds the address. False if it was there already.
pub(crate) async fn impose(db: &mut Connection, setup: &Setup, ban: Ban<'_>) -> Result<bool> {
    let mut holders = lock_holders(db, setup, (ban.block.channel, ban.address), ban.sayer).await?;
    let was_erased =
        holders.extract_if(.., |holder| holder.identity.kind == Kind::Erased).count() > 0;
    let mut new =
        suppressions::Suppression::of_address(setup.scope.environment, ban.address, ban.block);
    (new.address, new.detail) = (new.address.filter(|_| !was_erased), ban.detail);
    let is_new = suppressions::add_across_tenants(db, &[new]).await? > 0;
    if let Some(said) = ban.said {
        note(db, holders, (said, ban.actor), ban.sayer, is_new).await?;
    }
    Ok(is_new)
}

/// For a number that has replied START. What its holders have said in other ways still stands.
pub(crate) async fn lift_stop(db: &mut Connection, setup: &Setup, number: &str) -> Result<()> {
    let holders = lock_holders(db, setup, (Channel::Sms, number), None).await?;
    let subject = Subject::address(setup.scope.environment, Channel::Sms, number);
    let held = suppressions::on(db, &[subject]).await?;
    let Some(stop) = held.iter().find(|held| held.block.cause == Cause::Stop) else {
        return Ok(());
    };
    suppressions::remove(db, stop).await?;
    let said = (Change::switch(None, Channel::Sms, true), Via::Start);
    note(db, holders, (said, None), None, true).await
}

/// Gives a consent record to each holder for whom it is news.
async fn note(
    db: &mut Connection,
    mut holders: Vec<Recipient>,
    ((change, via), actor): ((Change, Via), Option<&str>),
    sayer: Option<RecipientId>,
    is_new: bool,
) -> Result<()> {
    let mut records = Vec::new();
    for holder in &mut holders {
        let (before, is_sayer) = (holder.preferences.clone(), Some(holder.id) == sayer);
        let record = Record::of(holder, change.clone(), via, actor);
        let is_news = is_new || (is_sayer && holder.preferences != before);
        // For the others it holds through the address, and goes if they move to another.
        if !is_sayer {
            holder.preferences = before;
        }
        records.extend(is_news.then_some((&*holder, record)));
    }
    let changed: Vec<_> = records.iter().map(|(holder, _)| *holder).collect();
    recipients::update_across_tenants(db, &changed).await?;
    let records: Vec<_> = records.iter().map(|(holder, record)| (*holder, record)).collect();
    Ok(consent::append_across_tenants(db, &records).await?)
}

impl Service {
    /// Newest first, or those of one address.
    pub async fn suppressions(
        &self,
        caller: &Caller,
        address: Option<&str>,
        paging: Paging<SuppressionId>,
    ) -> Result<Page<Suppression>> {
        let (scope, setup) = (caller.allowed_to_see(Permission::Recipients)?, &caller.setup);
        let db = &mut *self.db.connection().await?;
        let page = match address.map(|text| read_address(setup, text)).transpose()? {
            Some((channel, address)) => Page::whole(
                suppressions::on(db, &[Subject::address(scope.environment, channel, &address)])
                    .await?,
            ),
            None => suppressions::list(db, scope, paging).await?,
        };
        Ok(Page {
            data: page.data.into_iter().map(|s| Suppression::new(setup, s)).collect(),
            next: page.next,
        })
    }

    pub async fn suppressions_of(
        &self,
        caller: &Caller,
        recipient: &str,
    ) -> Result<Vec<Suppression>> {
        let scope = caller.allowed_to_see(Permission::Recipients)?;
        let db = &mut *self.db.connection().await?;
        let person = find(db, scope, recipient).await?;
        let held = suppressions::on(db, &subjects(&person)).await?;
        Ok(held.into_iter().map(|stored| Suppression::new(&caller.setup, stored)).collect())
    }

    pub async fn suppress(&self, caller: &Caller, new: NewSuppression) -> Result<Suppression> {
        let (scope, setup) = (caller.allowed_to(Permission::Recipients)?, &caller.setup);
        let (channel, address) = read_address(setup, &new.address)?;
        new.detail.iter().try_for_each(|detail| check_name("detail", detail))?;
        let block = Block { channel, cause: new.reason.unwrap_or(Cause::Manual), category: None };
        let via = match block.cause {
            Cause::Stop => Some(Via::Stop),
            Cause::Complaint => Some(Via::Complaint),
            Cause::OptOut => Some(Via::Api),
            Cause::Bounce | Cause::Manual => None,
        };
        let (said, actor) =
            (via.map(|via| (Change::switch(None, channel, false), via)), caller.name());
        let ban = Ban {
            address: &address,
            block,
            detail: new.detail,
            said,
            actor: Some(&actor),
            sayer: None,
        };
        let mut tx = self.db.begin().await?;
        // Audit entries outlive an erasure, so they hold no whole address.
        if impose(&mut tx, setup, ban).await? {
            caller
                .audit(&mut tx, &format!("Suppressed {} ({})", masked(&address), block.cause))
                .await?;
        }
        let held =
            suppressions::on(&mut tx, &[Subject::address(scope.environment, channel, &address)])
                .await?;
        Db::commit(tx).await?;
        let stored = held
            .into_iter()
            .find(|held| held.block == block)
            .ok_or(Error::NotFound("suppression"))?;
        Ok(Suppression::new(setup, stored))
    }

    pub async fn lift_suppression(&self, caller: &Caller, id: SuppressionId) -> Result<()> {
        let scope = caller.allowed_to(Permission::Recipients)?;
        let mut tx = self.db.begin().await?;
        let stored =
            suppressions::find(&mut tx, scope, id).await?.ok_or(Error::NotFound("suppression"))?;
        if stored.block.cause.is_the_persons_own() {
            let detail = "The person asked for this themselves, so it cannot be lifted for them.";
            return Err(Error::Conflict(Invalid::new("", detail).coded("own_opt_out")));
        }
        suppressions::remove(&mut tx, &stored).await?;
        let address = stored.address.as_deref().map_or("an erased address".to_owned(), masked);
        caller
            .audit(
                &mut tx,
                &format!("Lifted the suppression of {address} ({})", stored.block.cause),
            )
            .await?;
        Ok(Db::commit(tx).await?)
    }
}
