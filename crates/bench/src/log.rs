//! The dashboard's log with a large history behind it, timed as whole pages.

use anyhow::{Context, Result};
use domain::{Time, time::DAY};

use crate::{
    Options,
    installation::Tenant,
    instance::Instance,
    pages::{FULL, Pages},
};

pub const NOTHING_WAITS: &str = "update deliveries set status = 'handed_off'
    where (environment_id, id) in (select environment_id, delivery_id from waiting); delete from waiting";

pub async fn run(options: &Options) -> Result<()> {
    Instance::during(&options.binary, async |instance| {
        let tenant = instance.create_tenant().await?;
        store_history(instance, &tenant, options.deliveries, 30).await?;
        time_pages(instance, &tenant).await
    })
    .await
}

pub async fn store_history(
    instance: &Instance,
    tenant: &Tenant,
    deliveries: u64,
    days: u32,
) -> Result<()> {
    let tenant = tenant.uuid();
    let names =
        format!("\\set tenant {tenant}\n\\set deliveries {deliveries}\n\\set days {days}\n");
    instance.sql(&(names + include_str!("history.sql"))).await?;
    println!("{deliveries} deliveries over {days} days");
    Ok(())
}

async fn time_pages(instance: &Instance, tenant: &Tenant) -> Result<()> {
    let pages = Pages::sign_in(instance, tenant).await?;
    let long_ago = (Time::now() - 20 * DAY).timestamp().strftime("%Y-%m-%dT%H:%M").to_string();
    for (query, rows) in [
        ("", FULL),
        ("status=handed_off", FULL),
        ("status=suppressed", FULL),
        ("status=failed", FULL),
        ("status=queued", FULL),
        ("status=unknown", 10),
        ("status=in_flight", 0),
        ("status=delivered", 0),
        ("channel=email", FULL),
        ("channel=in_app", 30),
        ("category=promotional", FULL),
        ("category=security", 30),
        ("template=template-4", FULL),
        ("template=template-20", 30),
        ("status=suppressed&channel=sms", 0),
        ("status=suppressed&template=template-20", 3),
        (&format!("until={long_ago}"), FULL),
        (&format!("until={long_ago}&status=failed&channel=email"), FULL),
        (&format!("since={long_ago}&template=template-20"), 0),
        ("search=u1", FULL),
        ("search=u1&status=failed", 0),
        ("search=u1&channel=sms", 10),
        ("search=u1&category=security", 0),
        ("search=u1&status=suppressed", 0),
        ("search=u1&template=template-4", 0),
        ("search=u77", 10),
        ("search=U77@bench.test", 10),
        ("search=%2B447710000077", 10),
        ("search=nobody", 0),
    ] {
        pages.time(&format!("/log?{query}"), rows).await?;
    }
    let page = pages.time("/log?search=order-4321", 10).await?;
    let id = page
        .split("/deliveries/")
        .nth(1)
        .and_then(|rest| rest.split('"').next())
        .context("a link")?;
    pages.time(&format!("/log?search={id}"), 1).await?;
    pages.time(&format!("/log?after={id}"), FULL).await?;
    pages.time(&format!("/deliveries/{id}"), 0).await?;
    pages.time("/log/refused", FULL).await?;
    pages.time("/log/refused?search=u770", 1).await?;
    pages.time("", 8).await.map(drop)
}
