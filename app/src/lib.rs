//! The dashboard, the operator's console, the preference center and the API's reference. Pages are
//! rendered on the server and forms are plain posts, so all of it works without JavaScript; the
//! `islands` crate adds the few live parts.

#![recursion_limit = "256"]

mod center;
mod console;
mod pages;
mod reference;
mod ui;
mod web;

use std::sync::Arc;

use axum::{
    Router,
    http::{HeaderMap, Method, header::ACCEPT},
    middleware,
    response::{IntoResponse, Response},
};
use service::{Error, Service, people::SIGN_IN_LIFETIME};
use tower_sessions::{
    Expiry, SessionManagerLayer,
    cookie::{Key, SameSite},
};

pub use reference::reference_page;
pub use web::download;

fn mount(routes: Vec<pages::Route>) -> Router<Arc<Service>> {
    routes.into_iter().fold(Router::new(), |router, route| router.route(&route.path, route.handler))
}

pub fn router(service: &Service) -> Router<Arc<Service>> {
    ui::IS_DEMO.get_or_init(|| service.is_demo());
    let (store, key) = service.sessions();
    let https = service.public_url().starts_with("https://");
    let lifetime = SIGN_IN_LIFETIME.try_into().expect("a month fits");
    let sessions = SessionManagerLayer::new(store)
        // With this prefix, a browser lets no other host of the same site set the cookie.
        .with_name(if https { "__Host-tidings" } else { "tidings" })
        .with_secure(https)
        // Lax, so that a link to a delivery works from a chat or a ticket.
        .with_same_site(SameSite::Lax)
        .with_expiry(Expiry::OnInactivity(lifetime))
        .with_signed(Key::from(&key));
    let public_url: Arc<str> = service.public_url().into();
    mount(pages::routes())
        .layer(sessions)
        .layer(middleware::from_fn_with_state(public_url, web::security::guard))
        // These use no cookie, and a mail provider posts to one of them from its own site.
        .merge(mount(pages::recipient_routes()).layer(middleware::map_response(center::protect)))
        .merge(web::assets::router())
}

/// Every route but the assets', for the test that none gives anything away.
pub fn routes() -> Vec<(Method, String)> {
    pages::routes()
        .into_iter()
        .chain(pages::recipient_routes())
        .map(|route| (route.method, route.path))
        .collect()
}

/// What to show for a path that leads nowhere, if it is a browser that asks.
pub fn not_found_page(request: &HeaderMap) -> Option<Response> {
    let wants_html = request.get(ACCEPT)?.to_str().ok()?.contains("text/html");
    let page = || web::Failure::from(Error::NotFound("page")).into_response();
    wants_html.then(|| web::security::protect(page()))
}
