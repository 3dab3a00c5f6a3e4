//! Templates and their versions belong to a tenant. Each environment publishes one version.

use domain::{
    CategoryId, EnvironmentId, Priority, TemplateId, Time, cascade::Cascade, template::Draft,
};
use serde::Serialize;
use serde_json::Value;
use sqlx::types::Json;
use utoipa::ToSchema;

use crate::{Connection, Page, Paging, Result, Scope};

/// A template as one environment sees it.
#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct Template {
    #[serde(skip)]
    pub id: TemplateId,
    #[serde(skip)]
    pub environment: EnvironmentId,
    pub key: String,
    pub name: String,
    pub latest_version: i32,
    /// In this environment.
    pub published_version: Option<i32>,
    pub test_version: Option<i32>,
    pub live_version: Option<i32>,
}

#[derive(Debug)]
pub struct Version {
    pub category: CategoryId,
    pub priority: Option<Priority>,
    pub cascade: Option<Cascade>,
    pub built: Value,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct VersionSummary {
    pub version: i32,
    pub author: String,
    pub created_at: Time,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct VersionSource {
    pub version: i32,
    pub author: String,
    pub created_at: Time,
    pub source: Draft,
    /// The version of each layout and partial that went into it, by `kind/key`.
    #[schema(value_type = Object)]
    pub uses: Value,
}

/// Creates the template if it is new. Its row's lock hands out the numbers in turn.
pub async fn add_version(
    db: &mut Connection,
    scope: Scope,
    key: &str,
    (source, author): (&Draft, &str),
    version: &Version,
) -> Result<(TemplateId, i32)> {
    let added = sqlx::query!(
        "with template as (
             insert into templates (tenant_id, key, name, latest_version)
             values ($1, $2, coalesce($3, $2), 1)
             on conflict (tenant_id, key) do update
             set latest_version = templates.latest_version + 1, name = coalesce($3, templates.name)
             returning id, latest_version
         )
         insert into template_versions (template_id, version, category_id, priority, built, source, author)
         select id, latest_version, $4, $5, $6, $7, $8 from template
         returning template_id, version",
        scope.tenant.0,
        key,
        source.name,
        version.category.0,
        version.priority as _,
        version.built,
        Json(source) as _,
        author,
    )
    .fetch_one(db)
    .await?;
    Ok((added.template_id.into(), added.version))
}

pub async fn publish(
    db: &mut Connection,
    scope: Scope,
    template: TemplateId,
    version: i32,
) -> Result<()> {
    sqlx::query!(
        "insert into publications (environment_id, template_id, version)
         select $1, id, $4 from templates where tenant_id = $2 and id = $3
         on conflict (environment_id, template_id) do update set version = excluded.version",
        scope.environment.0,
        scope.tenant.0,
        template.0,
        version,
    )
    .execute(db)
    .await?;
    Ok(())
}

pub async fn version(
    db: &mut Connection,
    scope: Scope,
    template: TemplateId,
    number: i32,
) -> Result<Option<Version>> {
    Ok(sqlx::query!(
        r#"select v.category_id, v.priority as "priority: Priority", v.built,
                  v.source -> 'route' as "route: Json<Cascade>"
           from template_versions v join templates t on t.id = v.template_id
           where t.tenant_id = $1 and t.id = $2 and v.version = $3"#,
        scope.tenant.0,
        template.0,
        number,
    )
    .map(|row| Version {
        category: row.category_id.into(),
        priority: row.priority,
        cascade: row.route.map(|json| json.0),
        built: row.built,
    })
    .fetch_optional(db)
    .await?)
}

pub async fn source(
    db: &mut Connection,
    scope: Scope,
    template: TemplateId,
    number: i32,
) -> Result<Option<VersionSource>> {
    Ok(sqlx::query!(
        r#"select v.version, v.author, v.created_at, v.source as "source: Json<Draft>", v.built -> 'uses' as "uses!"
           from template_versions v join templates t on t.id = v.template_id
           where t.tenant_id = $1 and t.id = $2 and v.version = $3"#,
        scope.tenant.0,
        template.0,
        number,
    )
    .map(|row| VersionSource { version: row.version, author: row.author, created_at: row.created_at, source: row.source.0, uses: row.uses })
    .fetch_optional(db)
    .await?)
}

/// Newest first.
pub async fn history(
    db: &mut Connection,
    scope: Scope,
    template: TemplateId,
    paging: Paging<i32>,
) -> Result<Page<VersionSummary>> {
    let versions = sqlx::query_as!(
        VersionSummary,
        "select v.version, v.author, v.created_at
         from template_versions v join templates t on t.id = v.template_id
         where t.tenant_id = $1 and t.id = $2 and v.version < $3 order by 1 desc limit $4",
        scope.tenant.0,
        template.0,
        paging.after.unwrap_or(i32::MAX),
        paging.rows(),
    );
    Ok(paging.page(versions.fetch_all(db).await?, |summary| summary.version))
}

pub async fn across_tenants(
    db: &mut Connection,
    environments: &[EnvironmentId],
) -> Result<Vec<Template>> {
    Ok(sqlx::query_as!(
        Template,
        "select t.id, e.id as environment, t.key, t.name, t.latest_version, published.*
         from environments e join templates t using (tenant_id), lateral (
             select max(version) filter (where either.id = e.id) as published_version,
                    max(version) filter (where either.mode = 'test') as test_version,
                    max(version) filter (where either.mode = 'live') as live_version
             from environments either
             join publications p on p.environment_id = either.id and p.template_id = t.id
             where either.tenant_id = e.tenant_id
         ) published
         where e.id = any($1)",
        environments as _,
    )
    .fetch_all(db)
    .await?)
}
