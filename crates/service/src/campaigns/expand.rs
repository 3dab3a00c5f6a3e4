//! From a campaign to its deliveries. Its audience is stored once, as chunks of ids. Each later step
//! moves a chunk's cursor in the transaction that makes the deliveries, so a crash neither skips
//! nor repeats anyone.

use std::time::Duration;

use domain::{
    CampaignId, Lane, NotificationId, Reason, Status, Time,
    campaign::{CampaignStatus, PRIORITY, Pinned},
    send::Terms,
    time::DAY,
};
use futures::{StreamExt, stream};
use jiff::tz::TimeZone;
use ledger::{
    Connection, Db, audience,
    campaigns::{self, Campaign},
    expansion::{self, Chunk},
    intake::{self, Delivery, Notification},
};

use super::progress::capacity;
use crate::{Result, Service, directory::Setup};

const GATHERED_AT_ONCE: usize = 2;
/// After finding its lanes full.
const SHORTEST_REST: Duration = Duration::from_millis(100);
const LONGEST_REST: Duration = Duration::from_secs(2);

/// How many of a chunk's people may be taken now, or else how long to wait.
async fn room(db: &mut Connection, setup: &Setup, chunk: &Chunk) -> Result<Result<i64, Duration>> {
    // Holding back what no account takes would only make it expire a few at a time.
    let Some(capacity) = capacity(setup, chunk.channel, &[]) else {
        return Ok(Ok(setup.limits.rate.into()));
    };
    let pressure = expansion::pressure(db, setup.scope.environment, chunk.channel).await?;
    Ok(match pressure.room(capacity) {
        0 => Err((pressure.oldest / 8).clamp(SHORTEST_REST, LONGEST_REST)),
        room => Ok(room.min(setup.limits.rate.into())),
    })
}

/// Makes one notification for the next `count` people of the chunk.
async fn make(
    db: &mut Connection,
    campaign: &Campaign,
    pinned: &Pinned,
    chunk: &Chunk,
    count: i32,
) -> Result<()> {
    let people = expansion::take(db, campaign.id, chunk, count).await?;
    let (id, now, deadline) =
        (NotificationId::generate(), Time::now(), pinned.deadline(&campaign.plan, chunk.due_at));
    let notification = &Notification {
        id,
        environment: campaign.environment,
        accepted_at: now,
        key: None,
        category: pinned.category.into(),
        sensitive: false,
        template: Some((pinned.template.into(), pinned.version)),
        content: None,
        data: Some(campaign.plan.data().into()),
        attachments: None,
        send_at: None,
        terms: Terms { priority: PRIORITY, due_at: now, deadline },
        campaign: Some(campaign.id),
        cascade: None,
    };
    let (status, reason) = match deadline {
        Some(deadline) if deadline <= now => (Status::Expired, Some(Reason::DeadlinePassed)),
        _ => (Status::Queued, None),
    };
    let (channel, weight) = (chunk.channel, pinned.weight);
    let delivery = |(recipient, ordinal)| Delivery {
        id: id.delivery(ordinal),
        notification,
        recipient,
        channel,
        status,
        reason,
        data: None,
        weight,
        step: None,
    };
    let deliveries: Vec<_> = people.into_iter().zip(1..).map(delivery).collect();
    Ok(intake::insert(db, &[notification], &deliveries).await?)
}

/// The campaign, if it runs and no other transaction is at work on it.
async fn enter(db: &mut Connection, id: CampaignId) -> Result<Option<(Campaign, Pinned)>> {
    if !expansion::try_lock(db, id).await? {
        return Ok(None);
    }
    let found = campaigns::read_across_tenants(db, &[id]).await?.pop();
    let running = found.filter(|campaign| campaign.status == CampaignStatus::Running);
    Ok(running.and_then(|mut campaign| campaign.pinned.take().map(|pinned| (campaign, pinned))))
}

impl Service {
    /// Fixes the audience of each campaign that has come due.
    pub async fn gather_audiences(&self) -> Result<()> {
        let due = expansion::rested(&mut *self.db.connection().await?, false).await?;
        let gathered =
            stream::iter(due).map(|id| self.gather(id)).buffer_unordered(GATHERED_AT_ONCE);
        gathered.collect::<Vec<_>>().await.into_iter().collect()
    }

