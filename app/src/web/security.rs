//! Refuses posts from other sites, and tells the browser how little a page may do.

use std::sync::Arc;

use axum::{
    extract::{Request, State},
    http::{HeaderMap, HeaderValue},
    middleware::Next,
    response::{IntoResponse, Response},
};
use service::Error;

use super::Failure;

const PAGE_POLICY: &str = "default-src 'none'; script-src 'self' 'wasm-unsafe-eval'; \
    style-src 'self'; img-src 'self'; connect-src 'self'; frame-src 'self'; form-action 'self'; \
    base-uri 'none'; frame-ancestors 'none'";

/// For a tenant's HTML: no script, no form and no origin, even when it is opened by itself.
pub const PREVIEW_POLICY: &str = "sandbox; default-src 'none'; style-src 'unsafe-inline'; \
    img-src data: https:; frame-ancestors 'self'";

/// A frame with `srcdoc` inherits its page's policy, so that page has to allow a mail's styles and
/// images. Scripts stay as they are.
pub fn with_previews(mut response: Response) -> Response {
    let policy = PAGE_POLICY.replace(
        "style-src 'self'; img-src 'self'",
        "style-src 'self' 'unsafe-inline'; img-src 'self' data: https:",
    );
    response.headers_mut().insert("content-security-policy", policy.parse().expect("ASCII"));
    response
}

pub async fn guard(State(public_url): State<Arc<str>>, request: Request, next: Next) -> Response {
    if request.method().is_safe() || is_from_here(request.headers(), &public_url) {
        return protect(next.run(request).await);
    }
    let refusal = "This form was not sent from this site. Open the page again, and retry.";
    protect(Failure::from(Error::Forbidden(refusal.to_owned())).into_response())
}

/// A page cannot forge either header. Browsers send the first only to HTTPS and localhost.
fn is_from_here(headers: &HeaderMap, public_url: &str) -> bool {
    let header = |name| headers.get(name).and_then(|value| value.to_str().ok());
    match (header("sec-fetch-site"), header("origin")) {
        (Some(site), _) => site == "same-origin",
        (None, Some(origin)) => {
            let host = origin.split_once("://").map(|(_, host)| host);
            origin == public_url || host.is_some_and(|host| Some(host) == header("host"))
        }
        (None, None) => false,
    }
}

pub fn protect(mut response: Response) -> Response {
    for (name, value) in [
        ("content-security-policy", PAGE_POLICY),
        ("x-content-type-options", "nosniff"),
        // Some paths hold a token.
        ("referrer-policy", "same-origin"),
        ("cache-control", "no-store"),
    ] {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}
