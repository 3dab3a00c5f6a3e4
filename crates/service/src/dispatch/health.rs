//! What an outcome says about its account: throttles, the breaker, and how many calls it needs.

use std::time::Duration;

use domain::{Lane, Priority, Time, outcome::Outcome, time::HOUR};
use lanes::News;
use providers::Report;

use super::call::Call;
use crate::Service;

/// How long an account rests when a provider throttles it and names no time.
const THROTTLE_PAUSE: Duration = Duration::from_secs(1);
/// Before the first probe of an account that is down.
const DOWN_PAUSE: Duration = Duration::from_secs(1);
/// Longer for refused credentials, because a provider may lock an account that keeps trying.
const REFUSED_PAUSE: Duration = Duration::from_secs(30);

impl Service {
    /// Turns a failure into `Unreachable` when the account is to blame and not the message.
    pub(super) async fn learn_from(&self, call: &Call, report: &mut Report, took: Duration) {
        let (outlet, is_probe) = (&call.outlet, call.is_probe);
        let Some(account) = outlet.account else { return };
        // Without Redis nothing is being sent anyway.
        let tell = async |news, rest, problem: &str| {
            self.lanes.tell(account, news, rest, problem).await.unwrap_or_default()
        };
        let rest = match report.outcome {
            Outcome::RenderFailed | Outcome::NotCalled | Outcome::Lapsed => return,
            Outcome::AccountProblem => REFUSED_PAUSE,
            Outcome::Unreachable => DOWN_PAUSE,
            Outcome::Retry | Outcome::Unknown => {
                if !outlet.gauge.failed(call.lease.delivery) && !is_probe {
                    return;
                }
                DOWN_PAUSE
            }
            answer => {
                let latency = outlet.gauge.answered(took);
                if outlet.has(|it| it.has_fixed_concurrency) {
                    outlet.slots.keep_fed(latency);
                } else if let Some(per_second) = outlet.quota.per_second {
                    outlet.slots.fit(per_second, latency);
                } else {
                    outlet.slots.overlap_claims(latency);
                }
                if is_probe {
                    tell(News::Mended, Duration::ZERO, "").await;
                    Box::pin(self.resume(call)).await;
                }
                if answer == Outcome::Throttled {
                    let asked = report.retry_after.take().unwrap_or_default();
                    tell(News::Throttled, asked.clamp(THROTTLE_PAUSE, HOUR), "").await;
                }
                return;
            }
        };
        let news = if is_probe { News::ProbeFailed } else { News::Broke };
        let rests = tell(news, rest, report.detail.as_deref().unwrap_or_default()).await;
        if !is_probe {
            tracing::debug!(account = %account.id, outcome = %report.outcome, "a breaker is open");
        }
        if report.outcome == Outcome::Retry {
            report.outcome = Outcome::Unreachable;
            // The message may be poisonous after all, so another gets to make the next probe.
            report.retry_after = report.retry_after.max(is_probe.then_some(rests + DOWN_PAUSE));
        }
    }

    /// Wakes the work that waited for an account to mend.
    async fn resume(&self, call: &Call) {
        let (scope, channel) = (call.setup.scope, call.queue.channel);
        // Only among several accounts is work held apart from its lane, until the next change.
        if call.setup.outlets(channel).count() > 1
            && let Ok(tx) = self.db.begin().await
        {
            let _ = self.commit_change(tx, scope.tenant).await;
        }
        let lanes = Priority::ALL.map(|priority| Lane::new(scope.environment, channel, priority));
        self.lanes.mark_all(lanes.map(|lane| (lane, Time::EPOCH)));
    }
}
