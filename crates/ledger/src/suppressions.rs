//! Addresses that must not be used. A subject's hash holds its environment, so a lookup by subject
//! cannot reach another tenant's.

use domain::{
    CategoryId, Channel, EnvironmentId, SuppressionId, Time, new_id,
    suppression::{Block, Cause, Subject},
};

use crate::{Connection, Page, Paging, Result, Scope, column};

#[derive(Debug, Clone)]
pub struct Suppression {
    pub id: SuppressionId,
    pub environment: EnvironmentId,
    pub subject: Subject,
    pub block: Block,
    /// None once its holder is erased.
    pub address: Option<String>,
    pub detail: Option<String>,
    pub created_at: Time,
}

impl Suppression {
    pub fn new(environment: EnvironmentId, subject: Subject, block: Block) -> Self {
        let (id, created_at) = (new_id(), Time::now());
        Self { id, environment, subject, block, address: None, detail: None, created_at }
    }

    pub fn of_address(environment: EnvironmentId, address: &str, block: Block) -> Self {
        let subject = Subject::address(environment, block.channel, address);
        Self { address: Some(address.to_owned()), ..Self::new(environment, subject, block) }
    }
}

struct Row {
    id: SuppressionId,
    environment_id: EnvironmentId,
    subject: Subject,
    channel: Channel,
    category_id: i32,
    cause: Cause,
    address: Option<String>,
    detail: Option<String>,
    created_at: Time,
}

impl From<Row> for Suppression {
    fn from(row: Row) -> Self {
        let category = (row.category_id != 0).then_some(CategoryId(row.category_id));
        let Row {
            id,
            environment_id: environment,
            subject,
            channel,
            cause,
            address,
            detail,
            created_at,
            ..
        } = row;
        Self {
            id,
            environment,
            subject,
            block: Block { channel, cause, category },
            address,
            detail,
            created_at,
        }
    }
}

fn category_id(block: Block) -> i32 {
    block.category.map_or(0, |category| category.0)
}

/// Says how many were not there already.
pub async fn add_across_tenants(db: &mut Connection, new: &[Suppression]) -> Result<u64> {
    if new.is_empty() {
        return Ok(0);
    }
    let added = sqlx::query_scalar!(
        r#"with added as (
               insert into suppressions (subject, cause, category_id, id, environment_id, channel, address, detail)
               select * from unnest($1::uuid[], $2::text[], $3::int[], $4::uuid[], $5::int[],
                                    $6::channel[], $7::text[], $8::text[])
               order by 1, 2, 3 on conflict do nothing returning suppressions as it
           )
           select count(tell_of_suppression(it, 'suppression.added')) as "count!" from added"#,
        column(new, |s| s.subject) as _,
        column(new, |s| s.block.cause.as_str()) as _,
        &column(new, |s| category_id(s.block)),
        column(new, |s| s.id) as _,
        column(new, |s| s.environment) as _,
        column(new, |s| s.block.channel) as _,
        column(new, |s| s.address.as_deref()) as _,
        column(new, |s| s.detail.as_deref()) as _,
    )
    .fetch_one(db)
    .await?;
    Ok(added as u64)
}

pub async fn on(db: &mut Connection, subjects: &[Subject]) -> Result<Vec<Suppression>> {
    if subjects.is_empty() {
        return Ok(Vec::new());
    }
    Ok(sqlx::query_as!(
        Row,
        r#"select id, environment_id, subject as "subject: _", channel, category_id,
                  cause as "cause: _", address, detail, created_at
           from suppressions where subject = any($1)"#,
        subjects as _,
    )
    .map(Suppression::from)
    .fetch_all(db)
    .await?)
}

/// All of the environment's, unless it has more than `most`.
pub async fn all(
    db: &mut Connection,
    scope: Scope,
    most: i64,
) -> Result<Option<Vec<(Subject, Block)>>> {
    let blocks = sqlx::query!(
        r#"select subject, channel, nullif(category_id, 0) as category, cause as "cause: Cause" from suppressions
           where environment_id = $1 and id is not null limit $2"#,
        scope.environment.0,
        most + 1,
    )
    .map(|row| {
        (Subject(row.subject), Block { channel: row.channel, cause: row.cause, category: row.category.map(CategoryId) })
    })
    .fetch_all(db)
    .await?;
    Ok((blocks.len() as i64 <= most).then_some(blocks))
}

/// Newest first.
pub async fn list(
    db: &mut Connection,
    scope: Scope,
    paging: Paging<SuppressionId>,
) -> Result<Page<Suppression>> {
    let rows = sqlx::query_as!(
        Row,
        r#"select id, environment_id, subject as "subject: _", channel, category_id,
                  cause as "cause: _", address, detail, created_at
           from suppressions
           where environment_id = $1 and address is not null
             and id < coalesce($2, 'ffffffff-ffff-ffff-ffff-ffffffffffff'::uuid)
           order by id desc limit $3"#,
        scope.environment.0,
        paging.after as _,
        paging.rows(),
    )
    .map(Suppression::from)
    .fetch_all(db)
    .await?;
    Ok(paging.page(rows, |suppression| suppression.id))
}

pub async fn find(
    db: &mut Connection,
    scope: Scope,
    id: SuppressionId,
) -> Result<Option<Suppression>> {
    Ok(sqlx::query_as!(
        Row,
        r#"select id, environment_id, subject as "subject: _", channel, category_id,
                  cause as "cause: _", address, detail, created_at
           from suppressions where environment_id = $1 and id = $2"#,
        scope.environment.0,
        id.0,
    )
    .map(Suppression::from)
    .fetch_optional(db)
    .await?)
}

pub async fn remove(db: &mut Connection, suppression: &Suppression) -> Result<()> {
    sqlx::query!(
        "delete from suppressions where subject = $1 and cause = $2 and category_id = $3
         returning tell_of_suppression(suppressions, 'suppression.lifted')",
        suppression.subject.0,
        suppression.block.cause.as_str(),
        category_id(suppression.block),
    )
    .fetch_all(db)
    .await?;
    Ok(())
}

pub async fn keep_only_hashes(db: &mut Connection, subjects: &[Subject]) -> Result<()> {
    sqlx::query!(
        "with told as (update webhook_messages set subject = null, address = null where subject = any($1))
         update suppressions set address = null, detail = null where subject = any($1)",
        subjects as _,
    )
    .execute(db)
    .await?;
    Ok(())
}
