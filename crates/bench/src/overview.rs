//! The overview with a long history behind it, timed as whole pages.

use std::time::Duration;

use anyhow::Result;
use tokio::time::sleep;

use crate::{
    Options,
    instance::Instance,
    log::store_history,
    pages::{FULL, Pages},
};

pub async fn run(options: &Options) -> Result<()> {
    Instance::during(&options.binary, async |instance| measure(options, instance).await).await
}

pub async fn derive_figures(instance: &Instance) -> Result<()> {
    instance.sql(include_str!("figures.sql")).await?;
    while instance.sql("select exists (select from figure_deltas)").await? == "t" {
        sleep(Duration::from_secs(1)).await;
    }
    Ok(())
}

async fn measure(options: &Options, instance: &Instance) -> Result<()> {
    let tenant = instance.create_tenant().await?;
    store_history(instance, &tenant, options.deliveries, 90).await?;
    derive_figures(instance).await?;
    let pages = Pages::sign_in(instance, &tenant).await?;
    println!("In a zone that is new to it");
    pages.time_showing("/overview?range=90d", "Where time goes").await?;
    while instance.sql("select bool_and(is_whole) from figure_zones").await? != "t" {
        sleep(Duration::from_millis(200)).await;
    }
    println!("Once it keeps that zone's days");
    for range in ["1h", "24h", "7d", "30d", "90d", "1y"] {
        for view in ["", "&by=template", "&by=provider&channel=email", "&view=tables"] {
            pages
                .time_showing(&format!("/overview?range={range}{view}"), "Where time goes")
                .await?;
        }
    }
    pages.time_showing("/overview/csv?range=1y", "total").await?;
    println!("The log, as the overview's links narrow it");
    let provider = |number: u128| format!("provider=prv_{number:032}");
    for (query, rows) in [
        ("reached=handed_off", FULL),
        ("reached=read", FULL),
        ("reached=complained", FULL),
        ("status=suppressed&reason=opted_out", FULL),
        ("status=suppressed&reason=stop", FULL),
        ("status=suppressed&reason=complaint", 0),
        ("priority=1", FULL),
        ("priority=1&status=suppressed", FULL),
        ("priority=3", 0),
        (&provider(1), FULL),
        (&provider(3), FULL),
        (&(provider(3) + "&channel=sms"), FULL),
        (&(provider(2) + "&status=unknown"), 5),
        (&provider(4), 0),
    ] {
        pages.time(&format!("/log?{query}"), rows).await?;
    }
    Ok(())
}
