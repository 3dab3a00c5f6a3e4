//! Seeded faults, one after another, under load from clients that repeat a request until it is accepted.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use anyhow::Result;
use fastrand::Rng;
use simulator::Behaviour;

use super::{
    Report,
    cluster::{Cluster, Fault},
    shop::{Class, Shops},
};
use crate::{
    Options,
    client::{Client, Refusal},
    installation::Installation,
    load::{self, wait},
};

const PEOPLE: usize = 10_000;
const PROVIDER_LATENCY: Duration = Duration::from_millis(20);
const PATIENCE: Duration = Duration::from_secs(90);
/// In a lane of its own, to time recovery apart from the backlog.
const SCOUT: Class = Class { name: "scout", priority: 1, ..Class::EMAIL };

struct Round {
    /// From the end of its cause until a new send reached the provider.
    recovery: Duration,
    unknowns: u64,
}

pub async fn run(options: &Options) -> Result<()> {
    let mut installation = Installation::new(&options.binary)?;
    let mut cluster = Cluster::start(&mut installation).await?;
    let result = drill(options, &installation, &mut cluster).await;
    cluster.stop().await;
    result
}

/// Returns its number.
async fn insist(shops: &Shops, client: &mut Client, class: Class, due: Instant) -> Result<usize> {
    let (number, fields) = shops.order(class, due);
    let may_pass = |error: &anyhow::Error| match error.downcast_ref() {
        Some(Refusal { status, .. }) => matches!(status, 429 | 503),
        None => true,
    };
    loop {
        match shops.witness.send(client, number, &fields).await {
            Err(error) if may_pass(&error) && due.elapsed() < PATIENCE => {
                wait(0.1 + fastrand::f64() / 2.0).await?
            }
            result => return result.map(|()| number),
        }
    }
}

async fn drill(
    options: &Options,
    installation: &Installation,
    cluster: &mut Cluster,
) -> Result<()> {
    let shops = &Shops::open(installation, &[installation.create_tenant().await?], PEOPLE).await?;
    let provider = shops.connect(installation, "sendgrid", None).await?;
    provider.always(Behaviour::Slow(PROVIDER_LATENCY));
    println!(
        "{} rounds with seed {}, at {} sends a second",
        options.rounds, options.seed, options.rate
    );

    let rounds = async {
        let (mut random, mut deck, mut rounds) =
            (Rng::with_seed(options.seed), Vec::new(), BTreeMap::<Fault, Vec<_>>::new());
        let mut known = 0;
        for _ in 0..options.rounds {
            if deck.is_empty() {
                deck = cluster.faults();
                random.shuffle(&mut deck);
            }
            let fault = deck.remove(0);
            wait(0.5 + random.f64()).await?;
            cluster.suffer(fault, installation, &mut random).await?;
            let (mended_at, client) = (Instant::now(), &mut installation.client());
            let scout = insist(shops, client, SCOUT, mended_at).await?;
            let recovery = shops.witness.arrival_of(scout).await? - mended_at;
            let unknown = unknowns(installation).await?;
            rounds
                .entry(fault)
                .or_default()
                .push(Round { recovery, unknowns: unknown.saturating_sub(known) });
            known = unknown;
        }
        Ok(rounds)
    };
    let request =
        async |client: &mut Client, due| insist(shops, client, Class::EMAIL, due).await.map(drop);
    let (rounds, tally) = load::on_a_beat(installation, options.rate, request, rounds).await?;
    tally.all_succeeded()?;

    let mut report = Report::new(options);
    for (fault, rounds) in rounds {
        let unknowns: Vec<_> = rounds.iter().map(|round| round.unknowns).collect();
        let slowest = rounds.iter().map(|round| round.recovery).max().unwrap_or_default();
        let figure = format!("recovered in {slowest:.1?} at worst; unknowns {unknowns:?}");
        report.target(&format!("{fault:?}"), figure, slowest < Duration::from_secs(15));
    }
    let totals = shops.witness.judge(installation, |_, status| status == "unknown").await?;
    report.show("totals", format!("{totals:?}"));
    report.finish()
}

/// All so far, once every call that is under way now has been answered or has lapsed.
async fn unknowns(installation: &Installation) -> Result<u64> {
    let now = domain::Time::now();
    while installation
        .count(&format!("select count(*) from leases where authorized_at < '{now}'"))
        .await?
        > 0
    {
        anyhow::ensure!(domain::Time::now().since(now) < PATIENCE, "a lease never lapsed");
        wait(0.3).await?;
    }
    installation.count("select count(*) from deliveries where rare_status = 'unknown'").await
}
