//! Turning two-factor authentication on and off.

use islands::CopyButton;
use leptos::prelude::*;
use qrcode::{QrCode, render::svg};
use service::people::TotpSetup;

use crate::{
    ui::*,
    web::{Form, Page, Reply, redirect},
};

const TITLE: &str = "Two-factor authentication";

pub async fn begin(page: Page) -> Reply {
    page.service.begin_totp(&page.person).await?;
    Ok(redirect(&page.place.link("/account/totp")))
}

pub async fn show(page: Page) -> Reply {
    form_page(&page, Form::default()).await
}

async fn form_page(page: &Page, form: Form) -> Reply {
    let setup = page.service.totp_setup(&page.person).await?;
    if setup.is_none() && !page.person.has_totp {
        return Ok(redirect(&page.place.link("/account")));
    }
    page.show(Section::Account, TITLE, form, || setup.map_or_else(turn_off_form, turn_on_form))
}

fn password_field() -> AnyView {
    view! { <Field name="password" label="Your password" kind="password" autocomplete="current-password" required=true /> }.into_any()
}

fn turn_on_form(TotpSetup { secret, url }: TotpSetup) -> AnyView {
    let picture =
        QrCode::new(url).map(|code| code.render::<svg::Color>().build()).unwrap_or_default();
    view! {
        <Heading title=TITLE lead="Scan this with an authenticator app, or type the secret into it." />
        <div class="stack narrow">
            <div class="qr" role="img" aria-label="A QR code of the secret" inner_html=picture></div>
            <div class="secret">{copyable(secret, "the secret")}</div>
            <Post submit="Turn on">
                <Field name="code" label="Code from the app" autocomplete="one-time-code" required=true />
                {password_field()}
            </Post>
        </div>
    }
    .into_any()
}

fn turn_off_form() -> AnyView {
    view! {
        <Heading title=TITLE lead="With it off, your password alone signs you in, and your recovery codes stop working." />
        <div class="narrow">
            <Post submit="Turn off"><input type="hidden" name="turn" value="off" />{password_field()}</Post>
        </div>
    }
    .into_any()
}

pub async fn submit(page: Page, form: Form) -> Reply {
    let (service, password) = (&page.service, form.text("password"));
    let error = if form.text("turn") == "off" {
        match service.turn_off_totp(&page.person, password).await {
            Ok(()) => return page.done("/account", "Two-factor authentication is off.").await,
            Err(error) => error,
        }
    } else {
        match service.turn_on_totp(&page.person, password, form.text("code")).await {
            Ok(codes) => return recovery_codes(&page, codes.join("\n")),
            Err(error) => error,
        }
    };
    form_page(&page, form.refused(error)?).await
}

fn recovery_codes(page: &Page, codes: String) -> Reply {
    page.show(Section::Account, "Recovery codes", Form::default(), || {
        view! {
            <Heading title="Keep these recovery codes" lead="Two-factor authentication is on. If you lose your phone, each of these signs you in once." />
            <div class="stack narrow">
                <Notice tone=Tone::Warn>"Copy them now. They cannot be shown again."</Notice>
                <pre>{codes.clone()}</pre>
                <div class="row">
                    <CopyButton text=codes.clone() what="the codes".to_owned() />
                    {go("/account", "Back to your account", "button slim")}
                </div>
            </div>
        }
        .into_any()
    })
}
