//! Imports of recipients: their state, the rows still to read, and the rows that were bad.

use domain::{EnvironmentId, ImportId, Time};
use serde::Serialize;
use serde_json::Value;
use sqlx::types::Json;
use utoipa::ToSchema;

use crate::{Connection, Page, Paging, Result, Scope, copy::Rows};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, ToSchema, sqlx::Type)]
#[serde(rename_all = "snake_case")]
#[sqlx(type_name = "import_status", rename_all = "snake_case")]
#[schema(as = ImportStatus)]
pub enum Stage {
    Uploading,
    /// Waits in the dashboard for its columns to be confirmed.
    Draft,
    Running,
    Done,
    Cancelled,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Import {
    pub id: ImportId,
    pub status: Stage,
    pub name: String,
    /// In the file, without its header.
    pub rows: i32,
    pub created: i32,
    /// Rows of people who were there already, whether or not anything changed.
    pub updated: i32,
    pub failed: i32,
    pub created_at: Time,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct BadRow {
    pub line: i32,
    pub detail: String,
    #[serde(skip)]
    pub handle: Option<String>,
    #[serde(skip)]
    pub cells: Vec<String>,
}

/// A running import that this transaction has to itself.
pub struct Work {
    pub id: ImportId,
    pub environment: EnvironmentId,
    pub actor: String,
    pub plan: Value,
}

pub struct Progress {
    pub created: i32,
    pub updated: i32,
    pub bad: Vec<BadRow>,
}

pub async fn insert(
    db: &mut Connection,
    scope: Scope,
    import: &Import,
    actor: &str,
    survey: Value,
) -> Result<()> {
    sqlx::query!(
        "insert into imports (id, environment_id, status, name, actor, total_rows, survey)
         values ($1, $2, $3, $4, $5, $6, $7)",
        import.id.0,
        scope.environment.0,
        import.status,
        import.name,
        actor,
        import.rows,
        survey,
    )
    .execute(db)
    .await?;
    Ok(())
}

pub async fn add_chunk(db: &mut Connection, id: ImportId, number: i32, rows: &[u8]) -> Result<()> {
    sqlx::query!("insert into import_chunks values ($1, $2, $3)", id.0, number, rows)
        .execute(db)
        .await?;
    Ok(())
}

/// False unless it was at one of the stages `from`. Only a draft keeps its sample of rows.
pub async fn advance(
    db: &mut Connection,
    scope: Scope,
    id: ImportId,
    from: &[Stage],
    to: Stage,
    plan: Option<Value>,
) -> Result<bool> {
    let advanced = sqlx::query_scalar!(
        r#"with advanced as (
               update imports set status = $4, plan = coalesce($5, plan), updated_at = now(),
                   survey = case when $4::import_status = 'draft' then survey else survey || '{"sample": []}' end
               where environment_id = $1 and id = $2 and status = any($3) returning id, status
           ), unread as (
               delete from import_chunks
               where import_id = (select id from advanced where status = 'cancelled')
           )
           select id from advanced"#,
        scope.environment.0,
        id.0,
        from as _,
        to,
        plan,
    );
    Ok(advanced.fetch_optional(db).await?.is_some())
}

/// Newest first. With `only`, just that one.
pub async fn list(
    db: &mut Connection,
    scope: Scope,
    only: Option<ImportId>,
    paging: Paging<ImportId>,
) -> Result<Page<Import>> {
    let imports = sqlx::query_as!(
        Import,
        "select id, status, name, total_rows as rows, created, updated, failed, created_at
         from imports
         where environment_id = $1 and status <> 'uploading' and id = coalesce($2, id)
           and id < coalesce($3, 'ffffffff-ffff-ffff-ffff-ffffffffffff'::uuid)
         order by id desc limit $4",
        scope.environment.0,
        only as _,
        paging.after as _,
        paging.rows(),
    )
    .fetch_all(db)
    .await?;
    Ok(paging.page(imports, |import| import.id))
}

pub async fn survey(db: &mut Connection, scope: Scope, id: ImportId) -> Result<Option<Value>> {
    let survey = sqlx::query_scalar!(
        "select survey from imports where environment_id = $1 and id = $2",
        scope.environment.0,
        id.0,
    );
    Ok(survey.fetch_optional(db).await?)
}

pub async fn count_unfinished(db: &mut Connection, scope: Scope) -> Result<i64> {
    let count = sqlx::query_scalar!(
        r#"select count(*) as "count!" from imports
           where environment_id = $1 and status in ('draft', 'running')"#,
        scope.environment.0,
    );
    Ok(count.fetch_one(db).await?)
}

/// The import that has waited longest, among the oldest running one of each environment. The lock
/// is not the row's, which the transactions of its chunks change.
pub async fn take_work_across_tenants(db: &mut Connection) -> Result<Option<Work>> {
    Ok(sqlx::query_as!(
        Work,
        r#"select id, environment_id as environment, actor, plan as "plan!" from (
               select * from imports i
               where status = 'running' and id = (
                   select id from imports where environment_id = i.environment_id and status = 'running'
                   order by id limit 1)
               order by updated_at offset 0
           ) waiting
           where pg_try_advisory_xact_lock(hashtext('import'), environment_id) limit 1"#,
    )
    .fetch_optional(db)
    .await?)
}

