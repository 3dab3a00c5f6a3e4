//! How far a campaign has come, and when it will be through.

use std::collections::BTreeMap;

use domain::{
    CampaignId, Channel, Money, Reason, Status, Time,
    campaign::{CampaignStatus, Checkpoint, PRIORITY, Pause, Plan},
    quota::{Capacity, Drain},
    time::DAY,
};
use ledger::{
    Connection,
    campaigns::{self, Total},
    spending::{self, Usage},
};
use serde::Serialize;
use utoipa::ToSchema;

use crate::{Result, directory::Setup};

const REMAINING: &str = "remaining";

#[derive(Debug, Serialize, ToSchema)]
pub struct Campaign {
    pub id: CampaignId,
    pub status: CampaignStatus,
    pub paused_for: Option<Pause>,
    /// Once it is started, `version` and `channels` are those that it uses.
    #[serde(flatten)]
    pub plan: Plan,
    pub created_at: Time,
    /// When its first deliveries are due.
    pub starts_at: Option<Time>,
    /// While it runs, an estimate.
    pub ends_at: Option<Time>,
    /// Its audience. Null until it is first due.
    pub people: Option<i64>,
    /// Deliveries that are not made yet. With `counts`, they add up to `people` for each channel.
    pub remaining: i64,
    /// Those in flight count as queued.
    pub counts: BTreeMap<Status, i64>,
    pub suppressed_by: BTreeMap<Reason, i64>,
    pub read: i64,
    pub complained: i64,
    pub cost: Money,
}

/// One campaign's.
pub struct Totals(Vec<Total>);

impl Totals {
    pub async fn of(db: &mut Connection, id: CampaignId) -> Result<Self> {
        Ok(Self(campaigns::totals_across_tenants(db, &[id]).await?))
    }

    pub async fn each(
        db: &mut Connection,
        all: Vec<campaigns::Campaign>,
    ) -> Result<Vec<(campaigns::Campaign, Self)>> {
        let ids: Vec<_> = all.iter().map(|campaign| campaign.id).collect();
        let mut totals = BTreeMap::<_, Vec<_>>::new();
        for total in campaigns::totals_across_tenants(db, &ids).await? {
            totals.entry(total.campaign).or_default().push(total);
        }
        let own = |id| Self(totals.remove(&id).unwrap_or_default());
        Ok(all.into_iter().zip(ids.into_iter().map(own)).collect())
    }

    fn count(&self, channel: Option<Channel>, measures: &[&str]) -> i64 {
        let counts = |total: &&Total| {
            channel.is_none_or(|only| only == total.channel) && measures.contains(&&*total.measure)
        };
        self.0.iter().filter(counts).map(|total| total.count).sum()
    }

    pub fn queued(&self) -> i64 {
        self.count(None, &["queued"])
    }

    /// Those that are queued, or not made yet.
    pub fn unsettled(&self, channel: Option<Channel>) -> i64 {
        self.count(channel, &["queued", REMAINING])
    }

    pub fn checkpoint(&self) -> Checkpoint {
        let (email, statuses) = (
            Some(Channel::Email),
            Vec::from_iter(Status::ALL.iter().map(|status| status.as_str())),
        );
        Checkpoint {
            at: Time::now(),
            settled: self.count(None, &statuses) - self.queued(),
            emails: self.count(email, &["handed_off", "delivered", "bounced"]),
            bounced: self.count(email, &["bounced"]),
            complained: self.count(email, &["complained"]),
        }
    }
}

/// What a campaign can get of a channel. The tenant's own rate limit binds it too.
pub fn capacity(setup: &Setup, channel: Channel, usages: &[Usage]) -> Option<Capacity> {
    let (capacity, rate) =
        (setup.capacity(channel, PRIORITY, usages)?, i64::from(setup.limits.rate));
    Some(Capacity {
        per_second: Some(capacity.per_second.map_or(rate, |quota| quota.min(rate))),
        ..capacity
    })
}

/// The later of what the quotas allow and what its own pace so far suggests.
fn estimate(
    setup: &Setup,
    campaign: &campaigns::Campaign,
    totals: &Totals,
    usages: &[Usage],
) -> Option<Time> {
    let (now, pinned, since) = (Time::now(), campaign.pinned.as_ref()?, campaign.checkpoint?);
    let by_quota = pinned.channels.iter().filter_map(|&channel| {
        let mut drain = Drain::new(capacity(setup, channel, usages)?, now);
        drain.add(totals.unsettled(Some(channel)), now, campaign.plan.expires_at);
        Some(drain.ends_at())
    });
    let (settled, took) =
        (totals.checkpoint().settled - since.settled, now.since(since.at.max(campaign.starts_at?)));
    // Waves leave gaps, and a first few say little about a million.
    let has_a_pace = campaign.plan.local_time.is_none()
        && settled > 0
        && settled * 1000 > totals.unsettled(None);
    let by_pace =
        has_a_pace.then(|| now + took.mul_f64(totals.unsettled(None) as f64 / settled as f64));
    let last =
        by_quota.chain(by_pace).chain(totals.0.iter().filter_map(|total| total.due_at)).max()?;
    campaign.people.map(|_| campaign.plan.expires_at.map_or(last, |deadline| last.min(deadline)))
}

pub async fn read(
    db: &mut Connection,
    setup: &Setup,
    all: Vec<campaigns::Campaign>,
) -> Result<Vec<Campaign>> {
    let now = Time::now();
    let usages = spending::usage(db, setup.scope, now.floor(DAY)).await?;
    let view = |(stored, totals): (campaigns::Campaign, Totals)| {
        let status = match stored.status {
            CampaignStatus::Running if stored.starts_at > Some(now) => CampaignStatus::Scheduled,
            // Some of it has been retried by hand.
            CampaignStatus::Finished if totals.queued() > 0 => CampaignStatus::Running,
            stored => stored,
        };
        let ends_at = match status {
            CampaignStatus::Running => estimate(setup, &stored, &totals, &usages),
            _ => stored.ended_at,
        };
        let mut plan = stored.plan;
        if let Some(pinned) = stored.pinned {
            (plan.version, plan.channels) = (Some(pinned.version), Some(pinned.channels));
        }
        let mut suppressed_by = BTreeMap::new();
        for (reason, count) in
            totals.0.iter().filter_map(|total| Some((total.reason?, total.count)))
        {
            *suppressed_by.entry(reason).or_default() += count;
        }
        let statuses = Status::ALL.iter().filter(|status| **status != Status::InFlight);
        Campaign {
            id: stored.id,
            status,
            paused_for: stored.paused_for,
            plan,
            created_at: stored.created_at,
            starts_at: stored.starts_at,
            ends_at,
            people: stored.people,
            remaining: totals.count(None, &[REMAINING]),
            counts: statuses
                .map(|&status| (status, totals.count(None, &[status.as_str()])))
                .collect(),
            suppressed_by,
            read: totals.count(None, &["read"]),
            complained: totals.count(None, &["complained"]),
            cost: Money(totals.0.iter().map(|total| total.cost.0).sum()),
        }
    };
    Ok(Totals::each(db, all).await?.into_iter().map(view).collect())
}
