//! The ways to find a page of the log. Each writes a subquery of whole `deliveries` rows.

use domain::{DeliveryId, Status, Time, figures::Milestone, recipient::ERASED, time::DAY, time_of};
use sqlx::{Postgres, QueryBuilder};
use uuid::Uuid;

use super::{COMMON, Delivery, Filter, Search, Stream, is_rare};
use crate::{Connection, Paging, Result, Scope, column};

const IN_STREAM: &str = "d.channel = stream.channel and d.category_id = stream.category
    and coalesce(d.template_id, 0) = stream.template";

pub type Query = QueryBuilder<Postgres>;

pub struct Scan<'a> {
    pub scope: Scope,
    pub filter: &'a Filter,
    pub paging: Paging<DeliveryId>,
}

impl Scan<'_> {
    pub async fn read(
        &self,
        db: &mut Connection,
        way: impl Fn(&mut Query),
    ) -> Result<Vec<Delivery>> {
        let mut query = Query::new(format!(
            "select d.id, (select case when kind = 'erased' then '{ERASED}' else handle end
                           from recipients where id = d.recipient_id) as recipient,
                    d.channel, d.priority, d.category_id as category, d.template_id as template,
                    case when l.authorized_at is null then d.status else 'in_flight' end as status,
                    case when l.authorized_at is null then d.reason end as reason, d.detail,
                    d.accepted_at, coalesce(l.authorized_at, d.updated_at) as updated_at,
                    d.due_at, d.expires_at, d.cost, d.campaign_id as campaign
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

    pub fn stream_conditions(&self) -> String {
        let Filter { channel, category, template, .. } = self.filter;
        let conditions = [
            channel.map(|channel| format!(" and d.channel = '{channel}'")),
            category.map(|category| format!(" and d.category_id = {}", category.0)),
            template.map(|template| format!(" and d.template_id = {}", template.0)),
        ];
        conditions.into_iter().flatten().collect()
    }

    pub fn wants(&self, stream: &Stream) -> bool {
        stream.matching > 0
            && self.filter.channel.is_none_or(|channel| channel == stream.channel)
            && self.filter.category.is_none_or(|category| category.0 == stream.category)
            && self.filter.template.is_none_or(|template| template.0 == stream.template)
    }

    pub fn by_search(&self, query: &mut Query, search: &Search) {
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

    pub fn by_streams(&self, query: &mut Query, streams: &[Stream]) {
        query.push("select d.* from unnest(").push_bind(column(streams, |stream| stream.channel));
        query.push(", ").push_bind(column(streams, |stream| stream.category));
        query.push(", ").push_bind(column(streams, |stream| stream.template));
        query.push(") stream(channel, category, template), lateral ");
        self.newest(query, IN_STREAM);
        query.push(" d");
    }

    /// Looks only in the periods and streams where the figures, or what waits to be added to them,
    /// have seen the filter's priority and account.
    pub fn by_figures(&self, query: &mut Query) {
        let (Filter { priority, account, reason, status, .. }, environment) =
            (self.filter, self.scope.environment.0);
        let ours = format!("environment_id = {environment}");
        let hours = format!("figures where {ours} and seconds = 3600 and zone = 0");
        let days = format!(
            "figures where {ours} and seconds = 86400 and zone = 0
             and at < (select coalesce(min(at), 'infinity') from {hours})"
        );
        let unadded = format!(
            "(select minute as at, channel, priority, category_id, template_id,
                  to_account as account_id, reason::bytea as packed
              from rollup_deltas where {ours} union all
              select minute, channel, priority, category_id, template_id, account_id, reason::bytea
              from figure_deltas where {ours}) d where true"
        );
        let (lowest, too_high) = self.id_bounds();
        let (rows, streams) = (self.paging.rows(), self.stream_conditions().replace("d.", ""));
        let wanted = [
            priority.map(|priority| format!(" and priority = {priority}")),
            account.map(|account| format!(" and account_id = '{}'", account.0)),
            // Figures hold the reasons for suppression by name.
            reason
                .filter(|_| *status == Some(Status::Suppressed))
                .map(|reason| format!(" and position('{reason}' in packed) > 0")),
        ];
        let wanted: String = wanted.into_iter().flatten().collect();
        for (source, length) in [(unadded, "1 minute"), (hours, "1 hour"), (days, "24 hours")] {
            let range = [
                lowest.map(|id| {
                    format!(" and at > timestamptz '{}' - interval '{length}'", time_of(id))
                }),
                too_high.map(|id| format!(" and at <= '{}'", time_of(id).min(Time::now() + DAY))),
            ];
            let range: String = range.into_iter().flatten().collect();
            query.push(if length == "1 minute" { "" } else { " union all " }).push(format_args!(
                "(select d.* from (
                     select first_id_at(at) as lowest, first_id_at(at + interval '{length}') as too_high,
                         array_agg(channel) as channels, array_agg(category_id) as categories,
                         array_agg(coalesce(template_id, 0)) as templates
                     from {source}{range} and (true{streams}{wanted}) is true
                     group by at order by at desc offset 0
                 ) period, lateral (
                     select d.* from (select distinct * from unnest(channels, categories, templates))
                         stream(channel, category, template), lateral "
            ));
            self.newest(
                query,
                &format!("{IN_STREAM} and d.id >= period.lowest and d.id < period.too_high"),
            );
            query.push(format_args!(" d order by d.id desc limit {rows}) d limit {rows})"));
        }
    }

    /// `table_where` is a table with a `delivery_id`, and the start of its conditions.
    pub fn by_ids_in(&self, query: &mut Query, table_where: &str) {
        query.push(format_args!(
            "select d.* from (select distinct delivery_id from {table_where} environment_id = "
        ));
        query.push_bind(self.scope.environment);
        self.id_range(query, "delivery_id");
        query.push(" order by 1 desc offset 0) listed, lateral ");
        self.newest(query, "d.id = listed.delivery_id");
        query.push(" d order by listed.delivery_id desc limit ").push_bind(self.paging.rows());
    }

    /// May stop short of a full page, though older rows match.
    pub fn among_the_newest(&self, query: &mut Query) {
        query.push("(select * from (");
        self.select(query, "true");
        query.push(" order by d.id desc limit ").push_bind(2 * COMMON * self.paging.rows());
        query.push(") d where true");
        self.sift(query);
    }

    /// The newest page among the rows that `lead` picks out of an index.
    pub fn newest(&self, query: &mut Query, lead: &str) {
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
        let Filter { reason, reached, priority, account, campaign, .. } = self.filter;
        let others = [
            campaign.map(|campaign| format!(" and d.campaign_id = '{}'", campaign.0)),
            reached.map(|reached| match reached {
                Milestone::HandedOff => " and d.status in ('handed_off', 'delivered')".to_owned(),
                measure => format!(
                    " and (select true from sightings where environment_id = d.environment_id
                           and measure = '{measure}' and delivery_id = d.id)"
                ),
            }),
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

    /// The lowest id on this page or after it, and the lowest that is before it.
    fn id_bounds(&self) -> (Option<Uuid>, Option<Uuid>) {
        let (lowest, too_high) = self.filter.ids;
        (lowest, too_high.into_iter().chain(self.paging.after.map(|id| id.0)).min())
    }

    fn id_range(&self, query: &mut Query, id: &str) {
        let (lowest, too_high) = self.id_bounds();
        if let Some(lowest) = lowest {
            query.push(format_args!(" and {id} >= ")).push_bind(lowest);
        }
        if let Some(too_high) = too_high {
            query.push(format_args!(" and {id} < ")).push_bind(too_high);
        }
    }
}
