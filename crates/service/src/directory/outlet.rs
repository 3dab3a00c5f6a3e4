//! The place that a channel's messages leave by: a provider account, or the sandbox.

use std::sync::Arc;

use domain::{AccountId, Money, Time, quota::Quota};
use ledger::accounts::Account;
use providers::Provider;

use crate::{Service, dispatch::Slots};

const SANDBOX_CONCURRENCY: u32 = 256;

pub struct Outlet {
    /// The account, and when it last changed. None for the sandbox.
    pub account: Option<(AccountId, Time)>,
    pub quota: Quota,
    pub price: Money,
    pub sender: Sender,
    pub slots: Arc<Slots>,
}

pub enum Sender {
    Sandbox,
    Provider(Box<dyn Provider>),
    /// Settings that no longer work, as when the operator stops allowing a host.
    Broken(String),
}

impl Outlet {
    pub fn account_id(&self) -> Option<AccountId> {
        self.account.map(|(id, _)| id)
    }

    pub(super) fn is_for(&self, account: Option<&Account>) -> bool {
        self.account == account.map(version)
    }
}

fn version(account: &Account) -> (AccountId, Time) {
    (account.id, account.updated_at)
}

impl Service {
    pub(super) fn open_outlet(&self, account: Option<&Account>) -> Outlet {
        let built = account.map(|account| {
            let (kind, settings) = self.open_settings(account)?;
            Ok::<_, crate::Error>((kind.build)(&settings, &self.network)?)
        });
        let (concurrency, sender) = match built {
            None => (SANDBOX_CONCURRENCY, Sender::Sandbox),
            Some(Ok(provider)) => (provider.concurrency(), Sender::Provider(provider)),
            Some(Err(error)) => {
                (1, Sender::Broken(error.cause().map_or(error.to_string(), Into::into)))
            }
        };
        Outlet {
            account: account.map(version),
            quota: account.map(Account::quota).unwrap_or_default(),
            price: account.map(|account| account.price).unwrap_or_default(),
            sender,
            slots: Slots::new(concurrency, self.lanes.clone()),
        }
    }
}
