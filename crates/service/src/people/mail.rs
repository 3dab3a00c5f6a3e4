//! The service's own mail. It goes through Tidings like any other, with the key that the operator
//! names; without one, the operator is given the link to pass on.

use std::io::{Write, stdout};

use domain::{Channel, Mode, member::Purpose, new_id};
use serde_json::json;

use super::Link;
use crate::{Caller, Result, Service};

fn words(link: &Link) -> (String, String) {
    let team = link.tenant_name.as_deref().unwrap_or_default();
    match link.purpose {
        Purpose::SignUp => (
            "Confirm your address for Tidings".to_owned(),
            "Follow this link within a day to choose a password and finish signing up:".to_owned(),
        ),
        Purpose::Password => (
            "Set your Tidings password".to_owned(),
            "This address has a Tidings account. Follow this link within an hour to choose a new \
             password for it:"
                .to_owned(),
        ),
        Purpose::Invitation => (
            "You are invited to a team on Tidings".to_owned(),
            format!("You are invited to join “{team}”. Follow this link within a week to accept:"),
        ),
    }
}

impl Service {
    /// Says whether it was mailed.
    pub(super) async fn mail_link(&self, link: &Link, url: &str) -> bool {
        match self.send_link(link, url).await {
            Ok(true) => return true,
            Ok(false) => {}
            Err(error) => tracing::error!(code = error.code(), "cannot send with TIDINGS_MAIL_KEY"),
        }
        // Standard output and not the log, which must hold no secret.
        let _ =
            writeln!(stdout(), "No mail can be sent, so give this link to {}: {url}", link.email);
        false
    }

    /// Who the service sends its own mail as. None when there is nothing to send with.
    pub(crate) async fn mailer(&self) -> Result<Option<Caller>> {
        let Some(key) = &self.config.mail_key else { return Ok(None) };
        let caller = self.authenticate(key, new_id()).await?;
        let can_send = caller.setup.scope.mode == Mode::Live && caller.setup.serves(Channel::Email);
        Ok(can_send.then_some(caller))
    }

    /// False when there is nothing to send with.
    async fn send_link(&self, link: &Link, url: &str) -> Result<bool> {
        let Some(caller) = self.mailer().await? else { return Ok(false) };
        let (subject, lead) = words(link);
        let text = format!("{lead}\n\n{url}\n\nIf you did not expect this, you can ignore it.\n");
        let request = json!({
            "key": link.id, "to": {"email": link.email}, "category": "security",
            "expires_at": link.expires_at, "content": {"email": {"subject": subject, "text": text}},
        });
        self.send(&caller, request.to_string().as_bytes(), None).await.map(|_| true)
    }
}
