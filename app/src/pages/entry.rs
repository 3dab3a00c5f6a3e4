//! The pages outside any tenant: signing in and up, and following an emailed link.

use axum::{extract::Path, response::IntoResponse};
use domain::{Mode, member::Purpose};
use leptos::prelude::*;

use crate::{
    ui::{self, Door, Field, Post},
    web::{Form, Reply, Visit, base_path, redirect},
};

fn door(title: &str, form: Form, content: impl FnOnce() -> AnyView + Send + 'static) -> Reply {
    let (status, heading) = (form.status(), title.to_owned());
    let page =
        ui::render(title, form, || view! { <Door title=heading>{content()}</Door> }.into_any());
    Ok((status, page).into_response())
}

fn email_field() -> AnyView {
    view! { <Field name="email" label="Email" kind="email" autocomplete="username" required=true /> }.into_any()
}

fn aside(question: &'static str, href: &'static str, label: &'static str) -> AnyView {
    view! { <p class="muted">{question} " " <a href=href>{label}</a></p> }.into_any()
}

pub async fn start(visit: Visit) -> Reply {
    Ok(match visit.person().await?.memberships.first() {
        Some(team) => redirect(&base_path(team.tenant, Mode::Test)),
        None => redirect("/organisations"),
    })
}

pub async fn sign_in_page(visit: Visit) -> Reply {
    sign_in_form(&visit, Form::default())
}

fn sign_in_form(visit: &Visit, form: Form) -> Reply {
    let is_open = visit.service.sign_up_is_open();
    door("Sign in", form, move || {
        view! {
            <Post submit="Sign in">
                {email_field()}
                <Field name="password" label="Password" kind="password" autocomplete="current-password" required=true />
            </Post>
            <div class="stack tight">
                {aside("Forgot your password?", "/forgot-password", "Reset it")}
                {is_open.then(|| aside("New to Tidings?", "/sign-up", "Sign up"))}
            </div>
        }
        .into_any()
    })
}

pub async fn sign_in(visit: Visit, form: Form) -> Reply {
    match visit.service.sign_in(form.text("email"), form.text("password"), &visit.browser).await {
        Ok(admitted) => visit.admit(admitted, visit.query.text("next")).await,
        Err(error) => sign_in_form(&visit, form.refused(error)?),
    }
}

pub async fn code_page(visit: Visit) -> Reply {
    visit.sign_in().await?;
    code_form(Form::default())
}

fn code_form(form: Form) -> Reply {
    door("Enter your code", form, || {
        view! {
            <Post submit="Continue">
                <Field name="code" label="Code" autocomplete="one-time-code" required=true
                    help="Six digits from your authenticator app, or one of your recovery codes." />
            </Post>
        }
        .into_any()
    })
}

pub async fn give_code(visit: Visit, form: Form) -> Reply {
    match visit.service.give_code(visit.sign_in().await?, form.text("code"), &visit.browser).await {
        Ok(admitted) => visit.admit(admitted, visit.query.text("next")).await,
        Err(error) => code_form(form.refused(error)?),
    }
}

pub async fn sign_up_page(visit: Visit) -> Reply {
    if !visit.service.sign_up_is_open() {
        return door("Sign-up is closed", Form::default(), || {
            aside("Ask a team for an invitation, or", "/sign-in", "sign in")
        });
    }
    sign_up_form(Form::default())
}

fn sign_up_form(form: Form) -> Reply {
    door("Sign up", form, || {
        view! {
            <Post submit="Sign up">
                {email_field()}
                <Field name="organisation" label="Organisation" autocomplete="organization" required=true
                    help="Your company or project." />
            </Post>
            {aside("Have an account?", "/sign-in", "Sign in")}
        }
        .into_any()
    })
}

pub async fn sign_up(visit: Visit, form: Form) -> Reply {
    match visit.service.sign_up(form.text("email"), form.text("organisation"), &visit.browser).await
    {
        Ok(()) => {
            check_mail(format!("A link to continue is on its way to {}.", form.text("email")))
        }
        Err(error) => sign_up_form(form.refused(error)?),
    }
}

