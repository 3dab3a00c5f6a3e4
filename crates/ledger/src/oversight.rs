//! What the operator sees of all tenants: counts and limits, and nothing that they have sent.

use domain::{Money, TenantId, Time};

use crate::{Connection, Page, Paging, Result};

#[derive(Debug)]
pub struct Tenant {
    pub id: TenantId,
    pub name: String,
    pub owner: Option<String>,
    pub created_at: Time,
    pub rate_limit: i32,
    pub backlog_limit: i64,
    pub suspended: bool,
    pub queued: i64,
    /// That providers took.
    pub messages_today: i64,
    pub messages_this_month: i64,
    pub cost_this_month: Money,
}

/// Newest first. `search` is part of a name or of a member's address.
pub async fn tenants(
    db: &mut Connection,
    (only, search): (Option<TenantId>, &str),
    today: Time,
    paging: Paging<TenantId>,
) -> Result<Page<Tenant>> {
    let tenants = sqlx::query_as!(
        Tenant,
        r#"select t.id, t.name, t.created_at, t.rate_limit, t.backlog_limit, t.suspended,
                  (select min(email) from members m join users u on u.id = m.user_id
                   where m.tenant_id = t.id and role = 'owner') as owner,
                  (select coalesce(sum(queued), 0)::bigint from environments e
                   join backlogs on environment_id = e.id where tenant_id = t.id) as "queued!",
                  used.today as "messages_today!", used.month as "messages_this_month!",
                  used.cost as "cost_this_month!"
           from (
               select * from tenants t
               where deleted_at is null and id = coalesce($1, id) and id < coalesce($2, 'ffffffff-ffff-ffff-ffff-ffffffffffff'::uuid)
                 and (strpos(lower(name), lower($3)) > 0 or id in (
                     select tenant_id from members m join users u on u.id = m.user_id
                     where strpos(lower(email), lower($3)) > 0))
               order by id desc limit $4
           ) t, lateral (
               select coalesce(sum(messages) filter (where day = $5), 0)::bigint as today,
                   coalesce(sum(messages), 0)::bigint as month, coalesce(sum(cost), 0)::bigint as cost
               from environments e join spending on environment_id = e.id
               where tenant_id = t.id and day >= $6
           ) used order by t.id desc"#,
        only as _,
        paging.after as _,
        search,
        paging.rows(),
        today,
        today.month().0,
    )
    .fetch_all(db)
    .await?;
    Ok(paging.page(tenants, |tenant| tenant.id))
}

/// False if there is no such tenant.
pub async fn set_suspended(db: &mut Connection, tenant: TenantId, suspended: bool) -> Result<bool> {
    let set = sqlx::query!(
        "update tenants set suspended = $2 where id = $1 and deleted_at is null",
        tenant.0,
        suspended
    );
    Ok(set.execute(db).await?.rows_affected() == 1)
}

/// Work that is under way, or that a timer has still to do.
#[derive(Debug)]
pub struct Load {
    pub in_flight: i64,
    /// When the oldest receipt that can be read became so.
    pub receipts_since: Option<Time>,
    pub unfolded_deltas: i64,
}

pub async fn load(db: &mut Connection) -> Result<Load> {
    Ok(sqlx::query_as!(
        Load,
        r#"select (select count(*) from leases) as "in_flight!",
                  (select min(read_at) from unread_receipts where read_at <= now()) as receipts_since,
                  (select count(*) from rollup_deltas) as "unfolded_deltas!""#
    )
    .fetch_one(db)
    .await?)
}
