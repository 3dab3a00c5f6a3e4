//! What people subscribe to. A topic exists once it is saved, or anyone subscribes to it.

use domain::{
    Invalid, Permission,
    consent::{Preferences, check_topic},
    input::check_name,
};
pub use ledger::topics::Topic;
use ledger::{Connection, Db, Scope, topics};
use serde::Deserialize;
use utoipa::ToSchema;

use crate::{Caller, Page, Paging, Result, Service};

/// Each is a row of the preference center.
const MOST_PUBLIC: usize = 50;

/// A field that is left out stays.
#[derive(Debug, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct TopicChange {
    pub name: Option<String>,
    pub public: Option<bool>,
}

/// The public ones, and those that this person has joined or left.
pub(crate) async fn offered(
    db: &mut Connection,
    scope: Scope,
    said: &Preferences,
) -> Result<Vec<Topic>> {
    let own: Vec<_> = said.topics.iter().chain(&said.left_topics).map(String::as_str).collect();
    Ok(topics::public_and(db, scope, &own).await?)
}

impl Service {
    pub async fn topics(&self, caller: &Caller, paging: Paging<String>) -> Result<Page<Topic>> {
        let scope = caller.allowed_to_see(Permission::Recipients)?;
        Ok(topics::list(&mut *self.db.connection().await?, scope, paging).await?)
    }

    pub async fn topics_for(&self, caller: &Caller, said: &Preferences) -> Result<Vec<Topic>> {
        offered(
            &mut *self.db.connection().await?,
            caller.allowed_to_see(Permission::Recipients)?,
            said,
        )
        .await
    }

    pub async fn put_topic(
        &self,
        caller: &Caller,
        key: &str,
        change: TopicChange,
    ) -> Result<Topic> {
        let scope = caller.allowed_to(Permission::Recipients)?;
        check_topic("key", key)?;
        change.name.iter().try_for_each(|name| check_name("name", name))?;
        let mut tx = self.db.begin().await?;
        let topic =
            topics::save(&mut tx, scope, key, (change.name.as_deref(), change.public)).await?;
        if topic.public && topics::public_and(&mut tx, scope, &[]).await?.len() > MOST_PUBLIC {
            return Err(Invalid::new("public", "Up to 50 topics can be public.").into());
        }
        caller.audit(&mut tx, &format!("Saved the topic “{key}”")).await?;
        Db::commit(tx).await?;
        Ok(topic)
    }
}
