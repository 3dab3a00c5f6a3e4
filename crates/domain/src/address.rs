//! Addresses that have been checked, so that nothing downstream has to.

use std::{borrow::Cow, cmp::Ordering, fmt, str::FromStr};

use email_address::{EmailAddress, Options};
use rlibphonenumber::{NumberLengthType, PHONE_NUMBER_UTIL, PhoneNumberFormat};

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

/// An address, perhaps with a name before it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Mailbox {
    pub name: Option<String>,
    pub email: Email,
}

impl FromStr for Mailbox {
    type Err = &'static str;

    /// All that comes before the last `<` is the name, so that no name can add an address.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let bracketed = text.trim().strip_suffix('>').and_then(|text| text.rsplit_once('<'));
        let (name, email) = bracketed.unwrap_or(("", text));
        let name = name.trim().trim_matches('"').replace(char::is_control, " ");
        let email = email.parse().ok().filter(|_| name.len() <= 500);
        let email = email.ok_or("expected one address, such as Shop <hello@example.com>")?;
        Ok(Self { name: Some(name).filter(|name| !name.is_empty()), email })
    }
}

/// A number in E.164 form.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Phone(String);

/// The country whose numbers can be written without a country code.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Region(rlibphonenumber::Region);

impl Region {
    /// Where an E.164 number is. One in no known range is in the main country of its calling code.
    pub fn of_number(number: &str) -> Option<Self> {
        let number = PHONE_NUMBER_UTIL.parse(number, None).ok()?;
        // The Channel Islands and the Isle of Man share Britain's mobile ranges.
        let own = (number.country_code != 44).then(|| number.get_region_code()).flatten();
        own.or_else(|| PHONE_NUMBER_UTIL.get_region_for_country_code(number.country_code)).map(Self)
    }

    /// Each with its calling code.
    pub fn all() -> Vec<(Self, i32)> {
        let with_code =
            |region| Some((Self(region), PHONE_NUMBER_UTIL.get_country_code_for_region(region)?));
        let mut all: Vec<_> =
            PHONE_NUMBER_UTIL.get_supported_regions().filter_map(with_code).collect();
        all.sort_by_cached_key(|(region, _)| region.to_string());
        all
    }
}

impl Ord for Region {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.as_region_str().cmp(&other.0.as_region_str())
    }
}

impl PartialOrd for Region {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl FromStr for Region {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let region = text.to_uppercase().parse().ok();
        let known = region.filter(|&r| PHONE_NUMBER_UTIL.get_country_code_for_region(r).is_some());
        known.map(Self).ok_or("expected a two-letter country code such as GB or US")
    }
}

impl fmt::Display for Region {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

json_string!(Region, "GB");

impl Phone {
    /// Checks the length for its country, and not whether the range is in use: that list is always
    /// behind the networks'.
    pub fn parse(text: &str, region: Option<Region>) -> Result<Self, &'static str> {
        // The library would dial letters as keypad digits, and would drop an extension.
        if text.contains(char::is_alphabetic) || text.contains([',', ';', '#', '~']) {
            return Err("expected one phone number, without letters or an extension");
        }
        let abroad = text.trim().strip_prefix("00").filter(|_| region.is_none());
        let text = abroad.map_or(Cow::Borrowed(text), |number| format!("+{number}").into());
        if region.is_none() && !text.contains(['+', '＋']) {
            return Err("expected a phone number with its country code, such as +447911123456, \
                        because no region is set in the settings");
        }
        let number = PHONE_NUMBER_UTIL.parse(&*text, region.map(|region| region.0)).ok();
        number
            .filter(|number| number.is_possible_with_reason() == Ok(NumberLengthType::IsPossible))
            .map(|number| Self(number.format_as(PhoneNumberFormat::E164).into_owned()))
            .ok_or("expected a whole phone number, best with its country code: +447911123456")
    }

    /// For looking up or blocking a number. Networks report theirs without the plus.
    pub fn parse_loosely(text: &str, region: Option<Region>) -> Result<Self, &'static str> {
        Self::parse(text, region)
            .or_else(|error| Self::parse(&format!("+{}", text.trim()), None).or(Err(error)))
    }
}

impl FromStr for Phone {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::parse(text, None)
    }
}

/// Enough for its owner to know it by, and too little for anyone else to use.
pub fn masked(address: &str) -> String {
    let start = |text: &str, letters| text.chars().take(letters).collect::<String>();
    match address.rsplit_once('@') {
        Some((name, domain)) => {
            let ending = domain.rfind('.').map_or("", |dot| &domain[dot..]);
            format!("{}•••@{}•••{ending}", start(name, 1), start(domain, 1))
        }
        None => {
            format!("•••{}", address.get(address.len().saturating_sub(3)..).unwrap_or_default())
        }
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
    Platform as "text" { Fcm, Apns, Web }
}

/// What a browser's push subscription holds besides its endpoint, in base64url.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize, serde::Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct PushKeys {
    pub p256dh: String,
    pub auth: String,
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
    fn a_number_is_in_its_own_country_and_not_only_its_calling_codes() {
        for (number, country) in [
            ("+18765550123", "JM"),
            ("+14155550123", "US"),
            ("+15550100123", "US"),
            ("+447911123456", "GB"),
            ("+33612345678", "FR"),
        ] {
            assert_eq!(Region::of_number(number), country.parse().ok(), "{number}");
        }
    }

    #[test]
    fn every_spelling_of_a_number_is_the_same_number() {
        let (britain, usa) = ("gb".parse().ok(), "US".parse().ok());
        for (typed, region) in [
            ("07911 123456", britain),
            ("7911123456", britain),
            ("447911123456", britain),
            ("+44 (0)7911 123-456", usa),
            ("+4407911123456", None),
            ("0044 7911 123456", None),
            ("011 44 7911 123456", usa),
        ] {
            assert_eq!(Phone::parse(typed, region).unwrap().as_str(), "+447911123456", "{typed}");
        }
        assert!("07911 123456".parse::<Phone>().is_err());
        for typed in ["4.47911E+11", "555 0123", "415 555 0123 x4", "447911123456", "n/a", "+"] {
            assert!(Phone::parse(typed, usa).is_err(), "{typed}");
        }
        assert_eq!(Phone::parse_loosely("447911123456", usa).unwrap().as_str(), "+447911123456");
    }
}
