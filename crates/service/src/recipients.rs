//! Saving and reading recipients and their devices.

use domain::{
    Invalid, Permission, Time,
    address::Platform,
    recipient::{Person, Profile},
};
pub use ledger::recipients::Device;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Caller, Error, Result, Service};

const LONGEST_TOKEN: usize = 1024;

#[derive(Debug, Serialize, ToSchema)]
pub struct Recipient {
    pub id: String,
    #[serde(flatten)]
    pub profile: Profile,
    pub devices: Vec<Device>,
}

#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewDevice {
    pub platform: Platform,
    pub token: String,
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
        let person = Person { id: Some(id.to_owned()), ..person };
        person.validate()?;
        self.intake.save_person(scope, person).await?;
        self.recipient(caller, id).await
    }

    pub async fn recipient(&self, caller: &Caller, id: &str) -> Result<Recipient> {
        let scope = caller.allowed_to(Permission::Recipients)?;
        let db = &mut *self.db.connection().await?;
        let found =
            ledger::recipients::find(db, scope, id).await?.ok_or(Error::NotFound("recipient"))?;
        let devices = ledger::recipients::devices(db, scope, found.id).await?;
        Ok(Recipient { id: found.identity.handle, profile: found.profile, devices })
    }

    pub async fn add_device(&self, caller: &Caller, id: &str, new: NewDevice) -> Result<Device> {
        let scope = caller.allowed_to(Permission::Recipients)?;
        let printable = new.token.bytes().all(|byte| byte.is_ascii_graphic());
        if !printable || !(1..=LONGEST_TOKEN).contains(&new.token.len()) {
            let detail = format!("Use 1 to {LONGEST_TOKEN} ASCII characters, without spaces.");
            return Err(Invalid::new("token", detail).into());
        }
        let device =
            Device { platform: new.platform, token: new.token, registered_at: Time::now() };
        let db = &mut *self.db.connection().await?;
        let found =
            ledger::recipients::find(db, scope, id).await?.ok_or(Error::NotFound("recipient"))?;
        ledger::recipients::add_device(db, scope, found.id, &device).await?;
        Ok(device)
    }
}
