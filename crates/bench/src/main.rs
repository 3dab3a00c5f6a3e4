//! Runs load against a built `tidings`, and judges it from outside: what clients were promised
//! against what the simulated provider received. `scripts/bench` builds and runs it.

mod campaign;
mod client;
mod drills;
mod email;
mod inbox;
mod installation;
mod instance;
mod latency;
mod load;
mod log;
mod overview;
mod pages;
mod people;
mod probe;
mod providers;
mod retention;
mod send;
mod usage;

use std::path::PathBuf;

use anyhow::Result;
use clap::{Parser, ValueEnum};
use nix::sys::resource::{Resource, getrlimit, setrlimit};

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
    /// Drill: mixed requests over 50 tenants, with every rule on
    Peak,
    /// Drill: the same for 20 minutes, at half the rate
    Soak,
    /// Drill: a provider that throttles and then fails, doubled jobs, and a poisonous message
    BadDay,
    /// Drill: killed and paused processes, cut connections, a Redis wipe and a full disk
    Crashes,
    /// Drill: one tenant floods while 10,000 trickle, and then floods at twice the capacity
    Fairness,
    /// Drill: throughput with a long history, far-off sends, and an open snapshot
    Growth,
    /// Drill: every route, page, command and SDK call, on usual data and on ten times that
    Breadth,
}

#[derive(Clone, Parser)]
struct Options {
    #[arg(value_enum, default_value = "send")]
    benchmark: Benchmark,
    #[arg(long, default_value = "target/release/tidings")]
    binary: PathBuf,
    /// How long each load lasts
    #[arg(long, default_value = "60", default_value_ifs = [
        ("benchmark", "peak", "300"), ("benchmark", "soak", "1200"), ("benchmark", "bad-day", "100"),
        ("benchmark", "fairness", "30"), ("benchmark", "growth", "30"),
    ])]
    seconds: u64,
    /// A drill's requests a second. On the bad day, the provider's quota
    #[arg(long, default_value = "1000", default_value_ifs = [("benchmark", "peak", "8000"), ("benchmark", "soak", "4000")])]
    rate: u32,
    /// Of crashes
    #[arg(long, default_value_t = 50)]
    rounds: usize,
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// A drill then fails only if a promise breaks, however slow things are
    #[arg(long)]
    untimed: bool,
    /// One run for each of these numbers of tenants
    #[arg(
        long,
        value_delimiter = ',',
        default_value = "1,50",
        default_value_if("benchmark", "fairness", "10000")
    )]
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

impl Options {
    fn closed_loop(&self) -> (usize, u64) {
        (self.connections, self.seconds)
    }
}

/// One thread, to leave the cores to what is being measured.
#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let options = &Options::parse();
    let (_, most) = getrlimit(Resource::RLIMIT_NOFILE)?;
    let _ = setrlimit(Resource::RLIMIT_NOFILE, most.min(1 << 20), most);
    match options.benchmark {
        Benchmark::Send => send::run(options).await,
        Benchmark::Log => log::run(options).await,
        Benchmark::Overview => overview::run(options).await,
        Benchmark::People => people::run(options).await,
        Benchmark::Campaign => campaign::run(options).await,
        Benchmark::Inbox => inbox::run(options).await,
        Benchmark::Retention => retention::run(options).await,
        Benchmark::Email => email::run(options).await,
        Benchmark::Providers => providers::run(options).await,
        Benchmark::Peak | Benchmark::Soak => drills::peak::run(options).await,
        Benchmark::BadDay => drills::bad_day::run(options).await,
        Benchmark::Crashes => drills::crashes::run(options).await,
        Benchmark::Fairness => drills::fairness::run(options).await,
        Benchmark::Growth => drills::growth::run(options).await,
        Benchmark::Breadth => drills::breadth::run(options).await,
    }
}
