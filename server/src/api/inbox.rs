//! The inbox. These routes take a recipient's token, and no API key.

use std::{convert::Infallible, time::Duration};

use axum::{
    Json,
    http::HeaderMap,
    response::{
        IntoResponse, Response, Sse,
        sse::{Event, KeepAlive},
    },
};
use domain::{DeliveryId, Invalid, consent::Change, content::Notice};
use futures::StreamExt;
use serde::Deserialize;
use service::{
    Page,
    inbox::{Counts, InboxMessage, InboxPreferences, ReadAll, Update},
};
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::{PageParams, Reply, Routes};
use crate::http::{
    body::JsonBody,
    extract::{Inbox, List, Path},
    problem::Problem,
};

/// Shorter than proxies wait on a silent connection.
const KEEP_ALIVE: Duration = Duration::from_secs(25);

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_inbox))
        .routes(routes!(count_inbox))
        .routes(routes!(stream_inbox))
        .routes(routes!(read_message))
        .routes(routes!(archive_message))
        .routes(routes!(read_all_messages))
        .routes(routes!(get_push))
        .routes(routes!(get_own_preferences, change_own_preferences))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct InboxFilter {
    /// True lists the archive instead.
    archived: Option<bool>,
}

/// List the inbox, newest first
#[utoipa::path(get, path = "/v1/inbox", tag = "Inbox", security(("inbox_token" = [])), params(InboxFilter, PageParams),
    responses((status = 200, description = "A page", body = Page<InboxMessage>)))]
async fn list_inbox(
    inbox: Inbox,
    List(by, paging): List<InboxFilter, i64>,
) -> Reply<Page<InboxMessage>> {
    Ok(Json(inbox.service.inbox(&inbox.reader, by.archived == Some(true), paging).await?))
}

/// Count what is unread
#[utoipa::path(get, path = "/v1/inbox/counts", tag = "Inbox", security(("inbox_token" = [])),
    responses((status = 200, description = "The counts", body = Counts)))]
async fn count_inbox(inbox: Inbox) -> Reply<Counts> {
    Ok(Json(inbox.service.inbox_counts(&inbox.reader).await?))
}

/// Follow the inbox as server-sent events
#[utoipa::path(get, path = "/v1/inbox/stream", tag = "Inbox", security(("inbox_token" = [])),
    params(("Last-Event-ID" = Option<i64>, Header, description = "Everything after it comes first"),
        ("token" = Option<String>, Query, description = "In place of the Authorization header")),
    responses((status = 200, description = "`message` and `counts` events", content_type = "text/event-stream", body = String)))]
async fn stream_inbox(inbox: Inbox, headers: HeaderMap) -> Result<Response, Problem> {
    let after =
        headers.get("last-event-id").map(|id| id.to_str().ok().and_then(|id| id.parse().ok()));
    let after = after
        .map(|id| id.ok_or(Invalid::new("Last-Event-ID", "Use the id of an event.")))
        .transpose()?;
    let events = inbox.service.stream(inbox.reader, after).await?.map(|update| {
        let event = |name, version: i64| Event::default().event(name).id(version.to_string());
        let event = match update {
            Update::Message(version, message) => event("message", version).json_data(message),
            Update::Counts(counts) => event("counts", counts.version).json_data(counts),
        };
        Ok::<_, Infallible>(event.expect("plain data"))
    });
    // The header keeps nginx from holding events back.
    Ok((
        [("x-accel-buffering", "no")],
        Sse::new(events).keep_alive(KeepAlive::new().interval(KEEP_ALIVE)),
    )
        .into_response())
}

/// Mark a message as read
#[utoipa::path(post, path = "/v1/inbox/{id}/read", tag = "Inbox", security(("inbox_token" = [])),
    responses((status = 200, description = "The counts", body = Counts)))]
async fn read_message(inbox: Inbox, Path(id): Path<DeliveryId>) -> Reply<Counts> {
    Ok(Json(inbox.service.mark_message(&inbox.reader, id, false).await?))
}

/// Move a message to the archive
#[utoipa::path(post, path = "/v1/inbox/{id}/archive", tag = "Inbox", security(("inbox_token" = [])),
    responses((status = 200, description = "The counts", body = Counts)))]
async fn archive_message(inbox: Inbox, Path(id): Path<DeliveryId>) -> Reply<Counts> {
    Ok(Json(inbox.service.mark_message(&inbox.reader, id, true).await?))
}

/// Mark every message as read
#[utoipa::path(post, path = "/v1/inbox/read-all", tag = "Inbox", security(("inbox_token" = [])), request_body = ReadAll,
    responses((status = 200, description = "The counts", body = Counts)))]
async fn read_all_messages(inbox: Inbox, JsonBody(which): JsonBody<ReadAll>) -> Reply<Counts> {
    Ok(Json(inbox.service.read_all(&inbox.reader, which).await?))
}

/// Fetch the content behind a push, by the id that it carries
#[utoipa::path(get, path = "/v1/inbox/pushes/{id}", tag = "Inbox", security(("inbox_token" = [])),
    responses((status = 200, description = "What it says", body = Notice)))]
async fn get_push(inbox: Inbox, Path(id): Path<DeliveryId>) -> Reply<Notice> {
    Ok(Json(inbox.service.push_content(&inbox.reader, id).await?))
}

/// Read one's own preferences
#[utoipa::path(get, path = "/v1/inbox/preferences", tag = "Inbox", security(("inbox_token" = [])),
    responses((status = 200, description = "What can be chosen, and what is", body = InboxPreferences)))]
async fn get_own_preferences(inbox: Inbox) -> Reply<InboxPreferences> {
    Ok(Json(inbox.service.inbox_preferences(&inbox.reader).await?))
}

/// Merge changes into one's own preferences
#[utoipa::path(patch, path = "/v1/inbox/preferences", tag = "Inbox", security(("inbox_token" = [])), request_body = Change,
    responses((status = 200, description = "What holds from now on", body = InboxPreferences)))]
async fn change_own_preferences(
    inbox: Inbox,
    JsonBody(change): JsonBody<Change>,
) -> Reply<InboxPreferences> {
    Ok(Json(inbox.service.change_inbox_preferences(&inbox.reader, change).await?))
}
