//! Deliveries to ask their providers about, each at growing intervals.

use std::time::Duration;

use domain::{DeliveryId, EnvironmentId, Time};

use crate::{Connection, Result, column};

#[derive(Debug, Clone, Copy)]
pub struct Inquiry {
    pub environment: EnvironmentId,
    pub delivery: DeliveryId,
    /// Counts from 1 as it is taken.
    pub round: i16,
}

/// Each is asked about once the wait that follows its round is over.
pub async fn open(db: &mut Connection, new: &[Inquiry], first_wait: Duration) -> Result<()> {
    if new.is_empty() {
        return Ok(());
    }
    sqlx::query!(
        "insert into inquiries (environment_id, delivery_id, round, ask_at)
         select *, $4::timestamptz + $5 * 4 ^ round * interval '1 second'
         from unnest($1::int[], $2::uuid[], $3::smallint[]) new(environment, delivery, round)
         on conflict (delivery_id) do update set round = excluded.round, ask_at = excluded.ask_at",
        column(new, |inquiry| inquiry.environment) as _,
        column(new, |inquiry| inquiry.delivery) as _,
        &column(new, |inquiry| inquiry.round),
        Time::now(),
        first_wait.as_secs_f64(),
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Starts the next round of those that are due, and sets the one after.
pub async fn take_due(
    db: &mut Connection,
    first_wait: Duration,
    most: i64,
) -> Result<Vec<Inquiry>> {
    Ok(sqlx::query_as!(
        Inquiry,
        "update inquiries
         set round = round + 1, ask_at = $1::timestamptz + $2 * 4 ^ (round + 1) * interval '1 second'
         where ctid = any(array(
             select ctid from inquiries where ask_at <= $1 order by ask_at limit $3 for update skip locked))
         returning environment_id as environment, delivery_id as delivery, round",
        Time::now(),
        first_wait.as_secs_f64(),
        most,
    )
    .fetch_all(db)
    .await?)
}

pub async fn close(db: &mut Connection, deliveries: &[DeliveryId]) -> Result<()> {
    if !deliveries.is_empty() {
        sqlx::query!("delete from inquiries where delivery_id = any($1)", deliveries as _)
            .execute(db)
            .await?;
    }
    Ok(())
}
