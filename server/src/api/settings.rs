//! What a tenant's two environments share.

use axum::Json;
use domain::Category;
use service::{
    Page,
    categories::CategoryChange,
    settings::{SettingsAndLimits, SettingsChange},
};
use utoipa_axum::routes;

use super::{Reply, Routes};
use crate::http::{
    body::{Body, JsonBody},
    extract::{Api, Path},
};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(get_settings, change_settings))
        .routes(routes!(set_logo, remove_logo))
        .routes(routes!(list_categories))
        .routes(routes!(put_category))
}

/// Read the tenant's settings and limits
#[utoipa::path(get, path = "/v1/settings", tag = "Settings",
    responses((status = 200, description = "The settings", body = SettingsAndLimits)))]
async fn get_settings(api: Api) -> Reply<SettingsAndLimits> {
    Ok(Json(api.service.settings(&api.caller)?))
}

/// Change the tenant's settings, with a live key
#[utoipa::path(patch, path = "/v1/settings", tag = "Settings", request_body = SettingsChange,
    responses((status = 200, description = "The settings", body = SettingsAndLimits)))]
async fn change_settings(
    api: Api,
    JsonBody(change): JsonBody<SettingsChange>,
) -> Reply<SettingsAndLimits> {
    Ok(Json(api.service.change_settings(&api.caller, change).await?))
}

/// List categories
#[utoipa::path(get, path = "/v1/categories", tag = "Settings",
    responses((status = 200, description = "All of them", body = Page<Category>)))]
async fn list_categories(api: Api) -> Reply<Page<Category>> {
    Ok(Json(api.service.categories(&api.caller)?))
}

/// Create a category or merge changes into it, with a live key
#[utoipa::path(put, path = "/v1/categories/{key}", tag = "Settings", request_body = CategoryChange,
    responses((status = 200, description = "The category", body = Category)))]
async fn put_category(
    api: Api,
    Path(key): Path<String>,
    JsonBody(change): JsonBody<CategoryChange>,
) -> Reply<Category> {
    Ok(Json(api.service.put_category(&api.caller, &key, change).await?))
}

/// Set the logo to the PNG, JPEG or GIF in the body, with a live key
#[utoipa::path(put, path = "/v1/settings/logo", tag = "Settings",
    request_body(content = String, content_type = "image/*"),
    responses((status = 200, description = "The settings", body = SettingsAndLimits)))]
async fn set_logo(api: Api, body: Body<1>) -> Reply<SettingsAndLimits> {
    Ok(Json(api.service.set_logo(&api.caller, Some(&body.bytes)).await?))
}

/// Remove the logo, with a live key
#[utoipa::path(delete, path = "/v1/settings/logo", tag = "Settings",
    responses((status = 200, description = "The settings", body = SettingsAndLimits)))]
async fn remove_logo(api: Api) -> Reply<SettingsAndLimits> {
    Ok(Json(api.service.set_logo(&api.caller, None).await?))
}
