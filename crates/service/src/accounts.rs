//! Connecting and changing provider accounts.

use std::collections::BTreeMap;

use domain::{
    AccountId, Channel, Invalid, Lane, Message, Mode, Money, NotificationId, Permission, Priority,
    Time,
    address::{Email, Phone, Region},
    content::{EmailContent, Notice, SmsContent},
    input::check_name,
    new_id,
    quota::Quota,
    routing::Route,
    time::HOUR,
};
use ledger::{Scope, Tx, accounts::Account};
use providers::Outgoing;
pub use providers::{Input, KINDS, Kind, Report, Setting, Settings};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Caller, Error, Page, Result, Service, people::PROVIDER_TESTS};

const MOST_ACCOUNTS: usize = 100;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewProvider {
    pub name: String,
    /// `smtp`, `ses`, `sendgrid`, `postmark`, `resend`, `twilio`, `vonage`, `fcm`, `apns` or `webpush`.
    pub kind: String,
    #[schema(value_type = Object)]
    pub settings: Settings,
    pub rate_limit: Option<Quota>,
    /// Of one message, or one segment of an SMS.
    pub price: Option<Money>,
    /// For SMS: by country, in place of `price`.
    pub prices: Option<BTreeMap<Region, Money>>,
    pub route: Option<Route>,
}

#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ProviderChange {
    pub name: Option<String>,
    /// Merged into the stored ones; `null` clears one.
    #[schema(value_type = Option<Object>)]
    pub settings: Option<Settings>,
    /// Replaces both limits.
    pub rate_limit: Option<Quota>,
    pub price: Option<Money>,
    /// Replaces the list.
    pub prices: Option<BTreeMap<Region, Money>>,
    /// Replaces the whole route.
    pub route: Option<Route>,
    pub enabled: Option<bool>,
}

#[derive(Serialize, ToSchema)]
pub struct Provider {
    pub id: AccountId,
    pub name: String,
    pub kind: String,
    pub channel: Channel,
    /// Without the secret ones.
    #[schema(value_type = Object)]
    pub settings: Settings,
    pub rate_limit: Quota,
    pub price: Money,
    pub prices: BTreeMap<Region, Money>,
    pub route: Route,
    pub enabled: bool,
    /// Where the provider should post its receipts. Null for a kind that sends none.
    pub callback_url: Option<String>,
    pub created_at: Time,
}

/// The names of what changed, and never a setting's value.
fn differences(
    (old, old_settings): (&Account, &Settings),
    (new, new_settings): (&Account, &Settings),
) -> Vec<String> {
    let fields = [
        (old.name != new.name, "name"),
        (old.quota() != new.quota(), "quota"),
        (old.tariff() != new.tariff(), "prices"),
        (old.route != new.route, "route"),
        (old.enabled != new.enabled, if new.enabled { "enabled it" } else { "disabled it" }),
    ];
    let settings = Kind::named(&new.kind).into_iter().flat_map(|kind| kind.settings);
    let settings =
        settings.map(|s| (old_settings.0.get(s.name) != new_settings.0.get(s.name), s.name));
    fields
        .into_iter()
        .chain(settings)
        .filter(|(differs, _)| *differs)
        .map(|(_, name)| name.to_owned())
        .collect()
}

