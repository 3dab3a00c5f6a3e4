//! The queue in front of a group commit.
//!
//! A group is whatever arrived while the last one was being written. A lone item therefore waits
//! for no timer, and groups grow by themselves as load does.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};

type Weighed<T> = (T, OwnedSemaphorePermit);

#[derive(Clone, Copy)]
pub struct Room {
    /// All that may wait or be in writing. Beyond it, producers wait.
    pub queue_bytes: usize,
    /// A group closes once it has this much.
    pub group_bytes: usize,
}

pub struct Batcher<T> {
    items: mpsc::UnboundedSender<Weighed<T>>,
    free: Arc<Semaphore>,
    room: Room,
}

impl<T: Send + 'static> Batcher<T> {
    /// Calls `write` with one group at a time, until the batcher is dropped.
    pub fn start<Writing: Future<Output = ()> + Send + 'static>(
        room: Room,
        write: impl Fn(Vec<T>) -> Writing + Send + 'static,
    ) -> Self {
        let (items, mut queue) = mpsc::unbounded_channel::<Weighed<T>>();
        tokio::spawn(async move {
            while let Some((first, mut held)) = queue.recv().await {
                let mut group = vec![first];
                while held.num_permits() < room.group_bytes
                    && let Ok((item, bytes)) = queue.try_recv()
                {
                    group.push(item);
                    held.merge(bytes);
                }
                // In a task of its own, so that a panic loses one group and not the writer.
                let _ = tokio::spawn(write(group)).await;
            }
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
