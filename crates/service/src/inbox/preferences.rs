//! A person's preferences, with the names that their own page would give them.

use domain::{
    Channel,
    consent::{Change, Switches},
    wording::Wording,
};
use serde::Serialize;
use utoipa::ToSchema;

use super::Reader;
use crate::{
    Error, Result, Service,
    center::{Center, Pass},
};

#[derive(Debug, Serialize, ToSchema)]
pub struct InboxPreferences {
    /// Those that could reach them.
    pub channels: Vec<Choice>,
    pub categories: Vec<CategoryChoice>,
    pub topics: Vec<Choice>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Choice {
    pub key: String,
    pub name: String,
    pub on: bool,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct CategoryChoice {
    pub key: String,
    pub name: String,
    pub required: bool,
    pub channels: Switches,
}

impl Reader {
    fn pass(&self) -> Pass {
        Pass { environment: self.setup.scope.environment, recipient: self.recipient, mail: None }
    }
}

impl Service {
    pub async fn inbox_preferences(&self, reader: &Reader) -> Result<InboxPreferences> {
        let Center { categories, channels, topics, preferences: said, locale, is_erased, .. } =
            self.center_of(reader.pass()).await?;
        if is_erased {
            return Err(Error::NotFound("recipient"));
        }
        let (wording, channels) =
            (Wording::for_tags(locale.as_deref()), channels.iter().map(|(channel, _)| *channel));
        let channel = |c: Channel| Choice {
            key: c.to_string(),
            name: wording.channel(c).to_owned(),
            on: said.channel_is_on(c),
        };
        let categories = categories.iter().map(|category| CategoryChoice {
            key: category.key.clone(),
            name: wording.category(category).to_owned(),
            required: category.required,
            channels: channels
                .clone()
                .map(|c| (c, category.required || said.category_is_on(category, c)))
                .collect(),
        });
        let topics = topics.into_iter().map(|topic| Choice {
            on: said.topics.contains(&topic.key),
            key: topic.key,
            name: topic.name,
        });
        Ok(InboxPreferences {
            categories: categories.collect(),
            channels: channels.map(channel).collect(),
            topics: topics.collect(),
        })
    }

    pub async fn change_inbox_preferences(
        &self,
        reader: &Reader,
        change: Change,
    ) -> Result<InboxPreferences> {
        let change = Change { source: Some("The inbox".to_owned()), ..change };
        self.change_preferences_of(reader.pass(), change, None).await?;
        self.inbox_preferences(reader).await
    }
}
