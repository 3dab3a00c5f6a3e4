//! All the configuration that sending needs for one environment.

use std::{collections::HashMap, sync::Arc, time::Duration};

use domain::{
    AccountId, Category, CategoryId, Channel, EnvironmentId, Mode, Money, Priority, TemplateId,
    policy::Rules, quota::Capacity,
};
use jiff::tz::TimeZone;
use ledger::{
    Scope,
    accounts::Account,
    spending::Usage,
    templates::Template,
    tenants::{Limits, Settings},
};
use parking_lot::Mutex;
use serde_json::json;
use templates::Data;

use super::{Outlet, edition};
use crate::{Result, Service};

pub struct Setup {
    pub scope: Scope,
    pub revision: i64,
    pub limits: Limits,
    pub is_suspended: bool,
    pub settings: Settings,
    pub rules: Rules,
    pub logo_url: Option<String>,
    /// What templates see as `branding`.
    pub branding: Arc<Data>,
    pub categories: Vec<Category>,
    pub templates: HashMap<String, Template>,
    /// Oldest first.
    pub accounts: Vec<Account>,
    outlets: Vec<Arc<Outlet>>,
    /// With a budget: what the month has cost, as of a second ago.
    pub spent: Mutex<Money>,
}

impl Setup {
    pub fn category(&self, key: &str) -> Option<&Category> {
        self.categories.iter().find(|category| category.key == key)
    }

    /// For a filter: a name that nothing has gets an id that nothing has.
    pub fn category_id(&self, key: &str) -> CategoryId {
        self.category(key).map_or(CategoryId(-1), |found| found.id)
    }

    /// Likewise.
    pub fn template_id(&self, key: &str) -> TemplateId {
        self.templates.get(key).map_or(TemplateId(-1), |found| found.id)
    }

    pub fn category_by_id(&self, id: CategoryId) -> Option<&Category> {
        self.categories.iter().find(|category| category.id == id)
    }

    pub fn category_key(&self, id: CategoryId) -> String {
        self.category_by_id(id).map(|category| category.key.clone()).unwrap_or_default()
    }

    /// The data that a template sees, with later layers hiding earlier ones.
    pub fn layers(&self, shared: Option<Arc<Data>>, own: Option<String>) -> Vec<Arc<Data>> {
        [self.branding.clone()].into_iter().chain(shared).chain(own.map(Data::new)).collect()
    }

    pub fn template_key(&self, id: Option<TemplateId>) -> Option<String> {
        let id = id?;
        self.templates.values().find(|template| template.id == id).map(|found| found.key.clone())
    }

    /// Where this channel's messages can go: the sandbox, the inbox, or its enabled accounts, oldest first.
    pub fn outlets(&self, channel: Channel) -> impl Iterator<Item = &Arc<Outlet>> {
        self.outlets.iter().filter(move |outlet| outlet.channel == channel && outlet.is_enabled)
    }

    pub fn serves(&self, channel: Channel) -> bool {
        self.outlets(channel).next().is_some()
    }

    /// What its accounts can take at this priority, after today's `usages`. None if it has no account.
    pub fn capacity(
        &self,
        channel: Channel,
        priority: Priority,
        usages: &[Usage],
    ) -> Option<Capacity> {
        let each = self.outlets(channel).map(|outlet| {
            let usage = usages.iter().find(|usage| Some(usage.account) == outlet.account_id());
            let (used, whole) =
                (usage.map_or(0, |usage| usage.attempts_today), outlet.quota.daily_share(priority));
            Capacity {
                per_second: outlet.quota.per_second.map(i64::from),
                daily: whole.map(|whole| ((whole - used).max(0).into(), whole.into())),
            }
        });
        each.reduce(|one, other| Capacity {
            per_second: one.per_second.zip(other.per_second).map(|(one, other)| one + other),
            daily: one
                .daily
                .zip(other.daily)
                .map(|(one, other)| (one.0 + other.0, one.1 + other.1)),
        })
    }

    /// Whether or not it is enabled.
    pub fn outlet_of(&self, account: AccountId) -> Option<&Arc<Outlet>> {
        self.outlets.iter().find(|outlet| outlet.account_id() == Some(account))
    }

    pub fn duplicate_window_at(&self, priority: Priority) -> Duration {
        let urgent = priority == Priority::URGENT;
        if urgent {
            self.settings.urgent_duplicate_window.0
        } else {
            self.settings.duplicate_window.0
        }
    }
}

impl Service {
    pub(super) async fn load_setups(&self, ids: &[EnvironmentId]) -> Result<Vec<Setup>> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let db = &mut *self.db.connection().await?;
        // Revisions come first, so that a change made while loading leaves a setup out of date
        // and never falsely current.
        let environments = ledger::tenants::environments_across_tenants(db, ids).await?;
        let mut setups: HashMap<_, _> = environments
            .into_iter()
            .map(|row| {
                let logo_url = row.logo_hash.map(|hash| format!("{}/logos/{}/{hash}", self.public_url(), row.scope.tenant));
                let Settings { name, colour, .. } = &row.settings;
                let branding = json!({"name": name, "colour": colour, "text_colour": colour.for_text(), "logo_url": logo_url});
                let setup = Setup {
                    branding: Data::new(json!({"branding": branding}).to_string()),
                    scope: row.scope,
                    revision: row.revision,
                    limits: row.limits,
                    is_suspended: row.is_suspended,
                    rules: Rules {
                        caps: row.settings.caps(),
                        zone: TimeZone::get(&row.settings.time_zone).unwrap_or(TimeZone::UTC),
                        sms_countries: row.settings.sms_countries.clone(),
                    },
                    settings: row.settings,
                    logo_url,
                    categories: Vec::new(),
                    templates: HashMap::new(),
                    accounts: Vec::new(),
                    outlets: Vec::new(),
                    spent: Mutex::default(),
                };
                (row.scope.environment, setup)
            })
            .collect();
        for (environment, category) in ledger::categories::across_tenants(db, ids).await? {
            setups.entry(environment).and_modify(|setup| setup.categories.push(category));
        }
        for template in ledger::templates::across_tenants(db, ids).await? {
            if let Some(setup) = setups.get_mut(&template.environment) {
                setup.templates.insert(template.key.clone(), template);
            }
        }
        for account in ledger::accounts::across_tenants(db, ids).await? {
            setups.entry(account.environment).and_modify(|setup| setup.accounts.push(account));
        }
        for setup in setups.values_mut() {
            setup.outlets = self.outlets_for(setup);
        }
        crate::budget::count(db, setups.values()).await?;
        Ok(setups.into_values().collect())
    }

    /// An account that has not changed keeps its outlet, with its connections and slots.
    fn outlets_for(&self, setup: &Setup) -> Vec<Arc<Outlet>> {
        let previous = self.directory.setups.get(&setup.scope.environment);
        let own = Channel::ALL
            .iter()
            .filter(|&&channel| setup.scope.mode == Mode::Test || channel == Channel::InApp);
        let own = own.map(|&channel| {
            let kept =
                previous.as_ref().and_then(|previous| previous.outlets(channel).next().cloned());
            kept.unwrap_or_else(|| Arc::new(self.open_own(channel)))
        });
        let outlet = |account: &Account| {
            let kept = previous.as_ref().and_then(|previous| previous.outlet_of(account.id));
            let kept = kept.filter(|outlet| outlet.account == Some(edition(account))).cloned();
            kept.unwrap_or_else(|| Arc::new(self.open_outlet(account)))
        };
        own.chain(setup.accounts.iter().filter(|_| setup.scope.mode == Mode::Live).map(outlet))
            .collect()
    }
}
