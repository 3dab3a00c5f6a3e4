//! Checks of an installation's settings and connections. None changes anything.

use std::time::Duration;

use domain::{Permission, Time};
use lanes::Lanes;
use ledger::{Db, installation};

use crate::{Config, Service, StartError};

/// Further apart than this, leases and deadlines mean different things to different machines.
const MOST_DRIFT: Duration = Duration::from_secs(2);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Good,
    /// It runs, but not as production should.
    Warning,
    Fault,
}

#[derive(Default)]
pub struct Findings(pub Vec<(Verdict, String)>);

impl Findings {
    fn expect(&mut self, holds: bool, good: impl Into<String>, otherwise: (Verdict, &str)) {
        self.0.push(if holds {
            (Verdict::Good, good.into())
        } else {
            (otherwise.0, otherwise.1.to_owned())
        });
    }

    fn fault(&mut self, error: impl Into<StartError>) {
        let error = error.into();
        let cause = std::error::Error::source(&error).map(|cause| format!(": {cause}"));
        self.0.push((Verdict::Fault, format!("{error}{}", cause.unwrap_or_default())));
    }
}

async fn postgres(url: &str, found: &mut Findings) -> ledger::Result<()> {
    use Verdict::{Fault, Warning};
    let server = installation::server(&mut Db::new(url)?.patient_connection().await?).await?;
    let (now, most) = (Time::now(), server.max_connections);
    let drift = now.since(server.now).max(server.now.since(now));
    found.expect(
        server.version >= 15,
        format!("Postgres {} answers", server.version),
        (Fault, "Postgres is older than 15"),
    );
    found.expect(
        !server.is_standby,
        "It takes writes",
        (Fault, "DATABASE_URL names a standby; name the primary"),
    );
    found.expect(
        server.is_durable,
        "Its commits reach the disk",
        (Fault, "fsync is off, so a crash can lose what was acknowledged"),
    );
    found.expect(
        drift < MOST_DRIFT,
        "Its clock agrees with this machine's",
        (Fault, "Its clock is 2 seconds or more from this machine's"),
    );
    found.expect(
        server.is_private,
        "The connection is local or encrypted",
        (Warning, "The connection is not encrypted; add sslmode=verify-full to DATABASE_URL"),
    );
    let allowed =
        format!("It allows {most} connections, and a process uses up to {}", Db::MOST_CONNECTIONS);
    found.expect(most >= 2 * Db::MOST_CONNECTIONS as i32, &allowed, (Warning, &allowed));
    Ok(())
}

async fn redis(url: &str, found: &mut Findings) -> lanes::Result<()> {
    let version = Lanes::new(url, "doctor")?.version().await?;
    let parts: Vec<u32> = version.split('.').flat_map(str::parse).collect();
    found.expect(
        parts >= vec![6, 2],
        format!("Redis {version} answers"),
        (Verdict::Fault, "Redis is older than 6.2"),
    );
    Ok(())
}

async fn mail(service: &Service, found: &mut Findings) {
    if service.config.mail_key.is_none() {
        let unset = "TIDINGS_MAIL_KEY is not set, so no alert, reset or invitation is mailed";
        return found.0.push((Verdict::Warning, unset.to_owned()));
    }
    let can_mail =
        matches!(service.mailer().await, Ok(Some(mailer)) if mailer.may(Permission::Send));
    let unfit = "TIDINGS_MAIL_KEY must be a live key with the scope send, of a tenant with an email provider";
    found.expect(can_mail, "TIDINGS_MAIL_KEY can send email", (Verdict::Fault, unfit));
}

pub async fn examine(config: Config) -> Findings {
    let mut found = Findings::default();
    let plain =
        "TIDINGS_PUBLIC_URL is not https, which one-click unsubscribe and secure cookies need";
    found.expect(
        config.public_url.starts_with("https://"),
        format!("Links start with {}", config.public_url),
        (Verdict::Warning, plain),
    );
    if let Err(error) = redis(&config.redis_url, &mut found).await {
        found.fault(error);
    }
    if let Err(error) = postgres(&config.database_url, &mut found).await {
        found.fault(error);
        return found;
    }
    match Service::start(config).await {
        Ok(service) => {
            found.0.push((
                Verdict::Good,
                "The database is migrated, and the secret fits it".to_owned(),
            ));
            mail(&service, &mut found).await;
        }
        Err(error) => found.fault(error),
    }
    found
}
