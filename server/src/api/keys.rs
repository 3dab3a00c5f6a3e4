//! API keys.

use axum::{Json, http::StatusCode};
use domain::KeyId;
use service::{
    Page,
    keys::{ApiKey, MintedKey, NewKey, Roll},
};
use utoipa_axum::routes;

use super::{NoFilter, PageParams, Reply, ReplyWithStatus, Routes};
use crate::http::{
    body::JsonBody,
    extract::{Api, List, Path},
};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(create_key, list_keys))
        .routes(routes!(revoke_key))
        .routes(routes!(roll_key))
}

/// Create a key for this environment
#[utoipa::path(post, path = "/v1/keys", tag = "Keys", request_body = NewKey,
    responses((status = 201, description = "The key, with its secret", body = MintedKey)))]
async fn create_key(api: Api, JsonBody(new): JsonBody<NewKey>) -> ReplyWithStatus<MintedKey> {
    Ok((StatusCode::CREATED, Json(api.service.create_key(&api.caller, new).await?)))
}

/// List keys, newest first
#[utoipa::path(get, path = "/v1/keys", tag = "Keys", params(PageParams),
    responses((status = 200, description = "A page", body = Page<ApiKey>)))]
async fn list_keys(api: Api, list: List<NoFilter, KeyId>) -> Reply<Page<ApiKey>> {
    Ok(Json(api.service.keys(&api.caller, list.1).await?))
}

/// Revoke a key
#[utoipa::path(delete, path = "/v1/keys/{id}", tag = "Keys",
    responses((status = 200, description = "The revoked key", body = ApiKey)))]
async fn revoke_key(api: Api, Path(id): Path<KeyId>) -> Reply<ApiKey> {
    Ok(Json(api.service.revoke_key(&api.caller, id).await?))
}

/// Replace a key; the old one works until the overlap ends
#[utoipa::path(post, path = "/v1/keys/{id}/roll", tag = "Keys", request_body = Roll,
    responses((status = 201, description = "The new key, with its secret", body = MintedKey)))]
async fn roll_key(
    api: Api,
    Path(id): Path<KeyId>,
    JsonBody(roll): JsonBody<Roll>,
) -> ReplyWithStatus<MintedKey> {
    Ok((StatusCode::CREATED, Json(api.service.roll_key(&api.caller, id, roll).await?)))
}
