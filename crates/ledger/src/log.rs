//! The log of deliveries, newest first.
//!
//! A filter that matches little must not read everything to find that out, and the planner cannot
//! know which filters those are. So each page is read through the index that the running totals
//! say holds the fewest rows that do not match.

use domain::{
    AccountId, CategoryId, Channel, DeliveryId, Money, Priority, Reason, RecipientId, Status,
    TemplateId, Time, recipient::ERASED,
};
use sqlx::{Connection as _, Postgres, QueryBuilder};
use uuid::Uuid;

use crate::{Connection, Page, Paging, Result, Scope, column};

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
    /// No index has these three, so they are sifted from what the others find.
    pub reason: Option<Reason>,
    pub priority: Option<Priority>,
    pub account: Option<AccountId>,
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

type Query = QueryBuilder<Postgres>;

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
    let Filter { status, search, .. } = scan.filter;
    let is_plain = status.is_none() && scan.stream_conditions().is_empty();
    if let Some(search) = search
        && (is_plain || search.range.is_some() || !have_many(db, &search.people).await?)
    {
        return scan.read(db, |query| scan.by_search(query, search)).await;
    } else if *status == Some(Status::InFlight) {
        return scan.read(db, |query| scan.by_ids_in(query, "leases where")).await;
    } else if is_plain {
        return scan.read(db, |query| scan.newest(query, "true")).await;
    }

    let streams = streams(db, scan.scope, scan.filter).await?;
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
    let narrowest = if has_own_index { with_status.min(in_streams) } else { in_streams };
    let way =
        |query: &mut Query| {
            match status {
        _ if let Some(search) = search && narrowest > MANY => scan.by_search(query, search),
        Some(Status::Queued) if with_status <= MOST_WAITING_TO_SORT => scan.by_ids_in(
            query,
            "waiting where channel = any(enum_range(null::channel)) and priority in (1, 2, 3) and",
        ),
        Some(status) if is_rare(*status) && with_status <= in_streams => {
            scan.newest(query, &format!("d.rare_status = '{status}'"));
        }
        _ => scan.by_streams(query, &streams),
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

/// Every stream of the environment, with how many of its deliveries have the filter's status.
async fn streams(db: &mut Connection, scope: Scope, filter: &Filter) -> Result<Vec<Stream>> {
    Ok(sqlx::query_as!(
        Stream,
        r#"select channel as "channel!", category_id as "category!", template_id as "template!",
                  sum(count)::bigint as "all!",
                  coalesce(sum(count) filter (where status = coalesce($2, status)), 0)::bigint as "matching!"
           from (
               select channel, category_id, template_id, status, count
               from stream_totals where environment_id = $1
               union all
               select channel, category_id, coalesce(template_id, 0), side.*
               from rollup_deltas, lateral (values (to_status, count), (from_status, -count)) side
               where environment_id = $1 and side.column1 is not null
           ) parts group by 1, 2, 3"#,
        scope.environment.0,
        filter.status,
    )
    .fetch_all(db)
    .await?)
}

/// The ways to find a page. Each writes a subquery of whole `deliveries` rows.
struct Scan<'a> {
    scope: Scope,
    filter: &'a Filter,
    paging: Paging<DeliveryId>,
}

impl Scan<'_> {
    async fn read(&self, db: &mut Connection, way: impl Fn(&mut Query)) -> Result<Vec<Delivery>> {
        let mut query = Query::new(format!(
            "select d.id, (select case when kind = 'erased' then '{ERASED}' else handle end
                           from recipients where id = d.recipient_id) as recipient,
                    d.channel, d.priority, d.category_id as category, d.template_id as template,
                    case when l.authorized_at is null then d.status else 'in_flight' end as status,
                    case when l.authorized_at is null then d.reason end as reason, d.detail,
                    d.accepted_at, coalesce(l.authorized_at, d.updated_at) as updated_at,
                    d.due_at, d.expires_at, d.cost
             from (select distinct on (id) * from (",
        ));
        way(&mut query);
        query.push(") found order by id desc limit ").push_bind(self.paging.rows());
        query.push(
            ") d left join lateral (select authorized_at from leases where delivery_id = d.id limit 1) l
             on d.status = 'queued' order by d.id desc",
        );
        // Kept plans would be for other values.
        Ok(query.build_query_as::<Delivery>().persistent(false).fetch_all(db).await?)
    }

    fn stream_conditions(&self) -> String {
        let Filter { channel, category, template, .. } = self.filter;
        let conditions = [
            channel.map(|channel| format!(" and d.channel = '{channel}'")),
            category.map(|category| format!(" and d.category_id = {}", category.0)),
            template.map(|template| format!(" and d.template_id = {}", template.0)),
        ];
        conditions.into_iter().flatten().collect()
    }

    fn wants(&self, stream: &Stream) -> bool {
        stream.matching > 0
            && self.filter.channel.is_none_or(|channel| channel == stream.channel)
            && self.filter.category.is_none_or(|category| category.0 == stream.category)
            && self.filter.template.is_none_or(|template| template.0 == stream.template)
    }

    fn by_search(&self, query: &mut Query, search: &Search) {
        if let Some((lowest, highest)) = search.range {
            self.newest(query, &format!("d.id between '{}' and '{}'", lowest.0, highest.0));
            // Planning for every day's partition would cost more than the rest of the query.
            if search.people.is_empty() {
                return;
            }
            query.push(" union all ");
        }
        query.push("select d.* from unnest(").push_bind(search.people.clone());
        query.push(") person, lateral ");
        // Their index holds these too, so a long history is sifted without reading its rows.
        let rare = self.filter.status.filter(|status| is_rare(*status));
        let rare = rare.map(|rare| format!(" and d.rare_status = '{rare}'")).unwrap_or_default();
        self.newest(query, &format!("d.recipient_id = person{}{rare}", self.stream_conditions()));
        query.push(" d");
    }

    fn by_streams(&self, query: &mut Query, streams: &[Stream]) {
        query.push("select d.* from unnest(").push_bind(column(streams, |stream| stream.channel));
        query.push(", ").push_bind(column(streams, |stream| stream.category));
        query.push(", ").push_bind(column(streams, |stream| stream.template));
        query.push(") stream(channel, category, template), lateral ");
        self.newest(
            query,
            "d.channel = stream.channel and d.category_id = stream.category
             and coalesce(d.template_id, 0) = stream.template",
        );
        query.push(" d");
    }

    /// `table_where` is a table with a `delivery_id`, and the start of its conditions.
    fn by_ids_in(&self, query: &mut Query, table_where: &str) {
        query.push(format_args!(
            "select d.* from (select delivery_id from {table_where} environment_id = "
        ));
        query.push_bind(self.scope.environment);
        self.id_range(query, "delivery_id");
        query.push(" order by 1 desc offset 0) listed, lateral ");
        self.newest(query, "d.id = listed.delivery_id");
        query.push(" d order by listed.delivery_id desc limit ").push_bind(self.paging.rows());
    }

    /// May stop short of a full page, though older rows match.
    fn among_the_newest(&self, query: &mut Query) {
        query.push("(select * from (");
        self.select(query, "true");
        query.push(" order by d.id desc limit ").push_bind(2 * COMMON * self.paging.rows());
        query.push(") d where true");
        self.sift(query);
    }

    /// The newest page among the rows that `lead` picks out of an index.
    fn newest(&self, query: &mut Query, lead: &str) {
        query.push("(");
        self.select(query, lead);
        self.sift(query);
    }

    fn select(&self, query: &mut Query, lead: &str) {
        query.push(format_args!("select * from deliveries d where {lead} and d.environment_id = "));
        query.push_bind(self.scope.environment);
        self.id_range(query, "d.id");
    }

    /// Ends a subquery with the whole filter, and cuts it to a page.
    fn sift(&self, query: &mut Query) {
        // `is true` keeps the planner from leading with any of these.
        query.push(" and (true").push(self.stream_conditions());
        match self.filter.status {
            None => {}
            Some(status @ (Status::Queued | Status::InFlight)) => {
                query.push(" and d.status = 'queued' and (select true from leases where delivery_id = d.id) is ");
                query.push(if status == Status::Queued { "null" } else { "true" });
            }
            Some(status) => drop(query.push(" and d.status = ").push_bind(status)),
        }
        let Filter { reason, priority, account, .. } = self.filter;
        let others = [
            reason.map(|reason| format!(" and d.reason = '{reason}'")),
            priority.map(|priority| format!(" and d.priority = {priority}")),
            account.map(|account| format!(" and d.account_id = '{}' and d.status not in ('queued', 'suppressed', 'expired', 'cancelled')", account.0)),
        ];
        query.push(others.into_iter().flatten().collect::<String>());
        if let Some(Search { people, range: None }) = &self.filter.search {
            query.push(" and d.recipient_id = any(").push_bind(people.clone()).push(")");
        }
        query.push(") is true order by d.id desc limit ").push_bind(self.paging.rows()).push(")");
    }

    fn id_range(&self, query: &mut Query, id: &str) {
        let (lowest, too_high) = self.filter.ids;
        if let Some(lowest) = lowest {
            query.push(format_args!(" and {id} >= ")).push_bind(lowest);
        }
        if let Some(too_high) = too_high.into_iter().chain(self.paging.after.map(|id| id.0)).min() {
            query.push(format_args!(" and {id} < ")).push_bind(too_high);
        }
    }
}
