//! A request that claims to come from a provider.

use std::time::Duration;

use aws_lc_rs::constant_time::verify_slices_are_equal;
use base64::prelude::*;
use domain::{Time, receipt::Receipt};
use reqwest::header::HeaderMap;

use crate::receipts;

/// How far a provider's clock may be ahead of ours.
const MOST_AHEAD: Duration = Duration::from_mins(5);

#[derive(Debug, Clone, Copy)]
pub struct Callback<'a> {
    /// The account's callback address, as the provider was given it, without a query.
    pub url: &'a str,
    /// As it was sent, without the question mark.
    pub query: &'a str,
    pub headers: &'a HeaderMap,
    pub body: &'a [u8],
    pub now: Time,
}

impl<'a> Callback<'a> {
    /// One that its proof needs.
    pub(crate) fn header(&self, name: &str) -> Result<&'a str, Refused> {
        self.headers.get(name).and_then(|value| value.to_str().ok()).ok_or(Refused::Forged)
    }

    pub(crate) fn check_age(&self, signed: Option<Time>, most: Duration) -> Result<(), Refused> {
        let is_fresh = |at: Time| self.now.since(at) <= most && at.since(self.now) <= MOST_AHEAD;
        if signed.is_some_and(is_fresh) { Ok(()) } else { Err(Refused::Stale) }
    }

    /// Basic authentication, under any name.
    pub(crate) fn check_password(&self, expected: &str) -> Result<(), Refused> {
        let (scheme, encoded) = self.header("authorization")?.split_once(' ').unwrap_or_default();
        let pair = BASE64_STANDARD.decode(encoded.trim()).unwrap_or_default();
        let given = pair.splitn(2, |&byte| byte == b':').nth(1).unwrap_or_default();
        proven(scheme.eq_ignore_ascii_case("basic") && same(given, expected.as_bytes()))
    }
}

/// In constant time.
pub(crate) fn same(given: &[u8], expected: &[u8]) -> bool {
    verify_slices_are_equal(given, expected).is_ok()
}

pub(crate) fn proven(is_authentic: bool) -> Result<(), Refused> {
    if is_authentic { Ok(()) } else { Err(Refused::Forged) }
}

#[derive(Debug, Default)]
pub struct Heard {
    /// Events of no interest are left out.
    pub receipts: Vec<Receipt>,
    /// The content type and body that the provider wants back, if it wants any.
    pub answer: Option<(&'static str, &'static str)>,
}

impl Heard {
    pub(crate) fn of(receipts: impl IntoIterator<Item = Receipt>) -> Self {
        Self { receipts: receipts::storable(receipts), answer: None }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Refused {
    #[error("The account has no key or secret to verify callbacks with.")]
    NotSetUp,
    #[error("The signature or credentials are missing or wrong.")]
    Forged,
    #[error("The signed time is too far from now.")]
    Stale,
    #[error("It belongs to another account at the provider.")]
    OtherAccount,
    #[error("It is authentic, but not in the provider's format.")]
    Unreadable,
    /// The provider should send it again.
    #[error("It cannot be verified just now.")]
    TryLater,
}
