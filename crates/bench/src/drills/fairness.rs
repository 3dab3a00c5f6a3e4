//! One tenant floods while thousands of others trickle: first flat out, then at twice that rate.

use std::time::{Duration, Instant};

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};
use hyper::Method;
use service::{Config, Service, tenants::OPERATOR_LIMITS};

use super::{
    PROMPT, Report,
    shop::{Class, Shops},
};
use crate::{Options, client::Client, instance::Instance, load, usage};

/// From all the small tenants together.
const TRICKLE: u32 = 200;
const MOST_MEGABYTES: u64 = 400;

pub async fn run(options: &Options) -> Result<()> {
    Instance::during(&options.binary, async |instance| drill(options, instance).await).await
}

/// Returns their keys. A process for each would take many minutes.
async fn create_tenants(instance: &Instance, count: usize) -> Result<Vec<String>> {
    let service = Service::start(Config {
        database_url: instance.setting("DATABASE_URL")?,
        redis_url: instance.setting("REDIS_URL")?,
        secret: instance.setting("TIDINGS_SECRET")?,
        public_url: instance.setting("TIDINGS_PUBLIC_URL")?,
        ..Config::default()
    })
    .await?;
    let create = async |number| {
        let owner = format!("owner{number}@bench.test").parse().map_err(anyhow::Error::msg)?;
        Ok(service.create_tenant("Small", &owner, OPERATOR_LIMITS).await?.live_key)
    };
    stream::iter(0..count).map(create).buffered(4).try_collect().await
}

async fn drill(options: &Options, instance: &Instance) -> Result<()> {
    let small = options.tenants[0];
    let mut shops =
        Shops::open(instance, &[instance.create_tenant().await?], options.recipients).await?;
    let provider = shops.connect(instance, "sendgrid", None).await?;
    shops.witness.keys.extend(create_tenants(instance, small).await?);
    let (shops, account) = (&shops, provider.account("sendgrid").to_string());
    let witness = &shops.witness;
    let connect = async |client: &mut Client, tenant: usize| {
        client
            .call(Method::POST, "/v1/providers", &witness.keys[1 + tenant], &account)
            .await
            .map(drop)
    };
    load::each(instance, (4, small), connect).await?;
    println!("One tenant floods, and {small} others send {TRICKLE} a second between them");

    let trickle = async |client: &mut Client, due| {
        let number = witness.order(fastrand::usize(1..=small), 0, "trickle", due);
        let fields = format!(
            r#""to":{{"email":"a@bench.test"}},"content":{{"email":{{"subject":"Order {number} has shipped","text":"Hello"}}}}"#
        );
        witness.send(client, number, &fields).await
    };
    let flood = async |client: &mut Client, due| shops.send(client, Class::EMAIL, due).await;
    let rate_since =
        |start: Instant| witness.arrived_within(start..) as f64 / start.elapsed().as_secs_f64();
    let (mut report, started) = (Report::new(options), Instant::now());
    let flooding = load::flat_out(instance, options.closed_loop(), &flood);
    load::on_a_beat(instance, TRICKLE, &trickle, flooding).await?.1.all_succeeded()?;
    let capacity = rate_since(started);
    report.show("deliveries, flat out", format!("{capacity:.0}/s"));
    while instance.count("select count(*) from waiting").await? > 0 {
        load::wait(0.5).await?;
    }

    let (overloaded, cpu_before) = (Instant::now(), usage::cpu_seconds());
    let flooding =
        load::on_a_beat(instance, 2 * capacity as u32, &flood, load::wait(options.seconds as f64));
    let (((), tally), trickled) = load::on_a_beat(instance, TRICKLE, &trickle, flooding).await?;
    let (kept, seconds) = (rate_since(overloaded) / capacity, overloaded.elapsed().as_secs_f64());
    report.target(
        "deliveries, at twice that",
        format!("{:.0}/s, {:.0}%", kept * capacity, kept * 100.0),
        kept >= 0.8,
    );
    let [offered, accepted, refused] =
        [tally.offered, tally.succeeded.count(), tally.refused.count()]
            .map(|count| count as f64 / seconds);
    let answers = format!("{offered:.0}, {accepted:.0}, {refused:.0}");
    report.target(
        "offered, accepted and refused a second",
        answers,
        accepted + refused >= 0.99 * offered,
    );
    report.latency("a refusal", &tally.refused, Duration::from_millis(300));
    report.show(
        "CPU per request, in µs",
        usage::micros_each(&cpu_before, &usage::cpu_seconds(), tally.offered),
    );
    let peak = usage::peak_megabytes(instance.pid).unwrap_or_default();
    report.target("peak memory", format!("{peak} MB"), peak < MOST_MEGABYTES);
    tally.failure.map_or(Ok(()), Err)?;
    trickled.all_succeeded()?;

    report.show("totals", format!("{:?}", witness.judge(instance, |_, _| false).await?));
    report.latency(
        "the others, to the provider: flat out",
        &witness.latency("trickle", ..overloaded),
        PROMPT,
    );
    report.latency("the others, at twice that", &witness.latency("trickle", overloaded..), PROMPT);
    report.finish()
}
