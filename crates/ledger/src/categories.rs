//! A tenant's categories, shared by its two environments.

use domain::{Category, EnvironmentId, Span, TenantId};

use crate::{Connection, Result};

pub async fn insert(db: &mut Connection, tenant: TenantId, category: &Category) -> Result<()> {
    sqlx::query!(
        "insert into categories (tenant_id, key, name, class, required, sensitive, expires_in_seconds)
         values ($1, $2, $3, $4, $5, $6, $7)",
        tenant.0,
        category.key,
        category.name,
        category.class,
        category.required,
        category.sensitive,
        category.expires_in.map(Span::seconds),
    )
    .execute(db)
    .await?;
    Ok(())
}

pub async fn across_tenants(
    db: &mut Connection,
    environments: &[EnvironmentId],
) -> Result<Vec<(EnvironmentId, Category)>> {
    Ok(sqlx::query!(
        "select e.id as environment, c.id, c.key, c.name, c.class, c.required, c.sensitive,
                c.expires_in_seconds
         from environments e join categories c using (tenant_id)
         where e.id = any($1) order by c.id",
        environments as _,
    )
    .map(|row| {
        let category = Category {
            id: row.id.into(),
            key: row.key,
            name: row.name,
            class: row.class,
            required: row.required,
            sensitive: row.sensitive,
            expires_in: row.expires_in_seconds.map(Span::from_seconds),
        };
        (row.environment.into(), category)
    })
    .fetch_all(db)
    .await?)
}
