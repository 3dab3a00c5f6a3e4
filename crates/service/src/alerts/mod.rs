//! Alerts: each is raised once, mailed to a tenant's owners and admins, and mailed again as it clears.

mod findings;

use std::time::Duration;

use domain::{AlertId, Permission, Role, time::MINUTE};
pub use ledger::alerts::Alert;
use ledger::{alerts, members};
use serde_json::json;

use crate::{Caller, Error, Page, Paging, Result, Service};

const PERIOD: Duration = Duration::from_secs(5);
/// An alert clears once its condition has been absent for this long, so that it cannot flap.
const CALM: Duration = MINUTE.saturating_mul(2);
const MAILS_AT_ONCE: i64 = 50;
const MOST_READERS: usize = 50;

impl Service {
    /// Newest first. Cleared ones are kept for 90 days.
    pub async fn alerts(&self, caller: &Caller, paging: Paging<AlertId>) -> Result<Page<Alert>> {
        let scope = caller.allowed_to(Permission::Log)?;
        Ok(alerts::list(&mut *self.db.connection().await?, scope, paging).await?)
    }

    pub async fn check_alerts(&self) -> Result<()> {
        if self.lanes.take_turn("alerts", PERIOD).await? {
            let found = self.findings().await?;
            alerts::note_across_tenants(&mut *self.db.connection().await?, &found, CALM).await?;
        }
        Ok(())
    }

    /// Any number of processes may do this at once, because each mail has a key.
    pub async fn mail_alerts(&self) -> Result<()> {
        if self.config.mail_key.is_none() {
            return Ok(());
        }
        let untold =
            alerts::untold_across_tenants(&mut *self.db.connection().await?, MAILS_AT_ONCE).await?;
        for alert in untold {
            let Some(mailer) = self.mailer().await? else { break };
            self.mail_alert(&mailer, &alert).await?;
        }
        Ok(())
    }

    async fn mail_alert(&self, mailer: &Caller, alert: &Alert) -> Result<()> {
        let setup = self.setup(alert.environment).await?;
        let team = members::list(&mut *self.db.connection().await?, setup.scope).await?;
        let readers = team.iter().filter(|member| matches!(member.role, Role::Owner | Role::Admin));
        let to: Vec<_> =
            readers.take(MOST_READERS).map(|member| json!({"email": member.email})).collect();
        let (state, lead) = match alert.cleared_at {
            None => ("Alert", ""),
            Some(_) => ("Cleared", "This is over. When it was last seen: "),
        };
        let subject = format!("{state} for {}: {}", setup.settings.name, alert.kind.title());
        let page = format!("{}/t/{}/live/attention", self.public_url(), setup.scope.tenant);
        let text = format!("{lead}{}\n\n{page}\n", alert.summary);
        let request = json!({
            "key": format!("{} {state}", alert.id), "to": to, "category": "transactional",
            "content": {"email": {"subject": subject, "text": text}},
        });
        match self.send(mailer, request.to_string().as_bytes(), None).await {
            // Another process has mailed it, with a summary from another moment.
            Ok(_) | Err(Error::Conflict(_)) => {}
            // It would be refused again, and must not hold up other tenants' alerts.
            Err(Error::Invalid(invalid)) => {
                tracing::error!(field = invalid.field, "an alert cannot be mailed")
            }
            Err(error) => return Err(error),
        }
        Ok(alerts::set_told(&mut *self.db.connection().await?, setup.scope, alert).await?)
    }
}
