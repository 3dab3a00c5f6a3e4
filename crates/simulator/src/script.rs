//! What the simulator has been told to do with each call.

use std::{
    collections::{HashMap, VecDeque},
    time::{Duration, Instant},
};

/// What a provider does with a call.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Behaviour {
    Accept,
    /// Takes the message at once, and says so after a while.
    Slow(Duration),
    /// Takes the message and never answers.
    Hang,
    /// Takes the message and closes the connection.
    HangUp,
    Throttle,
    /// A passing fault of its own.
    Fail,
    RejectMessage,
    /// SES, SendGrid and Resend accept the call all the same, and deliver nothing.
    RejectAddress,
    /// Answers as if the credentials were wrong.
    RefuseAccount,
    /// Answers as if the sender were not verified.
    RefuseSender,
    /// The number has replied STOP. For all but Twilio, the message is just refused.
    Stopped,
    /// An SMTP connection is never greeted. Any other call is neither taken nor answered.
    StallGreeting,
}

impl Behaviour {
    pub(crate) fn takes_the_message(self) -> bool {
        matches!(self, Self::Accept | Self::Slow(_) | Self::Hang | Self::HangUp)
    }

    pub(crate) async fn delay(self) {
        match self {
            Self::Slow(delay) => tokio::time::sleep(delay).await,
            Self::Hang | Self::StallGreeting => std::future::pending().await,
            _ => {}
        }
    }
}

#[derive(Default)]
pub struct Script {
    pub by_address: HashMap<String, VecDeque<Behaviour>>,
    pub next: VecDeque<Behaviour>,
    pub otherwise: Option<Behaviour>,
    pub per_second: Option<usize>,
    /// The calls of the last second that were within the limit.
    arrivals: VecDeque<Instant>,
    pub calls: usize,
    pub throttled: usize,
}

impl Script {
    pub fn behaviour_for(&mut self, address: &str, at: Instant) -> Behaviour {
        self.calls += 1;
        if let Some(most) = self.per_second {
            let has_passed = |first: &mut Instant| at - *first >= Duration::from_secs(1);
            while self.arrivals.pop_front_if(has_passed).is_some() {}
            if self.arrivals.len() >= most {
                self.throttled += 1;
                return Behaviour::Throttle;
            }
            self.arrivals.push_back(at);
        }
        let own = self.by_address.get_mut(address).and_then(VecDeque::pop_front);
        own.or_else(|| self.next.pop_front()).or(self.otherwise).unwrap_or(Behaviour::Accept)
    }

    pub fn stalls_a_greeting(&mut self) -> bool {
        let stalls =
            self.next.front().or(self.otherwise.as_ref()) == Some(&Behaviour::StallGreeting);
        if stalls {
            self.next.pop_front();
        }
        stalls
    }
}

#[cfg(test)]
mod tests {
    use super::{Behaviour::*, *};

    #[test]
    fn the_limit_holds_over_any_second() {
        let (mut script, start) =
            (Script { per_second: Some(2), ..Script::default() }, Instant::now());
        let answers = [0, 900, 950, 1000, 1100, 1900]
            .map(|millis| script.behaviour_for("a", start + Duration::from_millis(millis)));
        assert_eq!(answers, [Accept, Accept, Throttle, Accept, Throttle, Accept]);
        assert_eq!(script.throttled, 2);
    }

    #[test]
    fn an_addresss_own_script_comes_first() {
        let mut script = Script { next: [Fail].into(), otherwise: Some(Hang), ..Script::default() };
        script.by_address.insert("a".into(), [HangUp].into());
        let answers = ["a", "b", "a"].map(|to| script.behaviour_for(to, Instant::now()));
        assert_eq!(answers, [HangUp, Fail, Hang]);
    }
}
