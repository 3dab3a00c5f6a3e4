//! Channels that are tried in turn until one reaches the person. The API calls this a `route`.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Channel, Invalid, Reason, Span, Status, Time,
    time::{DAY, MINUTE},
};

const LONGEST_WAIT: Duration = DAY.saturating_mul(7);

words! {
    /// What ends a route.
    #[derive(Default)]
    Until as "text" {
        #[default]
        HandedOff,
        /// A message in the inbox counts as delivered.
        Delivered,
        /// Opened, read or clicked.
        Read,
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = ChannelRoute)]
pub struct Cascade {
    pub order: Vec<Channel>,
    /// From the start of one channel's turn to the next's. 10 minutes by default.
    #[serde(default = "usual_wait")]
    pub wait: Span,
    #[serde(default)]
    pub until: Until,
    /// Someone who has their inbox open is told there alone.
    #[serde(default)]
    pub in_app_when_online: bool,
}

pub fn usual_wait() -> Span {
    Span(10 * MINUTE)
}

/// One channel's delivery, as it stands.
#[derive(Debug, Clone, Copy)]
pub struct Step {
    pub channel: Channel,
    pub status: Status,
    pub reason: Option<Reason>,
    pub turn_at: Option<Time>,
    pub is_read: bool,
    /// Whether any account takes its channel.
    pub is_served: bool,
    /// Someone has asked for it by hand, which its route must not undo.
    pub is_retried: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Move {
    /// Gives this step its turn.
    Start(usize, Option<Reason>),
    /// These steps still wait, and are not needed because of that one.
    Stop {
        steps: Vec<usize>,
        because_of: usize,
        reason: Reason,
    },
    LookAgain(Time),
    Nothing,
}

impl Step {
    fn stands_by(&self) -> bool {
        self.status == Status::Queued && self.turn_at.is_none()
    }

    fn is_handed_off(&self) -> bool {
        matches!(self.status, Status::HandedOff | Status::Delivered)
    }

    fn has_failed(&self) -> bool {
        match self.status {
            Status::Queued => !self.is_served || self.reason == Some(Reason::NoProvider),
            // The provider may have it, so the next channel could be the second to arrive.
            Status::Unknown | Status::InFlight => false,
            _ => !self.is_handed_off(),
        }
    }
}

impl Cascade {
    /// `covered` are the channels that the content has.
    pub fn validate(&self, covered: &[Channel]) -> Result<(), Invalid> {
        if self.order.is_empty() {
            return Err(Invalid::new("order", "Name the channels in the order to try them."));
        }
        for (index, channel) in self.order.iter().enumerate() {
            let refuse = |detail| Err(Invalid::new(format!("order[{index}]"), detail));
            if !covered.contains(channel) {
                return refuse(format!(
                    "There is no {channel} content. Add it, or drop the channel."
                ));
            } else if self.order[..index].contains(channel) {
                return refuse("Name each channel once.".to_owned());
            }
        }
        if self.in_app_when_online && !self.order.contains(&Channel::InApp) {
            return Err(Invalid::new("in_app_when_online", "This needs in_app in the order."));
        }
        if self.wait.0 > LONGEST_WAIT {
            return Err(Invalid::new("wait", "Use up to 7d."));
        }
        Ok(())
    }

    /// Whether the first step can go without a look at who is online.
    pub fn starts_at_once(&self) -> bool {
        !self.in_app_when_online || self.order[0] == Channel::InApp
    }

