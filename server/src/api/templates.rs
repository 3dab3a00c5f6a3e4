//! Templates and their versions.

use axum::{Json, extract, http::StatusCode};
use domain::{
    input::check_text,
    template::{Draft, Snippet},
};
use service::{
    Error, Page,
    templates::{
        Added, NewSnippet, Preview, PreviewRequest, Published, Template, VersionNumber,
        VersionSource, VersionSummary,
    },
};
use utoipa_axum::routes;

use super::{NoFilter, PageParams, Reply, ReplyWithStatus, Routes};
use crate::http::{
    body::JsonBody,
    extract::{Api, List, Path},
};

/// JSON's escapes can double a template's text.
type LargeJson<T> = JsonBody<T, 4>;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_templates))
        .routes(routes!(get_template))
        .routes(routes!(add_template_version, list_template_versions))
        .routes(routes!(get_template_version))
        .routes(routes!(publish_template))
        .routes(routes!(preview_template))
        .routes(routes!(list_snippets, add_snippet_version))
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
#[utoipa::path(post, path = "/v1/templates/{key}/versions", tag = "Templates", request_body = Draft,
    responses((status = 201, description = "Its number", body = Added)))]
async fn add_template_version(
    api: Api,
    Path(key): Path<String>,
    JsonBody(new): LargeJson<Draft>,
) -> ReplyWithStatus<Added> {
    Ok((StatusCode::CREATED, Json(api.service.add_template_version(&api.caller, &key, new).await?)))
}

/// Publish a version in this environment; an older one rolls back
#[utoipa::path(post, path = "/v1/templates/{key}/publish", tag = "Templates", request_body = VersionNumber,
    responses((status = 200, description = "The template", body = Published)))]
async fn publish_template(
    api: Api,
    Path(key): Path<String>,
    JsonBody(chosen): JsonBody<VersionNumber>,
) -> Reply<Published> {
    Ok(Json(api.service.publish_template(&api.caller, &key, chosen.version).await?))
}

/// List a template's versions, newest first
#[utoipa::path(get, path = "/v1/templates/{key}/versions", tag = "Templates", params(("key" = String, Path), PageParams),
    responses((status = 200, description = "A page", body = Page<VersionSummary>)))]
async fn list_template_versions(
    api: Api,
    Path(key): Path<String>,
    List(_none, paging): List<NoFilter, i32>,
) -> Reply<Page<VersionSummary>> {
    Ok(Json(api.service.template_history(&api.caller, &key, paging).await?))
}

/// Read a version as it was written
#[utoipa::path(get, path = "/v1/templates/{key}/versions/{version}", tag = "Templates",
    params(("key" = String, Path), ("version" = i32, Path)),
    responses((status = 200, description = "The version", body = VersionSource)))]
async fn get_template_version(
    api: Api,
    path: Result<extract::Path<(String, i32)>, extract::rejection::PathRejection>,
) -> Reply<VersionSource> {
    let (key, version) = path.map_err(|_| Error::NotFound("version"))?.0;
    check_text("key", &key)?;
    Ok(Json(api.service.template_source(&api.caller, &key, version).await?))
}

/// Check a draft and render it with its sample data, storing nothing
#[utoipa::path(post, path = "/v1/previews", tag = "Templates", request_body = PreviewRequest,
    responses((status = 200, description = "Its messages", body = Preview)))]
async fn preview_template(
    api: Api,
    JsonBody(request): LargeJson<PreviewRequest>,
) -> Reply<Preview> {
    Ok(Json(api.service.preview(&api.caller, request).await?))
}

/// List the newest version of each layout and partial
#[utoipa::path(get, path = "/v1/snippets", tag = "Templates",
    responses((status = 200, description = "All of them", body = Page<Snippet>)))]
async fn list_snippets(api: Api) -> Reply<Page<Snippet>> {
    Ok(Json(api.service.snippets(&api.caller).await?))
}

/// Add a version of a layout or a partial, for template versions saved from now on
#[utoipa::path(post, path = "/v1/snippets", tag = "Templates", request_body = NewSnippet,
    responses((status = 201, description = "The version", body = Snippet)))]
async fn add_snippet_version(
    api: Api,
    JsonBody(new): JsonBody<NewSnippet>,
) -> ReplyWithStatus<Snippet> {
    Ok((StatusCode::CREATED, Json(api.service.add_snippet_version(&api.caller, new).await?)))
}
