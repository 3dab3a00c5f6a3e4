//! Many open streams, one that never reads, and many digests that close at one instant.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use domain::Time;
use hyper::Method;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::TcpStream,
    task::JoinSet,
    time::{MissedTickBehavior, interval, sleep},
};

use crate::{
    Options, client::Client, instance::Instance, latency::Latency, load, people::import, send::Run,
    usage,
};

const STREAMS: usize = 10_000;
const SENDS_A_SECOND: u32 = 200;
const DIGESTS: usize = 100_000;

pub async fn run(options: &Options) -> Result<()> {
    Instance::during(&options.binary, async |instance| {
        let options = &Options { recipients: 0, ..options.clone() };
        let run = Run::new(options, instance, 1).await?;
        let rows: String = (0..DIGESTS).map(|n| format!("u{n},u{n}@bench.test\n")).collect();
        import(instance, &run.keys[0], format!("id,email\n{rows}").into(), DIGESTS).await?;
        streams(options, instance, &run.keys[0]).await?;
        stalled_reader(instance, &run.keys[0]).await?;
        digests(instance, &run).await
    })
    .await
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
    let (mut client, started) = (instance.client(), Instant::now());
    let (latency, mut readers) = (Arc::new(Mutex::new(Latency::default())), JoinSet::new());
    for person in 0..STREAMS {
        let (mut lines, latency) =
            (open(instance, &mut client, key, person).await?.lines(), latency.clone());
        readers.spawn(async move {
            while let Ok(Some(line)) = lines.next_line().await {
                let due = line
                    .split_once("\"title\":\"")
                    .and_then(|(_, rest)| rest.split('"').next()?.parse::<u64>().ok());
                if let Some(due) = due {
                    latency.lock().add(started.elapsed() - Duration::from_micros(due));
                }
            }
        });
    }
    let send = async |client: &mut Client, due: Instant| {
        let title = (due - started).as_micros().to_string();
        let request = json!({"to": format!("u{}", fastrand::usize(..STREAMS)), "content": {"in_app": {"title": title}}});
        client.json(Method::POST, "/v1/notifications", key, request).await.map(drop)
    };
    let ((), tally) =
        load::on_a_beat(instance, SENDS_A_SECOND, send, load::wait(options.seconds as f64 / 2.0))
            .await?;
    let sent = tally.all_succeeded()?.count();
    sleep(Duration::from_secs(2)).await;
    let latency = latency.lock().clone();
    ensure!(
        latency.count() == sent && readers.try_join_next().is_none(),
        "{} of {sent} arrived",
        latency.count()
    );
    println!(
        "  {STREAMS} streams               peak memory {} MB",
        usage::peak_megabytes(instance.pid).unwrap_or_default()
    );
    println!("  request to stream, at {SENDS_A_SECOND}/s {}", latency);
    Ok(())
}

async fn stalled_reader(instance: &Instance, key: &str) -> Result<()> {
    let client = &mut instance.client();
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
    let (client, key) = (&mut instance.client(), &run.keys[0]);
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
