//! The statements of a claim, in the order that they run. One claim serves many tenants' lanes.

use domain::{
    AccountId, CampaignId, CategoryId, Channel, DeliveryId, EnvironmentId, Money, Queue, Reason,
    RecipientId, TemplateId, Time, campaign::CampaignStatus, caps::Tally, consent::Preferences,
    course::Tried, outcome::Outcome,
};
use sqlx::types::Json;

use crate::{
    Connection, Result, column,
    devices::{self, Device},
    recipients::{Attributes, Recipient, recipient_from},
};

#[derive(Debug, Clone, Copy)]
pub struct Ask {
    pub environment: EnvironmentId,
    /// Nothing in the lane is due before this. It spares the scan the index entries of rows that
    /// are long gone but that an old snapshot keeps alive.
    pub since: Time,
    pub most: i32,
}

#[derive(Debug)]
pub struct Locked {
    pub environment: EnvironmentId,
    pub id: DeliveryId,
    pub weight: i32,
    recipient: i64,
    /// Where its waiting row is. The lock keeps it there.
    place: String,
}

/// What a notification says. Only the first of its deliveries in a claim carries this.
#[derive(Debug)]
pub struct Source {
    pub template: Option<(TemplateId, i32)>,
    pub content: Option<String>,
    pub data: Option<String>,
    pub attachments: Option<String>,
    pub has_deadline: bool,
}

#[derive(Debug)]
pub struct Claimed {
    pub id: DeliveryId,
    pub now: Time,
    pub category: CategoryId,
    pub due_at: Time,
    pub expires_at: Time,
    pub attempts: i32,
    /// Those from before it was last sent anew.
    pub earlier_attempts: i32,
    pub reason: Option<Reason>,
    pub weight: i32,
    pub data: Option<String>,
    pub source: Option<Source>,
    pub campaign: Option<CampaignId>,
    /// Beside the source: its campaign's status and topics.
    pub standing: Option<(CampaignStatus, Vec<String>)>,
    pub recipient: Recipient,
    /// For push, newest first.
    pub devices: Vec<Device>,
}

/// An authorized attempt.
#[derive(Debug, Clone)]
pub struct Lease {
    pub delivery: DeliveryId,
    pub environment: EnvironmentId,
    pub authorized_at: Time,
    pub account: Option<AccountId>,
    pub number: i32,
    /// The consent record that it cites.
    pub consent: i32,
    pub spent_attempts: i16,
    pub address: String,
    /// Of one message or segment.
    pub price: Money,
}

/// Locks due rows and their recipients, passing over any whose recipient is busy.
pub async fn lock(
    db: &mut Connection,
    queue: Queue,
    asks: &[Ask],
    now: Time,
) -> Result<Vec<Locked>> {
    Ok(sqlx::query_as!(
        Locked,
        r#"select lane.environment as "environment!", due.delivery_id as id, due.weight,
                  due.recipient_id as recipient, due.place::text as "place!"
           from unnest($3::int[], $4::timestamptz[], $5::int[]) lane(environment, since, most),
           lateral (
               select w.delivery_id, w.weight, w.recipient_id, w.ctid as place
               from waiting w, lateral (
                   select from recipients where id = w.recipient_id for no key update skip locked
               ) free
               where w.channel = $1 and w.priority = $2 and w.environment_id = lane.environment
                 and w.due_at between lane.since and $6
               order by w.due_at, w.delivery_id limit lane.most
               for update of w skip locked
           ) due"#,
        queue.channel,
        queue.priority as _,
        column(asks, |ask| ask.environment) as _,
        column(asks, |ask| ask.since) as _,
        &column(asks, |ask| ask.most),
        now,
    )
    .fetch_all(db)
    .await?)
}

/// Adds to each account's use on `day`, and returns the totals. The rows stay locked, so adding
/// nothing first reads a total that no other claim can change.
pub async fn add_daily_use(
    db: &mut Connection,
    day: Time,
    uses: &[(AccountId, i32)],
) -> Result<Vec<(AccountId, i32)>> {
    if uses.is_empty() {
        return Ok(Vec::new());
    }
    Ok(sqlx::query!(
        "insert into daily_quota_use as q (day, account_id, used)
         select $1, * from unnest($2::uuid[], $3::int[]) order by 2
         on conflict (account_id, day) do update set used = q.used + excluded.used
         returning account_id, used",
        day,
        column(uses, |(account, _)| *account) as _,
        &column(uses, |(_, used)| *used),
    )
    .map(|row| (row.account_id.into(), row.used))
    .fetch_all(db)
    .await?)
}

