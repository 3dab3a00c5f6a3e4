//! The page for an error that no form can show.

use axum::{
    http::StatusCode,
    response::{IntoResponse, Response},
};
use leptos::prelude::*;
use service::Error;

use super::{Form, redirect};
use crate::ui::{self, Door};

pub struct Failure {
    error: Error,
    /// Where to come back to after signing in.
    next: Option<String>,
}

impl Failure {
    pub fn returning_to(self, path: String) -> Self {
        Self { next: Some(path), ..self }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { error, next: None }
    }
}

impl From<domain::Invalid> for Failure {
    fn from(invalid: domain::Invalid) -> Self {
        Error::from(invalid).into()
    }
}

impl From<tower_sessions::session::Error> for Failure {
    fn from(error: tower_sessions::session::Error) -> Self {
        Error::Unavailable(error.to_string().into()).into()
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let Self { error, next } = self;
        if let Some(cause) = error.cause() {
            tracing::error!(cause, "a page failed");
        }
        let words = error.to_string();
        let (status, title, words) = match error {
            Error::Unauthenticated | Error::NoInboxToken => {
                return redirect(
                    &Form::default().with("next", next.unwrap_or_default()).link("/sign-in"),
                );
            }
            Error::NotFound("link") => (
                StatusCode::NOT_FOUND,
                "This link no longer works",
                "It has been used, or it has expired. Ask for a new one.".to_owned(),
            ),
            Error::NotFound(_) => (
                StatusCode::NOT_FOUND,
                "Nothing is here",
                "This page does not exist, or it belongs to another organisation or environment."
                    .to_owned(),
            ),
            Error::Forbidden(_) => (StatusCode::FORBIDDEN, "That is not allowed", words),
            Error::Invalid(_) => (StatusCode::UNPROCESSABLE_ENTITY, "That did not work", words),
            Error::Conflict(_) => (StatusCode::CONFLICT, "That did not work", words),
            Error::OverLimit { .. } => (StatusCode::TOO_MANY_REQUESTS, "Please wait", words),
            Error::Unavailable(_) => (
                StatusCode::SERVICE_UNAVAILABLE,
                "Tidings is unavailable",
                "Try again in a moment.".to_owned(),
            ),
            Error::Internal(_) => (
                StatusCode::INTERNAL_SERVER_ERROR,
                "Something went wrong",
                "The fault is ours, and it is in the operator's log.".to_owned(),
            ),
        };
        let page = ui::render(title, Form::default(), move || {
            view! {
                <Door title>
                    <p>{words}</p>
                    <a class="button" href="/">"Go to the dashboard"</a>
                </Door>
            }
            .into_any()
        });
        (status, page).into_response()
    }
}
