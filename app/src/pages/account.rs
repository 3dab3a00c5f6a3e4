//! A person's own password, second factor and signed-in devices.

use leptos::prelude::*;
use service::people::{SignIn, SignedIn};

use crate::{
    ui::*,
    web::{Form, Page, Reply},
};

pub async fn show(page: Page) -> Reply {
    account(&page, Form::default()).await
}

async fn account(page: &Page, form: Form) -> Reply {
    let (devices, person) = (page.service.sign_ins(&page.person).await?, &page.person);
    page.show(Section::Account, "Your account", form, || {
        let columns = [("Device", "text"), ("Signed in", "wide"), ("Last seen", ""), ("", "")];
        view! {
            <Heading title="Your account" lead=person.email.clone() />
            <div class="split">
                <Card title="Password">
                    <Post submit="Change password">
                        <Field name="current_password" label="Current password" kind="password" autocomplete="current-password" required=true />
                        <Field name="new_password" label="New password" kind="password" autocomplete="new-password" required=true
                            help="At least 10 characters. Every other device is signed out." />
                    </Post>
                </Card>
                {totp_card(person)}
            </div>
            <div class="stack">
                <h2>"Signed-in devices"</h2>
                {table(columns, devices.into_iter().map(|device| device_row(device, person)))}
            </div>
        }
        .into_any()
    })
}

fn totp_card(person: &SignedIn) -> AnyView {
    let (state, button) = match person.has_totp {
        true => (
            format!("On, with {} recovery codes left.", person.recovery_codes),
            go("/account/totp", "Turn off", "button"),
        ),
        false => (
            "Off. With it on, signing in also takes a code from an app on your phone.".to_owned(),
            action("/account/totp/begin", "Set up", "button"),
        ),
    };
    view! { <Card title="Two-factor authentication"><p class="muted">{state}</p><div>{button}</div></Card> }.into_any()
}

fn device_row(device: SignIn, person: &SignedIn) -> [AnyView; 4] {
    let end = match device.id == person.sign_in {
        true => view! { <Badge tone=Tone::Good text="This one" /> }.into_any(),
        false => {
            action(&format!("/account/devices/{}/sign-out", device.id), "Sign out", "button slim")
        }
    };
    let name = two_lines(text(describe(&device.user_agent)), device.address);
    [name, when(device.created_at), when(device.last_seen_at), actions(end)]
}

/// Browsers name their ancestors too, so the most particular come first.
fn describe(user_agent: &str) -> String {
    let first = |names: &[(&str, &'static str)]| {
        names.iter().find(|(token, _)| user_agent.contains(token)).map(|(_, name)| *name)
    };
    let browser = first(&[
        ("Edg/", "Edge"),
        ("Firefox/", "Firefox"),
        ("Chrome/", "Chrome"),
        ("Safari/", "Safari"),
    ]);
    let system = first(&[
        ("iPhone", "iPhone"),
        ("iPad", "iPad"),
        ("Android", "Android"),
        ("Windows", "Windows"),
        ("Mac OS", "macOS"),
        ("Linux", "Linux"),
    ]);
    format!("{} on {}", browser.unwrap_or("A browser"), system.unwrap_or("an unknown system"))
}

pub async fn change_password(page: Page, form: Form) -> Reply {
    let (current, new) = (form.text("current_password"), form.text("new_password"));
    match page.service.change_password(&page.person, current, new, &page.browser).await {
        Ok(admitted) => {
            page.say("Your password is changed, and your other devices are signed out.").await?;
            page.admit(admitted, &page.place.link("/account")).await
        }
        Err(error) => account(&page, form.refused(error)?).await,
    }
}

pub async fn sign_out_device(page: Page) -> Reply {
    page.service.sign_out(&page.person, page.id()?).await?;
    page.done("/account", "That device is signed out.").await
}
