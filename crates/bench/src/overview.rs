//! The overview with a long history behind it, timed as whole pages.

use std::time::Duration;

use anyhow::Result;
use tokio::time::sleep;

use crate::{Options, instance::Instance, log::store_history, pages::Pages};

pub async fn run(options: &Options) -> Result<()> {
    let instance = Instance::start(&options.binary).await?;
    let measured = measure(options, &instance).await;
    instance.stop().await?;
    measured
}

async fn measure(options: &Options, instance: &Instance) -> Result<()> {
    let tenant = instance.create_tenant().await?;
    store_history(instance, &tenant, options.deliveries, 90).await?;
    instance.sql(include_str!("figures.sql")).await?;
    while instance.sql("select exists (select from figure_deltas)").await? == "t" {
        sleep(Duration::from_secs(1)).await;
    }
    let pages = Pages::sign_in(instance, &tenant).await?;
    for range in ["1h", "24h", "7d", "30d", "90d", "1y"] {
        for view in ["", "&by=template", "&by=provider&channel=email", "&view=tables"] {
            pages
                .time_showing(&format!("/overview?range={range}{view}"), "Where time goes")
                .await?;
        }
    }
    pages.time_showing("/overview/csv?range=1y", "total").await
}
