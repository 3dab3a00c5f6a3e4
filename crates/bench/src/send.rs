//! The send path end to end: one recipient a request, a 1 KB templated email, an HTTP provider.

use std::{
    cell::Cell,
    collections::{HashMap, HashSet},
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use domain::{Time, time::HOUR};
use hyper::Method;
use parking_lot::Mutex;
use serde_json::{Value, json};
use simulator::{Received, Simulator};
use tokio::time::sleep;

use crate::{
    Options, client::Client, drills::shop::shipped_email, instance::Instance, latency::Latency,
    load, probe, usage,
};

const MARK: &str = "mark@bench.test";
const IDLE_SAMPLES: usize = 500;
const LONGEST_STALL: Duration = Duration::from_secs(30);

/// What the provider has been given.
#[derive(Default)]
struct Arrivals {
    count: u64,
    deliveries: HashSet<String>,
    last_at: Option<Instant>,
    /// When each address that starts with `mark` last got a message.
    marked: HashMap<String, Instant>,
}

impl Arrivals {
    fn add(&mut self, message: Received) {
        self.count += 1;
        self.marked.extend(message.to.starts_with("mark").then_some((message.to, message.at)));
        self.deliveries.extend(message.reference);
        self.last_at = Some(message.at);
    }
}

pub struct Run<'a> {
    options: &'a Options,
    instance: &'a Instance,
    pub keys: Vec<String>,
    arrivals: Arc<Mutex<Arrivals>>,
    provider: Simulator,
    with_rules: bool,
    /// Of the sends that were accepted, how many went to someone who has opted out.
    unwanted: Cell<u64>,
    /// Sends besides the load's, which time the overview's figures.
    marks: Cell<u64>,
}

pub async fn run(options: &Options) -> Result<()> {
    let baseline = probe::measure(options, Some(options.seconds)).await?;
    for (index, &tenants) in options.tenants.iter().enumerate() {
        let plain =
            measure(options, tenants, false, baseline.map(|rate| (rate, "the probe"))).await?;
        if options.rules && index == 0 {
            measure(options, tenants, true, Some((plain, "the plain run"))).await?;
        }
    }
    Ok(())
}

/// Returns the rate. `baseline` is another, and its name.
async fn measure(
    options: &Options,
    tenants: usize,
    with_rules: bool,
    baseline: Option<(f64, &str)>,
) -> Result<f64> {
    Instance::during(&options.binary, async |instance| {
        let mut run = Run::new(options, instance, tenants).await?;
        run.when_idle().await?;
        if with_rules {
            run.add_rules().await?;
        }
        run.under_load(baseline).await
    })
    .await
}

fn has_opted_out(recipient: usize) -> bool {
    recipient.is_multiple_of(20)
}

impl<'a> Run<'a> {
    pub async fn new(options: &'a Options, instance: &'a Instance, tenants: usize) -> Result<Self> {
        let arrivals = Arc::<Mutex<Arrivals>>::default();
        let observer = arrivals.clone();
        let provider = Simulator::observed(move |message| observer.lock().add(message))?;
        let (keys, with_rules, unwanted, marks) = Default::default();
        let mut run =
            Self { options, instance, keys, arrivals, provider, with_rules, unwanted, marks };
        run.set_up(tenants).await?;
        Ok(run)
    }

    /// Every delivery is counted against a cap that it does not reach, and checked against quiet
    /// hours that are hours away. One person in twenty has opted out, half of them by address.
    async fn add_rules(&mut self) -> Result<()> {
        let mut client = self.instance.client();
        let caps =
            json!({"frequency_cap": {"count": 100, "window": "1h"}, "promotional_daily_cap": 3});
        for key in &self.keys {
            client.call(Method::PATCH, "/v1/settings", key, caps.to_string()).await?;
        }
        let clock = |hours| (Time::now() + hours * HOUR).timestamp().strftime("%H:%M").to_string();
        let quiet = json!({"email": {"from": clock(6), "to": clock(14)}});
        let change = |number: usize| match has_opted_out(number) {
            true if number.is_multiple_of(40) => {
                let complaint =
                    json!({"address": format!("u{number}@bench.test"), "reason": "complaint"});
                (Method::POST, "/v1/suppressions".to_owned(), complaint)
            }
            is_off => {
                let categories =
                    json!({"informational": {"email": !is_off}, "promotional": {"sms": false}});
                let path = format!("/v1/recipients/u{number}/preferences");
                (Method::PATCH, path, json!({"quiet_hours": quiet, "categories": categories}))
            }
        };
        let rate = self.for_each_recipient(change).await?;
        println!("  with rules; preferences set {rate:.0}/s");
        self.with_rules = true;
        Ok(())
    }

