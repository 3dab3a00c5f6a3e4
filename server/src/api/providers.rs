//! Provider accounts.

use axum::{Json, http::StatusCode};
use domain::AccountId;
use service::{
    Page,
    accounts::{NewProvider, Provider, ProviderChange},
    health::Health,
};
use utoipa_axum::routes;

use super::{Reply, ReplyWithStatus, Routes};
use crate::http::{
    body::JsonBody,
    extract::{Api, Path},
};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(add_provider, list_providers))
        .routes(routes!(get_provider, change_provider))
        .routes(routes!(get_health))
}

/// Connect a provider account
#[utoipa::path(post, path = "/v1/providers", tag = "Providers", request_body = NewProvider,
    responses((status = 201, description = "The account", body = Provider)))]
async fn add_provider(api: Api, JsonBody(new): JsonBody<NewProvider>) -> ReplyWithStatus<Provider> {
    Ok((StatusCode::CREATED, Json(api.service.add_provider(&api.caller, new).await?)))
}

/// List provider accounts
#[utoipa::path(get, path = "/v1/providers", tag = "Providers",
    responses((status = 200, description = "All of them", body = Page<Provider>)))]
async fn list_providers(api: Api) -> Reply<Page<Provider>> {
    Ok(Json(api.service.providers(&api.caller).await?))
}

/// Read a provider account
#[utoipa::path(get, path = "/v1/providers/{id}", tag = "Providers",
    responses((status = 200, description = "The account", body = Provider)))]
async fn get_provider(api: Api, Path(id): Path<AccountId>) -> Reply<Provider> {
    Ok(Json(api.service.provider(&api.caller, id).await?))
}

/// Change or disable a provider account
#[utoipa::path(patch, path = "/v1/providers/{id}", tag = "Providers", request_body = ProviderChange,
    responses((status = 200, description = "The account", body = Provider)))]
async fn change_provider(
    api: Api,
    Path(id): Path<AccountId>,
    JsonBody(change): JsonBody<ProviderChange>,
) -> Reply<Provider> {
    Ok(Json(api.service.change_provider(&api.caller, id, change).await?))
}

/// Read an account's health, quota use and spend
#[utoipa::path(get, path = "/v1/providers/{id}/health", tag = "Providers",
    responses((status = 200, description = "How it is doing", body = Health)))]
async fn get_health(api: Api, Path(id): Path<AccountId>) -> Reply<Health> {
    Ok(Json(api.service.health(&api.caller, id).await?))
}
