//! The conditions that raise alerts, looked for across all tenants at once.

use std::collections::HashMap;

use domain::{
    EnvironmentId, Lane, Time,
    alert::{AlertKind, longest_wait},
    time::{DAY, MINUTE},
};
use ledger::{
    alerts::{self, Finding, Rate},
    upkeep,
};

use crate::{Result, Service, directory::edition, inquiries::RESEND_ROUND};

fn finding(environment: EnvironmentId, kind: AlertKind, summary: String) -> Finding {
    Finding { environment, kind, account: None, summary, raises: true }
}

/// For each environment, its most urgent lane that has waited too long.
fn stalled(mut lanes: Vec<(Lane, Time)>, now: Time) -> impl Iterator<Item = Finding> {
    lanes.retain(|(lane, due_at)| now.since(*due_at) > longest_wait(lane.queue.priority));
    lanes.sort_by_key(|(lane, _)| std::cmp::Reverse(lane.queue.priority.index()));
    let worst: HashMap<_, _> =
        lanes.into_iter().map(|(lane, due_at)| (lane.environment, (lane.queue, due_at))).collect();
    worst.into_iter().map(move |(environment, (queue, due_at))| {
        let (channel, priority, minutes) =
            (queue.channel, queue.priority, now.since(due_at).as_secs() / 60);
        let summary = format!(
            "A delivery by {channel} at priority {priority} has been due for {minutes} min."
        );
        finding(environment, AlertKind::OldestAge, summary)
    })
}

fn too_many(
    Rate { environment, account, name, is_complaint, count, taken }: Rate,
) -> Option<Finding> {
    let (kind, what) = match is_complaint {
        true => (AlertKind::ComplaintRate, "were reported as spam"),
        false => (AlertKind::BounceRate, "went to dead addresses"),
    };
    // An address that is refused at once is not among those that were taken.
    let messages = taken.max(count);
    let percent = count as f64 * 100.0 / messages as f64;
    let summary = format!(
        "Since yesterday, {count} of {messages} messages by “{name}” {what}: {percent:.1}%."
    );
    kind.is_too_many(count, messages)
        .then(|| Finding { account: Some(account), ..finding(environment, kind, summary) })
}

impl Service {
    pub(super) async fn findings(&self) -> Result<Vec<Finding>> {
        let now = Time::now();
        let lanes = upkeep::waiting_lanes(&mut *self.db.begin_batch().await?).await?;
        let mut found: Vec<_> =
            stalled(lanes, now).chain(self.broken_accounts(now).await?).collect();
        for (environment, budget) in self.count_spending().await? {
            let Some(summary) = budget.warning() else { continue };
            let nearly = finding(environment, AlertKind::BudgetNearlySpent, summary.clone());
            found.push(Finding { raises: !budget.is_spent(), ..nearly });
            found.extend(
                budget.is_spent().then(|| finding(environment, AlertKind::BudgetSpent, summary)),
            );
        }
        let db = &mut *self.db.connection().await?;
        let rates = alerts::rates_across_tenants(db, now.floor(DAY) - DAY).await?;
        found.extend(rates.into_iter().filter_map(too_many));
        for (environment, count) in alerts::unknowns_across_tenants(db, RESEND_ROUND).await? {
            let summary = format!(
                "Messages of the last two hours that a provider may or may not have: {count}."
            );
            found.push(finding(environment, AlertKind::Unknowns, summary));
        }
        Ok(found)
    }

    async fn broken_accounts(&self, now: Time) -> Result<Vec<Finding>> {
        let mut found = Vec::new();
        for id in self.lanes.suspects().await? {
            let setup = self.home_of(id).await.ok();
            let account =
                setup.iter().flat_map(|setup| &setup.accounts).find(|a| a.id == id && a.enabled);
            let pulse =
                self.lanes.pulses(account.map(edition).as_slice()).await?.pop().unwrap_or_default();
            let Some((account, since)) = account.zip(pulse.broken_since) else {
                self.lanes.acquit(id).await?;
                continue;
            };
            let summary = format!(
                "“{}” takes no messages. {}",
                account.name,
                pulse.problem.unwrap_or_default()
            );
            // Most outages are over sooner than anyone could act.
            let (raises, broken) = (
                now.since(since) > MINUTE,
                finding(account.environment, AlertKind::Breaker, summary),
            );
            found.push(Finding { account: Some(id), raises, ..broken });
        }
        Ok(found)
    }
}
