//! The devices that push reaches.

use std::collections::{HashMap, HashSet};

use domain::{
    EnvironmentId, RecipientId, Time,
    address::{Platform, PushKeys},
};
use serde::Serialize;
use sqlx::types::Json;
use utoipa::ToSchema;

use crate::{Connection, Result, Scope, column};

/// The newest devices that a person keeps; older ones are dropped.
const MOST_DEVICES: i64 = 20;

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct Device {
    pub platform: Platform,
    /// For a browser, its subscription's endpoint.
    pub token: String,
    #[serde(skip_serializing)]
    #[schema(ignore)]
    pub keys: Option<PushKeys>,
    pub registered_at: Time,
}

/// Newest first.
/// Each person's, newest first.
pub async fn list_across_tenants(
    db: &mut Connection,
    of: &[(EnvironmentId, RecipientId)],
) -> Result<HashMap<RecipientId, Vec<Device>>> {
    let (of, mut found) =
        (Vec::from_iter(HashSet::<_>::from_iter(of)), HashMap::<_, Vec<_>>::new());
    if of.is_empty() {
        return Ok(found);
    }
    let rows = sqlx::query!(
        r#"select recipient_id, platform as "platform: Platform", token, keys as "keys: Json<PushKeys>", registered_at
           from unnest($1::int[], $2::bigint[]) wanted(environment, person), lateral (
               select * from devices where recipient_id = person and (environment_id = environment) is true offset 0
           ) found order by registered_at desc"#,
        column(&of, |(environment, _)| *environment) as _,
        column(&of, |(_, person)| *person) as _,
    );
    for row in rows.fetch_all(db).await? {
        let (platform, token, keys) = (row.platform, row.token, row.keys.map(|keys| keys.0));
        let device = Device { platform, token, keys, registered_at: row.registered_at };
        found.entry(row.recipient_id.into()).or_default().push(device);
    }
    Ok(found)
}

pub async fn list(db: &mut Connection, scope: Scope, id: RecipientId) -> Result<Vec<Device>> {
    Ok(list_across_tenants(db, &[(scope.environment, id)]).await?.remove(&id).unwrap_or_default())
}

pub async fn add(
    db: &mut Connection,
    scope: Scope,
    recipient: RecipientId,
    device: &Device,
) -> Result<()> {
    sqlx::query!(
        "insert into devices (environment_id, platform, token, recipient_id, registered_at, keys)
         values ($1, $2, $3, $4, $5, $6)
         on conflict (environment_id, platform, token)
         do update set recipient_id = $4, registered_at = $5, keys = $6",
        scope.environment.0,
        device.platform.as_str(),
        device.token,
        recipient.0,
        device.registered_at,
        device.keys.as_ref().map(Json) as _,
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

/// Removes devices whose tokens are dead, unless they have been registered again meanwhile.
pub async fn retire_across_tenants(
    db: &mut Connection,
    dead: &[(EnvironmentId, &Device)],
) -> Result<()> {
    if dead.is_empty() {
        return Ok(());
    }
    sqlx::query!(
        "delete from devices d
         using unnest($1::int[], $2::text[], $3::text[], $4::timestamptz[]) x(environment, platform, token, at)
         where d.environment_id = any(array[x.environment]) and d.platform = x.platform
           and d.token = x.token collate \"C\" and d.registered_at = x.at",
        column(dead, |(environment, _)| *environment) as _,
        column(dead, |(_, device)| device.platform.as_str()) as _,
        column(dead, |(_, device)| device.token.as_str()) as _,
        column(dead, |(_, device)| device.registered_at) as _,
    )
    .execute(db)
    .await?;
    Ok(())
}
