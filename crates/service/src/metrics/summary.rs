//! From sums to the figures that people read: the funnel, rates and percentiles.

use std::collections::BTreeMap;

use domain::{Channel, Money, Reason, Status, figures::Figures, histogram::Histogram};
use serde::Serialize;
use utoipa::ToSchema;

/// Figures, and the parts of them that rates are taken over.
#[derive(Default)]
pub struct Sum {
    figures: Figures,
    /// Email that reached a provider and was not refused, and how much of it bounced.
    emails: (i64, i64),
    /// Those that are with an account that sends receipts, and what they cost.
    reportable: (i64, i64),
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Summary {
    pub accepted: i64,
    /// Handed off, whether or not since delivered.
    pub handed_off: i64,
    /// Opened, read or clicked.
    pub read: i64,
    pub complained: i64,
    /// These add up to `accepted`. Those in flight count as queued.
    pub statuses: BTreeMap<Status, i64>,
    pub suppressed_by: BTreeMap<Reason, i64>,
    /// Of those with an account that sends receipts. Null if no receipt has come.
    pub delivered_rate: Option<f64>,
    /// Of email.
    pub bounce_rate: Option<f64>,
    pub complaint_rate: Option<f64>,
    /// A wait that was asked for: `send_at`, or quiet hours.
    pub accepted_to_eligible: Option<Percentiles>,
    pub eligible_to_provider: Option<Percentiles>,
    pub provider_to_receipt: Option<Percentiles>,
    pub cost: Money,
    /// Counting only the accounts that send receipts.
    pub cost_per_delivered: Option<Money>,
}

/// In milliseconds, each within 4%.
#[derive(Debug, Clone, Copy, Serialize, ToSchema)]
pub struct Percentiles {
    pub count: u64,
    pub p50: f64,
    pub p95: f64,
    pub p99: f64,
}

fn percentiles(times: &Histogram) -> Option<Percentiles> {
    let millis = |percent| Some(times.percentile(percent)?.as_micros() as f64 / 1000.0);
    Some(Percentiles { count: times.count(), p50: millis(50)?, p95: millis(95)?, p99: millis(99)? })
}

impl Sum {
    pub fn add(&mut self, figures: &Figures, channel: Channel, has_receipts: bool) {
        self.figures.add(figures);
        let [handed_off, delivered, bounced, failed] =
            [Status::HandedOff, Status::Delivered, Status::Bounced, Status::Failed]
                .map(|s| figures.with(s));
        if channel == Channel::Email {
            self.emails =
                (self.emails.0 + handed_off + delivered + bounced, self.emails.1 + bounced);
        }
        if has_receipts {
            self.reportable.0 += handed_off + delivered + bounced + failed;
            self.reportable.1 += figures.cost;
        }
    }

    pub fn summary(&self) -> Summary {
        let (figures, delivered) = (&self.figures, self.figures.with(Status::Delivered));
        let rate = |part: i64, whole: i64| (whole > 0).then(|| part as f64 / whole as f64);
        let stored = Status::ALL.iter().filter(|status| **status != Status::InFlight);
        let [accepted_to_eligible, eligible_to_provider, provider_to_receipt] =
            figures.stages.each_ref().map(percentiles);
        Summary {
            accepted: figures.accepted(),
            handed_off: figures.with(Status::HandedOff) + delivered,
            read: figures.read,
            complained: figures.complained,
            statuses: stored.map(|&status| (status, figures.with(status))).collect(),
            suppressed_by: figures.suppressed_by.clone(),
            delivered_rate: rate(delivered, self.reportable.0)
                .filter(|_| provider_to_receipt.is_some()),
            bounce_rate: rate(self.emails.1, self.emails.0),
            complaint_rate: rate(figures.complained, self.emails.0),
            accepted_to_eligible,
            eligible_to_provider,
            provider_to_receipt,
            cost: Money(figures.cost),
            cost_per_delivered: (delivered > 0).then(|| Money(self.reportable.1 / delivered)),
        }
    }
}

impl Summary {
    /// A row of the CSV form, each cell with its column's name.
    pub(super) fn cells(&self) -> Vec<(String, String)> {
        fn text(value: Option<impl ToString>) -> String {
            value.map(|value| value.to_string()).unwrap_or_default()
        }
        let counts = [
            ("accepted", self.accepted),
            ("handed_off", self.handed_off),
            ("read", self.read),
            ("complained", self.complained),
        ];
        let rates = [
            ("delivered_rate", self.delivered_rate),
            ("bounce_rate", self.bounce_rate),
            ("complaint_rate", self.complaint_rate),
        ];
        let mut cells: Vec<_> =
            counts.map(|(name, count)| (name.to_owned(), count.to_string())).into();
        cells.extend(
            self.statuses
                .iter()
                .map(|(status, count)| (format!("status_{status}"), count.to_string())),
        );
        cells.extend(rates.map(|(name, rate)| (name.to_owned(), text(rate))));
        for (stage, times) in [
            ("accepted_to_eligible", self.accepted_to_eligible),
            ("eligible_to_provider", self.eligible_to_provider),
            ("provider_to_receipt", self.provider_to_receipt),
        ] {
            let each = [
                ("p50", times.map(|t| t.p50)),
                ("p95", times.map(|t| t.p95)),
                ("p99", times.map(|t| t.p99)),
            ];
            cells.extend(each.map(|(name, millis)| (format!("{stage}_{name}_ms"), text(millis))));
        }
        cells.push(("cost".to_owned(), self.cost.to_string()));
        cells.push(("cost_per_delivered".to_owned(), text(self.cost_per_delivered)));
        cells
    }
}
