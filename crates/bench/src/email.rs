//! Rendering a large email, previewing it, and sending a large attachment to many people.

use std::{
    hint::black_box,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use base64::prelude::*;
use domain::{Channel, input::MEGABYTE, recipient::Profile, template::Draft};
use hyper::Method;
use jiff::tz::TimeZone;
use serde_json::json;
use simulator::{Received, Simulator};
use templates::{Context, Data};
use tokio::time::sleep;

use crate::{Options, instance::Instance, latency::Latency, usage};

const RENDERS: u32 = 20_000;
const RECIPIENTS: usize = 1000;

pub async fn run(options: &Options) -> Result<()> {
    let section = "## For {{ name }}\n\nWe have news about **your order**, and about a few other things that \
                   may interest you this month. It is all on [your page]({{ url }}), with pictures.\n\n"
        .to_owned() + &"A paragraph of the kind that fills most of a newsletter, with nothing in it that changes.\n\n".repeat(20);
    let email = json!({"subject": "News for {{ name }}", "markdown": section.repeat(10)});
    let sample = json!({"name": "A customer", "url": "https://shop.test/news"});
    let draft: Draft = serde_json::from_value(
        json!({"category": "promotional", "content": {"email": email}, "sample": sample}),
    )?;
    render(draft.clone()).await?;
    for kind in ["sendgrid", "smtp"] {
        Instance::during(&options.binary, async |instance| {
            let key = instance.create_tenant().await?.live_key;
            if kind == "sendgrid" {
                preview(instance, &key, &draft).await?;
            }
            attach(instance, &key, kind).await
        })
        .await?;
    }
    Ok(())
}

/// As a worker does it: from the stored data to the subject, the HTML and the text.
async fn render(draft: Draft) -> Result<()> {
    let (data, profile) = (json!(draft.sample).to_string(), Profile::default());
    let branding = Data::new(
        json!({"branding": {"name": "Shop", "colour": "#4b44d6", "text_colour": "#ffffff"}})
            .to_string(),
    );
    let template = Arc::new(templates::build(draft, vec![templates::default_layout()]).await?.1);
    let (started, mut last) = (Instant::now(), None);
    for _ in 0..RENDERS {
        let context = Context::new(
            Some("u1"),
            &profile,
            &TimeZone::UTC,
            [""; 2],
            vec![branding.clone(), Data::new(data.clone())],
        );
        last = Some(black_box(template.render(Channel::Email, context).await?));
    }
    let each = started.elapsed() / RENDERS;
    let sizes: Vec<_> = last
        .iter_mut()
        .flat_map(|mail| {
            mail.parts_mut().map(|(part, text)| format!("{part} {} bytes", text.len()))
        })
        .collect();
    println!("A render takes {each:.1?} on average: {}", sizes.join(", "));
    Ok(())
}

async fn preview(instance: &Instance, key: &str, draft: &Draft) -> Result<()> {
    let (mut client, mut latency) = (instance.client(), Latency::default());
    for _ in 0..200 {
        let started = Instant::now();
        client
            .call(Method::POST, "/v1/previews", key, json!({"template": draft}).to_string())
            .await?;
        latency.add(started.elapsed());
    }
    println!("Its preview, from Markdown: {}", latency);
    Ok(())
}

async fn attach(instance: &Instance, key: &str, kind: &str) -> Result<()> {
    let mut file = vec![0; 10 * MEGABYTE];
    fastrand::fill(&mut file);
    let (content, whole) = (BASE64_STANDARD.encode(file), Arc::new(AtomicUsize::new(0)));
    let (length, counter) = (content.len(), whole.clone());
    let provider = Simulator::observed(move |mail: Received| {
        let bytes = mail.files.first().map_or(mail.body.len(), |(_, content)| content.len());
        counter.fetch_add(usize::from(bytes >= length), Relaxed);
    })?;
    let mut client = instance.client();
    client.call(Method::POST, "/v1/providers", key, provider.account(kind).to_string()).await?;
    let to: Vec<_> =
        (0..RECIPIENTS).map(|n| json!({"email": format!("u{n}@bench.test")})).collect();
    let email = json!({"subject": "The report", "text": "Here it is.", "attachments": [{"filename": "report.pdf", "content": content}]});
    let started = Instant::now();
    client
        .call(
            Method::POST,
            "/v1/notifications",
            key,
            json!({"to": to, "content": {"email": email}}).to_string(),
        )
        .await?;
    while whole.load(Relaxed) < RECIPIENTS {
        ensure!(started.elapsed() < Duration::from_secs(900), "only {whole:?} arrived whole");
        sleep(Duration::from_millis(100)).await;
    }
    let peak = usage::peak_megabytes(instance.pid).unwrap_or_default();
    println!(
        "10 MB to {RECIPIENTS} recipients by {kind}: {:.0?}, peak memory {peak} MB",
        started.elapsed()
    );
    Ok(())
}
