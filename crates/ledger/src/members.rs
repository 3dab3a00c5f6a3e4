//! Who belongs to which tenant, and as what.

use domain::{EnvironmentId, Role, TenantId, Time, UserId};

use crate::{Connection, Result, Scope};

#[derive(Debug, serde::Serialize, utoipa::ToSchema)]
pub struct Member {
    pub id: UserId,
    pub email: String,
    pub role: Role,
    pub has_totp: bool,
    pub joined_at: Time,
}

#[derive(Debug, Clone)]
pub struct Membership {
    pub tenant: TenantId,
    pub name: String,
    pub role: Role,
    pub live: EnvironmentId,
    pub test: EnvironmentId,
}

/// Someone who is already a member keeps their role.
pub async fn add(db: &mut Connection, tenant: TenantId, user: UserId, role: Role) -> Result<()> {
    sqlx::query!(
        "insert into members (tenant_id, user_id, role) values ($1, $2, $3) on conflict do nothing",
        tenant.0,
        user.0,
        role,
    )
    .execute(db)
    .await?;
    Ok(())
}

pub async fn list(db: &mut Connection, scope: Scope) -> Result<Vec<Member>> {
    Ok(sqlx::query_as!(
        Member,
        r#"select u.id, u.email, m.role, u.totp_step is not null as "has_totp!",
                  m.created_at as joined_at
           from members m join users u on u.id = m.user_id
           where m.tenant_id = $1 order by m.role, u.email"#,
        scope.tenant.0,
    )
    .fetch_all(db)
    .await?)
}

/// Withdraws the invitations that they could no longer make.
pub async fn set_role(db: &mut Connection, scope: Scope, user: UserId, role: Role) -> Result<()> {
    sqlx::query!(
        "with withdrawn as (
             delete from links
             where tenant_id = $1 and invited_by = $2 and ($3::role > 'admin' or role < $3)
         )
         update members set role = $3 where tenant_id = $1 and user_id = $2",
        scope.tenant.0,
        user.0,
        role,
    )
    .execute(db)
    .await?;
    Ok(())
}

pub async fn remove(db: &mut Connection, scope: Scope, user: UserId) -> Result<()> {
    sqlx::query!(
        "delete from members where tenant_id = $1 and user_id = $2",
        scope.tenant.0,
        user.0
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Oldest first.
pub async fn of_user_across_tenants(db: &mut Connection, user: UserId) -> Result<Vec<Membership>> {
    Ok(sqlx::query_as!(
        Membership,
        "select t.id as tenant, t.name, m.role, live.id as live, test.id as test
         from members m join tenants t on t.id = m.tenant_id
         join environments live on live.tenant_id = t.id and live.mode = 'live'
         join environments test on test.tenant_id = t.id and test.mode = 'test'
         where m.user_id = $1 order by m.created_at",
        user.0,
    )
    .fetch_all(db)
    .await?)
}
