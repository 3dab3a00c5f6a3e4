//! The links that recipients are given. Each is sealed, so it names one person and cannot be altered.

use domain::{CategoryId, EnvironmentId, Permission, RecipientId, Time};
use serde::Serialize;
use utoipa::ToSchema;

use crate::{Caller, Error, Result, Service, recipients::id_of};

/// Stands in for a token wherever a message is only shown.
const DUMMY: &str = "preview";

/// Whose preferences, and for a link in optional mail, its category and address.
pub(crate) struct Pass {
    pub environment: EnvironmentId,
    pub recipient: RecipientId,
    pub mail: Option<(CategoryId, String)>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct RecipientLinks {
    /// Whoever has it can change this person's preferences. It does not expire.
    pub preferences_url: String,
    /// Opens this person's inbox and preferences from a browser or an app.
    pub inbox_token: String,
    pub inbox_token_expires_at: Time,
}

#[derive(Debug, Clone)]
pub(crate) struct Links {
    pub preferences: String,
    pub unsubscribe: String,
}

impl Service {
    fn links_with(&self, token: &str, is_mail: bool) -> Links {
        let preferences = format!("{}/p/{token}", self.public_url());
        let unsubscribe = preferences.clone() + if is_mail { "/unsubscribe" } else { "" };
        Links { preferences, unsubscribe }
    }

    /// Mail that has gone out holds these for good, so their contents must keep their meaning.
    pub(crate) fn links(
        &self,
        environment: EnvironmentId,
        recipient: RecipientId,
        mail: Option<(CategoryId, &str)>,
    ) -> Links {
        let contents =
            (environment.0, recipient.0, mail.map(|(category, address)| (category.0, address)));
        self.links_with(&self.vault.seal_token(b"preferences", contents), mail.is_some())
    }

    pub(crate) fn dummy_links(&self) -> Links {
        self.links_with(DUMMY, true)
    }

    pub(super) fn read_pass(&self, token: &str) -> Result<Pass> {
        let (environment, recipient, mail): (i32, i64, Option<(i32, String)>) =
            self.vault.open_token(b"preferences", token)?;
        let mail = mail.map(|(category, address)| (category.into(), address));
        Ok(Pass { environment: environment.into(), recipient: recipient.into(), mail })
    }

    pub(super) fn data_link(&self, pass: &Pass, expires_at: Time) -> String {
        let token =
            self.vault.seal_token(b"data", (pass.environment.0, pass.recipient.0, expires_at));
        format!("{}/my-data/{token}", self.public_url())
    }

    pub(super) fn read_data_link(&self, token: &str) -> Result<Pass> {
        let (environment, recipient, expires_at): (i32, i64, Time) =
            self.vault.open_token(b"data", token)?;
        let pass =
            Pass { environment: environment.into(), recipient: recipient.into(), mail: None };
        (Time::now() < expires_at).then_some(pass).ok_or(Error::NotFound("link"))
    }

    pub async fn recipient_links(&self, caller: &Caller, id: &str) -> Result<RecipientLinks> {
        let scope = caller.allowed_to(Permission::Recipients)?;
        let id = id_of(&mut *self.db.connection().await?, scope, id).await?;
        let (inbox_token, inbox_token_expires_at) = self.inbox_token(scope.environment, id);
        let preferences_url = self.links(scope.environment, id, None).preferences;
        Ok(RecipientLinks { preferences_url, inbox_token, inbox_token_expires_at })
    }
}
