//! The devices that push reaches.

use domain::{RecipientId, Time, address::Platform};
use serde::Serialize;
use utoipa::ToSchema;

use crate::{Connection, Result, Scope};

/// The newest devices that a person keeps; older ones are dropped.
const MOST_DEVICES: i64 = 20;

#[derive(Debug, Serialize, ToSchema)]
pub struct Device {
    pub platform: Platform,
    pub token: String,
    pub registered_at: Time,
}

/// Newest first.
pub async fn list(db: &mut Connection, scope: Scope, id: RecipientId) -> Result<Vec<Device>> {
    Ok(sqlx::query_as!(
        Device,
        r#"select platform as "platform: _", token, registered_at from devices
           where environment_id = $1 and recipient_id = $2 order by registered_at desc"#,
        scope.environment.0,
        id.0,
    )
    .fetch_all(db)
    .await?)
}

pub async fn add(
    db: &mut Connection,
    scope: Scope,
    recipient: RecipientId,
    device: &Device,
) -> Result<()> {
    sqlx::query!(
        "insert into devices (environment_id, platform, token, recipient_id, registered_at)
         values ($1, $2, $3, $4, $5)
         on conflict (environment_id, platform, token)
         do update set recipient_id = $4, registered_at = $5",
        scope.environment.0,
        device.platform.as_str(),
        device.token,
        recipient.0,
        device.registered_at,
    )
    .execute(&mut *db)
    .await?;
    sqlx::query!(
        "delete from devices where ctid = any(array(
             select ctid from devices where recipient_id = $1
             order by registered_at desc offset $2))",
        recipient.0,
        MOST_DEVICES,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// False if they had no such device.
pub async fn remove(
    db: &mut Connection,
    scope: Scope,
    id: RecipientId,
    token: &str,
) -> Result<bool> {
    let removed = sqlx::query!(
        "delete from devices where environment_id = $1 and recipient_id = $2 and token = $3",
        scope.environment.0,
        id.0,
        token,
    )
    .execute(db)
    .await?;
    Ok(removed.rows_affected() > 0)
}