impl Service {
    pub async fn add_provider(&self, caller: &Caller, new: NewProvider) -> Result<Provider> {
        let scope = caller.allowed_to(Permission::Providers)?;
        if scope.mode == Mode::Test {
            let detail = "The test environment sends only to the sandbox. Use a live key.";
            return Err(Invalid::new("", detail).coded("test_environment").into());
        }
        if caller.setup.accounts.len() >= MOST_ACCOUNTS {
            let detail = format!("An environment has up to {MOST_ACCOUNTS} accounts. Change one.");
            return Err(Invalid::new("", detail).into());
        }
        let kind = Kind::named(&new.kind).ok_or_else(|| {
            let names: Vec<_> = KINDS.iter().map(|kind| kind.name).collect();
            Invalid::new("kind", format!("Use one of: {}.", names.join(", ")))
        })?;
        let blank = Account {
            id: new_id(),
            environment: scope.environment,
            name: new.name,
            kind: new.kind,
            channel: kind.channel,
            sealed_settings: Vec::new(),
            per_second: None,
            per_day: None,
            price: Money::default(),
            prices: Default::default(),
            route: Default::default(),
            enabled: true,
            created_at: Time::now(),
            updated_at: Time::now(),
        };
        let change = ProviderChange {
            settings: Some(new.settings),
            rate_limit: new.rate_limit,
            price: new.price,
            prices: new.prices,
            route: new.route,
            ..ProviderChange::default()
        };
        let account = self.changed(caller, blank, kind, Settings::default(), change).await?;
        let mut tx = self.db.begin().await?;
        caller.audit(&mut tx, &format!("Connected {} as “{}”", kind.label, account.name)).await?;
        self.save_account(tx, scope, account).await
    }

    pub async fn change_provider(
        &self,
        caller: &Caller,
        id: AccountId,
        change: ProviderChange,
    ) -> Result<Provider> {
        let scope = caller.allowed_to(Permission::Providers)?;
        let mut tx = self.db.begin().await?;
        let stored = ledger::accounts::lock(&mut tx, scope, id).await?;
        let stored = stored.ok_or(Error::NotFound("provider"))?;
        let (kind, settings) = self.open_settings(&stored)?;
        let account = self.changed(caller, stored.clone(), kind, settings.clone(), change).await?;
        let changes =
            differences((&stored, &settings), (&account, &self.open_settings(&account)?.1));
        if !changes.is_empty() {
            let action = format!("Changed the provider “{}”: {}", stored.name, changes.join(", "));
            caller.audit(&mut tx, &action).await?;
        }
        self.save_account(tx, scope, account).await
    }

    pub async fn providers(&self, caller: &Caller) -> Result<Page<Provider>> {
        let scope = caller.allowed_to_see(Permission::Providers)?;
        let setup = self.newest_setup(scope.environment).await?;
        setup
            .accounts
            .iter()
            .map(|account| self.show(account))
            .collect::<Result<_>>()
            .map(Page::whole)
    }

    pub async fn provider(&self, caller: &Caller, id: AccountId) -> Result<Provider> {
        let all = self.providers(caller).await?.data;
        all.into_iter().find(|provider| provider.id == id).ok_or(Error::NotFound("provider"))
    }

    /// Makes one real call through the account, enabled or not, and returns the provider's answer.
    /// It is outside the log and the quota, so it is throttled and audited.
    pub async fn test_provider(&self, caller: &Caller, id: AccountId, to: &str) -> Result<Report> {
        caller.allowed_to(Permission::Providers)?;
        caller.check_not_suspended()?;
        let account = caller.setup.accounts.iter().find(|account| account.id == id);
        let account = account.ok_or(Error::NotFound("provider"))?;
        let text = "This is a test from Tidings. Your provider account works.".to_owned();
        let ((kind, settings), title) =
            (self.open_settings(account)?, "A test from Tidings".to_owned());
        let (mut keys, unusable) = (None, |expected| Invalid::from_sentence("to", expected));
        let (address, message) = match account.channel {
            Channel::Email => {
                let email =
                    EmailContent { subject: title, text: Some(text), ..EmailContent::default() };
                (to.parse::<Email>().map_err(unusable)?.to_string(), Message::Email(email))
            }
            Channel::Sms => {
                let phone = Phone::parse(to, caller.setup.settings.region).map_err(unusable)?;
                (phone.to_string(), Message::Sms(SmsContent { text }))
            }
            Channel::Push | Channel::InApp => {
                let (db, scope) = (&mut *self.db.connection().await?, caller.setup.scope);
                let devices = match ledger::recipients::find(db, scope, to.trim()).await? {
                    Some(person) => ledger::devices::list(db, scope, person).await?,
                    None => Vec::new(),
                };
                let device =
                    devices.into_iter().find(|device| Some(device.platform) == kind.platform);
                let device =
                    device.ok_or(unusable("expected the id of a recipient with such a device"))?;
                keys = device.keys;
                (
                    device.token,
                    Message::Push(Notice { title: Some(title), body: Some(text), url: None }),
                )
            }
        };
        let provider = (kind.build)(&settings, &self.network)?;
        self.throttle(PROVIDER_TESTS, &id.to_string()).await?;
        let action = format!("Sent a test through the provider “{}”", account.name);
        caller.audit(&mut *self.db.connection().await?, &action).await?;
        let outgoing = Outgoing {
            delivery: NotificationId::generate().delivery(1),
            address: &address,
            name: None,
            message: &message,
            expires_at: Time::now() + HOUR,
            unsubscribe_url: None,
            files: &[],
            push_keys: keys.as_ref(),
            is_urgent: true,
            callback_url: None,
        };
        Ok(provider.send(outgoing).await)
    }