/// Its number and its rows.
pub async fn chunk_after(
    db: &mut Connection,
    id: ImportId,
    after: i32,
) -> Result<Option<(i32, Vec<u8>)>> {
    let next = sqlx::query!(
        "select number, rows from import_chunks where import_id = $1 and number > $2
         order by number limit 1",
        id.0,
        after,
    );
    Ok(next.map(|row| (row.number, row.rows)).fetch_optional(db).await?)
}

/// False if the chunk is gone, as when its import was cancelled. The transaction must then be dropped.
pub async fn finish_chunk(
    db: &mut Connection,
    id: ImportId,
    number: i32,
    progress: &Progress,
) -> Result<bool> {
    // The import's row comes before the chunk's, as it does in cancelling.
    let deleted = sqlx::query!(
        "with counted as (
             update imports set created = created + $3, updated = updated + $4, failed = failed + $5,
                 updated_at = clock_timestamp()
             where id = $1 returning id
         )
         delete from import_chunks where import_id = (select id from counted) and number = $2",
        id.0,
        number,
        progress.created,
        progress.updated,
        progress.bad.len() as i32,
    );
    if deleted.execute(&mut *db).await?.rows_affected() == 0 {
        return Ok(false);
    }
    let mut rows = Rows::new();
    for row in &progress.bad {
        rows.cell(id.0).cell(row.line).optional(row.handle.as_ref()).cell(&row.detail);
        rows.json(Some(&row.cells)).end_row();
    }
    rows.store(db, "import_errors (import_id, line, handle, detail, cells)").await?;
    Ok(true)
}

/// In order of line.
pub async fn bad_rows(
    db: &mut Connection,
    scope: Scope,
    id: ImportId,
    after_line: i32,
    most: i64,
) -> Result<Vec<BadRow>> {
    Ok(sqlx::query!(
        r#"select line, detail, cells as "cells: Json<Vec<String>>" from import_errors
           where import_id = (select id from imports where environment_id = $1 and id = $2)
             and line > $3
           order by line limit $4"#,
        scope.environment.0,
        id.0,
        after_line,
        most,
    )
    .map(|row| BadRow { line: row.line, detail: row.detail, handle: None, cells: row.cells.0 })
    .fetch_all(db)
    .await?)
}

/// Removes one import that was abandoned a day ago or ended a month ago, with its rows.
pub async fn purge_one_across_tenants(db: &mut Connection) -> Result<()> {
    sqlx::query!(
        "delete from imports where id = (
             select id from imports
             where status in ('uploading', 'draft') and updated_at < now() - interval '1 day'
                or status in ('done', 'cancelled') and updated_at < now() - interval '30 days'
             limit 1 for update skip locked)"
    )
    .execute(db)
    .await?;
    Ok(())
}
