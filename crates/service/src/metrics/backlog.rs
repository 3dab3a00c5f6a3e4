//! What waits just now, and how it will fare at today's quotas.

use domain::{
    Channel, Priority, Span, Time,
    quota::{Capacity, Drain},
    time::DAY,
};
use ledger::{
    Connection,
    figures::{self, Front},
    spending::Usage,
};
use serde::Serialize;
use utoipa::ToSchema;

use crate::{Result, directory::Setup};

/// Of a longer lane, the rest are taken to be like the last of these.
const LOOKED_AT: i64 = 5000;

#[derive(Debug, Serialize, ToSchema)]
pub struct Backlog {
    pub channel: Channel,
    /// Those that wait only for a provider.
    pub ready: i64,
    /// Those that wait for a time: `send_at`, quiet hours or a retry.
    pub later: i64,
    /// When the oldest that has not expired became due.
    pub oldest_due_at: Option<Time>,
    /// At the quotas of the channel's accounts: 0 if they have none, and null without an account.
    pub drains_in: Option<Span>,
    pub would_expire: i64,
}

fn foresee(
    channel: Channel,
    lanes: &[&Front],
    queued: i64,
    capacity: Option<Capacity>,
    now: Time,
) -> Backlog {
    let seen: i64 = lanes.iter().map(|lane| lane.seen).sum();
    let long = lanes.iter().rposition(|lane| lane.seen == LOOKED_AT);
    let unseen = long.map_or(0, |_| (queued - seen).max(0));
    let (mut ready, mut would_expire) = (0, 0);
    let mut drain = capacity.map(|capacity| Drain::new(capacity, now));
    for (index, lane) in lanes.iter().enumerate() {
        let goes_on = Some(index) == long && lane.deadlines.len() as i64 == lane.seen;
        let rest = lane.deadlines.last().filter(|_| goes_on).map(|last| (unseen, *last));
        for (count, deadline) in lane.deadlines.iter().map(|deadline| (1, *deadline)).chain(rest) {
            ready += count;
            would_expire +=
                drain.as_mut().map_or(count, |drain| drain.add(count, now, Some(deadline)));
        }
    }
    let seconds = drain.map(|drain| drain.ends_at().since(now).as_secs_f64().ceil() as i32);
    Backlog {
        channel,
        ready,
        later: seen + unseen - ready,
        oldest_due_at: lanes.iter().filter_map(|lane| lane.oldest_due_at).min(),
        drains_in: seconds.map(Span::from_seconds),
        would_expire,
    }
}

/// Of each channel that has any.
pub async fn read(
    db: &mut Connection,
    setup: &Setup,
    now: Time,
) -> Result<(Vec<Backlog>, Vec<Usage>)> {
    let usages = ledger::spending::usage(db, setup.scope, now.floor(DAY)).await?;
    let (fronts, queued) = (
        figures::fronts(db, setup.scope, LOOKED_AT).await?,
        figures::queued(db, setup.scope).await?,
    );
    let backlog = |&channel: &Channel| {
        let lanes: Vec<_> = fronts.iter().filter(|front| front.channel == channel).collect();
        let queued = queued.iter().find(|(of, _)| *of == channel).map_or(0, |(_, count)| *count);
        (!lanes.is_empty()).then(|| {
            foresee(
                channel,
                &lanes,
                queued,
                setup.capacity(channel, Priority::URGENT, &usages),
                now,
            )
        })
    };
    Ok((Channel::ALL.iter().filter_map(backlog).collect(), usages))
}
