//! The overview's charts, or the tables that stand in for them.

use domain::{Money, Status, time::HOUR};
use leptos::prelude::*;
use service::metrics::{Percentiles, Summary};

use super::{View, figures};
use crate::ui::{
    chart::{Chart, Period, Series},
    *,
};

pub fn are_tables(view: &View<'_>) -> bool {
    view.query.text("view") == "tables"
}

fn periods(view: &View<'_>) -> Vec<Period> {
    let place = place();
    let by_day = view.metrics.series.iter().any(|period| period.length.0 > HOUR);
    let (tick, name) = if by_day { ("%-d %b", "%a %-d %b") } else { ("%H:%M", "%-d %b, %H:%M") };
    let period = |period: &service::metrics::Period| Period {
        tick: place.format(period.since, tick),
        name: place.format(period.since, name),
        path: view.log_of(period.since, period.since + period.length.0).link("/log"),
    };
    view.metrics.series.iter().map(period).collect()
}

fn series(
    view: &View<'_>,
    name: &'static str,
    colour: &'static str,
    value: impl Fn(&Summary) -> Option<f64>,
) -> Series {
    Series {
        name,
        colour,
        values: view.metrics.series.iter().map(|period| value(&period.figures)).collect(),
    }
}

fn shown(view: &View<'_>, chart: &Chart<'_>) -> AnyView {
    if are_tables(view) { chart.tabled() } else { chart.drawn() }
}

pub fn outcomes(view: &View<'_>) -> AnyView {
    use Status::*;
    let of = |name, colour, statuses: &[Status]| {
        series(view, name, colour, |figures| {
            Some(statuses.iter().map(|status| figures.statuses[status]).sum::<i64>() as f64)
        })
    };
    let mut series = vec![
        of("Delivered", "s-good", &[Delivered]),
        of("Handed off", "s-fair", &[HandedOff]),
        of("Waiting", "s-busy", &[Queued]),
        of("Stopped", "s-plain", &[Suppressed, Cancelled]),
        of("Expired or unknown", "s-warn", &[Expired, Unknown]),
        of("Bounced or failed", "s-bad", &[Bounced, Failed]),
    ];
    series.retain(|series| series.values.iter().flatten().any(|value| *value != 0.0));
    let (title, periods) = ("Deliveries by outcome", periods(view));
    let chart = shown(
        view,
        &Chart {
            title,
            periods: &periods,
            series,
            has_lines: false,
            spell: |count| words::count(count as i64),
        },
    );
    let zone = place().format(view.metrics.until, "Times are %Z.");
    view! { <Card title>{chart}<p class="muted small">{zone}</p></Card> }.into_any()
}

pub fn time_and_cost(view: &View<'_>) -> AnyView {
    let periods = periods(view);
    let line = |name, colour, pick: fn(Percentiles) -> f64| {
        series(view, name, colour, |figures| figures.eligible_to_provider.map(pick))
    };
    let lines = vec![
        line("p50", "s-busy", |it| it.p50),
        line("p95", "s-warn", |it| it.p95),
        line("p99", "s-bad", |it| it.p99),
    ];
    let title = "Time from eligible to provider";
    let times = shown(
        view,
        &Chart { title, periods: &periods, series: lines, has_lines: true, spell: words::millis },
    );
    let series = vec![series(view, "Cost", "s-busy", |figures| Some(figures.cost.0 as f64))];
    let spell = |millionths: f64| words::rough_money(Money(millionths as i64));
    let costs = match view.metrics.totals.cost.0 {
        0 => view! { <p class="muted">"Nothing in this range had a price."</p> }.into_any(),
        _ => shown(
            view,
            &Chart { title: "Cost", periods: &periods, series, has_lines: false, spell },
        ),
    };
    let (stages, month) = (figures::stages(view), figures::month(view));
    view! {
        <div class="halves">
            <Card title="Where time goes">{stages}<h3>{title}</h3>{times}</Card>
            <Card title="Cost">{month}<h3>"Cost by period"</h3>{costs}</Card>
        </div>
    }
    .into_any()
}
