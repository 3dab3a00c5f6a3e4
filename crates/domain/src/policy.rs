//! Whether a delivery may go now. This is the one place that permits an attempt.
//!
//! The facts must be read after the recipient's row is locked, in a statement of their own.

use crate::{
    Channel, Priority, Reason, Time,
    recipient::{Kind, Profile},
};

pub struct Facts<'a> {
    pub now: Time,
    pub channel: Channel,
    pub priority: Priority,
    pub expires_at: Time,
    pub kind: Kind,
    /// The tenant's id for the recipient.
    pub recipient: &'a str,
    pub profile: &'a Profile,
    /// The token of the recipient's newest device.
    pub device: Option<&'a str>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Decision<'a> {
    Go { address: &'a str },
    Suppress(Reason),
    Expire,
}

pub fn decide<'a>(facts: &Facts<'a>) -> Decision<'a> {
    let address = match facts.channel {
        Channel::Email => facts.profile.email.as_deref(),
        Channel::Sms => facts.profile.phone.as_deref(),
        Channel::Push => facts.device,
        Channel::InApp => (facts.kind == Kind::Known).then_some(facts.recipient),
    };
    let Some(address) = address else {
        return Decision::Suppress(Reason::NoAddress);
    };
    let preferred = &facts.profile.preferred_channels;
    let unwelcome = !preferred.is_empty() && !preferred.contains(&facts.channel);
    if unwelcome && facts.priority != Priority::URGENT {
        return Decision::Suppress(Reason::ChannelNotPreferred);
    }
    if facts.expires_at <= facts.now {
        return Decision::Expire;
    }
    Decision::Go { address }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, sample, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(3), ..Default::default() })]

        #[test]
        fn an_email_goes_exactly_when_it_is_reachable_welcome_and_fresh(
            priority in sample::select(&Priority::ALL),
            has_address: bool,
            preferred_channels in sample::subsequence(Channel::ALL, 0..=4),
            expires_at in 0..3i64,
        ) {
            let welcome = priority == Priority::URGENT
                || preferred_channels.is_empty()
                || preferred_channels.contains(&Channel::Email);
            let email = has_address.then(|| "a@b.test".to_owned());
            let profile = Profile { email, preferred_channels, ..Profile::default() };
            let decision = decide(&Facts {
                now: Time::from_micros(1),
                channel: Channel::Email,
                priority,
                expires_at: Time::from_micros(expires_at),
                kind: Kind::Known,
                recipient: "u1",
                profile: &profile,
                device: Some("token"),
            });
            let goes = decision == Decision::Go { address: "a@b.test" };
            prop_assert_eq!(goes, has_address && welcome && expires_at > 1);
        }
    }
}
