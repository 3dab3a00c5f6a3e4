//! Connecting and changing provider accounts.

use domain::{
    AccountId, Channel, Invalid, Lane, Message, Mode, Money, NotificationId, Permission, Priority,
    Time,
    address::{Email, Phone},
    content::{EmailContent, SmsContent},
    input::check_name,
    new_id,
    quota::Quota,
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
    /// `smtp`, `sendgrid` or `twilio`.
    pub kind: String,
    #[schema(value_type = Object)]
    pub settings: Settings,
    pub rate_limit: Option<Quota>,
    /// Of one message.
    pub price: Option<Money>,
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
    pub enabled: bool,
    /// Where the provider should post its receipts. Null for a kind whose receipts are not read.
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
        (old.price != new.price, "price"),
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
            enabled: true,
            created_at: Time::now(),
            updated_at: Time::now(),
        };
        let change = ProviderChange {
            settings: Some(new.settings),
            rate_limit: new.rate_limit,
            price: new.price,
            ..ProviderChange::default()
        };
        let account = self.changed(blank, kind, Settings::default(), change).await?;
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
        let account = self.changed(stored.clone(), kind, settings.clone(), change).await?;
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
        let account = caller.setup.accounts.iter().find(|account| account.id == id);
        let account = account.ok_or(Error::NotFound("provider"))?;
        let text = "This is a test from Tidings. Your provider account works.".to_owned();
        let (address, message) = if account.channel == Channel::Sms {
            let address =
                Phone::parse(to, caller.setup.settings.region).map(|phone| phone.to_string());
            (address, Message::Sms(SmsContent { text }))
        } else {
            let subject = "A test from Tidings".to_owned();
            let address = to.parse::<Email>().map(|email| email.to_string());
            (
                address,
                Message::Email(EmailContent {
                    subject,
                    text: Some(text),
                    ..EmailContent::default()
                }),
            )
        };
        let address = address.map_err(|expected| Invalid::from_sentence("to", expected))?;
        let (kind, settings) = self.open_settings(account)?;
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
            push_keys: None,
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
            enabled: account.enabled,
            callback_url: None,
            created_at: account.created_at,
        })
    }
}