    /// It depends only on how things stand, so it may be asked at any time and any number of times.
    pub fn next(&self, steps: &[Step], is_online: bool, now: Time) -> Move {
        let find = |test: &dyn Fn(&Step) -> bool| steps.iter().position(test);
        let started = steps.iter().filter(|step| step.turn_at.is_some());
        let is_online = is_online && self.in_app_when_online;
        let reached = find(&|step| match self.until {
            _ if step.is_read => true,
            Until::HandedOff => step.is_handed_off(),
            Until::Delivered => {
                step.status == Status::Delivered
                    || (step.channel == Channel::InApp && step.is_handed_off())
            }
            Until::Read => false,
        });
        let in_the_app = find(&|step| step.channel == Channel::InApp && step.is_handed_off());
        let in_the_app = in_the_app.filter(|_| is_online && started.clone().count() == 1);
        let end = in_the_app
            .map(|step| (step, Reason::Online))
            .or(reached.map(|step| (step, Reason::ReachedElsewhere)));
        if let Some((because_of, reason)) = end {
            let waits = |&index: &usize| {
                index != because_of
                    && steps[index].status == Status::Queued
                    && !steps[index].is_retried
            };
            return Move::Stop {
                steps: (0..steps.len()).filter(waits).collect(),
                because_of,
                reason,
            };
        }

        let Some(next) = find(&Step::stands_by) else { return Move::Nothing };
        // Even with no wait, the inbox gets its moment to reach someone who is looking at it.
        let is_on_its_way = |step: &Step| {
            step.channel == Channel::InApp
                && step.turn_at.is_some()
                && step.status <= Status::InFlight
                && step.reason != Some(Reason::QuietHours)
        };
        if is_online && steps.iter().any(is_on_its_way) {
            return Move::Nothing;
        }
        // Only the latest turn is waited for, unless that came to nothing and an earlier one's wait is not over.
        let hopeful =
            started.clone().filter(|step| !step.has_failed()).filter_map(|step| step.turn_at).max();
        let latest = started.max_by_key(|step| step.turn_at);
        match (hopeful.map(|turn_at| turn_at + self.wait.0), latest) {
            (_, None) => {
                match find(&|step| is_online && step.channel == Channel::InApp && step.stands_by())
                {
                    Some(in_app) => Move::Start(in_app, Some(Reason::Online)),
                    None => Move::Start(next, None),
                }
            }
            (Some(end), _) if end > now => Move::LookAgain(end),
            (_, Some(latest)) if latest.has_failed() => {
                Move::Start(next, Some(Reason::EarlierChannelFailed))
            }
            _ => Move::Start(next, Some(Reason::WaitEnded)),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, sample, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(9), cases: 1000, ..Default::default() })]

        #[test]
        fn each_channel_goes_at_once_after_a_failure_after_the_wait_otherwise_and_never_once_one_has_reached(
            until in sample::select(Until::ALL),
            endings in vec((sample::select(&Status::ALL[2..]), any::<bool>()), 3),
        ) {
            let order = vec![Channel::Push, Channel::Sms, Channel::Email];
            let waiting = |&channel| Step {
                channel, status: Status::Queued, reason: None, turn_at: None, is_read: false, is_served: true, is_retried: false,
            };
            let mut steps: Vec<_> = order.iter().map(waiting).collect();
            let cascade = Cascade { order, wait: usual_wait(), until, in_app_when_online: false };
            let (mut now, mut expected) = (Time::EPOCH, Some(Time::EPOCH));
            loop {
                match cascade.next(&steps, true, now) {
                    Move::LookAgain(at) => now = at,
                    Move::Start(index, _) => {
                        prop_assert_eq!((Some(now), Some(index)), (expected, steps.iter().position(Step::stands_by)));
                        let (status, has_gone) = (endings[index].0, endings[index].0 <= Status::Delivered);
                        let is_read = has_gone && endings[index].1;
                        steps[index] = Step { status, is_read, turn_at: Some(now), ..steps[index] };
                        let ends = is_read || (has_gone && until == Until::HandedOff) || (status, until) == (Status::Delivered, Until::Delivered);
                        let wait = if has_gone || status == Status::Unknown { cascade.wait.0 } else { Duration::ZERO };
                        expected = (!ends).then_some(now + wait);
                    }
                    Move::Stop { steps: stopped, .. } => {
                        prop_assert!(expected.is_none() && stopped.len() == steps.iter().filter(|step| step.stands_by()).count());
                        break;
                    }
                    Move::Nothing => {
                        prop_assert!(!steps.iter().any(Step::stands_by));
                        break;
                    }
                }
            }
        }
    }
}
