//! Every route, page, command and SDK call, on a usual tenant and on one ten times its size.

mod routes;
mod stock;

use std::{
    collections::{BTreeMap, HashSet},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use tokio::process::Command;

use super::Report;
use crate::{Options, installation::Tenant, instance::Instance, pages::Pages};

const LONGEST: Duration = Duration::from_secs(1);
/// What takes longer than that may take this many times as long for ten times the input.
const MOST_GROWTH: u32 = 15;

#[derive(Default)]
struct Times(BTreeMap<String, Duration>);

impl Times {
    async fn of<T>(&mut self, name: &str, job: impl Future<Output = Result<T>>) -> Result<T> {
        let started = Instant::now();
        let outcome = job.await.with_context(|| name.to_owned())?;
        self.0.insert(name.to_owned(), started.elapsed());
        Ok(outcome)
    }
}

pub async fn run(options: &Options) -> Result<()> {
    let at = async |scale| {
        Instance::during(&options.binary, async |instance| measure(instance, scale).await).await
    };
    let (usual, large) = (at(1).await?, at(10).await?);
    let (mut report, mut slowest_first) = (Report::new(options), Vec::from_iter(large.0));
    slowest_first.sort_by_key(|(_, took)| std::cmp::Reverse(*took));
    println!("{} calls, each made once: on usual data, and on ten times that", slowest_first.len());
    for (name, took) in slowest_first {
        let before = usual.0.get(&name).copied().unwrap_or_default();
        let is_bulk = name.starts_with("bulk") && took < before * MOST_GROWTH;
        report.target(&name, format!("{before:8.1?} {took:8.1?}"), took < LONGEST || is_bulk);
    }
    report.finish()
}

async fn measure(instance: &Instance, scale: usize) -> Result<Times> {
    let (tenant, mut times) = (instance.create_tenant().await?, Times::default());
    let stock = stock::fill(instance, &tenant, scale, &mut times).await?;
    pages(instance, &tenant, &mut times).await?;
    sdks(instance, &tenant, scale, &mut times).await?;
    routes::call_each(instance, &tenant, &stock, &mut times).await?;
    commands(instance, &tenant, &mut times).await?;
    Ok(times)
}

/// Follows the dashboard's links, to one page of each shape.
async fn pages(instance: &Instance, tenant: &Tenant, times: &mut Times) -> Result<()> {
    let (pages, start) =
        (Pages::sign_in(instance, tenant).await?, format!("href=\"/t/{}/live", tenant.id));
    let (mut paths, mut seen) = (vec![String::new()], HashSet::new());
    while let Some(path) = paths.pop() {
        let steps =
            path.split('/').map(|step| if step.contains(char::is_numeric) { "{}" } else { step });
        let shape = format!("page {}", Vec::from_iter(steps).join("/"));
        if seen.insert(shape.clone()) {
            let page = times.of(&shape, pages.fetch(&path)).await?;
            paths.extend(
                page.split(&start)
                    .skip(1)
                    .filter_map(|rest| rest.split(['"', '?', '#']).next())
                    .map(String::from),
            );
        }
    }
    Ok(())
}

/// Each script prints a line for each call: its name, a tab, and its seconds.
async fn sdks(instance: &Instance, tenant: &Tenant, scale: usize, times: &mut Times) -> Result<()> {
    for (program, script) in
        [("node", "sdks/typescript/test/timing.js"), ("python", "sdks/python/tests/timing.py")]
    {
        let mut command = Command::new(program);
        command.arg(script).arg((100 * scale).to_string()).env("PYTHONPATH", "sdks/python/src");
        command
            .env("TIDINGS_URL", format!("http://{}", instance.address))
            .env("TIDINGS_KEY", &tenant.live_key);
        let output = command.output().await?;
        ensure!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
        for (name, seconds) in
            String::from_utf8(output.stdout)?.lines().filter_map(|line| line.split_once('\t'))
        {
            times.0.insert(format!("{program} {name}"), Duration::from_secs_f64(seconds.parse()?));
        }
    }
    Ok(())
}

async fn commands(instance: &Instance, tenant: &Tenant, times: &mut Times) -> Result<()> {
    let (folder, url) =
        (instance.folder().join("templates"), format!("http://{}", instance.address));
    let remote = [folder.to_str().context("a path")?, "--url", &url, "--key", &tenant.live_key];
    for (name, rest) in [
        ("openapi", &[][..]),
        ("migrate", &[]),
        ("doctor", &[]),
        ("operator", &[]),
        ("reseal", &[]),
        ("templates pull", &remote),
        ("templates check", &remote),
        ("templates push", &remote),
        ("tenant create", &["Other", "--owner", "other@bench.test"]),
        ("tenant limit", &[&tenant.id, "--rate-limit", "100"]),
        ("tenant delete", &[&tenant.id, "--name", "Bench"]),
    ] {
        let arguments: Vec<_> = name.split(' ').chain(rest.iter().copied()).collect();
        let kind =
            if name.starts_with("templates") || name == "tenant delete" { "bulk: " } else { "" };
        times.of(&format!("{kind}tidings {name}"), instance.run(&arguments)).await?;
    }
    Ok(())
}
