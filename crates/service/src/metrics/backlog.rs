//! What waits just now, and how it will fare at today's quotas.

use domain::{Channel, Span, Time, quota::Capacity, time::DAY};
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

fn capacity(setup: &Setup, channel: Channel, usages: &[Usage]) -> Option<Capacity> {
    let used = |account| {
        usages
            .iter()
            .find(|usage| Some(usage.account) == account)
            .map_or(0, |usage| usage.attempts_today)
    };
    let each = setup.outlets(channel).map(|outlet| Capacity {
        per_second: outlet.quota.per_second.map(i64::from),
        daily: outlet
            .quota
            .per_day
            .map(|whole| ((whole - used(outlet.account_id())).max(0).into(), whole.into())),
    });
    each.reduce(|one, other| Capacity {
        per_second: one.per_second.zip(other.per_second).map(|(one, other)| one + other),
        daily: one.daily.zip(other.daily).map(|(one, other)| (one.0 + other.0, one.1 + other.1)),
    })
}

/// Lets `count` more go before `deadline`, and says how many of them it is too late for.
fn go(capacity: Capacity, gone: &mut i64, (count, deadline): (i64, Time), now: Time) -> i64 {
    let (mut fit, mut too_many) = (0, count + 1);
    while too_many - fit > 1 {
        let middle = fit.midpoint(too_many);
        *(if now + capacity.time_for(*gone + middle, now) < deadline {
            &mut fit
        } else {
            &mut too_many
        }) = middle;
    }
    *gone += fit;
    count - fit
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
    let (mut ready, mut gone, mut would_expire) = (0, 0, 0);
    for (index, lane) in lanes.iter().enumerate() {
        let goes_on = Some(index) == long && lane.deadlines.len() as i64 == lane.seen;
        let rest = lane.deadlines.last().filter(|_| goes_on).map(|last| (unseen, *last));
        for part in lane.deadlines.iter().map(|deadline| (1, *deadline)).chain(rest) {
            ready += part.0;
            would_expire += capacity.map_or(part.0, |capacity| go(capacity, &mut gone, part, now));
        }
    }
    let seconds = capacity.map(|capacity| capacity.time_for(gone, now).as_secs_f64().ceil() as i32);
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
        (!lanes.is_empty())
            .then(|| foresee(channel, &lanes, queued, capacity(setup, channel, &usages), now))
    };
    Ok((Channel::ALL.iter().filter_map(backlog).collect(), usages))
}
