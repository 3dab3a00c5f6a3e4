//! Campaigns, and the audiences that they go to.

pub mod draft;
pub mod form;
mod progress;
mod rule_form;
pub mod segments;
pub mod topics;

use domain::{
    CampaignId, Permission,
    campaign::{Audience, CampaignStatus, Plan},
};
use leptos::prelude::*;
use service::{Error, campaigns::Campaign};

use crate::{
    ui::*,
    web::{Form, Page, Reply},
};

fn path_of(id: CampaignId) -> String {
    format!("/campaigns/{id}")
}

/// What the three lists have in common.
fn heading(open: &str, button: Option<AnyView>) -> AnyView {
    let tab = |(path, label): (&str, &str)| (path.to_owned(), label.to_owned(), path == open);
    view! {
        <Heading title="Campaigns" lead="One message to many people, behind everything that is urgent.">{button}</Heading>
        {tabs("Campaigns", [("/campaigns", "Campaigns"), ("/segments", "Segments"), ("/topics", "Topics")].map(tab))}
    }
    .into_any()
}

fn badge(status: CampaignStatus) -> AnyView {
    let tone = match status {
        CampaignStatus::Draft | CampaignStatus::Cancelled => Tone::Plain,
        CampaignStatus::Scheduled | CampaignStatus::Running => Tone::Busy,
        CampaignStatus::Paused => Tone::Warn,
        CampaignStatus::Finished => Tone::Good,
    };
    view! { <Badge tone text=words::capital(status.as_str()) /> }.into_any()
}

fn audience(audience: &Audience) -> AnyView {
    match audience {
        Audience::All(_) => text("Everyone"),
        Audience::Topic(key) => text(format!("The topic {key}")),
        Audience::Segment(key) => {
            linked(&format!("/segments/{}", segment(key)), format!("The segment {key}"))
        }
    }
}

fn details(id: CampaignId, plan: &Plan) -> AnyView {
    let template = plan
        .version
        .map_or(plan.template.clone(), |version| format!("{}, version {version}", plan.template));
    let channels = plan
        .channels
        .as_ref()
        .map(|all| all.iter().map(|&channel| words::channel(channel)).collect::<Vec<_>>());
    let timing = match (plan.send_at, plan.local_time) {
        (Some(at), _) => place().exactly(at),
        (_, Some(local)) => {
            format!("{}, in each person's zone", &local.to_string().replace('T', " ")[..16])
        }
        _ => "When it is started".to_owned(),
    };
    let list = facts([
        ("To", Some(audience(&plan.audience))),
        ("Template", Some(linked(&format!("/templates/{}", segment(&plan.template)), template))),
        ("Channels", channels.map(|names| text(names.join(", ")))),
        ("When", Some(text(timing))),
        ("Deadline", plan.expires_at.map(|at| text(place().exactly(at)))),
        ("Id", Some(copyable(id, "the campaign's id"))),
    ]);
    view! { <Card title="Details">{list}</Card> }.into_any()
}

fn cancel_button(id: CampaignId) -> AnyView {
    view! {
        <Confirm path=path_of(id) + "/cancel" label="Cancel campaign" question="Cancel this campaign?">
            <p>"Nobody who has not had it yet will get it. This cannot be undone."</p>
        </Confirm>
    }
    .into_any()
}

pub async fn list(page: Page) -> Reply {
    let found = page.service.campaigns(&page.caller, page.query.paging()).await?;
    page.show(Section::Campaigns, "Campaigns", Form::default(), || {
        let row = |campaign: Campaign| {
            [
                two_lines(linked(&path_of(campaign.id), &campaign.plan.name), &campaign.plan.template),
                badge(campaign.status),
                audience(&campaign.plan.audience),
                text(campaign.people.map(words::count).unwrap_or_default()),
                when(campaign.starts_at.unwrap_or(campaign.created_at)),
            ]
        };
        let columns = [("Campaign", "text"), ("Status", ""), ("To", "wide text"), ("People", "number"), ("When", "wide number")];
        let list = match found.data.is_empty() {
            true => view! { <Empty title="No campaign yet" advice="Choose a template and an audience. You see its reach, duration and cost before anything is sent." /> }.into_any(),
            false => table(columns, found.data.into_iter().map(row)),
        };
        let button = page.caller.may(Permission::Campaigns).then(|| go("/new-campaign", "New campaign", "button primary"));
        (heading("/campaigns", button), list, pager("/campaigns", &page.query, found.next)).into_any()
    })
}

pub async fn show(page: Page) -> Reply {
    show_with(&page, Form::default().with("json.to", &page.person.email)).await
}

async fn show_with(page: &Page, form: Form) -> Reply {
    let campaign = page.service.campaign(&page.caller, page.id()?).await?;
    match campaign.status {
        CampaignStatus::Draft => draft::show(page, &campaign, form).await,
        _ => progress::show(page, &campaign, form),
    }
}

async fn driven(page: &Page, result: Result<Campaign, Error>, news: &str) -> Reply {
    match result {
        Ok(campaign) => page.done(&path_of(campaign.id), news).await,
        Err(error) => show_with(page, Form::default().refused(error)?).await,
    }
}

pub async fn start(page: Page) -> Reply {
    driven(
        &page,
        page.service.start_campaign(&page.caller, page.id()?).await,
        "The campaign is started.",
    )
    .await
}

pub async fn pause(page: Page) -> Reply {
    driven(
        &page,
        page.service.pause_campaign(&page.caller, page.id()?).await,
        "The campaign is paused.",
    )
    .await
}

pub async fn resume(page: Page) -> Reply {
    driven(
        &page,
        page.service.resume_campaign(&page.caller, page.id()?).await,
        "The campaign goes on.",
    )
    .await
}

pub async fn cancel(page: Page) -> Reply {
    driven(
        &page,
        page.service.cancel_campaign(&page.caller, page.id()?).await,
        "The campaign is cancelled.",
    )
    .await
}
