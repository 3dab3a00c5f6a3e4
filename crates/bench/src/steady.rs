//! Sends on a fixed beat, so that a stall counts against their latency.

use std::{cell::Cell, time::Duration};

use anyhow::Result;
use futures::future::try_join_all;
use hdrhistogram::Histogram;
use parking_lot::Mutex;
use tokio::time::{interval, sleep};

use crate::{client::Client, instance::Instance, send::Run};

/// Returns what the job does, and the microseconds from when each send was due until its reply.
pub async fn sending_during<T>(
    instance: &Instance,
    sender: &Run<'_>,
    per_second: u32,
    job: impl Future<Output = Result<T>>,
) -> Result<(T, Histogram<u64>)> {
    let (is_done, latency) = (Cell::new(false), Mutex::new(Histogram::new(3)?));
    let (gap, senders) = (Duration::from_secs(1) / per_second, per_second / 5);
    let keep_sending = async |turn| {
        let mut client = Client::connect(&instance.address).await?;
        sleep(gap * turn).await;
        let mut ticks = interval(gap * senders);
        while !is_done.get() {
            let due = ticks.tick().await;
            sender.send(&mut client).await?;
            latency.lock().record(due.elapsed().as_micros() as u64)?;
        }
        anyhow::Ok(())
    };
    let job = async {
        let result = job.await;
        is_done.set(true);
        result
    };
    let (result, _) = tokio::try_join!(job, try_join_all((0..senders).map(keep_sending)))?;
    Ok((result, latency.into_inner()))
}
