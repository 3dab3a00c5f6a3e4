//! The two ways to offer requests: on a fixed beat, and as fast as they are answered.

use std::{
    pin::pin,
    time::{Duration, Instant},
};

use anyhow::{Error, Result};
use futures::{StreamExt, future::try_join_all, stream::FuturesUnordered};
use parking_lot::Mutex;
use tokio::time::{MissedTickBehavior, interval};

use crate::{
    client::{Client, Refusal},
    installation::Installation,
    latency::Latency,
};

/// Beyond these, a request waits for a connection, and that counts against its latency.
const MOST_CONNECTIONS: usize = 2048;
const TICK: Duration = Duration::from_millis(2);

/// Each latency runs from when its request was due.
#[derive(Default)]
pub struct Tally {
    pub succeeded: Latency,
    /// Answered 429 or 503.
    pub refused: Latency,
    /// All that came due, whether or not a connection came free for them.
    pub offered: u64,
    /// The first of any other kind.
    pub failure: Option<Error>,
}

impl Tally {
    fn add(&mut self, result: Result<()>, due: Instant) {
        let is_refusal = |refusal: &Refusal| matches!(refusal.status, 429 | 503);
        match result {
            Ok(()) => self.succeeded.add(due.elapsed()),
            Err(error) if error.downcast_ref().is_some_and(is_refusal) => {
                self.refused.add(due.elapsed())
            }
            Err(error) => _ = self.failure.get_or_insert(error),
        }
    }

    /// Fails unless every request that was made succeeded.
    pub fn all_succeeded(self) -> Result<Latency> {
        anyhow::ensure!(self.refused.count() == 0, "{} were refused", self.refused.count());
        self.failure.map_or(Ok(self.succeeded), Err)
    }
}

/// Open loop, for as long as the job takes: a stall delays no later request.
pub async fn on_a_beat<T>(
    installation: &Installation,
    per_second: u32,
    request: impl AsyncFn(&mut Client, Instant) -> Result<()>,
    job: impl Future<Output = Result<T>>,
) -> Result<(T, Tally)> {
    let (mut tally, mut idle, mut made) = (Tally::default(), Vec::new(), 0);
    let (mut under_way, mut job, mut ticks) = (FuturesUnordered::new(), pin!(job), interval(TICK));
    ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
    let (started, request) = (Instant::now(), &request);
    let outcome = loop {
        tokio::select! {
            biased;
            Some((client, due, result)) = under_way.next() => {
                tally.add(result, due);
                idle.push(client);
            }
            _ = ticks.tick() => {
                tally.offered = (started.elapsed().as_secs_f64() * f64::from(per_second)) as u64;
            }
            outcome = &mut job => break outcome?,
        }
        while made < tally.offered && under_way.len() < MOST_CONNECTIONS {
            made += 1;
            let due = started + Duration::from_secs_f64(made as f64 / f64::from(per_second));
            let mut client = idle.pop().unwrap_or_else(|| installation.client());
            under_way.push(async move {
                let result = request(&mut client, due).await;
                (client, due, result)
            });
        }
    };
    while let Some((_, due, result)) = under_way.next().await {
        tally.add(result, due);
    }
    Ok((outcome, tally))
}

/// Closed loop: each connection makes its next request when it has an answer.
pub async fn flat_out(
    installation: &Installation,
    (connections, seconds): (usize, u64),
    request: impl AsyncFn(&mut Client, Instant) -> Result<()>,
) -> Result<Latency> {
    let (latency, started) = (Mutex::new(Latency::default()), Instant::now());
    let keep_asking = async |_| {
        let mut client = installation.client();
        while started.elapsed().as_secs() < seconds {
            let asked_at = Instant::now();
            request(&mut client, asked_at).await?;
            latency.lock().add(asked_at.elapsed());
        }
        anyhow::Ok(())
    };
    try_join_all((0..connections).map(keep_asking)).await?;
    Ok(latency.into_inner())
}

/// Makes requests 0 to `count` over these connections.
pub async fn each(
    installation: &Installation,
    (connections, count): (usize, usize),
    request: impl AsyncFn(&mut Client, usize) -> Result<()>,
) -> Result<()> {
    let share = async |first| {
        let mut client = installation.client();
        for number in (first..count).step_by(connections) {
            request(&mut client, number).await?;
        }
        anyhow::Ok(())
    };
    try_join_all((0..connections).map(share)).await.map(drop)
}

/// A job that only takes time.
pub async fn wait(seconds: f64) -> Result<()> {
    tokio::time::sleep(Duration::from_secs_f64(seconds)).await;
    Ok(())
}
