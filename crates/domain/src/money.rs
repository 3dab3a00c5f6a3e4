//! Amounts of money, exact to a millionth.

use std::{fmt, str::FromStr};

use rust_decimal::Decimal;

const SCALE: u32 = 6;
const MOST: i64 = 1_000_000_000;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(feature = "sqlx", derive(sqlx::Type), sqlx(transparent))]
pub struct Money(pub i64);

impl Money {
    /// Far above any message's price, and low enough that sums of billions cannot overflow.
    pub const HIGHEST_PRICE: Self = Self(1000 * 10_i64.pow(SCALE));
}

impl From<i64> for Money {
    fn from(millionths: i64) -> Self {
        Self(millionths)
    }
}

impl fmt::Display for Money {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Decimal::new(self.0, SCALE).normalize().fmt(f)
    }
}

impl FromStr for Money {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut amount = Decimal::from_str_exact(text)
            .ok()
            .map(|amount| amount.normalize())
            .filter(|amount| amount.scale() <= SCALE)
            .filter(|amount| (Decimal::ZERO..=Decimal::from(MOST)).contains(amount))
            .ok_or("expected an amount with up to 6 decimals, such as \"0.0083\" or \"250\"")?;
        amount.rescale(SCALE);
        Ok(Self(amount.mantissa() as i64))
    }
}

json_string!(Money, "0.0083");

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amounts_are_exact() {
        assert_eq!("0.0083".parse(), Ok(Money(8300)));
        assert_eq!(Money(8300).to_string(), "0.0083");
        for typed in ["0.0000001", "-1", "1,5", "1000000001", ""] {
            assert!(typed.parse::<Money>().is_err(), "{typed}");
        }
    }
}
