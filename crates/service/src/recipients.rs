//! Saving, reading and finding recipients, and their devices.

use std::collections::HashMap;

use domain::{
    Invalid, Permission, RecipientId, Time,
    address::{Phone, Platform, PushKeys},
    recipient::{Kind, Person, Profile},
};
pub use ledger::devices::Device;
use ledger::{Connection, Scope, devices, recipients, search};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Caller, Error, Page, Paging, Result, Service};

const LONGEST_TOKEN: usize = 1024;

#[derive(Debug, Serialize, ToSchema)]
pub struct Recipient {
    /// For a guest, its addresses.
    pub id: String,
    pub guest: bool,
    #[serde(flatten)]
    pub profile: Profile,
    /// Left out of lists.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub devices: Option<Vec<Device>>,
}

impl From<recipients::Recipient> for Recipient {
    fn from(recipients::Recipient { identity, profile, .. }: recipients::Recipient) -> Self {
        Self { guest: identity.kind == Kind::Guest, id: identity.handle, profile, devices: None }
    }
}

/// A `platform` and a `token`, or a browser's push subscription as it stands.
#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewDevice {
    pub platform: Option<Platform>,
    pub token: Option<String>,
    pub endpoint: Option<String>,
    pub keys: Option<PushKeys>,
    /// Browsers include it. It is not used.
    #[serde(rename = "expirationTime")]
    pub expiration_time: Option<f64>,
}

impl NewDevice {
    fn read(self) -> Result<Device, Invalid> {
        let (field, platform, token) = match (self.platform, self.token, self.endpoint, &self.keys)
        {
            (Some(platform @ (Platform::Fcm | Platform::Apns)), Some(token), None, None) => {
                ("token", platform, token)
            }
            (None | Some(Platform::Web), None, Some(endpoint), Some(keys)) => {
                providers::check_subscription(&endpoint, keys)?;
                ("endpoint", Platform::Web, endpoint)
            }
            _ => {
                let detail = "Give a platform (fcm or apns) and a token, or a web push \
                              subscription's endpoint and keys.";
                return Err(Invalid::new("", detail));
            }
        };
        let printable = token.bytes().all(|byte| byte.is_ascii_graphic());
        if !printable || !(1..=LONGEST_TOKEN).contains(&token.len()) {
            let detail = format!("Use 1 to {LONGEST_TOKEN} ASCII characters, without spaces.");
            return Err(Invalid::new(field, detail));
        }
        Ok(Device { platform, token, keys: self.keys, registered_at: Time::now() })
    }
}

pub(crate) async fn id_of(db: &mut Connection, scope: Scope, handle: &str) -> Result<RecipientId> {
    recipients::find(db, scope, handle).await?.ok_or(Error::NotFound("recipient"))
}

pub(crate) async fn find(
    db: &mut Connection,
    scope: Scope,
    handle: &str,
) -> Result<recipients::Recipient> {
    let id = id_of(db, scope, handle).await?;
    unless_erased(recipients::read(db, scope, &[id]).await?)
}

pub(crate) fn unless_erased(
    mut found: Vec<recipients::Recipient>,
) -> Result<recipients::Recipient> {
    found
        .pop()
        .filter(|person| person.identity.kind != Kind::Erased)
        .ok_or(Error::NotFound("recipient"))
}

impl Service {
    /// Creates the recipient, or merges `person` into them.
    pub async fn put_recipient(
        &self,
        caller: &Caller,
        id: &str,
        person: Person,
    ) -> Result<Recipient> {
        let scope = caller.allowed_to(Permission::Recipients)?;
        if person.data.is_some() {
            return Err(Invalid::new("data", "Data belongs to a send. Use attributes here.").into());
        }
        if person.id.as_ref().is_some_and(|in_body| in_body != id) {
            return Err(
                Invalid::new("id", "This differs from the id in the path. Leave it out.").into()
            );
        }
        let mut person = Person { id: Some(id.to_owned()), ..person };
        person.normalise(caller.setup.settings.region)?;
        self.intake.save_person(scope, person).await
    }

    pub async fn recipient(&self, caller: &Caller, id: &str) -> Result<Recipient> {
        let scope = caller.allowed_to_see(Permission::Recipients)?;
        let db = &mut *self.db.connection().await?;
        let found = find(db, scope, id).await?;
        Ok(Recipient { devices: Some(devices::list(db, scope, found.id).await?), ..found.into() })
    }

    /// In order of id, without guests. A search has one page, and finds guests too.
    pub async fn recipients(
        &self,
        caller: &Caller,
        text: Option<&str>,
        paging: Paging<String>,
    ) -> Result<Page<Recipient>> {
        let scope = caller.allowed_to_see(Permission::Recipients)?;
        let (db, most) = (&mut *self.db.connection().await?, paging.limit as i64 + 1);
        let ids = match text.map(str::trim) {
            None => {
                search::list(db, scope, paging.after.as_deref().unwrap_or_default(), most).await?
            }
            Some(text) => {
                let whole = Phone::parse_loosely(text, caller.setup.settings.region).ok();
                let start = text.starts_with('+').then(|| text.replace([' ', '-', '(', ')'], ""));
                let phone = whole.map(|phone| phone.to_string()).or(start);
                search::starting_with(db, scope, text, phone.as_deref(), most).await?
            }
        };
        let found = recipients::read(db, scope, &ids).await?;
        let mut found: HashMap<_, _> =
            found.into_iter().map(|person| (person.id, person)).collect();
        let mut data: Vec<Recipient> =
            ids.iter().filter_map(|id| found.remove(id)).map(Into::into).collect();
        let has_more = text.is_none() && data.len() > paging.limit;
        data.truncate(paging.limit);
        Ok(Page { next: data.last().filter(|_| has_more).map(|last| last.id.clone()), data })
    }

    pub async fn add_device(&self, caller: &Caller, id: &str, new: NewDevice) -> Result<Device> {
        let scope = caller.allowed_to(Permission::Recipients)?;
        let device = new.read()?;
        let db = &mut *self.db.connection().await?;
        let id = id_of(db, scope, id).await?;
        devices::add(db, scope, id, &device).await?;
        Ok(device)
    }

    pub async fn remove_device(&self, caller: &Caller, id: &str, token: &str) -> Result<()> {
        let scope = caller.allowed_to(Permission::Recipients)?;
        let db = &mut *self.db.connection().await?;
        let id = id_of(db, scope, id).await?;
        devices::remove(db, scope, id, token).await?.then_some(()).ok_or(Error::NotFound("device"))
    }
}
