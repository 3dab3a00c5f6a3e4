//! Parts of a page that update themselves.

use std::time::Duration;

use leptos::{ev, prelude::*, task::spawn_local, wasm_bindgen::JsCast};
use wasm_bindgen_futures::JsFuture;
use web_sys::{DomParser, FormData, RequestInit, Response, SupportedType, UrlSearchParams};

const PERIOD: Duration = Duration::from_millis(1500);
/// In typing, before a preview is asked for.
const PAUSE: Duration = Duration::from_millis(200);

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
    replace_regions(&text_of(window().fetch_with_str(&location().href().ok()?)).await?)
}

/// Keeps the same regions in step with the form whose id is `editor`, as it is typed in. The form
/// is posted with no button, which only previews.
#[island]
pub fn LivePreview() -> impl IntoView {
    let edits = StoredValue::new(0);
    Effect::new(move || {
        window_event_listener(ev::input, move |_| {
            edits.update_value(|count| *count += 1);
            let this = edits.get_value();
            let is_newest = move || edits.get_value() == this;
            let look = move || {
                spawn_local(async move {
                    if is_newest()
                        && let Some(html) = post_editor().await
                        && is_newest()
                    {
                        replace_regions(&html);
                    }
                });
            };
            set_timeout(look, PAUSE);
        });
    });
}

async fn post_editor() -> Option<String> {
    let form =
        FormData::new_with_form(document().get_element_by_id("editor")?.unchecked_ref()).ok()?;
    let request = RequestInit::new();
    request.set_method("POST");
    request.set_body(&UrlSearchParams::new_with_str_sequence_sequence(&form).ok()?.into());
    text_of(window().fetch_with_str_and_init(&location().href().ok()?, &request)).await
}

async fn text_of(fetching: js_sys::Promise) -> Option<String> {
    let response: Response = JsFuture::from(fetching).await.ok()?.unchecked_into();
    JsFuture::from(response.text().ok()?).await.ok()?.as_string()
}

fn replace_regions(html: &str) -> Option<()> {
    let page = DomParser::new().ok()?.parse_from_string(html, SupportedType::TextHtml).ok()?;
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
