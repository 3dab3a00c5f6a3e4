//! The limits that Postgres keeps: each account's quota for the day, and the month's budget.

use std::collections::HashMap;

use domain::{AccountId, Money, Priority, Reason, Time, time::DAY};
use ledger::{
    Connection,
    claim::{self, Ask},
};

use super::{turn::Turn, ways::Way};
use crate::{Result, budget};

fn daily_uses(turns: &[Turn]) -> Vec<(AccountId, i32)> {
    let used =
        |way: &Way| Some((way.outlet.quota.per_day.and(way.outlet.account_id())?, way.used as i32));
    turns.iter().flat_map(|turn| &turn.ways.all).filter_map(used).collect()
}

/// Cuts the turns' permits to what is left, and says what to look for in each lane.
pub async fn ask(
    db: &mut Connection,
    priority: Priority,
    turns: &mut [Turn],
    now: Time,
) -> Result<Vec<Ask>> {
    let today = now.floor(DAY);
    let used: HashMap<_, _> =
        claim::add_daily_use(db, today, &daily_uses(turns)).await?.into_iter().collect();
    let is_bound = priority != Priority::URGENT;
    if is_bound {
        let setups: Vec<_> = turns.iter().map(|turn| &*turn.setup).collect();
        budget::count(db, setups.into_iter()).await?;
    }
    let ask = |Turn { lane, setup, share, ways, .. }: &mut Turn| {
        for way in &mut ways.all {
            let used = way.outlet.account_id().and_then(|account| used.get(&account));
            if let Some((all, used)) = way.outlet.quota.daily_share(priority).zip(used) {
                way.permits = way.permits.min((all - used).max(0).unsigned_abs());
                way.spent = (*used >= all).then_some((Reason::Quota, today + DAY));
            }
        }
        let budget = setup.budget().filter(|_| is_bound);
        ways.budget = budget.map(|budget| Money(budget.limit.0 - budget.spent.0));
        ways.shut_if_unaffordable(now);
        // When all must wait for days, each delivery is taken so that it can say until when.
        let most = match ways.all.iter().all(|way| way.spent.is_some()) {
            true => *share,
            false => ways.all.iter().map(|way| way.permits).sum::<u32>().min(*share),
        };
        Ask { environment: lane.environment, since: lane.since, most: most as i32 }
    };
    Ok(turns.iter_mut().map(ask).collect())
}

pub async fn spend(db: &mut Connection, turns: &[Turn], now: Time) -> Result<()> {
    Ok(claim::add_daily_use(db, now.floor(DAY), &daily_uses(turns)).await.map(drop)?)
}
