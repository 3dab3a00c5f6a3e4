//! What a campaign would come to. Everyone in its audience is put to the policy that sending asks.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use domain::{
    CampaignId, Category, Channel, Money, NotificationId, Permission, Queue, Reason, Span, Time,
    campaign::{CampaignStatus, PRIORITY, Pinned, Plan},
    quota::Drain,
    segment::Test,
    send::DEFAULT_LIFETIME,
    time::DAY,
};
use ledger::{
    audience::{self, Member},
    claim, recipients,
    spending::{self, Usage},
    suppressions,
};
use serde::Serialize;
use tokio::task::spawn_blocking;
use utoipa::ToSchema;

use super::progress::capacity;
use crate::{
    Caller, Error, Result, Service,
    directory::Setup,
    dispatch::{Blocks, Case, Order, Source},
    intake::{Verdict, Warning, foresee},
};

/// People whose messages are rendered, to learn their size and whether they can be.
const SAMPLE: i64 = 50;
/// With more than this, they are looked up for each lot of people, which is slower.
const MOST_BLOCKS_HELD: i64 = 300_000;

#[derive(Debug, Serialize, ToSchema)]
pub struct CampaignForecast {
    pub people: i64,
    /// Those who may be told on at least one channel.
    pub reachable: i64,
    pub starts_at: Time,
    /// At the quotas as they are now, if nothing else uses them.
    pub duration: Span,
    pub cost: Money,
    pub channels: Vec<ChannelForecast>,
    pub warnings: Vec<Warning>,
}

/// `would_go`, `would_expire` and `suppressed_by` add up to the audience.
#[derive(Debug, Serialize, ToSchema)]
pub struct ChannelForecast {
    pub channel: Channel,
    pub would_go: i64,
    /// How many would first wait for their quiet hours to end.
    pub would_wait: i64,
    pub would_expire: i64,
    pub suppressed_by: BTreeMap<Reason, i64>,
    /// Null if none would go.
    pub ends_at: Option<Time>,
    pub cost: Money,
}

struct Subject {
    setup: Arc<Setup>,
    plan: Plan,
    pinned: Pinned,
    category: Category,
    topics: Vec<String>,
    notification: NotificationId,
    now: Time,
}

/// One channel's people so far.
#[derive(Default, Clone)]
struct Heap {
    /// By when they may go, and by when they must.
    waves: BTreeMap<(Time, Option<Time>), i64>,
    waiting: i64,
    expired: i64,
    suppressed_by: BTreeMap<Reason, i64>,
    price: i64,
}

#[derive(Default)]
struct Census {
    people: i64,
    reachable: i64,
    heaps: [Heap; 4],
    due_by_zone: HashMap<Option<String>, Time>,
}

impl Census {
    fn add(&mut self, subject: &Subject, blocks: &Blocks, (recipient, devices): &Member) {
        let Subject { setup, plan, pinned, category, topics, notification, now } = subject;
        let profile = &recipient.profile;
        let due_at = self.due_by_zone.get(&profile.time_zone).copied().unwrap_or_else(|| {
            let due_at = plan.due_at(&profile.zone(&setup.rules.zone), *now);
            self.due_by_zone.insert(profile.time_zone.clone(), due_at);
            due_at
        });
        let (deadline, mut tally, mut is_reached) =
            (pinned.deadline(plan, due_at), recipient.tally.clone(), false);
        for &channel in &pinned.channels {
            let prices = setup.prices((channel, category), recipient, devices, due_at);
            let case = Case {
                setup,
                queue: Queue { channel, priority: PRIORITY },
                notification: *notification,
                category,
                topics,
                recipient,
                device: devices.first().map(|device| &*device.token),
                due_at,
                expires_at: deadline.unwrap_or(due_at + DEFAULT_LIFETIME),
                has_deadline: deadline.is_some(),
                is_repeat: false,
            };
            let heap = &mut self.heaps[channel as usize];
            match foresee(blocks, case, prices.is_some(), &mut tally) {
                (Verdict::Suppress, Some(reason), _) => {
                    *heap.suppressed_by.entry(reason).or_default() += 1
                }
                (_, _, Some(at)) => {
                    // The others are made only as there is room for them.
                    let last_moment = deadline.or((at > due_at).then_some(at + DEFAULT_LIFETIME));
                    *heap.waves.entry((at, last_moment)).or_default() += 1;
                    heap.waiting += i64::from(at > due_at);
                    heap.price += prices.unwrap_or_default().0;
                    is_reached = true;
                }
                _ => heap.expired += 1,
            }
        }
        self.people += 1;
        self.reachable += i64::from(is_reached);
    }
}

impl Heap {
    /// `units` is how many times its price a message costs.
    fn foresee(
        self,
        subject: &Subject,
        channel: Channel,
        usages: &[Usage],
        units: f64,
    ) -> ChannelForecast {
        let mut drain =
            Drain::new(capacity(&subject.setup, channel, usages).unwrap_or_default(), subject.now);
        let allowed: i64 = self.waves.values().sum();
        let too_late: i64 =
            self.waves.iter().map(|(&(at, deadline), &count)| drain.add(count, at, deadline)).sum();
        let share = (allowed - too_late) as f64 / allowed.max(1) as f64;
        ChannelForecast {
            channel,
            would_go: allowed - too_late,
            would_wait: self.waiting,
            would_expire: self.expired + too_late,
            suppressed_by: self.suppressed_by,
            ends_at: (allowed > too_late).then(|| drain.ends_at()),
            cost: Money((self.price as f64 * units * share).round() as i64),
        }
    }
}

