//! Errors as `application/problem+json`. This is the one place where they become HTTP.

use axum::{
    Extension,
    http::{
        HeaderValue, StatusCode,
        header::{CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE},
    },
    response::{IntoResponse, Response},
};
use domain::{Invalid, RequestId};
use serde::Serialize;
use service::Error;
use utoipa::ToSchema;

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct Problem {
    pub status: u16,
    pub title: &'static str,
    /// Stable, for programs to branch on.
    pub code: &'static str,
    /// What is wrong, and how to fix it.
    pub detail: String,
    /// The path of the field at fault, such as `to[2].email`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field: Option<Box<str>>,
    pub request_id: Option<RequestId>,
    /// In seconds.
    #[serde(skip)]
    pub retry_after: Option<u32>,
    #[serde(skip)]
    pub cause: Option<Box<str>>,
}

impl Problem {
    pub fn new(status: StatusCode, code: &'static str, detail: impl Into<String>) -> Self {
        Self {
            status: status.as_u16(),
            title: status.canonical_reason().unwrap_or_default(),
            code,
            detail: detail.into(),
            field: None,
            request_id: None,
            retry_after: None,
            cause: None,
        }
    }

    pub fn with_request(self, id: RequestId) -> Self {
        Self { request_id: Some(id), ..self }
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("plain data")
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let (status, retry_after) = match &error {
            Error::Invalid(Invalid { code: Invalid::MALFORMED, .. }) => {
                (StatusCode::BAD_REQUEST, None)
            }
            Error::Invalid(Invalid { code: Invalid::TOO_LARGE, .. }) => {
                (StatusCode::PAYLOAD_TOO_LARGE, None)
            }
            Error::Invalid(_) => (StatusCode::UNPROCESSABLE_ENTITY, None),
            Error::Unauthenticated | Error::NoInboxToken => (StatusCode::UNAUTHORIZED, None),
            Error::Forbidden(_) => (StatusCode::FORBIDDEN, None),
            Error::NotFound(_) => (StatusCode::NOT_FOUND, None),
            Error::Conflict(_) => (StatusCode::CONFLICT, None),
            Error::OverLimit { retry_after, .. } => (
                StatusCode::TOO_MANY_REQUESTS,
                Some(retry_after.as_secs_f64().ceil().max(1.0) as u32),
            ),
            Error::Unavailable(_) => (StatusCode::SERVICE_UNAVAILABLE, Some(1)),
            Error::Internal(_) => (StatusCode::INTERNAL_SERVER_ERROR, None),
        };
        Self {
            field: error.field().map(Into::into),
            cause: error.cause().map(Into::into),
            retry_after,
            ..Self::new(status, error.code(), error.to_string())
        }
    }
}

impl From<Invalid> for Problem {
    fn from(invalid: Invalid) -> Self {
        Error::from(invalid).into()
    }
}

/// The body is written further out, where the request's id is known.
impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status).expect("made from a status");
        let retry_after = self.retry_after;
        let mut response =
            (status, [(CONTENT_TYPE, "application/problem+json")], Extension(self)).into_response();
        if let Some(seconds) = retry_after {
            response.headers_mut().insert(RETRY_AFTER, seconds.into());
        }
        if status == StatusCode::UNAUTHORIZED {
            response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}
