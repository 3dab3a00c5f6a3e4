//! What each command does.

mod config;
mod demo;
mod doctor;
mod templates;
mod tenant;
mod up;

use std::sync::Arc;

use anyhow::{Context, Result};
use domain::Channel;
use service::{Service, operator::Presence};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use crate::{
    cli::{Command, Settings},
    http, process,
};

pub async fn run(command: Command) -> Result<()> {
    match command {
        Command::Up { owner, settings } => up::run(&owner, settings).await,
        Command::Demo { listen } => demo::run(listen).await,
        Command::Operator(settings) => {
            println!("{}", tenant::connect(settings).await?.operator_link());
            Ok(())
        }
        Command::Serve(mut settings) => {
            let stop = process::stop_signal()?;
            let listener = listen(&mut settings).await?;
            let service = start(&settings.with_saved()).await?;
            println!("Tidings is listening on http://{}", listener.local_addr()?);
            run_until(&stop, &service, Some(listener), &[]).await;
            Ok(())
        }
        Command::Work { channels, settings } => {
            let stop = process::stop_signal()?;
            let service = start(&settings.with_saved()).await?;
            let channels = if channels.is_empty() { Channel::ALL } else { &channels };
            let names: Vec<_> = channels.iter().map(|channel| channel.as_str()).collect();
            println!("Tidings is sending {}", names.join(", "));
            run_until(&stop, &service, None, channels).await;
            Ok(())
        }
        Command::Migrate(settings) => {
            service::migrate(settings.with_saved().database_url()?).await?;
            println!("The database is up to date.");
            Ok(())
        }
        Command::Doctor(settings) => doctor::run(settings).await,
        Command::Reseal(settings) => {
            let count = tenant::connect(settings).await?.reseal().await.map_err(tenant::explain)?;
            println!(
                "Encrypted {count} values anew. The other secrets now open only links that are already out."
            );
            Ok(())
        }
        Command::Openapi => {
            println!("{:#}", crate::api::described_routes().1);
            Ok(())
        }
        Command::Tenant(command) => tenant::run(command).await,
        Command::Templates { verb, options } => templates::run(verb, options).await,
    }
}

/// For a process that serves or sends.
async fn start(settings: &Settings) -> Result<Arc<Service>> {
    let service = Service::start(settings.config()?).await?;
    service.notice_restore(settings.after_restore == "send").await.map_err(tenant::explain)?;
    if let Some(address) = &settings.metrics_listen {
        let listener = bind(address, "TIDINGS_METRICS_LISTEN").await?;
        println!("Metrics are at http://{}/metrics", listener.local_addr()?);
        http::prometheus::start(listener, service.clone())?;
    }
    Ok(service)
}

async fn bind(address: &str, setting: &str) -> Result<TcpListener> {
    let hint = || format!("cannot listen on {address}; choose another address with {setting}");
    TcpListener::bind(address).await.with_context(hint)
}

/// Also replaces the setting with the address that it came to, which matters for port 0.
async fn listen(settings: &mut Settings) -> Result<TcpListener> {
    let listener = bind(&settings.listen, "TIDINGS_LISTEN").await?;
    settings.listen = listener.local_addr()?.to_string();
    Ok(listener)
}

/// Serves if given a listener, and sends on any channels given.
async fn run_until(
    stop: &CancellationToken,
    service: &Arc<Service>,
    listener: Option<TcpListener>,
    channels: &[Channel],
) {
    let host = nix::unistd::gethostname().unwrap_or_default().to_string_lossy().into_owned();
    let presence = Presence::new(host, listener.is_some(), channels);
    let serving = async {
        if let Some(listener) = listener {
            tokio::join!(
                http::serve(listener, service, stop),
                worker::watch_limits(service, stop),
                worker::feed_streams(service, stop)
            );
        }
    };
    let working = async {
        if !channels.is_empty() {
            worker::work(service, channels, stop).await;
        }
    };
    tokio::join!(serving, working, worker::keep_house(service, &presence, stop));
    service.finish().await;
}
