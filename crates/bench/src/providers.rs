//! Filling a slow provider's quota, storing receipts, and the speed of each adapter.

use std::{
    collections::HashSet,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use hyper::Method;
use parking_lot::Mutex;
use serde_json::{Value, json};
use simulator::{Behaviour, Event, Received, Simulator};
use tokio::time::sleep;

use crate::{
    Options,
    client::{Client, written},
    instance::Instance,
    load, usage,
};

const KINDS: [(&str, &str); 10] = [
    ("smtp", "email"),
    ("ses", "email"),
    ("sendgrid", "email"),
    ("postmark", "email"),
    ("resend", "email"),
    ("twilio", "sms"),
    ("vonage", "sms"),
    ("fcm", "push"),
    ("apns", "push"),
    ("webpush", "push"),
];
const PEOPLE: usize = 1000;
const QUOTA: u32 = 1000;
const SECOND: Duration = Duration::from_secs(1);
const LONGEST_WAIT: Duration = Duration::from_secs(300);

/// A tenant with a thousand people and a simulated provider.
struct Shop {
    client: Client,
    key: String,
    provider: Simulator,
    received: Arc<Mutex<Vec<Received>>>,
}

pub async fn run(options: &Options) -> Result<()> {
    let wants =
        |part: &str| options.only.is_empty() || options.only.iter().any(|only| only == part);
    Instance::during(&options.binary, async |instance| {
        if wants("quota") {
            quota(instance).await?;
        }
        if wants("receipts") {
            receipts(instance, "sendgrid", 1000, 4).await?;
            receipts(instance, "resend", 1, options.connections).await?;
        }
        for (kind, channel) in KINDS.into_iter().filter(|(kind, _)| wants(kind)) {
            adapter(instance, kind, channel).await?;
        }
        Ok(())
    })
    .await
}

async fn quota(instance: &Instance) -> Result<()> {
    let (mut shop, _worker) =
        (Shop::open(instance, "sendgrid").await?, instance.spawn(&["work"]).await?);
    shop.provider.always(Behaviour::Slow(Duration::from_millis(200)));
    shop.provider.limit(QUOTA);
    shop.queue("email", 30).await?;
    shop.connect("sendgrid", json!({"per_second": QUOTA})).await?;
    let received = shop.expect(30 * PEOPLE).await?;
    let times: Vec<_> = received.iter().map(|message| message.at).collect();
    let within_a_second = |(index, at): (usize, &Instant)| {
        times.partition_point(|later| *later < *at + SECOND) - index
    };
    println!(
        "Two workers, a quota of {QUOTA}/s and 200 ms of latency: {:.0}/s, at most {} in any second, {} throttled",
        rate(&received),
        times.iter().enumerate().map(within_a_second).max().unwrap_or(0),
        shop.provider.throttled(),
    );
    Ok(())
}

async fn receipts(instance: &Instance, kind: &str, batch: usize, connections: usize) -> Result<()> {
    let (mut shop, count) = (Shop::open(instance, kind).await?, 100 * PEOPLE);
    shop.queue("email", 100).await?;
    let url = shop.connect(kind, json!({})).await?;
    let received = shop.expect(count).await?;
    shop.wait_until_none("in_flight").await?;
    let events: Vec<_> = received.iter().map(|message| (message, Event::Delivered)).collect();
    let posts = events.chunks(batch).map(|events| written(&shop.provider.callback(&url, events)));
    let posts = posts.collect::<Result<Vec<_>>>()?;

    let (cpu, started) = (usage::cpu_seconds(), Instant::now());
    let post =
        async |client: &mut Client, number: usize| client.exchange(&posts[number]).await.map(drop);
    load::each(instance, (connections, posts.len()), post).await?;
    let stored = started.elapsed();
    shop.wait_until_none("handed_off").await?;
    println!(
        "{count} receipts of {kind}, {batch} a request: stored at {:.0}/s, and all `delivered` at {:.0}/s\n  CPU each, in µs: {}",
        count as f64 / stored.as_secs_f64(),
        count as f64 / started.elapsed().as_secs_f64(),
        usage::micros_each(&cpu, &usage::cpu_seconds(), count as u64),
    );
    Ok(())
}

async fn adapter(instance: &Instance, kind: &str, channel: &str) -> Result<()> {
    let (mut shop, count) = (Shop::open(instance, kind).await?, 20 * PEOPLE);
    shop.queue(channel, 20).await?;
    let cpu = usage::cpu_seconds();
    shop.connect(kind, json!({})).await?;
    let rate = rate(&shop.expect(count).await?);
    let cpu = usage::micros_each(&cpu, &usage::cpu_seconds(), count as u64);
    println!("{kind:9}{rate:6.0}/s   CPU each, in µs: {cpu}");
    shop.wait_until_none("in_flight").await
}

fn rate(received: &[Received]) -> f64 {
    received.len() as f64 / (received[received.len() - 1].at - received[0].at).as_secs_f64()
}

impl Shop {
    async fn open(instance: &Instance, kind: &str) -> Result<Self> {
        let received = Arc::<Mutex<Vec<_>>>::default();
        let observer = received.clone();
        let provider = Simulator::observed(move |message| {
            observer.lock().push(Received {
                body: String::new(),
                headers: Default::default(),
                ..message
            });
        })?;
        let (client, key) = (instance.client(), instance.create_tenant().await?.live_key);
        let mut shop = Self { client, key, provider, received };
        let platform = match kind {
            "fcm" | "apns" => Some(kind),
            _ => (kind == "webpush").then_some("web"),
        };
        for number in 0..PEOPLE {
            let (path, name) = (format!("/v1/recipients/u{number}"), format!("u{number}"));
            let person = json!({"email": format!("{name}@bench.test"), "phone": format!("+4479111{number:05}")});
            shop.call(Method::PUT, &path, person).await?;
            if let Some(device) = platform.map(|platform| shop.provider.device(platform, &name)) {
                shop.call(Method::POST, &(path + "/devices"), device).await?;
            }
        }
        Ok(shop)
    }

    async fn call(&mut self, method: Method, path: &str, body: Value) -> Result<Value> {
        Ok(serde_json::from_slice(
            self.client.call(method, path, &self.key, body.to_string()).await?,
        )?)
    }

    /// They wait, since no account is connected yet.
    async fn queue(&mut self, channel: &str, thousands: usize) -> Result<()> {
        let text = "Your order has shipped, and should be with you on Thursday.";
        let content = match channel {
            "email" => {
                json!({"subject": "Shipped", "text": text, "html": format!("<p>{text}</p>").repeat(15)})
            }
            "sms" => json!({"text": text}),
            _ => json!({"title": "Shipped", "body": text}),
        };
        let to: Vec<_> = (0..PEOPLE).map(|number| format!("u{number}")).collect();
        for key in 0..thousands {
            let request = json!({"key": key.to_string(), "to": to, "content": {channel: content}});
            // Faster than this, the tenant's rate limit would refuse them.
            sleep(Duration::from_millis(40)).await;
            self.call(Method::POST, "/v1/notifications", request).await?;
        }
        Ok(())
    }

    /// Returns its callback address.
    async fn connect(&mut self, kind: &str, rate_limit: Value) -> Result<String> {
        let mut account = self.provider.account(kind);
        account["rate_limit"] = rate_limit;
        let added = self.call(Method::POST, "/v1/providers", account).await?;
        Ok(added["callback_url"].as_str().unwrap_or_default().to_owned())
    }

    /// In order of arrival. Fails unless each came once.
    async fn expect(&self, count: usize) -> Result<Vec<Received>> {
        let started = Instant::now();
        while self.received.lock().len() < count {
            ensure!(
                started.elapsed() < LONGEST_WAIT,
                "only {} arrived",
                self.received.lock().len()
            );
            sleep(Duration::from_millis(20)).await;
        }
        let mut received = std::mem::take(&mut *self.received.lock());
        let distinct: HashSet<_> = received.iter().map(|message| &message.reference).collect();
        ensure!((received.len(), distinct.len()) == (count, count), "some came twice");
        received.sort_by_key(|message| message.at);
        Ok(received)
    }

    async fn wait_until_none(&mut self, status: &str) -> Result<()> {
        let (path, started) = (format!("/v1/deliveries?limit=1&status={status}"), Instant::now());
        loop {
            let page = self.call(Method::GET, &path, Value::Null).await?;
            if page["data"].as_array().context("a page")?.is_empty() {
                return Ok(());
            }
            ensure!(started.elapsed() < LONGEST_WAIT, "some are still {status}");
            sleep(Duration::from_millis(100)).await;
        }
    }
}
