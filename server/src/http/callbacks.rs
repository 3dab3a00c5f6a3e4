//! Where providers post their receipts. A callback's signature is its only credential.

use std::sync::Arc;

use axum::{
    extract::{FromRequest, Request, State},
    http::{StatusCode, header::CONTENT_TYPE},
    response::{IntoResponse, Response},
};
use domain::AccountId;
use service::{
    Service,
    receipts::{Incoming, Refused},
};

use super::{body::Body, extract::Path, problem::Problem};

/// The limit leaves room for a bounce that returns the whole message.
pub async fn hear(
    State(service): State<Arc<Service>>,
    Path(account): Path<AccountId>,
    request: Request,
) -> Result<Response, Problem> {
    // First, so that a request for no account cannot take the room that large bodies share.
    service.expect_callbacks(account).await?;
    let (head, body) = request.into_parts();
    let body = Body::<16>::from_request(Request::new(body), &()).await?;
    let query = head.uri.query().unwrap_or_default();
    let incoming = Incoming { query, headers: &head.headers, body: &body.bytes };
    match service.hear(account, incoming).await? {
        Ok(Some((media_type, text))) => Ok(([(CONTENT_TYPE, media_type)], text).into_response()),
        Ok(None) => Ok(StatusCode::OK.into_response()),
        Err(refused) => {
            // Never 403, after which some providers stop trying: the fault may be a mistyped secret.
            let status = match refused {
                Refused::Unreadable => StatusCode::BAD_REQUEST,
                Refused::TryLater => StatusCode::SERVICE_UNAVAILABLE,
                _ => StatusCode::UNAUTHORIZED,
            };
            Err(Problem::new(status, "callback_refused", refused.to_string()))
        }
    }
}
