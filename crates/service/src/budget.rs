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

    pub fn warning(self) -> Option<String> {
        let then = match self.is_spent() {
            true => "Priorities 2 and 3 wait until it is raised, or the month ends.",
            false => "When it is all spent, priorities 2 and 3 will wait.",
        };
        let Self { limit, spent } = self;
        self.is_nearly_spent()
            .then(|| format!("${spent} of the month's budget of ${limit} is spent. {then}"))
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
