//! The members of a tenant, and invitations to it.

use domain::{Invalid, Role, UserId};
use leptos::prelude::*;
use service::people::{Link, Member};

use crate::{
    ui::*,
    web::{Form, Page, Reply, redirect},
};

fn meaning(role: Role) -> &'static str {
    match role {
        Role::Owner => "Everything, including other owners.",
        Role::Admin => "Also providers, categories, settings, the team and the audit log.",
        Role::Developer => {
            "Also sends, and manages recipients, campaigns, templates, keys and webhooks."
        }
        Role::Viewer => "Reads the log, and changes nothing.",
    }
}

fn name(role: Role) -> String {
    words::capital(role.as_str())
}

fn within(own: Role) -> impl Iterator<Item = Role> {
    Role::ALL.iter().rev().copied().filter(move |&role| own.manages(role))
}

pub async fn list(page: Page) -> Reply {
    show(&page, Form::default()).await
}

async fn show(page: &Page, form: Form) -> Reply {
    let (members, invitations) = page.service.team(&page.caller).await?;
    let form =
        if form.filled("role").is_some() { form } else { form.with("role", Role::Developer) };
    let own = page.team.role;
    page.show(Section::Team, "Team", form, || {
        let members = members.into_iter().map(|member| member_row(member, page));
        let rows = members.chain(invitations.into_iter().map(|link| invitation_row(link, own)));
        let ticks: Vec<_> =
            within(own).map(|role| (role.as_str(), name(role), meaning(role))).collect();
        let action = link("/team");
        view! {
            <Heading title="Team" lead="Members have the same role in test and in live." />
            {table([("Person", "text"), ("Role", ""), ("Two-factor", "wide"), ("", "")], rows)}
            {own.manages(Role::Viewer).then(|| view! {
                <div class="narrow">
                    <Card title="Invite someone">
                        <Post action submit="Send invitation">
                            <Field name="email" label="Email" kind="email" required=true />
                            <Ticks name="role" label="Role" kind="radio" ticks />
                        </Post>
                    </Card>
                </div>
            })}
        }
        .into_any()
    })
}

fn member_row(member: Member, page: &Page) -> [AnyView; 4] {
    let (own, is_me) = (page.team.role, member.id == page.person.user);
    let path = |action| format!("/team/{}/{action}", member.id);
    let change = own.manages(member.role).then(|| {
        let roles = options(choices(within(own).map(|role| (role, name(role)))), member.role.as_str());
        view! {
            <Confirm path=path("role") label="Change role" question=format!("Change the role of {}?", member.email) harmless=true slim=true>
                <label class="field">"New role"<select class="control" name="new_role">{roles}</select></label>
            </Confirm>
        }
    });
    let remove = (is_me || own.manages(member.role)).then(|| {
        let (label, question) = match is_me {
            true => ("Leave", "Leave this team?".to_owned()),
            false => ("Remove", format!("Remove {}?", member.email)),
        };
        view! {
            <Confirm path=path("remove") label question slim=true>
                <p>"Access to the dashboard ends at once. API keys go on working until they are rolled or revoked."</p>
            </Confirm>
        }
    });
    let joined = format!(
        "{} {}",
        if is_me { "You joined" } else { "Joined" },
        words::relative(member.joined_at)
    );
    let totp = if member.has_totp { "On" } else { "Off" };
    [
        two_lines(text(&member.email), joined),
        text(name(member.role)),
        text(totp),
        actions((change, remove)),
    ]
}

fn invitation_row(link: Link, own: Role) -> [AnyView; 4] {
    let role = link.role.unwrap_or(Role::Viewer);
    let withdraw = own
        .manages(role)
        .then(|| action(&format!("/invitations/{}/withdraw", link.id), "Withdraw", "button slim"));
    let expiry = format!("Invited. The link ends {}", words::relative(link.expires_at));
    [two_lines(text(link.email), expiry), text(name(role)), ().into_any(), actions(withdraw)]
}

fn role_in(form: &Form, field: &str) -> Result<Role, Invalid> {
    form.chosen(field)?.ok_or(Invalid::new(field, "Choose a role."))
}

pub async fn invite(page: Page, form: Form) -> Reply {
    let role = role_in(&form, "role")?;
    match page.service.invite(&page.caller, form.text("email"), role).await {
        Ok(true) => page.done("/team", "The invitation is on its way.").await,
        Ok(false) => page.done("/team", "This installation cannot send mail yet. Whoever runs it has the link in their terminal.").await,
        Err(error) => show(&page, form.refused(error)?).await,
    }
}

pub async fn change_role(page: Page, form: Form) -> Reply {
    match page.service.set_role(&page.caller, page.id()?, Some(role_in(&form, "new_role")?)).await {
        Ok(()) => page.done("/team", "The role is changed.").await,
        Err(error) => show(&page, Form::default().refused(error)?).await,
    }
}

pub async fn remove(page: Page) -> Reply {
    let user: UserId = page.id()?;
    match page.service.set_role(&page.caller, user, None).await {
        Ok(()) if user == page.person.user => Ok(redirect("/")),
        Ok(()) => page.done("/team", "They are no longer in the team.").await,
        Err(error) => show(&page, Form::default().refused(error)?).await,
    }
}

pub async fn withdraw(page: Page) -> Reply {
    page.service.withdraw_invitation(&page.caller, page.id()?).await?;
    page.done("/team", "The invitation is withdrawn.").await
}