    async fn gather(&self, id: CampaignId) -> Result<()> {
        let mut tx = self.db.begin().await?;
        let entered = enter(&mut tx, id).await?.filter(|(campaign, _)| campaign.people.is_none());
        let Some((Campaign { environment, plan, started_at: Some(started_at), .. }, pinned)) =
            entered
        else {
            return Ok(());
        };
        let (setup, test) = (self.setup(environment).await?, pinned.rule.check()?);
        let due_at = |name: &str| {
            plan.due_at(&TimeZone::get(name).unwrap_or(setup.rules.zone.clone()), started_at)
        };
        let mut by_zone = Vec::new();
        if plan.local_time.is_some() {
            let zones = audience::zones(&mut tx, setup.scope, &test).await?;
            by_zone.extend(zones.into_iter().map(|name| (name.clone(), due_at(&name))));
        }
        let first_due = by_zone.iter().map(|(_, due_at)| *due_at).min();
        let people = audience::gather(
            &mut tx,
            setup.scope,
            &test,
            (id, &pinned.channels),
            (by_zone, due_at("")),
        )
        .await?;

        let now = campaigns::lock(&mut tx, setup.scope, id).await?;
        if let Some(campaign) = now.filter(|campaign| campaign.status != CampaignStatus::Cancelled)
        {
            let starts_at = first_due.or(campaign.starts_at);
            campaigns::save(&mut tx, &Campaign { people: Some(people), starts_at, ..campaign })
                .await?;
            Db::commit(tx).await?;
        }
        Ok(())
    }

    /// Takes running campaigns in turn, for as long as any has room.
    pub async fn expand_campaigns(&self) -> Result<()> {
        loop {
            let (rested, mut steps) =
                (expansion::rested(&mut *self.db.connection().await?, true).await?, Vec::new());
            for id in rested {
                steps.push(self.expand(id).await);
            }
            if !steps.iter().any(|made| matches!(made, Ok(true))) {
                return steps.into_iter().try_for_each(|step| step.map(drop));
            }
        }
    }

    /// One chunk or less on each channel. Says whether it made any deliveries.
    async fn expand(&self, id: CampaignId) -> Result<bool> {
        let (mut tx, now) = (self.db.begin_batch().await?, Time::now());
        let Some((campaign, pinned)) = enter(&mut tx, id).await? else { return Ok(false) };
        let setup = self.setup(campaign.environment).await?;
        let (queued, running) = expansion::load(&mut tx, campaign.environment).await?;
        // The other half is left for the tenant's other sends.
        let spare = if setup.is_suspended { 0 } else { setup.limits.backlog / 2 - queued };

        let (mut made, mut lanes, mut rest) = (0, Vec::new(), DAY);
        for chunk in expansion::fronts(&mut tx, id).await? {
            let room = match pinned.deadline(&campaign.plan, chunk.due_at) {
                Some(deadline) if deadline <= now => Ok(i64::MAX),
                _ if chunk.due_at > now => Err(chunk
                    .due_at
                    .min(campaign.plan.expires_at.unwrap_or(chunk.due_at))
                    .since(now)),
                _ if spare <= 0 => Err(LONGEST_REST),
                _ => room(&mut tx, &setup, &chunk).await?.map(|room| room.min(spare)),
            };
            match room {
                Ok(room) => {
                    let count = room.min(chunk.left.into()) as i32;
                    make(&mut tx, &campaign, &pinned, &chunk, count).await?;
                    made = made.max(count);
                    lanes.push((Lane::new(campaign.environment, chunk.channel, PRIORITY), now));
                }
                Err(wait) => rest = rest.min(wait),
            }
        }
        if made > 0 {
            // An environment's campaigns share its rate limit.
            rest = Duration::from_secs_f64(
                f64::from(made) * running as f64 / f64::from(setup.limits.rate),
            );
        }
        if !expansion::rest(&mut tx, id, now + rest).await? {
            return Ok(false);
        }
        Db::commit(tx).await?;
        self.lanes.mark_all(lanes);
        Ok(made > 0)
    }
}
