//! From what a notification stores to one recipient's message.

use std::sync::Arc;

use domain::{
    Category, Channel, Content, Message, TemplateId, attachment::Attachment, content::Notice,
    send::Fallback, wording::Wording,
};
use ledger::{claim, recipients::Recipient};
use templates::{Context, Data};

use super::footer;
use crate::{Result, Service, center::Links, directory::Setup};

/// A notification's content for one channel, shared by its deliveries in a claim.
pub struct Source {
    words: Words,
    attachments: Vec<Attachment>,
}

enum Words {
    Inline(Option<Box<Message>>),
    Template { id: TemplateId, version: i32, data: Option<Arc<Data>>, fallback: Option<Fallback> },
}

impl Source {
    pub fn new(stored: claim::Source, channel: Channel) -> Self {
        fn read<T: serde::de::DeserializeOwned>(json: Option<String>) -> Option<T> {
            serde_json::from_str(&json?).ok()
        }
        let words = match stored.template {
            Some((id, version)) => Words::Template {
                id,
                version,
                data: stored.data.map(Data::new),
                fallback: read(stored.content),
            },
            None => Words::Inline(
                read(stored.content).and_then(|content: Content| content.on(channel).map(Box::new)),
            ),
        };
        Self {
            words,
            attachments: read(stored.attachments.filter(|_| channel == Channel::Email))
                .unwrap_or_default(),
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

/// A message as it goes to a provider.
pub struct Made {
    pub message: Message,
    /// Whether it is mail that its recipient can unsubscribe from by its link.
    pub has_links: bool,
    /// How it differs from what was written.
    pub note: Option<String>,
}

impl Made {
    /// The error says why it cannot go.
    pub(crate) fn finish(
        mut message: Message,
        setup: &Setup,
        category: &Category,
        locale: Option<&str>,
        links: &Links,
    ) -> Result<Self, String> {
        let channel = message.channel();
        message.validate().map_err(|invalid| {
            format!("In {channel}.{}, as it came out: {}", invalid.field, invalid.detail)
        })?;
        let (wording, mut has_links, mut note) = (Wording::for_tags(locale), false, None);
        match &mut message {
            // Whoever got a copy could use them.
            Message::Email(email) if !category.required && !email.has_copies() => {
                footer::add(email, links, wording);
                has_links = true;
            }
            Message::Push(notice) if category.sensitive => {
                *notice = Notice {
                    title: Some(format!("{}: {}", setup.settings.name, wording.new_message)),
                    ..Notice::default()
                };
                note = Some(
                    "Its category is sensitive, so it carries only a neutral title and its id.",
                );
            }
            Message::Push(notice) if !notice.fits_a_push() => {
                notice.cut_to_fit();
                if !notice.fits_a_push() {
                    return Err(
                        "Its link is too long for a push, which takes 4 KB in all.".to_owned()
                    );
                }
                note = Some("Its text was cut to fit the 4 KB that a push takes.");
            }
            _ => {}
        }
        Ok(Self { message, has_links, note: note.map(str::to_owned) })
    }
}

impl Service {
    /// The inner error says why this message can never be made.
    pub(crate) async fn render(
        &self,
        order: Order<'_>,
        links: &Links,
    ) -> Result<Result<Made, String>> {
        let Order { setup, source, channel, category, recipient, own_data } = order;
        let mut message = match &source.words {
            Words::Inline(Some(message)) => (**message).clone(),
            Words::Inline(None) => return Ok(Err("The content is no longer stored.".to_owned())),
            Words::Template { id, version, data, fallback } => {
                let version = self.template_version(setup.scope, *id, *version).await?;
                let (urls, layers) = (
                    [&*links.preferences, &*links.unsubscribe],
                    setup.layers(data.clone(), own_data),
                );
                let context = Context::new(
                    recipient.known_as(),
                    &recipient.profile,
                    &setup.rules.zone,
                    urls,
                    layers,
                );
                let mut message = match version.template.render(channel, context).await {
                    Ok(message) => message,
                    Err(error) => return Ok(Err(error.to_string())),
                };
                fallback.iter().for_each(|fallback| fallback.fill(&mut message));
                message
            }
        };
        if let Message::Email(email) = &mut message {
            email.attachments.clone_from(&source.attachments);
        }
        Ok(Made::finish(message, setup, category, recipient.profile.locale.as_deref(), links))
    }
}
