//! The people who use the dashboard, and the audit log.

use axum::{Json, http::StatusCode};
use domain::{AuditId, LinkId, Role, UserId};
use serde::{Deserialize, Serialize};
use service::{
    Page,
    people::{AuditEntry, Link, Member},
};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::{NoFilter, PageParams, Reply, ReplyWithStatus, Routes};
use crate::http::{
    body::JsonBody,
    extract::{Api, List, Path},
};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(get_team))
        .routes(routes!(change_member, remove_member))
        .routes(routes!(invite))
        .routes(routes!(withdraw_invitation))
        .routes(routes!(list_audit_entries))
}

#[derive(Serialize, ToSchema)]
struct Team {
    members: Vec<Member>,
    /// Those that are still open.
    invitations: Vec<Link>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewInvitation {
    email: String,
    role: Role,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct MemberChange {
    role: Role,
}

#[derive(Serialize, ToSchema)]
struct Invited {
    /// False when the operator has set up no mail. The link is then in the server's output.
    mailed: bool,
}

/// Read the team, with a live key
#[utoipa::path(get, path = "/v1/team", tag = "Team",
    responses((status = 200, description = "The team", body = Team)))]
async fn get_team(api: Api) -> Reply<Team> {
    let (members, invitations) = api.service.team(&api.caller).await?;
    Ok(Json(Team { members, invitations }))
}

/// Give a member who is no owner another role, with a live key
#[utoipa::path(patch, path = "/v1/team/members/{id}", tag = "Team", request_body = MemberChange,
    responses((status = 200, description = "The team", body = Team)))]
async fn change_member(
    api: Api,
    Path(id): Path<UserId>,
    JsonBody(change): JsonBody<MemberChange>,
) -> Reply<Team> {
    api.service.set_role(&api.caller, id, Some(change.role)).await?;
    get_team(api).await
}

/// Remove a member who is no owner, with a live key
#[utoipa::path(delete, path = "/v1/team/members/{id}", tag = "Team",
    responses((status = 200, description = "The team", body = Team)))]
async fn remove_member(api: Api, Path(id): Path<UserId>) -> Reply<Team> {
    api.service.set_role(&api.caller, id, None).await?;
    get_team(api).await
}

/// Invite someone in any role but owner, with a live key
#[utoipa::path(post, path = "/v1/team/invitations", tag = "Team", request_body = NewInvitation,
    responses((status = 201, description = "The invitation is open for a week", body = Invited)))]
async fn invite(api: Api, JsonBody(new): JsonBody<NewInvitation>) -> ReplyWithStatus<Invited> {
    let mailed = api.service.invite(&api.caller, &new.email, new.role).await?;
    Ok((StatusCode::CREATED, Json(Invited { mailed })))
}

/// Withdraw an invitation, with a live key
#[utoipa::path(delete, path = "/v1/team/invitations/{id}", tag = "Team",
    responses((status = 200, description = "The team", body = Team)))]
async fn withdraw_invitation(api: Api, Path(id): Path<LinkId>) -> Reply<Team> {
    api.service.withdraw_invitation(&api.caller, id).await?;
    get_team(api).await
}

/// List who changed what, newest first, with a live key
#[utoipa::path(get, path = "/v1/audit", tag = "Team", params(PageParams),
    responses((status = 200, description = "A page", body = Page<AuditEntry>)))]
async fn list_audit_entries(api: Api, list: List<NoFilter, AuditId>) -> Reply<Page<AuditEntry>> {
    Ok(Json(api.service.audit_log(&api.caller, list.1).await?))
}
