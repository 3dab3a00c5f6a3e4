//! A tenant's categories, shared by its two environments.

use domain::{Category, EnvironmentId, Span, TenantId, tenant::OnUnknown};

use crate::{Connection, Result};

/// Creates it, or replaces the one with its key.
pub async fn save(db: &mut Connection, tenant: TenantId, category: &Category) -> Result<()> {
    sqlx::query!(
        "insert into categories (tenant_id, key, name, class, required, sensitive,
                                 expires_in_seconds, opt_in, respect_quiet_hours, on_unknown)
         values ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)
         on conflict (tenant_id, key) do update
         set name = $3, class = $4, required = $5, sensitive = $6, expires_in_seconds = $7,
             opt_in = $8, respect_quiet_hours = $9, on_unknown = $10",
        tenant.0,
        category.key,
        category.name,
        category.class,
        category.required,
        category.sensitive,
        category.expires_in.map(Span::seconds),
        category.opt_in,
        category.respect_quiet_hours,
        category.on_unknown.as_str(),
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
        r#"select e.id as environment, c.id, c.key, c.name, c.class, c.required, c.sensitive,
                c.expires_in_seconds, c.opt_in, c.respect_quiet_hours,
                c.on_unknown as "on_unknown: OnUnknown"
         from environments e join categories c using (tenant_id)
         where e.id = any($1) order by c.id"#,
        environments as _,
    )
    .map(|row| {
        let category = Category {
            id: row.id.into(),
            key: row.key,
            name: row.name,
            class: row.class,
            required: row.required,
            opt_in: row.opt_in,
            sensitive: row.sensitive,
            respect_quiet_hours: row.respect_quiet_hours,
            on_unknown: row.on_unknown,
            expires_in: row.expires_in_seconds.map(Span::from_seconds),
        };
        (row.environment.into(), category)
    })
    .fetch_all(db)
    .await?)
}
