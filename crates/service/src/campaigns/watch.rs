//! Ending campaigns once nothing of them waits, and pausing those that do harm.

use domain::{
    Reason, Status, Time,
    alert::AlertKind,
    campaign::{CampaignStatus, Pause},
};
use ledger::{
    Db,
    campaigns::{self, Campaign},
    expansion,
    settle::{self, Transition},
};

use super::progress::Totals;
use crate::{
    Result, Service,
    directory::Setup,
    upkeep::{CHUNK, in_chunks},
};

pub fn is_over_budget(setup: &Setup, campaign: &Campaign) -> bool {
    let channels = campaign.pinned.iter().flat_map(|pinned| &pinned.channels);
    let mut outlets = channels.flat_map(|&channel| setup.outlets(channel));
    setup.budget().is_some_and(|budget| budget.is_spent())
        && outlets.any(|outlet| !outlet.tariff.is_free())
}

fn harm(setup: &Setup, campaign: &Campaign, totals: &Totals) -> Option<Pause> {
    let (now, then) = (totals.checkpoint(), campaign.checkpoint?);
    let emails = now.emails - then.emails;
    let causes = [
        (
            AlertKind::ComplaintRate.is_too_many(now.complained - then.complained, emails),
            Pause::Complaints,
        ),
        (AlertKind::BounceRate.is_too_many(now.bounced - then.bounced, emails), Pause::Bounces),
        (campaign.starts_at <= Some(now.at) && is_over_budget(setup, campaign), Pause::Budget),
    ];
    causes.into_iter().find_map(|(holds, cause)| holds.then_some(cause))
}

/// What its status must become, and if that is paused, why.
fn verdict(
    setup: &Setup,
    campaign: &Campaign,
    totals: &Totals,
) -> Option<(CampaignStatus, Option<Pause>)> {
    match campaign.status {
        CampaignStatus::Cancelled if totals.queued() == 0 => {
            Some((CampaignStatus::Cancelled, None))
        }
        CampaignStatus::Running if totals.unsettled(None) == 0 => {
            Some((CampaignStatus::Finished, None))
        }
        CampaignStatus::Running => {
            harm(setup, campaign, totals).map(|cause| (CampaignStatus::Paused, Some(cause)))
        }
        _ => None,
    }
}

impl Service {
    /// A campaign that fails holds up no other. The first error is returned at the end.
    pub async fn watch_campaigns(&self) -> Result<()> {
        let all = {
            let db = &mut *self.db.connection().await?;
            let ids = expansion::unended(db).await?;
            if ids.is_empty() {
                return Ok(());
            }
            let all = campaigns::read_across_tenants(db, &ids).await?;
            Totals::each(db, all).await?
        };
        let mut outcome = Ok(());
        for (campaign, totals) in all {
            outcome = outcome.and(self.watch_campaign(campaign, &totals).await);
        }
        outcome
    }

    async fn watch_campaign(&self, campaign: Campaign, totals: &Totals) -> Result<()> {
        let setup = self.setup(campaign.environment).await?;
        if verdict(&setup, &campaign, totals).is_some() {
            self.conclude(&setup, campaign).await?;
        } else if campaign.status == CampaignStatus::Cancelled {
            self.cancel_waiting(&campaign).await?;
        }
        Ok(())
    }

    /// Looks again under its lock, because someone may have driven it meanwhile.
    async fn conclude(&self, setup: &Setup, seen: Campaign) -> Result<()> {
        let mut tx = self.db.begin().await?;
        let mut campaign = campaigns::lock(&mut tx, setup.scope, seen.id).await?.unwrap_or(seen);
        let totals = Totals::of(&mut tx, campaign.id).await?;
        let Some(verdict) = verdict(setup, &campaign, &totals) else { return Ok(()) };
        (campaign.status, campaign.paused_for) = verdict;
        if let Some(cause) = campaign.paused_for {
            let action = format!(
                "Paused the campaign “{}”, because {}",
                campaign.plan.name,
                cause.explain()
            );
            crate::Caller::itself(self.setup(campaign.environment).await?)
                .audit(&mut tx, &action)
                .await?;
        } else {
            campaign.ended_at = Some(Time::now());
            expansion::forget_people(&mut tx, campaign.id).await?;
        }
        campaigns::save(&mut tx, &campaign).await?;
        Ok(Db::commit(tx).await?)
    }

    async fn cancel_waiting(&self, &Campaign { environment, id, .. }: &Campaign) -> Result<()> {
        in_chunks(|| async {
            let (mut tx, now) = (self.db.begin_batch().await?, Time::now());
            let taken = expansion::take_waiting(&mut tx, (environment, id), CHUNK).await?;
            let reason = Some(Reason::CampaignCancelled);
            let cancel = |&delivery| {
                Transition::from_queued((environment, delivery), now, Status::Cancelled, reason)
            };
            settle::apply(&mut tx, &taken.iter().map(cancel).collect::<Vec<_>>()).await?;
            Db::commit(tx).await.map(|()| taken.len() as i64)
        })
        .await
    }
}
