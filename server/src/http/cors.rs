//! Lets tenants' pages call the inbox. A preflight carries no token, so it passes for any site; the
//! call itself is refused unless its tenant has named the site.

use axum::{
    extract::Request,
    http::{HeaderValue, StatusCode, header::ORIGIN},
    response::{IntoResponse, Response},
};

/// The site that calls, if a page calls a route that takes an inbox token.
pub fn site_of(request: &Request) -> Option<HeaderValue> {
    let (origin, path) = (request.headers().get(ORIGIN)?, request.uri().path());
    let is_for_readers = path.starts_with("/v1/inbox")
        || (path.starts_with("/v1/deliveries/") && path.ends_with("/events"));
    is_for_readers.then(|| origin.clone())
}

pub fn preflight() -> Response {
    let headers = [
        ("access-control-allow-methods", "GET, POST, PATCH"),
        ("access-control-allow-headers", "authorization, content-type, last-event-id"),
        ("access-control-max-age", "7200"),
    ];
    (StatusCode::NO_CONTENT, headers).into_response()
}

pub fn allow(site: HeaderValue, response: &mut Response) {
    if response.status() != StatusCode::FORBIDDEN {
        response.headers_mut().insert("access-control-allow-origin", site);
    }
    response.headers_mut().insert("vary", HeaderValue::from_static("Origin"));
}
