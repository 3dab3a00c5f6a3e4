//! The overview's figures: what waits to be added to them, and reading them back.

use std::time::Duration;

use domain::{
    AccountId, CampaignId, CategoryId, Channel, DeliveryId, EnvironmentId, Priority, Reason,
    TemplateId, Time,
    figures::{Figures, Grain, Milestone},
};

use crate::{Connection, Error, Result, Scope, column};

/// The deliveries that share all of these.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Stream {
    pub environment: EnvironmentId,
    pub channel: Channel,
    pub priority: Priority,
    pub category: CategoryId,
    pub template: Option<TemplateId>,
    pub account: Option<AccountId>,
}

#[derive(Debug)]
pub struct Delta {
    pub stream: Stream,
    pub minute: Time,
    /// A status, `read` or `complained`.
    pub measure: Option<String>,
    pub reason: Option<Reason>,
    pub count: i64,
    pub cost: i64,
    /// Microseconds, for each stage.
    pub times: [Vec<i64>; 3],
}

/// One row of figures.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Cell {
    pub stream: Stream,
    pub period: Period,
    pub at: Time,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Period {
    pub length: Duration,
    /// For a day: the id of its zone, or 0 for UTC.
    pub zone: i16,
}

impl From<Grain> for Period {
    fn from(grain: Grain) -> Self {
        Self { length: grain.length, zone: 0 }
    }
}

