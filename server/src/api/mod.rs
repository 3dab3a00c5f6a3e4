//! The JSON API. Routes are registered together with their description, so neither can be
//! missing from the other.

mod audiences;
mod campaigns;
mod consent;
mod deliveries;
mod description;
mod imports;
mod inbox;
mod keys;
mod metrics;
mod notifications;
mod providers;
mod recipients;
mod settings;
mod team;
mod templates;
mod webhooks;

use std::sync::Arc;

use axum::{Json, Router, http::StatusCode, routing::get};
use serde::Deserialize;
use service::Service;
use utoipa::{IntoParams, OpenApi};
use utoipa_axum::router::OpenApiRouter;

use crate::http::problem::Problem;

type Routes = OpenApiRouter<Arc<Service>>;
type Reply<T> = Result<Json<T>, Problem>;
type ReplyWithStatus<T> = Result<(StatusCode, Json<T>), Problem>;

#[derive(IntoParams)]
#[into_params(parameter_in = Query)]
#[expect(dead_code, reason = "describes what the `List` extractor reads")]
struct PageParams {
    /// From 1 to 1000; 50 by default.
    limit: Option<u32>,
    /// The `next` of the page before.
    after: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct NoFilter {}

pub fn described_routes() -> (Router<Arc<Service>>, serde_json::Value) {
    let (router, description) = Routes::with_openapi(description::Base::openapi())
        .merge(notifications::routes())
        .merge(deliveries::routes())
        .merge(metrics::routes())
        .merge(recipients::routes())
        .merge(consent::routes())
        .merge(imports::routes())
        .merge(audiences::routes())
        .merge(campaigns::routes())
        .merge(inbox::routes())
        .merge(templates::routes())
        .merge(providers::routes())
        .merge(webhooks::routes())
        .merge(keys::routes())
        .merge(team::routes())
        .merge(settings::routes())
        .split_for_parts();

    (router, description::completed(description))
}

pub fn routes() -> Router<Arc<Service>> {
    let (router, description) = described_routes();
    let description = Arc::new(description);
    let for_page = description.clone();
    router
        .route("/openapi.json", get(async move || Json(description)))
        .route("/reference", get(async move || app::reference_page(&for_page)))
}
