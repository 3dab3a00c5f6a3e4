//! Parts of a page that update themselves.

use std::time::Duration;

use leptos::{prelude::*, task::spawn_local, wasm_bindgen::JsCast};
use wasm_bindgen_futures::JsFuture;
use web_sys::{DomParser, Response, SupportedType};

const PERIOD: Duration = Duration::from_millis(1500);

/// Keeps the page's `[data-live]` regions current. It fetches the page again, and replaces each
/// region whose `data-live` value has changed. A region must hold no island.
#[island]
pub fn Live() -> impl IntoView {
    Effect::new(watch);
}

fn watch() {
    let look = || {
        spawn_local(async {
            if !document().hidden() {
                refresh().await;
            }
            watch();
        });
    };
    set_timeout(look, PERIOD);
}

async fn refresh() -> Option<()> {
    let fetching = window().fetch_with_str(&location().href().ok()?);
    let response: Response = JsFuture::from(fetching).await.ok()?.unchecked_into();
    let html = JsFuture::from(response.text().ok()?).await.ok()?.as_string()?;
    let page = DomParser::new().ok()?.parse_from_string(&html, SupportedType::TextHtml).ok()?;
    let regions = page.query_selector_all("[data-live]").ok()?;
    for fresh in (0..regions.length()).filter_map(|index| regions.item(index)) {
        let fresh: web_sys::Element = fresh.unchecked_into();
        let shown = document().get_element_by_id(&fresh.id())?;
        if shown.get_attribute("data-live") != fresh.get_attribute("data-live") {
            shown.replace_with_with_node_1(&fresh).ok()?;
        }
    }
    Some(())
}
