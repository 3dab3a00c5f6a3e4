//! Provider accounts: listing, connecting, changing and testing them.

use domain::{Channel, Mode, Permission, outcome::Outcome};
use leptos::prelude::*;
use service::{
    Error,
    accounts::{KINDS, Kind, NewProvider, Provider, ProviderChange, Report},
    health::Health,
};

use super::{provider_form, provider_health};
use crate::{
    ui::*,
    web::{Form, Page, Reply},
};

fn kind_named(name: &str) -> Result<&'static Kind, Error> {
    Kind::named(name).ok_or(Error::NotFound("kind of provider"))
}

pub async fn list(page: Page) -> Reply {
    let (service, caller) = (&page.service, &page.caller);
    let (providers, healths) =
        (service.providers(caller).await?.data, service.healths(caller).await?);
    let budget = service.budget(caller).await?;
    page.show(Section::Providers, "Providers", Form::default(), || {
        let heading = view! { <Heading title="Providers" lead="The accounts that carry your messages. Several on one channel stand in for each other." /> };
        if page.place.mode == Mode::Test {
            let advice = "The sandbox captures every channel. Providers belong to live.";
            return (heading, only_in(Mode::Live, "/providers", "Test needs no provider", advice)).into_any();
        }
        let accounts = match providers.is_empty() {
            true => view! { <Empty title="No provider is connected" advice="Live messages wait until their channel has one, or until they expire." /> }.into_any(),
            false => account_table(providers, &healths),
        };
        (heading, budget.map(provider_health::budget_notice), accounts, caller.may(Permission::Providers).then(kinds)).into_any()
    })
}

fn account_table(mut providers: Vec<Provider>, healths: &[Health]) -> AnyView {
    providers.sort_by_key(|provider| (provider.channel, provider.route.order));
    let row = |provider: &Provider| {
        let health = healths.iter().find(|health| health.id == provider.id)?;
        let limits =
            [(provider.rate_limit.per_second, "/s"), (provider.rate_limit.per_day, "/day")];
        let limits: Vec<_> = limits
            .iter()
            .filter_map(|(limit, unit)| Some(format!("{}{unit}", words::count((*limit)?))))
            .collect();
        let kind = Kind::named(&provider.kind).map_or("", |kind| kind.label);
        Some([
            two_lines(linked(&format!("/providers/{}", provider.id), &provider.name), kind),
            text(words::channel(provider.channel)),
            provider_health::state_badge(health.state),
            text(if limits.is_empty() { "None".to_owned() } else { limits.join(", ") }),
            text(words::count(health.today.messages)),
            text(words::money(health.this_month.cost)),
        ])
    };
    let columns = [
        ("Account", "text"),
        ("Channel", ""),
        ("State", ""),
        ("Quota", "number wide"),
        ("Messages today", "number wide"),
        ("Cost this month", "number wide"),
    ];
    table(columns, providers.iter().filter_map(row))
}

fn kinds() -> AnyView {
    let tile = |kind: &Kind| {
        view! {
            <a class="card" href=link(&format!("/providers/new/{}", kind.name))>
                <strong>{kind.label}</strong>
                <p class="muted">{words::channel(kind.channel)}</p>
            </a>
        }
    };
    view! { <div class="stack"><h2>"Connect an account"</h2><div class="tiles">{KINDS.iter().map(tile).collect_view()}</div></div> }
        .into_any()
}

pub async fn new(page: Page) -> Reply {
    let kind = kind_named(&page.id::<String>()?)?;
    new_form(
        &page,
        kind,
        Form::default().with("name", kind.label).with("route.order", 0).with("route.weight", 1),
    )
}

fn new_form(page: &Page, kind: &'static Kind, form: Form) -> Reply {
    page.caller.allowed_to(Permission::Providers)?;
    let title = format!("Connect {}", kind.label);
    page.show(Section::Providers, &title, form, || {
        view! {
            <Heading title=title.clone() lead="Secrets are encrypted, and never shown again." />
            <div class="split"><Post submit="Connect">{provider_form::fields(kind, false)}</Post>{provider_health::set_up(kind, None)}</div>
        }
        .into_any()
    })
}

pub async fn add(page: Page, form: Form) -> Reply {
    let kind = kind_named(&page.id::<String>()?)?;
    let added = async {
        let ProviderChange { name, settings, rate_limit, price, prices, route, .. } =
            provider_form::read(kind, &form)?;
        let (name, settings) = (name.unwrap_or_default(), settings.unwrap_or_default());
        let new = NewProvider {
            name,
            kind: kind.name.to_owned(),
            settings,
            rate_limit,
            price,
            prices,
            route,
        };
        page.service.add_provider(&page.caller, new).await
    };
    match added.await {
        Ok(added) => {
            page.done(&format!("/providers/{}", added.id), "Connected. Send a test to be sure.")
                .await
        }
        Err(error) => new_form(&page, kind, form.refused(error)?),
    }
}

