//! Why a use case did not happen, sorted by the caller's next move.

use std::{sync::Arc, time::Duration};

use domain::Invalid;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    #[error("{}", .0.detail)]
    Invalid(#[from] Invalid),
    #[error("Send a valid API key in the header Authorization: Bearer KEY.")]
    Unauthenticated,
    #[error(
        "Send an inbox token that has not expired. Your backend gets one from POST /v1/recipients/{{id}}/links."
    )]
    NoInboxToken,
    #[error("{0}")]
    Forbidden(String),
    /// Also the answer for what belongs to another tenant.
    #[error("There is no such {0} in this environment.")]
    NotFound(&'static str),
    /// Well formed, but at odds with what is stored.
    #[error("{}", .0.detail)]
    Conflict(Invalid),
    #[error("{detail}")]
    OverLimit { code: &'static str, detail: String, retry_after: Duration },
    /// The cause is for the log.
    #[error("The service cannot take this now. Repeat it shortly; with the same key that is safe.")]
    Unavailable(Arc<str>),
    #[error("Something went wrong on our side. Give the operator this request's id.")]
    Internal(Arc<str>),
}

impl Error {
    /// One that is no single field's fault.
    pub(crate) fn conflict(code: &'static str, detail: impl Into<String>) -> Self {
        Self::Conflict(Invalid::new("", detail).coded(code))
    }

    pub fn code(&self) -> &'static str {
        match self {
            Self::Invalid(invalid) | Self::Conflict(invalid) => invalid.code,
            Self::Unauthenticated | Self::NoInboxToken => "unauthenticated",
            Self::Forbidden(_) => "forbidden",
            Self::NotFound(_) => "not_found",
            Self::OverLimit { code, .. } => code,
            Self::Unavailable(_) => "unavailable",
            Self::Internal(_) => "internal",
        }
    }

    pub fn field(&self) -> Option<&str> {
        match self {
            Self::Invalid(invalid) | Self::Conflict(invalid) if !invalid.field.is_empty() => {
                Some(&invalid.field)
            }
            _ => None,
        }
    }

    /// What the operator needs to know, and the caller does not.
    pub fn cause(&self) -> Option<&str> {
        match self {
            Self::Unavailable(cause) | Self::Internal(cause) => Some(cause),
            _ => None,
        }
    }
}

impl From<ledger::Error> for Error {
    fn from(error: ledger::Error) -> Self {
        let cause = error.to_string().into();
        match error {
            ledger::Error::Away(_) | ledger::Error::Contended => Self::Unavailable(cause),
            ledger::Error::Other(_) | ledger::Error::Migration(_) => Self::Internal(cause),
        }
    }
}

impl From<lanes::Error> for Error {
    fn from(error: lanes::Error) -> Self {
        Self::Unavailable(error.to_string().into())
    }
}

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("the database is behind this version: run `tidings migrate` first")]
    NotMigrated,
    #[error("TIDINGS_SECRET needs 32 or more characters; make one with `openssl rand -hex 32`")]
    ShortSecret,
    #[error("TIDINGS_SECRET is not the one that this database's credentials were encrypted with")]
    WrongSecret,
    #[error("check DATABASE_URL")]
    Postgres(#[from] ledger::Error),
    #[error("check REDIS_URL")]
    Redis(#[from] lanes::Error),
    #[error("cannot set up HTTPS; are this machine's CA certificates installed?")]
    Network(#[source] Box<dyn std::error::Error + Send + Sync>),
}