    /// Makes one call for each, and returns the rate.
    async fn for_each_recipient(
        &self,
        call: impl Fn(usize) -> (Method, String, Value),
    ) -> Result<f64> {
        let (Options { recipients, connections, .. }, started) = (self.options, Instant::now());
        let request = async |client: &mut Client, number| {
            let (method, path, body) = call(number);
            client.call(method, &path, self.key_of(number), body.to_string()).await.map(drop)
        };
        load::each(self.instance, (*connections, *recipients), request).await?;
        Ok(*recipients as f64 / started.elapsed().as_secs_f64())
    }

    async fn set_up(&mut self, tenants: usize) -> Result<()> {
        let provider = &self.provider;
        let email = shipped_email();
        let template =
            json!({"category": "informational", "content": {"email": email}, "publish": true});
        let mut client = self.instance.client();
        for _ in 0..tenants {
            let key = self.instance.create_tenant().await?.live_key;
            client
                .call(Method::POST, "/v1/providers", &key, provider.account("sendgrid").to_string())
                .await?;
            client
                .call(Method::POST, "/v1/templates/shipped/versions", &key, template.to_string())
                .await?;
            self.keys.push(key);
        }
        let put = |number| {
            let person =
                json!({"email": format!("u{number}@bench.test"), "time_zone": "Europe/London"});
            (Method::PUT, format!("/v1/recipients/u{number}"), person)
        };
        let rate = self.for_each_recipient(put).await?;
        println!("\nTidings with {tenants} tenant(s)\n  recipients saved            {rate:.0}/s");
        Ok(())
    }

    fn key_of(&self, recipient: usize) -> &str {
        &self.keys[recipient % self.keys.len()]
    }

    pub async fn send(&self, client: &mut Client) -> Result<()> {
        let (to, order) = (fastrand::usize(..self.options.recipients), fastrand::u64(..));
        self.unwanted.update(|count| count + u64::from(self.with_rules && has_opted_out(to)));
        let body = format!(
            r#"{{"key":"order-{order}","to":"u{to}","template":"shipped","data":{{"name":"A customer","order":"A-{order}","url":"https://shop.test/o/{order}"}}}}"#
        );
        client.call(Method::POST, "/v1/notifications", self.key_of(to), body).await.map(drop)
    }

    /// Sends for as long as the job takes. Returns what that does, and how long the replies took.
    pub async fn on_a_beat<T>(
        &self,
        per_second: u32,
        job: impl Future<Output = Result<T>>,
    ) -> Result<(T, Latency)> {
        let send = async |client: &mut Client, _| self.send(client).await;
        let (outcome, tally) = load::on_a_beat(self.instance, per_second, send, job).await?;
        Ok((outcome, tally.all_succeeded()?))
    }

    pub fn marked_at(&self, address: &str) -> Option<Instant> {
        self.arrivals.lock().marked.get(address).copied()
    }

    /// Fails unless the provider has had exactly this many messages, none of them twice.
    pub async fn expect_each_once(&self, accepted: u64) -> Result<()> {
        // Long enough for a doubled message to show itself.
        sleep(Duration::from_secs(1)).await;
        let Arrivals { count, deliveries, .. } = &*self.arrivals.lock();
        let distinct = deliveries.len() as u64;
        ensure!(
            *count == accepted && distinct == accepted,
            "accepted {accepted}, but the provider received {count}, {distinct} of them distinct"
        );
        Ok(())
    }

