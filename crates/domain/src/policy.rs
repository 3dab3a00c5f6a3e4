//! Whether a delivery may go now. This is the one place that permits an attempt.
//!
//! The facts must be read after the recipient's row is locked, in a statement of their own.

use jiff::tz::TimeZone;

use crate::{
    Category, Channel, Class, NotificationId, Priority, Reason, Time,
    address::Region,
    caps::{Caps, Tally},
    consent::Preferences,
    recipient::Profile,
    send::DEFAULT_LIFETIME,
    suppression::Block,
};

/// What a tenant has set for all its recipients.
#[derive(Debug, Clone)]
pub struct Rules {
    pub caps: Caps,
    /// For those who have none of their own.
    pub zone: TimeZone,
    /// None allows every country.
    pub sms_countries: Option<Vec<Region>>,
}

pub struct Facts<'a> {
    pub now: Time,
    pub rules: &'a Rules,
    /// What the caps count it as.
    pub notification: NotificationId,
    pub category: &'a Category,
    /// It is only for those who have not left any of these.
    pub topics: &'a [String],
    pub channel: Channel,
    pub priority: Priority,
    pub due_at: Time,
    pub expires_at: Time,
    /// Whether the request or its category set the expiry.
    pub has_deadline: bool,
    /// Whether it has been authorized before.
    pub is_repeat: bool,
    pub address: Option<&'a str>,
    pub profile: &'a Profile,
    pub preferences: &'a Preferences,
    /// Those on the address, and on the recipient's id.
    pub blocks: &'a [Block],
}

#[derive(Debug, PartialEq, Eq)]
pub enum Decision {
    Go {
        address: String,
        expires_at: Time,
    },
    /// For quiet hours to end.
    Wait {
        until: Time,
        expires_at: Time,
    },
    Suppress(Reason),
    Expire,
}

/// Adds to `tally` what it lets go.
pub fn decide(facts: &Facts<'_>, tally: &mut Tally) -> Decision {
    let Facts { now, category, .. } = *facts;
    let Some(address) = facts.address else {
        return Decision::Suppress(Reason::NoAddress);
    };
    if let Some(reason) = objection(facts) {
        return Decision::Suppress(reason);
    }
    if let (Channel::Sms, Some(allowed)) = (facts.channel, &facts.rules.sms_countries)
        && !Region::of_number(address).is_some_and(|country| allowed.contains(&country))
    {
        return Decision::Suppress(Reason::CountryNotAllowed);
    }

    let is_urgent = facts.priority == Priority::URGENT;
    let zone = || facts.profile.zone(&facts.rules.zone);
    let hours = facts.preferences.quiet_hours.get(&facts.channel);
    let hours = hours.filter(|_| !is_urgent || category.respect_quiet_hours).map(|h| (h, zone()));
    let opening =
        |from| hours.as_ref().map_or(from, |(hours, zone)| hours.next_opening(from, zone));
    let mut expires_at = facts.expires_at;
    // Without a deadline, its day starts when it is first eligible.
    if !facts.has_deadline && !facts.is_repeat {
        let eligible_at = opening(facts.due_at);
        if eligible_at > facts.due_at {
            expires_at = expires_at.max(eligible_at + DEFAULT_LIFETIME);
        }
    }
    if expires_at <= now {
        return Decision::Expire;
    }
    let until = opening(now);
    if until > now {
        return Decision::Wait { until, expires_at };
    }

    let promotional = category.class == Class::Promotional;
    if !is_urgent
        && !facts.is_repeat
        && let Err(cap) = tally.admit(facts.rules.caps, facts.notification, promotional, now, zone)
    {
        return Decision::Suppress(cap);
    }
    Decision::Go { address: address.to_owned(), expires_at }
}

