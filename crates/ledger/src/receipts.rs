//! Receipts: stored unread as they come, then matched with their deliveries and kept.

use domain::{
    AccountId, CampaignId, CategoryId, Channel, DeliveryId, EnvironmentId, Money, Priority, Reason,
    Status, TemplateId, Time, outcome::Outcome, receipt::Fact,
};
use uuid::Uuid;

use crate::{Connection, Result, column, sparse};

#[derive(Debug, Clone)]
pub struct Unread {
    pub digest: Uuid,
    pub environment: EnvironmentId,
    /// None for an event from the API.
    pub account: Option<AccountId>,
    pub delivery: Option<DeliveryId>,
    pub received_at: Time,
    pub at: Time,
    pub fact: Fact,
    pub price: Option<Money>,
    pub provider_ref: Option<String>,
    pub address: Option<String>,
    pub detail: Option<String>,
}

#[derive(Debug, Clone)]
pub struct Kept {
    /// Its delivery's id or, if it has none, its digest.
    pub about: Uuid,
    pub digest: Uuid,
    pub environment: EnvironmentId,
    pub account: Option<AccountId>,
    pub attempt: Option<i32>,
    pub received_at: Time,
    pub at: Time,
    pub fact: Fact,
    pub price: Option<Money>,
    pub provider_ref: Option<String>,
    /// The address, if it is someone's in `cc` or `bcc`.
    pub copy: Option<String>,
    pub detail: Option<String>,
}

/// A delivery, as far as its receipts and inquiries need to know it.
#[derive(Debug)]
pub struct Subject {
    pub id: DeliveryId,
    pub environment: EnvironmentId,
    pub channel: Channel,
    pub category: CategoryId,
    pub template: Option<TemplateId>,
    pub campaign: Option<CampaignId>,
    /// Its place in a cascade.
    pub step: Option<i16>,
    pub priority: Priority,
    pub accepted_at: Time,
    /// `in_flight` while it has a lease.
    pub status: Status,
    pub reason: Option<Reason>,
    pub expires_at: Time,
    /// If it has been sent anew: how many attempts it had then.
    pub earlier_attempts: Option<i32>,
    /// Oldest first.
    pub attempts: Vec<Attempt>,
}

#[derive(Debug)]
pub struct Attempt {
    pub number: i32,
    pub account: Option<AccountId>,
    pub authorized_at: Time,
    pub finished_at: Time,
    pub outcome: Outcome,
    /// Empty once the recipient is erased.
    pub address: String,
    pub provider_ref: Option<String>,
    pub text_digest: Option<i64>,
    pub cost: Money,
    pub quote: Option<Money>,
    pub is_priced: bool,
}

/// `read_at` is the earliest that they are looked at, and sets their order.
pub async fn store(db: &mut Connection, unread: &[&Unread], read_at: Time) -> Result<()> {
    if unread.is_empty() {
        return Ok(());
    }
    sqlx::query!(
        "insert into unread_receipts (read_at, digest, environment_id, account_id, delivery_id,
                                      received_at, at, fact, price, provider_ref, address, detail)
         select $1, * from unnest(
             $2::uuid[], $3::int[], $4::uuid[], $5::uuid[], $6::timestamptz[], $7::timestamptz[],
             $8::text[], $9::bigint[], $10::text[], $11::text[], $12::text[])",
        read_at,
        &column(unread, |receipt| receipt.digest),
        column(unread, |receipt| receipt.environment) as _,
        sparse(unread, |receipt| receipt.account) as _,
        sparse(unread, |receipt| receipt.delivery) as _,
        column(unread, |receipt| receipt.received_at) as _,
        column(unread, |receipt| receipt.at) as _,
        column(unread, |receipt| receipt.fact.as_str()) as _,
        sparse(unread, |receipt| receipt.price) as _,
        sparse(unread, |receipt| receipt.provider_ref.as_deref()) as _,
        sparse(unread, |receipt| receipt.address.as_deref()) as _,
        sparse(unread, |receipt| receipt.detail.as_deref()) as _,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Takes the oldest. It takes none while another process is reading, because a STOP and a START
/// must be applied in their order.
pub async fn take_unread(db: &mut Connection, now: Time, most: i64) -> Result<Vec<Unread>> {
    Ok(sqlx::query_as!(
        Unread,
        r#"delete from unread_receipts where ctid = any(array(
               select ctid from unread_receipts
               where read_at <= $1 and (select pg_try_advisory_xact_lock(hashtext('read_receipts')))
               order by read_at limit $2))
           returning digest, environment_id as environment, account_id as "account: _",
               delivery_id as "delivery: _", received_at, at, fact as "fact: _", price as "price: _",
               provider_ref, address, detail"#,
        now,
        most,
    )
    .fetch_all(db)
    .await?)
}

