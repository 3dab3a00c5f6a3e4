//! Provider accounts: listing, connecting, changing and testing them.

use domain::{Channel, Mode, Permission, outcome::Outcome};
use leptos::prelude::*;
use service::{
    Error,
    accounts::{KINDS, Kind, NewProvider, Provider, ProviderChange, Report},
};

use super::provider_form;
use crate::{
    ui::*,
    web::{Form, Page, Reply, base_path},
};

fn kind_named(name: &str) -> Result<&'static Kind, Error> {
    Kind::named(name).ok_or(Error::NotFound("kind of provider"))
}

pub async fn list(page: Page) -> Reply {
    let providers = page.service.providers(&page.caller).await?.data;
    page.show(Section::Providers, "Providers", Form::default(), || {
        let heading = view! { <Heading title="Providers" lead="The accounts that carry your messages. A channel uses its oldest enabled one." /> };
        if page.place.mode == Mode::Test {
            let href = base_path(page.place.tenant, Mode::Live) + "/providers";
            return view! {
                {heading}
                <Empty title="Test needs no provider" advice="The sandbox captures every channel. Providers belong to live.">
                    <a class="button" href=href>"Switch to live"</a>
                </Empty>
            }
            .into_any();
        }
        let accounts = match providers.is_empty() {
            true => view! { <Empty title="No provider is connected" advice="Live messages wait until their channel has one, or until they expire." /> }.into_any(),
            false => account_table(&providers),
        };
        (heading, accounts, page.caller.may(Permission::Providers).then(kinds)).into_any()
    })
}

fn account_table(providers: &[Provider]) -> AnyView {
    let row = |provider: &Provider| {
        let first =
            providers.iter().find(|other| other.enabled && other.channel == provider.channel);
        let (tone, state) = match first {
            _ if !provider.enabled => (Tone::Plain, "Disabled"),
            Some(first) if first.id == provider.id => (Tone::Good, "In use"),
            _ => (Tone::Plain, "Spare"),
        };
        let limits =
            [(provider.rate_limit.per_second, "/s"), (provider.rate_limit.per_day, "/day")];
        let limits: Vec<_> = limits
            .iter()
            .filter_map(|(limit, unit)| Some(format!("{}{unit}", (*limit)?)))
            .collect();
        let kind = Kind::named(&provider.kind).map_or("", |kind| kind.label);
        [
            two_lines(linked(&format!("/providers/{}", provider.id), &provider.name), kind),
            text(words::channel(provider.channel)),
            view! { <Badge tone text=state /> }.into_any(),
            text(if limits.is_empty() { "None".to_owned() } else { limits.join(", ") }),
            text(words::money(provider.price)),
        ]
    };
    let columns = [
        ("Account", "text"),
        ("Channel", ""),
        ("State", ""),
        ("Quota", "number wide"),
        ("Price", "number wide"),
    ];
    table(columns, providers.iter().map(row))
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
    new_form(&page, kind, Form::default().with("name", kind.label))
}

fn new_form(page: &Page, kind: &'static Kind, form: Form) -> Reply {
    page.caller.allowed_to(Permission::Providers)?;
    let title = format!("Connect {}", kind.label);
    page.show(Section::Providers, &title, form, || {
        view! {
            <Heading title=title.clone() lead="Secrets are encrypted, and never shown again." />
            <div class="narrow"><Post submit="Connect">{provider_form::fields(kind, false)}</Post></div>
        }
        .into_any()
    })
}

pub async fn add(page: Page, form: Form) -> Reply {
    let kind = kind_named(&page.id::<String>()?)?;
    let added = async {
        let ProviderChange { name, settings, rate_limit, price, .. } =
            provider_form::read(kind, &form)?;
        let (name, settings) = (name.unwrap_or_default(), settings.unwrap_or_default());
        let new = NewProvider { name, kind: kind.name.to_owned(), settings, rate_limit, price };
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
    edit_form(&page, provider, form, None)
}

fn edit_form(page: &Page, provider: Provider, form: Form, report: Option<Report>) -> Reply {
    let (kind, may_change) = (kind_named(&provider.kind)?, page.caller.may(Permission::Providers));
    let path = format!("/providers/{}", provider.id);
    page.show(Section::Providers, &provider.name, form, || {
        let state = if provider.enabled { "enabled" } else { "disabled" };
        let (title, lead) = (provider.name.clone(), format!("{}, {state}.", kind.label));
        let fields = provider_form::fields(kind, true);
        if !may_change {
            return view! {
                <Heading title lead=format!("{lead} Only an owner or an admin can change it.") />
                <fieldset class="stack narrow" disabled>{fields}</fieldset>
            }
            .into_any();
        }
        let (switch, test) = (switch(&path, provider.enabled), test_card(&path, provider.channel, report));
        view! {
            <Heading title lead>{switch}</Heading>
            <div class="split"><Post action=link(&path) submit="Save changes">{fields}</Post>{test}</div>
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
    let label = if channel == Channel::Sms { "Your phone number" } else { "Your email address" };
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
        Err(error) => edit_form(&page, provider, form.refused(error)?, None),
    }
}

pub async fn test(page: Page, typed: Form) -> Reply {
    let provider = page.service.provider(&page.caller, page.id()?).await?;
    let form = provider_form::filled_from(&provider).with("to", typed.text("to"));
    match page.service.test_provider(&page.caller, provider.id, typed.text("to")).await {
        Ok(report) => edit_form(&page, provider, form, Some(report)),
        Err(error) => edit_form(&page, provider, form.refused(error)?, None),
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
