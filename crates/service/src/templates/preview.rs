//! What a draft would look like, before it is saved.

use std::sync::Arc;

use domain::{
    Channel, Content, Message, Money, Permission,
    fit::SmsSize,
    send::check_priority,
    template::{Draft, Snippet, tidy},
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use templates::Context;
use utoipa::ToSchema;

use super::snippets::replace;
use crate::{Caller, Result, Service, dispatch::Made, intake::named_category};

#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct PreviewRequest {
    /// Its `sample` is the data. A variable that the sample lacks shows as its name in brackets.
    pub template: Draft,
    /// A recipient's locale. By default, the default content and every locale.
    pub locale: Option<String>,
    /// By default, all that it covers.
    pub channel: Option<Channel>,
    /// In place of the stored ones.
    #[serde(default)]
    pub snippets: Vec<Snippet>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Preview {
    /// The paths of the data that it reads.
    pub variables: Vec<String>,
    pub messages: Vec<Rendition>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Rendition {
    /// Empty for the default content.
    pub locale: String,
    pub channel: Channel,
    pub content: Option<Message>,
    /// Why there is no content.
    pub error: Option<String>,
    /// How it was changed to fit.
    pub note: Option<String>,
    pub sms: Option<SmsSize>,
    /// Through this environment's provider.
    pub cost: Money,
    /// Without what sending adds, so that it can be sent as a test.
    #[serde(skip)]
    pub bare: Content,
}

/// Gives each variable that has no value its own name.
pub(super) fn fill_in(data: &mut Value, variables: &[String]) {
    // Longest first, so that `order.total` makes `order` an object.
    for path in variables.iter().rev() {
        let slot = path.split('.').try_fold(&mut *data, |parent, key| {
            (parent.is_null() || parent.is_object()).then(|| &mut parent[key])
        });
        if let Some(slot) = slot.filter(|slot| slot.is_null()) {
            *slot = json!(format!("[{path}]"));
        }
    }
}

impl Service {
    pub async fn preview(&self, caller: &Caller, request: PreviewRequest) -> Result<Preview> {
        let (scope, setup) = (caller.allowed_to_see(Permission::Templates)?, &caller.setup);
        let PreviewRequest { template: mut draft, locale, channel, snippets: given } = request;
        draft.normalise()?;
        let category = named_category(setup, &draft.category)?;
        draft.priority.iter().try_for_each(|&priority| check_priority(priority, category))?;
        let mut snippets = self.snippets_of(scope).await?;
        for snippet in given {
            let snippet = Snippet { source: tidy(&snippet.source), ..snippet };
            replace(&mut snippets, snippet.clone());
            let field = format!("snippets.{}/{}", snippet.kind, snippet.key);
            // A partial may include one that comes later in the list, and is checked where it is used.
            match templates::check_snippet(snippet, snippets.clone()).await {
                Err(invalid) if !invalid.detail.contains("there is no partial") => {
                    return Err(domain::Invalid { field, ..invalid }.into());
                }
                _ => {}
            }
        }
        if let Some(locale) = &locale {
            draft.locales.retain(|tag, _| locale == tag || locale.starts_with(&format!("{tag}-")));
        }
        let locales: Vec<_> = locale.map_or_else(
            || draft.contents().map(|(tag, _)| tag.to_owned()).collect(),
            |only| vec![only],
        );
        let (mut data, language) =
            (Value::Object(draft.sample.clone()), draft.default_locale.clone());
        let template = Arc::new(templates::build(draft, snippets).await?.1);
        let (variables, links, mut messages) =
            (template.variables(), self.dummy_links(), Vec::new());
        fill_in(&mut data, &variables);
        let layers = setup.layers(None, Some(data.to_string()));
        for locale in locales {
            for channel in template
                .channels()
                .into_iter()
                .filter(|&each| channel.is_none_or(|only| only == each))
            {
                let context = Context::for_anyone(
                    &locale,
                    &setup.rules.zone,
                    [&links.preferences, &links.unsubscribe],
                    layers.clone(),
                );
                let mut bare = Content::default();
                let made = template
                    .render(channel, context)
                    .await
                    .map_err(|error| error.to_string())
                    .and_then(|mut message| {
                        if let Message::Email(email) = &mut message
                            && email.subject.is_empty()
                        {
                            "(no subject)".clone_into(&mut email.subject);
                        }
                        bare.set(message.clone());
                        let language =
                            Some(&*locale).filter(|tag| !tag.is_empty()).or(language.as_deref());
                        Made::finish(message, setup, category, language, &links)
                    });
                let (content, note, error) = made.map_or_else(
                    |why| (None, None, Some(why)),
                    |made| (Some(made.message), made.note, None),
                );
                let choices = setup.choices((channel, category), None, None, Default::default());
                let price = choices.first().map(|choice| choice.price).unwrap_or_default();
                let (sms, cost) = (
                    content.as_ref().and_then(Message::sms_size),
                    content.as_ref().map_or(price, |message| message.cost(price)),
                );
                messages.push(Rendition {
                    locale: locale.clone(),
                    channel,
                    content,
                    error,
                    note,
                    sms,
                    cost,
                    bare,
                });
            }
        }
        Ok(Preview { variables, messages })
    }
}
