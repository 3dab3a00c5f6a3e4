//! A place that messages leave by: a provider account, the inbox or the sandbox.

use std::sync::Arc;

use domain::{
    AccountId, Channel,
    address::Platform,
    quota::Quota,
    routing::{Route, Tariff},
};
use lanes::Edition;
use ledger::accounts::Account;
use providers::{Kind, Provider, Traits};

use crate::{
    Service,
    dispatch::{Gauge, Slots},
};

const OWN_CONCURRENCY: u32 = 256;

pub struct Outlet {
    /// None for the inbox and the sandbox.
    pub account: Option<Edition>,
    pub channel: Channel,
    /// A disabled account sends nothing, and still hears about what it has sent.
    pub is_enabled: bool,
    pub quota: Quota,
    pub tariff: Tariff,
    pub route: Route,
    pub callback_url: Option<String>,
    pub sender: Sender,
    pub slots: Arc<Slots>,
    pub gauge: Gauge,
    kind: Option<&'static Kind>,
}

pub enum Sender {
    /// The inbox, and in test the sandbox too.
    Itself,
    Provider(Box<dyn Provider>),
    /// Settings that no longer work, as when the operator stops allowing a host.
    Broken(String),
}

pub fn edition(account: &Account) -> Edition {
    Edition { id: account.id, changed_at: account.updated_at }
}

impl Outlet {
    pub fn account_id(&self) -> Option<AccountId> {
        self.account.map(|account| account.id)
    }

    pub fn provider(&self) -> Option<&dyn Provider> {
        if let Sender::Provider(provider) = &self.sender { Some(&**provider) } else { None }
    }

    pub fn has(&self, wanted: fn(Traits) -> bool) -> bool {
        self.kind.is_some_and(|kind| wanted(kind.traits))
    }

    pub fn reaches(&self, platform: Option<Platform>) -> bool {
        platform.is_none() || self.kind.is_none_or(|kind| kind.platform == platform)
    }
}

impl Service {
    pub(crate) fn callback_url(&self, account: &Account) -> Option<String> {
        let hears = Kind::named(&account.kind)?.traits.has_callbacks;
        hears.then(|| format!("{}/callbacks/{}", self.public_url(), account.id))
    }

    pub(super) fn open_own(&self, channel: Channel) -> Outlet {
        Outlet {
            account: None,
            channel,
            is_enabled: true,
            quota: Quota::default(),
            tariff: Tariff::default(),
            route: Route::default(),
            callback_url: None,
            sender: Sender::Itself,
            slots: Slots::new(OWN_CONCURRENCY, self.lanes.clone()),
            gauge: Gauge::default(),
            kind: None,
        }
    }

    pub(super) fn open_outlet(&self, account: &Account) -> Outlet {
        let built = self
            .open_settings(account)
            .and_then(|(kind, settings)| Ok((kind.build)(&settings, &self.network)?));
        let (concurrency, sender) = match built {
            Ok(provider) => (provider.concurrency(), Sender::Provider(provider)),
            Err(error) => (1, Sender::Broken(error.cause().map_or(error.to_string(), Into::into))),
        };
        Outlet {
            account: Some(edition(account)),
            channel: account.channel,
            is_enabled: account.enabled,
            quota: account.quota(),
            tariff: account.tariff(),
            route: account.route.0.clone(),
            callback_url: self.callback_url(account),
            sender,
            slots: Slots::new(concurrency, self.lanes.clone()),
            gauge: Gauge::default(),
            kind: Kind::named(&account.kind),
        }
    }
}
