//! `tidings tenant`.

use std::sync::Arc;

use anyhow::Result;
use serde_json::json;
use service::{
    Service,
    tenants::{Limits, OPERATOR_LIMITS},
};

use crate::cli::{Settings, TenantCommand};

pub async fn run(command: TenantCommand) -> Result<()> {
    let output = match command {
        TenantCommand::Create { name, owner, limits, settings } => {
            let limits = Limits {
                rate: limits.rate_limit.unwrap_or(OPERATOR_LIMITS.rate),
                backlog: limits.backlog_limit.unwrap_or(OPERATOR_LIMITS.backlog),
            };
            json!(
                connect(settings)
                    .await?
                    .create_tenant(&name, &owner, limits)
                    .await
                    .map_err(explain)?
            )
        }
        TenantCommand::Limit { id, limits, settings } => {
            let service = connect(settings).await?;
            let set = service.set_limits(id, limits.rate_limit, limits.backlog_limit).await;
            let Limits { rate, backlog } = set.map_err(explain)?;
            json!({"id": id, "rate_limit": rate, "backlog_limit": backlog})
        }
        TenantCommand::Delete { id, name, settings } => {
            connect(settings).await?.delete_tenant(id, &name).await.map_err(explain)?;
            json!({"id": id, "deleted": true})
        }
    };
    println!("{output:#}");
    Ok(())
}

pub async fn connect(settings: Settings) -> Result<Arc<Service>> {
    let mut settings = settings.with_saved();
    // These commands never reach Redis, so they do not insist on knowing where it is.
    settings.redis_url.get_or_insert_with(|| "redis://unused.invalid".to_owned());
    Ok(Service::start(settings.config()?).await?)
}

/// The operator, unlike an API's caller, is told the cause.
pub fn explain(error: service::Error) -> anyhow::Error {
    match (error.cause(), error.field()) {
        (Some(cause), _) => anyhow::anyhow!("{cause}"),
        (None, Some(field)) => anyhow::anyhow!("{field}: {error}"),
        (None, None) => error.into(),
    }
}
