//! Recipients and their devices.

use domain::{
    Channel, EnvironmentId, RecipientId, Time,
    address::Platform,
    recipient::{Kind, Profile},
};
use serde::Serialize;
use serde_json::{Map, Value};
use sqlx::types::Json;
use utoipa::ToSchema;

use crate::{Connection, Error, Result, Scope, column};

/// The newest devices that a person keeps; older ones are dropped.
const MOST_DEVICES: i64 = 20;

/// What tells one recipient from all others.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Identity {
    pub environment: EnvironmentId,
    pub handle: String,
    pub kind: Kind,
}

#[derive(Debug, Clone)]
pub struct Recipient {
    pub id: RecipientId,
    pub identity: Identity,
    pub profile: Profile,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Device {
    pub platform: Platform,
    pub token: String,
    pub registered_at: Time,
}

/// Builds a [`Recipient`] from a row that has the table's columns under their own names.
macro_rules! recipient_from {
    ($row:ident, $id:expr) => {
        $crate::recipients::Recipient {
            id: $id.into(),
            identity: $crate::recipients::Identity {
                environment: $row.environment_id.into(),
                handle: $row.handle,
                kind: $row.kind,
            },
            profile: domain::recipient::Profile {
                email: $row.email,
                phone: $row.phone,
                name: $row.name,
                locale: $row.locale,
                time_zone: $row.time_zone,
                attributes: $row.attributes.0,
                preferred_channels: $row.preferred_channels,
            },
        }
    };
}
pub(crate) use recipient_from;

pub(crate) type Attributes = Json<Map<String, Value>>;

/// The id of each identity that exists, in the order given.
pub async fn ids_across_tenants(
    db: &mut Connection,
    identities: &[&Identity],
) -> Result<Vec<Option<RecipientId>>> {
    if identities.is_empty() {
        return Ok(Vec::new());
    }
    Ok(sqlx::query_scalar!(
        r#"select (select id from recipients r
                   where r.environment_id = i.environment and r.handle = i.handle collate "C"
                     and r.kind = i.kind) as "id: RecipientId"
           from unnest($1::int[], $2::text[], $3::recipient_kind[]) i(environment, handle, kind)"#,
        column(identities, |i| i.environment) as _,
        column(identities, |i| i.handle.as_str()) as _,
        column(identities, |i| i.kind) as _,
    )
    .fetch_all(db)
    .await?)
}

pub async fn read_across_tenants(
    db: &mut Connection,
    ids: &[RecipientId],
) -> Result<Vec<Recipient>> {
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    Ok(sqlx::query!(
        r#"select id, environment_id, handle, kind, email, phone, name, locale, time_zone,
                  attributes as "attributes: Attributes",
                  preferred_channels as "preferred_channels: Vec<Channel>"
           from recipients where id = any($1)"#,
        ids as _,
    )
    .map(|row| recipient_from!(row, row.id))
    .fetch_all(db)
    .await?)
}

/// Locks those that nobody else holds, and says which they were.
pub async fn try_lock_across_tenants(
    db: &mut Connection,
    ids: &[RecipientId],
) -> Result<Vec<RecipientId>> {
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    Ok(sqlx::query_scalar!(
        r#"select id as "id: RecipientId" from recipients where id = any($1)
           for no key update skip locked"#,
        ids as _,
    )
    .fetch_all(db)
    .await?)
}

#[derive(Serialize)]
struct Row<'a> {
    environment_id: i32,
    handle: &'a str,
    kind: Kind,
    #[serde(flatten)]
    profile: &'a Profile,
}

fn as_json<'a>(people: &[(&'a Identity, &'a Profile)]) -> Json<Vec<Row<'a>>> {
    let row = |&(identity, profile): &(&'a Identity, _)| Row {
        environment_id: identity.environment.0,
        handle: &identity.handle,
        kind: identity.kind,
        profile,
    };
    Json(people.iter().map(row).collect())
}

/// Fails as contended if another transaction has meanwhile created one of them.
pub async fn insert_across_tenants(
    db: &mut Connection,
    people: &[(&Identity, &Profile)],
) -> Result<Vec<(Identity, RecipientId)>> {
    if people.is_empty() {
        return Ok(Vec::new());
    }
    let inserted = sqlx::query!(
        "insert into recipients (environment_id, handle, kind, email, phone, name, locale,
                                 time_zone, attributes, preferred_channels)
         select environment_id, handle, kind, email, phone, name, locale,
                time_zone, attributes, preferred_channels
         from jsonb_populate_recordset(null::recipients, $1)
         order by environment_id, handle, kind
         on conflict do nothing
         returning id, environment_id, handle, kind",
        as_json(people) as _,
    )
    .map(|row| {
        let environment = row.environment_id.into();
        (Identity { environment, handle: row.handle, kind: row.kind }, row.id.into())
    })
    .fetch_all(db)
    .await?;
    if inserted.len() < people.len() { Err(Error::Contended) } else { Ok(inserted) }
}

/// The rows must already be locked.
pub async fn update_across_tenants(
    db: &mut Connection,
    people: &[(&Identity, &Profile)],
) -> Result<()> {
    if people.is_empty() {
        return Ok(());
    }
    sqlx::query!(
        "update recipients r
         set email = p.email, phone = p.phone, name = p.name, locale = p.locale,
             time_zone = p.time_zone, attributes = p.attributes,
             preferred_channels = p.preferred_channels, updated_at = now()
         from jsonb_populate_recordset(null::recipients, $1) p
         where r.environment_id = any(array[p.environment_id])
           and r.handle = p.handle and r.kind = p.kind",
        as_json(people) as _,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// The recipient that the tenant knows as `handle`.
pub async fn find(db: &mut Connection, scope: Scope, handle: &str) -> Result<Option<Recipient>> {
    let identity =
        Identity { environment: scope.environment, handle: handle.to_owned(), kind: Kind::Known };
    let ids: Vec<_> = ids_across_tenants(db, &[&identity]).await?.into_iter().flatten().collect();
    Ok(read_across_tenants(db, &ids).await?.pop())
}

/// Newest first.
pub async fn devices(db: &mut Connection, scope: Scope, id: RecipientId) -> Result<Vec<Device>> {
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

pub async fn add_device(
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

/// Everyone whose id, email address or phone number is `text`, up to a hundred.
pub async fn search(
    db: &mut Connection,
    scope: Scope,
    text: &str,
    phone: Option<&str>,
) -> Result<Vec<RecipientId>> {
    Ok(sqlx::query_scalar!(
        r#"select id as "id!: RecipientId" from recipients where environment_id = $1 and handle = $2
           union (select id from recipients where environment_id = $1 and lower(email) = lower($2) limit 100)
           union (select id from recipients where environment_id = $1 and phone = $3 limit 100)"#,
        scope.environment.0,
        text,
        phone,
    )
    .fetch_all(db)
    .await?)
}
