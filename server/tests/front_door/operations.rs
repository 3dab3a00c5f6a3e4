//! Metrics, logs, secrets, TLS, proxies and the doctor.

use std::sync::Arc;

use nix::sys::signal::Signal;
use reqwest::{Method, Url};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional},
    net::{TcpListener, TcpStream},
};
use tokio_rustls::{
    TlsAcceptor,
    rustls::{ServerConfig, crypto::aws_lc_rs, pki_types::PrivateKeyDer},
};

use crate::harness::*;

const NEW_SECRET: &str = "another secret that is only ever used in tests";

async fn doctor(world: &World) -> (bool, String) {
    let output = world.run(&["doctor"]).await;
    (output.status.success(), String::from_utf8(output.stdout).unwrap())
}

#[tokio::test]
async fn metrics_have_all_that_the_sample_rules_name_and_logs_can_be_json() {
    let world = World::new()
        .await
        .set("TIDINGS_METRICS_LISTEN", "127.0.0.1:0")
        .set("TIDINGS_LOG_FORMAT", "json");
    let (_world, up, Tenant { test, .. }) = world.and_start("up").await;
    test.hand_off(email("a@example.test")).await;
    test.send(email("b@example.test").with(json!({"send_at": in_seconds(9000)}))).await;

    let address = link_in(&up.greeting[up.greeting.find("Metrics").unwrap()..], "http://");
    let metrics = reqwest::get(address).await.unwrap().text().await.unwrap();

    for line in [
        r#"tidings_request_seconds_count{route="/v1/notifications",status="2xx"} 2"#,
        r#"tidings_attempt_seconds_count{channel="email",outcome="accepted"} 1"#,
        "tidings_queued_deliveries 1",
    ] {
        assert!(metrics.lines().any(|found| found == line), "{line} in {metrics}");
    }
    let rules = include_str!("../../../deploy/alerts.yml")
        .split(|c: char| !c.is_ascii_lowercase() && c != '_');
    let named: Vec<_> = rules.filter(|word| word.starts_with("tidings_")).collect();
    assert!(
        named.len() > 5 && named.iter().all(|name| metrics.contains(&format!("\n{name}"))),
        "{named:?}"
    );
    assert_eq!(test.get("/metrics").await.status, 404);
    let logs: Vec<Value> =
        up.log().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(logs.iter().any(|line| line["route"] == "/v1/notifications" && line["status"] == 202));
}

#[tokio::test]
async fn changing_the_secret_keeps_credentials_and_mailed_links_working() {
    let (world, mut up, Tenant { live, .. }) = World::running().await;
    let provider = live.connect("sendgrid", json!({})).await;
    live.put("/v1/recipients/u1", json!({"email": "u1@example.test"})).await.ok();
    let links = live.post("/v1/recipients/u1/links", json!({})).await.ok();
    let link = link_in(links["preferences_url"].text(), "/p/");
    up.stop(Signal::SIGTERM).await;
    let old = world.settings["TIDINGS_SECRET"].clone();
    let world = world.set("TIDINGS_SECRET", NEW_SECRET);
    let (is_well, report) = doctor(&world).await;
    assert!(!is_well && report.contains("FAULT    TIDINGS_SECRET is not the one"), "{report}");

    let world = world.set("TIDINGS_OTHER_SECRETS", &old);
    let up = world.start("up").await;
    live.at(&up).hand_off(email("before@example.test")).await;
    assert!(
        String::from_utf8(world.run(&["reseal"]).await.stdout).unwrap().starts_with("Encrypted 1 ")
    );
    assert_eq!(Browser::at(&live.at(&up)).get(&link).await.status, 200);
    drop(up);

    let world = world.set("TIDINGS_OTHER_SECRETS", "");
    let up = world.start("up").await;
    live.at(&up).hand_off(email("after@example.test")).await;
    assert_eq!(
        (provider.received().len(), Browser::at(&live.at(&up)).get(&link).await.status),
        (2, 404)
    );
}

