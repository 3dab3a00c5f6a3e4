//! What each of a lane's accounts can take in this round, and which of them gets a delivery.

use std::{sync::Arc, time::Duration};

use domain::{Money, Priority, Reason, Time};
use lanes::{Grant, State};

use super::{
    route::{Choice, Target},
    slots::Held,
};
use crate::directory::Outlet;

/// How long a delivery waits for the account that it prefers, if that is only busy.
const PATIENCE: Duration = Duration::from_secs(1);

pub struct Way {
    pub outlet: Arc<Outlet>,
    pub slots: Option<Held>,
    pub grant: Grant,
    /// The most that it may authorize: its grant, or less if the day's quota has less left.
    pub permits: u32,
    pub used: u32,
    /// Why it takes nothing for the rest of the day or the month, and until when.
    pub spent: Option<(Reason, Time)>,
}

impl Way {
    pub fn is_open(&self) -> bool {
        self.used < self.permits && self.slots.as_ref().is_some_and(|slots| slots.count() > 0)
    }

    /// Whether its work should go to another account without waiting for it.
    fn is_shut(&self) -> bool {
        self.spent.is_some() || self.grant.state != State::Working
    }

    /// How far apart the deliveries that wait for it come back. That is faster than it takes them,
    /// since another account may too, and slow enough that moving them again costs little.
    fn spacing(&self) -> Duration {
        let per_second = match self.outlet.quota.per_second {
            Some(limit) => limit.unsigned_abs().saturating_mul(4).max(20),
            None if self.grant.state == State::Working => 4000,
            None => 500,
        };
        Duration::from_secs(1) / per_second
    }

    /// Why a delivery waits for it, and until when at least.
    fn obstacle(&self, now: Time) -> (Reason, Time) {
        let reason = match self.grant.state {
            State::Working => Reason::Quota,
            State::Throttled => Reason::Throttled,
            State::Broken | State::Probing => Reason::ProviderDown,
        };
        self.spent.unwrap_or((reason, now + self.grant.wait))
    }
}

pub struct Ways {
    pub all: Vec<Way>,
    /// What is left of the month's budget, where that binds this lane.
    pub budget: Option<Money>,
}

pub enum Passage<'a> {
    Through {
        target: &'a Target<'a>,
        way: usize,
        price: Money,
    },
    /// Its preferred account will be free in a moment.
    Soon,
    /// With the way that will be free first. Without one, no account takes it.
    Blocked(Option<usize>),
}

impl Ways {
    fn index_of(&self, choice: &Choice<'_>) -> usize {
        let found = self.all.iter().position(|way| Arc::ptr_eq(&way.outlet, choice.outlet));
        found.expect("a turn has a way for each of its setup's outlets")
    }

    pub fn shut_if_unaffordable(&mut self, now: Time) {
        if self.budget.is_some_and(|left| left.0 <= 0) {
            for way in self.all.iter_mut().filter(|way| !way.outlet.tariff.is_free()) {
                (way.permits, way.spent) = (way.used, Some((Reason::Budget, now.month().1)));
            }
        }
    }

    pub fn find<'a>(&self, targets: &'a [Target<'a>], waited: Duration, now: Time) -> Passage<'a> {
        let (mut passage, mut ways) = (None, Vec::new());
        for target in targets {
            let first = ways.len();
            for choice in &target.choices {
                let index = self.index_of(choice);
                let way = &self.all[index];
                if way.is_open() {
                    let passed_over = ways[first..].iter().map(|&index: &usize| &self.all[index]);
                    passed_over
                        .filter(|way| !way.is_shut())
                        .for_each(|way| way.outlet.gauge.overflow());
                    return Passage::Through { target, way: index, price: choice.price };
                }
                if !way.is_shut() && waited < PATIENCE && !way.outlet.gauge.is_overflowing() {
                    passage = Some(Passage::Soon);
                    break;
                }
                ways.push(index);
            }
        }
        let soonest = || ways.into_iter().min_by_key(|&index| self.all[index].obstacle(now).1);
        passage.unwrap_or_else(|| Passage::Blocked(soonest()))
    }

    /// Takes a permit and slots for a delivery of this weight.
    pub fn pass(&mut self, index: usize, price: Money, weight: i32, now: Time) -> Held {
        let way = &mut self.all[index];
        way.used += 1;
        let slots =
            way.slots.as_mut().expect("it is open").split(way.outlet.slots.needed_for(weight));
        self.budget = self.budget.map(|left| Money(left.0 - price.0));
        self.shut_if_unaffordable(now);
        slots
    }

    /// Why and until when to move a blocked delivery out of the way. None leaves it at the front of
    /// its lane, where it holds nothing up. `line` is its priority, and its environment's revision.
    pub fn hold(&self, index: usize, line: (Priority, i64), now: Time) -> Option<(Reason, Time)> {
        let way = &self.all[index];
        if way.spent.is_some() || !self.all.iter().any(Way::is_open) {
            return way.spent;
        }
        let (reason, until) = way.obstacle(now);
        let earliest = until.max(now + PATIENCE / 4);
        Some((reason, way.outlet.gauge.book(line, earliest, way.spacing())))
    }
}
