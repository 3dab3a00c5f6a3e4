//! Campaigns: drafting and driving them. Once one is due, a worker gathers its audience and makes its
//! deliveries at the pace that they leave ([`expand`]), and another duty ends or pauses it ([`watch`]).

mod expand;
mod forecast;
mod progress;
mod watch;

use domain::{
    CampaignId, Invalid, Permission, Priority, RequestId, Time,
    campaign::{Audience, CampaignStatus, PRIORITY, Pause, Pinned, Plan},
    new_id,
    segment::{Operator, Rule},
    send::{Addressee, SendRequest, To},
};
use ledger::{Db, Scope, campaigns};
use serde::Deserialize;
use utoipa::ToSchema;

use self::progress::Totals;
pub use self::{
    forecast::{CampaignForecast, ChannelForecast},
    progress::Campaign,
};
use crate::{
    Caller, Error, Page, Paging, Result, Service,
    intake::{Accepted, Draft, Warning},
};

const MOST_UNDER_WAY: i64 = 100;
const MOST_TESTERS: usize = 10;

#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct TestSend {
    /// As in a send: up to 10.
    pub to: To,
}

fn request(plan: &Plan, to: To) -> SendRequest {
    SendRequest {
        template: Some(plan.template.clone()),
        version: plan.version,
        data: Some(plan.data()),
        channels: plan.channels.clone(),
        ..SendRequest::to(to)
    }
}

fn too_late(campaign: &campaigns::Campaign, to_be: &str) -> Error {
    let detail = format!("A campaign whose status is {} cannot be {to_be}.", campaign.status);
    Error::conflict("wrong_status", detail)
}

impl Service {
    /// Checks it as a send of its own would be checked.
    async fn pin(&self, caller: &Caller, plan: &Plan) -> Result<(Pinned, Vec<Warning>)> {
        plan.validate()?;
        let (scope, now) = (caller.setup.scope, Time::now());
        let request = SendRequest {
            priority: Some(PRIORITY),
            send_at: Some(plan.starts_at(now)),
            expires_at: plan.expires_at,
            ..request(plan, To::One(Addressee::Id(String::new())))
        };
        let (Draft { notification, channels, weight, .. }, warnings) =
            self.draft_of(caller, request).await?;
        if notification.cascade.is_some() {
            return Err(Invalid::new(
                "channels",
                "Its template has a route, which a campaign does not follow. Name the channels.",
            )
            .into());
        }
        if notification.sensitive {
            return Err(Invalid::new(
                "template",
                "Its category is sensitive, and a campaign's data is kept and shown.",
            )
            .into());
        }
        let ((template, version), category) =
            (notification.template.expect("it names one"), notification.category);
        let lifetime = self
            .setup(scope.environment)
            .await?
            .category_by_id(category)
            .and_then(|it| it.expires_in);
        let (template, category, weight) = (template.0, category.0, weight as i32);
        let rule = self.rule_for(scope, &plan.audience).await?;
        Ok((Pinned { template, version, category, channels, rule, weight, lifetime }, warnings))
    }

    async fn rule_for(&self, scope: Scope, audience: &Audience) -> Result<Rule> {
        let db = &mut *self.db.connection().await?;
        let unknown = |what, code| {
            Invalid::new(format!("audience.{what}"), format!("No {what} has this key.")).coded(code)
        };
        Ok(match audience {
            Audience::All(_) => Rule::everyone(),
            Audience::Topic(key) => {
                let found = ledger::topics::public_and(db, scope, &[key]).await?;
                found
                    .iter()
                    .find(|topic| topic.key == *key)
                    .ok_or(unknown("topic", "unknown_topic"))?;
                Rule::condition("topic", Operator::Is, key)
            }
            Audience::Segment(key) => {
                ledger::segments::find(db, scope, key)
                    .await?
                    .ok_or(unknown("segment", "unknown_segment"))?
                    .rule
            }
        })
    }

