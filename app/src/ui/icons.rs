//! Line icons on a 16-unit grid.

use leptos::prelude::*;

pub mod icon {
    pub const WAVES: &str = "M2 6c2-2.5 4-2.5 6 0s4 2.5 6 0M2 10.5c2-2.5 4-2.5 6 0s4 2.5 6 0";
    pub const HOME: &str = "M2.5 7 8 2.5 13.5 7v6.5h-4V10h-3v3.5h-4z";
    pub const LIST: &str = "M5.5 4h8M5.5 8h8M5.5 12h8M2.5 4h.01M2.5 8h.01M2.5 12h.01";
    pub const SEND: &str = "M14 2 2 7l4.5 2.5L9 14zM6.5 9.5 14 2";
    pub const TRAY: &str = "M2 9l2-6h8l2 6v4H2zM2 9h3.5l1 1.5h3l1-1.5H14";
    pub const PLUG: &str = "M6 2v3M10 2v3M4 5h8v2.5a4 4 0 0 1-8 0zM8 11.5V14";
    pub const BOLT: &str = "M9 2 3.5 9H8l-1 5 5.5-7H8z";
    pub const KEY: &str =
        "M7.5 8.5 13.5 2.5M11.5 4.5l2 2M8 10.8a2.8 2.8 0 1 1-5.6 0 2.8 2.8 0 0 1 5.6 0z";
    pub const PEOPLE: &str = "M8.3 5.3a2.3 2.3 0 1 1-4.6 0 2.3 2.3 0 0 1 4.6 0zM2 13.5a4 4 0 0 1 8 0M11 3.2a2.3 2.3 0 0 1 0 4.2M12 10a4 4 0 0 1 2 3.5";
    pub const CLOCK: &str = "M14 8A6 6 0 1 1 2 8a6 6 0 0 1 12 0zM8 5v3l2 1.5";
    pub const PERSON: &str = "M10.5 5a2.5 2.5 0 1 1-5 0 2.5 2.5 0 0 1 5 0zM3 14a5 4.5 0 0 1 10 0";
    pub const CARD: &str = "M2 3.5h12v9H2zM7.2 7a1.4 1.4 0 1 1-2.8 0 1.4 1.4 0 0 1 2.8 0zM4 10.6a2 1.6 0 0 1 3.6 0M10 6.5h2M10 9h2";
    pub const PAGE: &str = "M3.5 2h6l3 3v9h-9zM6 8h4M6 11h4";
    pub const TAG: &str = "M2.5 2.5H8l5.5 5.5L8 13.5 2.5 8zM5.5 5.5h.01";
    pub const SLIDERS: &str = "M2.5 5h6M11.5 5h2M2.5 11h2M7.5 11h6M10 3.2v3.6M6 9.2v3.6";
    pub const FLAG: &str = "M3.5 14V2.5h9l-2 3 2 3h-9";
    pub const BARS: &str = "M3.5 13.5v-5M8 13.5v-11M12.5 13.5V6";
    pub const HORN: &str = "M2.5 6v4h3l8 3V3l-8 3zM5.5 10l1 3.5H8";
    pub const BELL: &str = "M3 11.5h10l-1.2-2V6.3a3.8 3.8 0 0 0-7.6 0v3.2zM6.7 13.8h2.6";
    pub const CHECK: &str = "M4 8.5l2.8 2.8L12 5.5";
    pub const CHOOSE: &str = "M5 6l3-3 3 3M5 10l3 3 3-3";
}

#[component]
pub fn Icon(path: &'static str) -> impl IntoView {
    view! { <svg class="icon" viewBox="0 0 16 16" aria-hidden="true"><path d=path /></svg> }
        .into_any()
}

#[component]
pub fn Mark() -> impl IntoView {
    view! { <div class="mark"><Icon path=icon::WAVES /></div> }.into_any()
}
