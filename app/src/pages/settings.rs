//! What an organisation sets for both its environments.

use axum::extract::Request;
use domain::{
    Channel, Invalid, Permission, address::Region, alert::AlertKind, caps::FrequencyCap,
    routing::Strategy,
};
use leptos::prelude::*;
use service::settings::{LARGEST_LOGO, Settings, SettingsChange};

use crate::{
    ui::*,
    web::{Form, Page, Reply, uploaded},
};

const ROUTED: [Channel; 3] = [Channel::Email, Channel::Sms, Channel::Push];

fn stored(page: &Page) -> Result<Form, service::Error> {
    let settings: Settings = page.service.settings(&page.caller)?.settings;
    let routed =
        |form: Form, (channel, strategy)| form.with(&format!("routing.{channel}"), strategy);
    let mut form = Form::default();
    let raised = AlertKind::ALL.iter().filter(|kind| !settings.muted_alerts.contains(kind));
    raised.for_each(|kind| form.tick("alerts", kind));
    Ok(settings
        .routing
        .into_iter()
        .fold(form, routed)
        .with_list("sms_countries", &settings.sms_countries.unwrap_or_default())
        .with_any("monthly_budget", settings.monthly_budget)
        .with("name", settings.name)
        .with("colour", settings.colour)
        .with_any("region", settings.region)
        .with("time_zone", settings.time_zone)
        .with_any("frequency_cap.count", settings.frequency_cap.map(|cap| cap.count))
        .with_any("frequency_cap.window", settings.frequency_cap.map(|cap| cap.window))
        .with_any("promotional_daily_cap", settings.promotional_daily_cap)
        .with_any("keep_content_days", settings.keep_content_days)
        .with_any("keep_history_days", settings.keep_history_days)
        .with("duplicate_window", settings.duplicate_window)
        .with("urgent_duplicate_window", settings.urgent_duplicate_window))
}

pub async fn show(page: Page) -> Reply {
    show_with(&page, stored(&page)?)
}

fn show_with(page: &Page, form: Form) -> Reply {
    let (current, read_only) =
        (page.service.settings(&page.caller)?, !page.caller.may(Permission::Settings));
    let regions = choices(
        Region::all().into_iter().map(|(region, code)| (region, format!("{region} (+{code})"))),
    );
    let zones = zones(form.text("time_zone"));
    page.show(Section::Settings, "Settings", form, || {
        let part = |title: &'static str, lead: &'static str| view! { <div class="stack tight"><h2>{title}</h2><p class="muted">{lead}</p></div> };
        let limits = facts([
            ("Rate", Some(text(format!("{} recipients a second", words::count(current.rate_limit))))),
            ("Waiting", Some(text(format!("{} deliveries", words::count(current.backlog_limit))))),
        ]);
        let remove = (current.logo_url.is_some() && !read_only).then(|| action("/settings/logo/remove", "Remove the logo", "button slim"));
        let logo = current.logo_url.map(|url| view! { <img class="logo" src=url alt="The logo" /> });
        let strategy = |channel| {
            let choices = choices([(Strategy::Order, "By order"), (Strategy::Weight, "By weight"), (Strategy::Price, "By lowest price")]);
            view! { <Select name=format!("routing.{channel}") label=words::channel(channel) choices /> }
        };
        let alerts = AlertKind::ALL.iter().map(|kind| (kind.as_str(), kind.title().to_owned(), "")).collect();
        let logo_action = link("/settings/logo");
        view! {
            <Heading title="Settings" lead="Test and live share these." />
            <div class="split">
                <Post action=link("/settings") submit="Save settings" read_only>
                    <div class="pair"><Field name="name" label="Name" required=true help="Recipients see it." /><Field name="colour" label="Colour" kind="color" /></div>
                    <div class="pair">
                        <Select name="region" label="Region" choices=regions blank="None" help="For phone numbers without a country code." />
                        <Select name="time_zone" label="Time zone" choices=zones help="For recipients who have none." />
                    </div>
                    {part("Caps", "The most that one person gets. Priority 1 does not count. Empty is no cap.")}
                    <div class="pair">
                        <Field name="frequency_cap.count" label="Notifications" />
                        <Field name="frequency_cap.window" label="Within" help="Such as 1h or 7d." />
                    </div>
                    <Field name="promotional_daily_cap" label="Promotional notifications a day" />
                    {part("Spending", "Limits on what live messages can cost.")}
                    <div class="pair">
                        <Field name="monthly_budget" label="Monthly budget, in dollars" help="Warns at 80%. Beyond it, only priority 1 goes. Empty is no budget." />
                        <Field name="sms_countries" label="Countries that SMS may go to" help="Such as US, CA, GB. It guards against toll fraud. Empty is all." />
                    </div>
                    {part("Routing", "How a channel with several accounts chooses among them.")}
                    <div class="pair">{ROUTED.map(strategy)}</div>
                    {part("Alerts", "Owners and admins are mailed when one is raised in live, and when it clears.")}
                    <Ticks name="alerts" label="Raise an alert when" kind="checkbox" ticks=alerts />
                    {part("Retention", "What is older is deleted for good, within minutes. Consent, suppressions and costs stay. Empty keeps it.")}
                    <div class="pair">
                        <Field name="keep_content_days" label="Days to keep content and data" />
                        <Field name="keep_history_days" label="Days to keep the log" />
                    </div>
                    {part("Duplicates", "For this long, an identical request without a key is not sent again.")}
                    <div class="pair">
                        <Field name="duplicate_window" label="At priorities 2 and 3" required=true />
                        <Field name="urgent_duplicate_window" label="At priority 1" required=true />
                    </div>
                </Post>
                <div class="stack">
                    <Card title="Logo">
                        {logo}{remove}
                        <Post action=logo_action submit="Upload logo" with_file=true read_only>
                            <Field name="logo" label="PNG, JPEG or GIF" kind="file" required=true help="Up to 256 KB." />
                        </Post>
                    </Card>
                    <Card title="Limits">{limits}<p class="muted">"The operator sets these, for each environment."</p></Card>
                </div>
            </div>
        }
        .into_any()
    })
}

