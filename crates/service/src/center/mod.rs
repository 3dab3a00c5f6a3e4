//! The preference center: what a recipient can see and do with nothing but their link.

mod links;

use std::sync::Arc;

use domain::{
    Category, Channel, Mode, Time,
    address::masked,
    consent::{Change, Preferences, Via},
    recipient::zone_named,
    suppression::{Block, Cause},
    tenant::Colour,
    time::{HOUR, MINUTE},
    wording::Wording,
};
use ledger::{
    Db, devices,
    recipients::{self, Recipient},
    suppressions,
};
use serde_json::json;

pub use self::links::RecipientLinks;
pub(crate) use self::links::{Links, Pass};
use crate::{
    Caller, Download, Error, Result, Service,
    consent::{
        amend::{Amendment, Who},
        in_effect, subjects,
    },
    directory::Setup,
    recipients::unless_erased,
    suppressions::{Ban, impose},
    topics::{self, Topic},
};

/// Mail gets forwarded, so this holds no name and no whole address.
pub struct Center {
    pub tenant: String,
    pub colour: Colour,
    pub logo_url: Option<String>,
    pub categories: Vec<Category>,
    /// Those that could reach them, each with its masked address.
    pub channels: Vec<(Channel, Option<String>)>,
    pub topics: Vec<Topic>,
    pub preferences: Preferences,
    pub replied_stop: bool,
    pub locale: Option<String>,
    pub time_zone: String,
    /// What the mail that held the link was about, and its masked address.
    pub mail: Option<(Category, String)>,
    pub is_erased: bool,
}

impl Service {
    async fn holder_of(&self, pass: &Pass) -> Result<(Arc<Setup>, Result<Recipient>)> {
        let setup = self.setup(pass.environment).await?;
        let found =
            recipients::read(&mut *self.db.connection().await?, setup.scope, &[pass.recipient])
                .await?;
        Ok((setup, unless_erased(found)))
    }

    pub async fn center(&self, token: &str) -> Result<Center> {
        self.center_of(self.read_pass(token)?).await
    }

    pub(crate) async fn center_of(&self, pass: Pass) -> Result<Center> {
        let (setup, person) = self.holder_of(&pass).await?;
        let mail = pass
            .mail
            .and_then(|(id, address)| Some((setup.category_by_id(id)?.clone(), masked(&address))));
        let mut center = Center {
            tenant: setup.settings.name.clone(),
            colour: setup.settings.colour,
            logo_url: setup.logo_url.clone(),
            categories: setup.categories.clone(),
            channels: Vec::new(),
            topics: Vec::new(),
            preferences: Preferences::default(),
            replied_stop: false,
            locale: None,
            time_zone: String::new(),
            mail,
            is_erased: person.is_err(),
        };
        let Ok(person) = person else { return Ok(center) };
        let db = &mut *self.db.connection().await?;
        let held = suppressions::on(db, &subjects(&person)).await?;
        let device =
            devices::list(db, setup.scope, person.id).await?.pop().map(|device| device.token);
        let has_an_inbox = setup.scope.mode == Mode::Test
            || !setup.settings.inbox_origins.is_empty()
            || ledger::inbox::counts(db, person.id).await?.version > 0;
        let shown = |&channel: &Channel| {
            let address = person.address(channel, device.as_deref())?;
            match channel {
                Channel::Email | Channel::Sms => Some((channel, Some(masked(address)))),
                Channel::Push => Some((channel, None)),
                Channel::InApp => has_an_inbox.then_some((channel, None)),
            }
        };
        center.channels = Channel::ALL.iter().filter_map(shown).collect();
        center.topics = topics::offered(db, setup.scope, &person.preferences).await?;
        center.preferences = in_effect(&setup, &person, &held);
        center.replied_stop = held.iter().any(|held| held.block.cause == Cause::Stop);
        center.time_zone =
            person.profile.zone(&setup.rules.zone).iana_name().unwrap_or("UTC").to_owned();
        center.locale = person.profile.locale;
        Ok(center)
    }

    pub async fn change_own_preferences(
        &self,
        token: &str,
        change: Change,
        time_zone: Option<&str>,
    ) -> Result<()> {
        self.change_preferences_of(self.read_pass(token)?, change, time_zone).await
    }

    pub(crate) async fn change_preferences_of(
        &self,
        pass: Pass,
        change: Change,
        time_zone: Option<&str>,
    ) -> Result<()> {
        let setup = self.setup(pass.environment).await?;
        change.validate(&setup.categories)?;
        let zone = time_zone.map(|name| zone_named("time_zone", name)).transpose()?;
        let time_zone = zone.and_then(|zone| zone.iana_name().map(str::to_owned));
        let (who, via) = (Who::Id(pass.recipient), Via::PreferenceCenter);
        self.amend(Amendment { setup, who, change, via, actor: None, time_zone }).await.map(drop)
    }

    /// Stops the mail's category for the person, and for the address whoever holds it.
    pub async fn unsubscribe(&self, token: &str, wording: Option<String>) -> Result<()> {
        let pass = self.read_pass(token)?;
        let (category, address) = pass.mail.ok_or(Error::NotFound("link"))?;
        let setup = self.newest_setup(pass.environment).await?;
        let change = Change {
            wording,
            ..Change::switch(Some(&setup.category_key(category)), Channel::Email, false)
        };
        let ban = Ban {
            address: &address,
            block: Block {
                channel: Channel::Email,
                cause: Cause::OptOut,
                category: Some(category),
            },
            detail: None,
            said: Some((change, Via::UnsubscribeLink)),
            actor: None,
            sayer: Some(pass.recipient),
        };
        let mut tx = self.db.begin().await?;
        impose(&mut tx, &setup, ban).await?;
        Ok(Db::commit(tx).await?)
    }

    /// Mails a fresh link to the address that they have now, at most once an hour.
    pub async fn mail_data_link(&self, token: &str, wording: &Wording) -> Result<()> {
        let pass = self.read_pass(token)?;
        let (setup, person) = self.holder_of(&pass).await?;
        let (person, now) = (person?, Time::now());
        let (link, profile) = (self.data_link(&pass, now + 30 * MINUTE), &person.profile);
        let guest = json!({"email": profile.email, "phone": profile.phone});
        let email = json!({
            "subject": format!("{}: {}", setup.settings.name, wording.your_data),
            "text": format!("{}\n\n{link}\n", wording.data_mail),
        });
        let request = json!({
            "key": format!("data-request-{}-{}", person.id.0, now.floor(HOUR)),
            "to": person.known_as().map_or(guest, |id| json!(id)),
            "category": "security", "content": {"email": email},
        });
        match self.send(&Caller::itself(setup), request.to_string().as_bytes(), None).await {
            Ok(_) | Err(Error::Conflict(_)) => Ok(()),
            Err(error) => Err(error),
        }
    }

    pub async fn own_data(self: &Arc<Self>, token: &str) -> Result<Download> {
        let (setup, person) = self.holder_of(&self.read_data_link(token)?).await?;
        self.export(setup, person?, false).await
    }
}
