//! Which of a channel's accounts a message goes to, and what it costs there.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Category, Channel, Invalid, Money, address::Region};

const HEAVIEST: u32 = 1000;

words! {
    /// How a channel chooses among its accounts.
    Strategy as "text" {
        Order,
        Weight,
        /// The lowest price for the destination.
        Price,
    }
}

/// What an account takes, and its place among the channel's others.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Route {
    /// The lowest goes first; among equals, the oldest.
    pub order: i32,
    /// Its share, when the channel routes by weight. With 0 it only stands in for the others.
    pub weight: u32,
    /// Empty means all.
    pub categories: Vec<String>,
    /// For SMS. Empty means all.
    pub countries: Vec<Region>,
}

impl Default for Route {
    fn default() -> Self {
        Self { order: 0, weight: 1, categories: Vec::new(), countries: Vec::new() }
    }
}

/// Of one message, or of one segment of an SMS.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Tariff {
    pub price: Money,
    pub by_country: BTreeMap<Region, Money>,
}

/// Lower goes first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    is_general: bool,
    by_strategy: i64,
    order: i32,
}

impl Route {
    pub fn validate(&self, channel: Channel, categories: &[Category]) -> Result<(), Invalid> {
        if self.weight > HEAVIEST {
            return Err(Invalid::new("weight", "Use from 0 to 1000."));
        }
        let is_known = |key: &&String| categories.iter().any(|category| category.key == **key);
        if self.categories.len() > categories.len() || !self.categories.iter().all(|k| is_known(&k))
        {
            let keys: Vec<_> = categories.iter().map(|category| &*category.key).collect();
            return Err(Invalid::new("categories", format!("Use any of: {}.", keys.join(", "))));
        }
        if channel != Channel::Sms && !self.countries.is_empty() {
            return Err(Invalid::new("countries", "Only SMS has a destination country."));
        }
        Ok(())
    }

    /// None if it does not take the message. `luck` is drawn afresh for each account, from 0 to 1.
    pub fn rank(
        &self,
        strategy: Strategy,
        (category, country): (&str, Option<Region>),
        price: Money,
        luck: f64,
    ) -> Option<Rank> {
        let Self { categories, countries, .. } = self;
        let takes = (categories.is_empty() || categories.iter().any(|key| key == category))
            && (countries.is_empty() || country.is_some_and(|to| countries.contains(&to)));
        let by_strategy = match strategy {
            Strategy::Order => 0,
            Strategy::Price => price.0,
            Strategy::Weight if self.weight == 0 => i64::MAX,
            // In a race of exponential clocks, each wins in proportion to its rate.
            Strategy::Weight => (-(1.0 - luck).ln() / f64::from(self.weight) * 1e12) as i64,
        };
        let is_general = categories.is_empty() && countries.is_empty();
        takes.then_some(Rank { is_general, by_strategy, order: self.order })
    }
}

impl Tariff {
    pub fn validate(&self, channel: Channel) -> Result<(), Invalid> {
        let too_high = |field| Err(Invalid::new(field, "A message's price is up to 1000."));
        if self.price > Money::HIGHEST_PRICE {
            return too_high("price");
        }
        if self.by_country.values().any(|price| *price > Money::HIGHEST_PRICE) {
            return too_high("prices");
        }
        if channel != Channel::Sms && !self.by_country.is_empty() {
            return Err(Invalid::new("prices", "Only SMS is priced by country. Use price."));
        }
        Ok(())
    }

    pub fn to(&self, country: Option<Region>) -> Money {
        country.and_then(|country| self.by_country.get(&country)).copied().unwrap_or(self.price)
    }

    pub fn is_free(&self) -> bool {
        self.by_country.values().chain([&self.price]).all(|price| price.0 == 0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn weights_share_out_the_messages() {
        let routes = [3, 1, 0].map(|weight| Route { weight, ..Route::default() });
        let mut wins = [0_i32; 3];
        for step in 0..10_000 {
            let luck = [step / 100, step % 100, 0].map(|n| (f64::from(n) + 0.5) / 100.0);
            let rank = |&n: &usize| routes[n].rank(Strategy::Weight, ("", None), Money(0), luck[n]);
            wins[(0..3).min_by_key(rank).unwrap()] += 1;
        }
        assert!((wins[0] - 7500).abs() < 50 && wins[2] == 0, "{wins:?}");
    }
}