/// Those that exist. One statement, so that an attempt is either in flight or among the others.
pub async fn subjects(
    db: &mut Connection,
    ids: &[(EnvironmentId, DeliveryId)],
) -> Result<Vec<Subject>> {
    let (lowest, highest) = (ids.iter().map(|id| id.1).min(), ids.iter().map(|id| id.1).max());
    let Some(lowest) = lowest else { return Ok(Vec::new()) };
    let rows = sqlx::query!(
        r#"select d.id, d.environment_id, d.channel, d.category_id, d.reason as "reason: Reason",
                  d.expires_at, d.earlier_attempts, d.template_id, d.priority as "priority: Priority", d.accepted_at,
                  d.campaign_id, d.step, case when d.status = 'queued' and (select true from leases where delivery_id = d.id)
                      then 'in_flight' else d.status end as "status!",
                  a.number as "number?", a.account_id as "account: AccountId",
                  a.authorized_at as "authorized_at?", a.finished_at as "finished_at?",
                  a.outcome as "outcome?: Outcome",
                  a.address as "address?", a.provider_ref, a.text_digest, a.cost as "cost?", a.quote,
                  a.is_priced
           from unnest($1::int[], $2::uuid[]) wanted(environment, id)
           cross join lateral (
               select * from deliveries
               where environment_id = wanted.environment and id = wanted.id and id between $3 and $4
               limit 1
           ) d
           left join lateral (
               select * from attempts
               where delivery_id = d.id and authorized_at between $5 and now() + interval '1 hour'
                 and authorized_at >= d.accepted_at - interval '1 hour'
               offset 0
           ) a on true"#,
        column(ids, |id| id.0) as _,
        column(ids, |id| id.1) as _,
        lowest as _,
        highest as _,
        lowest.made_after(),
    );
    let mut subjects = Vec::<Subject>::new();
    for row in rows.fetch_all(db).await? {
        let key = (row.environment_id.into(), row.id.into());
        let subject = match subjects.last_mut() {
            Some(last) if (last.environment, last.id) == key => last,
            _ => subjects.push_mut(Subject {
                id: key.1,
                environment: key.0,
                channel: row.channel,
                category: row.category_id.into(),
                template: row.template_id.map(TemplateId),
                campaign: row.campaign_id.map(CampaignId),
                step: row.step,
                priority: row.priority,
                accepted_at: row.accepted_at,
                status: row.status,
                reason: row.reason,
                expires_at: row.expires_at,
                earlier_attempts: row.earlier_attempts,
                attempts: Vec::new(),
            }),
        };
        if let (Some(number), Some(authorized_at), Some(outcome)) =
            (row.number, row.authorized_at, row.outcome)
        {
            subject.attempts.push(Attempt {
                number,
                account: row.account,
                authorized_at,
                finished_at: row.finished_at.unwrap_or(authorized_at),
                outcome,
                address: row.address.unwrap_or_default(),
                provider_ref: row.provider_ref,
                text_digest: row.text_digest,
                cost: Money(row.cost.unwrap_or(0)),
                quote: row.quote.map(Money),
                is_priced: row.is_priced == Some(true),
            });
        }
    }
    subjects.iter_mut().for_each(|subject| subject.attempts.sort_by_key(|attempt| attempt.number));
    Ok(subjects)
}

