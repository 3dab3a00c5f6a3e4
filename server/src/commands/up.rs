//! `tidings up`: everything in one process, with whatever servers it was not given.

use anyhow::Result;
use domain::{Channel, address::Email};
use private_servers::{Folder, Server, start_postgres, start_redis};
use service::tenants::{NewTenant, OPERATOR_LIMITS};

use super::{config::SAVED_SETTINGS, listen, run_until, start, tenant::explain};
use crate::{cli::Settings, process};

pub async fn run(owner: &Email, mut settings: Settings) -> Result<()> {
    let stop = process::stop_signal()?;
    let listener = listen(&mut settings).await?;
    let private = start_what_is_missing(&mut settings).await?;

    service::migrate(settings.database_url()?).await?;
    let service = start(&settings).await?;
    if !service.has_tenants().await.map_err(explain)? {
        let tenant = service.create_tenant("My company", owner, OPERATOR_LIMITS).await;
        println!("{}", welcome(service.public_url(), owner, &tenant.map_err(explain)?));
    }
    println!("Tidings is listening on http://{}", settings.listen);
    run_until(&stop, &service, Some(listener), Channel::ALL).await;

    stop_private(private).await;
    Ok(())
}

type Private = Option<(Folder, Vec<Server>)>;

pub async fn stop_private(private: Private) {
    if let Some((_folder, servers)) = private {
        for server in servers {
            server.stop().await;
        }
    }
}

pub async fn start_what_is_missing(settings: &mut Settings) -> Result<Private> {
    if settings.database_url.is_some() && settings.redis_url.is_some() && settings.secret.is_some()
    {
        return Ok(None);
    }
    let folder = Folder::open(&settings.data)?;
    let secret_was_given = settings.secret.is_some();
    let mut servers = Vec::new();
    if settings.database_url.is_none() {
        let postgres = start_postgres(&folder).await?;
        settings.database_url = Some(postgres.url().to_owned());
        servers.push(postgres);
    }
    if settings.redis_url.is_none() {
        let redis = start_redis(&folder).await?;
        settings.redis_url = Some(redis.url().to_owned());
        servers.push(redis);
    }
    if !secret_was_given {
        settings.secret = Some(folder.secret("secret")?);
    }
    settings.public_url = Some(settings.public_url());
    // An operator who supplies the secret keeps it apart from the data on purpose.
    let saved = settings
        .shared()
        .into_iter()
        .filter(|(name, _)| !(secret_was_given && *name == "TIDINGS_SECRET"));
    let lines = saved.filter_map(|(name, value)| Some(format!("{name}={}\n", value.as_ref()?)));
    folder.write(SAVED_SETTINGS, &lines.collect::<String>())?;
    Ok(Some((folder, servers)))
}

fn welcome(url: &str, owner: &Email, tenant: &NewTenant) -> String {
    let NewTenant { live_key, test_key, owner_link, .. } = tenant;
    let first = r#"{"to": {"email": "you@example.com"}, "content": {"email": {"subject": "Hello from Tidings", "text": "It works."}}}"#;
    format!(
        "
Welcome to Tidings. The dashboard is at {url}
You sign in as {owner}. Choose your password here:

  {owner_link}

Your first tenant's keys are shown only this once:

  test  {test_key}   sends to the sandbox
  live  {live_key}   sends through your providers

Send a first notification:

  curl {url}/v1/notifications -H 'Authorization: Bearer {test_key}' -H 'Content-Type: application/json' -d '{first}'

See what the sandbox captured:

  curl {url}/v1/sandbox/messages -H 'Authorization: Bearer {test_key}'

The API's reference is at {url}/reference
"
    )
}
