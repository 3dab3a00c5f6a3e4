//! The log: deliveries, refused sends, and the sandbox.

use axum::{Json, http::StatusCode};
use domain::{AlertId, Channel, DeliveryId, RefusalId};
use serde::Deserialize;
use serde_json::{Value, json};
use service::{
    Page,
    alerts::Alert,
    content::{self, Capture},
    control::{BulkRetried, BulkRetry, Retried},
    health::Attention,
    history::{Delivery, DeliveryStory},
    log::LogFilter,
    receipts::NewEvent,
    refusals::{self, Refusal},
};
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::{NoFilter, PageParams, Reply, ReplyWithStatus, Routes};
use crate::http::{
    body::JsonBody,
    extract::{Api, ApiOrInbox, List, Path},
};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_deliveries))
        .routes(routes!(get_delivery))
        .routes(routes!(retry_delivery))
        .routes(routes!(retry_deliveries))
        .routes(routes!(add_event))
        .routes(routes!(get_attention))
        .routes(routes!(list_alerts))
        .routes(routes!(list_refusals))
        .routes(routes!(list_sandbox_messages))
}

/// List deliveries, newest first
#[utoipa::path(get, path = "/v1/deliveries", tag = "Log", params(LogFilter, PageParams),
    responses((status = 200, description = "A page", body = Page<Delivery>)))]
async fn list_deliveries(
    api: Api,
    List(by, paging): List<LogFilter, DeliveryId>,
) -> Reply<Page<Delivery>> {
    Ok(Json(api.service.deliveries(&api.caller, &by, paging).await?))
}

/// Read a delivery with its attempts, timeline and cost
#[utoipa::path(get, path = "/v1/deliveries/{id}", tag = "Log",
    responses((status = 200, description = "The delivery", body = DeliveryStory)))]
async fn get_delivery(api: Api, Path(id): Path<DeliveryId>) -> Reply<DeliveryStory> {
    Ok(Json(api.service.delivery(&api.caller, id).await?))
}

/// Retry a failed, expired or unknown delivery
#[utoipa::path(post, path = "/v1/deliveries/{id}/retry", tag = "Log",
    responses((status = 202, description = "It is queued again", body = Retried)))]
async fn retry_delivery(api: Api, Path(id): Path<DeliveryId>) -> ReplyWithStatus<Retried> {
    Ok((StatusCode::ACCEPTED, Json(api.service.retry(&api.caller, id).await?)))
}

/// Retry the deliveries of one status, and of one cause if given
#[utoipa::path(post, path = "/v1/deliveries/retry", tag = "Log", request_body = BulkRetry,
    responses((status = 202, description = "They are queued again", body = BulkRetried)))]
async fn retry_deliveries(
    api: Api,
    JsonBody(which): JsonBody<BulkRetry>,
) -> ReplyWithStatus<BulkRetried> {
    Ok((StatusCode::ACCEPTED, Json(api.service.retry_many(&api.caller, which).await?)))
}

/// Report that a message was read or clicked
#[utoipa::path(post, path = "/v1/deliveries/{id}/events", tag = "Log", request_body = NewEvent,
    security(("key" = []), ("inbox_token" = [])),
    responses((status = 202, description = "Stored durably; it joins the timeline within a second", body = Object)))]
async fn add_event(
    who: ApiOrInbox,
    Path(id): Path<DeliveryId>,
    JsonBody(event): JsonBody<NewEvent>,
) -> ReplyWithStatus<Value> {
    match who {
        ApiOrInbox::Api(api) => api.service.add_event(&api.caller, id, event).await?,
        ApiOrInbox::Inbox(inbox) => inbox.service.add_own_event(&inbox.reader, id, event).await?,
    }
    Ok((StatusCode::ACCEPTED, Json(json!({"id": id}))))
}

/// List dead letters, unknowns and broken accounts, by cause
#[utoipa::path(get, path = "/v1/attention", tag = "Log",
    responses((status = 200, description = "What needs attention", body = Attention)))]
async fn get_attention(api: Api) -> Reply<Attention> {
    Ok(Json(api.service.attention(&api.caller).await?))
}

/// List alerts, newest first
#[utoipa::path(get, path = "/v1/alerts", tag = "Log", params(PageParams),
    responses((status = 200, description = "A page", body = Page<Alert>)))]
async fn list_alerts(api: Api, List(_none, paging): List<NoFilter, AlertId>) -> Reply<Page<Alert>> {
    Ok(Json(api.service.alerts(&api.caller, paging).await?))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct RefusalFilter {
    key: Option<String>,
    recipient: Option<String>,
}

/// List refused and duplicate sends, newest first
#[utoipa::path(get, path = "/v1/refusals", tag = "Log", params(RefusalFilter, PageParams),
    responses((status = 200, description = "A page", body = Page<Refusal>)))]
async fn list_refusals(
    api: Api,
    List(by, paging): List<RefusalFilter, RefusalId>,
) -> Reply<Page<Refusal>> {
    let filter = refusals::Filter {
        key: by.key.as_deref(),
        recipient: by.recipient.as_deref(),
        search: None,
    };
    Ok(Json(api.service.refusals(&api.caller, &filter, paging).await?))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct SandboxFilter {
    channel: Option<Channel>,
    recipient: Option<String>,
}

/// List what the test environment captured, newest first
#[utoipa::path(get, path = "/v1/sandbox/messages", tag = "Log", params(SandboxFilter, PageParams),
    responses((status = 200, description = "A page", body = Page<Capture>)))]
async fn list_sandbox_messages(
    api: Api,
    List(by, paging): List<SandboxFilter, DeliveryId>,
) -> Reply<Page<Capture>> {
    let filter = content::SandboxFilter {
        channel: by.channel,
        recipient: by.recipient.as_deref(),
        delivery: None,
    };
    Ok(Json(api.service.sandbox(&api.caller, &filter, paging).await?))
}
