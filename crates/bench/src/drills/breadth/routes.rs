//! Calls each operation that the API's description lists, with its example.

use anyhow::{Context, Result};
use hyper::Method;
use serde_json::Value;

use super::{Times, stock::Stock};
use crate::{installation::Tenant, instance::Instance};

/// These come after the others, in this order.
const LAST: [&str; 6] = ["start", "pause", "resume", "cancel", "roll", "logo"];

pub async fn call_each(
    instance: &Instance,
    tenant: &Tenant,
    stock: &Stock,
    times: &mut Times,
) -> Result<()> {
    let mut client = instance.client();
    let description = client.json(Method::GET, "/openapi.json", "", Value::Null).await?;
    let mut operations = Vec::new();
    for (pattern, methods) in description["paths"].as_object().context("paths")? {
        let methods = methods.as_object().into_iter().flatten();
        operations
            .extend(methods.map(|(method, operation)| (method.to_uppercase(), pattern, operation)));
    }
    // A stream never ends. The `inbox` benchmark times it.
    operations.retain(|(_, pattern, _)| !pattern.ends_with("/stream"));
    operations.sort_by_key(|(method, pattern, _)| {
        let place = LAST.iter().position(|last| pattern.ends_with(last));
        (method != "GET", method == "DELETE", place, std::cmp::Reverse(pattern.len()))
    });

    // Exports are streamed, which the lean client cannot read.
    let http = reqwest::Client::builder().no_proxy().build()?;
    for (method, pattern, operation) in operations {
        let (mut path, mut before) = (String::new(), "");
        for step in pattern.split('/').skip(1) {
            path =
                format!("{path}/{}", if step.starts_with('{') { &stock.ids[before] } else { step });
            before = step;
        }
        let example = &operation["requestBody"]["content"]["application/json"]["example"];
        let name = format!("{method} {pattern}");
        let body = match &*name {
            "POST /v1/imports" => b"id,email\nu1,u1@bench.test\n".to_vec(),
            "PUT /v1/settings/logo" => [&b"\x89PNG\r\n\x1a\n"[..], &[0; 20_000]].concat(),
            _ if example.is_null() => Vec::new(),
            _ => example.to_string().into(),
        };
        if name == "DELETE /v1/recipients/{id}/devices" {
            path += "?token=phone";
        }
        let key = if path.starts_with("/v1/inbox") { &stock.inbox_token } else { &tenant.live_key };
        let request = http
            .request(method.parse()?, format!("http://{}{path}", instance.address))
            .bearer_auth(key)
            .body(body);
        let call = async {
            let reply = request.send().await?;
            let (status, text) = (reply.status(), reply.text().await?);
            anyhow::ensure!(status.is_success(), "{text}");
            Ok(())
        };
        let is_bulk = pattern.ends_with("/export") || name == "DELETE /v1/recipients/{id}";
        times.of(&format!("{}{name}", if is_bulk { "bulk: " } else { "" }), call).await?;
    }
    Ok(())
}
