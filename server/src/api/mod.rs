//! The JSON API. Routes are registered together with their description, so neither can be
//! missing from the other.

mod audiences;
mod campaigns;
mod consent;
mod deliveries;
mod imports;
mod inbox;
mod keys;
mod metrics;
mod notifications;
mod providers;
mod recipients;
mod settings;
mod templates;

use std::sync::Arc;

use axum::{Json, Router, http::StatusCode, routing::get};
use serde::Deserialize;
use service::Service;
use utoipa::{
    IntoParams, OpenApi,
    openapi::{
        ContentBuilder, Ref, ResponseBuilder,
        security::{Http, HttpAuthScheme, SecurityScheme},
    },
};
use utoipa_axum::router::OpenApiRouter;

use crate::http::problem::Problem;

type Routes = OpenApiRouter<Arc<Service>>;
type Reply<T> = Result<Json<T>, Problem>;
type ReplyWithStatus<T> = Result<(StatusCode, Json<T>), Problem>;

#[derive(OpenApi)]
#[openapi(info(title = "Tidings"), components(schemas(Problem)), security(("key" = [])))]
struct Description;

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

pub fn routes() -> Router<Arc<Service>> {
    let (router, mut description) = Routes::with_openapi(Description::openapi())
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
        .merge(keys::routes())
        .merge(settings::routes())
        .split_for_parts();

    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    description
        .components
        .get_or_insert_default()
        .add_security_schemes_from_iter([("key", bearer.clone()), ("inbox_token", bearer)]);
    let problem = ContentBuilder::new().schema(Some(Ref::from_schema_name("Problem"))).build();
    let refusal = ResponseBuilder::new().description("A refusal or a failure");
    let refusal = refusal.content("application/problem+json", problem).build();
    for path in description.paths.paths.values_mut() {
        let methods =
            [&mut path.get, &mut path.put, &mut path.post, &mut path.patch, &mut path.delete];
        for operation in methods.into_iter().flatten() {
            operation.responses.responses.insert("default".to_owned(), refusal.clone().into());
        }
    }
    let description = Arc::new(description);
    router.route("/openapi.json", get(async move || Json(description)))
}
