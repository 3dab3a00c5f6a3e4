//! The command line. Every setting is a flag or an environment variable.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum, value_parser};
use domain::{Channel, Span, TenantId, address::Email};
use ipnet::IpNet;
use service::Guard;

/// A multi-tenant notification service.
#[derive(Parser)]
#[command(name = "tidings", version)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[arg(long, global = true, env = "TIDINGS_LOG_FORMAT", default_value = "text", value_parser = ["text", "json"])]
    pub log_format: String,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run everything in one process, with a private Postgres and Redis unless given others
    Up {
        /// Who owns the tenant that the first start creates
        #[arg(long, default_value = "owner@localhost")]
        owner: Email,
        #[command(flatten)]
        settings: Settings,
    },
    /// Show the dashboard with a sample tenant and simulated traffic, keeping nothing
    Demo {
        #[arg(long, env = "TIDINGS_LISTEN", default_value = "127.0.0.1:8080")]
        listen: String,
    },
    /// Print a link to the operator's console
    Operator(Settings),
    /// Serve the API and the dashboard
    Serve(Settings),
    /// Send what is waiting
    Work {
        /// Send only on these, such as email,sms
        #[arg(long, value_delimiter = ',', value_parser = channel)]
        channels: Vec<Channel>,
        #[command(flatten)]
        settings: Settings,
    },
    /// Bring the database up to this version
    Migrate(Settings),
    /// Check the settings, and the connections to Postgres and Redis
    Doctor(Settings),
    /// Encrypt with TIDINGS_SECRET all that one of TIDINGS_OTHER_SECRETS had
    Reseal(Settings),
    /// Print the API's OpenAPI document
    Openapi,
    /// Manage tenants
    #[command(subcommand)]
    Tenant(TenantCommand),
    /// Keep a tenant's templates as files
    Templates {
        verb: TemplatesVerb,
        #[command(flatten)]
        options: TemplatesOptions,
    },
}

#[derive(Clone, Copy, ValueEnum)]
pub enum TemplatesVerb {
    /// Write the newest versions to the folder
    Pull,
    /// Compile the files and render their samples, storing nothing
    Check,
    /// Check, and then add a version of each that has changed
    Push,
}

#[derive(Args)]
pub struct TemplatesOptions {
    #[arg(default_value = "templates")]
    pub folder: PathBuf,
    /// Where Tidings is
    #[arg(long, env = "TIDINGS_URL", default_value = "http://127.0.0.1:8080")]
    pub url: String,
    /// An API key with the scope `templates`
    #[arg(long, env = "TIDINGS_KEY", hide_env_values = true)]
    pub key: String,
    /// With push: publish each template's newest version in the key's environment
    #[arg(long)]
    pub publish: bool,
    /// Go on even if that replaces changes made on the other side
    #[arg(long)]
    pub force: bool,
}

#[derive(Subcommand)]
pub enum TenantCommand {
    /// Create a tenant, and print its id, its keys and its owner's link as JSON
    Create {
        name: String,
        #[arg(long)]
        owner: Email,
        #[command(flatten)]
        limits: LimitFlags,
        #[command(flatten)]
        settings: Settings,
    },
    /// Change a tenant's limits, and print them as JSON
    Limit {
        id: TenantId,
        #[command(flatten)]
        limits: LimitFlags,
        #[command(flatten)]
        settings: Settings,
    },
    /// Delete a tenant and all that it has, for good
    Delete {
        id: TenantId,
        /// Its name, to show that you mean this one
        #[arg(long)]
        name: String,
        #[command(flatten)]
        settings: Settings,
    },
}

#[derive(Args)]
pub struct LimitFlags {
    /// Recipients a second, in each environment [a new tenant gets 20000]
    #[arg(long, value_parser = value_parser!(i32).range(1..))]
    pub rate_limit: Option<i32>,
    /// Queued deliveries, in each environment [a new tenant gets 5000000]
    #[arg(long, value_parser = value_parser!(i64).range(1..))]
    pub backlog_limit: Option<i64>,
}

