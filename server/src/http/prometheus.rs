//! Metrics for the operator, on an address of their own. They name no tenant.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use axum::{Router, routing::get};
use domain::{Queue, Time};
use metrics_exporter_prometheus::PrometheusBuilder;
use service::{Service, operator::System};
use tokio::{net::TcpListener, time::sleep};

const SECONDS: [f64; 11] = [0.005, 0.01, 0.025, 0.05, 0.1, 0.3, 1.0, 2.5, 5.0, 10.0, 20.0];

pub fn start(listener: TcpListener, service: Arc<Service>) -> Result<()> {
    let counted = PrometheusBuilder::new().set_buckets(&SECONDS)?.install_recorder()?;
    // Samples pile up until they are put in their buckets, whether or not anyone scrapes.
    let upkeep = counted.clone();
    tokio::spawn(async move {
        loop {
            sleep(Duration::from_secs(5)).await;
            upkeep.run_upkeep();
        }
    });
    let scrape = async move || counted.render() + &gauges(service.survey().await.ok());
    tokio::spawn(axum::serve(listener, Router::new().route("/metrics", get(scrape))).into_future());
    Ok(())
}

/// These describe the whole installation, so every process gives the same.
fn gauges(system: Option<System>) -> String {
    let mut text = String::new();
    let mut gauge = |name: &str, series: &[(String, f64)]| {
        text += &format!("# TYPE tidings_{name} gauge\n");
        text.extend(
            series.iter().map(|(labels, value)| format!("tidings_{name}{labels} {value}\n")),
        );
    };
    let one = |value: f64| [(String::new(), value)];
    gauge("postgres_up", &one(system.is_some().into()));
    let Some(System { processes, queues, queued, load }) = system else { return text };
    let age =
        |since: Option<Time>| since.map_or(0.0, |since| Time::now().since(since).as_secs_f64());
    let oldest = |queue: Queue| {
        let labels = format!(
            "{{channel=\"{}\",priority=\"{}\"}}",
            queue.channel,
            queue.priority.index() + 1
        );
        (labels, age(queues.iter().find(|due| due.queue == queue).map(|due| due.oldest_due_at)))
    };
    gauge("redis_up", &one(processes.is_some().into()));
    gauge(
        "workers",
        &one(processes.iter().flatten().filter(|it| !it.sends.is_empty()).count() as f64),
    );
    gauge("queued_deliveries", &one(queued as f64));
    gauge("in_flight_deliveries", &one(load.in_flight as f64));
    gauge("oldest_due_seconds", &Vec::from_iter(Queue::all().map(oldest)));
    gauge("oldest_unread_receipt_seconds", &one(age(load.receipts_since)));
    gauge("unfolded_deltas", &one(load.unfolded_deltas as f64));
    text
}
