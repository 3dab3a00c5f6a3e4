//! The few parts of the dashboard that run in the browser. Every page works without them.

mod copy;
mod curl;
mod live;
mod zone;

pub use copy::CopyButton;
pub use curl::{CurlPreview, FIELD_PREFIX, curl_line, send_request, slot, typed_value};
pub use live::{Live, LivePreview};
pub use zone::{ZONE_COOKIE, ZoneReporter};

#[cfg(feature = "hydrate")]
#[wasm_bindgen::prelude::wasm_bindgen]
pub fn hydrate() {
    leptos::mount::hydrate_islands();
}