/// Why this person must not get it on this channel at any time.
fn objection(facts: &Facts<'_>) -> Option<Reason> {
    let Facts { category, channel, preferences, .. } = *facts;
    let blocks = facts.blocks.iter().filter(|block| block.stops(channel, category));
    if let Some(cause) = blocks.map(|block| block.cause).min() {
        return Some(cause.reason());
    }
    if !category.required {
        let said = preferences.said(&category.key, channel);
        if !preferences.channel_is_on(channel) || said == Some(false) {
            return Some(Reason::OptedOut);
        }
        if !preferences.category_is_on(category, channel) {
            return Some(Reason::NoConsent);
        }
    }
    if facts.topics.iter().any(|topic| preferences.left_topics.contains(topic)) {
        return Some(Reason::LeftTopic);
    }
    let preferred = &facts.profile.preferred_channels;
    let unwelcome = !preferred.is_empty() && !preferred.contains(&channel);
    (unwelcome && facts.priority != Priority::URGENT).then_some(Reason::ChannelNotPreferred)
}

#[cfg(test)]
mod tests {
    use proptest::{option, prelude::*, sample, test_runner::RngSeed};

    use super::*;
    use crate::{
        consent::Change,
        quiet::QuietHours,
        suppression::Cause,
        time::{DAY, HOUR},
    };

    /// Quiet from 22:00 to 07:00 UTC.
    fn sleeper() -> Preferences {
        let night = QuietHours { from: "22:00".parse().unwrap(), to: "07:00".parse().unwrap() };
        Preferences { quiet_hours: [(Channel::Email, night)].into(), ..Preferences::default() }
    }

    fn hour(hour: u32) -> Time {
        Time::EPOCH + hour * HOUR
    }

    fn decide_with(
        adjust: impl for<'a> FnOnce(Facts<'a>) -> Facts<'a>,
        category: &Category,
        preferences: &Preferences,
        blocks: &[Block],
    ) -> Decision {
        let rules = Rules { caps: Caps::default(), zone: TimeZone::UTC, sms_countries: None };
        let profile = Profile::default();
        let facts = adjust(Facts {
            now: hour(12),
            rules: &rules,
            notification: NotificationId::generate(),
            category,
            topics: &[],
            channel: Channel::Email,
            priority: Priority::NORMAL,
            due_at: hour(12),
            expires_at: hour(36),
            has_deadline: false,
            is_repeat: false,
            address: Some("address"),
            profile: &profile,
            preferences,
            blocks,
        });
        decide(&facts, &mut Tally::default())
    }

    #[test]
    fn quiet_hours_move_only_an_expiry_that_nobody_set_and_only_before_it_was_eligible() {
        let news = &Category::starters()[2];
        for (due, has_deadline, expiry) in [(23, false, 55), (23, true, 47), (20, false, 44)] {
            let (now, due_at, expires_at) = (hour(23), hour(due), hour(due) + DAY);
            let decision = decide_with(
                |facts| Facts { now, due_at, expires_at, has_deadline, ..facts },
                news,
                &sleeper(),
                &[],
            );
            assert_eq!(decision, Decision::Wait { until: hour(31), expires_at: hour(expiry) });
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(3), cases: 2000, ..Default::default()
        })]

        #[test]
        fn priority_never_overrides_consent_and_only_a_dead_address_stops_what_is_required(
            priority in sample::select(&Priority::ALL),
            (required, opt_in) in sample::select(&[(false, false), (true, false), (false, true)]),
            channel_on in option::of(any::<bool>()),
            category_on in option::of(any::<bool>()),
            cause in option::of(sample::select(Cause::ALL)),
        ) {
            let category = Category { required, opt_in, ..Category::starters()[1].clone() };
            let mut preferences = Preferences::default();
            for (key, on) in [(None, channel_on), (Some(&*category.key), category_on)] {
                on.into_iter().for_each(|on| preferences.apply(&Change::switch(key, Channel::Email, on)));
            }
            let block = cause.map(|cause| Block { channel: Channel::Email, cause, category: None });

            let decision = decide_with(|facts| Facts { priority, ..facts }, &category, &preferences, block.as_slice());

            let is_dead = matches!(cause, Some(Cause::Stop | Cause::Bounce | Cause::Manual));
            let consents = cause.is_none() && channel_on != Some(false) && category_on.unwrap_or(!opt_in);
            prop_assert_eq!(matches!(decision, Decision::Go { .. }), !is_dead && (required || consents));
        }
    }
}