pub async fn edit(page: Page) -> Reply {
    let provider = page.service.provider(&page.caller, page.id()?).await?;
    let form = provider_form::filled_from(&provider);
    edit_form(&page, provider, form, None).await
}

async fn edit_form(page: &Page, provider: Provider, form: Form, report: Option<Report>) -> Reply {
    let (kind, may_change) = (kind_named(&provider.kind)?, page.caller.may(Permission::Providers));
    let health = page.service.health(&page.caller, provider.id).await?;
    let path = format!("/providers/{}", provider.id);
    page.show(Section::Providers, &provider.name, form, || {
        let state = if provider.enabled { "enabled" } else { "disabled" };
        let limit = if may_change { "" } else { " Only an owner or an admin can change it." };
        let (title, lead) = (provider.name.clone(), format!("{}, {state}.{limit}", kind.label));
        let switch = may_change.then(|| switch(&path, provider.enabled));
        let (action, fields) = (link(&path), provider_form::fields(kind, true));
        view! {
            <Heading title lead>{switch}</Heading>
            {provider_health::troubles(&health, || ().into_any())}
            <div class="split side-first">
                <Post action submit="Save changes" read_only=!may_change>{fields}</Post>
                <div class="stack">
                    {provider_health::usage(&health, provider.rate_limit)}
                    {provider_health::set_up(kind, provider.callback_url.clone())}
                    {may_change.then(|| test_card(&path, provider.channel, report))}
                </div>
            </div>
        }
        .into_any()
    })
}

fn switch(path: &str, enabled: bool) -> AnyView {
    if !enabled {
        return action(&format!("{path}/enable"), "Enable", "button");
    }
    view! {
        <Confirm path=format!("{path}/disable") label="Disable" question="Disable this account?">
            <p>"Its channel moves to the next enabled account. Without one, messages wait until they expire."</p>
        </Confirm>
    }
    .into_any()
}

fn test_card(path: &str, channel: Channel, report: Option<Report>) -> AnyView {
    let result = report.map(|report| {
        let (tone, verdict) = match report.outcome {
            Outcome::Accepted => (Tone::Good, "The provider accepted it."),
            Outcome::Unknown => (Tone::Warn, "The provider did not answer."),
            _ => (Tone::Bad, "It did not go."),
        };
        let words = report.detail.map(|words| view! { <p><code>{words}</code></p> });
        view! { <div role="status"><Notice tone><strong>{verdict}</strong>{words}</Notice></div> }
    });
    let label = match channel {
        Channel::Email => "Your email address",
        Channel::Sms => "Your phone number",
        Channel::Push | Channel::InApp => "The id of a recipient with your device",
    };
    let action = link(&format!("{path}/test"));
    view! {
        <Card title="Test this account">
            {result}
            <Post action submit="Send a test">
                <Field name="to" label required=true help="A real message, sent with the saved settings. It is not in the log." />
            </Post>
        </Card>
    }
    .into_any()
}

pub async fn save(page: Page, form: Form) -> Reply {
    let provider = page.service.provider(&page.caller, page.id()?).await?;
    let saved = async {
        let change = provider_form::read(kind_named(&provider.kind)?, &form)?;
        page.service.change_provider(&page.caller, provider.id, change).await
    };
    match saved.await {
        Ok(_) => page.done(&format!("/providers/{}", provider.id), "Saved.").await,
        Err(error) => edit_form(&page, provider, form.refused(error)?, None).await,
    }
}

pub async fn test(page: Page, typed: Form) -> Reply {
    let provider = page.service.provider(&page.caller, page.id()?).await?;
    let form = provider_form::filled_from(&provider).with("to", typed.text("to"));
    match page.service.test_provider(&page.caller, provider.id, typed.text("to")).await {
        Ok(report) => edit_form(&page, provider, form, Some(report)).await,
        Err(error) => edit_form(&page, provider, form.refused(error)?, None).await,
    }
}

pub async fn enable(page: Page) -> Reply {
    set_enabled(page, true, "Enabled.").await
}

pub async fn disable(page: Page) -> Reply {
    set_enabled(page, false, "Disabled.").await
}

async fn set_enabled(page: Page, enabled: bool, news: &str) -> Reply {
    let change = ProviderChange { enabled: Some(enabled), ..ProviderChange::default() };
    page.service.change_provider(&page.caller, page.id()?, change).await?;
    page.done("/providers", news).await
}
