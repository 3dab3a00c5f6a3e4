//! Layouts and partials, which a tenant's templates share.

use domain::template::{Snippet, SnippetKind};

use crate::{Connection, Result, Scope};

/// The newest version of each.
pub async fn newest(db: &mut Connection, scope: Scope) -> Result<Vec<Snippet>> {
    Ok(sqlx::query_as!(
        Snippet,
        r#"select distinct on (kind, key) kind as "kind: _", key, version, source from snippets
           where tenant_id = $1 order by kind, key, version desc"#,
        scope.tenant.0,
    )
    .fetch_all(db)
    .await?)
}

pub async fn find(
    db: &mut Connection,
    scope: Scope,
    kind: SnippetKind,
    key: &str,
    version: i32,
) -> Result<Option<Snippet>> {
    Ok(sqlx::query_as!(
        Snippet,
        r#"select kind as "kind: _", key, version, source from snippets
           where tenant_id = $1 and kind = $2 and key = $3 and version = $4"#,
        scope.tenant.0,
        kind.as_str(),
        key,
        version,
    )
    .fetch_optional(db)
    .await?)
}

/// False if that version is taken.
pub async fn add(db: &mut Connection, scope: Scope, snippet: &Snippet) -> Result<bool> {
    let added = sqlx::query!(
        "insert into snippets (tenant_id, kind, key, version, source) values ($1, $2, $3, $4, $5)
         on conflict do nothing",
        scope.tenant.0,
        snippet.kind.as_str(),
        snippet.key,
        snippet.version,
        snippet.source,
    );
    Ok(added.execute(db).await?.rows_affected() == 1)
}
