//! What clients were promised, beside what the providers received.

use std::{
    collections::BTreeMap,
    ops::RangeBounds,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use domain::{DeliveryId, NotificationId};
use hyper::Method;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::Value;
use simulator::{Received, Simulator};
use tokio::time::sleep;

use crate::{client::Client, installation::Installation, latency::Latency, load};

const LONGEST_STALL: Duration = Duration::from_secs(90);

/// One notification, for one person on one channel. Its number is the second word of its message.
#[derive(Debug, Clone)]
pub struct Order {
    pub tenant: usize,
    pub person: usize,
    /// The drill's own name for its kind.
    pub class: &'static str,
    pub due: Instant,
    /// From the 202.
    id: Option<NotificationId>,
    arrivals: u32,
    pub arrived_at: Option<Instant>,
}

#[derive(Default)]
pub struct Witness {
    orders: Arc<Mutex<Vec<Order>>>,
    /// Each tenant's.
    pub keys: Vec<String>,
}

#[derive(Deserialize)]
struct Accepted {
    id: NotificationId,
}

/// How many deliveries have each status, by the service's own figures.
pub type Totals = BTreeMap<String, u64>;

impl Witness {
    pub fn provider(&self) -> Result<Simulator> {
        let orders = self.orders.clone();
        Ok(Simulator::observed(move |Received { subject, body, at, .. }| {
            let text = if subject.is_empty() { body } else { subject };
            let number = text.split(' ').nth(1).and_then(|number| number.parse::<usize>().ok());
            let order = &mut orders.lock()[number.expect("a numbered message")];
            order.arrivals += 1;
            order.arrived_at.get_or_insert(at);
        })?)
    }

    /// Returns its number.
    pub fn order(&self, tenant: usize, person: usize, class: &'static str, due: Instant) -> usize {
        let mut orders = self.orders.lock();
        orders.push(Order { tenant, person, class, due, id: None, arrivals: 0, arrived_at: None });
        orders.len() - 1
    }

    /// `fields` are the request's, besides its key. Doing so again repeats the request.
    pub async fn send(&self, client: &mut Client, number: usize, fields: &str) -> Result<()> {
        let key = &self.keys[self.orders.lock()[number].tenant];
        let body = format!(r#"{{"key":"drill-{number}",{fields}}}"#);
        let reply = client.call(Method::POST, "/v1/notifications", key, body).await?;
        let Accepted { id } = serde_json::from_slice(reply)?;
        let first = *self.orders.lock()[number].id.get_or_insert(id);
        ensure!(first == id, "one key made both {first} and {id}");
        Ok(())
    }

    pub async fn arrival_of(&self, number: usize) -> Result<Instant> {
        loop {
            let Order { arrived_at, due, .. } = self.orders.lock()[number];
            if let Some(at) = arrived_at {
                return Ok(at);
            }
            ensure!(due.elapsed() < LONGEST_STALL, "nothing is being sent");
            sleep(Duration::from_millis(10)).await;
        }
    }

    /// One of the last `among` that were ordered, with its tenant's key, if it has arrived.
    pub fn a_recent_delivery(&self, among: usize) -> Option<(DeliveryId, &str)> {
        let orders = self.orders.lock();
        let order = fastrand::choice(&orders[orders.len().saturating_sub(among)..])?;
        Some((order.arrived_at.and(order.id)?.delivery(1), &self.keys[order.tenant]))
    }

    pub fn count(&self, is_counted: impl Fn(&Order) -> bool) -> u64 {
        self.orders.lock().iter().filter(|order| order.id.is_some() && is_counted(order)).count()
            as u64
    }

    pub fn arrived_within(&self, span: impl RangeBounds<Instant>) -> u64 {
        self.count(|order| order.arrived_at.is_some_and(|at| span.contains(&at)))
    }

    /// From request to provider, for those of a class that were due within the span.
    pub fn latency(&self, class: &str, span: impl RangeBounds<Instant>) -> Latency {
        let orders = self.orders.lock();
        let wanted =
            orders.iter().filter(|order| order.class == class && span.contains(&order.due));
        wanted.filter_map(|order| Some(order.arrived_at? - order.due)).collect()
    }

    pub fn arrival_times(&self, is_wanted: impl Fn(&Order) -> bool) -> Vec<Instant> {
        let orders = self.orders.lock();
        let mut times: Vec<_> = orders
            .iter()
            .filter(|order| is_wanted(order))
            .filter_map(|order| order.arrived_at)
            .collect();
        times.sort();
        times
    }

    /// Waits until nothing is queued. Fails if any message came twice, if the service's totals
    /// differ from what happened, or if one never came and its status is not one that it `may_end` in.
    pub async fn judge(
        &self,
        installation: &Installation,
        may_end: impl Fn(&Order, &str) -> bool,
    ) -> Result<Totals> {
        let mut promised = vec![0; self.keys.len()];
        self.orders
            .lock()
            .iter()
            .for_each(|order| promised[order.tenant] += u64::from(order.id.is_some()));
        let totals = Mutex::new(Totals::new());
        let add_up = async |client: &mut Client, tenant: usize| {
            if promised[tenant] > 0 {
                for (status, count) in settled(client, &self.keys[tenant], promised[tenant]).await?
                {
                    *totals.lock().entry(status).or_default() += count;
                }
            }
            Ok(())
        };
        load::each(installation, (8, promised.len()), add_up).await?;

        let (totals, orders) = (totals.into_inner(), self.orders.lock().clone());
        let doubled = orders.iter().filter(|order| order.arrivals > 1).count();
        ensure!(doubled == 0, "{doubled} messages were doubled");
        let missing: Vec<_> = orders
            .iter()
            .filter(|order| order.arrivals == 0)
            .filter_map(|order| Some((order, order.id?)))
            .collect();
        let excuse = async |client: &mut Client, index: usize| {
            let (order, id) = missing[index];
            let path = format!("/v1/notifications/{id}");
            let found =
                client.json(Method::GET, &path, &self.keys[order.tenant], Value::Null).await;
            let delivery = found.context("an acknowledged write is lost")?["deliveries"][0].take();
            let status = delivery["status"].as_str().unwrap_or_default();
            ensure!(may_end(order, status), "a {} message never came: {delivery}", order.class);
            Ok(())
        };
        load::each(installation, (8, missing.len()), excuse).await?;

        let (promised, arrived) = (
            promised.iter().sum::<u64>(),
            orders.iter().map(|order| u64::from(order.arrivals)).sum(),
        );
        ensure!(
            (promised..=orders.len() as u64).contains(&totals.values().sum())
                && (totals["handed_off"]..=totals["handed_off"] + totals["unknown"])
                    .contains(&arrived),
            "{promised} were promised and {arrived} arrived, but the totals are {totals:?}"
        );
        Ok(totals.into_iter().filter(|(_, count)| *count > 0).collect())
    }
}

/// One tenant's totals, once they have all that it was promised and nothing that is due.
async fn settled(client: &mut Client, key: &str, promised: u64) -> Result<Totals> {
    let (mut last, mut changed_at) = (Totals::new(), Instant::now());
    loop {
        let figures = client.json(Method::GET, "/v1/metrics", key, Value::Null).await?;
        let count = |status: &domain::Status| {
            (
                status.to_string(),
                figures["totals"]["statuses"][status.as_str()].as_u64().unwrap_or_default(),
            )
        };
        let totals: Totals = domain::Status::ALL.iter().map(count).collect();
        if totals["queued"] + totals["in_flight"] == 0 && totals.values().sum::<u64>() >= promised {
            return Ok(totals);
        }
        if totals != last {
            (last, changed_at) = (totals, Instant::now());
        }
        ensure!(
            changed_at.elapsed() < LONGEST_STALL,
            "of {promised} promised, the totals stay at {last:?}"
        );
        sleep(Duration::from_millis(500)).await;
    }
}
