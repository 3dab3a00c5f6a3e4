//! The API's reference page, made from its OpenAPI document.

use axum::response::{IntoResponse, Response};
use leptos::prelude::*;
use serde_json::Value;

use crate::{
    ui::*,
    web::{Form, security},
};

fn entries(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

fn items(array: &Value) -> &[Value] {
    array.as_array().map_or(&[], Vec::as_slice)
}

fn string(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

/// A description, with what it puts in backticks as code.
fn prose(value: &Value) -> AnyView {
    let piece = |(index, piece): (usize, &str)| match index % 2 {
        0 => text(piece),
        _ => view! { <code>{piece.to_owned()}</code> }.into_any(),
    };
    string(value).split('`').enumerate().map(piece).collect::<Vec<_>>().into_any()
}

fn joined(parts: impl Iterator<Item = AnyView>, between: &'static str) -> AnyView {
    let spaced =
        parts.enumerate().map(|(index, part)| ((index > 0).then_some(between), part).into_any());
    spaced.collect::<Vec<_>>().into_any()
}

fn shape(schema: &Value) -> AnyView {
    if let Some(name) = schema["$ref"].as_str().and_then(|path| path.rsplit('/').next()) {
        return view! { <a href=format!("#{name}")>{name.to_owned()}</a> }.into_any();
    }
    for (keyword, between) in [("oneOf", " or "), ("allOf", " and ")] {
        if schema[keyword].is_array() {
            return joined(items(&schema[keyword]).iter().map(shape), between);
        }
    }
    if schema["enum"].is_array() {
        text(items(&schema["enum"]).iter().map(Value::to_string).collect::<Vec<_>>().join(", "))
    } else if schema["items"].is_object() {
        ("a list of ", shape(&schema["items"])).into_any()
    } else if schema["additionalProperties"].is_object() {
        ("a map of ", shape(&schema["additionalProperties"])).into_any()
    } else if schema["properties"].is_object() {
        let required = items(&schema["required"]);
        let field = |(name, own): (&String, &Value)| {
            let described =
                items(&own["oneOf"]).iter().chain([own]).find_map(|it| it.get("description"));
            (
                name.clone(),
                required.iter().any(|it| it == name),
                own.clone(),
                described.cloned().unwrap_or_default(),
            )
        };
        fields(entries(&schema["properties"]).map(field))
    } else if schema["type"].is_array() {
        joined(items(&schema["type"]).iter().map(|name| text(string(name))), " or ")
    } else {
        let example = schema["examples"].get(0).map(|example| format!(", such as {example}"));
        text(
            schema["type"].as_str().unwrap_or("anything").to_owned() + &example.unwrap_or_default(),
        )
    }
}

fn fields(fields: impl Iterator<Item = (String, bool, Value, Value)>) -> AnyView {
    let field = |(name, is_required, schema, description): (String, bool, Value, Value)| {
        view! { <dt><code>{name}</code>{is_required.then_some(" required")}</dt><dd>{shape(&schema)}<p class="muted">{prose(&description)}</p></dd> }.into_any()
    };
    view! { <dl>{fields.map(field).collect::<Vec<_>>()}</dl> }.into_any()
}

fn body(title: String, holder: &Value) -> AnyView {
    let part = |(media, content): (&String, &Value)| {
        let example =
            content.get("example").and_then(|example| serde_json::to_string_pretty(example).ok());
        let example = example.map(|example| view! { <pre tabindex="0">{example}</pre> });
        view! { <div><span class="muted">{media.clone()}": "</span>{shape(&content["schema"])}</div>{example} }.into_any()
    };
    let parts: Vec<_> = entries(&holder["content"]).map(part).collect();
    view! { <h4>{title}" "<span class="muted">{prose(&holder["description"])}</span></h4>{parts} }
        .into_any()
}

fn operation(path: &str, method: &str, operation: &Value) -> AnyView {
    let parameter = |it: &Value| {
        let name = format!("{} ({})", string(&it["name"]), string(&it["in"]));
        (name, it["required"] == true, it["schema"].clone(), it["description"].clone())
    };
    let request = operation.get("requestBody").map(|request| body("Request".to_owned(), request));
    let answers = entries(&operation["responses"]).filter(|(status, _)| *status != "default");
    let answers: Vec<_> = answers.map(|(status, answer)| body(status.clone(), answer)).collect();
    view! {
        <section class="card stack" id=string(&operation["operationId"])>
            <h3><code>{method.to_uppercase()}" "{path.to_owned()}</code></h3>
            <p>{prose(&operation["summary"])}". "{prose(&operation["description"])}</p>
            {operation.get("parameters").map(|all| fields(items(all).iter().map(parameter)))}
            {request} {answers}
        </section>
    }
    .into_any()
}

pub fn reference_page(document: &Value) -> Response {
    let mut groups = std::collections::BTreeMap::<_, Vec<_>>::new();
    let page = whole_page(
        "en",
        "API reference · Tidings".to_owned(),
        Form::default(),
        || ().into_any(),
        || {
            for (path, methods) in entries(&document["paths"]) {
                for (method, it) in entries(methods) {
                    groups
                        .entry(string(&it["tags"][0]))
                        .or_default()
                        .push(operation(path, method, it));
                }
            }
            let schema = |(name, it): (&String, &Value)| {
                view! { <section class="card stack" id=name.clone()><h3>{name.clone()}</h3><p class="muted">{prose(&it["description"])}</p><div>{shape(it)}</div></section> }.into_any()
            };
            let types = (
                "Types".to_owned(),
                entries(&document["components"]["schemas"]).map(schema).collect(),
            );
            let (links, parts): (Vec<_>, Vec<_>) = (groups.into_iter().chain([types]))
                .map(|(name, parts)| {
                    let id = format!("about-{}", name.replace(' ', "-"));
                    (
                        view! { <a href=format!("#{id}")>{name.clone()}</a> }.into_any(),
                        view! { <h2 id=id>{name}</h2>{parts} }.into_any(),
                    )
                })
                .unzip();
            view! {
            <div class="reference">
                <nav aria-label="Contents">{links}<a href="/openapi.json">"openapi.json"</a></nav>
                <main class="stack"><h1>"Tidings API"</h1><p>{prose(&document["info"]["description"])}</p>{parts}</main>
            </div>
        }
        .into_any()
        },
    );
    security::protect(page.into_response())
}
