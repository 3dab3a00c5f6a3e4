//! From what a notification stores to one recipient's message.

use std::{borrow::Cow, sync::Arc};

use domain::{Category, Channel, Content, Message, TemplateId, wording::Wording};
use ledger::{claim, recipients::Recipient};
use templates::{Context, Data};

use super::footer;
use crate::{Result, Service, center::Links, directory::Setup};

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

/// What to make a message from.
pub struct Order<'a> {
    pub setup: &'a Setup,
    pub source: &'a Source,
    pub channel: Channel,
    pub category: &'a Category,
    pub recipient: &'a Recipient,
    pub own_data: Option<String>,
}

impl Order<'_> {
    pub fn is_optional_mail(&self) -> bool {
        self.channel == Channel::Email && !self.category.required
    }
}

impl Service {
    /// The inner error says why this message can never be made.
    pub(crate) async fn render<'a>(
        &self,
        order: Order<'a>,
        links: &Links,
    ) -> Result<Result<Cow<'a, Message>, String>> {
        let (recipient, is_optional_mail) = (order.recipient, order.is_optional_mail());
        let mut message = match order.source {
            Source::Inline(Some(message)) => Cow::Borrowed(message),
            Source::Inline(None) => return Ok(Err("The content is no longer stored.".to_owned())),
            Source::Template { id, version, data } => {
                let version = self.template_version(order.setup.scope, *id, *version).await?;
                let layers = data.iter().cloned().chain(order.own_data.map(Data::new)).collect();
                let urls = [&*links.preferences, &*links.unsubscribe];
                let context = Context::new(recipient.known_as(), &recipient.profile, urls, layers);
                match version.template.render(order.channel, context).await {
                    Ok(message) => Cow::Owned(message),
                    Err(error) => return Ok(Err(error.to_string())),
                }
            }
        };
        if is_optional_mail && let Message::Email(email) = message.to_mut() {
            footer::add(email, links, Wording::for_tags(recipient.profile.locale.as_deref()));
        }
        Ok(Ok(message))
    }
}
