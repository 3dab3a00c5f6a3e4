//! Topics and segments.

use axum::{Json, http::StatusCode};
use service::{
    Page,
    segments::{Members, NewSegment, Segment},
    topics::{Topic, TopicChange},
};
use utoipa_axum::routes;

use super::{NoFilter, PageParams, Reply, Routes};
use crate::http::{
    body::JsonBody,
    extract::{Api, List, Path},
    problem::Problem,
};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_topics))
        .routes(routes!(put_topic))
        .routes(routes!(list_segments))
        .routes(routes!(get_segment, put_segment, delete_segment))
        .routes(routes!(preview_segment))
}

/// List topics by key
#[utoipa::path(get, path = "/v1/topics", tag = "Audiences", params(PageParams),
    responses((status = 200, description = "A page", body = Page<Topic>)))]
async fn list_topics(api: Api, List(_none, paging): List<NoFilter, String>) -> Reply<Page<Topic>> {
    Ok(Json(api.service.topics(&api.caller, paging).await?))
}

/// Create a topic, or merge changes into it
#[utoipa::path(put, path = "/v1/topics/{key}", tag = "Audiences", request_body = TopicChange,
    responses((status = 200, description = "The topic", body = Topic)))]
async fn put_topic(
    api: Api,
    Path(key): Path<String>,
    JsonBody(change): JsonBody<TopicChange>,
) -> Reply<Topic> {
    Ok(Json(api.service.put_topic(&api.caller, &key, change).await?))
}

/// List segments by key
#[utoipa::path(get, path = "/v1/segments", tag = "Audiences", params(PageParams),
    responses((status = 200, description = "A page", body = Page<Segment>)))]
async fn list_segments(
    api: Api,
    List(_none, paging): List<NoFilter, String>,
) -> Reply<Page<Segment>> {
    Ok(Json(api.service.segments(&api.caller, paging).await?))
}

/// Read a segment
#[utoipa::path(get, path = "/v1/segments/{key}", tag = "Audiences",
    responses((status = 200, description = "The segment", body = Segment)))]
async fn get_segment(api: Api, Path(key): Path<String>) -> Reply<Segment> {
    Ok(Json(api.service.segment(&api.caller, &key).await?))
}

/// Create or replace a segment
#[utoipa::path(put, path = "/v1/segments/{key}", tag = "Audiences", request_body = NewSegment,
    responses((status = 200, description = "The segment", body = Segment)))]
async fn put_segment(
    api: Api,
    Path(key): Path<String>,
    JsonBody(new): JsonBody<NewSegment>,
) -> Reply<Segment> {
    Ok(Json(api.service.put_segment(&api.caller, &key, new).await?))
}

/// Delete a segment
#[utoipa::path(delete, path = "/v1/segments/{key}", tag = "Audiences",
    responses((status = 204, description = "It is gone")))]
async fn delete_segment(api: Api, Path(key): Path<String>) -> Result<StatusCode, Problem> {
    api.service.remove_segment(&api.caller, &key).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Count and sample the people whom a rule picks, without saving it
#[utoipa::path(post, path = "/v1/segment-previews", tag = "Audiences", request_body = NewSegment,
    responses((status = 200, description = "Who is in it now", body = Members)))]
async fn preview_segment(api: Api, JsonBody(new): JsonBody<NewSegment>) -> Reply<Members> {
    Ok(Json(api.service.members(&api.caller, &new.rule).await?))
}
