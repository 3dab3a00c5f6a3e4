//! `tidings templates`.

use std::fs;

use crate::harness::*;

#[tokio::test]
async fn files_and_the_server_keep_in_step_and_neither_overwrites_the_other() {
    let (world, _server, Tenant { test, .. }) = World::new().await.and_start("serve").await;
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    let run = async |words: &str| {
        let mut all = vec!["templates", "--url", &test.url, "--key", &test.key];
        all.extend(words.split(' ').chain(folder.path().to_str()));
        let output = world.run(&all).await;
        (
            output.status.success(),
            String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
        )
    };
    let versions = async || test.get("/v1/templates").await.ok()["data"].each("latest_version");
    test.post("/v1/snippets", json!({"kind": "partial", "key": "sign", "source": "The shop\r\n"}))
        .await
        .ok();
    let email = json!({"subject": " Hi ", "markdown": "Hello {{ a }}\r\n\r\n{% include 'sign' %}\n\n", "cc": ["a@example.test", "b@example.test"]});
    let draft = json!({"category": "informational", "content": {"email": email}, "locales": {"pt_br": {"email": {"html": "Olá"}}}, "sample": {"a": 1.5}});
    test.post("/v1/templates/t/versions", draft.clone()).await.ok();
    test.publish("u", json!({"sms": {"text": "One"}})).await;

    assert!(run("pull").await.0);
    assert_eq!(fs::read_to_string(path("t/pt-BR/email.html")).unwrap(), "Olá\n");
    let as_windows_saves_it = fs::read_to_string(path("t/email.md")).unwrap().replace('\n', "\r\n");
    fs::write(path("t/email.md"), format!("\u{feff}{as_windows_saves_it}")).unwrap();
    assert!(run("push").await.1.contains("No new version"));
    assert_eq!(
        (versions().await, test.get("/v1/snippets").await.ok()["data"].each("version")),
        (json!([1, 1]), json!([0, 1]))
    );

    fs::write(path("_partials/sign.html"), "The team").unwrap();
    fs::write(path("u/sms.txt"), "Two\n{{ b").unwrap();
    let (succeeded, said) = run("push").await;
    assert!(!succeeded && said.contains("u/sms.txt: Line 2, column"), "{said}");
    fs::write(path("u/sms.txt"), "Two").unwrap();
    let settings = fs::read_to_string(path("u/template.json")).unwrap();
    fs::write(path("u/template.json"), r#"{"category": "none"}"#).unwrap();
    assert!(run("check").await.1.contains("u/template.json: category: Use one of"));
    fs::write(path("u/template.json"), settings).unwrap();
    assert!(run("check").await.0 && versions().await == json!([1, 1]));
    assert!(run("push --publish").await.0);
    assert_eq!(
        test.get("/v1/templates").await.ok()["data"].each("published_version"),
        json!([2, 2])
    );
    assert_eq!(test.get("/v1/templates/t/versions/2").await.ok()["uses"]["partial/sign"], 2);

    test.publish("u", json!({"push": {"title": "Theirs"}})).await;
    assert!(run("push").await.1.contains("u: left alone"));
    fs::write(path("u/sms.txt"), "Mine").unwrap();
    assert!(!run("push").await.0 && !run("pull").await.0);
    assert_eq!(
        (versions().await, fs::read_to_string(path("u/sms.txt")).unwrap()),
        (json!([2, 3]), "Mine".to_owned())
    );
    assert!(
        run("pull --force").await.0
            && !path("u/sms.txt").exists()
            && path("u/push.title.txt").exists()
    );
}
