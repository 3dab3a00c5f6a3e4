//! Running imports: reading one chunk while earlier ones are written.

use std::{
    collections::{HashSet, VecDeque},
    sync::Arc,
};

use imports::{Context, rows_of};
use ledger::{
    Connection, Db,
    imports::{self as stored, Stage, Work},
};
use tokio::task::JoinHandle;

use super::{
    apply::{Job, Rows, apply},
    unreadable,
};
use crate::{Error, Result, Service};

/// More would take the database from sending, which matters more.
const WRITERS: usize = 2;
/// After this many, another environment's import gets its turn.
const CHUNKS_A_TURN: usize = 30;

/// The chunks being written, oldest first, each with its recipients' ids.
type Writing = VecDeque<(HashSet<String>, JoinHandle<Result<()>>)>;

async fn finish_oldest(writing: &mut Writing) -> Result<()> {
    let Some((_, writer)) = writing.pop_front() else { return Ok(()) };
    writer.await.unwrap_or_else(|error| Err(Error::Internal(error.to_string().into())))
}

impl Service {
    /// Works until no import has rows left that another process is not at.
    pub async fn run_imports(&self) -> Result<()> {
        loop {
            let mut turn = self.db.begin_batch().await?;
            let Some(work) = stored::take_work_across_tenants(&mut turn).await? else {
                return Ok(());
            };
            let mut writing = Writing::new();
            let mut result = self.take_turn(&mut turn, work, &mut writing).await;
            while !writing.is_empty() {
                result = result.and(finish_oldest(&mut writing).await);
            }
            result?;
            Db::commit(turn).await?;
        }
    }

    async fn take_turn(
        &self,
        db: &mut Connection,
        work: Work,
        writing: &mut Writing,
    ) -> Result<()> {
        let setup = self.setup(work.environment).await?;
        let plan = serde_json::from_value(work.plan).map_err(unreadable)?;
        let job = Arc::new(Job { id: work.id, scope: setup.scope, actor: work.actor, plan });
        let context = Context {
            region: setup.settings.region,
            zone: &setup.rules.zone,
            categories: &setup.categories,
        };
        let mut last = -1;
        for _ in 0..CHUNKS_A_TURN {
            let Some((number, chunk)) = stored::chunk_after(db, job.id, last).await? else {
                if last < 0 {
                    stored::advance(db, job.scope, job.id, &[Stage::Running], Stage::Done, None)
                        .await?;
                }
                break;
            };
            let read = |(line, cells): (i32, Vec<String>)| {
                let entry = job.plan.read(&cells, &context);
                (line, cells, entry)
            };
            // Off the async threads, because this takes milliseconds and a send must not wait for it.
            let rows = tokio::task::block_in_place(|| {
                rows_of(&chunk).map(|rows| rows.into_iter().map(read).collect::<Rows>())
            });
            let rows = rows.map_err(unreadable)?;
            let ids: HashSet<_> = rows
                .iter()
                .filter_map(|(.., entry)| Some(entry.as_ref().ok()?.id.clone()))
                .collect();
            // A later row wins, so chunks that share a person go one after the other.
            while writing.len() == WRITERS
                || writing.iter().any(|(theirs, _)| !theirs.is_disjoint(&ids))
            {
                finish_oldest(writing).await?;
            }
            writing
                .push_back((ids, tokio::spawn(apply(self.db.clone(), job.clone(), number, rows))));
            last = number;
        }
        Ok(())
    }
}
