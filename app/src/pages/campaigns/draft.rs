//! A campaign before it starts: its forecast, and a test send.

use domain::{Invalid, Mode, Permission, Time, input};
use leptos::prelude::*;
use service::{
    Error,
    campaigns::{Campaign, CampaignForecast, ChannelForecast},
};

use super::{badge, cancel_button, details, path_of, show_with};
use crate::{
    pages::send::{not_a_recipient, request_from},
    ui::{chart::share, *},
    web::{Form, Page, Reply},
};

pub async fn show(page: &Page, campaign: &Campaign, form: Form) -> Reply {
    let (id, name, may_drive) =
        (campaign.id, &campaign.plan.name, page.caller.may(Permission::Campaigns));
    let forecast = match page.service.forecast(&page.caller, id).await {
        Err(error @ (Error::Invalid(_) | Error::OverLimit { .. } | Error::Conflict(_))) => {
            Err(error.to_string())
        }
        forecast => Ok(forecast?),
    };
    page.show(Section::Campaigns, name, form, || {
        let start = forecast.as_ref().ok().map(|forecast| {
            let to = if page.place.mode == Mode::Live { "real people" } else { "people, in the sandbox" };
            let words = format!("It goes to about {} {to}, and costs about {}. You can pause it.", words::count(forecast.reachable), words::rough_money(forecast.cost));
            let is_later = forecast.starts_at > Time::now();
            let (label, question) = if is_later { ("Schedule", "Schedule this campaign?") } else { ("Start", "Start this campaign?") };
            view! { <Confirm path=path_of(id) + "/start" label question harmless=true><p>{words}</p></Confirm> }
        });
        let buttons = may_drive.then(|| (cancel_button(id), go(&(path_of(id) + "/edit"), "Edit", "button"), start));
        let (figures, channels) = match &forecast {
            Ok(forecast) => (headline(forecast), forecast.channels.iter().map(|each| channel(each, forecast.people)).collect()),
            Err(why) => {
                let why = why.clone();
                (view! { <Notice tone=Tone::Bad><strong>"There is no forecast. "</strong>{why}</Notice> }.into_any(), Vec::new())
            }
        };
        let test = link(&(path_of(id) + "/test"));
        let test = may_drive.then(|| view! {
            <Card title="Send a test">
                <Post action=test submit="Send test">
                    <Field name="json.to" label="To" required=true help="An address, or a recipient's id to see it as they would." />
                </Post>
            </Card>
        });
        view! {
            {status_heading(name.clone(), badge(campaign.status), buttons)}
            {figures}
            <div class="split"><div class="stack">{channels}</div><div class="stack">{details(id, &campaign.plan)}{test}</div></div>
        }
        .into_any()
    })
}

fn headline(forecast: &CampaignForecast) -> AnyView {
    let warning = |warning: &service::intake::Warning| {
        let detail = warning.detail.clone();
        view! { <Notice tone=Tone::Warn>{detail}</Notice> }
    };
    let tiles = [
        tile(
            "Would reach",
            words::count(forecast.reachable),
            format!("of {} in the audience", words::count(forecast.people)),
        ),
        tile(
            "Would take",
            words::millis(forecast.duration.0.as_millis() as f64),
            "At least, at today's quotas".to_owned(),
        ),
        tile(
            "Would cost",
            words::rough_money(forecast.cost),
            "At your providers' listed prices".to_owned(),
        ),
    ];
    view! { {forecast.warnings.iter().map(warning).collect_view()}<div class="tiles">{tiles}</div> }
        .into_any()
}

fn channel(forecast: &ChannelForecast, people: i64) -> AnyView {
    let mut bars = vec![share(text("Would go"), "s-good", forecast.would_go, people)];
    bars.extend(
        (forecast.would_expire > 0)
            .then(|| share(text("Would expire first"), "s-warn", forecast.would_expire, people)),
    );
    let suppressed = forecast.suppressed_by.iter();
    bars.extend(suppressed.map(|(reason, &count)| {
        share(text(words::capital(reason.explain())), "s-plain", count, people)
    }));
    let waiting = (forecast.would_wait > 0).then(|| {
        format!(
            " {} would first wait for their quiet hours to end.",
            words::count(forecast.would_wait)
        )
    });
    let note = forecast.ends_at.map(|end| {
        let note = format!(
            "Through by {}, for {}.",
            place().exactly(end),
            words::rough_money(forecast.cost)
        );
        view! { <p class="muted">{note}{waiting}</p> }
    });
    view! { <Card title=words::channel(forecast.channel)><ul class="bars">{bars}</ul>{note}</Card> }
        .into_any()
}

pub async fn test(page: Page, form: Form) -> Reply {
    page.caller.allowed_to(Permission::Campaigns)?;
    let (id, request) = (page.id()?, request_from(&page, &form.fields).await?.to_string());
    match async {
        page.service.test_campaign(&page.caller, id, input::parse(request.as_bytes())?).await
    }
    .await
    {
        Ok(accepted) => {
            page.done(&format!("/log?search={}", accepted.id), "The test is accepted.").await
        }
        Err(Error::Invalid(Invalid { code: "unknown_recipient", .. })) => {
            show_with(&page, form.refused(not_a_recipient())?).await
        }
        Err(error) => show_with(&page, form.refused(error)?).await,
    }
}
