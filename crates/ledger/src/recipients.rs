//! Reading, locking and saving recipients.

use domain::{
    Channel, EnvironmentId, RecipientId,
    caps::Tally,
    consent::Preferences,
    recipient::{Kind, Profile},
};
use serde::Serialize;
use serde_json::{Map, Value};
use sqlx::types::Json;

use crate::{Connection, Result, Scope, column, copy::Rows};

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
    pub preferences: Preferences,
    /// The number of their newest consent record; 0 if they have none.
    pub consent: i32,
    pub tally: Tally,
}

impl Recipient {
    /// One who is not stored, and has no id until [`insert_across_tenants`] gives them one.
    pub fn new(identity: Identity) -> Self {
        let (profile, preferences, tally) = Default::default();
        Self { id: RecipientId(0), identity, profile, preferences, consent: 0, tally }
    }

    /// The tenant's own id for them, which a guest lacks.
    pub fn known_as(&self) -> Option<&str> {
        (self.identity.kind == Kind::Known).then_some(&self.identity.handle)
    }

    /// `device` is the token of their newest.
    pub fn address<'a>(&'a self, channel: Channel, device: Option<&'a str>) -> Option<&'a str> {
        match channel {
            Channel::Email => self.profile.email.as_deref(),
            Channel::Sms => self.profile.phone.as_deref(),
            Channel::Push => device,
            Channel::InApp => self.known_as(),
        }
    }

    pub(crate) fn stated_preferences(&self) -> Option<&Preferences> {
        Some(&self.preferences).filter(|said| **said != Preferences::default())
    }

    fn folded_name(&self) -> Option<String> {
        self.profile.name.as_deref().map(str::to_lowercase)
    }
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
            preferences: $row.preferences.unwrap_or_default().0,
            consent: $row.consent,
            tally: domain::caps::Tally::from_bytes(&$row.tally.unwrap_or_default()),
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

/// Those of these ids that somebody has. For many ids of one tenant, it is the quicker way.
pub async fn existing(
    db: &mut Connection,
    scope: Scope,
    handles: &[&str],
) -> Result<Vec<RecipientId>> {
    Ok(sqlx::query_scalar!(
        r#"select id as "id: RecipientId" from unnest($2::text[]) wanted, lateral (
               select id from recipients
               where environment_id = $1 and kind = 'known' and handle = wanted collate "C" limit 1
           ) found"#,
        scope.environment.0,
        handles as _,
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
                  preferred_channels as "preferred_channels: Vec<Channel>",
                  preferences as "preferences: Json<Preferences>", consent, tally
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

/// Waits for each one's lock, and then reads them. Locks are taken in order of id.
pub async fn lock(
    db: &mut Connection,
    scope: Scope,
    ids: &[RecipientId],
) -> Result<Vec<Recipient>> {
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    sqlx::query!(
        "select from recipients where id = any($1) order by id for no key update",
        ids as _
    )
    .execute(&mut *db)
    .await?;
    read(db, scope, ids).await
}

pub async fn read(
    db: &mut Connection,
    scope: Scope,
    ids: &[RecipientId],
) -> Result<Vec<Recipient>> {
    let mut found = read_across_tenants(db, ids).await?;
    found.retain(|recipient| recipient.identity.environment == scope.environment);
    Ok(found)
}

/// Gives each an id. Fails as contended if another transaction has meanwhile created one of them.
pub async fn insert_across_tenants(
    db: &mut Connection,
    people: &mut [&mut Recipient],
) -> Result<()> {
    if people.is_empty() {
        return Ok(());
    }
    let ids = sqlx::query_scalar!(
        r#"select nextval('recipients_id_seq') as "id!" from generate_series(1, $1::int)"#,
        people.len() as i32,
    )
    .fetch_all(&mut *db)
    .await?;
    // One order for every writer, so that two cannot wait for each other's new keys.
    people.sort_by(|one, other| one.identity.cmp(&other.identity));
    let mut rows = Rows::new();
    for (person, id) in people.iter_mut().zip(ids) {
        person.id = id.into();
        let Recipient { identity, profile, .. } = &**person;
        let channels: Vec<_> = profile.preferred_channels.iter().map(|c| c.as_str()).collect();
        rows.cell(id).cell(identity.environment.0).cell(identity.kind).cell(&identity.handle);
        for text in [
            &profile.email,
            &profile.phone,
            &profile.name,
            &person.folded_name(),
            &profile.locale,
            &profile.time_zone,
        ] {
            rows.optional(text.as_ref());
        }
        rows.json(Some(&profile.attributes)).cell(format_args!("{{{}}}", channels.join(",")));
        rows.json(person.stated_preferences()).cell(person.consent).end_row();
    }
    let table = "recipients (id, environment_id, kind, handle, email, phone, name, folded_name,
                             locale, time_zone, attributes, preferred_channels, preferences, consent)";
    rows.store(db, table).await
}

#[derive(Serialize)]
struct Row<'a> {
    id: i64,
    #[serde(flatten)]
    profile: &'a Profile,
    folded_name: Option<String>,
    preferences: Option<&'a Preferences>,
    consent: i32,
}

/// They must have been read after this transaction locked them.
pub async fn update_across_tenants(db: &mut Connection, people: &[&Recipient]) -> Result<()> {
    if people.is_empty() {
        return Ok(());
    }
    let rows = column(people, |person| Row {
        id: person.id.0,
        profile: &person.profile,
        folded_name: person.folded_name(),
        preferences: person.stated_preferences(),
        consent: person.consent,
    });
    sqlx::query!(
        "update recipients r
         set email = p.email, phone = p.phone, name = p.name, folded_name = p.folded_name,
             locale = p.locale, time_zone = p.time_zone, attributes = p.attributes,
             preferred_channels = p.preferred_channels, preferences = p.preferences,
             consent = p.consent, updated_at = now()
         from jsonb_populate_recordset(null::recipients, $1) p
         where r.id = any(array[p.id]) and r.kind::text <> 'erased'",
        Json(rows) as _,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// For each, the recipient that its tenant knows by that handle, or else the guest whose address it is.
pub async fn find_across_tenants(
    db: &mut Connection,
    handles: &[(EnvironmentId, &str)],
) -> Result<Vec<Option<RecipientId>>> {
    let either = |&(environment, handle): &(_, &str)| {
        [(Kind::Known, handle.to_owned()), (Kind::Guest, handle.to_lowercase())]
            .map(|(kind, handle)| Identity { environment, handle, kind })
    };
    let identities: Vec<_> = handles.iter().flat_map(either).collect();
    let ids = ids_across_tenants(db, &identities.iter().collect::<Vec<_>>()).await?;
    Ok(ids.as_chunks().0.iter().map(|[known, guest]| known.or(*guest)).collect())
}

pub async fn find(db: &mut Connection, scope: Scope, handle: &str) -> Result<Option<RecipientId>> {
    Ok(find_across_tenants(db, &[(scope.environment, handle)]).await?.pop().flatten())
}
