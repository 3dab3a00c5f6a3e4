//! Outbound webhooks.

use axum::{Json, http::StatusCode};
use domain::{WebhookId, WebhookMessageId};
use service::{
    Page,
    keys::Roll,
    webhooks::{Message, Replay, Replayed, Webhook, WebhookAndSecret, WebhookChange},
};
use utoipa_axum::routes;

use super::{NoFilter, PageParams, Reply, ReplyWithStatus, Routes};
use crate::http::{
    body::JsonBody,
    extract::{Api, List, Path},
};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(create_webhook, list_webhooks))
        .routes(routes!(get_webhook, change_webhook, delete_webhook))
        .routes(routes!(roll_webhook))
        .routes(routes!(list_webhook_messages))
        .routes(routes!(replay_webhook))
}

/// Add a webhook
#[utoipa::path(post, path = "/v1/webhooks", tag = "Webhooks", request_body = WebhookChange,
    responses((status = 201, description = "The webhook, with its secret", body = WebhookAndSecret)))]
async fn create_webhook(
    api: Api,
    JsonBody(new): JsonBody<WebhookChange>,
) -> ReplyWithStatus<WebhookAndSecret> {
    Ok((StatusCode::CREATED, Json(api.service.add_webhook(&api.caller, new).await?)))
}

/// List webhooks
#[utoipa::path(get, path = "/v1/webhooks", tag = "Webhooks",
    responses((status = 200, description = "All of them", body = Page<Webhook>)))]
async fn list_webhooks(api: Api) -> Reply<Page<Webhook>> {
    Ok(Json(api.service.webhooks(&api.caller).await?))
}

/// Read a webhook
#[utoipa::path(get, path = "/v1/webhooks/{id}", tag = "Webhooks",
    responses((status = 200, description = "The webhook", body = Webhook)))]
async fn get_webhook(api: Api, Path(id): Path<WebhookId>) -> Reply<Webhook> {
    Ok(Json(api.service.webhook(&api.caller, id).await?))
}

/// Change a webhook
#[utoipa::path(patch, path = "/v1/webhooks/{id}", tag = "Webhooks", request_body = WebhookChange,
    responses((status = 200, description = "The webhook", body = Webhook)))]
async fn change_webhook(
    api: Api,
    Path(id): Path<WebhookId>,
    JsonBody(change): JsonBody<WebhookChange>,
) -> Reply<Webhook> {
    Ok(Json(api.service.change_webhook(&api.caller, id, change).await?))
}

/// Delete a webhook and its messages
#[utoipa::path(delete, path = "/v1/webhooks/{id}", tag = "Webhooks",
    responses((status = 200, description = "The deleted webhook", body = Webhook)))]
async fn delete_webhook(api: Api, Path(id): Path<WebhookId>) -> Reply<Webhook> {
    Ok(Json(api.service.delete_webhook(&api.caller, id).await?))
}

/// Replace a webhook's secret; the old one also signs until the overlap ends
#[utoipa::path(post, path = "/v1/webhooks/{id}/roll", tag = "Webhooks", request_body = Roll,
    responses((status = 200, description = "The webhook, with its new secret", body = WebhookAndSecret)))]
async fn roll_webhook(
    api: Api,
    Path(id): Path<WebhookId>,
    JsonBody(roll): JsonBody<Roll>,
) -> Reply<WebhookAndSecret> {
    Ok(Json(api.service.roll_webhook(&api.caller, id, roll).await?))
}

/// List a webhook's messages of the last week and their attempts, newest first
#[utoipa::path(get, path = "/v1/webhooks/{id}/messages", tag = "Webhooks", params(PageParams),
    responses((status = 200, description = "A page", body = Page<Message>)))]
async fn list_webhook_messages(
    api: Api,
    Path(id): Path<WebhookId>,
    list: List<NoFilter, WebhookMessageId>,
) -> Reply<Page<Message>> {
    Ok(Json(api.service.webhook_messages(&api.caller, id, list.1).await?))
}

/// Send one message again, or all that have failed
#[utoipa::path(post, path = "/v1/webhooks/{id}/replay", tag = "Webhooks", request_body = Replay,
    responses((status = 200, description = "How many are due again", body = Replayed)))]
async fn replay_webhook(
    api: Api,
    Path(id): Path<WebhookId>,
    JsonBody(which): JsonBody<Replay>,
) -> Reply<Replayed> {
    Ok(Json(api.service.replay(&api.caller, id, which).await?))
}