fn check_mail(news: String) -> Reply {
    door("Check your email", Form::default(), || {
        view! {
            <p>{news}</p>
            <p class="muted">"Nothing came? If this installation cannot send mail yet, whoever runs it has the link in their terminal."</p>
        }
        .into_any()
    })
}

pub async fn forgot_page() -> Reply {
    forgot_form(Form::default())
}

fn forgot_form(form: Form) -> Reply {
    door("Reset your password", form, || {
        view! {
            <Post submit="Email me a link">{email_field()}</Post>
            {aside("Remembered it?", "/sign-in", "Sign in")}
        }
        .into_any()
    })
}

pub async fn forgot(visit: Visit, form: Form) -> Reply {
    match visit.service.request_password_reset(form.text("email"), &visit.browser).await {
        Ok(()) => check_mail(format!(
            "If {} has an account, a link is on its way there.",
            form.text("email")
        )),
        Err(error) => forgot_form(form.refused(error)?),
    }
}

/// Looking at a link does not use it up, because mail scanners look too.
pub async fn link_page(visit: Visit, Path(token): Path<String>) -> Reply {
    link_form(&visit, &token, Form::default()).await
}

async fn link_form(visit: &Visit, token: &str, form: Form) -> Reply {
    let (link, asks_existing) = visit.service.link(token).await?;
    let team = link.tenant_name.unwrap_or_default();
    let (title, submit) = match link.purpose {
        Purpose::SignUp => (format!("Set up {team}"), "Create account"),
        Purpose::Password => ("Choose a password".to_owned(), "Save password"),
        Purpose::Invitation => (format!("Join {team}"), "Join"),
    };
    let role = link.role.map(|role| format!(", with the role of {role}")).unwrap_or_default();
    let (label, autocomplete, help) = match asks_existing {
        true => ("Your password", "current-password", "You already have an account."),
        false => ("New password", "new-password", "At least 10 characters."),
    };
    door(&title, form, move || {
        view! {
            <p class="muted">{format!("For {}{role}.", link.email)}</p>
            <Post submit>
                <Field name="password" label kind="password" autocomplete help required=true />
            </Post>
        }
        .into_any()
    })
}

pub async fn follow_link(visit: Visit, Path(token): Path<String>, form: Form) -> Reply {
    match visit.service.follow_link(&token, form.text("password"), &visit.browser).await {
        Ok((admitted, tenant)) => {
            let next = tenant.map(|tenant| base_path(tenant, Mode::Test));
            visit.admit(admitted, &next.unwrap_or_default()).await
        }
        Err(error) => link_form(&visit, &token, form.refused(error)?).await,
    }
}

pub async fn organisation_page(visit: Visit) -> Reply {
    organisation_form(&visit, Form::default()).await
}

async fn organisation_form(visit: &Visit, form: Form) -> Reply {
    let has_team = !visit.person().await?.memberships.is_empty();
    let is_open = visit.service.sign_up_is_open();
    door(
        if has_team { "New organisation" } else { "You are in no organisation" },
        form,
        move || {
            let way = match is_open {
                true => view! {
                    <Post submit="Create organisation">
                        <Field name="organisation" label="Name" required=true
                            help="It has its own team, keys, providers and log." />
                    </Post>
                }
                .into_any(),
                false => {
                    view! { <p>"Only the operator creates organisations here."</p> }.into_any()
                }
            };
            let way_back = match has_team {
            true => aside("Changed your mind?", "/", "Go back"),
            false => view! { <form method="post" action="/sign-out"><button class="button">"Sign out"</button></form> }.into_any(),
        };
            (way, way_back).into_any()
        },
    )
}

pub async fn add_organisation(visit: Visit, form: Form) -> Reply {
    match visit.service.add_organisation(&visit.person().await?, form.text("organisation")).await {
        Ok(tenant) => Ok(redirect(&base_path(tenant, Mode::Test))),
        Err(error) => organisation_form(&visit, form.refused(error)?).await,
    }
}

pub async fn sign_out(visit: Visit) -> Reply {
    let person = visit.person().await?;
    visit.service.sign_out(&person, person.sign_in).await?;
    visit.session.flush().await?;
    Ok(redirect("/sign-in"))
}
