//! Importing recipients from a file.

use axum::{
    Json,
    body::{Body, HttpBody},
    http::StatusCode,
    response::Response,
};
use domain::ImportId;
use serde::Deserialize;
use service::{
    Page,
    imports::{DateOrder, Import, ImportReport, MOST_BYTES, Then, too_large},
};
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::{NoFilter, PageParams, Reply, ReplyWithStatus, Routes};
use crate::http::{
    extract::{Api, List, Path},
    problem::Problem,
};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(start_import, list_imports))
        .routes(routes!(get_import))
        .routes(routes!(get_import_errors))
        .routes(routes!(cancel_import))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Hints {
    /// What to call it in the list of imports.
    name: Option<String>,
    /// The column that has the recipients' ids, if it is not called `id`.
    id_column: Option<String>,
    /// `day_first` or `month_first`, if the dates do not show which.
    #[param(value_type = Option<String>)]
    date_order: Option<DateOrder>,
}

/// Import recipients from a CSV or xlsx file, sent as the body
#[utoipa::path(post, path = "/v1/imports", tag = "Imports", params(Hints),
    request_body(content = String, content_type = "application/octet-stream"),
    responses((status = 202, description = "The file is readable, and stored", body = Import)))]
async fn start_import(
    api: Api,
    List(hints, _paging): List<Hints, String>,
    body: Body,
) -> ReplyWithStatus<Import> {
    if body.size_hint().lower() > MOST_BYTES {
        return Err(too_large().into());
    }
    let name = hints.name.as_deref().unwrap_or("Sent through the API");
    let then = Then::Start { id_column: hints.id_column.as_deref(), date_order: hints.date_order };
    Ok((
        StatusCode::ACCEPTED,
        Json(api.service.import(&api.caller, name, body.into_data_stream(), then).await?),
    ))
}

/// List the last 30 days' imports, newest first
#[utoipa::path(get, path = "/v1/imports", tag = "Imports", params(PageParams),
    responses((status = 200, description = "A page", body = Page<Import>)))]
async fn list_imports(
    api: Api,
    List(_none, paging): List<NoFilter, ImportId>,
) -> Reply<Page<Import>> {
    Ok(Json(api.service.imports(&api.caller, paging).await?))
}

/// Read an import's progress and its first bad rows
#[utoipa::path(get, path = "/v1/imports/{id}", tag = "Imports",
    responses((status = 200, description = "The import", body = ImportReport)))]
async fn get_import(api: Api, Path(id): Path<ImportId>) -> Reply<ImportReport> {
    Ok(Json(api.service.import_report(&api.caller, id).await?))
}

/// Download all of an import's bad rows
#[utoipa::path(get, path = "/v1/imports/{id}/errors", tag = "Imports",
    responses((status = 200, description = "Each with its line and problem", content_type = "text/csv", body = String)))]
async fn get_import_errors(api: Api, Path(id): Path<ImportId>) -> Result<Response, Problem> {
    Ok(app::download(api.service.import_errors(&api.caller, id).await?))
}

/// Stop an import, keeping the rows that it has applied
#[utoipa::path(post, path = "/v1/imports/{id}/cancel", tag = "Imports",
    responses((status = 200, description = "The import", body = ImportReport)))]
async fn cancel_import(api: Api, Path(id): Path<ImportId>) -> Reply<ImportReport> {
    Ok(Json(api.service.cancel_import(&api.caller, id).await?))
}
