//! The queue in front of a group commit.
//!
//! A group is whatever arrived while the last one was being written. A lone item therefore waits
//! for no timer, and groups grow by themselves as load does.

use std::sync::Arc;

use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot},
    task::JoinSet,
};

use crate::{Error, Result};

type Weighed<T> = (T, OwnedSemaphorePermit);

#[derive(Clone, Copy)]
pub struct Room {
    /// All that may wait or be in writing. Beyond it, producers wait.
    pub queue_bytes: usize,
    /// A group closes once it has this much.
    pub group_bytes: usize,
    /// A group of this many starts beside the one being written, so that no core sits idle.
    pub overlap_at: Option<usize>,
}

pub struct Batcher<T> {
    items: mpsc::UnboundedSender<Weighed<T>>,
    free: Arc<Semaphore>,
    room: Room,
}

impl<T: Send + 'static> Batcher<T> {
    /// Calls `write` with each group, until the batcher is dropped.
    pub fn start<Writing: Future<Output = ()> + Send + 'static>(
        room: Room,
        write: impl Fn(Vec<T>) -> Writing + Send + 'static,
    ) -> Self {
        let (items, mut queue) = mpsc::unbounded_channel::<Weighed<T>>();
        let overlap_at = room.overlap_at.unwrap_or(usize::MAX);
        tokio::spawn(async move {
            // Each in a task of its own, so that a panic loses one group and not the writer.
            let mut writing = JoinSet::new();
            while let Some((first, mut held)) = queue.recv().await {
                let mut group = vec![first];
                loop {
                    while writing.try_join_next().is_some() {}
                    let may_overlap = writing.len() == 1 && room.overlap_at.is_some();
                    let has_room = held.num_permits() < room.group_bytes;
                    let (item, bytes) = match has_room.then(|| queue.try_recv()) {
                        Some(Ok(next)) => next,
                        _ if writing.is_empty() || (may_overlap && group.len() >= overlap_at) => {
                            break;
                        }
                        _ => tokio::select! {
                            _ = writing.join_next() => continue,
                            Some(next) = queue.recv(), if may_overlap && has_room => next,
                        },
                    };
                    group.push(item);
                    held.merge(bytes);
                }
                let written = write(group);
                writing.spawn(async move { (written.await, drop(held)) });
            }
            writing.detach_all();
        });
        Self { items, free: Arc::new(Semaphore::new(room.queue_bytes)), room }
    }

    pub async fn push(&self, item: T, bytes: usize) {
        if let Ok(held) = self.free.clone().acquire_many_owned(self.permits(bytes)).await {
            let _ = self.items.send((item, held));
        }
    }

    /// Drops the item when there is no room.
    pub fn offer(&self, item: T, bytes: usize) {
        if let Ok(held) = self.free.clone().try_acquire_many_owned(self.permits(bytes)) {
            let _ = self.items.send((item, held));
        }
    }

    fn permits(&self, bytes: usize) -> u32 {
        bytes.min(self.room.queue_bytes) as u32
    }
}

/// A batcher whose callers each wait for an answer of their own.
pub struct Desk<Question, Answer>(Batcher<(Question, oneshot::Sender<Result<Answer>>)>);

impl<Question: Send + 'static, Answer: Send + 'static> Desk<Question, Answer> {
    /// `answer` gives one for each question, in their order. Its error goes to the whole group.
    pub fn start<Answering: Future<Output = Result<Vec<Answer>>> + Send + 'static>(
        room: Room,
        answer: impl Fn(Vec<Question>) -> Answering + Send + 'static,
    ) -> Self {
        Self(Batcher::start(
            room,
            move |group: Vec<(Question, oneshot::Sender<Result<Answer>>)>| {
                let (questions, replies): (Vec<_>, Vec<_>) = group.into_iter().unzip();
                let answering = answer(questions);
                async move {
                    match answering.await {
                        Ok(answers) => (replies.into_iter().zip(answers))
                            .for_each(|(reply, answer)| drop(reply.send(Ok(answer)))),
                        Err(error) => replies
                            .into_iter()
                            .for_each(|reply| drop(reply.send(Err(error.clone())))),
                    }
                }
            },
        ))
    }

    pub async fn ask(&self, question: Question, bytes: usize) -> Result<Answer> {
        let (reply, answer) = oneshot::channel();
        self.0.push((question, reply), bytes).await;
        answer.await.map_err(|_| Error::Unavailable("the writer dropped a group".into()))?
    }
}
