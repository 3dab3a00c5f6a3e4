//! Preferences, consent records and suppressions.

use axum::{Json, http::StatusCode, response::Response};
use domain::{
    SuppressionId,
    consent::{Change, Preferences},
};
use serde::Deserialize;
use service::{
    Page,
    consent::Record,
    suppressions::{NewSuppression, Suppression},
};
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::{NoFilter, PageParams, Reply, ReplyWithStatus, Routes};
use crate::http::{
    body::JsonBody,
    extract::{Api, List, Path},
    problem::Problem,
};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(get_preferences, change_preferences))
        .routes(routes!(list_consent))
        .routes(routes!(export_consent))
        .routes(routes!(list_suppressions, add_suppression))
        .routes(routes!(lift_suppression))
}

/// Read a recipient's preferences, with the opt-outs on their addresses
#[utoipa::path(get, path = "/v1/recipients/{id}/preferences", tag = "Consent",
    responses((status = 200, description = "What they have said", body = Preferences)))]
async fn get_preferences(api: Api, Path(id): Path<String>) -> Reply<Preferences> {
    Ok(Json(api.service.preferences(&api.caller, &id).await?))
}

/// Merge changes into a recipient's preferences
#[utoipa::path(patch, path = "/v1/recipients/{id}/preferences", tag = "Consent", request_body = Change,
    responses((status = 200, description = "What holds from now on", body = Preferences)))]
async fn change_preferences(
    api: Api,
    Path(id): Path<String>,
    JsonBody(change): JsonBody<Change>,
) -> Reply<Preferences> {
    Ok(Json(api.service.change_preferences(&api.caller, &id, change).await?))
}

/// List a recipient's consent records, oldest first
#[utoipa::path(get, path = "/v1/recipients/{id}/consent", tag = "Consent", params(("id" = String, Path), PageParams),
    responses((status = 200, description = "A page", body = Page<Record>)))]
async fn list_consent(
    api: Api,
    Path(id): Path<String>,
    List(_none, paging): List<NoFilter, i32>,
) -> Reply<Page<Record>> {
    Ok(Json(api.service.consent(&api.caller, &id, paging).await?))
}

/// Export everyone's consent records
#[utoipa::path(get, path = "/v1/consent", tag = "Consent",
    responses((status = 200, description = "A row for each", content_type = "text/csv", body = String)))]
async fn export_consent(api: Api) -> Result<Response, Problem> {
    Ok(app::download(api.service.export_consent(&api.caller).await?))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct SuppressionFilter {
    address: Option<String>,
}

/// List suppressed addresses, newest first
#[utoipa::path(get, path = "/v1/suppressions", tag = "Consent", params(SuppressionFilter, PageParams),
    responses((status = 200, description = "A page", body = Page<Suppression>)))]
async fn list_suppressions(
    api: Api,
    List(by, paging): List<SuppressionFilter, SuppressionId>,
) -> Reply<Page<Suppression>> {
    Ok(Json(api.service.suppressions(&api.caller, by.address.as_deref(), paging).await?))
}

/// Suppress an address
#[utoipa::path(post, path = "/v1/suppressions", tag = "Consent", request_body = NewSuppression,
    responses((status = 201, description = "The suppression", body = Suppression)))]
async fn add_suppression(
    api: Api,
    JsonBody(new): JsonBody<NewSuppression>,
) -> ReplyWithStatus<Suppression> {
    Ok((StatusCode::CREATED, Json(api.service.suppress(&api.caller, new).await?)))
}

/// Lift a bounce or a manual suppression
#[utoipa::path(delete, path = "/v1/suppressions/{id}", tag = "Consent",
    responses((status = 204, description = "It is lifted")))]
async fn lift_suppression(api: Api, Path(id): Path<SuppressionId>) -> Result<StatusCode, Problem> {
    api.service.lift_suppression(&api.caller, id).await?;
    Ok(StatusCode::NO_CONTENT)
}
