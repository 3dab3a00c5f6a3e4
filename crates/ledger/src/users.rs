//! The people who run tenants.

use domain::{TenantId, Time, UserId, new_id};

use crate::{Connection, Result};

/// Makes the holder of `email` an owner, creating them if need be.
pub async fn add_owner(db: &mut Connection, tenant: TenantId, email: &str) -> Result<UserId> {
    let id = sqlx::query_scalar!(
        "with owner as (
             insert into users (id, email) values ($1, $2)
             on conflict (lower(email)) do update set email = users.email
             returning id
         )
         insert into members (tenant_id, user_id, role) select $3, id, 'owner' from owner
         returning user_id",
        new_id::<UserId>().0,
        email,
        tenant.0,
    )
    .fetch_one(db)
    .await?;
    Ok(id.into())
}

pub async fn add_password_link(
    db: &mut Connection,
    user: UserId,
    token_hash: &[u8],
    expires_at: Time,
) -> Result<()> {
    sqlx::query!(
        "insert into password_links (token_hash, user_id, expires_at) values ($1, $2, $3)",
        token_hash,
        user.0,
        expires_at,
    )
    .execute(db)
    .await?;
    Ok(())
}
