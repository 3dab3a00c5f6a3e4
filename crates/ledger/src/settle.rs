//! Changes of status. They all go through [`apply`], which keeps the waiting table, the timeline
//! and the rollups in step with the delivery.

use domain::{
    AccountId, DeliveryId, EnvironmentId, Lane, Money, Priority, Reason, RecipientId, Status, Time,
    first_id_at, outcome::Outcome, time::DAY,
};

use crate::{Connection, Result, Scope, claim::Lease, column, sparse};

/// `None` leaves a column as it is.
#[derive(Debug)]
pub struct Transition<'a> {
    pub environment: EnvironmentId,
    pub delivery: DeliveryId,
    pub at: Time,
    /// The change is skipped unless the stored status is this.
    pub from: Status,
    /// With `None`, only the cost is added.
    pub to: Option<Status>,
    pub reason: Option<Reason>,
    pub detail: Option<&'a str>,
    pub due_at: Option<Time>,
    pub expires_at: Option<Time>,
    pub attempts: Option<i32>,
    /// Of the attempt that this follows from.
    pub account: Option<AccountId>,
    /// If the account took it: what to add to the cost of both.
    pub cost: Option<Money>,
    /// What it must end as, should it be stopped or fail later.
    pub at_least: Option<Status>,
    /// If it waits for an account: the environment's revision. Any later change wakes it.
    pub held_at: Option<i64>,
    /// Its attempts so far no longer bind the next.
    pub is_anew: bool,
    /// It keeps its reason, and the timeline says nothing.
    pub is_quiet: bool,
    /// A receipt says so, which overrules `at_least`.
    pub is_proven: bool,
}

impl Transition<'_> {
    /// For a queued delivery whose waiting row or lease this transaction has removed.
    pub fn from_queued(
        (environment, delivery): (EnvironmentId, DeliveryId),
        at: Time,
        to: Status,
        reason: Option<Reason>,
    ) -> Self {
        Self {
            environment,
            delivery,
            at,
            from: Status::Queued,
            to: Some(to),
            reason,
            detail: None,
            due_at: None,
            expires_at: None,
            attempts: None,
            account: None,
            cost: None,
            at_least: None,
            held_at: None,
            is_anew: false,
            is_quiet: false,
            is_proven: false,
        }
    }
}

/// How an attempt ended.
#[derive(Debug)]
pub struct Ending {
    pub lease: Lease,
    pub finished_at: Time,
    pub outcome: Outcome,
    pub provider_ref: Option<String>,
    pub detail: Option<String>,
    /// What it costs if the provider has it.
    pub quote: Money,
    /// Whether that is the provider's own figure.
    pub is_priced: bool,
    pub text_digest: Option<i64>,
}

impl Ending {
    /// Just now, and without a word from a provider.
    pub fn new(lease: Lease, outcome: Outcome) -> Self {
        let (provider_ref, detail, is_priced, text_digest) = Default::default();
        let (finished_at, quote) = (Time::now(), lease.price);
        Self { lease, finished_at, outcome, provider_ref, detail, quote, is_priced, text_digest }
    }

    pub fn cost(&self) -> Money {
        if self.outcome == Outcome::Accepted { self.quote } else { Money::default() }
    }

    fn open_quote(&self) -> Option<Money> {
        self.outcome.may_have_gone().then_some(self.quote)
    }
}

#[derive(Debug)]
pub struct Standing {
    pub status: Status,
    pub attempts: i32,
}