    async fn stored_campaign(&self, scope: Scope, id: CampaignId) -> Result<campaigns::Campaign> {
        campaigns::find(&mut *self.db.connection().await?, scope, id)
            .await?
            .ok_or(Error::NotFound("campaign"))
    }

    pub async fn campaign(&self, caller: &Caller, id: CampaignId) -> Result<Campaign> {
        let scope = caller.allowed_to_see(Permission::Campaigns)?;
        let db = &mut *self.db.begin_snapshot().await?;
        let found = campaigns::find(db, scope, id).await?;
        progress::read(db, &caller.setup, Vec::from_iter(found))
            .await?
            .pop()
            .ok_or(Error::NotFound("campaign"))
    }

    pub async fn campaigns(
        &self,
        caller: &Caller,
        paging: Paging<CampaignId>,
    ) -> Result<Page<Campaign>> {
        let scope = caller.allowed_to_see(Permission::Campaigns)?;
        let db = &mut *self.db.begin_snapshot().await?;
        let Page { data, next } = campaigns::list(db, scope, paging).await?;
        Ok(Page { data: progress::read(db, &caller.setup, data).await?, next })
    }

    pub async fn add_campaign(&self, caller: &Caller, plan: Plan) -> Result<Campaign> {
        let scope = caller.allowed_to(Permission::Campaigns)?;
        self.pin(caller, &plan).await?;
        let (paused_for, pinned, topics, started_at, starts_at, people, checkpoint, ended_at) =
            Default::default();
        let draft = campaigns::Campaign {
            id: new_id(),
            environment: scope.environment,
            status: CampaignStatus::Draft,
            created_at: Time::now(),
            plan,
            paused_for,
            pinned,
            topics,
            started_at,
            starts_at,
            people,
            checkpoint,
            ended_at,
        };
        campaigns::save(&mut *self.db.connection().await?, &draft).await?;
        self.campaign(caller, draft.id).await
    }

    /// `change` runs under the campaign's lock, and says whether it changed anything.
    async fn drive(
        &self,
        caller: &Caller,
        (id, verb): (CampaignId, &str),
        change: impl FnOnce(&mut campaigns::Campaign, &Totals) -> Result<bool>,
    ) -> Result<Campaign> {
        let (scope, mut tx) = (caller.allowed_to(Permission::Campaigns)?, self.db.begin().await?);
        let mut campaign =
            campaigns::lock(&mut tx, scope, id).await?.ok_or(Error::NotFound("campaign"))?;
        let was_paused = campaign.status == CampaignStatus::Paused;
        if change(&mut campaign, &Totals::of(&mut tx, id).await?)? {
            campaigns::save(&mut tx, &campaign).await?;
            caller.audit(&mut tx, &format!("{verb} the campaign “{}”", campaign.plan.name)).await?;
            if was_paused {
                self.commit_change(tx, scope.tenant).await?;
            } else {
                Db::commit(tx).await?;
            }
        } else {
            drop(tx);
        }
        self.campaign(caller, id).await
    }

    /// Replaces a draft.
    pub async fn edit_campaign(
        &self,
        caller: &Caller,
        id: CampaignId,
        plan: Plan,
    ) -> Result<Campaign> {
        self.stored_campaign(caller.allowed_to(Permission::Campaigns)?, id).await?;
        self.pin(caller, &plan).await?;
        self.drive(caller, (id, "Edited"), |campaign, _| match campaign.status {
            CampaignStatus::Draft => {
                Ok(std::mem::replace(&mut campaign.plan, plan) != campaign.plan)
            }
            _ => Err(too_late(campaign, "edited")),
        })
        .await
    }

