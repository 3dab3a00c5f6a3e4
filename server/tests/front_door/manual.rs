//! The examples in the manual and in the API's description.

use std::{fs, path::Path};

use boon::{Compiler, Schemas};

use crate::harness::*;

/// The contents of a page's code blocks in this language.
fn blocks(page: &Path, language: &str) -> Vec<String> {
    let text = fs::read_to_string(page).unwrap();
    let blocks = text.split("```").skip(1).step_by(2);
    blocks
        .filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n').map(str::to_owned))
        .collect()
}

fn docs() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs"))
}

#[tokio::test]
async fn the_quick_start_runs_as_it_is_written() {
    let (_world, _up, Tenant { test, .. }) = World::running().await;
    let steps = blocks(&docs().join("quick-start.md"), "sh")
        .into_iter()
        .filter(|step| step.starts_with("curl"));

    let mut shell = Process::command("bash");
    shell
        .args(["-euc", &steps.collect::<String>()])
        .env("TIDINGS_URL", &test.url)
        .env("TIDINGS_KEY", &test.key);
    let output = shell.output().await.unwrap();

    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
    assert_eq!(test.captured(1).await[0]["subject"], "Order 1042 has shipped");
}

#[tokio::test]
async fn every_request_in_the_manual_gets_the_answer_that_it_shows() {
    let (_world, _up, Tenant { live, .. }) = World::new().await.and_start("serve").await;
    live.put("/v1/recipients/u1", json!({"email": "u1@example.com"})).await.ok();
    let content = json!({"email": {"subject": "Hi", "text": "Hi"}, "push": {"title": "Hi"}, "in_app": {"title": "Hi"}});
    for key in ["newsletter", "new-comment", "comments"] {
        live.publish(key, content.clone()).await;
    }
    let pages = fs::read_dir(docs()).unwrap().map(|entry| entry.unwrap().path());
    let mut examples: Vec<_> = pages
        .filter(|page| page.extension().unwrap() == "md")
        .flat_map(|page| blocks(&page, ""))
        .collect();
    examples
        .retain(|example| example.split(' ').nth(1).is_some_and(|path| path.starts_with("/v1/")));
    examples.sort_by_key(|example| {
        example.starts_with("POST /v1/notifications") || example.starts_with("POST /v1/campaigns")
    });
    assert!(examples.len() >= 10);

    for example in examples {
        // No test may look up a name outside this machine.
        let example = example.replace("smtp.example.com", "127.0.0.1");
        let (request, shown) = example.split_once("\n\n").unwrap_or((&example, "2"));
        let (line, body) = request.split_once('\n').unwrap();
        let (method, path) = line.split_once(' ').unwrap();
        let answer =
            Answer::to(live.request(method.parse().unwrap(), path).body(body.to_owned())).await;
        let status = shown.split(' ').next().unwrap();
        assert!(
            answer.status.to_string().starts_with(status),
            "{line}: {} {}",
            answer.status,
            answer.body
        );
    }
}

#[tokio::test]
async fn every_json_request_is_described_with_an_example_that_fits() {
    let (_world, _up, Tenant { test, .. }) = World::new().await.and_start("serve").await;
    let document = test.get("/openapi.json").await.ok();
    let (mut compiler, mut schemas) = (Compiler::new(), Schemas::new());
    compiler.add_resource("urn:api", document.clone()).unwrap();

    let operations = document["paths"]
        .as_object()
        .unwrap()
        .values()
        .flat_map(|methods| methods.as_object().unwrap().values());
    for operation in operations {
        let json = |holder: &Value| holder["content"].get("application/json").cloned();
        let replies = operation["responses"].as_object().unwrap().values().filter_map(json);
        for content in replies
            .filter(|reply| reply.get("example").is_some())
            .chain(json(&operation["requestBody"]))
        {
            let schema = compiler
                .compile(&format!("urn:api{}", content["schema"]["$ref"].text()), &mut schemas)
                .unwrap();
            let fit = schemas.validate(&content["example"], schema);
            assert!(fit.is_ok(), "{}: {:#}", operation["operationId"], fit.unwrap_err());
        }
    }
}
