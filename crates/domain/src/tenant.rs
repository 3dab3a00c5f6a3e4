//! A tenant's environments, categories and colour.

use std::{fmt, str::FromStr};

use serde::Serialize;
use utoipa::ToSchema;

use crate::{
    CategoryId, Channel, Invalid, Priority, Span,
    input::check_name,
    time::{DAY, MINUTE},
    wording::ENGLISH,
};

words! {
    /// Which of a tenant's two environments. `test` reaches only the sandbox.
    Mode as "mode" { Live, Test }
}

words! {
    Class as "class" { Transactional, Informational, Promotional }
}

words! {
    /// What happens when nothing settles whether a provider has a message.
    OnUnknown as "text" {
        /// It stays `unknown`.
        Hold,
        /// It goes once more, because a duplicate is better than a loss.
        Resend,
    }
}

impl Class {
    pub fn priority(self) -> Priority {
        match self {
            Self::Transactional => Priority::URGENT,
            Self::Informational => Priority::NORMAL,
            Self::Promotional => Priority::BULK,
        }
    }

    /// The class, and so the starting category, of inline content that names none.
    pub fn for_priority(priority: Option<Priority>) -> Self {
        let named = |class: &&Self| Some(class.priority()) == priority;
        *Self::ALL.iter().find(named).unwrap_or(&Self::Informational)
    }
}

/// What a person can say yes or no to.
#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct Category {
    #[serde(skip)]
    pub id: CategoryId,
    pub key: String,
    pub name: String,
    pub class: Class,
    /// Nobody can opt out of it.
    pub required: bool,
    /// It goes only to those who have said yes.
    pub opt_in: bool,
    pub sensitive: bool,
    pub expires_in: Option<Span>,
    /// Whether it waits for quiet hours even at priority 1.
    pub respect_quiet_hours: bool,
    pub on_unknown: OnUnknown,
}

impl Category {
    /// One that nothing is special about, before it has an id.
    pub fn plain(key: &str, name: &str, class: Class) -> Self {
        Self {
            id: CategoryId(0),
            key: key.to_owned(),
            name: name.to_owned(),
            class,
            required: false,
            opt_in: false,
            sensitive: false,
            expires_in: None,
            respect_quiet_hours: false,
            on_unknown: OnUnknown::Hold,
        }
    }

    pub fn validate(&self) -> Result<(), Invalid> {
        let plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "-_".contains(c);
        if !(1..=64).contains(&self.key.len()) || !self.key.chars().all(plain) {
            return Err(Invalid::new("key", "Use 1 to 64 small letters, digits, - and _."));
        }
        // An import's opt_out column names channels and categories side by side.
        if self.key == "all" || self.key.parse::<Channel>().is_ok() {
            return Err(Invalid::new("key", "This word is reserved. Choose another."));
        }
        check_name("name", &self.name)?;
        if self.required && (self.opt_in || self.class == Class::Promotional) {
            let detail = "A promotional or opt-in category cannot be required.";
            return Err(Invalid::new("required", detail));
        }
        if self.expires_in.is_some_and(|Span(span)| span.as_secs() == 0 || span > 366 * DAY) {
            return Err(Invalid::new("expires_in", "Use from 1s to 366d."));
        }
        Ok(())
    }

    /// The categories that every tenant starts with.
    pub fn starters() -> [Self; 4] {
        let plain = |class: Class, name| Self::plain(class.as_str(), name, class);
        let [security, transactional, informational, promotional] = ENGLISH.starter_categories;
        [
            Self {
                key: "security".to_owned(),
                required: true,
                sensitive: true,
                expires_in: Some(Span(30 * MINUTE)),
                ..plain(Class::Transactional, security)
            },
            plain(Class::Transactional, transactional),
            plain(Class::Informational, informational),
            plain(Class::Promotional, promotional),
        ]
    }
}

/// The colour of a tenant's pages and mail.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Colour([u8; 3]);

impl Colour {
    /// Black or white, whichever reads better on it, by WCAG's relative luminance.
    pub fn for_text(self) -> Self {
        let [red, green, blue] = self.0.map(|part| match f64::from(part) / 255.0 {
            dark @ ..=0.04045 => dark / 12.92,
            part => ((part + 0.055) / 1.055).powf(2.4),
        });
        let is_light = 0.2126 * red + 0.7152 * green + 0.0722 * blue > 0.179;
        Self([if is_light { 0 } else { 255 }; 3])
    }
}

impl Default for Colour {
    fn default() -> Self {
        Self([0x4b, 0x44, 0xd6])
    }
}

impl FromStr for Colour {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_hex = |hex: &&str| hex.len() == 6 && hex.bytes().all(|b| b.is_ascii_hexdigit());
        let hex = text.strip_prefix('#').filter(is_hex);
        let number = hex.and_then(|hex| u32::from_str_radix(hex, 16).ok());
        let [_, parts @ ..] = number.ok_or("expected a colour such as #4b44d6")?.to_be_bytes();
        Ok(Self(parts))
    }
}

impl fmt::Display for Colour {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [red, green, blue] = self.0;
        write!(f, "#{red:02x}{green:02x}{blue:02x}")
    }
}

json_string!(Colour, "#4b44d6");
