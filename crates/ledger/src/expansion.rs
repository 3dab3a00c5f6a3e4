//! The statements that turn campaigns' chunks into deliveries, and that wind campaigns up.

use domain::{
    CampaignId, Channel, DeliveryId, EnvironmentId, RecipientId, Time,
    campaign::{PRIORITY, Pressure},
};

use crate::{Connection, Result};

/// The front of a campaign's chunks on one channel.
#[derive(Debug)]
pub struct Chunk {
    pub channel: Channel,
    pub due_at: Time,
    number: i32,
    pub left: i32,
}

/// Running campaigns that have rested, the longest first: either those whose audience is gathered,
/// or the others.
pub async fn rested(db: &mut Connection, are_gathered: bool) -> Result<Vec<CampaignId>> {
    Ok(sqlx::query_scalar!(
        r#"select id as "id: CampaignId" from campaigns
           where status = 'running' and ended_at is null and rests_until <= $1 and (people is not null) = $2
           order by rests_until limit 100"#,
        Time::now(),
        are_gathered,
    )
    .fetch_all(db)
    .await?)
}

/// Those that may come to an end, or need pausing.
pub async fn unended(db: &mut Connection) -> Result<Vec<CampaignId>> {
    Ok(sqlx::query_scalar!(
        r#"select id as "id: CampaignId" from campaigns
           where ended_at is null and (status = 'cancelled' or status = 'running' and people is not null)"#,
    )
    .fetch_all(db)
    .await?)
}

/// Makes this transaction the only one at work on its chunks. Unlike its row's lock, this never
/// holds up a pause.
pub async fn try_lock(db: &mut Connection, id: CampaignId) -> Result<bool> {
    let locked =
        sqlx::query_scalar!("select pg_try_advisory_xact_lock(uuid_hash_extended($1, 0))", id.0);
    Ok(locked.fetch_one(db).await? == Some(true))
}

pub async fn fronts(db: &mut Connection, id: CampaignId) -> Result<Vec<Chunk>> {
    Ok(sqlx::query_as!(
        Chunk,
        r#"select front.channel, due_at, number, size - taken as "left!"
           from unnest(enum_range(null::channel)) each, lateral (
               select * from campaign_chunks where campaign_id = $1 and channel = each
               order by due_at, number limit 1
           ) front"#,
        id.0,
    )
    .fetch_all(db)
    .await?)
}

/// Counts what is due, and what is held for an account that will take it in time. Those who wait
/// for a time of their own, such as the end of their quiet hours, are left out.
pub async fn pressure(
    db: &mut Connection,
    environment: EnvironmentId,
    channel: Channel,
) -> Result<Pressure> {
    let now = Time::now();
    let row = sqlx::query!(
        r#"select count(*) + (select count(*) from (
                   select from waiting where environment_id = $1 and held_at is not null
                       and (channel = $2 and priority = $3 and due_at > $4 and due_at < expires_at) is true
                   limit $5) held) as "ready!",
               min(due_at) as oldest
           from (select due_at from waiting
                 where channel = $2 and priority = $3 and environment_id = $1 and due_at <= $4
                 order by due_at limit $5) due"#,
        environment.0,
        channel,
        PRIORITY as _,
        now,
        Pressure::WORTH_COUNTING,
    );
    let row = row.fetch_one(db).await?;
    Ok(Pressure { ready: row.ready, oldest: now.since(row.oldest.unwrap_or(now)) })
}

/// The environment's queued deliveries as of a second ago, and how many of its campaigns run.
pub async fn load(db: &mut Connection, environment: EnvironmentId) -> Result<(i64, i64)> {
    let row = sqlx::query!(
        r#"select (select queued from backlogs where environment_id = $1), count(*) as "running!" from campaigns
           where status = 'running' and ended_at is null and (environment_id = $1 and starts_at <= now()) is true"#,
        environment.0,
    );
    let row = row.fetch_one(db).await?;
    Ok((row.queued.unwrap_or(0), row.running))
}

/// Moves the chunk's cursor past `count` people, and returns them.
pub async fn take(
    db: &mut Connection,
    id: CampaignId,
    chunk: &Chunk,
    count: i32,
) -> Result<Vec<RecipientId>> {
    Ok(sqlx::query_scalar!(
        r#"with chunk as (
               select ctid, taken + $5 = size as is_last, people[taken + 1 : taken + $5] from campaign_chunks
               where campaign_id = $1 and channel = $2 and due_at = $3 and number = $4
           ), moved as (
               update campaign_chunks set taken = taken + $5 where ctid = (select ctid from chunk where not is_last)
           ), spent as (
               delete from campaign_chunks where ctid = (select ctid from chunk where is_last)
           )
           select people as "people!: Vec<RecipientId>" from chunk"#,
        id.0,
        chunk.channel,
        chunk.due_at,
        chunk.number,
        count,
    )
    .fetch_one(db)
    .await?)
}

/// False if it no longer runs, and so must get no more deliveries.
pub async fn rest(db: &mut Connection, id: CampaignId, until: Time) -> Result<bool> {
    let rested = sqlx::query!(
        "update campaigns set rests_until = $2 where id = $1 and (status = 'running') is true",
        id.0,
        until
    );
    Ok(rested.execute(db).await?.rows_affected() > 0)
}

/// Takes a campaign's rows out of the waiting table.
pub async fn take_waiting(
    db: &mut Connection,
    (environment, id): (EnvironmentId, CampaignId),
    most: i64,
) -> Result<Vec<DeliveryId>> {
    Ok(sqlx::query_scalar!(
        r#"delete from waiting where ctid = any(array(
               select ctid from waiting
               where channel = any(enum_range(null::channel)) and priority = $1 and environment_id = $2
                 and campaign_id = $3
               limit $4 for update skip locked))
           returning delivery_id as "id: DeliveryId""#,
        PRIORITY as _,
        environment.0,
        id.0,
        most,
    )
    .fetch_all(db)
    .await?)
}

/// Keeps only how many were never reached.
pub async fn forget_people(db: &mut Connection, id: CampaignId) -> Result<()> {
    sqlx::query!("update campaign_chunks set people = '{}' where campaign_id = $1", id.0)
        .execute(db)
        .await?;
    Ok(())
}
