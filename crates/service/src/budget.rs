//! The month's budget. A claim holds sends to it; this keeps the figure that warnings come from.

use std::collections::HashMap;

use domain::{EnvironmentId, Mode, Money, Time};
use ledger::{Connection, spending};
use serde::Serialize;
use utoipa::ToSchema;

use crate::{Result, Service, directory::Setup};

const WARNS_AT_PERCENT: i64 = 80;

#[derive(Debug, Clone, Copy, Serialize, ToSchema)]
pub struct Budget {
    pub limit: Money,
    /// In this UTC month.
    pub spent: Money,
}

impl Budget {
    pub fn is_spent(self) -> bool {
        self.spent >= self.limit
    }

    pub fn is_nearly_spent(self) -> bool {
        self.spent.0 >= self.limit.0 * WARNS_AT_PERCENT / 100
    }

    /// How much of it is spent. `spell` writes an amount with its currency.
    pub fn standing(self, spell: fn(Money) -> String) -> String {
        format!("{} of this month's budget of {} is spent.", spell(self.spent), spell(self.limit))
    }

    /// What that means for sending, once it is nearly spent.
    pub fn consequence(self) -> Option<&'static str> {
        let sentence = match self.is_spent() {
            true => "Priorities 2 and 3 are waiting. They go when it is raised, or the month ends.",
            false => "When it is all spent, priorities 2 and 3 will wait.",
        };
        self.is_nearly_spent().then_some(sentence)
    }

    pub fn warning(self) -> Option<String> {
        let consequence = self.consequence()?;
        Some(format!("{} {consequence}", self.standing(|amount| format!("${amount}"))))
    }
}

impl Setup {
    pub fn budget(&self) -> Option<Budget> {
        let limit = self.settings.monthly_budget.filter(|_| self.scope.mode == Mode::Live)?;
        Some(Budget { limit, spent: *self.spent.lock() })
    }
}

/// Brings up to date what those with a budget have spent.
pub(crate) async fn count(db: &mut Connection, setups: impl Iterator<Item = &Setup>) -> Result<()> {
    let setups = setups.filter(|setup| setup.budget().is_some());
    let setups: HashMap<_, _> = setups.map(|setup| (setup.scope.environment, setup)).collect();
    let (environments, month) = (Vec::from_iter(setups.keys().copied()), Time::now().month().0);
    for (environment, spent) in spending::totals_across_tenants(db, &environments, month).await? {
        *setups[&environment].spent.lock() = spent;
    }
    Ok(())
}

impl Service {
    /// Returns every budget.
    pub async fn count_spending(&self) -> Result<Vec<(EnvironmentId, Budget)>> {
        let (db, month) = (&mut *self.db.connection().await?, Time::now().month().0);
        let limits: HashMap<_, _> =
            spending::budgets_across_tenants(db).await?.into_iter().collect();
        let environments = Vec::from_iter(limits.keys().copied());
        let mut budgets = Vec::new();
        for (environment, spent) in
            spending::totals_across_tenants(db, &environments, month).await?
        {
            self.cached_setup(environment).inspect(|setup| *setup.spent.lock() = spent);
            budgets.push((environment, Budget { limit: limits[&environment], spent }));
        }
        Ok(budgets)
    }
}
