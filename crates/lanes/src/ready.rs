//! The line of ready lanes, and the bell that wakes a worker when one is in it.

use std::{collections::HashMap, mem, sync::LazyLock, time::Duration};

use domain::{EnvironmentId, Lane, Queue, Time};
use futures::future::join_all;
use parking_lot::Mutex;
use redis::Script;
use tokio::{sync::Notify, time::timeout};

use crate::{Lanes, Result};

static READY: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("ready.lua")));

/// Keeps one script from holding Redis for long.
const MARKS_PER_CALL: usize = 1000;

/// Says that a lane has work. Of two marks on one lane, the earlier of each time is kept.
#[derive(Debug, Clone, Copy)]
pub struct Mark {
    pub environment: EnvironmentId,
    /// When the first of that work is due.
    pub since: Time,
    /// When to look. This is also the lane's place in the line.
    pub ready_at: Time,
}

/// A lane out of the line. Whoever took it marks it again if it still has work.
#[derive(Debug, Clone, Copy)]
pub struct Taken {
    pub environment: EnvironmentId,
    pub since: Time,
}

#[derive(Default)]
pub(crate) struct Bell {
    queues: Mutex<HashMap<Queue, Unsent>>,
    changed: Notify,
}

struct Unsent {
    marks: HashMap<EnvironmentId, Mark>,
    ring_at: Time,
}

struct Line {
    taken: Vec<Taken>,
    next_ready: Option<Time>,
    job_waiting: bool,
}

impl Lanes {
    /// Puts a lane in the line, without waiting for Redis. `due_at` is when its work is due.
    pub fn mark(&self, lane: Lane, due_at: Time) {
        self.mark_all([(lane, due_at)]);
    }

    pub fn mark_all(&self, lanes: impl IntoIterator<Item = (Lane, Time)>) {
        let now = Time::now();
        for (Lane { environment, queue }, since) in lanes {
            self.ring(queue, now, Some(Mark { environment, since, ready_at: since.max(now) }));
        }
    }

    /// Wakes a worker for each queue that has a ready lane, in case a job was lost.
    pub fn ring_all(&self) {
        Queue::all().for_each(|queue| self.ring(queue, Time::now(), None));
    }

    /// Returns `put_back` to the line, then takes up to `most` lanes from its front.
    pub async fn take(&self, queue: Queue, put_back: &[Mark], most: usize) -> Result<Vec<Taken>> {
        let line = self.visit(queue, put_back, most).await?;
        if let Some(ready_at) = line.next_ready {
            self.ring(queue, ready_at, None);
        }
        Ok(line.taken)
    }

    /// Carries marks to Redis and wakes workers, for as long as it is polled.
    pub async fn keep_ringing(&self) -> ! {
        loop {
            self.flush().await;
            let next = self.bell.queues.lock().values().map(|unsent| unsent.ring_at).min();
            let wait = next.map_or(Duration::MAX, |next| next.since(Time::now()));
            if !wait.is_zero() {
                let _ = timeout(wait, self.bell.changed.notified()).await;
            }
        }
    }

    /// Sends what is due now. While Redis is away marks are dropped: the sweeper makes them again.
    pub async fn flush(&self) {
        let now = Time::now();
        let due: Vec<_> =
            self.bell.queues.lock().extract_if(|_, unsent| unsent.ring_at <= now).collect();
        let sent = join_all(due.into_iter().map(|(queue, unsent)| self.send(queue, unsent))).await;
        if let Some(error) = sent.into_iter().find_map(Result::err) {
            tracing::debug!(%error, "could not mark lanes");
        }
    }

    fn ring(&self, queue: Queue, at: Time, mark: Option<Mark>) {
        let mut queues = self.bell.queues.lock();
        let unsent =
            queues.entry(queue).or_insert_with(|| Unsent { marks: HashMap::new(), ring_at: at });
        unsent.ring_at = unsent.ring_at.min(at);
        if let Some(mark) = mark {
            let kept = unsent.marks.entry(mark.environment).or_insert(mark);
            kept.since = kept.since.min(mark.since);
            kept.ready_at = kept.ready_at.min(mark.ready_at);
        }
        self.bell.changed.notify_one();
    }

    async fn send(&self, queue: Queue, unsent: Unsent) -> Result<()> {
        let mut marks: Vec<_> = unsent.marks.into_values().collect();
        let line = loop {
            let rest = marks.split_off(marks.len().min(MARKS_PER_CALL));
            let line = self.visit(queue, &mem::replace(&mut marks, rest), 0).await?;
            if marks.is_empty() {
                break line;
            }
        };
        match line.next_ready {
            Some(at) if at <= Time::now() => self.wake(queue, line.job_waiting).await?,
            Some(at) => self.ring(queue, at, None),
            None => {}
        }
        Ok(())
    }

    async fn visit(&self, queue: Queue, marks: &[Mark], most: usize) -> Result<Line> {
        let jobs = self.job_config(queue);
        let mut call = READY.key(self.key("ready", queue));
        call.key(self.key("since", queue)).key(jobs.scheduled_jobs_set());
        call.key(jobs.active_jobs_list()).arg(Time::now().micros()).arg(most);
        for mark in marks {
            call.arg(mark.environment.0).arg(mark.ready_at.micros()).arg(mark.since.micros());
        }
        let (lanes, since, next_ready, jobs): (Vec<i32>, Vec<Option<f64>>, Option<f64>, u8) =
            call.invoke_async(&mut self.redis.clone()).await?;
        let time = |score: f64| Time::from_micros(score as i64);
        let taken = lanes.into_iter().zip(since).map(|(environment, since)| Taken {
            environment: environment.into(),
            since: since.map_or(Time::EPOCH, time),
        });
        Ok(Line { taken: taken.collect(), next_ready: next_ready.map(time), job_waiting: jobs > 0 })
    }
}
