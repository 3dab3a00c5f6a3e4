//! Recipients and their devices.

use axum::{Json, http::StatusCode, response::Response};
use domain::{Invalid, recipient::Person};
use serde::Deserialize;
use service::{
    Page,
    center::RecipientLinks,
    recipients::{Device, NewDevice, Recipient},
};
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::{PageParams, Reply, ReplyWithStatus, Routes};
use crate::http::{
    body::JsonBody,
    extract::{Api, List, Path},
    problem::Problem,
};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_recipients))
        .routes(routes!(put_recipient, get_recipient, erase_recipient))
        .routes(routes!(export_recipient))
        .routes(routes!(make_links))
        .routes(routes!(add_device, remove_device))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Search {
    /// The start of an id, an address or a name. A search has one page.
    search: Option<String>,
}

/// List recipients by id, or search them
#[utoipa::path(get, path = "/v1/recipients", tag = "Recipients", params(Search, PageParams),
    responses((status = 200, description = "A page", body = Page<Recipient>)))]
async fn list_recipients(
    api: Api,
    List(by, paging): List<Search, String>,
) -> Reply<Page<Recipient>> {
    Ok(Json(api.service.recipients(&api.caller, by.search.as_deref(), paging).await?))
}

/// Create a recipient, or merge changes into them
#[utoipa::path(put, path = "/v1/recipients/{id}", tag = "Recipients", request_body = Person,
    responses((status = 200, description = "The recipient", body = Recipient)))]
async fn put_recipient(
    api: Api,
    Path(id): Path<String>,
    JsonBody(person): JsonBody<Person>,
) -> Reply<Recipient> {
    Ok(Json(api.service.put_recipient(&api.caller, &id, person).await?))
}

/// Read a recipient
#[utoipa::path(get, path = "/v1/recipients/{id}", tag = "Recipients",
    responses((status = 200, description = "The recipient", body = Recipient)))]
async fn get_recipient(api: Api, Path(id): Path<String>) -> Reply<Recipient> {
    Ok(Json(api.service.recipient(&api.caller, &id).await?))
}

/// Register a device for push
#[utoipa::path(post, path = "/v1/recipients/{id}/devices", tag = "Recipients", request_body = NewDevice,
    responses((status = 201, description = "The device", body = Device)))]
async fn add_device(
    api: Api,
    Path(id): Path<String>,
    JsonBody(new): JsonBody<NewDevice>,
) -> ReplyWithStatus<Device> {
    Ok((StatusCode::CREATED, Json(api.service.add_device(&api.caller, &id, new).await?)))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Token {
    #[param(required = true)]
    token: Option<String>,
}

/// Remove a device
#[utoipa::path(delete, path = "/v1/recipients/{id}/devices", tag = "Recipients", params(("id" = String, Path), Token),
    responses((status = 204, description = "It is gone")))]
async fn remove_device(
    api: Api,
    Path(id): Path<String>,
    List(by, _paging): List<Token, String>,
) -> Result<StatusCode, Problem> {
    let token = by.token.ok_or(Invalid::new("token", "Name the device with ?token=."))?;
    api.service.remove_device(&api.caller, &id, &token).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Erase a recipient, keeping totals and the hashes that their opt-outs need
#[utoipa::path(delete, path = "/v1/recipients/{id}", tag = "Recipients",
    responses((status = 204, description = "They are erased")))]
async fn erase_recipient(api: Api, Path(id): Path<String>) -> Result<StatusCode, Problem> {
    api.service.erase(&api.caller, &id).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Export everything that is held about a recipient
#[utoipa::path(get, path = "/v1/recipients/{id}/export", tag = "Recipients",
    responses((status = 200, description = "Their details, consent and messages", body = Object)))]
async fn export_recipient(api: Api, Path(id): Path<String>) -> Result<Response, Problem> {
    Ok(app::download(api.service.export_recipient(&api.caller, &id).await?))
}

/// Make a link to a recipient's preference center, and a token for their inbox
#[utoipa::path(post, path = "/v1/recipients/{id}/links", tag = "Recipients",
    responses((status = 200, description = "The link", body = RecipientLinks)))]
async fn make_links(api: Api, Path(id): Path<String>) -> Reply<RecipientLinks> {
    Ok(Json(api.service.recipient_links(&api.caller, &id).await?))
}
