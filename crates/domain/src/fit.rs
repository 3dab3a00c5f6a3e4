//! How much room a message takes on SMS and on push.

use serde::Serialize;
use unicode_segmentation::UnicodeSegmentation;
use utoipa::ToSchema;

use crate::{Message, Money, content::Notice};

/// The default alphabet of 3GPP TS 23.038, apart from its letters and digits.
const GSM_SIGNS: &str = "@£$¥èéùìòÇ\nØø\rÅåΔ_ΦΓΛΩΠΨΣΘΞÆæßÉ !\"#¤%&'()*+,-./:;<=>?¡ÄÖÑÜ§¿äöñüà";
/// These take an escape and a place.
const GSM_EXTENSION: &str = "\u{c}^{}\\[~]|€";
/// Apple and Google both take 4,096 bytes. The rest is for the ids and their own fields.
const PUSH_BYTES: usize = 4096 - 384;

words! {
    Encoding as "text" { Gsm7, Ucs2 }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, ToSchema)]
pub struct SmsSize {
    pub encoding: Encoding,
    pub segments: u32,
    /// The first character that needs UCS-2.
    pub because_of: Option<char>,
}

impl SmsSize {
    pub fn of(text: &str) -> Self {
        let places = |letter: char| match letter {
            _ if letter.is_ascii_alphanumeric() || GSM_SIGNS.contains(letter) => Some(1),
            _ => GSM_EXTENSION.contains(letter).then_some(2),
        };
        let because_of = text.chars().find(|&letter| places(letter).is_none());
        let (encoding, alone, linked) = if because_of.is_some() {
            (Encoding::Ucs2, 70, 67)
        } else {
            (Encoding::Gsm7, 160, 153)
        };
        let widths = text.chars().map(|letter| {
            places(letter).filter(|_| because_of.is_none()).unwrap_or(letter.len_utf16())
        });
        let room = if widths.clone().sum::<usize>() <= alone { alone } else { linked };
        // A character of two places is never split between segments.
        let next = |(segments, used), width| {
            if used + width > room { (segments + 1, width) } else { (segments, used + width) }
        };
        Self { encoding, segments: widths.fold((1, 0), next).0, because_of }
    }
}

impl Message {
    pub fn sms_size(&self) -> Option<SmsSize> {
        if let Self::Sms(sms) = self { Some(SmsSize::of(&sms.text)) } else { None }
    }

    /// An SMS is priced by the segment.
    pub fn cost(&self, price: Money) -> Money {
        Money(price.0.saturating_mul(self.sms_size().map_or(1, |size| size.segments.into())))
    }
}

fn json_bytes(value: &impl Serialize) -> usize {
    serde_json::to_vec(value).expect("plain data").len()
}

impl Notice {
    pub fn fits_a_push(&self) -> bool {
        json_bytes(self) <= PUSH_BYTES
    }

    /// Cuts the body, and then the title, between whole characters. A link is never cut.
    pub fn cut_to_fit(&mut self) {
        let parts: [fn(&mut Self) -> &mut Option<String>; 2] =
            [|notice| &mut notice.body, |notice| &mut notice.title];
        for part in parts {
            if self.fits_a_push() {
                return;
            }
            let Some(whole) = part(self).take() else { continue };
            *part(self) = Some("…".to_owned());
            let mut room = PUSH_BYTES.saturating_sub(json_bytes(self));
            let has_room = |piece: &&str| {
                room.checked_sub(json_bytes(piece) - 2).map(|left| room = left).is_some()
            };
            *part(self) = Some(whole.graphemes(true).take_while(has_room).chain(["…"]).collect());
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, sample, test_runner::RngSeed};

    use super::*;

    #[test]
    fn segments_are_counted_as_a_network_counts_them() {
        for (letter, times, segments) in [
            ("a", 160, 1),
            ("é", 161, 2),
            ("a", 306, 2),
            ("a", 307, 3),
            ("€", 80, 1),
            ("]", 153, 3),
            ("中", 70, 1),
            ("中", 71, 2),
            ("😀", 35, 1),
            ("😀", 67, 3),
            ("`", 71, 2),
        ] {
            assert_eq!(SmsSize::of(&letter.repeat(times)).segments, segments, "{times} × {letter}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), cases: 64, ..Default::default() })]

        #[test]
        fn a_cut_push_fits_loses_little_and_breaks_no_character(
            pieces in vec(sample::select(&["a", "\"", "\u{1}", "中", "🇧🇷", "👩‍🔬"]), 0..1500),
        ) {
            let mut notice = Notice { title: Some("Title".into()), body: Some(pieces.concat()), url: None };
            let fitted = notice.fits_a_push();
            notice.cut_to_fit();

            let body = notice.body.as_deref().unwrap();
            let kept: Vec<_> = body.trim_end_matches('…').graphemes(true).collect();
            prop_assert!(notice.fits_a_push() && pieces.starts_with(&kept));
            let lost_little = if fitted { kept == pieces } else { json_bytes(&notice) > PUSH_BYTES - 12 };
            prop_assert!(lost_little);
        }
    }
}