/// Returns the lanes that gained waiting work, each with the time that it is first due.
pub async fn apply(db: &mut Connection, changes: &[Transition<'_>]) -> Result<Vec<(Lane, Time)>> {
    if changes.is_empty() {
        return Ok(Vec::new());
    }
    Ok(sqlx::query_file!(
        "src/sql/transition.sql",
        column(changes, |change| change.environment) as _,
        column(changes, |change| change.delivery) as _,
        column(changes, |change| change.at) as _,
        column(changes, |change| change.from) as _,
        column(changes, |change| change.to) as _,
        sparse(changes, |change| change.reason.map(Reason::as_str)) as _,
        sparse(changes, |change| change.detail) as _,
        sparse(changes, |change| change.due_at) as _,
        sparse(changes, |change| change.expires_at) as _,
        sparse(changes, |change| change.attempts) as _,
        sparse(changes, |change| change.account) as _,
        sparse(changes, |change| change.cost) as _,
        changes.iter().map(|change| change.delivery).min() as _,
        changes.iter().map(|change| change.delivery).max() as _,
        sparse(changes, |change| change.at_least) as _,
        sparse(changes, |change| change.held_at) as _,
        sparse(changes, |change| change.is_anew.then_some(true)) as _,
        sparse(changes, |change| change.is_quiet.then_some(true)) as _,
        sparse(changes, |change| change.is_proven.then_some(true)) as _,
    )
    .map(|row| (Lane::new(row.environment_id.into(), row.channel, row.priority), row.due_at))
    .fetch_all(db)
    .await?)
}

/// Turns leases into attempts. Returns those that were still open, by delivery and time of
/// authorization, each with whether its recipient has been erased meanwhile.
pub async fn close_leases(
    db: &mut Connection,
    endings: &[&Ending],
) -> Result<Vec<((DeliveryId, Time), bool)>> {
    Ok(sqlx::query!(
        r#"with closed as (
             delete from leases l
             using unnest($1::uuid[], $2::timestamptz[], $3::timestamptz[], $4::text[], $5::text[],
                          $6::text[], $7::bigint[], $8::bigint[], $9::bool[], $10::bigint[])
                 e(delivery_id, authorized_at, finished_at, outcome, provider_ref, detail, cost,
                   quote, is_priced, text_digest)
             where l.delivery_id = any(array[e.delivery_id])
               and l.authorized_at = e.authorized_at
             returning e.delivery_id, e.authorized_at, e.finished_at, e.outcome, e.provider_ref,
                 case when l.address <> '' then e.detail end, e.cost, e.quote, e.is_priced, e.text_digest,
                 l.environment_id, l.account_id, l.number, l.consent, l.address
         )
         insert into attempts (delivery_id, authorized_at, finished_at, outcome, provider_ref,
                               detail, cost, quote, is_priced, text_digest,
                               environment_id, account_id, number, consent, address)
         select * from closed
         returning delivery_id, authorized_at, address = '' as "erased!""#,
        column(endings, |ending| ending.lease.delivery) as _,
        column(endings, |ending| ending.lease.authorized_at) as _,
        column(endings, |ending| ending.finished_at) as _,
        column(endings, |ending| ending.outcome.as_str()) as _,
        column(endings, |ending| ending.provider_ref.as_deref()) as _,
        sparse(endings, |ending| ending.detail.as_deref()) as _,
        column(endings, |ending| ending.cost()) as _,
        sparse(endings, |ending| ending.open_quote()) as _,
        sparse(endings, |ending| ending.is_priced.then_some(true)) as _,
        sparse(endings, |ending| ending.text_digest) as _,
    )
    .map(|row| ((row.delivery_id.into(), row.authorized_at), row.erased))
    .fetch_all(db)
    .await?)
}

/// Records the true outcome of an attempt that had been given up as lapsed, and returns what a
/// receipt has charged for it meanwhile. None if it had not lapsed. Its delivery is locked.
pub async fn correct_lapsed(db: &mut Connection, ending: &Ending) -> Result<Option<Money>> {
    let charged = sqlx::query_scalar!(
        "update attempts a
         set finished_at = $3, outcome = $4, provider_ref = $5, detail = $6, cost = greatest(a.cost, $7),
             quote = $8, text_digest = $9
         from (select cost from attempts where delivery_id = $1 and authorized_at = $2) was
         where delivery_id = $1 and authorized_at = $2 and outcome = 'lapsed'
         returning was.cost",
        ending.lease.delivery.0,
        ending.lease.authorized_at,
        ending.finished_at,
        ending.outcome.as_str(),
        ending.provider_ref,
        ending.detail,
        ending.cost().0,
        ending.open_quote() as _,
        ending.text_digest,
    );
    Ok(charged.fetch_optional(db).await?.map(Money))
}

