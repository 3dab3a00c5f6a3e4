//! `tidings demo`: the service, simulated providers and a sample tenant, in a folder that is deleted.

mod shop;
mod traffic;

use anyhow::Result;
use clap::Parser;
use domain::Channel;
use service::{Config, Service, tenants::OPERATOR_LIMITS};

use self::shop::Shop;
use super::{
    listen, run_until,
    tenant::explain,
    up::{start_what_is_missing, stop_private},
};
use crate::{cli::Settings, process};

pub async fn run(address: String) -> Result<()> {
    let (stop, folder) = (process::stop_signal()?, tempfile::tempdir()?);
    // Whatever the environment says, it must reach no real database, and send no real mail.
    let mut settings = Settings {
        data: folder.path().to_owned(),
        listen: address,
        database_url: None,
        redis_url: None,
        secret: None,
        public_url: None,
        mail_key: None,
        ..Settings::parse_from(["demo", "--allow-hosts", "127.0.0.1", "--sign-up", "closed"])
    };
    let listener = listen(&mut settings).await?;
    let private = start_what_is_missing(&mut settings).await?;
    service::migrate(settings.database_url()?).await?;
    let service = Service::start(Config { is_demo: true, ..settings.config()? }).await?;
    let owner = "demo@localhost".parse().map_err(anyhow::Error::msg)?;
    let tenant =
        service.create_tenant("Demo shop", &owner, OPERATOR_LIMITS).await.map_err(explain)?;

    let drive = async {
        let _stop_with_it = stop.drop_guard_ref();
        let shop = Shop::open(service.public_url(), &tenant).await?;
        println!(
            "\nThis is a demo: its providers and traffic are simulated, and it keeps nothing.\n\n  \
             Dashboard, after you choose a password:  {}\n  \
             Operator's console:                      {}\n  \
             Live key:                                {}\n",
            tenant.owner_link,
            service.operator_link(),
            tenant.live_key,
        );
        println!("Tidings is listening on {}", service.public_url());
        traffic::drive(&shop).await
    };
    let (driven, ()) = tokio::join!(
        stop.run_until_cancelled(drive),
        run_until(&stop, &service, Some(listener), Channel::ALL)
    );
    stop_private(private).await;
    driven.unwrap_or(Ok(()))
}
