//! Mixed requests over 50 tenants, with consent, caps, templates and quotas all in use.

use std::{
    cell::RefCell,
    collections::HashMap,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use domain::{Time, time::HOUR};
use hyper::Method;
use serde_json::json;

use super::{
    Report,
    shop::{Class, Shops},
};
use crate::{Options, client::Client, instance::Instance, load, probe, usage};

const TENANTS: usize = 50;
const PEOPLE: usize = 500_000;
const QUOTAS: [(&str, u32); 3] = [("fcm", 10_000), ("sendgrid", 1000), ("twilio", 100)];
const SMS: Class = Class { name: "sms", channel: "sms", priority: 1, extra: "" };
const SAMPLES: u32 = 20;

struct Mix<'a> {
    shops: &'a Shops,
    /// Everyone who has asked to opt out, and when that was acknowledged.
    opted_out: RefCell<HashMap<usize, Option<Instant>>>,
}

/// The state of things at one moment.
struct Sample {
    waiting: u64,
    table_bytes: u64,
    megabytes: u64,
}

pub async fn run(options: &Options) -> Result<()> {
    let baseline = probe::measure(options, Some(60)).await?;
    Instance::during(&options.binary, async |instance| drill(options, instance, baseline).await)
        .await
}

impl Mix<'_> {
    async fn request(&self, client: &mut Client, due: Instant) -> Result<()> {
        let shops = self.shops;
        match fastrand::u32(..1000) {
            0..600 => shops.send(client, Class::PUSH, due).await,
            600..693 => shops.send(client, Class::EMAIL, due).await,
            693..700 => shops.send(client, SMS, due).await,
            700..900 => self.event(client, due).await,
            900..950 => self.preference(client).await,
            _ => {
                let person = fastrand::usize(..shops.people);
                let body = json!({"attributes": {"visits": fastrand::u32(..1000)}}).to_string();
                let path = format!("/v1/recipients/p{person}");
                client.call(Method::PUT, &path, shops.key_of(person), body).await.map(drop)
            }
        }
    }

    async fn event(&self, client: &mut Client, due: Instant) -> Result<()> {
        let recent = (0..100).find_map(|_| self.shops.witness.a_recent_delivery(100_000));
        // Until the first has arrived, there is nothing to read.
        let Some((id, key)) = recent else {
            return self.shops.send(client, Class::PUSH, due).await;
        };
        let body =
            if fastrand::u8(..4) == 0 { r#"{"type":"clicked"}"# } else { r#"{"type":"read"}"# };
        client.call(Method::POST, &format!("/v1/deliveries/{id}/events"), key, body).await.map(drop)
    }

    async fn preference(&self, client: &mut Client) -> Result<()> {
        let (person, kind) = (fastrand::usize(..self.shops.people), fastrand::u8(..10));
        let clock = |hours| (Time::now() + hours * HOUR).timestamp().strftime("%H:%M").to_string();
        let change = match kind {
            0 => {
                self.opted_out.borrow_mut().entry(person).or_default();
                json!({"categories": {"informational": {"email": false, "sms": false, "push": false}}})
            }
            1 | 2 => json!({"quiet_hours": {"push": {"from": clock(6), "to": clock(14)}}}),
            _ => {
                json!({"categories": {"promotional": {"email": fastrand::bool(), "push": fastrand::bool()}}})
            }
        };
        let path = format!("/v1/recipients/p{person}/preferences");
        client.call(Method::PATCH, &path, self.shops.key_of(person), change.to_string()).await?;
        if kind == 0 {
            self.opted_out.borrow_mut().entry(person).or_default().get_or_insert(Instant::now());
        }
        Ok(())
    }
}

async fn watch(instance: &Instance, seconds: u64) -> Result<Vec<Sample>> {
    let (mut samples, started) = (Vec::new(), Instant::now());
    for number in 1..=SAMPLES {
        tokio::time::sleep_until(
            (started + Duration::from_secs(seconds) * number / SAMPLES).into(),
        )
        .await;
        let row =
            instance.sql("select count(*), pg_total_relation_size('waiting') from waiting").await?;
        let (waiting, bytes) = row.split_once('|').unwrap_or_default();
        samples.push(Sample {
            waiting: waiting.trim().parse()?,
            table_bytes: bytes.trim().parse()?,
            megabytes: usage::megabytes(instance.pid).unwrap_or_default(),
        });
    }
    Ok(samples)
}

