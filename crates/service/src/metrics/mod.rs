//! The overview's figures. They count deliveries by when they were accepted, as the log does.

mod adding;
mod backlog;
mod local_days;
mod summary;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use domain::{
    AccountId, Channel, Invalid, Money, Permission, Priority, Span, Time,
    figures::{GRAINS, Grain, local_day},
    recipient::zone_named,
    time::{DAY, HOUR},
};
use jiff::tz::TimeZone;
use ledger::figures::{self, Stream};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use self::summary::Sum;
pub use self::{
    backlog::Backlog,
    summary::{Percentiles, Summary},
};
use crate::{Caller, Download, Result, Service, directory::Setup};

const LONGEST_RANGE: std::time::Duration = DAY.saturating_mul(367);

#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    ToSchema,
    strum::Display,
    strum::EnumString,
    strum::VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Dimension {
    #[default]
    Channel,
    Category,
    Priority,
    Provider,
    Template,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    Json,
    Csv,
}

#[derive(Debug, Default, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct MetricsQuery {
    /// Accepted at or after this. By default, a day before `until`.
    pub since: Option<Time>,
    /// Accepted before this. By default, now.
    pub until: Option<Time>,
    pub channel: Option<Channel>,
    pub category: Option<String>,
    #[param(value_type = Option<i16>)]
    pub priority: Option<Priority>,
    pub provider: Option<AccountId>,
    pub template: Option<String>,
    /// What `groups` divides by: `channel` unless given.
    #[param(inline)]
    pub by: Option<Dimension>,
    /// Whose days the series has, for a range of over three days. UTC by default.
    pub time_zone: Option<String>,
    #[param(inline)]
    pub format: Option<Format>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Metrics {
    /// The range, widened to whole minutes, hours or days.
    pub since: Time,
    pub until: Time,
    pub totals: Summary,
    pub series: Vec<Period>,
    pub by: Dimension,
    /// The largest first.
    pub groups: Vec<Group>,
    /// Just now, whatever the range.
    pub backlog: Vec<Backlog>,
    pub refused_callbacks: i64,
    /// For the whole environment.
    pub month: Month,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Period {
    pub since: Time,
    pub length: Span,
    #[serde(flatten)]
    pub figures: Summary,
}

#[derive(Debug, Serialize, ToSchema)]
#[schema(as = MetricsGroup)]
pub struct Group {
    /// As a filter takes it. Null for inline content, or for deliveries that no account has had.
    pub key: Option<String>,
    #[serde(flatten)]
    pub figures: Summary,
}

/// The present UTC month.
#[derive(Debug, Serialize, ToSchema)]
pub struct Month {
    pub spent: Money,
    /// If it goes on as it has so far.
    pub forecast: Money,
    pub budget: Option<Money>,
}

impl Dimension {
    pub const ALL: &[Self] = <Self as strum::VariantArray>::VARIANTS;

    fn key(self, setup: &Setup, stream: Stream) -> Option<String> {
        match self {
            Self::Channel => Some(stream.channel.to_string()),
            Self::Category => Some(setup.category_key(stream.category)),
            Self::Priority => Some(stream.priority.to_string()),
            Self::Provider => stream.account.map(|account| account.to_string()),
            Self::Template => setup.template_key(stream.template),
        }
    }
}

/// Where each period of the series starts, and then where the last one ends.
fn edges(grain: Grain, since: Time, until: Time, zone: &TimeZone) -> Vec<Time> {
    let period = |at: Time| match grain.length {
        DAY => local_day(at, zone),
        length => (at.floor(length), at.floor(length) + length),
    };
    let next = |&at: &Time| (at < until).then(|| period(at).1);
    let mut edges: Vec<_> = std::iter::successors(Some(period(since).0), next).collect();
    let (first, last) = (edges[0], edges[edges.len() - 1]);
    if grain.length == HOUR && last.since(first) > 3 * DAY {
        edges.retain(|&at| at == first || at == last || at == local_day(at, zone).0);
    }
    edges
}

impl Service {
    pub async fn metrics(&self, caller: &Caller, query: &MetricsQuery) -> Result<Metrics> {
        let (scope, setup, now) =
            (caller.allowed_to(Permission::Log)?, &*caller.setup, Time::now());
        let until = query.until.unwrap_or(now).min(now + DAY);
        let since = query.since.unwrap_or(until - DAY);
        if since >= until || until.since(since) > LONGEST_RANGE {
            return Err(Invalid::new(
                "since",
                "Use a time before the range's end, by up to a year.",
            )
            .into());
        }
        let zone = zone_named("time_zone", query.time_zone.as_deref().unwrap_or("UTC"))?;
        let (grain, by) = (Grain::of(since, until, now), query.by.unwrap_or_default());
        // Another zone's days are made of hours, which are not kept for ever.
        let zone = if GRAINS[1].has(since - DAY, now) { zone } else { TimeZone::UTC };
        let edges = edges(grain, since, until, &zone);
        let (since, until) = (edges[0], edges[edges.len() - 1]);
        let filter = figures::Filter {
            channel: query.channel,
            priority: query.priority,
            category: query.category.as_deref().map(|key| setup.category_id(key)),
            template: query.template.as_deref().map(|key| setup.template_id(key)),
            account: query.provider,
        };

        let mut periods: Vec<Sum> = edges[1..].iter().map(|_| Sum::default()).collect();
        let (mut streams, mut totals) =
            (HashMap::<_, domain::figures::Figures>::new(), Sum::default());
        let has_receipts = |stream: Stream| {
            stream
                .account
                .and_then(|id| setup.outlet_of(id))
                .is_some_and(|outlet| outlet.has(|it| it.has_callbacks))
        };
        let db = &mut *self.db.connection().await?;
        let ranges = match local_days::kept(db, scope, &zone).await? {
            _ if grain.length != DAY => vec![(grain.into(), since, until)],
            Some((days, from)) => {
                vec![(GRAINS[1].into(), since, until.min(from)), (days, since.max(from), until)]
            }
            None => vec![(GRAINS[1].into(), since, until)],
        };
        for range in ranges.into_iter().filter(|(_, since, until)| since < until) {
            figures::read(db, scope, range, filter, |cell, figures| {
                let period = &mut periods[edges.partition_point(|edge| *edge <= cell.at) - 1];
                period.add(&figures, cell.stream.channel, has_receipts(cell.stream));
                streams.entry(cell.stream).or_default().add(&figures);
            })
            .await?;
        }
        let mut groups = BTreeMap::<_, Sum>::new();
        for (stream, figures) in streams {
            for sum in [&mut totals, groups.entry(by.key(setup, stream)).or_default()] {
                sum.add(&figures, stream.channel, has_receipts(stream));
            }
        }
        let mut groups: Vec<_> =
            groups.into_iter().map(|(key, sum)| Group { key, figures: sum.summary() }).collect();
        groups.retain(|group| group.figures.accepted != 0 || group.figures.cost.0 != 0);
        groups.sort_by_key(|group| -group.figures.accepted);

        let (mut backlog, usages) = backlog::read(db, &self.lanes, setup, now).await?;
        backlog.retain(|backlog| query.channel.is_none_or(|channel| channel == backlog.channel));
        let failures = ledger::accounts::failures(db, scope, since, until).await?.into_iter();
        let failures =
            failures.filter(|failures| query.provider.is_none_or(|id| id == failures.account));
        let (spent, (start, end)) =
            (usages.iter().map(|usage| usage.cost_this_month.0).sum(), now.month());
        // The first hours of a month say little about the rest of it.
        let forecast = spent as f64 * end.since(start).div_duration_f64(now.since(start).max(DAY));
        let period = |(edge, sum): (&[Time], &Sum)| Period {
            since: edge[0],
            length: Span(edge[1].since(edge[0])),
            figures: sum.summary(),
        };
        Ok(Metrics {
            since,
            until,
            totals: totals.summary(),
            series: edges.windows(2).zip(&periods).map(period).collect(),
            by,
            groups,
            backlog,
            refused_callbacks: failures.map(|failures| failures.count).sum(),
            month: Month {
                spent: Money(spent),
                forecast: Money(forecast as i64),
                budget: setup.budget().map(|budget| budget.limit),
            },
        })
    }
}

impl Metrics {
    /// A row for the total, for each group and for each period.
    pub fn to_csv(&self) -> Download {
        let total = [("total".to_owned(), String::new(), &self.totals)];
        let groups = self
            .groups
            .iter()
            .map(|g| (self.by.to_string(), g.key.clone().unwrap_or_default(), &g.figures));
        let periods = self
            .series
            .iter()
            .map(|period| ("period".to_owned(), period.since.to_string(), &period.figures));
        let reasons: BTreeSet<_> = self.totals.suppressed_by.keys().collect();
        let row = |(kind, key, figures): (String, String, &Summary)| {
            let suppressed = reasons
                .iter()
                .map(|reason| figures.suppressed_by.get(reason).unwrap_or(&0).to_string());
            [kind, key]
                .into_iter()
                .chain(figures.cells().into_iter().map(|(_, cell)| cell))
                .chain(suppressed)
                .collect()
        };
        let names = self.totals.cells().into_iter().map(|(name, _)| name);
        let names = names.chain(reasons.iter().map(|reason| format!("suppressed_{reason}")));
        let header = ["row".to_owned(), "key".to_owned()].into_iter().chain(names).collect();
        let rows = total.into_iter().chain(groups).chain(periods).map(row).collect();
        Download::csv("metrics.csv", header, futures::stream::iter([Ok(rows)]))
    }
}
