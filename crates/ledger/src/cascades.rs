//! Reading how cascades stand. A cascade is one person's deliveries of a notification, and goes by
//! the first of their ids.

use domain::{
    DeliveryId, EnvironmentId, Reason, RecipientId, Time,
    cascade::{Cascade, Step},
};

use crate::{Connection, Result, column};

#[derive(Debug, Clone, Copy)]
pub struct Check {
    pub environment: EnvironmentId,
    /// Any of its deliveries, and which step that is.
    pub delivery: DeliveryId,
    pub step: i16,
    pub at: Time,
}

#[derive(Debug)]
pub struct Standing {
    pub environment: EnvironmentId,
    pub recipient: RecipientId,
    pub cascade: Cascade,
    pub has_deadline: bool,
    /// When its first turn may come.
    pub due_at: Time,
    pub deliveries: Vec<DeliveryId>,
    /// Whether each is served is for the caller to say.
    pub steps: Vec<Step>,
}

pub async fn add_checks(db: &mut Connection, checks: &[Check]) -> Result<()> {
    if !checks.is_empty() {
        sqlx::query!(
            "insert into cascade_checks (environment_id, delivery_id, step, at)
             select * from unnest($1::int[], $2::uuid[], $3::smallint[], $4::timestamptz[])",
            column(checks, |check| check.environment) as _,
            column(checks, |check| check.delivery) as _,
            &column(checks, |check| check.step),
            column(checks, |check| check.at) as _,
        )
        .execute(db)
        .await?;
    }
    Ok(())
}

/// Takes those that are due, unless another process is at it. Returns the first id of each one's cascade.
pub async fn take_checks(
    db: &mut Connection,
    now: Time,
    most: i64,
) -> Result<Vec<(EnvironmentId, DeliveryId)>> {
    Ok(sqlx::query!(
        "delete from cascade_checks where ctid = any(array(
             select ctid from cascade_checks
             where at <= $1 and (select pg_try_advisory_xact_lock(hashtext('check_cascades')))
             order by at limit $2))
         returning environment_id, delivery_id, step",
        now,
        most,
    )
    .map(|row| (row.environment_id.into(), DeliveryId(row.delivery_id).offset(-row.step)))
    .fetch_all(db)
    .await?)
}

/// A message counts as read from the moment that the inbox says so, before its receipt is.
pub async fn read(
    db: &mut Connection,
    firsts: &[(EnvironmentId, DeliveryId)],
) -> Result<Vec<Standing>> {
    let rows = sqlx::query!(
        r#"select c.environment as "environment!", d.id, d.step as "step!", d.recipient_id, d.channel, d.turn_at,
                  d.reason as "reason: Reason", d.earlier_attempts is not null as "is_retried!",
                  case when d.status = 'queued' and (select true from leases where delivery_id = d.id)
                      then 'in_flight' else d.status end as "status!",
                  coalesce(
                      (select true from sightings
                       where environment_id = c.environment and measure = 'read' and delivery_id = d.id),
                      case when d.channel = 'in_app' then (select read_at is not null from inbox_messages
                          where recipient_id = d.recipient_id and delivery_id = d.id) end,
                      false) as "is_read!",
                  n.cascade, n.deadline, greatest(n.accepted_at, n.send_at) as "due_at!"
           from unnest($1::int[], $2::uuid[], $3::uuid[], $4::uuid[]) c(environment, first, last, notification)
           cross join lateral (
               select * from notifications where environment_id = c.environment and id = c.notification limit 1
           ) n
           cross join lateral (
               select * from deliveries where environment_id = c.environment and id between c.first and c.last
               order by id limit jsonb_array_length(n.cascade::jsonb -> 'order')
           ) d"#,
        column(firsts, |(environment, _)| *environment) as _,
        column(firsts, |(_, first)| *first) as _,
        column(firsts, |(_, first)| first.offset(3)) as _,
        column(firsts, |(_, first)| first.notification()) as _,
    );
    let mut all = Vec::<Standing>::new();
    for row in rows.fetch_all(db).await? {
        if let (0, Some(Ok(cascade))) = (row.step, row.cascade.as_deref().map(serde_json::from_str))
        {
            let (environment, recipient) = (row.environment.into(), row.recipient_id.into());
            let (deliveries, steps, has_deadline) =
                (Vec::new(), Vec::new(), row.deadline.is_some());
            all.push(Standing {
                environment,
                recipient,
                cascade,
                has_deadline,
                due_at: row.due_at,
                deliveries,
                steps,
            });
        }
        if let Some(standing) =
            all.last_mut().filter(|standing| standing.steps.len() as i16 == row.step)
        {
            let (channel, status, reason, turn_at) =
                (row.channel, row.status, row.reason, row.turn_at);
            let (is_read, is_retried) = (row.is_read, row.is_retried);
            standing.steps.push(Step {
                channel,
                status,
                reason,
                turn_at,
                is_read,
                is_retried,
                is_served: true,
            });
            standing.deliveries.push(row.id.into());
        }
    }
    Ok(all)
}