#[derive(Parser)]
#[command(next_help_heading = "Settings")]
pub struct Settings {
    /// Where `up` keeps its servers and secret, and where other commands look for them
    #[arg(long, env = "TIDINGS_DATA", default_value = "tidings-data", value_name = "DIR")]
    pub data: PathBuf,
    #[arg(long, env = "DATABASE_URL", hide_env_values = true)]
    pub database_url: Option<String>,
    #[arg(long, env = "REDIS_URL", hide_env_values = true)]
    pub redis_url: Option<String>,
    /// Encrypts provider credentials; 32 or more characters
    #[arg(long, env = "TIDINGS_SECRET", hide_env_values = true)]
    pub secret: Option<String>,
    /// Earlier or coming secrets, which only decrypt, separated by commas
    #[arg(long, env = "TIDINGS_OTHER_SECRETS", hide_env_values = true, value_delimiter = ',')]
    pub other_secrets: Vec<String>,
    #[arg(long, env = "TIDINGS_LISTEN", default_value = "127.0.0.1:8080")]
    pub listen: String,
    /// Where to serve /metrics for Prometheus [default: nowhere]
    #[arg(long, env = "TIDINGS_METRICS_LISTEN")]
    pub metrics_listen: Option<String>,
    /// Addresses or ranges of the proxies whose X-Forwarded-For is believed, separated by commas
    #[arg(long, env = "TIDINGS_PROXIES", value_delimiter = ',', value_parser = Guard::parse_range)]
    pub proxies: Vec<IpNet>,
    /// The most days that any tenant's content and history are kept [default: no limit]
    #[arg(long, env = "TIDINGS_KEEP_DAYS", value_parser = value_parser!(i32).range(1..=3650))]
    pub keep_days: Option<i32>,
    /// What becomes of work that has come due in a database restored from a dump
    #[arg(long, env = "TIDINGS_AFTER_RESTORE", default_value = "hold", value_parser = ["hold", "send"])]
    pub after_restore: String,
    /// Where people reach this service [default: the address that it listens on]
    #[arg(long, env = "TIDINGS_PUBLIC_URL", value_parser = public_url)]
    pub public_url: Option<String>,
    /// Hosts or ranges that tenants may use although they are not public, separated by commas
    #[arg(long, env = "TIDINGS_ALLOW_HOSTS")]
    pub allow_hosts: Option<Guard>,
    /// Whether anyone may sign up and create a tenant
    #[arg(long, env = "TIDINGS_SIGN_UP", default_value = "open", value_parser = ["open", "closed"])]
    pub sign_up: String,
    /// A live API key to send the dashboard's own mail with; without one, links are printed
    #[arg(long, env = "TIDINGS_MAIL_KEY", hide_env_values = true)]
    pub mail_key: Option<String>,
    /// The longest that one call to a provider may take
    #[arg(long, env = "TIDINGS_PROVIDER_TIMEOUT", default_value = "20s", value_parser = wait)]
    pub provider_timeout: Span,
    /// The wait after a first failed attempt; the second is four times as long
    #[arg(long, env = "TIDINGS_RETRY_DELAY", default_value = "5s", value_parser = wait)]
    pub retry_delay: Span,
}

fn channel(name: &str) -> Result<Channel, &'static str> {
    name.parse().map_err(|_| "use email, sms, push or in_app")
}

fn public_url(text: &str) -> Result<String, &'static str> {
    let is_web = text.starts_with("https://") || text.starts_with("http://");
    let has_host = reqwest::Url::parse(text).is_ok_and(|url| url.has_host());
    let url = (is_web && has_host).then(|| text.trim_end_matches('/').to_owned());
    url.ok_or("use an address such as https://notify.example.com")
}

fn wait(text: &str) -> Result<Span, &'static str> {
    let span: Span = text.parse()?;
    (10..=3_600_000).contains(&span.0.as_millis()).then_some(span).ok_or("use from 10ms to 1h")
}

#[cfg(test)]
mod tests {
    use super::public_url;

    #[test]
    fn a_public_url_needs_a_host() {
        for text in ["https://", "http:///", "https://:8080", "notify.example.test"] {
            assert!(public_url(text).is_err(), "{text}");
        }
        assert_eq!(public_url("http://localhost:8080/").unwrap(), "http://localhost:8080");
    }
}
