//! Making receipts out of what providers write.

use std::time::Duration;

use domain::{Money, Time, receipt::Receipt};
use sha2::{Digest, Sha256};

const LONGEST_KEY: usize = 200;

/// With every string bounded, and free of control characters.
pub fn storable(receipts: impl IntoIterator<Item = Receipt>) -> Vec<Receipt> {
    let is_plain = |text: &str| text.len() <= LONGEST_KEY && !text.contains(char::is_control);
    let tidy = |text: Option<String>| {
        let text = text.filter(|text| !text.trim().is_empty())?;
        Some(if is_plain(&text) && text.trim() == text { text } else { crate::storable(&text) })
    };
    let tidied = receipts.into_iter().map(|receipt| Receipt {
        // Cutting a key could make two events one.
        key: if is_plain(&receipt.key) { receipt.key } else { fingerprint(receipt.key.as_bytes()) },
        provider_ref: tidy(receipt.provider_ref),
        address: tidy(receipt.address),
        detail: tidy(receipt.detail),
        ..receipt
    });
    tidied.collect()
}

/// A key for an event that has no id.
pub fn fingerprint(event: &[u8]) -> String {
    hex::encode(&Sha256::digest(event)[..16])
}

/// Some events give an address with the name that it was sent to.
pub fn bare_email(mailbox: &str) -> String {
    let bracketed = mailbox.trim().strip_suffix('>').and_then(|text| text.rsplit_once('<'));
    bracketed.map_or(mailbox, |(_, email)| email).to_owned()
}

pub fn epoch_seconds(text: &str) -> Option<Time> {
    Some(Time::EPOCH + Duration::from_secs(text.parse().ok()?))
}

/// Providers write a charge with either sign, and with more decimals than are kept.
pub fn price(text: &str) -> Option<Money> {
    let text = text.trim_start_matches('-');
    text.find('.').and_then(|dot| text.get(..dot + 7)).unwrap_or(text).parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_price_is_read_whatever_its_sign_and_decimals() {
        let read = ["-0.00790", "0.03330000", "0.123456789", "2", "", "0.1é"].map(price);
        let expected = [Some(7900), Some(33_300), Some(123_456), Some(2_000_000), None, None];
        assert_eq!(read, expected.map(|millionths| millionths.map(Money)));
    }
}
