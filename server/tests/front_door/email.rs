//! Complete email: as a real server reads it, with copies and attachments.

use std::{net::TcpListener, process::Stdio};

use axum::{Router, response::Redirect, routing::get};
use base64::prelude::*;
use reqwest::Method;
use tokio::process::{Child, Command};

use crate::harness::*;

/// Returns the process, its SMTP port and its API.
async fn mailpit(folder: &std::path::Path) -> (Child, u16, Api) {
    let listeners = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let [smtp, web] = listeners.map(|listener| listener.local_addr().unwrap());
    let child = Command::new("mailpit")
        .args([format!("--smtp={smtp}"), format!("--listen={web}")])
        .args(["--database=mail.db", "--disable-version-check", "--smtp-disable-rdns"])
        .current_dir(folder)
        .stdout(Stdio::null())
        .kill_on_drop(true)
        .spawn()
        .expect("scripts/test installs mailpit");
    for address in [smtp, web] {
        eventually(true, async || tokio::net::TcpStream::connect(address).await.is_ok()).await;
    }
    (child, smtp.port(), Api { url: format!("http://{web}"), key: String::new() })
}

#[tokio::test]
async fn a_real_smtp_server_reads_the_message_as_it_was_meant() {
    let (_world, _up, Tenant { live, .. }) = World::running().await;
    let folder = tempfile::tempdir().unwrap();
    let (_mailpit, port, inbox) = mailpit(folder.path()).await;
    let settings =
        json!({"host": "127.0.0.1", "port": port, "tls": "none", "from": "Café <hello@shop.test>"});
    live.post("/v1/providers", json!({"name": "Local", "kind": "smtp", "settings": settings}))
        .await
        .ok();
    let content =
        json!({"subject": "注文 {{ order }}", "text": "{{ note }}", "html": "<p>{{ note }}</p>"});
    live.publish("t", json!({"email": content})).await;
    let note = format!("Grüße <b>\n.\n.{}", "long ".repeat(400).trim_end());
    let to = json!({"email": "to@example.test", "name": "Söme \"One\", <x>"});

    let id = live.send(json!({"to": to, "template": "t", "data": {"order": "7\r\nBcc: x@example.test", "note": note}})).await;

    let delivery = live.delivery_when(&id, "handed_off").await;
    let mail = inbox.get("/api/v1/message/latest").await.ok();
    assert_eq!(mail["From"], json!({"Name": "Café", "Address": "hello@shop.test"}));
    assert_eq!(mail["To"], json!([{"Name": to["name"], "Address": to["email"]}]));
    assert_eq!((mail["Subject"].text(), &mail["Bcc"]), ("注文 7 Bcc: x@example.test", &json!([])));
    assert_eq!(mail["MessageID"], format!("{}@shop.test", delivery["id"].text()));
    let body = |part: &str| mail[part].text().trim_end().replace("\r\n", "\n");
    let link = mail["ListUnsubscribe"]["Links"][0].text();
    assert_eq!(body("Text"), format!("{note}\n\n-- \nUnsubscribe: {link}"));
    assert!(body("HTML").starts_with(&format!("<p>{}</p>", note.replace("<b>", "&lt;b&gt;"))));
}

fn noise(bytes: usize) -> Vec<u8> {
    let mut noise = vec![0; bytes];
    fastrand::Rng::with_seed(7).fill(&mut noise);
    noise
}

fn file(name: &str, bytes: &[u8]) -> Value {
    json!({"filename": name, "content": BASE64_STANDARD.encode(bytes)})
}

#[tokio::test]
async fn an_independent_parser_reads_back_every_part_name_and_attachment() {
    let (_world, _up, Tenant { live, .. }) = World::running().await;
    let folder = tempfile::tempdir().unwrap();
    let (_mailpit, port, inbox) = mailpit(folder.path()).await;
    let settings =
        json!({"host": "127.0.0.1", "port": port, "tls": "none", "from": "hello@shop.test"});
    live.post("/v1/providers", json!({"name": "Local", "kind": "smtp", "settings": settings}))
        .await
        .ok();
    let email = json!({
        "subject": "Счёт за март, который достаточно длинен для переноса строки", "markdown": "# مرحبا\n\n{{ who }}",
        "from": "{{ who }} <billing@shop.test>", "reply_to": "支援 <help@shop.test>",
        "cc": "Büro, Nord <cc@example.test>", "bcc": ["bcc@example.test", "{{ nobody | default('') }}"],
    });
    live.publish("t", json!({"email": email})).await;
    let (files, who) = (FileServer::start().await, "A <x@example.test>,\r\nBcc: y@example.test");
    let long_name = format!("{} \"一\".pdf", "請求書".repeat(12));
    let attachments = json!([file(&long_name, &noise(200_000)), file("../notes.txt", b".\r\n"), {"url": files.url("/moved")}]);

    let id = live.send(json!({"to": {"email": "to@example.test"}, "template": "t", "data": {"who": who}, "attachments": attachments})).await;

    live.delivery_when(&id, "handed_off").await;
    let mail = inbox.get("/api/v1/message/latest").await.ok();
    let person = |name: &str, address: &str| json!({"Name": name, "Address": address});
    assert_eq!(
        (&mail["Subject"], &mail["From"]),
        (&email["subject"], &person(&who.replace("\r\n", "  "), "billing@shop.test"))
    );
    assert_eq!(
        [&mail["ReplyTo"], &mail["Cc"], &mail["Bcc"]],
        [
            &json!([person("支援", "help@shop.test")]),
            &json!([person("Büro, Nord", "cc@example.test")]),
            &json!([person("", "bcc@example.test")]),
        ]
    );
    assert!(
        mail["Text"].text().starts_with("مرحبا\r\n\r\nA <x@")
            && mail["HTML"].text().contains("A &lt;x@")
    );
    assert!(!mail.to_string().contains("/p/"));
    assert_eq!(mail["Attachments"].each("FileName"), json!([long_name, ".._notes.txt", "moved"]));
    assert_eq!(
        mail["Attachments"].each("ContentType"),
        json!(["application/pdf", "text/plain", "application/octet-stream"])
    );
    for (index, expected) in
        [noise(200_000), b".\r\n".to_vec(), noise(1000)].into_iter().enumerate()
    {
        let path =
            format!("/api/v1/message/latest/part/{}", mail["Attachments"][index]["PartID"].text());
        assert!(
            inbox.request(Method::GET, &path).send().await.unwrap().bytes().await.unwrap()
                == expected,
            "{index}"
        );
    }
}

