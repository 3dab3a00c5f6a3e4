//! Setting up the process: logs, threads, limits and signals.

use std::io::{IsTerminal, stderr};

use anyhow::Result;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use tokio::{
    runtime::{Builder, Runtime},
    signal::unix::{SignalKind, signal},
};
use tokio_util::sync::CancellationToken;
use tracing_appender::non_blocking::{NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::EnvFilter;

/// Address space, not memory. With this much, a quick render needs no stack of its own.
const THREAD_STACK: usize = 32 * 1024 * 1024;

/// Logs go to standard error from their own thread, so that a slow reader cannot stall a request.
pub fn start_logging(as_json: bool) -> WorkerGuard {
    let (writer, guard) =
        NonBlockingBuilder::default().buffered_lines_limit(20_000).finish(stderr());
    // sqlx would log slow statements and Postgres' notices, which can quote tenants' text.
    let filter = EnvFilter::try_from_default_env()
        .unwrap_or_else(|_| EnvFilter::new("info,sqlx=error,apalis=off"));
    let logs =
        tracing_subscriber::fmt().with_env_filter(filter).with_target(false).with_writer(writer);
    match as_json {
        true => logs.json().flatten_event(true).init(),
        false => logs.with_ansi(stderr().is_terminal()).init(),
    }
    guard
}

pub fn runtime() -> Result<Runtime> {
    // Every call in flight is a socket, and the usual soft limit is 1,024.
    let (_, hard) = getrlimit(Resource::RLIMIT_NOFILE)?;
    let _ = setrlimit(Resource::RLIMIT_NOFILE, hard.min(1 << 20), hard);
    Ok(Builder::new_multi_thread().enable_all().thread_stack_size(THREAD_STACK).build()?)
}

/// Cancelled by SIGTERM or Ctrl-C.
pub fn stop_signal() -> Result<CancellationToken> {
    let stop = CancellationToken::new();
    for kind in [SignalKind::terminate(), SignalKind::interrupt()] {
        let (mut signals, stop) = (signal(kind)?, stop.clone());
        tokio::spawn(async move {
            signals.recv().await;
            tracing::info!("stopping once the work in flight is finished");
            stop.cancel();
        });
    }
    Ok(stop)
}
