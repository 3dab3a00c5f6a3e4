//! How many calls one account has under way in this process.
//!
//! A provider that hangs fills its own slots and nothing else: its lanes are then passed over
//! until a slot comes free.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU32, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use domain::{Lane, Priority, Time, input::MEGABYTE};
use lanes::Lanes;
use parking_lot::Mutex;

/// The messages that an account has in flight take about this much memory at most, because a
/// heavy message takes several slots.
const BYTES_IN_FLIGHT: usize = 16 * MEGABYTE;
/// How often a lane without slots is looked at anyway, in case another worker has some.
pub const LOOK_AGAIN: Duration = Duration::from_millis(250);

const MOST_SLOTS: u32 = 4096;
const AS_LONG_AS_CLAIMS: Duration = Duration::from_millis(100);
/// Bulk work leaves one slot in this many free, so that more urgent work need not wait for one.
const SPARED: u32 = 16;
const QUICK: Duration = Duration::from_millis(15);

pub struct Slots {
    least: u32,
    limit: AtomicU32,
    overlaps: AtomicBool,
    lanes: Lanes,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    used: u32,
    /// By priority: until when it has first call on slots that come free.
    wanted_until: [Option<Instant>; 3],
    /// By priority: a lane to mark when one does.
    parked: [Option<(Lane, Time)>; 3],
}

/// Slots in hand, given back on drop.
pub struct Held {
    slots: Arc<Slots>,
    count: u32,
}

impl State {
    fn is_outranked(&self, index: usize) -> bool {
        self.wanted_until[..index].iter().flatten().any(|until| *until > Instant::now())
    }
}

impl Slots {
    pub fn new(limit: u32, lanes: Lanes) -> Arc<Self> {
        let (overlaps, state) = Default::default();
        Arc::new(Self { least: limit, limit: limit.into(), overlaps, lanes, state })
    }

    fn limit(&self) -> u32 {
        self.limit.load(Relaxed)
    }

    fn room(&self, priority: usize, used: u32) -> u32 {
        let limit = self.limit();
        if priority != Priority::BULK.index() {
            return limit.saturating_sub(used);
        }
        let room = (limit - limit / SPARED).saturating_sub(used);
        // A claim costs as much as dozens of calls, so bulk work lets slots gather while they come free quickly.
        if self.overlaps.load(Relaxed) && room < self.least { 0 } else { room }
    }

    /// Grows to as many calls as fill a quota at this latency, and half again for its swings.
    pub fn fit(&self, per_second: i32, latency: Duration) {
        let needed = (f64::from(per_second) * latency.as_secs_f64() * 1.5) as u32;
        self.limit.store(needed.min(MOST_SLOTS).max(self.least), Relaxed);
    }

    /// A few connections to a very quick server would stand idle between claims, so calls queue for
    /// them while that is over in moments.
    pub fn keep_fed(&self, latency: Duration) {
        self.limit.store(if latency < QUICK { self.least * 6 } else { self.least }, Relaxed);
    }

    /// Without a quota, a quick provider would finish one claim's calls before the next claim is through.
    pub fn overlap_claims(&self, latency: Duration) {
        let is_quick = latency < AS_LONG_AS_CLAIMS;
        self.overlaps.store(is_quick, Relaxed);
        self.limit.store(if is_quick { self.least * 3 } else { self.least }, Relaxed);
    }

    /// Takes up to `most`. With none to give, it marks the lane again once there are.
    pub fn take(self: &Arc<Self>, lane: Lane, since: Time, most: u32) -> Option<Held> {
        let index = lane.queue.priority.index();
        let mut state = self.state.lock();
        let count =
            if state.is_outranked(index) { 0 } else { most.min(self.room(index, state.used)) };
        if count == 0 {
            state.wanted_until[index] = Some(Instant::now() + 2 * LOOK_AGAIN);
            state.parked[index] = Some((lane, since));
            return None;
        }
        state.used += count;
        Some(Held { slots: self.clone(), count })
    }

    /// Says, after its turn, whether a priority has work that only lacked slots.
    pub fn set_wanted(&self, priority: Priority, wanted: bool) {
        let until = wanted.then(|| Instant::now() + 2 * LOOK_AGAIN);
        self.state.lock().wanted_until[priority.index()] = until;
    }

    pub fn needed_for(&self, weight: i32) -> u32 {
        1 + (weight.unsigned_abs() as usize * self.limit() as usize / BYTES_IN_FLIGHT) as u32
    }
}

impl Held {
    pub fn count(&self) -> u32 {
        self.count
    }

    /// Moves out `count` slots, or as many as there are.
    pub fn split(&mut self, count: u32) -> Self {
        let count = count.min(self.count);
        self.count -= count;
        Self { slots: self.slots.clone(), count }
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        let mut state = self.slots.state.lock();
        state.used -= self.count;
        if let Some(index) = state.parked.iter().position(Option::is_some)
            && self.slots.room(index, state.used) > 0
            && !state.is_outranked(index)
            && let Some((lane, since)) = state.parked[index].take()
        {
            self.slots.lanes.mark(lane, since);
        }
    }
}