#[tokio::test]
async fn an_attachment_is_stored_once_and_one_that_cannot_be_had_stores_nothing() {
    let (world, _up, Tenant { live, .. }) = World::running().await;
    let (provider, files) = (live.connect("sendgrid", json!({})).await, FileServer::start().await);
    let attachments =
        json!([file("a.bin", &noise(100)), {"url": files.url("/r%C3%A9sum%C3%A9.pdf")}]);
    let request = emails("a", 30).with(json!({"key": "once", "attachments": attachments}));

    for _ in 0..2 {
        live.send(request.clone()).await;
    }
    // This host reaches the same listener, but the operator has not allowed it.
    let elsewhere = files.url("/a.pdf").replace("127.0.0.1", "127.0.0.2");
    for (second, expected) in [
        (json!({"url": files.url("/missing/a.pdf")}), (422, "attachments[1].url", "404")),
        (json!({"url": elsewhere}), (422, "attachments[1].url", "not a public address")),
        (json!({"url": files.url("/away")}), (422, "attachments[1].url", "not a public address")),
        (json!({"url": files.url("/huge")}), (413, "attachments[1]", "25 MB")),
        (json!({"filename": "a", "content": "?"}), (422, "attachments[1].content", "base64")),
        (
            file("a", b"a").with(json!({"content_type": "a/b\r\nBcc: c"})),
            (422, "attachments[1].content_type", "media type"),
        ),
    ] {
        let answer = live
            .try_send(
                email("b@example.test").with(json!({"attachments": [attachments[0], second]})),
            )
            .await;
        assert_eq!((answer.problem().0, answer.problem().2), (expected.0, expected.1));
        assert!(answer.body["detail"].text().contains(expected.2), "{}", answer.body);
    }

    expect_each_once(&provider, 30).await;
    let sent = [("a.bin", 100), ("résumé.pdf", 1000)]
        .map(|(name, bytes)| (name.to_owned(), BASE64_STANDARD.encode(noise(bytes))));
    assert!(provider.received().iter().all(|mail| mail.files == sent));
    assert_eq!(world.number("select count(*) from attachments").await, 2);
}

#[tokio::test]
async fn a_copy_is_checked_against_suppressions_and_its_bounce_suppresses_only_itself() {
    let (_world, _up, Tenant { live, .. }) = World::running().await;
    let provider = live.connect("smtp", json!({})).await;
    live.post("/v1/suppressions", json!({"address": "stopped@example.test"})).await.ok();
    let copies = json!({"subject": "Hello", "text": "Hello", "cc": ["Stopped@example.test", "gone@example.test", "TO@example.test"], "bcc": "kept@example.test"});
    provider.next([Behaviour::Accept, Behaviour::RejectAddress]);

    let id = live.send(email("to@example.test").with(json!({"content": {"email": copies}}))).await;

    let delivery = live.delivery_when(&id, "handed_off").await;
    let mail = provider.received().remove(0);
    assert_eq!(mail.copies, ["kept@example.test"]);
    assert!(
        ["List-Unsubscribe", "/p/", "kept@", "Stopped@"]
            .iter()
            .all(|text| !mail.body.contains(text)),
        "{}",
        mail.body
    );
    let said = delivery["timeline"][2]["detail"].text();
    assert!(
        said.contains("No copy went to Stopped@")
            && said.contains("The copy to gone@example.test was refused"),
        "{said}"
    );
    assert_eq!(
        live.get("/v1/suppressions").await.ok()["data"].each("address"),
        json!(["gone@example.test", "stopped@example.test"])
    );
}

/// Files to attach, on two loopback addresses.
pub struct FileServer(u16);

impl FileServer {
    pub async fn start() -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        let files = Router::new()
            .route("/moved", get(async || Redirect::to("/a.pdf")))
            .route(
                "/away",
                get(async move || Redirect::to(&format!("http://127.0.0.2:{port}/a.pdf"))),
            )
            .route("/huge", get(async || vec![0; 25 * 1024 * 1024]))
            .route("/{name}", get(async || noise(1000)));
        let other = tokio::net::TcpListener::bind(("127.0.0.2", port)).await;
        for listener in other.into_iter().chain([listener]) {
            tokio::spawn(axum::serve(listener, files.clone()).into_future());
        }
        Self(port)
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}{path}", self.0)
    }
}
