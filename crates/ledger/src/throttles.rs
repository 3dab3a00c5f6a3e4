//! Counts of tries at things that could be guessed or abused, shared by all servers.

use domain::Time;

use crate::{Connection, Result};

/// Counts one more try. Returns the tries in this window, and when the window ends.
pub async fn count(
    db: &mut Connection,
    subject_hash: &[u8],
    resets_at: Time,
) -> Result<(i32, Time)> {
    let counted = sqlx::query!(
        "insert into throttles as t (subject_hash, tries, resets_at) values ($1, 1, $2)
         on conflict (subject_hash) do update
         set tries = case when t.resets_at < now() then 1 else t.tries + 1 end,
             resets_at = case when t.resets_at < now() then $2 else t.resets_at end
         returning tries, resets_at",
        subject_hash,
        resets_at,
    )
    .fetch_one(db)
    .await?;
    Ok((counted.tries, counted.resets_at))
}

pub async fn clear(db: &mut Connection, subject_hash: &[u8]) -> Result<()> {
    sqlx::query!("delete from throttles where subject_hash = $1", subject_hash).execute(db).await?;
    Ok(())
}
