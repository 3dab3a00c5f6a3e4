//! What waits just now, and how it will fare at today's quotas and throttles.

use domain::{
    Channel, Priority, Span, Time,
    quota::{Capacity, Drain},
    time::DAY,
};
use lanes::Lanes;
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
    /// At the quotas of the channel's accounts, or a throttled one's rate: 0 if they have none, and null without an account.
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

/// The calls a second that a channel's accounts take, if any is throttled and none is without a limit.
async fn throttled_rate(lanes: &Lanes, setup: &Setup, channel: Channel) -> Option<i64> {
    let accounts: Vec<_> = setup.outlets(channel).filter_map(|outlet| outlet.account).collect();
    let pulses = lanes.pulses(&accounts).await.ok()?;
    pulses.iter().find_map(|pulse| pulse.sustained)?;
    let rates = setup.outlets(channel).zip(pulses).map(|(outlet, pulse)| {
        let limits = [outlet.quota.per_second.map(i64::from), pulse.sustained.map(i64::from)];
        limits.into_iter().flatten().min()
    });
    rates.sum()
}

/// Of each channel that has any.
pub async fn read(
    db: &mut Connection,
    lanes: &Lanes,
    setup: &Setup,
    now: Time,
) -> Result<(Vec<Backlog>, Vec<Usage>)> {
    let usages = ledger::spending::usage(db, setup.scope, now.floor(DAY)).await?;
    let (fronts, queued) = (
        figures::fronts(db, setup.scope, LOOKED_AT).await?,
        figures::queued(db, setup.scope).await?,
    );
    let mut backlogs = Vec::new();
    for &channel in Channel::ALL {
        let own: Vec<_> = fronts.iter().filter(|front| front.channel == channel).collect();
        if own.is_empty() {
            continue;
        }
        let queued = queued.iter().find(|(of, _)| *of == channel).map_or(0, |(_, count)| *count);
        let throttled = throttled_rate(lanes, setup, channel).await;
        let capacity = setup.capacity(channel, Priority::URGENT, &usages);
        let capacity =
            capacity.map(|it| Capacity { per_second: throttled.or(it.per_second), ..it });
        backlogs.push(foresee(channel, &own, queued, capacity, now));
    }
    Ok((backlogs, usages))
}
