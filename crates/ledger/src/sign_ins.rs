//! Signed-in browsers. Every request to the dashboard is checked against this table.

use domain::{SignInId, Time, UserId};

use crate::{Connection, Result};

#[derive(Debug)]
pub struct SignIn {
    pub id: SignInId,
    pub user_agent: String,
    pub address: String,
    pub created_at: Time,
    pub last_seen_at: Time,
}

#[derive(Debug)]
pub struct Holder {
    pub user: UserId,
    pub email: String,
    pub awaits_code: bool,
    pub has_totp: bool,
    pub recovery_codes: i32,
}

pub async fn insert(
    db: &mut Connection,
    user: UserId,
    sign_in: &SignIn,
    awaits_code: bool,
    expires_at: Time,
) -> Result<()> {
    sqlx::query!(
        "insert into sign_ins (id, user_id, awaits_code, user_agent, address, expires_at)
         values ($1, $2, $3, $4, $5, $6)",
        sign_in.id.0,
        user.0,
        awaits_code,
        sign_in.user_agent,
        sign_in.address,
        expires_at,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Also notes, once a minute, that it is in use.
pub async fn holder(db: &mut Connection, id: SignInId) -> Result<Option<Holder>> {
    Ok(sqlx::query_as!(
        Holder,
        r#"with seen as (
               update sign_ins set last_seen_at = now()
               where id = $1 and last_seen_at < now() - interval '1 minute'
           )
           select u.id as "user", u.email, s.awaits_code, u.totp_step is not null as "has_totp!",
                  cardinality(u.recovery_hashes) as "recovery_codes!"
           from sign_ins s join users u on u.id = s.user_id
           where s.id = $1 and s.expires_at > now()"#,
        id.0,
    )
    .fetch_optional(db)
    .await?)
}

pub async fn list(db: &mut Connection, user: UserId) -> Result<Vec<SignIn>> {
    Ok(sqlx::query_as!(
        SignIn,
        "select id, user_agent, address, created_at, last_seen_at from sign_ins
         where user_id = $1 and not awaits_code and expires_at > now() order by last_seen_at desc",
        user.0,
    )
    .fetch_all(db)
    .await?)
}

pub async fn end(db: &mut Connection, user: UserId, id: SignInId) -> Result<bool> {
    let ended = sqlx::query!("delete from sign_ins where user_id = $1 and id = $2", user.0, id.0);
    Ok(ended.execute(db).await?.rows_affected() == 1)
}
