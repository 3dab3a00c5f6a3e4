//! A campaign to everyone, while its tenant sends login codes and another tenant sends too.

use std::{
    cell::Cell,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use hyper::Method;
use serde_json::{Value, json};
use tokio::time::{interval, sleep};

use crate::{
    Options,
    client::Client,
    instance::Instance,
    latency::Latency,
    people::{csv, import},
    probe,
    send::Run,
    usage,
};

const BETWEEN_MARKS: Duration = Duration::from_millis(100);
const QUOTA: u64 = 1000;

pub async fn run(options: &Options) -> Result<()> {
    let baseline = probe::measure(options, None).await?;
    Instance::during(&options.binary, async |instance| {
        measure(&Options { recipients: 0, ..options.clone() }, instance, baseline).await
    })
    .await
}

async fn draft(client: &mut Client, key: &str) -> Result<String> {
    let data = json!({"name": "A customer", "order": "A-1", "url": "https://shop.test/o/1"});
    let plan =
        json!({"name": "Bench", "template": "shipped", "data": data, "audience": {"all": true}});
    let draft = client.json(Method::POST, "/v1/campaigns", key, plan).await?;
    Ok(format!("/v1/campaigns/{}", draft["id"].as_str().context("an id")?))
}

/// Sends on a fixed beat until it is done. Returns each address, and when its send was due.
async fn mark(
    instance: &Instance,
    key: &str,
    priority: u8,
    is_done: &Cell<bool>,
) -> Result<Vec<(String, Instant)>> {
    let (mut client, mut beat, mut sent) = (instance.client(), interval(BETWEEN_MARKS), Vec::new());
    while !is_done.get() {
        let (due, to) = (beat.tick().await, format!("mark-{priority}-{}@bench.test", sent.len()));
        let mark = json!({"to": {"email": to}, "priority": priority, "content": {"email": {"subject": "Code", "text": "123456"}}});
        client.json(Method::POST, "/v1/notifications", key, mark).await?;
        sent.push((to, due.into_std()));
    }
    Ok(sent)
}

async fn measure(options: &Options, instance: &Instance, baseline: Option<f64>) -> Result<()> {
    let (run, people) = (Run::new(options, instance, 2).await?, options.rows as u64);
    let (key, client) = (&run.keys[0], &mut instance.client());
    import(instance, key, csv(0..options.rows), options.rows).await?;
    client
        .json(Method::POST, "/v1/suppressions", key, json!({"address": "gone@bench.test"}))
        .await?;
    let path = draft(client, key).await?;

    let rule = json!({"any": [{"field": "attributes.plan", "op": "is", "value": "pro"}, {"field": "reachable", "op": "is", "value": "push"}]});
    let started = Instant::now();
    let members =
        client.json(Method::POST, "/v1/segment-previews", key, json!({"rule": rule})).await?;
    println!("  a segment's count           {} in {:.1?}", members["count"], started.elapsed());
    let started = Instant::now();
    let forecast = client.json(Method::GET, &format!("{path}/forecast"), key, Value::Null).await?;
    println!(
        "  the forecast                {} in {:.1?}",
        forecast["reachable"],
        started.elapsed()
    );
    ensure!(forecast["reachable"] == people, "{forecast}");

    let (is_done, cpu_before, started) = (Cell::new(false), usage::cpu_seconds(), Instant::now());
    let sending = async {
        client.json(Method::POST, &format!("{path}/start"), key, Value::Null).await?;
        let campaign = loop {
            sleep(Duration::from_millis(250)).await;
            let campaign = client.json(Method::GET, &path, key, Value::Null).await?;
            if campaign["status"] != "running" {
                break campaign;
            }
        };
        is_done.set(true);
        ensure!(campaign["counts"]["handed_off"] == people, "{campaign}");
        Ok(started.elapsed())
    };
    let (took, urgent, others) = tokio::try_join!(
        sending,
        mark(instance, key, 1, &is_done),
        mark(instance, &run.keys[1], 3, &is_done)
    )?;
    let cpu = usage::cpu_seconds();
    run.expect_each_once(people + (urgent.len() + others.len()) as u64).await?;

    let rate = people as f64 / took.as_secs_f64();
    let ratio = baseline.map(|probe| format!(", {:.2} x the probe's drain", rate / probe));
    println!("  from start to finished      {rate:.0}/s{}", ratio.unwrap_or_default());
    for (name, marks) in
        [("its own priority 1         ", urgent), ("another tenant's priority 3", others)]
    {
        let mut latency = Latency::default();
        for (address, due) in marks {
            latency.add(run.marked_at(&address).context("a mark")? - due);
        }
        println!("  {name} {}", latency);
    }
    println!(
        "  peak memory                 {} MB",
        usage::peak_megabytes(instance.pid).unwrap_or_default()
    );
    println!("  CPU per delivery, in µs     {}", usage::micros_each(&cpu_before, &cpu, people));
    at_a_quota(options, instance, client, key).await
}

async fn at_a_quota(
    options: &Options,
    instance: &Instance,
    client: &mut Client,
    key: &str,
) -> Result<()> {
    let accounts = client.json(Method::GET, "/v1/providers", key, Value::Null).await?;
    let account = format!("/v1/providers/{}", accounts["data"][0]["id"].as_str().context("an id")?);
    client.json(Method::PATCH, &account, key, json!({"rate_limit": {"per_second": QUOTA}})).await?;
    let path = draft(client, key).await?;
    client.json(Method::POST, &format!("{path}/start"), key, Value::Null).await?;
    let (started, mut most) = (Instant::now(), 0);
    while started.elapsed().as_secs() < options.seconds / 2 {
        sleep(Duration::from_millis(500)).await;
        most = instance.count("select count(*) from waiting").await?.max(most);
    }
    let gone =
        client.json(Method::GET, &path, key, Value::Null).await?["counts"]["handed_off"].take();
    println!(
        "  at {QUOTA}/s                   {gone} in {:.0?}, with at most {most} waiting",
        started.elapsed()
    );
    Ok(())
}
