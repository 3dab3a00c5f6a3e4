//! Consent records. They are only ever added, under their recipient's lock.

use domain::{
    RecipientId, Time,
    consent::{Change, Preferences, Via},
};
use serde::Serialize;
use sqlx::types::Json;
use utoipa::ToSchema;

use crate::{Connection, Result, Scope, column, copy::Rows, recipients::Recipient};

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct Record {
    /// From 1 for each person. An attempt cites it as its `consent`.
    pub number: i32,
    pub at: Time,
    /// When the person gave it, if another system took it.
    pub given_at: Option<Time>,
    pub via: Via,
    /// The member or API key that made the change. Null when the person did.
    pub actor: Option<String>,
    pub source: Option<String>,
    /// What the person was shown.
    pub wording: Option<String>,
    pub change: Change,
    /// As it left them.
    pub preferences: Preferences,
}

impl Record {
    /// Applies `change` to them, and makes this their newest record.
    pub fn of(person: &mut Recipient, change: Change, via: Via, actor: Option<&str>) -> Self {
        person.preferences.apply(&change);
        person.consent += 1;
        Self {
            number: person.consent,
            at: Time::now(),
            given_at: None,
            via,
            actor: actor.map(str::to_owned),
            source: change.source.clone(),
            wording: change.wording.clone(),
            change,
            preferences: person.preferences.clone(),
        }
    }
}

pub async fn append_across_tenants(
    db: &mut Connection,
    records: &[(&Recipient, &Record)],
) -> Result<()> {
    if records.is_empty() {
        return Ok(());
    }
    let mut rows = Rows::new();
    for (person, record) in records {
        rows.cell(person.identity.environment.0)
            .cell(person.id.0)
            .cell(record.number)
            .cell(record.at);
        rows.optional(record.given_at).cell(record.via);
        for text in [&record.actor, &record.source, &record.wording] {
            rows.optional(text.as_ref());
        }
        let preferences = Some(&record.preferences).filter(|said| **said != Preferences::default());
        rows.json(Some(&record.change)).json(preferences).end_row();
    }
    let table = "consent_records (environment_id, recipient_id, number, at, given_at, via, actor,
                                  source, wording, change, preferences)";
    rows.store(db, table).await?;
    sqlx::query!(
        "insert into webhook_messages (webhook_id, environment_id, recipient_id, event, facts)
         select webhook, environment, person, 'consent.changed', jsonb_build_object('number', number)
         from unnest($1::int[], $2::bigint[], $3::int[]) r(environment, person, number),
             webhooks_for(environment, 'consent.changed') webhook
         where (select true from webhooks where environment_id = any($1) limit 1)",
        &column(records, |(person, _)| person.identity.environment.0),
        &column(records, |(person, _)| person.id.0),
        &column(records, |(_, record)| record.number),
    )
    .execute(db)
    .await?;
    Ok(())
}

pub struct Listed {
    pub recipient: RecipientId,
    pub handle: String,
    pub record: Record,
}

/// In order of recipient and number, from just after `after` and no further than `last`.
pub async fn list(
    db: &mut Connection,
    scope: Scope,
    after: (RecipientId, i32),
    last: RecipientId,
    most: i64,
) -> Result<Vec<Listed>> {
    Ok(sqlx::query!(
        r#"select recipient_id, (select handle from recipients where id = recipient_id) as "handle!",
                  number, at, given_at, via as "via: Via", actor, source, wording,
                  change as "change: Json<Change>", preferences as "preferences: Json<Preferences>"
           from consent_records
           where environment_id = $1 and (recipient_id, number) > ($2, $3) and recipient_id <= $4
           order by recipient_id, number limit $5"#,
        scope.environment.0,
        after.0.0,
        after.1,
        last.0,
        most,
    )
    .map(|row| Listed {
        recipient: row.recipient_id.into(),
        handle: row.handle,
        record: Record {
            number: row.number,
            at: row.at,
            given_at: row.given_at,
            via: row.via,
            actor: row.actor,
            source: row.source,
            wording: row.wording,
            change: row.change.0,
            preferences: row.preferences.unwrap_or_default().0,
        },
    })
    .fetch_all(db)
    .await?)
}

/// The dates and sources that earlier imports gave for these people.
pub async fn imported(
    db: &mut Connection,
    scope: Scope,
    people: &[RecipientId],
) -> Result<Vec<(RecipientId, Option<Time>, Option<String>)>> {
    if people.is_empty() {
        return Ok(Vec::new());
    }
    Ok(sqlx::query!(
        "select c.recipient_id, c.given_at, c.source from unnest($2::bigint[]) person, lateral (
             select * from consent_records
             where environment_id = $1 and recipient_id = person and via = 'import' offset 0) c",
        scope.environment.0,
        people as _,
    )
    .map(|row| (row.recipient_id.into(), row.given_at, row.source))
    .fetch_all(db)
    .await?)
}
