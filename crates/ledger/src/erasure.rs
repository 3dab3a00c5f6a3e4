//! Removing all that identifies a person. Their deliveries stay, blank, so that totals hold.

use domain::{DeliveryId, RecipientId};

use crate::{Connection, Result, Scope};

/// Their next deliveries after `after`, oldest first.
pub async fn deliveries(
    db: &mut Connection,
    scope: Scope,
    people: &[RecipientId],
    after: Option<DeliveryId>,
    most: i64,
) -> Result<Vec<DeliveryId>> {
    Ok(sqlx::query_scalar!(
        r#"select d.id as "id: DeliveryId" from unnest($2::bigint[]) person, lateral (
               select id from deliveries
               where recipient_id = person and (environment_id = $1) is true and id > $3
               order by id limit $4) d
           order by 1 limit $4"#,
        scope.environment.0,
        people as _,
        after.map(|id| id.0).unwrap_or_default(),
        most,
    )
    .fetch_all(db)
    .await?)
}

/// A notification's own text goes too, unless someone else who is not erased also got it.
pub async fn blank_deliveries(
    db: &mut Connection,
    scope: Scope,
    people: &[RecipientId],
    deliveries: &[DeliveryId],
) -> Result<()> {
    // By itself and first: it waits for outcomes being recorded, which the next statement then sees.
    sqlx::query!("update leases set address = '' where delivery_id = any($1)", deliveries as _)
        .execute(&mut *db)
        .await?;
    let mut notifications: Vec<_> = deliveries.iter().map(|id| id.notification()).collect();
    notifications.dedup();
    let last: Vec<_> = notifications.iter().map(|id| id.deliveries().1).collect();
    sqlx::query_file!(
        "src/sql/blank.sql",
        scope.environment.0,
        deliveries as _,
        notifications as _,
        last as _,
        people as _,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// `names` are their ids and addresses, as a refused request or an import may have spelled them.
pub async fn blank_people(
    db: &mut Connection,
    scope: Scope,
    people: &[RecipientId],
    names: &[String],
) -> Result<()> {
    sqlx::query_file!("src/sql/erase.sql", scope.environment.0, people as _, names)
        .execute(&mut *db)
        .await?;
    // After the rows are marked, or the records' trigger would refuse.
    sqlx::query!(
        "delete from consent_records where environment_id = $1 and recipient_id = any($2)",
        scope.environment.0,
        people as _,
    )
    .execute(db)
    .await?;
    Ok(())
}
