//! The overview's totals: the verdict, the headline, the funnel, the backlog and the rates.

use domain::{Status, Time, alert::AlertKind, figures::Milestone};
use leptos::prelude::*;
use service::{
    alerts::Alert,
    metrics::{Backlog, Metrics, Month, Percentiles},
};

use super::View;
use crate::{
    ui::{chart::share, *},
    web::Form,
};

pub const NO_RECEIPTS: &str = "No receipts";

pub fn verdict(alerts: &[Alert], broken: &[String], metrics: &Metrics) -> AnyView {
    let alerts = alerts.iter().filter(|alert| alert.kind != AlertKind::Breaker);
    let mut troubles: Vec<_> = broken
        .iter()
        .map(|name| (format!("The account “{name}” is broken"), String::new()))
        .collect();
    troubles.extend(alerts.map(|alert| (alert.kind.title().to_owned(), alert.summary.clone())));
    for backlog in metrics.backlog.iter().filter(|backlog| backlog.would_expire > 0) {
        let why = if backlog.drains_in.is_none() {
            "No account takes them."
        } else {
            "The quota is too small for them."
        };
        let what = format!(
            "{}: {} waiting would expire",
            words::channel(backlog.channel),
            words::count(backlog.would_expire)
        );
        troubles.push((what, why.to_owned()));
    }
    if troubles.is_empty() {
        let words = "No alert is open, no account is broken, and nothing that waits will expire.";
        return (metrics.totals.accepted > 0)
            .then(|| view! { <Notice tone=Tone::Good><strong>"Healthy. "</strong>{words}</Notice> })
            .into_any();
    }
    let lines = troubles
        .into_iter()
        .map(|(what, why)| view! { <p><strong>{what}"."</strong> " " {why}</p> })
        .collect_view();
    let more = linked("/attention", "See what needs attention");
    view! { <Notice tone=Tone::Bad>{lines}<p>{more}</p></Notice> }.into_any()
}

pub fn headline(view: &View<'_>) -> AnyView {
    let totals = &view.metrics.totals;
    let with = |status: Status| view.log().with("status", status).link("/log");
    let tile = |name: &'static str, figure: String, note: String, path: String, tone: Tone| {
        view! {
            <a class=format!("card {}", tone.class()) href=link(&path)>
                <p class="muted">{name}</p><p class="figure">{figure}</p><p class="muted small">{note}</p>
            </a>
        }
    };
    let [delivered, failed, unknown] =
        [Status::Delivered, Status::Failed, Status::Unknown].map(|status| totals.statuses[&status]);
    let tone = |count, tone| if count > 0 { tone } else { Tone::Plain };
    let (rate, reports) = match totals.delivered_rate {
        Some(rate) => (words::percent(rate), format!("{} by receipt", words::count(delivered))),
        None => (NO_RECEIPTS.to_owned(), "So arrival is not known".to_owned()),
    };
    let (slowest, usual) =
        totals.eligible_to_provider.map_or(("None yet".to_owned(), String::new()), |times| {
            (words::millis(times.p95), format!("p50 is {}", words::millis(times.p50)))
        });
    let each =
        totals.cost_per_delivered.map(|cost| format!("{} per delivered", words::money(cost)));
    let (all, handed_off) =
        (view.log().link("/log"), format!("{} handed off", words::count(totals.handed_off)));
    let tiles = [
        tile("Accepted", words::count(totals.accepted), handed_off, all.clone(), Tone::Plain),
        tile(
            "Delivery rate",
            rate,
            reports,
            with(if delivered > 0 { Status::Delivered } else { Status::HandedOff }),
            Tone::Plain,
        ),
        tile(
            "Failed",
            words::count(failed),
            "Can be retried".to_owned(),
            with(Status::Failed),
            tone(failed, Tone::Bad),
        ),
        tile(
            "Unknown",
            words::count(unknown),
            "May have gone".to_owned(),
            with(Status::Unknown),
            tone(unknown, Tone::Warn),
        ),
        tile("To provider, p95", slowest, usual, all.clone(), Tone::Plain),
        tile("Cost", words::rough_money(totals.cost), each.unwrap_or_default(), all, Tone::Plain),
    ];
    view! { <div class="headline">{tiles}</div> }.into_any()
}

