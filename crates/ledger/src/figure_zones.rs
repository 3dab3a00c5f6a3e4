//! The zones whose days an environment's figures are also kept by.

use domain::{EnvironmentId, Time};

use crate::{Connection, Result, Scope};

/// Each costs a write for every change. Any further zone's days are added up from hours when asked.
const MOST_ZONES: i16 = 12;

#[derive(Debug)]
pub struct Zone {
    pub environment: EnvironmentId,
    pub id: i16,
    pub name: String,
    /// Its days from here on have cells of their own.
    pub kept_since: Time,
}

pub async fn across_tenants(db: &mut Connection, of: &[EnvironmentId]) -> Result<Vec<Zone>> {
    Ok(sqlx::query_as!(
        Zone,
        "select environment_id as environment, id, name, kept_since from figure_zones
         where environment_id = any($1)",
        of as _,
    )
    .fetch_all(db)
    .await?)
}

/// `kept_since` starts a day that has no figures yet.
pub async fn add(db: &mut Connection, scope: Scope, name: &str, kept_since: Time) -> Result<()> {
    sqlx::query!(
        "insert into figure_zones (environment_id, id, name, kept_since)
         select $1, count(*) + 1, $2, $3 from figure_zones where environment_id = $1
         having count(*) < $4::smallint on conflict do nothing",
        scope.environment.0,
        name,
        kept_since,
        MOST_ZONES,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// One that lacks some of its earlier days.
pub async fn unfinished_across_tenants(db: &mut Connection) -> Result<Option<Zone>> {
    Ok(sqlx::query_as!(
        Zone,
        "select environment_id as environment, id, name, kept_since from figure_zones
         where not is_whole limit 1",
    )
    .fetch_optional(db)
    .await?)
}

/// Once no earlier hour has figures, any that comes to have some is added to its day at once.
pub async fn extend(db: &mut Connection, zone: &Zone, kept_since: Time) -> Result<()> {
    sqlx::query!(
        "update figure_zones
         set kept_since = case when whole then 'epoch' else $3::timestamptz end, is_whole = whole
         from (select not exists (
             select from figures where environment_id = $1 and seconds = 3600 and zone = 0 and at < $3
         ) as whole) earlier
         where environment_id = $1 and id = $2",
        zone.environment.0,
        zone.id,
        kept_since,
    )
    .execute(db)
    .await?;
    Ok(())
}
