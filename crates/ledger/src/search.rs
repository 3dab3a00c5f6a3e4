//! Listing and finding recipients. Each way in is one index, so none slows as they grow.

use domain::RecipientId;

use crate::{Connection, Result, Scope};

/// Those with an id of the tenant's own, in order of it.
pub async fn list(
    db: &mut Connection,
    scope: Scope,
    after: &str,
    most: i64,
) -> Result<Vec<RecipientId>> {
    Ok(sqlx::query_scalar!(
        r#"select id as "id: RecipientId" from recipients
           where environment_id = $1 and kind = 'known' and handle > $2 order by handle limit $3"#,
        scope.environment.0,
        after,
        most,
    )
    .fetch_all(db)
    .await?)
}

/// The first few each whose id, email address, phone number or name starts so.
pub async fn starting_with(
    db: &mut Connection,
    scope: Scope,
    text: &str,
    phone: Option<&str>,
    most: i64,
) -> Result<Vec<RecipientId>> {
    Ok(sqlx::query_scalar!(
        r#"(select id as "id!: RecipientId" from recipients
            where environment_id = $1 and kind = 'known'
              and handle between $2 and $2 || chr(1114111) order by handle limit $5)
           union all
           (select id from recipients where environment_id = $1 and email is not null
              and lower(email) between lower($2 collate "C") and lower($2 collate "C") || chr(1114111)
            order by lower(email) limit $5)
           union all
           (select id from recipients where environment_id = $1
              and phone between $3 and $3 || 'a' order by phone limit $5)
           union all
           (select id from recipients where environment_id = $1
              and folded_name between $4 and $4 || chr(1114111) order by folded_name limit $5)"#,
        scope.environment.0,
        text,
        phone,
        text.to_lowercase(),
        most,
    )
    .fetch_all(db)
    .await?)
}

/// Everyone who holds either address, up to `most` for each.
pub async fn holders(
    db: &mut Connection,
    scope: Scope,
    email: Option<&str>,
    phone: Option<&str>,
    most: Option<i64>,
) -> Result<Vec<RecipientId>> {
    Ok(sqlx::query_scalar!(
        r#"(select id as "id!: RecipientId" from recipients
            where environment_id = $1 and email is not null
              and lower(email) = lower($2 collate "C") limit $4)
           union
           (select id from recipients where environment_id = $1 and phone = $3 limit $4)"#,
        scope.environment.0,
        email,
        phone,
        most,
    )
    .fetch_all(db)
    .await?)
}

/// The known recipient, the guest and the missing id that go by `handle`.
pub async fn named(db: &mut Connection, scope: Scope, handle: &str) -> Result<Vec<RecipientId>> {
    Ok(sqlx::query_scalar!(
        r#"select id as "id: RecipientId" from recipients
           where environment_id = $1 and kind in ('known', 'guest', 'missing') and handle = $2"#,
        scope.environment.0,
        handle,
    )
    .fetch_all(db)
    .await?)
}
