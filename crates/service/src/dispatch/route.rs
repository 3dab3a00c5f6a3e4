//! Where a delivery may go next: its address or devices, and the accounts for each, best first.

use std::{cell::LazyCell, sync::Arc};

use domain::{
    Category, Channel, Money, Time,
    address::Region,
    course::{Course, Tried},
    routing::Strategy,
};
use ledger::{devices::Device, recipients::Recipient};

use crate::directory::{Outlet, Setup};

#[derive(Clone, Copy)]
pub struct Choice<'a> {
    pub outlet: &'a Arc<Outlet>,
    /// Of one message or segment.
    pub price: Money,
}

/// An address, or for push one device, that is still to be reached.
pub struct Target<'a> {
    pub device: Option<&'a Device>,
    pub course: Course,
    pub choices: Vec<Choice<'a>>,
}

impl Setup {
    /// `phone` matters only for SMS.
    pub fn choices(
        &self,
        (channel, category): (Channel, &Category),
        phone: Option<&str>,
        device: Option<&Device>,
        course: Course,
    ) -> Vec<Choice<'_>> {
        let strategy = self.settings.routing.get(&channel).copied().unwrap_or(Strategy::Order);
        let country = LazyCell::new(|| Region::of_number(phone?));
        let ranked = self.outlets(channel).filter_map(|outlet| {
            let (route, tariff, account) = (&outlet.route, &outlet.tariff, outlet.account_id());
            let minds_country = !route.countries.is_empty() || !tariff.by_country.is_empty();
            let country = if minds_country { *country } else { None };
            let price = tariff.to(country);
            let rank = route.rank(strategy, (&category.key, country), price, fastrand::f64())?;
            let may = outlet.reaches(device.map(|device| device.platform))
                && (course.only.is_none() || course.only == account);
            let is_avoided = course.avoid.is_some() && course.avoid == account;
            may.then_some(((is_avoided, rank), Choice { outlet, price }))
        });
        let mut ranked: Vec<_> = ranked.collect();
        ranked.sort_by_key(|(rank, _)| *rank);
        ranked.into_iter().map(|(_, choice)| choice).collect()
    }

    /// What one message or segment to them would cost, on all their devices. None if no account takes it.
    pub fn prices(
        &self,
        what: (Channel, &Category),
        person: &Recipient,
        devices: &[Device],
        at: Time,
    ) -> Option<Money> {
        let targets = self.targets(what, person.profile.phone.as_deref(), devices, &[], at);
        let prices = targets.iter().filter_map(|target| Some(target.choices.first()?.price.0));
        prices.reduce(|sum, price| sum + price).map(Money)
    }

    /// Those that have spent the fewest attempts come first. None are left once all is tried.
    pub fn targets<'a>(
        &'a self,
        what: (Channel, &Category),
        phone: Option<&str>,
        devices: &'a [Device],
        tried: &[Tried],
        now: Time,
    ) -> Vec<Target<'a>> {
        let target = |device: Option<&'a Device>| {
            let own = tried.iter().filter(|tried| device.is_none_or(|d| d.token == tried.address));
            let course = Course::after(own, now);
            let choices = self.choices(what, phone, device, course);
            let is_stranded = course.only.is_some() && choices.is_empty();
            (!course.is_over && !is_stranded).then_some(Target { device, course, choices })
        };
        if what.0 != Channel::Push {
            return target(None).into_iter().collect();
        }
        let mut targets: Vec<_> = devices.iter().map(Some).filter_map(target).collect();
        // A device that no account reaches is waited for only by someone who has no other.
        let is_served = |target: &Target<'_>| !target.choices.is_empty();
        if !tried.is_empty() || targets.iter().any(is_served) {
            targets.retain(is_served);
        }
        targets.sort_by_key(|target| target.course.spent);
        // The sandbox shows a push once.
        if targets.iter().flat_map(|target| &target.choices).any(|c| c.outlet.account.is_none()) {
            targets.truncate(1);
        }
        targets
    }
}
