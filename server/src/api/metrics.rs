//! The overview's figures.

use axum::{
    Json,
    response::{IntoResponse, Response},
};
use service::metrics::{Format, Metrics, MetricsQuery};
use utoipa_axum::routes;

use super::Routes;
use crate::http::{
    extract::{Api, List},
    problem::Problem,
};

pub fn routes() -> Routes {
    Routes::new().routes(routes!(get_metrics))
}

/// Read counts, times, rates and costs, as JSON or CSV
#[utoipa::path(get, path = "/v1/metrics", tag = "Log", params(MetricsQuery),
    responses((status = 200, description = "The figures", body = Metrics)))]
async fn get_metrics(
    api: Api,
    List(query, _paging): List<MetricsQuery, String>,
) -> Result<Response, Problem> {
    let metrics = api.service.metrics(&api.caller, &query).await?;
    Ok(match query.format {
        Some(Format::Csv) => app::download(metrics.to_csv()),
        _ => Json(metrics).into_response(),
    })
}
