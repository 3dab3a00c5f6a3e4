//! How each provider account is doing, and all that needs a person's attention.

use domain::{AccountId, Money, Permission, Time, time::DAY};
pub use ledger::attention::Group;
use ledger::{accounts, attention, spending};
use serde::Serialize;
use utoipa::ToSchema;

use crate::{
    Caller, Error, Result, Service,
    budget::{self, Budget},
    control::{ATTENTION_SPAN, MOST_RETRIED},
    directory::{Setup, edition},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = ProviderState)]
pub enum State {
    Working,
    /// It is paused, or on its way back to full speed.
    Throttled,
    /// Its breaker is open.
    Broken,
    /// Today's quota is used.
    Exhausted,
    Disabled,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Health {
    pub id: AccountId,
    pub name: String,
    pub state: State,
    /// While it is broken: the provider's words, and since when.
    pub problem: Option<String>,
    pub broken_since: Option<Time>,
    /// When it is next called.
    pub paused_until: Option<Time>,
    /// The calls a second that it is held to after a throttle.
    pub held_to: Option<u32>,
    pub calls_last_second: u32,
    /// Against its daily quota. Null without one.
    pub attempts_today: Option<i32>,
    pub today: Spend,
    pub this_month: Spend,
    /// In the last 24 hours.
    pub refused_callbacks: Vec<RefusedCallbacks>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Spend {
    /// That the provider took.
    pub messages: i64,
    pub cost: Money,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct RefusedCallbacks {
    pub cause: String,
    pub count: i64,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Attention {
    /// Those that are broken, or whose callbacks are being refused.
    pub providers: Vec<Health>,
    /// If it is nearly or wholly spent.
    pub budget: Option<Budget>,
    /// The last week's dead letters and unknowns, by cause: the newest 10,000 of each.
    pub deliveries: Vec<Group>,
}

impl Service {
    /// Of every account, oldest first.
    pub async fn healths(&self, caller: &Caller) -> Result<Vec<Health>> {
        let scope = caller.allowed_to_see(Permission::Providers)?;
        self.read_healths(&*self.newest_setup(scope.environment).await?).await
    }

    pub async fn health(&self, caller: &Caller, id: AccountId) -> Result<Health> {
        let all = self.healths(caller).await?;
        all.into_iter().find(|health| health.id == id).ok_or(Error::NotFound("provider"))
    }

    /// The names of the accounts whose breakers are open.
    pub async fn broken_providers(&self, caller: &Caller) -> Result<Vec<String>> {
        let healths = self.healths(caller).await?.into_iter();
        Ok(healths
            .filter(|health| health.state == State::Broken)
            .map(|health| health.name)
            .collect())
    }

    pub async fn budget(&self, caller: &Caller) -> Result<Option<Budget>> {
        caller.allowed_to_see(Permission::Providers)?;
        budget::count(&mut *self.db.connection().await?, [&*caller.setup].into_iter()).await?;
        Ok(caller.setup.budget())
    }

    pub async fn attention(&self, caller: &Caller) -> Result<Attention> {
        let (scope, since) = (caller.allowed_to(Permission::Log)?, Time::now() - ATTENTION_SPAN);
        let mut providers = self.read_healths(&caller.setup).await?;
        providers
            .retain(|health| health.state == State::Broken || !health.refused_callbacks.is_empty());
        let db = &mut *self.db.begin_batch().await?;
        budget::count(db, [&*caller.setup].into_iter()).await?;
        Ok(Attention {
            providers,
            budget: caller.setup.budget().filter(|budget| budget.is_nearly_spent()),
            deliveries: attention::groups(db, scope, since, MOST_RETRIED).await?,
        })
    }

    async fn read_healths(&self, setup: &Setup) -> Result<Vec<Health>> {
        let (now, editions) = (Time::now(), Vec::from_iter(setup.accounts.iter().map(edition)));
        // Without Redis the pages that mend an account must still open.
        let mut pulses = self.lanes.pulses(&editions).await.unwrap_or_default().into_iter();
        let db = &mut *self.db.connection().await?;
        let usages = spending::usage(db, setup.scope, now.floor(DAY)).await?;
        let failures = accounts::failures(db, setup.scope, now - DAY, now + DAY).await?;
        let health = |account: &accounts::Account| {
            let pulse = pulses.next().unwrap_or_default();
            let usage = usages.iter().find(|usage| usage.account == account.id)?;
            let is_below_quota =
                |rate: &u32| account.per_second.is_none_or(|limit| *rate < limit.unsigned_abs());
            let held_to = pulse.ceiling.filter(is_below_quota);
            let state = match () {
                _ if !account.enabled => State::Disabled,
                _ if pulse.broken_since.is_some() => State::Broken,
                _ if account.per_day.is_some_and(|limit| usage.attempts_today >= limit) => {
                    State::Exhausted
                }
                _ if pulse.paused_until.is_some() || held_to.is_some() => State::Throttled,
                _ => State::Working,
            };
            let refused = failures.iter().filter(|failures| failures.account == account.id);
            Some(Health {
                id: account.id,
                name: account.name.clone(),
                state,
                problem: pulse.problem,
                broken_since: pulse.broken_since,
                paused_until: pulse.paused_until,
                held_to,
                calls_last_second: pulse.calls,
                attempts_today: account.per_day.map(|_| usage.attempts_today),
                today: Spend { messages: usage.messages_today, cost: usage.cost_today },
                this_month: Spend {
                    messages: usage.messages_this_month,
                    cost: usage.cost_this_month,
                },
                refused_callbacks: refused
                    .map(|f| RefusedCallbacks { cause: f.cause.clone(), count: f.count })
                    .collect(),
            })
        };
        Ok(setup.accounts.iter().filter_map(health).collect())
    }
}
