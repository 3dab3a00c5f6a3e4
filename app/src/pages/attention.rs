//! One list of all that waits for a person: broken accounts, dead letters and unknowns.

use domain::{Permission, Status, alert::AlertKind};
use leptos::prelude::*;
use service::{
    Error, Paging,
    alerts::Alert,
    control::{BulkRetry, MOST_RETRIED},
    health::{Attention, Group},
};

use super::{
    log::status_badge,
    provider_health::{budget_notice, troubles},
};
use crate::{
    ui::*,
    web::{Form, Page, Reply},
};

const ALERTS_SHOWN: usize = 20;

pub async fn show(page: Page) -> Reply {
    let Attention { providers, budget, deliveries } = page.service.attention(&page.caller).await?;
    let alerts = page.service.alerts(&page.caller, Paging::first(ALERTS_SHOWN)).await?.data;
    let may_retry = page.caller.may(Permission::Send);
    page.show(Section::Attention, "Needs attention", Form::default(), || {
        let is_calm = providers.is_empty() && budget.is_none() && deliveries.is_empty() && alerts.iter().all(|alert| alert.cleared_at.is_some());
        let accounts = providers.iter().map(|health| {
            troubles(health, || (linked(&format!("/providers/{}", health.id), &health.name), ". ").into_any())
        });
        let accounts = accounts.collect_view();
        let columns = [("Cause", "text"), ("Status", "wide"), ("Latest", "wide number"), ("Deliveries", "number"), ("", "")];
        let groups = (!deliveries.is_empty()).then(|| table(columns, deliveries.into_iter().map(|group| row(group, may_retry))));
        view! {
            <Heading title="Needs attention" lead="Broken accounts, and the last week's deliveries that failed or have no known outcome." />
            {accounts} {budget.map(budget_notice)} {groups}
            {is_calm.then(|| view! { <Empty title="Nothing needs attention" advice="Whatever Tidings cannot settle by itself shows up here, by cause." /> })}
            {alert_list(alerts)}
        }
        .into_any()
    })
}

fn alert_list(mut alerts: Vec<Alert>) -> AnyView {
    if alerts.is_empty() {
        return ().into_any();
    }
    alerts.sort_by_key(|alert| alert.cleared_at.is_some());
    let row = |Alert { kind, provider, summary, raised_at, cleared_at, .. }| {
        let path = match (provider, kind) {
            (Some(account), _) => format!("/providers/{account}"),
            (_, AlertKind::OldestAge) => "/log?status=queued".to_owned(),
            (_, AlertKind::Unknowns) => "/log?status=unknown".to_owned(),
            _ => "/providers".to_owned(),
        };
        let (tone, text) =
            if cleared_at.is_some() { (Tone::Plain, "Cleared") } else { (Tone::Bad, "Open") };
        [
            two_lines(linked(&path, kind.title()), summary),
            view! { <Badge tone text /> }.into_any(),
            when(raised_at),
        ]
    };
    view! { <h2>"Alerts"</h2>{table([("Alert", "text"), ("State", ""), ("Raised", "number wide")], alerts.into_iter().map(row))} }.into_any()
}

fn row(group: Group, may_retry: bool) -> [AnyView; 5] {
    let Group { status, reason, channel, count, newest, last_at, detail } = group;
    let cause = format!("{}: {}", words::channel(channel), reason.explain());
    let filter = Form::default().with("status", status).with("channel", channel);
    let amount = words::count(count) + if count >= MOST_RETRIED { "+" } else { "" };
    let fields = filter.clone().with("reason", reason).with("up_to", newest).fields;
    let (label, risk) = match status {
        Status::Unknown => (
            "Send again",
            "The provider may already have them, so these people could get them twice.",
        ),
        _ => ("Retry", "Each gets three fresh attempts, and consent is checked again."),
    };
    let question = format!("{label}: {}?", words::counted(count, "delivery", "deliveries"));
    let retry = may_retry.then(|| {
        view! {
            <Confirm path="/attention/retry".to_owned() fields label question slim=true harmless=status != Status::Unknown>
                <p>{risk} " One that is past its deadline gets another hour."</p>
            </Confirm>
        }
    });
    [
        two_lines(linked(&format!("/deliveries/{newest}"), cause), detail.unwrap_or_default()),
        status_badge(status),
        when(last_at),
        linked(&filter.link("/log"), amount),
        actions(retry),
    ]
}

pub async fn retry(page: Page, form: Form) -> Reply {
    page.caller.allowed_to(Permission::Send)?;
    let status = form.chosen("status")?.ok_or(Error::NotFound("page"))?;
    let (reason, channel, up_to) =
        (form.chosen("reason")?, form.chosen("channel")?, form.chosen("up_to")?);
    let done =
        page.service.retry_many(&page.caller, BulkRetry { status, reason, channel, up_to }).await?;
    let news = match done.skipped {
        0 => format!("Queued {} again.", done.retried),
        skipped => {
            format!("Queued {} again. The content of {skipped} is no longer stored.", done.retried)
        }
    };
    page.done("/attention", news).await
}
