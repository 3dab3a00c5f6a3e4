//! A provider account's form, made from the settings that its adapter declares.

use domain::{Invalid, quota::Quota};
use leptos::prelude::*;
use serde_json::Value;
use service::accounts::{Input, Kind, Provider, ProviderChange, Setting, Settings};

use crate::{ui::*, web::Form};

const PER_SECOND: &str = "rate_limit.per_second";
const PER_DAY: &str = "rate_limit.per_day";

fn field_name(setting: &Setting) -> String {
    format!("settings.{}", setting.name)
}

pub fn filled_from(provider: &Provider) -> Form {
    let number = |limit: Option<i32>| limit.map(|limit| limit.to_string()).unwrap_or_default();
    let form = Form::default()
        .with("name", &provider.name)
        .with(PER_SECOND, number(provider.rate_limit.per_second))
        .with(PER_DAY, number(provider.rate_limit.per_day))
        .with("price", provider.price);
    provider.settings.0.iter().fold(form, |form, (name, value)| {
        form.with(
            &format!("settings.{name}"),
            value.as_str().map_or(value.to_string(), str::to_owned),
        )
    })
}

pub fn read(kind: &Kind, form: &Form) -> Result<ProviderChange, Invalid> {
    let mut settings = Settings::default();
    for setting in kind.settings {
        let typed = form.text(&field_name(setting)).trim();
        let value = match setting.input {
            // A secret is never shown, so an empty box means "as it is".
            Input::Secret
                if typed.is_empty() && form.all("forget").all(|name| name != setting.name) =>
            {
                continue;
            }
            Input::Number { .. } => typed.parse::<u64>().map_or(typed.into(), Value::from),
            _ => typed.into(),
        };
        settings.0.insert(setting.name.to_owned(), value);
    }
    let limit = |name| {
        form.chosen(name).map_err(|_| Invalid::new(name, "Use a whole number, or leave it empty."))
    };
    Ok(ProviderChange {
        name: Some(form.text("name").trim().to_owned()),
        settings: Some(settings),
        rate_limit: Some(Quota { per_second: limit(PER_SECOND)?, per_day: limit(PER_DAY)? }),
        price: Some(form.read("price")?.unwrap_or_default()),
        enabled: None,
    })
}

pub fn fields(kind: &'static Kind, is_saved: bool) -> AnyView {
    view! {
        <Field name="name" label="Name" required=true help="What your team calls this account." />
        {kind.settings.iter().map(|setting| field(setting, is_saved)).collect_view()}
        <h3>"Quota and price"</h3>
        <div class="pair">
            <Field name=PER_SECOND label="Messages a second" help="Empty for no limit." />
            <Field name=PER_DAY label="Messages a day" help="Empty for no limit." />
        </div>
        <Field name="price" label="Price of a message, in dollars" help="Such as 0.0083. It is only used to show costs." />
    }
    .into_any()
}

fn field(setting: &'static Setting, is_saved: bool) -> AnyView {
    let (name, Setting { help, required, .. }) = (field_name(setting), *setting);
    let label =
        if required { setting.label.to_owned() } else { format!("{} (optional)", setting.label) };
    match setting.input {
        Input::Choice(values) => {
            let choices = choices(values.iter().map(|value| (value, value)));
            view! { <Select name label=setting.label choices help /> }.into_any()
        }
        Input::Secret if is_saved => {
            let forget =
                vec![(setting.name, "Remove it".to_owned(), "The account then goes without.")];
            view! {
                <Field name label kind="password" autocomplete="new-password" help="Never shown again. Leave it empty to keep it." />
                {(!required).then(|| view! { <Ticks name="forget" label="The stored one" kind="checkbox" ticks=forget /> })}
            }
            .into_any()
        }
        Input::Secret => {
            view! { <Field name label kind="password" autocomplete="new-password" help required /> }
                .into_any()
        }
        _ => view! { <Field name label help required /> }.into_any(),
    }
}
