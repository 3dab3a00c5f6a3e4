//! Templates and their versions.

use axum::{Json, http::StatusCode};
use service::{
    Page,
    templates::{NewVersion, Template, VersionNumber},
};
use utoipa_axum::routes;

use super::{Reply, ReplyWithStatus, Routes};
use crate::http::{
    body::JsonBody,
    extract::{Api, Path},
};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_templates))
        .routes(routes!(get_template))
        .routes(routes!(add_template_version))
        .routes(routes!(publish_template))
}

/// List templates
#[utoipa::path(get, path = "/v1/templates", tag = "Templates",
    responses((status = 200, description = "All of them", body = Page<Template>)))]
async fn list_templates(api: Api) -> Reply<Page<Template>> {
    Ok(Json(api.service.templates(&api.caller).await?))
}

/// Read a template
#[utoipa::path(get, path = "/v1/templates/{key}", tag = "Templates",
    responses((status = 200, description = "The template", body = Template)))]
async fn get_template(api: Api, Path(key): Path<String>) -> Reply<Template> {
    Ok(Json(api.service.template(&api.caller, &key).await?))
}

/// Add a version, creating the template if it is new
#[utoipa::path(post, path = "/v1/templates/{key}/versions", tag = "Templates", request_body = NewVersion,
    responses((status = 201, description = "Its number", body = VersionNumber)))]
async fn add_template_version(
    api: Api,
    Path(key): Path<String>,
    JsonBody(new): JsonBody<NewVersion>,
) -> ReplyWithStatus<VersionNumber> {
    Ok((StatusCode::CREATED, Json(api.service.add_template_version(&api.caller, &key, new).await?)))
}

/// Publish a version in this environment; an older one rolls back
#[utoipa::path(post, path = "/v1/templates/{key}/publish", tag = "Templates", request_body = VersionNumber,
    responses((status = 200, description = "The template", body = Template)))]
async fn publish_template(
    api: Api,
    Path(key): Path<String>,
    JsonBody(chosen): JsonBody<VersionNumber>,
) -> Reply<Template> {
    Ok(Json(api.service.publish_template(&api.caller, &key, chosen.version).await?))
}