async fn drill(options: &Options, instance: &Instance, baseline: Option<f64>) -> Result<()> {
    let (mut tenants, mut providers) = (Vec::new(), Vec::new());
    for _ in 0..TENANTS {
        tenants.push(instance.create_tenant().await?);
    }
    let shops = &Shops::open(instance, &tenants, PEOPLE).await?;
    for (kind, quota) in QUOTAS {
        providers.push(shops.connect(instance, kind, Some(quota)).await?);
    }
    let caps = json!({"frequency_cap": {"count": 100, "window": "1h"}, "promotional_daily_cap": 3});
    shops.tell_all(instance, Method::PATCH, "/v1/settings", caps).await?;
    println!("{} mixed requests a second for {} s", options.rate, options.seconds);

    let (mix, mut report) = (Mix { shops, opted_out: RefCell::default() }, Report::new(options));
    let (cpu_before, started) = (usage::cpu_seconds(), Instant::now());
    let request = async |client: &mut Client, due| mix.request(client, due).await;
    let (samples, tally) =
        load::on_a_beat(instance, options.rate, request, watch(instance, options.seconds)).await?;
    let (cpu, took, succeeded) = (usage::cpu_seconds(), started.elapsed(), tally.succeeded.count());
    let unread = instance.count("select count(*) from unread_receipts").await?;

    let (rate, share) =
        (succeeded as f64 / took.as_secs_f64(), succeeded as f64 / tally.offered as f64);
    let ratio =
        baseline.map(|probe| format!(", {:.2} x the probe", rate / probe)).unwrap_or_default();
    report.target(
        "succeeded",
        format!("{:.3}%, {rate:.0}/s{ratio}", share * 100.0),
        share >= 0.999,
    );
    tally.failure.iter().for_each(|error| report.show("the first failure", format!("{error:#}")));
    report.latency("reply", &tally.succeeded, Duration::from_millis(300));
    let delivered = shops.witness.arrived_within(..started + took) as f64 / took.as_secs_f64();
    report.show("deliveries", format!("{delivered:.0}/s"));
    report.show("CPU per request, in µs", usage::micros_each(&cpu_before, &cpu, succeeded));

    // The first quarter is for warming up.
    let [_, early, _, late] =
        [0, 1, 2, 3].map(|quarter| &samples[quarter * samples.len() / 4..][..samples.len() / 4]);
    let most = |of: fn(&Sample) -> u64| {
        [early, late].map(|samples| samples.iter().map(of).max().unwrap_or(0))
    };
    let ([early, late], a_second) = (most(|sample| sample.waiting), u64::from(options.rate));
    report.target(
        "most waiting: second quarter, last",
        format!("{early}, {late}"),
        late < early + a_second,
    );
    report.target("events not yet applied at the end", unread, unread < a_second);
    let [early, late] = most(|sample| sample.table_bytes >> 20);
    report.target(
        "the waiting table's MB, likewise",
        format!("{early}, {late}"),
        late <= 2 * early + 16,
    );
    let [early, late] = most(|sample| sample.megabytes);
    report.target("memory's MB, likewise", format!("{early}, {late}"), late <= early + early / 4);

    let opted_out = mix.opted_out.into_inner();
    let totals = shops
        .witness
        .judge(instance, |order, status| {
            status == "suppressed" && opted_out.contains_key(&order.person)
        })
        .await?;
    let unwanted = shops.witness.count(|order| {
        let acknowledged = opted_out.get(&order.person).copied().flatten();
        order.arrived_at.is_some() && acknowledged.is_some_and(|at| at < order.due)
    });
    ensure!(unwanted == 0, "{unwanted} messages went to people who had opted out");
    report.show("totals", format!("{totals:?}"));
    for class in ["push", "email", "sms"] {
        report.show(&format!("request to provider: {class}"), shops.witness.latency(class, ..));
    }
    report.finish()
}
