//! Addresses that have been checked, so that nothing downstream has to.

use std::{fmt, str::FromStr};

use email_address::{EmailAddress, Options};

/// A bare address, with its domain in lower case.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Email(String);

impl FromStr for Email {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let options = Options::default().without_display_text().without_domain_literal();
        let unsafe_in_a_header = |c: char| c.is_control() || c.is_whitespace() || c == '"';
        Some(text.trim())
            .filter(|text| !text.contains(unsafe_in_a_header))
            .and_then(|text| EmailAddress::parse_with_options(text, options).ok())
            .map(|address| {
                Self(format!("{}@{}", address.local_part(), address.domain().to_lowercase()))
            })
            .ok_or("expected an email address such as name@example.com")
    }
}

/// A number in E.164 form.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Phone(String);

impl FromStr for Phone {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        // In "+44 (0)79…" the bracketed zero is dialled only from inside the country.
        let number = text.replace("(0)", "").replace([' ', '-', '.', '(', ')'], "");
        let valid = number.strip_prefix('+').is_some_and(|digits| {
            (7..=15).contains(&digits.len())
                && !digits.starts_with('0')
                && digits.bytes().all(|digit| digit.is_ascii_digit())
        });
        valid
            .then_some(Self(number))
            .ok_or("expected a phone number with its country code, such as +447911123456")
    }
}

macro_rules! text_addresses {
    ($($name:ident like $example:literal),*) => {$(
        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&self.0)
            }
        }

        json_string!($name, $example);
    )*};
}

text_addresses!(Email like "name@example.com", Phone like "+447911123456");

words! {
    /// The service that reaches a device.
    Platform as "text" { Fcm, Apns }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_email_address_cannot_smuggle_a_header_or_a_second_address() {
        for typed in ["a@b.test\r\nBcc: c@d.test", "a@b.test, c@d.test", "A <a@b.test>", "a"] {
            assert!(typed.parse::<Email>().is_err(), "{typed}");
        }
        assert_eq!(" A@Example.COM ".parse::<Email>().unwrap().as_str(), "A@example.com");
    }

    #[test]
    fn a_phone_number_loses_its_punctuation() {
        assert_eq!("+44 (0)7911 123-456".parse::<Phone>().unwrap().as_str(), "+447911123456");
        assert!("07911 123456".parse::<Phone>().is_err());
    }
}
