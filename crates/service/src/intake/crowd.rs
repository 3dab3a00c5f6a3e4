//! Turning requests away while more come than can be stored, from whoever has the most waiting.
//!
//! A burst is absorbed: nothing is refused until every request has been slow for a while.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use domain::EnvironmentId;
use parking_lot::Mutex;

use crate::{Error, Result};

const SLOW: Duration = Duration::from_millis(100);
/// How long slowness must last to count, and how long refusals must cease to end it.
const SPELL: Duration = Duration::from_secs(1);
/// Shared equally by the environments that have requests waiting.
const SEATS: usize = 256;
const LEAST_SHARE: usize = 16;

#[derive(Default)]
pub struct Crowd(Mutex<State>);

#[derive(Default)]
struct State {
    seated: HashMap<EnvironmentId, usize>,
    slow_since: Option<Instant>,
    sheds_until: Option<Instant>,
}

/// Held while a request is being stored.
pub struct Seat<'a> {
    crowd: &'a Crowd,
    environment: EnvironmentId,
    taken_at: Instant,
}

impl State {
    fn enter(&mut self, environment: EnvironmentId, is_urgent: bool, now: Instant) -> bool {
        let share = (SEATS / self.seated.len().max(1)).max(LEAST_SHARE);
        let seated = self.seated.entry(environment).or_default();
        // Its own flood must not lock out a tenant's login codes.
        if self.sheds_until > Some(now) && *seated >= if is_urgent { share + SEATS } else { share }
        {
            self.sheds_until = Some(now + SPELL);
            return false;
        }
        *seated += 1;
        true
    }

    fn leave(&mut self, environment: EnvironmentId, waited: Duration, now: Instant) {
        match self.seated.get_mut(&environment) {
            Some(seated @ 2..) => *seated -= 1,
            _ => _ = self.seated.remove(&environment),
        }
        if waited < SLOW || self.seated.is_empty() {
            self.slow_since = None;
        } else if *self.slow_since.get_or_insert(now) + SPELL <= now {
            self.sheds_until = Some(now + SPELL);
        }
    }
}

impl Crowd {
    pub fn seat(&self, environment: EnvironmentId, is_urgent: bool) -> Result<Seat<'_>> {
        let taken_at = Instant::now();
        if self.0.lock().enter(environment, is_urgent, taken_at) {
            return Ok(Seat { crowd: self, environment, taken_at });
        }
        Err(Error::OverLimit {
            code: "overloaded",
            detail:
                "More is coming than can be stored. Wait, then repeat this, with fewer at once."
                    .to_owned(),
            retry_after: SPELL,
        })
    }
}

impl Drop for Seat<'_> {
    fn drop(&mut self) {
        let now = Instant::now();
        self.crowd.0.lock().leave(self.environment, now - self.taken_at, now);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_lasting_overload_refuses_and_only_the_flood() {
        let (mut state, start) = (State::default(), Instant::now());
        let (flood, other) = (EnvironmentId(1), EnvironmentId(2));
        assert!((0..SEATS + 2).all(|_| state.enter(flood, false, start)));
        state.leave(flood, SLOW, start);
        assert!(state.enter(flood, false, start), "one slow request is no overload");

        let later = start + SPELL;
        state.leave(flood, SLOW, later);
        let tries = [(flood, false), (flood, true), (other, false)];
        assert_eq!(
            tries.map(|(whose, urgent)| state.enter(whose, urgent, later)),
            [false, true, true]
        );
        assert!(state.enter(flood, false, later + SPELL), "it ends when refusals do");
    }
}
