//! The trace that a refused or duplicate send leaves. It holds no content.

use domain::{EnvironmentId, NotificationId, RefusalId, RequestId, Time};
use serde::Serialize;
use sqlx::{QueryBuilder, types::Json};
use utoipa::ToSchema;

use crate::{Connection, Page, Paging, Result, Scope, column};

#[derive(Debug, Serialize, ToSchema, sqlx::FromRow)]
pub struct Refusal {
    pub id: RefusalId,
    #[serde(skip)]
    pub environment: EnvironmentId,
    pub at: Time,
    pub request_id: RequestId,
    /// `duplicate`, or the code of the problem that the caller was given.
    pub code: String,
    pub field: Option<String>,
    pub key: Option<String>,
    pub template: Option<String>,
    /// Ids, or the addresses of guests.
    pub recipients: Vec<String>,
    /// For a duplicate, the notification that it repeats.
    pub notification: Option<NotificationId>,
}

#[derive(Debug, Default)]
pub struct Filter<'a> {
    pub key: Option<&'a str>,
    pub recipient: Option<&'a str>,
    /// A key, a recipient or a request's id.
    pub search: Option<&'a str>,
}

pub async fn insert_across_tenants(db: &mut Connection, refusals: &[Refusal]) -> Result<()> {
    sqlx::query!(
        "insert into refusals (id, environment_id, at, request_id, code, field, key, template,
                               notification_id, recipients)
         select id, environment, at, request, code, field, key, template, notification,
                array(select jsonb_array_elements_text(recipients))
         from unnest($1::uuid[], $2::int[], $3::timestamptz[], $4::uuid[], $5::text[], $6::text[],
                     $7::text[], $8::text[], $9::uuid[], $10::jsonb[])
             r(id, environment, at, request, code, field, key, template, notification, recipients)",
        column(refusals, |refusal| refusal.id) as _,
        column(refusals, |refusal| refusal.environment) as _,
        column(refusals, |refusal| refusal.at) as _,
        column(refusals, |refusal| refusal.request_id) as _,
        column(refusals, |refusal| refusal.code.as_str()) as _,
        column(refusals, |refusal| refusal.field.as_deref()) as _,
        column(refusals, |refusal| refusal.key.as_deref()) as _,
        column(refusals, |refusal| refusal.template.as_deref()) as _,
        column(refusals, |refusal| refusal.notification) as _,
        column(refusals, |refusal| Json(&refusal.recipients)) as _,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Newest first.
pub async fn list(
    db: &mut Connection,
    scope: Scope,
    filter: &Filter<'_>,
    paging: Paging<RefusalId>,
) -> Result<Page<Refusal>> {
    // A search reads all its matches and sorts them. Walking the newest first would read every
    // refusal to find a rare one.
    let is_search = filter.key.or(filter.recipient).or(filter.search).is_some();
    let mut query = QueryBuilder::new(format!(
        "with found as {} materialized (
             select id, environment_id as environment, at, request_id, code, field, key, template,
                    recipients, notification_id as notification
             from refusals where environment_id = ",
        if is_search { "" } else { "not" },
    ));
    query.push_bind(scope.environment);
    if let Some(text) = filter.search {
        query.push(" and (key = ").push_bind(text).push(" or recipients @> ").push_bind(vec![text]);
        query.push(" or request_id = ").push_bind(text.parse::<RequestId>().ok()).push(")");
    }
    if let Some(key) = filter.key {
        query.push(" and key = ").push_bind(key);
    }
    if let Some(recipient) = filter.recipient {
        query.push(" and recipients @> ").push_bind(vec![recipient]);
    }
    if let Some(after) = paging.after {
        query.push(" and id < ").push_bind(after);
    }
    query.push(") select * from found order by id desc limit ").push_bind(paging.rows());
    let refusals = query.build_query_as::<Refusal>().persistent(false).fetch_all(db).await?;
    Ok(paging.page(refusals, |refusal| refusal.id))
}
