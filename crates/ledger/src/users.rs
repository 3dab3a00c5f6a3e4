//! The people who sign in to the dashboard.

use domain::{UserId, new_id};

use crate::{Connection, Result};

pub struct User {
    pub id: UserId,
    pub email: String,
    pub password_hash: Option<String>,
    pub sealed_totp_secret: Option<Vec<u8>>,
    pub totp_step: Option<i64>,
}

pub async fn find(db: &mut Connection, email: &str) -> Result<Option<User>> {
    Ok(sqlx::query_as!(
        User,
        "select id, email, password_hash, sealed_totp_secret, totp_step
         from users where lower(email) = lower($1)",
        email,
    )
    .fetch_optional(db)
    .await?)
}

/// Also locks the row, so that a sign-in and a change of password take turns.
pub async fn find_or_create(db: &mut Connection, email: &str) -> Result<User> {
    Ok(sqlx::query_as!(
        User,
        "insert into users (id, email) values ($1, $2)
         on conflict (lower(email)) do update set email = users.email
         returning id, email, password_hash, sealed_totp_secret, totp_step",
        new_id::<UserId>().0,
        email,
    )
    .fetch_one(db)
    .await?)
}

/// Ends all their sign-ins, and any link that could set it again.
pub async fn set_password(db: &mut Connection, user: &User, hash: &str) -> Result<()> {
    sqlx::query!(
        "with signed_out as (delete from sign_ins where user_id = $1),
              unlinked as (delete from links where lower(email) = lower($2) and purpose <> 'invitation')
         update users set password_hash = $3 where id = $1",
        user.id.0,
        user.email,
        hash,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Stores a secret that no code has proved yet, or none.
pub async fn reset_totp(db: &mut Connection, user: UserId, sealed: Option<&[u8]>) -> Result<()> {
    sqlx::query!(
        "update users set sealed_totp_secret = $2, totp_step = null, recovery_hashes = '{}'
         where id = $1",
        user.0,
        sealed,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// False if the code of this step or of a later one has been used.
pub async fn use_totp_step(db: &mut Connection, user: UserId, step: i64) -> Result<bool> {
    let used = sqlx::query!(
        "update users set totp_step = $2 where id = $1 and coalesce(totp_step, 0) < $2",
        user.0,
        step,
    );
    Ok(used.execute(db).await?.rows_affected() == 1)
}

pub async fn set_recovery_codes(
    db: &mut Connection,
    user: UserId,
    hashes: &[Vec<u8>],
) -> Result<()> {
    sqlx::query!("update users set recovery_hashes = $2 where id = $1", user.0, hashes)
        .execute(db)
        .await?;
    Ok(())
}

pub async fn use_recovery_code(db: &mut Connection, user: UserId, hash: &[u8]) -> Result<bool> {
    let used = sqlx::query!(
        "update users set recovery_hashes = array_remove(recovery_hashes, $2)
         where id = $1 and $2 = any(recovery_hashes)",
        user.0,
        hash,
    );
    Ok(used.execute(db).await?.rows_affected() == 1)
}
