//! The bytes of attachments.

use domain::{NotificationId, Time};

use crate::{Connection, Result, Scope};

pub async fn insert(
    db: &mut Connection,
    scope: Scope,
    id: NotificationId,
    position: i32,
    bytes: &[u8],
    keep_until: Time,
) -> Result<()> {
    sqlx::query!(
        "insert into attachments (environment_id, notification_id, position, bytes, keep_until)
         values ($1, $2, $3, $4, $5)",
        scope.environment.0,
        id.0,
        position,
        bytes,
        keep_until,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// In order.
pub async fn read(db: &mut Connection, scope: Scope, id: NotificationId) -> Result<Vec<Vec<u8>>> {
    let all = sqlx::query_scalar!(
        "select bytes from attachments where environment_id = $1 and notification_id = $2 order by position",
        scope.environment.0,
        id.0,
    );
    Ok(all.fetch_all(db).await?)
}

pub async fn delete(db: &mut Connection, scope: Scope, id: NotificationId) -> Result<()> {
    sqlx::query!(
        "delete from attachments where environment_id = $1 and notification_id = $2",
        scope.environment.0,
        id.0
    )
    .execute(db)
    .await?;
    Ok(())
}

pub async fn purge_across_tenants(db: &mut Connection, most: i64) -> Result<u64> {
    let purged = sqlx::query!(
        "delete from attachments where ctid = any(array(
             select ctid from attachments where keep_until < now() limit $1 for update skip locked))",
        most,
    );
    Ok(purged.execute(db).await?.rows_affected())
}
