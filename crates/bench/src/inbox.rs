//! Many open streams, one that never reads, and many digests that close at one instant.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use domain::Time;
use futures::future::try_join_all;
use hdrhistogram::Histogram;
use hyper::Method;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::TcpStream,
    task::JoinSet,
    time::{MissedTickBehavior, interval, sleep},
};

use crate::{
    Options,
    client::Client,
    instance::Instance,
    people::import,
    send::{Run, percentiles},
    usage,
};

const STREAMS: usize = 10_000;
const SENDERS: u32 = 20;
const SENDS_A_SECOND: u32 = 200;
const DIGESTS: usize = 100_000;

pub async fn run(options: &Options) -> Result<()> {
    let (_, most) = getrlimit(Resource::RLIMIT_NOFILE)?;
    setrlimit(Resource::RLIMIT_NOFILE, most.min(1 << 20), most)?;
    let instance = Instance::start(&options.binary).await?;
    let measured = async {
        let options = &Options { recipients: 0, ..options.clone() };
        let run = Run::new(options, &instance, 1).await?;
        let rows: String = (0..DIGESTS).map(|n| format!("u{n},u{n}@bench.test\n")).collect();
        import(&instance, &run.keys[0], format!("id,email\n{rows}").into(), DIGESTS).await?;
        streams(options, &instance, &run.keys[0]).await?;
        stalled_reader(&instance, &run.keys[0]).await?;
        digests(&instance, &run).await
    };
    let measured = measured.await;
    instance.stop().await?;
    measured
}

/// Returns once its first counts have come.
async fn open(
    instance: &Instance,
    client: &mut Client,
    key: &str,
    person: usize,
) -> Result<BufReader<TcpStream>> {
    let links = client
        .json(Method::POST, &format!("/v1/recipients/u{person}/links"), key, Value::Null)
        .await?;
    let token = links["inbox_token"].as_str().context("a token")?;
    let mut socket = BufReader::with_capacity(1024, TcpStream::connect(&instance.address).await?);
    socket.write_all(format!("GET /v1/inbox/stream HTTP/1.1\r\nhost: bench\r\nauthorization: Bearer {token}\r\n\r\n").as_bytes()).await?;
    let mut seen = String::new();
    while !seen.contains("unread") {
        ensure!(socket.read_line(&mut seen).await? > 0, "{seen}");
    }
    Ok(socket)
}

/// Each message's title is the microseconds from the start until its send was due.
async fn streams(options: &Options, instance: &Instance, key: &str) -> Result<()> {
    let (mut client, started) = (Client::connect(&instance.address).await?, Instant::now());
    let (latency, mut readers) = (Arc::new(Mutex::new(Histogram::<u64>::new(3)?)), JoinSet::new());
    for person in 0..STREAMS {
        let (mut lines, latency) =
            (open(instance, &mut client, key, person).await?.lines(), latency.clone());
        readers.spawn(async move {
            while let Ok(Some(line)) = lines.next_line().await {
                let due = line
                    .split_once("\"title\":\"")
                    .and_then(|(_, rest)| rest.split('"').next()?.parse::<u64>().ok());
                due.into_iter()
                    .for_each(|due| *latency.lock() += started.elapsed().as_micros() as u64 - due);
            }
        });
    }
    let opened = Instant::now();
    let keep_sending = async |turn| {
        let (mut client, mut sent) = (Client::connect(&instance.address).await?, 0);
        sleep(Duration::from_secs(1) / SENDS_A_SECOND * turn).await;
        let mut beat = interval(Duration::from_secs(1) / SENDS_A_SECOND * SENDERS);
        while opened.elapsed().as_secs() < options.seconds / 2 {
            let title = (beat.tick().await.into_std() - started).as_micros().to_string();
            let request = json!({"to": format!("u{}", fastrand::usize(..STREAMS)), "content": {"in_app": {"title": title}}});
            client.json(Method::POST, "/v1/notifications", key, request).await?;
            sent += 1;
        }
        anyhow::Ok(sent)
    };
    let sent: u64 = try_join_all((0..SENDERS).map(keep_sending)).await?.into_iter().sum();
    sleep(Duration::from_secs(2)).await;
    let latency = latency.lock().clone();
    ensure!(
        latency.len() == sent && readers.try_join_next().is_none(),
        "{} of {sent} arrived",
        latency.len()
    );
    println!(
        "  {STREAMS} streams               peak memory {} MB",
        usage::peak_megabytes(instance.pid).unwrap_or_default()
    );
    println!("  request to stream, at {SENDS_A_SECOND}/s {}", percentiles(&latency));
    Ok(())
}

async fn stalled_reader(instance: &Instance, key: &str) -> Result<()> {
    let client = &mut Client::connect(&instance.address).await?;
    let (_unread, mut memory) = (open(instance, client, key, STREAMS).await?, Vec::new());
    for round in 0..400 {
        let message = |n| json!({"to": format!("u{STREAMS}"), "content": {"in_app": {"title": format!("{round} {n}"), "body": "x".repeat(10_000)}}});
        client
            .json(
                Method::POST,
                "/v1/notifications/batch",
                key,
                json!({"notifications": Vec::from_iter((0..50).map(message))}),
            )
            .await?;
        if round % 100 == 99 {
            while instance.sql("select exists (select from waiting)").await? == "t" {
                sleep(Duration::from_millis(200)).await;
            }
            memory.extend(usage::megabytes(instance.pid));
        }
    }
    println!("  a reader that has stalled   {memory:?} MB, after each 50 MB sent to it");
    Ok(())
}

async fn digests(instance: &Instance, run: &Run<'_>) -> Result<()> {
    let (client, key) = (&mut Client::connect(&instance.address).await?, &run.keys[0]);
    let email = json!({"subject": "{{ digest.count }} comments", "html": "{% for item in digest.items %}<p>{{ item.text }}</p>{% endfor %}"});
    let template =
        json!({"category": "informational", "content": {"email": email}, "publish": true});
    client.json(Method::POST, "/v1/templates/comments/versions", key, template).await?;
    let (lead, window) = (Duration::from_secs(30), Duration::from_secs(1));
    let (send_at, closes) = (Time::now() + lead, Instant::now() + lead + window);
    // Within the tenant's rate limit.
    let mut beat = interval(Duration::from_millis(55));
    beat.set_missed_tick_behavior(MissedTickBehavior::Delay);
    for (event, first) in
        (0..3).flat_map(|event| (0..DIGESTS).step_by(1000).map(move |first| (event, first)))
    {
        beat.tick().await;
        let to = Vec::from_iter((first..first + 1000).map(|n| format!("u{n}")));
        let request = json!({"to": to, "template": "comments", "data": {"text": format!("Comment {event}")},
            "send_at": send_at, "digest": {"key": "comments", "window": "1s"}});
        client.json(Method::POST, "/v1/notifications", key, request).await?;
    }
    ensure!(Instant::now() < closes, "the events were not all stored in time");
    sleep(closes - Instant::now()).await;
    let took = run.arrival_of(DIGESTS as u64).await? - closes;
    run.expect_each_once(DIGESTS as u64).await?;
    println!("  {DIGESTS} digests of three     out in {took:.1?}");
    Ok(())
}
