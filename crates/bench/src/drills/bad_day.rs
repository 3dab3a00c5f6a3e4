//! An email provider's bad day, with load at 70% of its quota, and push going on beside it.

use std::{
    cell::Cell,
    iter::repeat_n,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use domain::{Channel, Lane, Priority, Time};
use hyper::Method;
use lanes::Lanes;
use serde_json::Value;
use simulator::{Behaviour, Simulator};

use super::{
    PROMPT, Report,
    shop::{Class, Shops},
    witness::Order,
};
use crate::{Options, client::Client, instance::Instance, load};

const PEOPLE: usize = 10_000;
/// Nobody else is sent to this person, whom the provider fails every time.
const POISONED: usize = PEOPLE;
const BULK: Class = Class { name: "bulk", priority: 3, ..Class::EMAIL };
const URGENT: Class = Class { name: "urgent", priority: 1, ..Class::EMAIL };
const POISON: Class = Class { name: "poison", ..Class::EMAIL };
const PERISHABLE: Class =
    Class { name: "perishable", extra: r#","expires_in":"8s""#, ..Class::EMAIL };
const SHELF_LIFE: Duration = Duration::from_secs(8);
/// A call that was authorized in time may still be on its way.
const ON_THE_WIRE: Duration = Duration::from_secs(2);

struct Day<'a> {
    instance: &'a Instance,
    shops: &'a Shops,
    provider: &'a Simulator,
    quota: u32,
    /// Its length, in seconds, is five of these.
    phase: f64,
    doubles_jobs: Cell<bool>,
}

/// When each phase began.
struct Times {
    squeeze: Instant,
    doubling: Instant,
    outage: Instant,
    recovery: Instant,
}

pub async fn run(options: &Options) -> Result<()> {
    Instance::during(&options.binary, async |instance| drill(options, instance).await).await
}

impl Day<'_> {
    /// Returns the overview's forecast of what would expire too.
    async fn pass(&self) -> Result<(Times, u64)> {
        self.begin_phase(0.5).await?;
        let squeeze = Instant::now();
        self.provider.limit(self.quota * 2 / 5);
        self.begin_phase(1.0).await?;
        let forecast = self.send_perishables().await?;
        self.begin_phase(0.5).await?;

        let doubling = Instant::now();
        self.provider.limit(self.quota);
        self.doubles_jobs.set(true);
        self.begin_phase(1.0).await?;
        self.doubles_jobs.set(false);

        let outage = Instant::now();
        self.provider.always(Behaviour::Fail);
        self.begin_phase(1.0).await?;

        let recovery = Instant::now();
        self.provider.always(Behaviour::Accept);
        load::wait(self.phase).await?;
        Ok((Times { squeeze, doubling, outage, recovery }, forecast))
    }

    async fn begin_phase(&self, share: f64) -> Result<()> {
        let (number, fields) = self.shops.order_for(POISONED, POISON, Instant::now());
        self.shops.witness.send(&mut self.instance.client(), number, &fields).await?;
        load::wait(self.phase * share).await
    }

    /// More than can go in time.
    async fn send_perishables(&self) -> Result<u64> {
        let send = async |client: &mut Client, _| {
            self.shops.send(client, PERISHABLE, Instant::now()).await
        };
        load::each(self.instance, (64, self.quota as usize * 5), send).await?;
        let key = self.shops.key_of(0);
        let figures = self
            .instance
            .client()
            .json(Method::GET, "/v1/metrics?channel=email", key, Value::Null)
            .await?;
        figures["backlog"][0]["would_expire"].as_u64().context("a forecast")
    }
}

