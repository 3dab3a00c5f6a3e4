//! Rules that have been saved under a name.

use domain::{Time, segment::Rule};
use serde::Serialize;
use sqlx::types::Json;
use utoipa::ToSchema;

use crate::{Connection, Result, Scope};

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct Segment {
    pub key: String,
    pub name: String,
    pub rule: Rule,
    pub updated_at: Time,
}

pub async fn save(db: &mut Connection, scope: Scope, segment: &Segment) -> Result<()> {
    sqlx::query!(
        "insert into segments (environment_id, key, name, rule, updated_at) values ($1, $2, $3, $4, $5)
         on conflict (environment_id, key) do update set name = $3, rule = $4, updated_at = $5",
        scope.environment.0,
        segment.key,
        segment.name,
        Json(&segment.rule) as _,
        segment.updated_at,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// In order of key, from `first` on.
pub async fn list(
    db: &mut Connection,
    scope: Scope,
    first: &str,
    most: i64,
) -> Result<Vec<Segment>> {
    Ok(sqlx::query!(
        r#"select key, name, rule as "rule: Json<Rule>", updated_at from segments
           where environment_id = $1 and key >= $2 order by key limit $3"#,
        scope.environment.0,
        first,
        most,
    )
    .map(|row| Segment {
        key: row.key,
        name: row.name,
        rule: row.rule.0,
        updated_at: row.updated_at,
    })
    .fetch_all(db)
    .await?)
}

pub async fn find(db: &mut Connection, scope: Scope, key: &str) -> Result<Option<Segment>> {
    Ok(list(db, scope, key, 1).await?.pop().filter(|segment| segment.key == key))
}

/// False if there was none.
pub async fn remove(db: &mut Connection, scope: Scope, key: &str) -> Result<bool> {
    let removed = sqlx::query!(
        "delete from segments where environment_id = $1 and key = $2",
        scope.environment.0,
        key
    );
    Ok(removed.execute(db).await?.rows_affected() > 0)
}