    /// When the provider received message number `count`.
    pub async fn arrival_of(&self, count: u64) -> Result<Instant> {
        let started = Instant::now();
        loop {
            let (arrived, last_at) = {
                let arrivals = self.arrivals.lock();
                (arrivals.count, arrivals.last_at.unwrap_or(started))
            };
            if arrived >= count {
                return Ok(last_at);
            }
            ensure!(
                last_at.max(started).elapsed() < LONGEST_STALL,
                "{} never arrived",
                count - arrived
            );
            sleep(Duration::from_millis(1)).await;
        }
    }

    async fn when_idle(&self) -> Result<()> {
        let mut client = self.instance.client();
        let mut latency = Latency::default();
        for count in 1..=IDLE_SAMPLES as u64 {
            sleep(Duration::from_millis(fastrand::u64(5..35))).await;
            let started = Instant::now();
            self.send(&mut client).await?;
            latency.add(self.arrival_of(count).await? - started);
        }
        *self.arrivals.lock() = Arrivals::default();
        println!("  idle, request to provider   {}", latency);
        Ok(())
    }

    /// How long it takes, at worst, from when the provider has a marked send until the figures say so.
    async fn worst_lag(&self, started: Instant) -> Result<Duration> {
        let (mut client, key) = (self.instance.client(), &self.keys[0]);
        let (mut worst, mut marked) = (Duration::ZERO, 0);
        while started.elapsed().as_secs() + 5 < self.options.seconds {
            let mark = json!({"key": format!("mark-{marked}"), "to": {"email": MARK},
                "category": "transactional", "priority": 2, "content": {"email": {"subject": "Mark", "text": "Mark"}}});
            client.call(Method::POST, "/v1/notifications", key, mark.to_string()).await?;
            let sent_at = Instant::now();
            marked += 1;
            loop {
                sleep(Duration::from_millis(500)).await;
                let figures =
                    client.call(Method::GET, "/v1/metrics?category=transactional", key, "").await?;
                if serde_json::from_slice::<Value>(figures)?["totals"]["handed_off"] == marked {
                    break;
                }
                ensure!(sent_at.elapsed() < LONGEST_STALL, "the figures never showed a send");
            }
            worst = worst.max(self.marked_at(MARK).unwrap_or(sent_at).elapsed());
        }
        self.marks.set(marked);
        Ok(worst)
    }

    async fn under_load(&self, baseline: Option<(f64, &str)>) -> Result<f64> {
        let (cpu_before, started) = (usage::cpu_seconds(), Instant::now());
        let send = async |client: &mut Client, _| self.send(client).await;
        let sending = load::flat_out(self.instance, self.options.closed_loop(), send);
        let (latency, lag) = tokio::try_join!(sending, self.worst_lag(started))?;
        let stopped = Instant::now();
        let accepted = latency.count() + self.marks.get() - self.unwanted.get();
        let behind = accepted.saturating_sub(self.arrivals.lock().count);
        let finished = self.arrival_of(accepted).await?;
        let cpu = usage::cpu_seconds();

        self.expect_each_once(accepted).await?;

        let rate = latency.count() as f64 / (finished - started).as_secs_f64();
        let ratio = baseline.map(|(other, name)| format!(", {:.2} x {name}", rate / other));
        println!("  deliveries                  {rate:.0}/s{}", ratio.unwrap_or_default());
        println!(
            "  received once each          {accepted}, and {} suppressed",
            self.unwanted.get()
        );
        println!(
            "  backlog as the load ended   {behind}, gone in {} ms",
            (finished - stopped).as_millis()
        );
        println!("  reply                       {}", latency);
        println!("  the overview's worst lag     {:.1} s", lag.as_secs_f64());
        let peak = usage::peak_megabytes(self.instance.pid);
        println!(
            "  peak memory                 {}",
            peak.map_or("not known".into(), |mb| format!("{mb} MB"))
        );
        println!(
            "  CPU per delivery, in µs     {}",
            usage::micros_each(&cpu_before, &cpu, accepted)
        );
        Ok(rate)
    }
}
