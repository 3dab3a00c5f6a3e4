//! A campaign that has been started: how far it is, and what has become of its deliveries.

use domain::{
    Permission, Status, Time,
    campaign::{CampaignStatus, Pause},
};
use leptos::prelude::*;
use service::campaigns::Campaign;

use super::{badge, cancel_button, details, path_of};
use crate::{
    ui::{chart::share, *},
    web::{Form, Page, Reply},
};

fn answer(campaign: &Campaign) -> AnyView {
    let at = |time: Option<Time>| time.map(|time| place().exactly(time)).unwrap_or_default();
    let (tone, sentence) = match (campaign.status, campaign.paused_for) {
        (_, Some(Pause::Request)) => {
            (Tone::Warn, "Paused. Nothing more goes until it is resumed.".to_owned())
        }
        (_, Some(cause)) => (Tone::Bad, format!("It paused itself, because {}.", cause.explain())),
        (CampaignStatus::Scheduled, _) => (
            Tone::Busy,
            format!("It starts at {}. Its audience is fixed then.", at(campaign.starts_at)),
        ),
        (CampaignStatus::Finished, _) => {
            (Tone::Good, format!("Finished at {}. Nothing of it waits.", at(campaign.ends_at)))
        }
        (CampaignStatus::Cancelled, _) => {
            (Tone::Plain, "Cancelled. Nothing more of it goes.".to_owned())
        }
        _ => match campaign.ends_at.map(|end| end.since(Time::now()).as_secs().max(1)) {
            Some(seconds) => (
                Tone::Busy,
                format!("Sending. About {} left.", words::millis(seconds as f64 * 1000.0)),
            ),
            None => (Tone::Busy, "Gathering its audience.".to_owned()),
        },
    };
    view! { <Notice tone><strong>{sentence}</strong></Notice> }.into_any()
}

fn outcomes(campaign: &Campaign) -> AnyView {
    let (made, log) =
        (campaign.counts.values().sum::<i64>(), Form::default().with("campaign", campaign.id));
    let (all, log) =
        (made + campaign.remaining, |name, value: &str| log.clone().with(name, value).link("/log"));
    if all == 0 {
        return view! { <p class="muted">"It has no deliveries."</p> }.into_any();
    }
    let settled = made - campaign.counts[&Status::Queued];
    let statuses =
        campaign.counts.iter().filter(|(_, count)| **count > 0).map(|(&status, &count)| {
            let (name, tone) = words::status(status);
            share(linked(&log("status", status.as_str()), name), tone.series(), count, all)
        });
    let name = if campaign.status == CampaignStatus::Cancelled {
        "Never queued"
    } else {
        "Not queued yet"
    };
    let remaining =
        (campaign.remaining > 0).then(|| share(text(name), "s-plain", campaign.remaining, all));
    let statuses: Vec<_> = statuses.chain(remaining).collect();
    let reasons = campaign.suppressed_by.iter().map(|(reason, &count)| {
        share(
            linked(&log("reason", reason.as_str()), words::capital(reason.explain())),
            "s-plain",
            count,
            all,
        )
    });
    let seen = [
        ("read", "Opened, read or clicked", "s-busy", campaign.read),
        ("complained", "Reported as spam", "s-bad", campaign.complained),
    ];
    let seen = seen.into_iter().filter(|row| row.3 > 0).map(|(key, name, colour, count)| {
        share(linked(&log("reached", key), name), colour, count, all)
    });
    let part = |title: &'static str, bars: Vec<AnyView>| {
        (!bars.is_empty()).then(|| view! { <h3>{title}</h3><ul class="bars">{bars}</ul> })
    };
    let (reasons, seen) =
        (part("Suppressed, by reason", reasons.collect()), part("Afterwards", seen.collect()));
    let progress = meter(
        format!("{} of {} deliveries are through", words::count(settled), words::count(all)),
        settled,
        all,
    );
    let cost = facts([
        ("People", campaign.people.map(|people| text(words::count(people)))),
        ("Cost", Some(text(words::rough_money(campaign.cost)))),
    ]);
    view! { <Card title="Progress">{progress}<ul class="bars">{statuses}</ul>{reasons}{seen}{cost}</Card> }.into_any()
}

pub fn show(page: &Page, campaign: &Campaign, form: Form) -> Reply {
    let Campaign { id, status, .. } = *campaign;
    page.show(Section::Campaigns, &campaign.plan.name, form, || {
        let drive = match status {
            CampaignStatus::Scheduled | CampaignStatus::Running => Some(action(&(path_of(id) + "/pause"), "Pause", "button")),
            CampaignStatus::Paused => Some(action(&(path_of(id) + "/resume"), "Resume", "button primary")),
            _ => None,
        };
        let buttons = drive.filter(|_| page.caller.may(Permission::Campaigns)).map(|drive| (cancel_button(id), drive));
        let state = format!("{status} {:?} {:?} {} {} {:?}", campaign.counts, campaign.people, campaign.read, campaign.complained, campaign.ends_at);
        let (name, answer, outcomes) = (campaign.plan.name.clone(), answer(campaign), outcomes(campaign));
        view! {
            // Apart, so that a dialog stays open while the figures change.
            <LiveRegion id="controls" state=status.to_string()>{status_heading(name, badge(status), buttons)}</LiveRegion>
            <LiveRegion id="answer" state=state.clone()>{answer}</LiveRegion>
            <div class="split"><LiveRegion id="progress" state>{outcomes}</LiveRegion>{details(id, &campaign.plan)}</div>
            <islands::Live />
        }
        .into_any()
    })
}
