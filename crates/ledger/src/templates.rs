//! Templates and their versions belong to a tenant. Each environment publishes one version.

use domain::{CategoryId, Content, EnvironmentId, Priority, TemplateId};
use serde::Serialize;
use sqlx::types::Json;
use utoipa::ToSchema;

use crate::{Connection, Result, Scope};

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
    pub published_version: Option<i32>,
}

#[derive(Debug)]
pub struct Version {
    pub category: CategoryId,
    pub priority: Option<Priority>,
    pub content: Content,
}

/// Creates the template if it is new. Its row's lock hands out the numbers in turn.
pub async fn add_version(
    db: &mut Connection,
    scope: Scope,
    key: &str,
    name: Option<&str>,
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
         insert into template_versions (template_id, version, category_id, priority, content)
         select id, latest_version, $4, $5, $6 from template
         returning template_id, version",
        scope.tenant.0,
        key,
        name,
        version.category.0,
        version.priority as _,
        Json(&version.content) as _,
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
        r#"select v.category_id, v.priority as "priority: Priority",
                  v.content as "content: Json<Content>"
           from template_versions v join templates t on t.id = v.template_id
           where t.tenant_id = $1 and t.id = $2 and v.version = $3"#,
        scope.tenant.0,
        template.0,
        number,
    )
    .map(|row| Version {
        category: row.category_id.into(),
        priority: row.priority,
        content: row.content.0,
    })
    .fetch_optional(db)
    .await?)
}

pub async fn across_tenants(
    db: &mut Connection,
    environments: &[EnvironmentId],
) -> Result<Vec<Template>> {
    Ok(sqlx::query_as!(
        Template,
        "select t.id, e.id as environment, t.key, t.name, t.latest_version,
                (select version from publications
                 where environment_id = e.id and template_id = t.id) as published_version
         from environments e join templates t using (tenant_id)
         where e.id = any($1)",
        environments as _,
    )
    .fetch_all(db)
    .await?)
}