/// Takes locked rows out of the waiting table, and reads all that decides whether they may go.
///
/// This must not be merged into [`lock`]: taking a lock does not refresh a statement's snapshot,
/// so that statement could miss what the lock's last holder wrote.
pub async fn take(db: &mut Connection, queue: Queue, rows: &[Locked]) -> Result<Vec<Claimed>> {
    if rows.is_empty() {
        return Ok(Vec::new());
    }
    let ids = column(rows, |row| row.id);
    let mut seen = std::collections::HashSet::new();
    let mut claimed = sqlx::query_file!(
        "src/sql/take.sql",
        column(rows, |row| row.place.as_str()) as _,
        column(rows, |row| row.environment) as _,
        &column(rows, |row| row.recipient),
        &ids as _,
        column(rows, |row| Some(row.id.notification()).filter(|id| seen.insert(*id))) as _,
        // The range lets Postgres leave other days' partitions unopened.
        ids.iter().min().map(|id| id.notification()) as _,
        ids.iter().max() as _,
    )
    .map(|row| Claimed {
        id: row.id.into(),
        now: row.now,
        category: row.category_id.into(),
        due_at: row.due_at,
        expires_at: row.expires_at,
        attempts: row.attempts,
        earlier_attempts: row.earlier_attempts.unwrap_or(0),
        reason: row.reason,
        weight: row.weight,
        data: row.data,
        source: row.has_source.then(|| Source {
            template: row.template_id.map(TemplateId).zip(row.template_version),
            content: row.content,
            data: row.shared_data,
            attachments: row.attachments,
            has_deadline: row.has_deadline,
        }),
        campaign: row.campaign_id.map(CampaignId),
        standing: row.campaign_status.zip(row.topics),
        devices: Vec::new(),
        recipient: recipient_from!(row, row.recipient_id),
    })
    .fetch_all(&mut *db)
    .await?;
    if queue.channel == Channel::Push {
        let people = column(rows, |row| (row.environment, row.recipient.into()));
        let devices = devices::list_across_tenants(db, &people).await?;
        for row in &mut claimed {
            row.devices = devices.get(&row.recipient.id).cloned().unwrap_or_default();
        }
    }
    Ok(claimed)
}

/// The attempts that these have had since they were last sent anew, oldest first.
pub async fn tried(db: &mut Connection, rows: &[Claimed]) -> Result<Vec<(DeliveryId, Tried)>> {
    let repeats: Vec<_> = rows.iter().filter(|row| row.attempts > row.earlier_attempts).collect();
    let Some(since) = repeats.iter().map(|row| row.id.made_after()).min() else {
        return Ok(Vec::new());
    };
    Ok(sqlx::query!(
        r#"select a.delivery_id, a.account_id as "account: AccountId", a.address,
                  a.outcome as "outcome: Outcome", a.authorized_at
           from unnest($1::uuid[], $2::int[]) d(id, earlier), lateral (
               select * from attempts
               where delivery_id = d.id and authorized_at >= $3 and number > d.earlier offset 0
           ) a order by a.number"#,
        column(&repeats, |row| row.id) as _,
        &column(&repeats, |row| row.earlier_attempts),
        since,
    )
    .map(|row| {
        let (account, address, outcome) = (row.account, row.address, row.outcome);
        (row.delivery_id.into(), Tried { account, address, outcome, at: row.authorized_at })
    })
    .fetch_all(db)
    .await?)
}

/// Returns taken rows to the waiting table, as they were.
pub async fn put_back(db: &mut Connection, queue: Queue, rows: &[Claimed]) -> Result<()> {
    if rows.is_empty() {
        return Ok(());
    }
    sqlx::query!(
        "insert into waiting
             (channel, priority, delivery_id, environment_id, due_at, expires_at, recipient_id, weight,
              campaign_id)
         select $1, $2, * from unnest(
             $3::uuid[], $4::int[], $5::timestamptz[], $6::timestamptz[], $7::bigint[], $8::int[],
             $9::uuid[])",
        queue.channel,
        queue.priority as _,
        column(rows, |row| row.id) as _,
        column(rows, |row| row.recipient.identity.environment) as _,
        column(rows, |row| row.due_at) as _,
        column(rows, |row| row.expires_at) as _,
        column(rows, |row| row.recipient.id) as _,
        &column(rows, |row| row.weight),
        column(rows, |row| row.campaign) as _,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// The recipients are locked.
pub async fn save_tallies(db: &mut Connection, tallies: &[(RecipientId, Tally)]) -> Result<()> {
    if tallies.is_empty() {
        return Ok(());
    }
    sqlx::query!(
        "update recipients r set tally = t.tally
         from unnest($1::bigint[], $2::bytea[]) t(id, tally) where r.id = any(array[t.id])",
        column(tallies, |(id, _)| *id) as _,
        &column(tallies, |(_, tally)| tally.to_bytes()),
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Stores the leases, and says for each ask when the next delivery left in its lane is due.
pub async fn lease(
    db: &mut Connection,
    queue: Queue,
    asks: &[Ask],
    leases: &[&Lease],
    term: std::time::Duration,
) -> Result<Vec<Option<Time>>> {
    Ok(sqlx::query_scalar!(
        r#"with leased as (
               insert into leases (delivery_id, environment_id, authorized_at, lapses_at,
                                   account_id, number, spent_attempts, address, consent, price)
               select * from unnest($5::uuid[], $6::int[], $7::timestamptz[], $8::timestamptz[],
                                    $9::uuid[], $10::int[], $11::smallint[], $12::text[],
                                    $13::int[], $14::bigint[])
           )
           select (select w.due_at from waiting w
                   where w.channel = $1 and w.priority = $2
                     and w.environment_id = lane.environment and w.due_at >= lane.since
                   order by w.due_at limit 1)
           from unnest($3::int[], $4::timestamptz[]) lane(environment, since)"#,
        queue.channel,
        queue.priority as _,
        column(asks, |ask| ask.environment) as _,
        column(asks, |ask| ask.since) as _,
        column(leases, |lease| lease.delivery) as _,
        column(leases, |lease| lease.environment) as _,
        column(leases, |lease| lease.authorized_at) as _,
        column(leases, |lease| lease.authorized_at + term) as _,
        column(leases, |lease| lease.account) as _,
        &column(leases, |lease| lease.number),
        &column(leases, |lease| lease.spent_attempts),
        column(leases, |lease| lease.address.as_str()) as _,
        &column(leases, |lease| lease.consent),
        column(leases, |lease| lease.price) as _,
    )
    .fetch_all(db)
    .await?)
}
