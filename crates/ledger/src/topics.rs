//! The topics of an environment. Who subscribes is in each recipient's preferences.

use serde::Serialize;
use utoipa::ToSchema;

use crate::{Connection, Page, Paging, Result, Scope};

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct Topic {
    pub key: String,
    /// What the preference center calls it.
    pub name: String,
    /// Whether the preference center offers it to everyone, and not only to its subscribers.
    pub public: bool,
}

/// Creates those that are new.
pub async fn note(db: &mut Connection, scope: Scope, keys: &[&str]) -> Result<()> {
    if !keys.is_empty() {
        sqlx::query!(
            "insert into topics (environment_id, key, name)
             select distinct $1::int, key, key from unnest($2::text[]) key order by 2 on conflict do nothing",
            scope.environment.0,
            keys as _,
        )
        .execute(db)
        .await?;
    }
    Ok(())
}

/// Creates it, or changes what is given.
pub async fn save(
    db: &mut Connection,
    scope: Scope,
    key: &str,
    (name, public): (Option<&str>, Option<bool>),
) -> Result<Topic> {
    Ok(sqlx::query_as!(
        Topic,
        "insert into topics as t (environment_id, key, name, public)
         values ($1, $2, coalesce($3, $2), coalesce($4, false))
         on conflict (environment_id, key)
         do update set name = coalesce($3, t.name), public = coalesce($4, t.public)
         returning key, name, public",
        scope.environment.0,
        key,
        name,
        public,
    )
    .fetch_one(db)
    .await?)
}

/// In order of key.
pub async fn list(
    db: &mut Connection,
    scope: Scope,
    paging: Paging<String>,
) -> Result<Page<Topic>> {
    let topics = sqlx::query_as!(
        Topic,
        "select key, name, public from topics where environment_id = $1 and key > $2 order by key limit $3",
        scope.environment.0,
        paging.after.as_deref().unwrap_or_default(),
        paging.rows(),
    );
    Ok(paging.page(topics.fetch_all(db).await?, |topic| topic.key.clone()))
}

/// The public ones, and those with these keys, by name.
pub async fn public_and(db: &mut Connection, scope: Scope, keys: &[&str]) -> Result<Vec<Topic>> {
    Ok(sqlx::query_as!(
        Topic,
        "select key, name, public from topics
         where environment_id = $1 and (public or key = any($2)) order by name, key",
        scope.environment.0,
        keys as _,
    )
    .fetch_all(db)
    .await?)
}
