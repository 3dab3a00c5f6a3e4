//! Sending, reading back and cancelling.

use axum::{
    Json,
    http::{HeaderMap, StatusCode},
};
use domain::{Invalid, NotificationId, send::SendRequest};
use serde::Serialize;
use service::{
    control::Cancellation,
    history::NotificationStory,
    intake::{Accepted, Batch, DryRun, OlderRequest, Sent},
};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::{Reply, ReplyWithStatus, Routes};
use crate::http::{
    body::Body,
    extract::{Api, Path},
    problem::Problem,
};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(send_notification))
        .routes(routes!(send_older))
        .routes(routes!(send_batch))
        .routes(routes!(get_notification))
        .routes(routes!(cancel_notification))
}

fn idempotency_key(headers: &HeaderMap) -> Result<Option<&str>, Invalid> {
    let key = headers.get("idempotency-key").map(|value| str::from_utf8(value.as_bytes()));
    key.transpose().map_err(|_| Invalid::new("key", "Idempotency-Key must be UTF-8."))
}

/// Send a notification, in the older request shape
#[utoipa::path(post, path = "/send-notification", tag = "Notifications", request_body = OlderRequest,
    responses((status = 202, description = "Stored durably", body = Accepted)))]
async fn send_older(api: Api, headers: HeaderMap, body: Body<1>) -> ReplyWithStatus<Accepted> {
    let accepted =
        api.service.send_older(&api.caller, &body.bytes, idempotency_key(&headers)?).await?;
    Ok((StatusCode::ACCEPTED, Json(accepted)))
}

/// Send a notification
#[utoipa::path(post, path = "/v1/notifications", tag = "Notifications", request_body = SendRequest,
    params(("Idempotency-Key" = Option<String>, Header, description = "In place of `key`")),
    responses((status = 202, description = "Stored durably", body = Accepted),
        (status = 200, description = "For a dry run, what would happen", body = DryRun)))]
async fn send_notification(api: Api, headers: HeaderMap, body: Body<36>) -> ReplyWithStatus<Sent> {
    let key = idempotency_key(&headers)?;
    let sent = api.service.send(&api.caller, &body.bytes, key).await?;
    let status =
        if matches!(sent, Sent::DryRun(_)) { StatusCode::OK } else { StatusCode::ACCEPTED };
    Ok((status, Json(sent)))
}

#[derive(Serialize, ToSchema)]
struct BatchReply {
    /// One for each notification, in order.
    data: Vec<BatchResult>,
}

#[derive(Serialize, ToSchema)]
#[serde(untagged)]
enum BatchResult {
    Accepted(Accepted),
    Refused(Problem),
}

/// Send up to 1,000 notifications
#[utoipa::path(post, path = "/v1/notifications/batch", tag = "Notifications", request_body = Batch,
    responses((status = 202, description = "Each was stored or refused", body = BatchReply)))]
async fn send_batch(api: Api, body: Body<10>) -> ReplyWithStatus<BatchReply> {
    let results = api.service.send_batch(&api.caller, &body.bytes).await?;
    if let Some(cause) = results.iter().find_map(|result| result.as_ref().err()?.cause()) {
        tracing::error!(request = %api.request, cause, "part of a batch failed");
    }
    let data = results.into_iter().map(|result| match result {
        Ok(accepted) => BatchResult::Accepted(accepted),
        Err(error) => BatchResult::Refused(Problem::from(error).with_request(api.request)),
    });
    Ok((StatusCode::ACCEPTED, Json(BatchReply { data: data.collect() })))
}

/// Read a notification and its deliveries
#[utoipa::path(get, path = "/v1/notifications/{id}", tag = "Notifications",
    responses((status = 200, description = "The notification", body = NotificationStory)))]
async fn get_notification(api: Api, Path(id): Path<NotificationId>) -> Reply<NotificationStory> {
    Ok(Json(api.service.notification(&api.caller, id).await?))
}

/// Cancel the deliveries that still wait
#[utoipa::path(post, path = "/v1/notifications/{id}/cancel", tag = "Notifications",
    responses((status = 200, description = "What was stopped", body = Cancellation)))]
async fn cancel_notification(api: Api, Path(id): Path<NotificationId>) -> Reply<Cancellation> {
    Ok(Json(api.service.cancel(&api.caller, id).await?))
}