pub async fn lock_delivery(
    db: &mut Connection,
    environment: EnvironmentId,
    id: DeliveryId,
) -> Result<Option<Standing>> {
    Ok(sqlx::query_as!(
        Standing,
        "select status, attempts from deliveries
         where environment_id = $1 and id = $2 for no key update",
        environment.0,
        id.0,
    )
    .fetch_optional(db)
    .await?)
}

pub async fn lapsed_leases(db: &mut Connection, most: i64) -> Result<Vec<Lease>> {
    Ok(sqlx::query_as!(
        Lease,
        r#"select delivery_id as delivery, environment_id as environment, authorized_at,
                  account_id as "account: AccountId", number, consent, spent_attempts, address, price
           from leases where lapses_at < now() limit $1"#,
        most,
    )
    .fetch_all(db)
    .await?)
}

/// Takes rows past their deadline out of the waiting table.
pub async fn take_expired(
    db: &mut Connection,
    most: i64,
) -> Result<Vec<(EnvironmentId, DeliveryId)>> {
    Ok(sqlx::query!(
        "delete from waiting where ctid = any(array(
             select ctid from waiting where expires_at <= now() limit $1 for update skip locked))
         returning environment_id, delivery_id",
        most,
    )
    .map(|row| (row.environment_id.into(), row.delivery_id.into()))
    .fetch_all(db)
    .await?)
}

/// Takes rows out of the waiting table that were held for an account before their environment's
/// latest change, or for a budget that is not `spent` after all. Costs a few index lookups for each
/// environment that holds any.
pub async fn take_held(
    db: &mut Connection,
    spent: &[EnvironmentId],
    most: i64,
) -> Result<Vec<(EnvironmentId, DeliveryId)>> {
    Ok(sqlx::query!(
        "with recursive holder as (
             select min(environment_id) as id from waiting where held_at is not null
             union all
             select (select min(environment_id) from waiting
                     where held_at is not null and environment_id > holder.id)
             from holder where id is not null
         )
         delete from waiting where ctid = any(array(
             select stale.ctid from holder,
             lateral (select revision from environments where id = holder.id limit 1) e,
             lateral (values (false, revision), (true, revision + (holder.id <> all($2))::int)) kind(budget, before),
             lateral (
                 select ctid from waiting
                 where environment_id = holder.id and for_budget = kind.budget and held_at < kind.before
                 limit $1 for update skip locked
             ) stale limit $1))
         returning environment_id, delivery_id",
        most,
        spent as _,
    )
    .map(|row| (row.environment_id.into(), row.delivery_id.into()))
    .fetch_all(db)
    .await?)
}

/// Takes these deliveries out of the waiting table, and says which were in it. Those in flight
/// are not.
pub async fn take_waiting(
    db: &mut Connection,
    scope: Scope,
    deliveries: &[DeliveryId],
) -> Result<Vec<DeliveryId>> {
    Ok(sqlx::query_scalar!(
        r#"delete from waiting where ctid = any(array(
               select (select w.ctid from waiting w
                       where (w.channel, w.priority, w.environment_id, w.due_at, w.delivery_id)
                           = (d.channel, d.priority, d.environment_id, d.due_at, d.id))
               from deliveries d
               where d.environment_id = $1 and d.id = any($2) and d.status = 'queued'))
           returning delivery_id as "id: DeliveryId""#,
        scope.environment.0,
        deliveries as _,
    )
    .fetch_all(db)
    .await?)
}

/// A person's deliveries that wait for their quiet hours to end.
pub async fn deferred(
    db: &mut Connection,
    scope: Scope,
    person: RecipientId,
) -> Result<Vec<DeliveryId>> {
    Ok(sqlx::query_scalar!(
        r#"select id as "id: DeliveryId" from deliveries
           where recipient_id = $2 and (far_ahead or id > $3)
             and (environment_id = $1 and status = 'queued' and reason = 'quiet_hours') is true"#,
        scope.environment.0,
        person.0,
        first_id_at(Time::now() - 3 * DAY),
    )
    .fetch_all(db)
    .await?)
}
