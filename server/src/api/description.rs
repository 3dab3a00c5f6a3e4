//! What the OpenAPI document says beyond each route's own part.

use domain::webhook::Event;
use serde_json::{Value, json};
use utoipa::OpenApi;

use crate::http::problem::Problem;

const INTRODUCTION: &str = "Every call carries `Authorization: Bearer KEY`, and the key decides the tenant and the \
    environment. A refusal or a failure is a `Problem`. After 429 or 503, wait for `Retry-After` seconds. A list \
    gives `next`, to pass as `after`.";

#[derive(OpenApi)]
#[openapi(info(title = "Tidings"), components(schemas(Problem, Event)), security(("key" = [])))]
pub struct Base;

fn content(media_type: &str, schema: &str) -> Value {
    json!({media_type: {"schema": {"$ref": format!("#/components/schemas/{schema}")}}})
}

pub fn completed(document: utoipa::openapi::OpenApi) -> Value {
    let mut document = json!(document);
    let examples: Value =
        serde_json::from_str(include_str!("examples.json")).expect("checked by a test");
    let bearer = json!({"type": "http", "scheme": "bearer"});
    document["info"]["description"] = INTRODUCTION.into();
    document["components"]["securitySchemes"] = json!({"key": bearer, "inbox_token": bearer});
    document["webhooks"] = json!({"event": {"post": {
        "operationId": "event",
        "summary": "What your webhook gets, signed as Standard Webhooks says",
        "requestBody": {"required": true, "content": content("application/json", "WebhookEvent")},
        "responses": {"200": {"description": "Any 2xx status ends the attempts"}},
    }}});
    let schemas = document["components"]["schemas"].clone();
    open_parts(&mut document, &schemas);
    for (path, methods) in document["paths"].as_object_mut().into_iter().flatten() {
        for operation in
            methods.as_object_mut().into_iter().flat_map(|methods| methods.values_mut())
        {
            add_path_parameters(path, operation);
            operation["responses"]["default"] = json!({"description": "A refusal or a failure", "content": content("application/problem+json", "Problem")});
            let example = &examples[operation["operationId"].as_str().unwrap_or_default()];
            if let Some(request) = example.get("request") {
                operation["requestBody"]["content"]["application/json"]["example"] =
                    request.clone();
            }
            for (status, reply) in example["responses"].as_object().into_iter().flatten() {
                operation["responses"][status]["content"]["application/json"]["example"] =
                    reply.clone();
            }
        }
    }
    document
}

/// utoipa describes only those that a handler takes as plain text.
fn add_path_parameters(path: &str, operation: &mut Value) {
    let mut parameters = operation["parameters"].as_array().cloned().unwrap_or_default();
    for name in path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}')) {
        if !parameters.iter().any(|known| known["in"] == "path" && known["name"] == name) {
            parameters.insert(
                0,
                json!({"name": name, "in": "path", "required": true, "schema": {"type": "string"}}),
            );
            operation["parameters"] = json!(parameters);
        }
    }
}

/// A type that refuses unknown fields cannot be a part of a larger object, so there an open copy stands in.
fn open_parts(value: &mut Value, schemas: &Value) {
    for part in value.get_mut("allOf").and_then(Value::as_array_mut).into_iter().flatten() {
        let name = part["$ref"].as_str().and_then(|path| path.rsplit('/').next());
        let mut copy = name.map_or(part.clone(), |name| schemas[name].clone());
        if copy.as_object_mut().and_then(|copy| copy.remove("additionalProperties"))
            == Some(false.into())
        {
            *part = copy;
        }
    }
    match value {
        Value::Object(fields) => fields.values_mut().for_each(|inner| open_parts(inner, schemas)),
        Value::Array(items) => items.iter_mut().for_each(|inner| open_parts(inner, schemas)),
        _ => {}
    }
}
