//! The log of deliveries, newest first.
//!
//! A filter that matches little must not read everything to find that out, and the planner cannot
//! know which filters those are. So each page is read through the index that the running totals
//! say holds the fewest rows that do not match.

mod scan;

use domain::{
    AccountId, CampaignId, CategoryId, Channel, DeliveryId, Money, Priority, Reason, RecipientId,
    Status, TemplateId, Time, figures::Milestone,
};
use sqlx::Connection as _;
use uuid::Uuid;

use self::scan::{Query, Scan};
use crate::{Connection, Page, Paging, Result, Scope};

/// Beyond this many queued deliveries, finding the newest in the history beats sorting them all.
const MOST_WAITING_TO_SORT: i64 = 100_000;
/// About as many rows as can be read and passed over in 30 ms.
const MANY: i64 = 20_000;
/// A filter is common when it matches one row in this many.
const COMMON: i64 = 10;

#[derive(Debug, sqlx::FromRow)]
pub struct Delivery {
    pub id: DeliveryId,
    pub recipient: String,
    pub channel: Channel,
    pub priority: Priority,
    pub category: CategoryId,
    pub template: Option<TemplateId>,
    pub campaign: Option<CampaignId>,
    pub status: Status,
    pub reason: Option<Reason>,
    pub detail: Option<String>,
    pub accepted_at: Time,
    pub updated_at: Time,
    pub due_at: Time,
    pub expires_at: Time,
    pub cost: Money,
}

#[derive(Debug, Default)]
pub struct Filter {
    /// The lowest id to include, and the lowest to leave out.
    pub ids: (Option<Uuid>, Option<Uuid>),
    pub status: Option<Status>,
    pub channel: Option<Channel>,
    pub category: Option<CategoryId>,
    pub template: Option<TemplateId>,
    pub reason: Option<Reason>,
    pub reached: Option<Milestone>,
    pub priority: Option<Priority>,
    pub account: Option<AccountId>,
    /// It needs its template and its range of ids beside it, to be found quickly.
    pub campaign: Option<CampaignId>,
    pub search: Option<Search>,
}

/// Deliveries to any of these people, and those within a range of ids.
#[derive(Debug)]
pub struct Search {
    pub people: Vec<RecipientId>,
    pub range: Option<(DeliveryId, DeliveryId)>,
}

struct Stream {
    channel: Channel,
    category: i32,
    template: i32,
    all: i64,
    matching: i64,
}

pub async fn page(
    db: &mut Connection,
    scope: Scope,
    filter: &Filter,
    paging: Paging<DeliveryId>,
) -> Result<Page<Delivery>> {
    // The planner expects a few rows of any one person or stream, and would fetch and sort them all.
    let mut tx = db.begin().await?;
    sqlx::raw_sql("set local enable_bitmapscan = off; set local enable_seqscan = off")
        .execute(&mut *tx)
        .await?;
    let rows = find(&mut tx, &Scan { scope, filter, paging }).await?;
    tx.commit().await?;
    Ok(paging.page(rows, |delivery| delivery.id))
}