/// The server's URL, leading through a listener that speaks only TLS.
async fn behind_tls(url: &str, acceptor: TlsAcceptor) -> Url {
    let (mut url, listener) =
        (Url::parse(url).unwrap(), TcpListener::bind("127.0.0.1:0").await.unwrap());
    let (port, is_postgres) = (url.port().unwrap(), url.scheme() != "redis");
    url.set_port(Some(listener.local_addr().unwrap().port())).unwrap();
    tokio::spawn(async move {
        while let Ok((mut client, _)) = listener.accept().await {
            let acceptor = acceptor.clone();
            tokio::spawn(async move {
                if is_postgres {
                    client.read_u64().await?;
                    client.write_all(b"S").await?;
                }
                let mut server = TcpStream::connect(("127.0.0.1", port)).await?;
                copy_bidirectional(&mut acceptor.accept(client).await?, &mut server).await
            });
        }
    });
    url
}

#[tokio::test]
async fn postgres_and_redis_are_reached_over_tls_with_a_trusted_certificate_only() {
    let own = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let key = PrivateKeyDer::Pkcs8(own.signing_key.serialize_der().into());
    let config = ServerConfig::builder_with_provider(Arc::new(aws_lc_rs::default_provider()))
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![own.cert.der().clone()], key);
    let (acceptor, world) = (TlsAcceptor::from(Arc::new(config.unwrap())), World::new().await);
    let mut postgres = behind_tls(&world.settings["DATABASE_URL"], acceptor.clone()).await;
    postgres.set_query(Some("sslmode=verify-full"));
    let redis = behind_tls(&world.settings["REDIS_URL"], acceptor)
        .await
        .as_str()
        .replace("redis:", "rediss:");
    let world = world.set("DATABASE_URL", postgres.as_str()).set("REDIS_URL", &redis);
    let (is_well, report) = doctor(&world).await;
    assert!(
        !is_well && report.matches("FAULT").count() == 2 && report.contains("certificate"),
        "{report}"
    );

    let trusted = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&trusted, own.cert.pem()).unwrap();
    let (world, _up, Tenant { test, .. }) =
        world.set("SSL_CERT_FILE", trusted.path().to_str().unwrap()).and_start("up").await;

    test.hand_off(email("a@example.test")).await;
    let report = doctor(&world).await.1;
    assert!(report.contains("ok       Redis") && report.contains("the secret fits"), "{report}");
}

#[tokio::test]
async fn a_forwarded_address_counts_only_from_a_named_proxy() {
    for (proxies, expected) in [("127.0.0.0/8", "198.51.100.7"), ("10.0.0.1", "127.0.0.1")] {
        let (world, _up, tenant) =
            World::new().await.set("TIDINGS_PROXIES", proxies).and_start("serve").await;
        let form = [("password", PASSWORD)];
        let forwarded =
            [("x-forwarded-for", "203.0.113.9, 198.51.100.7"), ("sec-fetch-site", "same-origin")];
        Browser::at(&tenant.live).call(Method::POST, &tenant.owner_link, &form, &forwarded).await;
        let seen: String =
            sqlx::query_scalar("select address from sign_ins").fetch_one(&world.db).await.unwrap();
        assert_eq!(seen, expected);
    }
}

#[tokio::test]
async fn the_database_needs_an_owner_and_no_superuser() {
    let world = World::new().await;
    let name = domain::new_id::<domain::RequestId>().to_string();
    for sql in [
        format!("create role {name} login password 'plain'"),
        format!("create database {name} owner {name}"),
    ] {
        sqlx::raw_sql(sqlx::AssertSqlSafe(sql)).execute(&world.db).await.unwrap();
    }
    let port = reqwest::Url::parse(&world.settings["DATABASE_URL"]).unwrap().port().unwrap();
    let world =
        world.set("DATABASE_URL", &format!("postgres://{name}:plain@127.0.0.1:{port}/{name}"));

    let (world, _up, Tenant { test, .. }) = world.and_start("up").await;

    test.send(email("a@example.test")).await;
    eventually(1, async || test.count("handed_off").await).await;
    assert!(world.run(&["doctor"]).await.status.success());
}