impl Service {
    pub async fn forecast(&self, caller: &Caller, id: CampaignId) -> Result<CampaignForecast> {
        let scope = caller.allowed_to_see(Permission::Campaigns)?;
        let campaign = self.stored_campaign(scope, id).await?;
        if campaign.status != CampaignStatus::Draft {
            return Err(Error::conflict("wrong_status", "Only a draft has a forecast."));
        }
        let (pinned, mut warnings) = self.pin(caller, &campaign.plan).await?;
        let (setup, test) = (self.newest_setup(scope.environment).await?, pinned.rule.check()?);
        let category = setup
            .category_by_id(pinned.category.into())
            .ok_or(Error::NotFound("category"))?
            .clone();
        let _turn = self.scans.turn(scope.environment).await?;
        let (topics, notification, now) = (test.topics(), id.0.into(), Time::now());
        let subject = Arc::new(Subject {
            setup,
            plan: campaign.plan,
            pinned,
            category,
            topics,
            notification,
            now,
        });

        let Census { people, reachable, heaps, due_by_zone } = self.census(&subject, &test).await?;
        let units = self.try_rendering(&subject, &test, &mut warnings).await?;
        let usages =
            spending::usage(&mut *self.db.connection().await?, scope, now.floor(DAY)).await?;
        let each = subject.pinned.channels.iter().zip(units);
        let channels: Vec<_> = each
            .map(|(&c, units)| heaps[c as usize].clone().foresee(&subject, c, &usages, units))
            .collect();
        let starts_at = due_by_zone.into_values().min().unwrap_or(subject.plan.starts_at(now));
        let took = channels
            .iter()
            .filter_map(|channel| Some(channel.ends_at?.since(starts_at)))
            .max()
            .unwrap_or_default();
        let cost = Money(channels.iter().map(|channel| channel.cost.0).sum());
        if subject
            .setup
            .budget()
            .is_some_and(|budget| cost.0 > (budget.limit.0 - budget.spent.0).max(0))
        {
            let detail = "It costs more than is left of the month's budget, and would pause when that is spent.";
            warnings.push(Warning {
                code: "over_budget",
                field: String::new(),
                detail: detail.to_owned(),
            });
        }
        let duration = Span::from_seconds(took.as_secs_f64().ceil() as i32);
        Ok(CampaignForecast { people, reachable, starts_at, duration, cost, channels, warnings })
    }

    /// Each lot is judged off the async threads while the next is read.
    async fn census(&self, subject: &Arc<Subject>, test: &Test) -> Result<Census> {
        let (scope, channels, db) =
            (subject.setup.scope, &subject.pinned.channels, &mut *self.db.begin_snapshot().await?);
        let all_blocks = suppressions::all(db, scope, MOST_BLOCKS_HELD)
            .await?
            .map(|all| Arc::new(Blocks::from_iter(all)));
        audience::open(db, scope, test, channels).await?;
        let (mut census, mut lot) = (Census::default(), audience::next_members(db, scope).await?);
        while !lot.is_empty() {
            let people = || {
                lot.iter()
                    .flat_map(|(person, _)| channels.iter().map(move |&channel| (person, channel)))
            };
            let blocks = match &all_blocks {
                Some(blocks) => blocks.clone(),
                None => Arc::new(Blocks::read(db, people().collect()).await?),
            };
            let subject = subject.clone();
            let judging = spawn_blocking(move || {
                lot.iter().for_each(|member| census.add(&subject, &blocks, member));
                census
            });
            lot = audience::next_members(db, scope).await?;
            census = judging.await.map_err(|error| Error::Internal(error.to_string().into()))?;
        }
        Ok(census)
    }

    /// For each channel, how many times its price the sample's messages cost on average.
    async fn try_rendering(
        &self,
        subject: &Subject,
        test: &Test,
        warnings: &mut Vec<Warning>,
    ) -> Result<Vec<f64>> {
        let Subject { setup, plan, pinned, category, .. } = subject;
        let sample = {
            let db = &mut *self.db.connection().await?;
            let ids = audience::sample(db, setup.scope, test, SAMPLE).await?;
            recipients::read(db, setup.scope, &ids).await?
        };
        let (links, mut units) = (self.dummy_links(), Vec::new());
        for &channel in &pinned.channels {
            let (template, data) =
                (Some((pinned.template.into(), pinned.version)), Some(plan.data().into()));
            let stored = claim::Source {
                template,
                data,
                content: None,
                attachments: None,
                has_deadline: false,
            };
            let (source, mut sizes, mut failures) =
                (&Source::new(stored, channel), Vec::new(), Vec::new());
            for recipient in &sample {
                match self
                    .render(
                        Order { setup, source, channel, category, recipient, own_data: None },
                        &links,
                    )
                    .await?
                {
                    Ok(made) => sizes.push(made.message.cost(Money(1)).0),
                    Err(why) => failures.push(why),
                }
            }
            warnings.extend(failures.first().map(|why| Warning {
                code: "render_failed",
                field: "template".to_owned(),
                detail: format!(
                    "Its {channel} would fail for {} of {} people who were tried. {why}",
                    failures.len(),
                    sample.len()
                ),
            }));
            units.push((sizes.iter().sum::<i64>() as f64 / sizes.len().max(1) as f64).max(1.0));
        }
        Ok(units)
    }
}
