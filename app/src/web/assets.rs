//! The files that `build.rs` made, served from the binary.

use axum::{
    Router,
    extract::Path,
    http::{
        HeaderMap, StatusCode,
        header::{ACCEPT_ENCODING, CACHE_CONTROL, CONTENT_ENCODING, CONTENT_TYPE, VARY},
    },
    response::{IntoResponse, Response},
    routing::get,
};

/// A hash of all of them, so that a browser may keep each for good.
const VERSION: &str = env!("ASSETS_VERSION");

struct Asset {
    name: &'static str,
    content_type: &'static str,
    plain: &'static [u8],
    gzipped: &'static [u8],
}

macro_rules! assets {
    ($($name:literal: $content_type:literal),* $(,)?) => {
        &[$(Asset {
            name: $name,
            content_type: $content_type,
            plain: include_bytes!(concat!(env!("OUT_DIR"), "/", $name)),
            gzipped: include_bytes!(concat!(env!("OUT_DIR"), "/", $name, ".gz")),
        }),*]
    };
}

static ASSETS: &[Asset] = assets! {
    "style.css": "text/css; charset=utf-8",
    "start.js": "text/javascript; charset=utf-8",
    "islands.js": "text/javascript; charset=utf-8",
    "inbox.js": "text/javascript; charset=utf-8",
    "islands_bg.wasm": "application/wasm",
    "icon.svg": "image/svg+xml",
};

pub fn url(name: &str) -> String {
    format!("/assets/{VERSION}/{name}")
}

pub fn router<S: Clone + Send + Sync + 'static>() -> Router<S> {
    let versioned = async |Path(name): Path<String>, request: HeaderMap| {
        serve(&name, &request, "public, max-age=31536000, immutable")
    };
    // Tenants' pages name this one, so its address stays the same.
    let widget = async |request: HeaderMap| serve("inbox.js", &request, "public, max-age=3600");
    Router::new().route(&url("{name}"), get(versioned)).route("/inbox.js", get(widget))
}

fn serve(name: &str, request: &HeaderMap, caching: &'static str) -> Response {
    let Some(asset) = ASSETS.iter().find(|asset| asset.name == name) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let headers =
        [(CONTENT_TYPE, asset.content_type), (CACHE_CONTROL, caching), (VARY, "Accept-Encoding")];
    let accepted = request.get(ACCEPT_ENCODING).and_then(|value| value.to_str().ok());
    if accepted.is_some_and(|accepted| accepted.contains("gzip")) {
        (headers, [(CONTENT_ENCODING, "gzip")], asset.gzipped).into_response()
    } else {
        (headers, asset.plain).into_response()
    }
}
