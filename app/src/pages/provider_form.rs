//! A provider account's form, made from the settings that its adapter declares.

use std::collections::BTreeMap;

use domain::{Channel, Invalid, Money, address::Region, quota::Quota, routing::Route};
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
    let form = Form::default()
        .with("name", &provider.name)
        .with_any(PER_SECOND, provider.rate_limit.per_second)
        .with_any(PER_DAY, provider.rate_limit.per_day)
        .with("price", provider.price)
        .with(
            "prices",
            String::from_iter(provider.prices.iter().map(|(to, price)| format!("{to} {price}\n"))),
        )
        .with("route.order", provider.route.order)
        .with("route.weight", provider.route.weight)
        .with_list("route.categories", &provider.route.categories)
        .with_list("route.countries", &provider.route.countries);
    provider.settings.0.iter().fold(form, |form, (name, value)| {
        form.with(&format!("settings.{name}"), words::plain(value))
    })
}

pub fn read(kind: &Kind, form: &Form) -> Result<ProviderChange, Invalid> {
    let mut settings = Settings::default();
    for setting in kind.settings {
        let typed = form.text(&field_name(setting)).trim();
        let value = match setting.input {
            // A secret is never shown, so an empty box means "as it is".
            input
                if input.is_secret()
                    && typed.is_empty()
                    && form.all("forget").all(|name| name != setting.name) =>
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
        prices: Some(read_prices(form.text("prices"))?),
        route: Some(Route {
            order: form.number("route.order")?.unwrap_or_default(),
            weight: form
                .number("route.weight")?
                .map_or(1, |weight| weight.try_into().unwrap_or(u32::MAX)),
            categories: form.list("route.categories")?,
            countries: form.list("route.countries")?,
        }),
        enabled: None,
    })
}

/// A country and a price on each line, as typed or as pasted from a sheet.
fn read_prices(text: &str) -> Result<BTreeMap<Region, Money>, Invalid> {
    let mut prices = BTreeMap::new();
    for (number, line) in (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty()) {
        let refuse = |why: &str| Invalid::new("prices", format!("Line {number}: {why}."));
        let parts = line.trim().split_once([' ', '\t', ',', ';', ':']);
        let (country, price) =
            parts.ok_or(refuse("expected a country and a price, such as GB 0.04"))?;
        let price = price.trim().trim_start_matches('$').parse().map_err(refuse)?;
        if prices.insert(country.parse().map_err(refuse)?, price).is_some() {
            return Err(refuse("this country has a price already"));
        }
    }
    Ok(prices)
}

pub fn fields(kind: &'static Kind, is_saved: bool) -> AnyView {
    let is_sms = kind.channel == Channel::Sms;
    let price =
        if is_sms { "Price of a segment, in dollars" } else { "Price of a message, in dollars" };
    view! {
        <Field name="name" label="Name" required=true help="What your team calls this account." />
        {kind.settings.iter().map(|setting| field(setting, is_saved)).collect_view()}
        <h3>"Quota and price"</h3>
        <div class="pair">
            <Field name=PER_SECOND label="Messages a second" help="Empty for no limit." />
            <Field name=PER_DAY label="Messages a day" help="Empty for no limit." />
        </div>
        <Field name="price" label=price help="Such as 0.0083. Costs, the budget and routing by price use it." />
        {is_sms.then(|| view! { <TextArea name="prices" label="Prices by country (optional)" is_code=true help="One on each line, such as GB 0.04." /> })}
        <h3>"Routing"</h3>
        <div class="pair">
            <Field name="route.order" label="Order" help="The lowest goes first; among equals, the oldest." />
            <Field name="route.weight" label="Weight" help="Its share, when the channel routes by weight." />
        </div>
        <Field name="route.categories" label="Only these categories (optional)" help="Their keys, with commas between. It then comes first for them." />
        {is_sms.then(|| view! { <Field name="route.countries" label="Only these countries (optional)" help="Such as US, CA. It then comes first for them." /> })}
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
        Input::Secret | Input::LongSecret => {
            let (help, forget) = match is_saved {
                true => ("Never shown again. Leave it empty to keep it.", !required),
                false => (help, false),
            };
            let ticks =
                vec![(setting.name, "Remove it".to_owned(), "The account then goes without.")];
            let control = match setting.input {
                Input::LongSecret => view! { <TextArea name label help is_code=true is_secret=true /> }.into_any(),
                _ => view! { <Field name label kind="password" autocomplete="new-password" help required=required && !is_saved /> }.into_any(),
            };
            (control, forget.then(|| view! { <Ticks name="forget" label="The stored one" kind="checkbox" ticks /> })).into_any()
        }
        _ => view! { <Field name label help required /> }.into_any(),
    }
}
