//! The viewer's time zone.

use js_sys::{Array, Intl::DateTimeFormat, Object, Reflect};
use leptos::{prelude::*, wasm_bindgen::JsCast};
use web_sys::HtmlDocument;

pub const ZONE_COOKIE: &str = "tidings_zone";

/// Tells the server the browser's time zone, so that later pages can show times in it.
#[island]
pub fn ZoneReporter() -> impl IntoView {
    Effect::new(|_: Option<Option<()>>| {
        let options = DateTimeFormat::new(&Array::new(), &Object::new()).resolved_options();
        let zone = Reflect::get(&options, &"timeZone".into()).ok()?.as_string()?;
        let cookie = format!("{ZONE_COOKIE}={zone}; Path=/; Max-Age=31536000; SameSite=Lax");
        document().unchecked_into::<HtmlDocument>().set_cookie(&cookie).ok()
    });
}
