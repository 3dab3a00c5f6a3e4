//! From what a notification stores to one recipient's message.

use std::{borrow::Cow, sync::Arc};

use domain::{Channel, Content, Message, TemplateId, recipient::Kind};
use ledger::{Scope, claim, recipients::Recipient};
use templates::{Context, Data};

use crate::{Result, Service};

/// A notification's content for one channel, shared by its deliveries in a claim.
pub enum Source {
    Inline(Option<Message>),
    Template { id: TemplateId, version: i32, data: Option<Arc<Data>> },
}

impl Source {
    pub fn new(stored: claim::Source, channel: Channel) -> Self {
        match stored.template {
            Some((id, version)) => Self::Template { id, version, data: stored.data.map(Data::new) },
            None => {
                let content = stored.content.and_then(|json| serde_json::from_str(&json).ok());
                Self::Inline(content.and_then(|content: Content| content.on(channel)))
            }
        }
    }
}

impl Service {
    /// The inner error says why this message can never be made.
    pub(crate) async fn render<'a>(
        &self,
        scope: Scope,
        source: &'a Source,
        channel: Channel,
        Recipient { identity, profile, .. }: &Recipient,
        own_data: Option<String>,
    ) -> Result<Result<Cow<'a, Message>, String>> {
        let (version, data) = match source {
            Source::Inline(Some(message)) => return Ok(Ok(Cow::Borrowed(message))),
            Source::Inline(None) => return Ok(Err("The content is no longer stored.".to_owned())),
            Source::Template { id, version, data } => {
                (self.template_version(scope, *id, *version).await?, data)
            }
        };
        let known_as = (identity.kind == Kind::Known).then_some(identity.handle.as_str());
        let layers = data.iter().cloned().chain(own_data.map(Data::new)).collect();
        let rendered =
            version.template.render(channel, Context::new(known_as, profile, layers)).await;
        Ok(rendered.map(Cow::Owned).map_err(|error| error.to_string()))
    }
}