fn read(form: &Form) -> Result<SettingsChange, Invalid> {
    let frequency_cap =
        match (form.number("frequency_cap.count")?, form.read("frequency_cap.window")?) {
            (Some(count), Some(window)) => Some(FrequencyCap { count, window }),
            (Some(_), None) => {
                return Err(Invalid::new(
                    "frequency_cap.window",
                    "Give a window, such as 1h or 7d.",
                ));
            }
            (None, _) => None,
        };
    let mut routing = std::collections::BTreeMap::new();
    for channel in ROUTED {
        routing.extend(
            form.chosen::<Strategy>(&format!("routing.{channel}"))?.map(|chosen| (channel, chosen)),
        );
    }
    Ok(SettingsChange {
        routing,
        inbox_origins: None,
        keep_content_days: Some(form.number("keep_content_days")?),
        keep_history_days: Some(form.number("keep_history_days")?),
        muted_alerts: Some(
            AlertKind::ALL
                .iter()
                .copied()
                .filter(|kind| !form.has("alerts", kind.as_str()))
                .collect(),
        ),
        sms_countries: Some(
            Some(form.list("sms_countries")?).filter(|countries| !countries.is_empty()),
        ),
        monthly_budget: Some(form.read("monthly_budget")?),
        name: Some(form.text("name").trim().to_owned()),
        colour: form.read("colour")?,
        region: Some(form.read("region")?),
        time_zone: form.filled("time_zone").map(str::to_owned),
        frequency_cap: Some(frequency_cap),
        promotional_daily_cap: Some(form.number("promotional_daily_cap")?),
        duplicate_window: form.read("duplicate_window")?,
        urgent_duplicate_window: form.read("urgent_duplicate_window")?,
    })
}

pub async fn save(page: Page, form: Form) -> Reply {
    match async { page.service.change_settings(&page.caller, read(&form)?).await }.await {
        Ok(_) => page.done("/settings", "The settings are saved.").await,
        Err(error) => show_with(&page, form.refused(error)?),
    }
}

pub async fn set_logo(page: Page, request: Request) -> Reply {
    page.caller.allowed_to(Permission::Settings)?;
    let too_large = || Invalid::new("logo", "Use an image of up to 256 KB.");
    let saved = async {
        let file = uploaded(request, "logo", LARGEST_LOGO as u64, too_large()).await?;
        page.service
            .set_logo(&page.caller, Some(&file.bytes().await.map_err(|_| too_large())?))
            .await
    };
    match saved.await {
        Ok(_) => page.done("/settings", "The logo is saved.").await,
        Err(error) => show_with(&page, stored(&page)?.refused(error)?),
    }
}

pub async fn remove_logo(page: Page) -> Reply {
    page.service.set_logo(&page.caller, None).await?;
    page.done("/settings", "The logo is removed.").await
}
