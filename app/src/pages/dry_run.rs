//! What a send would do.

use leptos::prelude::*;
use service::intake::{DryRun, Forecast, Verdict};

use crate::ui::*;

pub fn forecast(dry_run: DryRun) -> AnyView {
    view! {
        <section class="card stack" role="status">
            <div><h2>"Dry run"</h2><p class="muted">"Nothing was stored or sent."</p></div>
            {dry_run.deliveries.into_iter().map(delivery).collect_view()}
        </section>
    }
    .into_any()
}

fn delivery(forecast: Forecast) -> AnyView {
    let (tone, what) = match (forecast.decision, forecast.at) {
        (Verdict::Send, _) => {
            (Tone::Good, format!("would go now, for {}", words::money(forecast.cost)))
        }
        (Verdict::Wait, Some(at)) => {
            (Tone::Busy, format!("would wait until {}", place().exactly(at)))
        }
        (Verdict::Wait, None) => (Tone::Busy, "would wait".to_owned()),
        (Verdict::Suppress, _) => (Tone::Plain, "would be suppressed".to_owned()),
        (Verdict::Expire, _) => (Tone::Warn, "would expire".to_owned()),
        (Verdict::Fail, _) => (Tone::Bad, "would fail".to_owned()),
    };
    let why =
        forecast.reason.map(|reason| format!(", because {}", reason.explain())).unwrap_or_default();
    let sentence =
        format!("{} to {} {what}{why}.", words::channel(forecast.channel), forecast.recipient);
    let detail = forecast.detail.map(|detail| view! { <p><code>{detail}</code></p> });
    view! {
        <Notice tone><p><strong>{sentence}</strong></p>{detail}</Notice>
        {forecast.content.map(|message| preview(None, &forecast.recipient, message))}
    }
    .into_any()
}
