//! A request that claims to come from a provider.

use domain::{Time, receipt::Receipt};
use reqwest::header::HeaderMap;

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

#[derive(Debug, Default)]
pub struct Heard {
    /// Events of no interest are left out.
    pub receipts: Vec<Receipt>,
    /// The content type and body that the provider wants back, if it wants any.
    pub answer: Option<(&'static str, &'static str)>,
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