pub fn details(view: &View<'_>) -> AnyView {
    let (totals, all) = (&view.metrics.totals, view.metrics.totals.accepted);
    let with = |status: Status| view.log().with("status", status);
    let reached =
        |milestone, name| linked(&view.log().with("reached", milestone).link("/log"), name);
    let delivered = match totals.delivered_rate {
        Some(_) => share(
            linked(&with(Status::Delivered).link("/log"), "Delivered"),
            "s-good",
            totals.statuses[&Status::Delivered],
            all,
        ),
        None => view! { <li><span>"Delivered"</span><span class="muted">{NO_RECEIPTS}</span></li> }
            .into_any(),
    };
    let funnel = [
        share(linked(&view.log().link("/log"), "Accepted"), "s-plain", all, all),
        share(reached(Milestone::HandedOff, "Handed off"), "s-fair", totals.handed_off, all),
        delivered,
        share(reached(Milestone::Read, "Opened, read or clicked"), "s-busy", totals.read, all),
    ];
    let rest = totals
        .statuses
        .iter()
        .filter(|(status, count)| **count != 0 && **status != Status::Delivered);
    let rest = rest.map(|(&status, &count)| {
        let (name, colour) = match words::status(status) {
            _ if status == Status::HandedOff => ("Handed off, with no receipt", "s-fair"),
            (name, tone) => (name, tone.series()),
        };
        share(linked(&with(status).link("/log"), name), colour, count, all)
    });
    let rest: Vec<_> = rest.collect();
    let rest = (!rest.is_empty())
        .then(|| view! { <h3>"Where the rest went"</h3><ul class="bars">{rest}</ul> });

    let mut reasons = Vec::from_iter(&totals.suppressed_by);
    reasons.sort_by_key(|(_, count)| -**count);
    let reasons = reasons.into_iter().map(|(reason, &count)| {
        let path = with(Status::Suppressed).with("reason", reason).link("/log");
        share(linked(&path, words::capital(reason.explain())), "s-plain", count, all)
    });
    let reasons = match totals.suppressed_by.is_empty() {
        true => view! { <p class="muted">"Nothing was suppressed."</p> }.into_any(),
        false => view! { <ul class="bars">{reasons.collect_view()}</ul> }.into_any(),
    };
    let (rates, backlog) = (rates(view), backlog(view));
    view! {
        <div class="halves">
            <Card title="Funnel"><ul class="bars">{funnel}</ul>{rest}</Card>
            <Card title="Stopped and returned">{rates}<h3>"Suppressed, by reason"</h3>{reasons}</Card>
        </div>
        {backlog}
    }
    .into_any()
}

fn rates(view: &View<'_>) -> AnyView {
    let totals = &view.metrics.totals;
    let against = |rate: Option<f64>, kind: AlertKind, path: String| {
        let (rate, limit) = (rate?, kind.threshold());
        let (tone, text) = if rate >= limit { (Tone::Bad, "Over") } else { (Tone::Good, "Under") };
        let text = format!("{text} {}%", (limit * 1000.0).round() / 10.0);
        Some(view! { {linked(&path, words::percent(rate))} " " <Badge tone text /> }.into_any())
    };
    let bounced = view.log().with("status", Status::Bounced).with("channel", "email").link("/log");
    let complained = view.log().with("reached", Milestone::Complained).link("/log");
    let complaints = against(totals.complaint_rate, AlertKind::ComplaintRate, complained);
    let is_heard = totals.delivered_rate.is_some();
    facts([
        (
            "Email that bounced",
            against(totals.bounce_rate, AlertKind::BounceRate, bounced)
                .filter(|_| is_heard || totals.bounce_rate > Some(0.0)),
        ),
        (
            "Reported as spam",
            complaints.map(|rate| {
                if is_heard || totals.complained > 0 { rate } else { text(NO_RECEIPTS) }
            }),
        ),
        (
            "Callbacks refused",
            Some(linked("/attention", words::count(view.metrics.refused_callbacks))),
        ),
    ])
}

