//! The apalis workers, and what keeps them prompt and alive.

use std::{collections::HashMap, future::ready, pin::pin, sync::Arc, time::Duration};

use apalis::prelude::*;
use apalis_core::backend::ext::BackendExt;
use domain::{Channel, Queue};
use futures::{Stream, StreamExt, stream};
use lanes::WakeUp;
use service::Service;
use tokio::{
    sync::Notify,
    task::JoinSet,
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

/// Jobs at once, by priority.
const CONCURRENCY: [usize; 3] = [3, 2, 1];
const BEFORE_RESTARTING: Duration = Duration::from_millis(250);
const FIRST_ECHO: Duration = Duration::from_millis(2);
const LONGEST_SILENCE: Duration = Duration::from_secs(1);

pub async fn run(service: &Arc<Service>, channels: &[Channel], stop: &CancellationToken) {
    let queues = Queue::all().filter(|queue| channels.contains(&queue.channel));
    let bells: HashMap<_, Arc<Notify>> = queues.map(|queue| (queue, Arc::default())).collect();
    let mut workers = JoinSet::new();
    for (&queue, bell) in &bells {
        workers.spawn(supervise(service.clone(), queue, bell.clone(), stop.clone()));
    }
    stop.run_until_cancelled(listen(service, &bells)).await;
    // A worker whose Redis has gone cannot sign off, and need not.
    let _ = timeout(Duration::from_secs(3), workers.join_all()).await;
}

async fn listen(service: &Service, bells: &HashMap<Queue, Arc<Notify>>) {
    loop {
        if let Ok(rings) = service.lanes().rings().await {
            let mut rings = pin!(rings);
            while let Some(queue) = rings.next().await {
                bells.get(&queue).into_iter().for_each(|bell| bell.notify_one());
            }
        }
        sleep(BEFORE_RESTARTING).await;
    }
}

/// A worker ends whenever Redis fails it or forgets it.
async fn supervise(
    service: Arc<Service>,
    queue: Queue,
    bell: Arc<Notify>,
    stop: CancellationToken,
) {
    while !stop.is_cancelled() {
        let (service, stopping) = (service.clone(), stop.clone());
        // Redis refuses a name that it has seen in the last few minutes.
        let worker = WorkerBuilder::new(format!("{queue}-{}", Uuid::now_v7().simple()))
            .backend(service.lanes().jobs(queue).poll_with_stream(polls(bell.clone())))
            .concurrency(CONCURRENCY[queue.priority.index()])
            .build(move |_: WakeUp| handle(service.clone(), queue, stopping.clone()));
        let signal = stop.clone().cancelled_owned();
        let ended = worker.run_until(async move {
            signal.await;
            Ok::<_, std::io::Error>(())
        });
        if let Err(error) = ended.await {
            tracing::debug!(%queue, %error, "a worker ended");
            stop.run_until_cancelled(sleep(BEFORE_RESTARTING)).await;
        }
    }
}

/// Never fails the job: the sweeper rings again for whatever was left.
async fn handle(service: Arc<Service>, queue: Queue, stop: CancellationToken) {
    // In its own task, so that a worker which ends cannot cut a claim off between its commit and
    // its calls.
    let rounds = tokio::spawn(async move { service.dispatch(queue, &stop).await });
    if let Ok(Err(error)) = rounds.await {
        tracing::debug!(%queue, cause = error.cause(), "dispatch stopped early");
    }
}

/// When to look for a job. apalis drops a wake that comes while it is fetching, so each ring is
/// echoed at growing intervals.
fn polls(bell: Arc<Notify>) -> impl Stream<Item = ()> + Send + Unpin {
    let next = |(bell, wait): (Arc<Notify>, Duration)| async move {
        let rang = timeout(wait, bell.notified()).await.is_ok();
        Some(((), (bell, if rang { FIRST_ECHO } else { LONGEST_SILENCE.min(wait * 4) })))
    };
    // apalis ignores the items and polls once for each time that it is woken. A stream that yielded
    // would have no waker left, and the worker would sleep until its next heartbeat.
    stream::unfold((bell, FIRST_ECHO), next).filter(|()| ready(false)).boxed()
}