async fn drill(options: &Options, instance: &Instance) -> Result<()> {
    let (tenant, quota) = (instance.create_tenant().await?, options.rate);
    let mut shops = Shops::open(instance, &[tenant], PEOPLE + 1).await?;
    shops.people = PEOPLE;
    let (shops, _second_worker) = (&shops, instance.spawn(&["work"]).await?);
    let (provider, _push) = (
        &shops.connect(instance, "sendgrid", Some(quota)).await?,
        shops.connect(instance, "fcm", None).await?,
    );
    provider.limit(quota);
    provider.treat(&format!("p{POISONED}@bench.test"), repeat_n(Behaviour::Fail, 10_000));

    let namespace = instance.sql("select replace(id::text, '-', '') from installation").await?;
    let lanes = Lanes::new(&instance.setting("REDIS_URL")?, namespace)?;
    let environment =
        instance.sql("select distinct environment_id from recipients").await?.parse::<i32>()?;
    let phase = options.seconds as f64 / 5.0;
    let day = Day { instance, shops, provider, quota, phase, doubles_jobs: Cell::new(false) };
    let request = async |client: &mut Client, due| {
        let class = match fastrand::u32(..80) {
            0..4 => URGENT,
            4..70 => BULK,
            _ => Class::PUSH,
        };
        let (number, fields) = shops.order(class, due);
        shops.witness.send(client, number, &fields).await?;
        // A job is a wake-up for a lane, so both that and the request behind it come again.
        if day.doubles_jobs.get() && fastrand::u32(..100) < 3 {
            shops.witness.send(client, number, &fields).await?;
            let channel: Channel = class.channel.parse()?;
            let priority = Priority::ALL[usize::from(class.priority) - 1];
            lanes.mark(Lane::new(environment.into(), channel, priority), Time::EPOCH);
            lanes.flush().await;
        }
        Ok(())
    };
    println!("A bad day of {} s, at a quota of {quota}/s", options.seconds);
    let ((times, forecast), tally) =
        load::on_a_beat(instance, quota * 4 / 5, request, day.pass()).await?;
    tally.all_succeeded()?;
    judge(&day, times, forecast, Report::new(options)).await
}

async fn judge(day: &Day<'_>, times: Times, forecast: u64, mut report: Report) -> Result<()> {
    let (witness, Times { squeeze, doubling, outage, recovery }) = (&day.shops.witness, times);
    let may_end = |order: &Order, status: &str| {
        matches!((order.class, status), ("poison", "failed") | ("perishable", "expired"))
    };
    let totals = witness.judge(day.instance, may_end).await?;
    let is_stale = |order: &Order| order.arrived_at > Some(order.due + SHELF_LIFE + ON_THE_WIRE);
    let stale = witness.count(|order| order.class == PERISHABLE.name && is_stale(order));
    ensure!(stale == 0, "{stale} messages were handed off after their deadline");
    report.show("totals", format!("{totals:?}"));
    let expired = totals.get("expired").copied().unwrap_or_default();
    report.target(
        "expired, and as forecast",
        format!("{expired}, {forecast}"),
        forecast.abs_diff(expired) * 4 <= expired,
    );

    let cleared =
        witness.arrival_times(|order| order.class != "push" && order.arrived_at > Some(recovery));
    let (&resumed, &ended) = cleared.first().zip(cleared.last()).context("a backlog")?;
    report.target(
        "back after the outage in",
        format!("{:.1?}", resumed - recovery),
        resumed - recovery < Duration::from_secs(5),
    );
    // A last few wait for their own retries.
    let most = cleared.len() * 99 / 100;
    let share = most as f64 / (cleared[most] - resumed).as_secs_f64() / f64::from(day.quota);
    report.target(
        "the backlog cleared at",
        format!("{:.1}% of the quota, in {:.0?}", share * 100.0, ended - resumed),
        share >= 0.95,
    );

    let second = Duration::from_secs(1);
    report.latency("push, all day", &witness.latency("push", ..), PROMPT);
    report.latency("priority 1, before", &witness.latency("urgent", ..squeeze - second), PROMPT);
    // A throttle asks for up to a second's silence.
    report.latency(
        "priority 1, at 40% of the quota",
        &witness.latency("urgent", squeeze..doubling),
        2 * second,
    );
    report.latency(
        "priority 1, with doubled jobs",
        &witness.latency("urgent", doubling + 2 * second..outage - second),
        PROMPT,
    );
    report.latency(
        "priority 1, while the backlog clears",
        &witness.latency("urgent", resumed + 2 * second..),
        PROMPT,
    );
    report.finish()
}