async fn find(db: &mut Connection, scan: &Scan<'_>) -> Result<Vec<Delivery>> {
    let Filter { search, reason, reached, priority, account, .. } = scan.filter;
    // Nothing records the first reason that a delivery is queued for.
    let status = scan
        .filter
        .status
        .or(reason.and_then(|reason| (reason == Reason::Scheduled).then_some(Status::Queued)));
    let is_by_figures = priority.is_some() || account.is_some();
    let is_plain = status.is_none()
        && scan.stream_conditions().is_empty()
        && !(is_by_figures || reason.is_some() || reached.is_some());
    if let Some(search) = search
        && (is_plain || search.range.is_some() || !have_many(db, &search.people).await?)
    {
        return scan.read(db, |query| scan.by_search(query, search)).await;
    } else if status == Some(Status::InFlight) {
        return scan.read(db, |query| scan.by_ids_in(query, "leases where")).await;
    } else if is_plain {
        return scan.read(db, |query| scan.newest(query, "true")).await;
    }

    let statuses = match (&status, reached) {
        (Some(status), _) => std::slice::from_ref(status),
        (None, Some(Milestone::HandedOff)) => &[Status::HandedOff, Status::Delivered],
        (None, _) => Status::ALL,
    };
    let streams = streams(db, scan.scope, statuses).await?;
    let all: i64 = streams.iter().map(|stream| stream.all).sum();
    let with_status: i64 = streams.iter().map(|stream| stream.matching).sum();
    let streams: Vec<_> = streams.into_iter().filter(|stream| scan.wants(stream)).collect();
    let in_streams: i64 = streams.iter().map(|stream| stream.all).sum();
    let matching: i64 = streams.iter().map(|stream| stream.matching).sum();
    if streams.is_empty() {
        return Ok(Vec::new());
    }
    // Opening every stream costs more than looking through the newest rows for what is common.
    if search.is_none() && matching * COMMON >= all {
        let rows = scan.read(db, |query| scan.among_the_newest(query)).await?;
        if rows.len() as i64 == scan.paging.rows() {
            return Ok(rows);
        }
    }

    let has_own_index = status.is_some_and(|status| is_rare(status) || status == Status::Queued);
    let is_broad = (if has_own_index { with_status.min(in_streams) } else { in_streams }) > MANY;
    let sighting = reached.filter(|reached| *reached != Milestone::HandedOff);
    let way = |query: &mut Query| {
        if let (Some(search), true) = (search, is_broad) {
            scan.by_search(query, search);
        } else if status == Some(Status::Queued) && with_status <= MOST_WAITING_TO_SORT {
            let lanes = "channel = any(enum_range(null::channel)) and priority in (1, 2, 3)";
            scan.by_ids_in(query, &format!("waiting where {lanes} and"));
        } else if let (Some(measure), true) = (sighting, is_broad) {
            scan.by_ids_in(query, &format!("sightings where measure = '{measure}' and"));
        } else if is_by_figures && is_broad {
            scan.by_figures(query);
        } else if let (Some(reason), true) = (reason, is_broad && status != Some(Status::Queued)) {
            scan.by_ids_in(query, &format!("events where reason = '{reason}' and"));
        } else if let Some(status) = status.filter(|s| is_rare(*s) && with_status <= in_streams) {
            scan.newest(query, &format!("d.rare_status = '{status}'"));
        } else {
            scan.by_streams(query, &streams);
        }
    };
    scan.read(db, way).await
}

async fn have_many(db: &mut Connection, people: &[RecipientId]) -> Result<bool> {
    let beyond = sqlx::query!(
        "select from deliveries where recipient_id = any($1) offset $2 limit 1",
        people as _,
        MANY / 4
    );
    Ok(beyond.fetch_optional(db).await?.is_some())
}

fn is_rare(status: Status) -> bool {
    !matches!(status, Status::Queued | Status::InFlight | Status::HandedOff | Status::Delivered)
}

/// Every stream of the environment, with how many of its deliveries have one of these statuses.
async fn streams(db: &mut Connection, scope: Scope, statuses: &[Status]) -> Result<Vec<Stream>> {
    Ok(sqlx::query_as!(
        Stream,
        r#"select channel as "channel!", category_id as "category!", template_id as "template!",
                  sum(count)::bigint as "all!",
                  coalesce(sum(count) filter (where status = any($2)), 0)::bigint as "matching!"
           from (
               select channel, category_id, template_id, status, count
               from stream_totals where environment_id = $1
               union all
               select channel, category_id, coalesce(template_id, 0), side.*
               from rollup_deltas, lateral (values (to_status, count), (from_status, -count)) side
               where environment_id = $1 and side.column1 is not null
           ) parts group by 1, 2, 3"#,
        scope.environment.0,
        statuses as _,
    )
    .fetch_all(db)
    .await?)
}
