//! Campaigns.

use axum::{Json, http::StatusCode};
use domain::{CampaignId, campaign::Plan};
use service::{
    Page,
    campaigns::{Campaign, CampaignForecast, TestSend},
    intake::Accepted,
};
use utoipa_axum::routes;

use super::{NoFilter, PageParams, Reply, ReplyWithStatus, Routes};
use crate::http::{
    body::JsonBody,
    extract::{Api, List, Path},
};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_campaigns, add_campaign))
        .routes(routes!(get_campaign, edit_campaign))
        .routes(routes!(forecast_campaign))
        .routes(routes!(test_campaign))
        .routes(routes!(start_campaign))
        .routes(routes!(pause_campaign))
        .routes(routes!(resume_campaign))
        .routes(routes!(cancel_campaign))
}

/// List campaigns, newest first
#[utoipa::path(get, path = "/v1/campaigns", tag = "Campaigns", params(PageParams),
    responses((status = 200, description = "A page", body = Page<Campaign>)))]
async fn list_campaigns(
    api: Api,
    List(_none, paging): List<NoFilter, CampaignId>,
) -> Reply<Page<Campaign>> {
    Ok(Json(api.service.campaigns(&api.caller, paging).await?))
}

/// Draft a campaign
#[utoipa::path(post, path = "/v1/campaigns", tag = "Campaigns", request_body = Plan,
    responses((status = 201, description = "The draft", body = Campaign)))]
async fn add_campaign(api: Api, JsonBody(plan): JsonBody<Plan>) -> ReplyWithStatus<Campaign> {
    Ok((StatusCode::CREATED, Json(api.service.add_campaign(&api.caller, plan).await?)))
}

/// Read a campaign and its progress
#[utoipa::path(get, path = "/v1/campaigns/{id}", tag = "Campaigns",
    responses((status = 200, description = "The campaign", body = Campaign)))]
async fn get_campaign(api: Api, Path(id): Path<CampaignId>) -> Reply<Campaign> {
    Ok(Json(api.service.campaign(&api.caller, id).await?))
}

/// Replace a draft
#[utoipa::path(put, path = "/v1/campaigns/{id}", tag = "Campaigns", request_body = Plan,
    responses((status = 200, description = "The draft", body = Campaign)))]
async fn edit_campaign(
    api: Api,
    Path(id): Path<CampaignId>,
    JsonBody(plan): JsonBody<Plan>,
) -> Reply<Campaign> {
    Ok(Json(api.service.edit_campaign(&api.caller, id, plan).await?))
}

/// Foresee whom a draft would reach, how long it would take and what it would cost
#[utoipa::path(get, path = "/v1/campaigns/{id}/forecast", tag = "Campaigns",
    responses((status = 200, description = "If it were started now", body = CampaignForecast)))]
async fn forecast_campaign(api: Api, Path(id): Path<CampaignId>) -> Reply<CampaignForecast> {
    Ok(Json(api.service.forecast(&api.caller, id).await?))
}

/// Send a campaign's message to a few people, as an ordinary notification
#[utoipa::path(post, path = "/v1/campaigns/{id}/test", tag = "Campaigns", request_body = TestSend,
    responses((status = 202, description = "Stored durably", body = Accepted)))]
async fn test_campaign(
    api: Api,
    Path(id): Path<CampaignId>,
    JsonBody(test): JsonBody<TestSend>,
) -> ReplyWithStatus<Accepted> {
    Ok((StatusCode::ACCEPTED, Json(api.service.test_campaign(&api.caller, id, test).await?)))
}

/// Start or schedule a campaign, once however often it is asked
#[utoipa::path(post, path = "/v1/campaigns/{id}/start", tag = "Campaigns",
    responses((status = 200, description = "The campaign", body = Campaign)))]
async fn start_campaign(api: Api, Path(id): Path<CampaignId>) -> Reply<Campaign> {
    Ok(Json(api.service.start_campaign(&api.caller, id).await?))
}

/// Pause a campaign
#[utoipa::path(post, path = "/v1/campaigns/{id}/pause", tag = "Campaigns",
    responses((status = 200, description = "The campaign", body = Campaign)))]
async fn pause_campaign(api: Api, Path(id): Path<CampaignId>) -> Reply<Campaign> {
    Ok(Json(api.service.pause_campaign(&api.caller, id).await?))
}

/// Resume a paused campaign
#[utoipa::path(post, path = "/v1/campaigns/{id}/resume", tag = "Campaigns",
    responses((status = 200, description = "The campaign", body = Campaign)))]
async fn resume_campaign(api: Api, Path(id): Path<CampaignId>) -> Reply<Campaign> {
    Ok(Json(api.service.resume_campaign(&api.caller, id).await?))
}

/// Cancel a campaign for good
#[utoipa::path(post, path = "/v1/campaigns/{id}/cancel", tag = "Campaigns",
    responses((status = 200, description = "The campaign", body = Campaign)))]
async fn cancel_campaign(api: Api, Path(id): Path<CampaignId>) -> Reply<Campaign> {
    Ok(Json(api.service.cancel_campaign(&api.caller, id).await?))
}