pub fn backlog(view: &View<'_>) -> AnyView {
    let row =
        |Backlog { channel, ready, later, oldest_due_at, drains_in, would_expire }: &Backlog| {
            let age = oldest_due_at
                .map(|due_at| words::millis(Time::now().since(due_at).as_millis() as f64));
            let drains = match drains_in {
                None => "No account".to_owned(),
                Some(_) if *ready == 0 => String::new(),
                Some(span) if span.0.is_zero() => "No quota".to_owned(),
                Some(span) => words::millis(span.0.as_millis() as f64),
            };
            let path = Form::default()
                .with("status", Status::Queued)
                .with("channel", channel)
                .link("/log");
            let [ready, later, would_expire] =
                [ready, later, would_expire].map(|count| text(words::count(*count)));
            [
                linked(&path, words::channel(*channel)),
                ready,
                later,
                text(age.unwrap_or_default()),
                text(drains),
                would_expire,
            ]
        };
    let columns = [
        ("Channel", ""),
        ("Ready", "number"),
        ("For later", "number wide"),
        ("Oldest due", "number wide"),
        ("Drains in", "number"),
        ("Would expire", "number"),
    ];
    let waiting = match view.metrics.backlog.is_empty() {
        true => view! { <p class="muted">"Nothing is waiting."</p> }.into_any(),
        false => table(columns, view.metrics.backlog.iter().map(row)),
    };
    view! { <Card title="Waiting now">{waiting}</Card> }.into_any()
}

pub fn stages(view: &View<'_>) -> AnyView {
    let totals = &view.metrics.totals;
    let row = |(name, note, times): (&str, &str, Option<Percentiles>)| {
        let spell =
            |millis: f64| if millis == 0.0 { "None".to_owned() } else { words::millis(millis) };
        let [p50, p95, p99] = times
            .map_or_else(Default::default, |times| [times.p50, times.p95, times.p99].map(spell))
            .map(text);
        [two_lines(text(name), note), p50, p95, p99]
    };
    let receipts = if totals.provider_to_receipt.is_some() {
        "The provider and the network"
    } else {
        NO_RECEIPTS
    };
    let stages = [
        ("Accepted to eligible", "A wait that was asked for", totals.accepted_to_eligible),
        ("Eligible to provider", "Queue, quota and retries", totals.eligible_to_provider),
        ("Provider to receipt", receipts, totals.provider_to_receipt),
    ];
    table(
        [("Stage", ""), ("p50", "number"), ("p95", "number wide"), ("p99", "number")],
        stages.map(row),
    )
}

pub fn month(view: &View<'_>) -> AnyView {
    let (Month { spent, forecast, budget }, totals) = (&view.metrics.month, &view.metrics.totals);
    let standing = budget.map(|budget| {
        let (tone, text) = if *forecast > budget {
            (Tone::Warn, "Over the budget")
        } else {
            (Tone::Good, "Within the budget")
        };
        view! { " " <Badge tone text /> }
    });
    let spent = match budget {
        Some(budget) => meter(
            format!("{} of {}", words::rough_money(*spent), words::rough_money(*budget)),
            spent.0,
            budget.0,
        ),
        None => text(words::rough_money(*spent)),
    };
    facts([
        ("In this range", Some(text(words::rough_money(totals.cost)))),
        ("Per delivered", totals.cost_per_delivered.map(|cost| text(words::money(cost)))),
        ("This month, in all", Some(spent)),
        ("Forecast", Some((words::rough_money(*forecast), standing).into_any())),
    ])
}
