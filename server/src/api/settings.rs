//! What a tenant's two environments share.

use axum::Json;
use domain::Category;
use service::{
    Page,
    tenants::{Settings, SettingsChange},
};
use utoipa_axum::routes;

use super::{Reply, Routes};
use crate::http::{body::JsonBody, extract::Api};

pub fn routes() -> Routes {
    Routes::new().routes(routes!(get_settings, change_settings)).routes(routes!(list_categories))
}

/// Read the tenant's settings and limits
#[utoipa::path(get, path = "/v1/settings", tag = "Settings",
    responses((status = 200, description = "The settings", body = Settings)))]
async fn get_settings(api: Api) -> Reply<Settings> {
    Ok(Json(api.service.settings(&api.caller)?))
}

/// Change the tenant's settings, with a live key
#[utoipa::path(patch, path = "/v1/settings", tag = "Settings", request_body = SettingsChange,
    responses((status = 200, description = "The settings", body = Settings)))]
async fn change_settings(api: Api, JsonBody(change): JsonBody<SettingsChange>) -> Reply<Settings> {
    Ok(Json(api.service.change_settings(&api.caller, change).await?))
}

/// List categories
#[utoipa::path(get, path = "/v1/categories", tag = "Settings",
    responses((status = 200, description = "All of them", body = Page<Category>)))]
async fn list_categories(api: Api) -> Reply<Page<Category>> {
    Ok(Json(api.service.categories(&api.caller)?))
}
