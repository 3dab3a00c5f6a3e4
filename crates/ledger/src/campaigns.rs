//! Campaigns and their totals.

use domain::{
    CampaignId, Channel, EnvironmentId, Money, Reason, Time,
    campaign::{CampaignStatus, Checkpoint, Pause, Pinned, Plan},
};
use sqlx::types::Json;

use crate::{Connection, Page, Paging, Result, Scope};

#[derive(Debug, Clone)]
pub struct Campaign {
    pub id: CampaignId,
    pub environment: EnvironmentId,
    /// Never `scheduled`.
    pub status: CampaignStatus,
    pub paused_for: Option<Pause>,
    pub plan: Plan,
    pub pinned: Option<Pinned>,
    pub topics: Vec<String>,
    pub created_at: Time,
    pub started_at: Option<Time>,
    pub starts_at: Option<Time>,
    /// None until its audience is gathered.
    pub people: Option<i64>,
    /// From when it was last started or resumed.
    pub checkpoint: Option<Checkpoint>,
    /// Set once nothing of it waits.
    pub ended_at: Option<Time>,
}

/// Some of one channel's deliveries.
#[derive(Debug)]
pub struct Total {
    pub campaign: CampaignId,
    pub channel: Channel,
    /// A status, `read`, `complained`, or `remaining` for those that are not made yet.
    pub measure: String,
    pub reason: Option<Reason>,
    pub count: i64,
    pub cost: Money,
    /// When the last of the remaining are due.
    pub due_at: Option<Time>,
}

pub async fn read_across_tenants(db: &mut Connection, ids: &[CampaignId]) -> Result<Vec<Campaign>> {
    Ok(sqlx::query!(
        r#"select id, environment_id, status as "status: CampaignStatus", paused_for as "paused_for: Pause",
                  plan as "plan: Json<Plan>", pinned as "pinned: Json<Pinned>", topics, created_at, started_at,
                  starts_at, people, checkpoint as "checkpoint: Json<Checkpoint>", ended_at
           from campaigns where id = any($1) order by id desc"#,
        ids as _,
    )
    .map(|row| Campaign {
        id: row.id.into(),
        environment: row.environment_id.into(),
        status: row.status,
        paused_for: row.paused_for,
        plan: row.plan.0,
        pinned: row.pinned.map(|json| json.0),
        topics: row.topics,
        created_at: row.created_at,
        started_at: row.started_at,
        starts_at: row.starts_at,
        people: row.people,
        checkpoint: row.checkpoint.map(|json| json.0),
        ended_at: row.ended_at,
    })
    .fetch_all(db)
    .await?)
}

pub async fn find(db: &mut Connection, scope: Scope, id: CampaignId) -> Result<Option<Campaign>> {
    Ok(read_across_tenants(db, &[id])
        .await?
        .pop()
        .filter(|found| found.environment == scope.environment))
}

/// Waits for its lock, and then reads it.
pub async fn lock(db: &mut Connection, scope: Scope, id: CampaignId) -> Result<Option<Campaign>> {
    sqlx::query!(
        "select from campaigns where environment_id = $1 and id = $2 for no key update",
        scope.environment.0,
        id.0,
    )
    .execute(&mut *db)
    .await?;
    find(db, scope, id).await
}

/// Newest first.
pub async fn list(
    db: &mut Connection,
    scope: Scope,
    paging: Paging<CampaignId>,
) -> Result<Page<Campaign>> {
    let ids = sqlx::query_scalar!(
        r#"select id as "id: CampaignId" from campaigns
           where environment_id = $1 and id < coalesce($2, 'ffffffff-ffff-ffff-ffff-ffffffffffff'::uuid)
           order by id desc limit $3"#,
        scope.environment.0,
        paging.after as _,
        paging.rows(),
    );
    let ids = ids.fetch_all(&mut *db).await?;
    Ok(paging.page(read_across_tenants(db, &ids).await?, |campaign| campaign.id))
}

/// How many have been started and have not ended.
pub async fn count_under_way(db: &mut Connection, scope: Scope) -> Result<i64> {
    Ok(sqlx::query_scalar!(
        r#"select count(*) as "count!" from campaigns
           where environment_id = $1 and ended_at is null and status in ('running', 'paused')"#,
        scope.environment.0,
    )
    .fetch_one(db)
    .await?)
}

/// It is new, or was read under its lock.
pub async fn save(db: &mut Connection, campaign: &Campaign) -> Result<()> {
    sqlx::query!(
        "insert into campaigns (id, environment_id, created_at, status, paused_for, plan, pinned, topics,
                                started_at, starts_at, people, checkpoint, ended_at, rests_until)
         values ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $10)
         on conflict (id) do update
         set status = $4, paused_for = $5, plan = $6, pinned = $7, topics = $8, started_at = $9,
             starts_at = $10, people = $11, checkpoint = $12, ended_at = $13, rests_until = $10",
        campaign.id.0,
        campaign.environment.0,
        campaign.created_at,
        campaign.status.as_str(),
        campaign.paused_for.map(Pause::as_str),
        Json(&campaign.plan) as _,
        campaign.pinned.as_ref().map(Json) as _,
        &campaign.topics,
        campaign.started_at,
        campaign.starts_at,
        campaign.people,
        campaign.checkpoint.as_ref().map(Json) as _,
        campaign.ended_at,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// One statement, so that every delivery is counted exactly once, wherever it is on its way.
pub async fn totals_across_tenants(db: &mut Connection, ids: &[CampaignId]) -> Result<Vec<Total>> {
    Ok(sqlx::query_as!(
        Total,
        r#"select campaign_id as "campaign!", channel as "channel!", measure as "measure!", reason as "reason: _",
                  sum(count)::bigint as "count!", sum(cost)::bigint as "cost!", max(due_at) as due_at
           from (
               select campaign_id, channel, measure, nullif(reason, '') as reason, count, cost, null::timestamptz as due_at
               from campaign_totals where campaign_id = any($1)
               union all
               select campaign_id, channel, side.status::text, side.reason, side.count, side.cost, null
               from rollup_deltas, lateral (values (to_status, reason, count, cost), (from_status, null, -count, 0))
                   side(status, reason, count, cost)
               where campaign_id = any($1) and side.status is not null
               union all
               select campaign_id, channel, 'remaining', null, size - taken, 0, due_at
               from campaign_chunks where campaign_id = any($1)
           ) parts group by 1, 2, 3, 4"#,
        ids as _,
    )
    .fetch_all(db)
    .await?)
}