/// Whether the provider's message is known to be another recent delivery to the same person.
pub async fn is_anothers(
    db: &mut Connection,
    subject: &Subject,
    provider_ref: &str,
    since: Time,
) -> Result<bool> {
    let other = sqlx::query!(
        "select from deliveries d, attempts a
         where d.recipient_id = (select recipient_id from deliveries where environment_id = $1 and id = $2)
           and (d.far_ahead or d.id > $3) and d.id <> $2
           and a.delivery_id = d.id and a.authorized_at > $4 and a.provider_ref = $5
         limit 1",
        subject.environment.0,
        subject.id.0,
        domain::first_id_at(since),
        since,
        provider_ref,
    );
    Ok(other.fetch_optional(db).await?.is_some())
}

/// The receipts about each of these that came after its time.
pub async fn kept(db: &mut Connection, about: &[(Uuid, Time)]) -> Result<Vec<Kept>> {
    if about.is_empty() {
        return Ok(Vec::new());
    }
    Ok(sqlx::query_as!(
        Kept,
        r#"select r.about, digest, environment_id as environment, account_id as "account: _", attempt,
                  received_at, at, fact as "fact: _", price as "price: _", provider_ref, copy, detail
           from unnest($1::uuid[], $2::timestamptz[]) wanted(about, since), lateral (
               select * from receipts
               where about = wanted.about and received_at >= wanted.since
                 and received_at between $3 and now() + interval '1 hour'
               offset 0
           ) r"#,
        &column(about, |(about, _)| *about),
        column(about, |(_, since)| *since) as _,
        about.iter().map(|(_, since)| *since).min(),
    )
    .fetch_all(db)
    .await?)
}

pub async fn keep(db: &mut Connection, receipts: &[&Kept]) -> Result<()> {
    if receipts.is_empty() {
        return Ok(());
    }
    sqlx::query!(
        "insert into receipts (about, digest, environment_id, account_id, attempt, received_at, at,
                               fact, price, provider_ref, copy, detail)
         select * from unnest(
             $1::uuid[], $2::uuid[], $3::int[], $4::uuid[], $5::int[], $6::timestamptz[],
             $7::timestamptz[], $8::text[], $9::bigint[], $10::text[], $11::text[], $12::text[])",
        &column(receipts, |receipt| receipt.about),
        &column(receipts, |receipt| receipt.digest),
        column(receipts, |receipt| receipt.environment) as _,
        sparse(receipts, |receipt| receipt.account) as _,
        sparse(receipts, |receipt| receipt.attempt) as _,
        column(receipts, |receipt| receipt.received_at) as _,
        column(receipts, |receipt| receipt.at) as _,
        column(receipts, |receipt| receipt.fact.as_str()) as _,
        sparse(receipts, |receipt| receipt.price) as _,
        sparse(receipts, |receipt| receipt.provider_ref.as_deref()) as _,
        sparse(receipts, |receipt| receipt.copy.as_deref()) as _,
        sparse(receipts, |receipt| receipt.detail.as_deref()) as _,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Stores each attempt's cost, and whether it is the provider's own figure.
pub async fn reprice(db: &mut Connection, attempts: &[(DeliveryId, &Attempt)]) -> Result<()> {
    let times = column(attempts, |(_, attempt)| attempt.authorized_at);
    let Some((first, last)) = times.iter().min().zip(times.iter().max()) else { return Ok(()) };
    sqlx::query!(
        "update attempts a set cost = x.cost, is_priced = x.is_priced
         from unnest($1::uuid[], $2::timestamptz[], $3::bigint[], $4::bool[]) x(id, at, cost, is_priced)
         where a.delivery_id = any(array[x.id]) and a.authorized_at = x.at
           -- The `or` is for the planner, as in transition.sql.
           and (a.authorized_at between $5 and $6 or a.authorized_at = $5)",
        column(attempts, |(id, _)| *id) as _,
        &times as _,
        column(attempts, |(_, attempt)| attempt.cost) as _,
        &column(attempts, |(_, attempt)| attempt.is_priced),
        *first,
        *last,
    )
    .execute(db)
    .await?;
    Ok(())
}
