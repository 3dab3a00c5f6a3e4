//! Throughput on a database that holds much, against that on an empty one.

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use domain::{Time, time::DAY};
use hyper::Method;
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;

use super::{
    Report,
    shop::{Class, Shops},
};
use crate::{
    Options,
    client::Client,
    instance::Instance,
    load,
    log::{NOTHING_WAITS, store_history},
};

const SCHEDULED: usize = 1_000_000;
const MOST_BYTES_A_DELIVERY: u64 = 1536;
const SIZE: &str = "select pg_database_size(current_database())";

pub async fn run(options: &Options) -> Result<()> {
    let mut report = Report::new(options);
    let empty = Instance::during(&options.binary, async |instance| {
        let shops = &Shops::open(instance, &[instance.create_tenant().await?], options.recipients).await?;
        let _provider = shops.connect(instance, "sendgrid", None).await?;
        let size_before = instance.count(SIZE).await?;
        let empty = throughput(options, instance, shops).await?;
        report.show("on an empty database", format!("{empty:.0}/s"));
        let each = (instance.count(SIZE).await? - size_before) / shops.witness.count(|_| true);
        report.target("bytes stored a delivery", each, each < MOST_BYTES_A_DELIVERY);

        let mut backup = instance.psql()?;
        let hold = b"begin isolation level repeatable read; select count(*) from deliveries, waiting;\n";
        backup.stdin.as_mut().context("piped")?.write_all(hold).await?;
        compare(&mut report, "with a snapshot held open", throughput(options, instance, shops).await?, empty);
        let holders = "select count(*) from pg_stat_activity where application_name = 'psql' and state = 'idle in transaction'";
        ensure!(instance.count(holders).await? == 1, "the snapshot was not held");
        backup.kill().await?;
        shops.witness.judge(instance, |_, _| false).await?;
        Ok(empty)
    })
    .await?;

    Instance::during(&options.binary, async |instance| {
        // In one day, so that today's partition and its indexes are large too.
        let tenant = instance.create_tenant().await?;
        store_history(instance, &tenant, options.deliveries, 1).await?;
        instance.sql(NOTHING_WAITS).await?;
        let shops = &Shops::open(instance, &[tenant], options.recipients).await?;
        let _provider = shops.connect(instance, "sendgrid", None).await?;
        compare(
            &mut report,
            "with that history",
            throughput(options, instance, shops).await?,
            empty,
        );
        let scheduled = schedule(instance, shops).await?;
        compare(
            &mut report,
            "and a million scheduled ahead",
            throughput(options, instance, shops).await?,
            empty,
        );
        let due_early = instance.count("select count(*) from waiting").await?.abs_diff(scheduled);
        ensure!(due_early == 0, "{due_early} scheduled sends did not go on waiting");
        Ok(())
    })
    .await?;
    report.finish()
}

fn compare(report: &mut Report, what: &str, rate: f64, empty: f64) {
    report.target(what, format!("{rate:.0}/s, {:.2} x empty", rate / empty), rate >= 0.85 * empty);
}

/// Deliveries a second, until the last arrives.
async fn throughput(options: &Options, instance: &Instance, shops: &Shops) -> Result<f64> {
    let (started, witness) = (Instant::now(), &shops.witness);
    let send = async |client: &mut Client, due| shops.send(client, Class::EMAIL, due).await;
    let sent = load::flat_out(instance, options.closed_loop(), send).await?.count();
    while witness.arrived_within(started..) < sent {
        ensure!(started.elapsed().as_secs() < 5 * options.seconds, "some never arrived");
        load::wait(0.1).await?;
    }
    Ok(sent as f64 / started.elapsed().as_secs_f64())
}

/// In the lane that the load uses, over the coming month.
async fn schedule(instance: &Instance, shops: &Shops) -> Result<u64> {
    let send = async |client: &mut Client, number: usize| {
        let to: Value =
            (0..1000).map(|n| format!("p{}", (number * 1000 + n) % shops.people)).collect();
        let request = json!({"key": format!("later-{number}"), "to": to, "send_at": Time::now() + DAY / 2 * (1 + number as u32 % 60),
            "content": {"email": {"subject": "Later", "text": "Hello"}}});
        client.json(Method::POST, "/v1/notifications", shops.key_of(0), request).await?;
        // Within the tenant's rate limit.
        load::wait(0.03).await
    };
    load::each(instance, (1, SCHEDULED / 1000), send).await?;
    Ok(SCHEDULED as u64)
}
