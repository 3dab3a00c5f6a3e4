//! The statements of intake's group commit. A group mixes tenants; each row names its environment.

use domain::{
    CampaignId, CategoryId, Channel, DeliveryId, EnvironmentId, NotificationId, Priority, Reason,
    RecipientId, Status, TemplateId, Time,
    cascade::Cascade,
    send::{DEFAULT_LIFETIME, Terms},
    time::DAY,
};
use uuid::Uuid;

use crate::{
    Connection, Result, Scope,
    cascades::{self, Check},
    column, sparse,
};

/// A notification's claim to be the first with its key.
#[derive(Debug, Clone)]
pub struct Key {
    pub environment: EnvironmentId,
    pub digest: Uuid,
    pub fingerprint: Uuid,
    pub notification: NotificationId,
    pub expires_at: Option<Time>,
}

/// The notification that holds a key.
#[derive(Debug, Clone)]
pub struct Holder {
    pub environment: EnvironmentId,
    pub digest: Uuid,
    pub fingerprint: Uuid,
    pub notification: NotificationId,
    pub category: CategoryId,
    pub priority: Priority,
}

#[derive(Debug)]
pub struct Notification {
    pub id: NotificationId,
    pub environment: EnvironmentId,
    pub accepted_at: Time,
    pub key: Option<String>,
    pub category: CategoryId,
    pub sensitive: bool,
    pub template: Option<(TemplateId, i32)>,
    pub content: Option<String>,
    pub data: Option<String>,
    pub attachments: Option<String>,
    pub send_at: Option<Time>,
    pub terms: Terms,
    pub campaign: Option<CampaignId>,
    pub cascade: Option<Cascade>,
}

impl Notification {
    fn is_far_ahead(&self) -> bool {
        self.terms.due_at > self.accepted_at + DAY
    }
}

#[derive(Debug)]
pub struct Delivery<'a> {
    pub id: DeliveryId,
    pub notification: &'a Notification,
    pub recipient: RecipientId,
    pub channel: Channel,
    pub status: Status,
    pub reason: Option<Reason>,
    pub data: Option<&'a str>,
    pub weight: i32,
    /// Its place in its notification's cascade.
    pub step: Option<i16>,
}

impl Delivery<'_> {
    /// When it is due, and when it expires. One that stands by is never due until it gets its turn.
    fn span(&self) -> (Time, Time) {
        let Notification { terms, cascade, .. } = self.notification;
        match cascade.as_ref().filter(|_| self.reason == Some(Reason::Standby)) {
            Some(Cascade { wait, order, .. }) => {
                let end = terms
                    .deadline
                    .unwrap_or(terms.due_at + wait.0 * order.len() as u32 + DEFAULT_LIFETIME);
                (end, end)
            }
            None => (terms.due_at, terms.expires_at()),
        }
    }

    fn turn_at(&self) -> Option<Time> {
        self.step
            .filter(|_| self.reason != Some(Reason::Standby))
            .map(|_| self.notification.terms.due_at)
    }
}

/// Returns the notifications that won their keys. No two of `keys` may be the same key.
pub async fn take_keys(
    db: &mut Connection,
    keys: &[&Key],
    now: Time,
) -> Result<Vec<NotificationId>> {
    if keys.is_empty() {
        return Ok(Vec::new());
    }
    Ok(sqlx::query_scalar!(
        r#"insert into notification_keys as held
               (environment_id, digest, fingerprint, notification_id, expires_at)
           select * from unnest($1::int[], $2::uuid[], $3::uuid[], $4::uuid[], $5::timestamptz[])
           order by 1, 2
           on conflict (environment_id, digest) do update
           set notification_id = excluded.notification_id, expires_at = excluded.expires_at,
               fingerprint = excluded.fingerprint
           -- A key goes with its history. Only an old one is checked: a new one's may not be visible yet.
           where held.expires_at <= $6 or held.notification_id < first_id_at($6 - interval '24 hours') and not exists (
               select from notifications where environment_id = held.environment_id and id = held.notification_id offset 0)
           returning notification_id as "id: NotificationId""#,
        column(keys, |key| key.environment) as _,
        &column(keys, |key| key.digest),
        &column(keys, |key| key.fingerprint),
        column(keys, |key| key.notification) as _,
        sparse(keys, |key| key.expires_at) as _,
        now,
    )
    .fetch_all(db)
    .await?)
}

