//! The send form as an API call. The server sends what [`send_request`] makes, and the browser
//! shows the same as it is typed. Only the server can tell that an address is a recipient's id.

use js_sys::Array;
use leptos::{ev, prelude::*, wasm_bindgen::JsCast};
use serde_json::{Value, json};
use web_sys::FormData;

use crate::copy::copy_button;

/// A form field named `json.a.b` is the request's `a.b`.
pub const FIELD_PREFIX: &str = "json.";

pub fn send_request(fields: &[(String, String)]) -> Value {
    let mut request = json!({});
    for (name, text) in fields.iter().filter(|(_, text)| !text.trim().is_empty()) {
        let Some(path) = name.strip_prefix(FIELD_PREFIX) else { continue };
        let text = text.replace("\r\n", "\n");
        let value = match (path, text.trim()) {
            ("to", address) if address.contains('@') => json!({"email": address}),
            ("to", number) if number.starts_with('+') => json!({"phone": number}),
            ("to" | "to.id", id) => json!(id),
            _ if path.starts_with("data.") => typed_value(&text),
            _ => json!(text),
        };
        *slot(&mut request, path) = value;
    }
    request
}

/// Prices and counts have to be numbers for a template to compare them. `007` stays text.
pub fn typed_value(text: &str) -> Value {
    let is_meant = |value: &Value| {
        !value.is_string() && (!value.is_number() || *value.to_string() == *text.trim())
    };
    serde_json::from_str(text).ok().filter(is_meant).unwrap_or(json!(text))
}

/// The place at a path such as `a.b`, made if need be.
pub fn slot<'a>(root: &'a mut Value, path: &str) -> &'a mut Value {
    path.split('.').take(8).fold(root, |parent, key| {
        if !parent.is_object() {
            *parent = json!({});
        }
        &mut parent[key]
    })
}

pub fn curl_line(base_url: &str, key: &str, request: &Value) -> String {
    let quoted = format!("{request:#}").replace('\'', r"'\''").replace('\n', "\n  ");
    format!(
        "curl {base_url}/v1/notifications \\\n  -H \"Authorization: Bearer {key}\" \\\n  \
         -H \"Content-Type: application/json\" \\\n  -d '{quoted}'"
    )
}

/// Follows the form whose id is `send`. `fields` are its values as the page arrives.
#[island]
pub fn CurlPreview(base_url: String, fields: Vec<(String, String)>) -> impl IntoView {
    let line_for = move |fields: &[_]| curl_line(&base_url, "$TIDINGS_KEY", &send_request(fields));
    let line = RwSignal::new(line_for(&fields));
    Effect::new(move || {
        let line_for = line_for.clone();
        let update = move || line.set(line_for(&read_form().unwrap_or_default()));
        update();
        window_event_listener(ev::input, move |_| update());
    });
    view! {
        <div class="row apart">
            <h2>"The same call from your code"</h2>
            {copy_button(move || line.get_untracked(), "the command".to_owned())}
        </div>
        <pre>{move || line.get()}</pre>
    }
}

fn read_form() -> Option<Vec<(String, String)>> {
    let form =
        FormData::new_with_form(document().get_element_by_id("send")?.unchecked_ref()).ok()?;
    let pair = |entry| {
        let entry = Array::from(&entry);
        entry.get(0).as_string().zip(entry.get(1).as_string())
    };
    Some(js_sys::try_iter(&form).ok()??.flatten().filter_map(pair).collect())
}