    /// Starting it again changes nothing.
    pub async fn start_campaign(&self, caller: &Caller, id: CampaignId) -> Result<Campaign> {
        let scope = caller.allowed_to(Permission::Campaigns)?;
        caller.check_not_suspended()?;
        let (seen, mut pinned) = (self.stored_campaign(scope, id).await?, None);
        if seen.status == CampaignStatus::Draft {
            if campaigns::count_under_way(&mut *self.db.connection().await?, scope).await?
                >= MOST_UNDER_WAY
            {
                let detail = "100 campaigns are scheduled, running or paused. Let one finish, or cancel one.";
                return Err(Error::conflict("too_many_campaigns", detail));
            }
            pinned = Some(self.pin(caller, &seen.plan).await?.0);
        }
        self.drive(caller, (id, "Started"), |campaign, totals| match (campaign.status, pinned) {
            (CampaignStatus::Draft, Some(pinned)) if campaign.plan == seen.plan => {
                let now = Time::now();
                (campaign.topics, campaign.pinned) = (pinned.rule.check()?.topics(), Some(pinned));
                (campaign.started_at, campaign.starts_at) =
                    (Some(now), Some(campaign.plan.starts_at(now)));
                (campaign.status, campaign.checkpoint) =
                    (CampaignStatus::Running, Some(totals.checkpoint()));
                Ok(true)
            }
            (CampaignStatus::Draft, _) => Err(Error::conflict(
                "edited",
                "It has just been edited. Look at it, and start it again.",
            )),
            (CampaignStatus::Cancelled, _) => Err(too_late(campaign, "started")),
            _ => Ok(false),
        })
        .await
    }

    pub async fn pause_campaign(&self, caller: &Caller, id: CampaignId) -> Result<Campaign> {
        self.drive(caller, (id, "Paused"), |campaign, _| match campaign.status {
            CampaignStatus::Running => {
                (campaign.status, campaign.paused_for) =
                    (CampaignStatus::Paused, Some(Pause::Request));
                Ok(true)
            }
            CampaignStatus::Paused => Ok(false),
            _ => Err(too_late(campaign, "paused")),
        })
        .await
    }

    /// Its bounces and complaints are judged afresh from here.
    pub async fn resume_campaign(&self, caller: &Caller, id: CampaignId) -> Result<Campaign> {
        let setup =
            self.newest_setup(caller.allowed_to(Permission::Campaigns)?.environment).await?;
        self.drive(caller, (id, "Resumed"), |campaign, totals| match campaign.status {
            CampaignStatus::Paused if watch::is_over_budget(&setup, campaign) => {
                let detail = "The month's budget is spent. Raise it in the settings first.";
                Err(Error::conflict("budget_spent", detail))
            }
            CampaignStatus::Paused => {
                (campaign.status, campaign.paused_for) = (CampaignStatus::Running, None);
                campaign.checkpoint = Some(totals.checkpoint());
                Ok(true)
            }
            CampaignStatus::Running => Ok(false),
            _ => Err(too_late(campaign, "resumed")),
        })
        .await
    }

    /// Nothing more of it is authorized. What waits ends as cancelled within moments.
    pub async fn cancel_campaign(&self, caller: &Caller, id: CampaignId) -> Result<Campaign> {
        self.drive(caller, (id, "Cancelled"), |campaign, _| match campaign.status {
            CampaignStatus::Cancelled => Ok(false),
            CampaignStatus::Finished => Err(too_late(campaign, "cancelled")),
            _ => {
                (campaign.status, campaign.paused_for) = (CampaignStatus::Cancelled, None);
                Ok(true)
            }
        })
        .await
    }

    /// An ordinary notification with the campaign's content, which counts in none of its totals.
    pub async fn test_campaign(
        &self,
        caller: &Caller,
        id: CampaignId,
        TestSend { to }: TestSend,
    ) -> Result<Accepted> {
        let campaign = self.stored_campaign(caller.allowed_to(Permission::Campaigns)?, id).await?;
        caller.check_not_suspended()?;
        if to.list().len() > MOST_TESTERS {
            return Err(Invalid::new("to", "A test goes to up to 10 people.").into());
        }
        let mut request = request(&campaign.plan, to);
        request.version = campaign.pinned.map(|pinned| pinned.version).or(request.version);
        (request.key, request.priority) =
            (Some(format!("test-{}", new_id::<RequestId>().0)), Some(Priority::NORMAL));
        request.normalise(caller.setup.settings.region)?;
        self.admit_and_accept(caller, request).await
    }
}
