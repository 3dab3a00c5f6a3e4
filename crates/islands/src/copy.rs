//! A button that copies text.

use std::time::Duration;

use leptos::{prelude::*, task::spawn_local};
use wasm_bindgen_futures::JsFuture;

/// `what` completes "Copy …" for a screen reader.
#[island]
pub fn CopyButton(text: String, what: String) -> impl IntoView {
    copy_button(move || text.clone(), what)
}

pub(crate) fn copy_button(text: impl Fn() -> String + 'static, what: String) -> impl IntoView {
    let label = RwSignal::new("Copy");
    let copy = move |_| {
        // Browsers offer the clipboard only over HTTPS and on localhost.
        let writing = window()
            .is_secure_context()
            .then(|| window().navigator().clipboard().write_text(&text()));
        spawn_local(async move {
            let copied = match writing {
                Some(writing) => JsFuture::from(writing).await.is_ok(),
                None => false,
            };
            label.set(if copied { "Copied" } else { "Select it to copy" });
            set_timeout(move || label.set("Copy"), Duration::from_secs(2));
        });
    };
    view! {
        <button type="button" class="button slim" aria-live="polite" on:click=copy>
            {move || label.get()}
            <span class="unseen">{format!(" {what}")}</span>
        </button>
    }
}
