//! Imports while another tenant keeps sending, and then the list of everyone imported.

use std::{
    ops::Range,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use hyper::Method;
use rust_xlsxwriter::Workbook;
use serde_json::Value;
use tokio::time::sleep;

use crate::{
    Options,
    instance::Instance,
    pages::{FULL, Pages},
    send::Run,
    usage,
};

const HEADER: [&str; 8] =
    ["id", "email", "phone", "name", "time_zone", "plan", "opt_out", "consent_at"];
const SENDS_A_SECOND: u32 = 100;

/// No two columns are in the same order, so no index is filled from one end.
fn row(number: usize) -> [String; 8] {
    let scrambled = |factor: usize| number * factor % 100_000_000;
    [
        format!("c{:08}", scrambled(48_271)),
        format!("{:x}@customers.test", scrambled(7_919_111)),
        format!("+4479{:08}", scrambled(39_916_801)),
        format!("Customer {}", scrambled(69_621)),
        ["Europe/Paris", "America/Chicago", "Asia/Tokyo"][number % 3].to_owned(),
        ["free", "pro"][number % 2].to_owned(),
        if number.is_multiple_of(10) { "sms promotional.email" } else { "" }.to_owned(),
        format!("2024-{:02}-{:02}", 1 + number % 12, 1 + number % 28),
    ]
}

pub fn csv(numbers: Range<usize>) -> Vec<u8> {
    let rows = numbers.map(|number| row(number).join(",") + "\n");
    [HEADER.join(",") + "\n"].into_iter().chain(rows).collect::<String>().into()
}

/// With its text in one shared table, as spreadsheet programs write it.
fn xlsx(numbers: Range<usize>) -> Result<Vec<u8>> {
    let mut workbook = Workbook::new();
    let sheet = workbook.add_worksheet_with_low_memory()?;
    sheet.write_row(0, 0, HEADER)?;
    for (line, number) in (1..).zip(numbers) {
        sheet.write_row(line, 0, row(number))?;
    }
    Ok(workbook.save_to_buffer()?)
}

pub async fn run(options: &Options) -> Result<()> {
    Instance::during(&options.binary, async |instance| measure(options, instance).await).await
}

async fn measure(options: &Options, instance: &Instance) -> Result<()> {
    let (sender, tenant, rows) =
        (Run::new(options, instance, 1).await?, instance.create_tenant().await?, options.rows);
    let mut sent = 0;
    for (name, count, file) in [
        ("CSV, new people", rows, csv(0..rows)),
        ("CSV, the same again", rows, csv(0..rows)),
        ("CSV, new people", 3 * rows, csv(rows..4 * rows)),
        ("xlsx, new people", rows, xlsx(4 * rows..5 * rows)?),
    ] {
        let importing = import(instance, &tenant.live_key, file, count);
        let (took, latency) = sender.on_a_beat(SENDS_A_SECOND, importing).await?;
        let ended = Instant::now();
        sent += latency.count();
        let behind = sender.arrival_of(sent).await? - ended;
        let peak = usage::peak_megabytes(instance.pid).unwrap_or_default();
        println!(
            "\n{count} rows of {name}: {:.0} rows/s, peak memory so far {peak} MB",
            count as f64 / took.as_secs_f64()
        );
        println!(
            "  {SENDS_A_SECOND} sends a second meanwhile: reply {}; the last arrived {} ms after",
            latency,
            behind.as_millis()
        );
    }

    println!("\nThe list with {} recipients", 5 * rows);
    let (pages, [id, email, phone, name, ..]) =
        (Pages::sign_in(instance, &tenant).await?, row(rows + 77));
    for (query, rows) in [
        (String::new(), FULL),
        ("after=c5".to_owned(), FULL),
        (format!("search={id}"), 1),
        (format!("search={email}"), 1),
        (format!("search=%2B{}", &phone[1..]), 1),
        (format!("search={name}+"), 1),
        ("search=c".to_owned(), FULL),
        ("search=customer+9".to_owned(), FULL),
        ("search=%2B4479".to_owned(), FULL),
        ("search=nobody".to_owned(), 0),
    ] {
        pages.time(&format!("/recipients?{query}"), rows).await?;
    }
    Ok(())
}

/// From the first byte sent until it is done.
pub async fn import(
    instance: &Instance,
    key: &str,
    file: Vec<u8>,
    rows: usize,
) -> Result<Duration> {
    let (mut client, started) = (instance.client(), Instant::now());
    let mut report: Value =
        serde_json::from_slice(client.call(Method::POST, "/v1/imports", key, file).await?)?;
    let path = format!("/v1/imports/{}", report["id"].as_str().context("an id")?);
    while report["status"] != "done" {
        sleep(Duration::from_millis(50)).await;
        report = serde_json::from_slice(client.call(Method::GET, &path, key, "").await?)?;
    }
    ensure!(
        report["failed"] == 0 && (report["created"] == rows || report["updated"] == rows),
        "{report:.500}"
    );
    Ok(started.elapsed())
}
