//! Recipients and their devices.

use axum::{Json, http::StatusCode};
use domain::recipient::Person;
use service::recipients::{Device, NewDevice, Recipient};
use utoipa_axum::routes;

use super::{Reply, ReplyWithStatus, Routes};
use crate::http::{
    body::JsonBody,
    extract::{Api, Path},
};

pub fn routes() -> Routes {
    Routes::new().routes(routes!(put_recipient, get_recipient)).routes(routes!(add_device))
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
