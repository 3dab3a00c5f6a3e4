//! Runs load against a built `tidings`, and judges it from outside: what clients were promised
//! against what the simulated provider received. `scripts/bench` builds and runs it.

mod campaign;
mod client;
mod email;
mod inbox;
mod instance;
mod log;
mod overview;
mod pages;
mod people;
mod probe;
mod providers;
mod retention;
mod send;
mod steady;
mod usage;

use std::path::PathBuf;

use anyhow::Result;
use clap::{Parser, ValueEnum};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Clone, ValueEnum)]
enum Benchmark {
    /// Throughput and latency from request to provider
    Send,
    /// The dashboard's log over a large history
    Log,
    /// The overview over a long history
    Overview,
    /// Imports while sending goes on, and then the list of recipients
    People,
    /// A campaign to a million, beside urgent sends and another tenant's
    Campaign,
    /// Open inbox streams, a reader that stalls, and digests that are all due at once
    Inbox,
    /// Removing old history while sending goes on
    Retention,
    /// Rendering, previews, and a large attachment to many people
    Email,
    /// A slow provider's quota, receipts, and each adapter
    Providers,
}

#[derive(Clone, Parser)]
struct Options {
    #[arg(value_enum, default_value = "send")]
    benchmark: Benchmark,
    #[arg(long, default_value = "target/release/tidings")]
    binary: PathBuf,
    /// How long each load lasts
    #[arg(long, default_value_t = 60)]
    seconds: u64,
    /// One run for each of these numbers of tenants
    #[arg(long, value_delimiter = ',', default_value = "1,50")]
    tenants: Vec<usize>,
    #[arg(long, default_value_t = 128)]
    connections: usize,
    /// Spread evenly over the tenants
    #[arg(long, default_value_t = 100_000)]
    recipients: usize,
    /// How many the log holds
    #[arg(long, default_value_t = 10_000_000)]
    deliveries: u64,
    /// Repeats the first run with quiet hours, caps, opt-outs and suppressions in use
    #[arg(long)]
    rules: bool,
    /// In one import or campaign. The list is timed at five times as many
    #[arg(long, default_value_t = 1_000_000)]
    rows: usize,
    /// Runs only these parts of `providers`: quota, receipts, or the kind of an adapter
    #[arg(long, value_delimiter = ',')]
    only: Vec<String>,
    /// The source folder of the limit probe, to run first and compare with
    #[arg(long)]
    probe: Option<PathBuf>,
}

/// One thread, to leave the cores to what is being measured.
#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let options = Options::parse();
    match options.benchmark {
        Benchmark::Log => return log::run(&options).await,
        Benchmark::Overview => return overview::run(&options).await,
        Benchmark::People => return people::run(&options).await,
        Benchmark::Campaign => return campaign::run(&options).await,
        Benchmark::Inbox => return inbox::run(&options).await,
        Benchmark::Retention => return retention::run(&options).await,
        Benchmark::Email => return email::run(&options).await,
        Benchmark::Providers => return providers::run(&options).await,
        Benchmark::Send => {}
    }
    let baseline = match &options.probe {
        Some(folder) => Some(probe::measure(folder, Some(options.seconds)).await?),
        None => {
            println!("Limit probe: skipped, because no --probe was given");
            None
        }
    };
    for (index, &tenants) in options.tenants.iter().enumerate() {
        let plain =
            send::run(&options, tenants, false, baseline.map(|rate| (rate, "the probe"))).await?;
        if options.rules && index == 0 {
            send::run(&options, tenants, true, Some((plain, "the plain run"))).await?;
        }
    }
    Ok(())
}