/// Gives back keys taken in this transaction for notifications that will not be stored.
pub async fn release_keys(db: &mut Connection, keys: &[&Key]) -> Result<()> {
    if keys.is_empty() {
        return Ok(());
    }
    sqlx::query!(
        "delete from notification_keys held using unnest($1::int[], $2::uuid[]) k(environment, digest)
         where held.environment_id = any(array[k.environment]) and held.digest = k.digest",
        column(keys, |key| key.environment) as _,
        &column(keys, |key| key.digest),
    )
    .execute(db)
    .await?;
    Ok(())
}

/// A statement of its own, because the one that lost a key cannot see who won it.
pub async fn holders(db: &mut Connection, keys: &[(EnvironmentId, Uuid)]) -> Result<Vec<Holder>> {
    if keys.is_empty() {
        return Ok(Vec::new());
    }
    Ok(sqlx::query_as!(
        Holder,
        r#"select held.environment_id as environment, held.digest, held.fingerprint,
                  n.id as notification, n.category_id as category, n.priority as "priority: _"
           from unnest($1::int[], $2::uuid[]) k(environment, digest)
           cross join lateral (select * from notification_keys
               where environment_id = k.environment and digest = k.digest limit 1) held
           cross join lateral (select * from notifications
               where environment_id = k.environment and id = held.notification_id limit 1) n"#,
        column(keys, |key| key.0) as _,
        &column(keys, |key| key.1),
    )
    .fetch_all(db)
    .await?)
}

pub async fn holder(db: &mut Connection, scope: Scope, digest: Uuid) -> Result<Option<Holder>> {
    Ok(holders(db, &[(scope.environment, digest)]).await?.pop())
}

pub async fn insert(
    db: &mut Connection,
    notifications: &[&Notification],
    deliveries: &[Delivery<'_>],
) -> Result<()> {
    if notifications.is_empty() {
        return Ok(());
    }
    sqlx::query_file!(
        "src/sql/accept.sql",
        column(notifications, |n| n.id) as _,
        column(notifications, |n| n.environment) as _,
        &column(notifications, |n| n.is_far_ahead()),
        column(notifications, |n| n.accepted_at) as _,
        column(notifications, |n| n.category) as _,
        column(notifications, |n| n.terms.priority) as _,
        column(notifications, |n| n.template.map(|(id, _)| id)) as _,
        column(notifications, |n| n.template.map(|(_, version)| version)) as _,
        sparse(notifications, |n| n.send_at) as _,
        sparse(notifications, |n| n.terms.deadline) as _,
        column(notifications, |n| n.key.as_deref()) as _,
        sparse(notifications, |n| n.content.as_deref()) as _,
        column(notifications, |n| n.data.as_deref()) as _,
        column(deliveries, |d| d.id) as _,
        column(deliveries, |d| d.notification.environment) as _,
        &column(deliveries, |d| d.notification.is_far_ahead()),
        column(deliveries, |d| d.notification.accepted_at) as _,
        column(deliveries, |d| d.notification.category) as _,
        column(deliveries, |d| d.notification.terms.priority) as _,
        column(deliveries, |d| d.notification.template.map(|(id, _)| id)) as _,
        column(deliveries, |d| d.span().0) as _,
        column(deliveries, |d| d.span().1) as _,
        column(deliveries, |d| d.recipient) as _,
        column(deliveries, |d| d.channel) as _,
        column(deliveries, |d| d.status) as _,
        sparse(deliveries, |d| d.reason.map(Reason::as_str)) as _,
        sparse(deliveries, |d| d.data) as _,
        &column(deliveries, |d| d.weight),
        &column(notifications, |n| n.sensitive),
        sparse(notifications, |n| n.attachments.as_deref()) as _,
        sparse(deliveries, |d| d.notification.campaign) as _,
        sparse(deliveries, |d| d.step) as _,
        sparse(deliveries, Delivery::turn_at) as _,
        sparse(notifications, |n| serde_json::to_string(n.cascade.as_ref()?).ok()) as _,
    )
    .execute(&mut *db)
    .await?;
    let firsts = deliveries.iter().filter(|d| d.step == Some(0) && d.status == Status::Queued);
    let check = |d: &Delivery<'_>| Check {
        environment: d.notification.environment,
        delivery: d.id,
        step: 0,
        at: d.notification.terms.due_at,
    };
    cascades::add_checks(db, &firsts.map(check).collect::<Vec<_>>()).await
}