    pub(crate) fn open_settings(&self, account: &Account) -> Result<(&'static Kind, Settings)> {
        let plain = self.vault.open(account.id.0.as_bytes(), &account.sealed_settings);
        let settings = plain.and_then(|plain| serde_json::from_slice(&plain).ok());
        let unreadable = || Error::Internal("The account's stored settings cannot be read.".into());
        Kind::named(&account.kind).zip(settings).ok_or_else(unreadable)
    }

    async fn changed(
        &self,
        caller: &Caller,
        mut account: Account,
        kind: &Kind,
        mut settings: Settings,
        change: ProviderChange,
    ) -> Result<Account> {
        account.name = change.name.unwrap_or(account.name);
        check_name("name", &account.name)?;
        if let Some(quota) = change.rate_limit {
            quota.validate().map_err(|invalid| invalid.under("rate_limit"))?;
            (account.per_second, account.per_day) = (quota.per_second, quota.per_day);
        }
        if let Some(changes) = change.settings {
            let in_settings = |invalid: Invalid| invalid.under("settings");
            settings.merge(kind, changes).map_err(in_settings)?;
            settings.check(kind, &self.network).await.map_err(in_settings)?;
            let plain = serde_json::to_vec(&settings).expect("plain data");
            account.sealed_settings = self.vault.seal(account.id.0.as_bytes(), &plain);
        }
        account.price = change.price.unwrap_or(account.price);
        account.prices.0 = change.prices.unwrap_or(account.prices.0);
        account.tariff().validate(kind.channel)?;
        account.route.0 = change.route.unwrap_or(account.route.0);
        account.route.countries.sort();
        account.route.countries.dedup();
        let routed = account.route.validate(kind.channel, &caller.setup.categories);
        routed.map_err(|invalid| invalid.under("route"))?;
        account.enabled = change.enabled.unwrap_or(account.enabled);
        account.updated_at = Time::now();
        Ok(account)
    }

    async fn save_account(&self, mut tx: Tx, scope: Scope, account: Account) -> Result<Provider> {
        ledger::accounts::save(&mut tx, scope, &account).await?;
        self.commit_change(tx, scope.tenant).await?;
        // Work may have been waiting for just this.
        for priority in Priority::ALL {
            self.lanes.mark(Lane::new(scope.environment, account.channel, priority), Time::EPOCH);
        }
        self.show(&account)
    }

    fn show(&self, account: &Account) -> Result<Provider> {
        let (kind, settings) = self.open_settings(account)?;
        Ok(Provider {
            id: account.id,
            name: account.name.clone(),
            kind: account.kind.clone(),
            channel: account.channel,
            settings: settings.without_secrets(kind),
            rate_limit: account.quota(),
            price: account.price,
            prices: account.prices.0.clone(),
            route: account.route.0.clone(),
            enabled: account.enabled,
            callback_url: self.callback_url(account),
            created_at: account.created_at,
        })
    }
}