/// What a receipt adds: a first `read` or `complained`, or the microseconds that it took to come.
#[derive(Debug)]
pub struct Sighting {
    pub stream: Stream,
    pub delivery: DeliveryId,
    pub campaign: Option<CampaignId>,
    pub accepted_at: Time,
    pub measure: Option<Milestone>,
    pub took: Option<i64>,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Filter {
    pub channel: Option<Channel>,
    pub priority: Option<Priority>,
    pub category: Option<CategoryId>,
    pub template: Option<TemplateId>,
    pub account: Option<AccountId>,
}

fn unpack(bytes: &[u8]) -> Result<Figures> {
    Figures::from_bytes(bytes)
        .ok_or_else(|| Error::Other(sqlx::Error::Decode("unreadable figures".into())))
}

pub async fn add_sightings_across_tenants(db: &mut Connection, new: &[Sighting]) -> Result<()> {
    if new.is_empty() {
        return Ok(());
    }
    sqlx::query!(
        "with listed as (
             insert into sightings (environment_id, measure, delivery_id)
             select * from unnest($1::int[], $7::text[], $10::uuid[]) s(environment, measure, id)
             where measure is not null on conflict do nothing
         ), campaigned as (
             insert into campaign_totals as t (campaign_id, channel, measure, count)
             select *, count(*) from unnest($11::uuid[], $2::channel[], $7::text[]) s(campaign, channel, measure)
             where campaign is not null and measure is not null group by 1, 2, 3
             on conflict (campaign_id, channel, measure, reason) do update set count = t.count + excluded.count
         )
         insert into figure_deltas (environment_id, channel, priority, category_id, template_id,
                                    account_id, measure, minute, count, receipts)
         select environment, channel, priority, category, template, account, measure,
             date_bin('1 minute', at, 'epoch'), count(*), array_agg(took) filter (where took is not null)
         from unnest($1::int[], $2::channel[], $3::smallint[], $4::int[], $5::int[], $6::uuid[],
                     $7::text[], $8::timestamptz[], $9::bigint[])
             s(environment, channel, priority, category, template, account, measure, at, took)
         group by 1, 2, 3, 4, 5, 6, 7, 8",
        column(new, |seen| seen.stream.environment) as _,
        column(new, |seen| seen.stream.channel) as _,
        column(new, |seen| seen.stream.priority) as _,
        column(new, |seen| seen.stream.category) as _,
        column(new, |seen| seen.stream.template) as _,
        column(new, |seen| seen.stream.account) as _,
        column(new, |seen| seen.measure.map(Milestone::as_str)) as _,
        column(new, |seen| seen.accepted_at) as _,
        column(new, |seen| seen.took) as _,
        column(new, |seen| seen.delivery) as _,
        column(new, |seen| seen.campaign) as _,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Makes this transaction the only writer of figures. False if another is.
pub async fn try_lock(db: &mut Connection) -> Result<bool> {
    let locked = sqlx::query_scalar!("select pg_try_advisory_xact_lock(hashtext('add_figures'))");
    Ok(locked.fetch_one(db).await? == Some(true))
}

pub async fn take_deltas_across_tenants(db: &mut Connection, most: i64) -> Result<Vec<Delta>> {
    Ok(sqlx::query!(
        r#"delete from figure_deltas where ctid = any(array(select ctid from figure_deltas limit $1))
           returning environment_id, channel, priority as "priority: Priority", category_id, template_id,
               account_id, minute, measure, reason as "reason: Reason", count, cost, waits, sends, receipts"#,
        most,
    )
    .map(|row| Delta {
        stream: Stream {
            environment: row.environment_id.into(),
            channel: row.channel,
            priority: row.priority,
            category: row.category_id.into(),
            template: row.template_id.map(TemplateId),
            account: row.account_id.map(AccountId),
        },
        minute: row.minute,
        measure: row.measure,
        reason: row.reason,
        count: row.count,
        cost: row.cost,
        times: [row.waits, row.sends, row.receipts].map(Option::unwrap_or_default),
    })
    .fetch_all(db)
    .await?)
}

/// Adds to each cell. The caller holds the lock.
pub async fn add_across_tenants(
    db: &mut Connection,
    mut cells: Vec<(Cell, Figures)>,
) -> Result<()> {
    let (environments, times) =
        (column(&cells, |(c, _)| c.stream.environment), column(&cells, |(c, _)| c.at));
    let seconds = column(&cells, |(cell, _)| cell.period.length.as_secs() as i32);
    let zones = column(&cells, |(cell, _)| cell.period.zone);
    let (channels, priorities) =
        (column(&cells, |(c, _)| c.stream.channel), column(&cells, |(c, _)| c.stream.priority));
    let categories = column(&cells, |(cell, _)| cell.stream.category);
    let templates = column(&cells, |(cell, _)| cell.stream.template.map_or(0, |id| id.0));
    let accounts =
        column(&cells, |(cell, _)| cell.stream.account.map(|id| id.0).unwrap_or_default());
    let stored = sqlx::query_scalar!(
        "select (select packed from figures f
                 where (environment_id, seconds, zone, at, channel, priority, category_id, template_id, account_id)
                     = (c.environment, c.seconds, c.zone, c.at, c.channel, c.priority, c.category, c.template, c.account))
         from unnest($1::int[], $2::int[], $3::timestamptz[], $4::channel[], $5::smallint[], $6::int[],
                     $7::int[], $8::uuid[], $9::smallint[])
             c(environment, seconds, at, channel, priority, category, template, account, zone)",
        &environments as _, &seconds, &times as _, &channels as _, &priorities as _, &categories as _,
        &templates, &accounts, &zones,
    );
    let stored = stored.fetch_all(&mut *db).await?;
    for ((_, figures), stored) in cells.iter_mut().zip(stored) {
        if let Some(stored) = stored {
            figures.add(&unpack(&stored)?);
        }
    }
    sqlx::query!(
        "insert into figures
             (environment_id, seconds, at, channel, priority, category_id, template_id, account_id, zone, packed)
         select * from unnest($1::int[], $2::int[], $3::timestamptz[], $4::channel[], $5::smallint[],
                              $6::int[], $7::int[], $8::uuid[], $9::smallint[], $10::bytea[])
         on conflict on constraint figures_pkey do update set packed = excluded.packed",
        &environments as _, &seconds, &times as _, &channels as _, &priorities as _, &categories as _,
        &templates, &accounts, &zones, &column(&cells, |(_, figures)| figures.to_bytes()),
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Shows `visit` each cell of this period that starts in the range.
pub async fn read(
    db: &mut Connection,
    scope: Scope,
    (period, since, until): (Period, Time, Time),
    filter: Filter,
    mut visit: impl FnMut(Cell, Figures),
) -> Result<()> {
    let rows = sqlx::query!(
        r#"select at, channel, priority as "priority: Priority", category_id, template_id, account_id, packed
           from figures where environment_id = $1 and seconds = $2 and zone = $10 and at >= $3 and at < $4
             and (channel = coalesce($5, channel) and priority = coalesce($6, priority)
                  and category_id = coalesce($7, category_id) and template_id = coalesce($8, template_id)
                  and account_id = coalesce($9, account_id)) is true"#,
        scope.environment.0,
        period.length.as_secs() as i32,
        since,
        until,
        filter.channel,
        filter.priority as _,
        filter.category as _,
        filter.template as _,
        filter.account as _,
        period.zone,
    );
    for row in rows.fetch_all(db).await? {
        let stream = Stream {
            environment: scope.environment,
            channel: row.channel,
            priority: row.priority,
            category: row.category_id.into(),
            template: (row.template_id != 0).then_some(row.template_id.into()),
            account: (!row.account_id.is_nil()).then_some(row.account_id.into()),
        };
        visit(Cell { stream, period, at: row.at }, unpack(&row.packed)?);
    }
    Ok(())
}

pub async fn purge_across_tenants(db: &mut Connection, grain: Grain, most: i64) -> Result<i64> {
    let purged = sqlx::query!(
        "delete from figures where ctid = any(array(
             select ctid from figures where seconds < 86400 and seconds = $1 and at < $2
             limit $3 for update skip locked))",
        grain.length.as_secs() as i32,
        Time::now() - grain.kept_for - grain.length,
        most,
    );
    Ok(purged.execute(db).await?.rows_affected() as i64)
}

/// The front of one lane.
#[derive(Debug)]
pub struct Front {
    pub channel: Channel,
    /// The deadlines of those that wait only for a provider, in their order.
    pub deadlines: Vec<Time>,
    pub oldest_due_at: Option<Time>,
    /// How many were looked at, including those that wait for a time.
    pub seen: i64,
}

/// The first `most` of each lane that has any, the most urgent first.
pub async fn fronts(db: &mut Connection, scope: Scope, most: i64) -> Result<Vec<Front>> {
    Ok(sqlx::query!(
        r#"select c as "channel!", front.deadlines as "deadlines: Vec<Time>", front.oldest, front.seen as "seen!"
           from unnest(enum_range(null::channel)) c, unnest('{1,2,3}'::smallint[]) p, lateral (
               select array_agg(expires_at) filter (where due_at <= now() or held_at is not null) as deadlines,
                   min(due_at) filter (where due_at <= now()) as oldest, count(*) as seen
               from (select * from waiting where channel = c and priority = p and environment_id = $1
                     order by due_at limit $2) first
               where expires_at > now()
           ) front where seen > 0 order by p"#,
        scope.environment.0,
        most,
    )
    .map(|row| Front { channel: row.channel, deadlines: row.deadlines.unwrap_or_default(), oldest_due_at: row.oldest, seen: row.seen })
    .fetch_all(db)
    .await?)
}

/// By channel, with those in flight.
pub async fn queued(db: &mut Connection, scope: Scope) -> Result<Vec<(Channel, i64)>> {
    Ok(sqlx::query!(
        r#"select channel, sum(count)::bigint as "count!" from stream_totals
           where environment_id = $1 and status = 'queued' group by 1"#,
        scope.environment.0,
    )
    .map(|row| (row.channel, row.count))
    .fetch_all(db)
    .await?)
}
