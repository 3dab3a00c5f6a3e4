//! Removing old history, by rows and then by partitions, while another tenant keeps sending.

use std::time::{Duration, Instant};

use anyhow::Result;
use tokio::time::sleep;

use crate::{
    Options,
    instance::Instance,
    log::{NOTHING_WAITS, store_history},
    send::Run,
};

const SENDS_A_SECOND: u32 = 1000;

pub async fn run(options: &Options) -> Result<()> {
    Instance::during(&options.binary, async |instance| measure(options, instance).await).await
}

async fn measure(options: &Options, instance: &Instance) -> Result<()> {
    let tenant = instance.create_tenant().await?;
    store_history(instance, &tenant, options.deliveries, 60).await?;
    // A day with anything still to send is not dropped.
    instance.sql(NOTHING_WAITS).await?;
    let sender = Run::new(options, instance, 1).await?;
    // While any tenant keeps its own for good, no partition can go.
    let own = format!("'{}'", tenant.uuid());
    for (how, days, whose) in [("by rows", 50, &*own), ("by partitions", 10, "id")] {
        let before = instance.count("select count(*) from deliveries").await?;
        let removing = async {
            let started = Instant::now();
            instance
                .sql(&format!("update tenants set keep_history_days = {days} where id = {whose}"))
                .await?;
            let is_done = format!(
                "select count(*) = 2 from retention_marks join environments e on e.id = environment_id
                 where tenant_id = {own} and history_before > now() - interval '{days} days 24 hours'"
            );
            while instance.sql(&is_done).await? != "t" {
                sleep(Duration::from_secs(1)).await;
            }
            Ok(started.elapsed())
        };
        let (took, latency) = sender.on_a_beat(SENDS_A_SECOND, removing).await?;
        let after = instance.count("select count(*) from deliveries").await?;
        let removed = before + latency.count() - after;
        println!("  {removed} deliveries removed {how}, {took:.0?} after the setting changed");
        println!("  {SENDS_A_SECOND} sends a second meanwhile: reply {}", latency);
    }
    Ok(())
}
