//! Adding and publishing template versions.

use domain::{Content, Invalid, Permission, Priority, input::check_name, send::check_priority};
pub use ledger::templates::Template;
use ledger::templates::Version;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Caller, Error, Page, Result, Service, intake::named_category};

#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewVersion {
    pub name: Option<String>,
    pub category: String,
    pub priority: Option<Priority>,
    pub syntax: Option<Syntax>,
    pub content: Content,
    /// Publishes it in the key's environment.
    #[serde(default)]
    pub publish: bool,
}

#[derive(Debug, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Syntax {
    Jinja,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct VersionNumber {
    pub version: i32,
}

impl Service {
    pub async fn add_template_version(
        &self,
        caller: &Caller,
        key: &str,
        new: NewVersion,
    ) -> Result<VersionNumber> {
        let scope = caller.allowed_to(Permission::Templates)?;
        check_name("key", key)?;
        new.name.iter().try_for_each(|name| check_name("name", name))?;
        let category = named_category(&caller.setup, &new.category)?;
        new.priority.iter().try_for_each(|&priority| check_priority(priority, category))?;
        let compiled = templates::Template::compile(new.content.clone()).await;
        compiled.map_err(|invalid| invalid.under("content"))?;

        let stored =
            Version { category: category.id, priority: new.priority, content: new.content };
        let mut tx = self.db.begin().await?;
        let (template, version) =
            ledger::templates::add_version(&mut tx, scope, key, new.name.as_deref(), &stored)
                .await?;
        if new.publish {
            ledger::templates::publish(&mut tx, scope, template, version).await?;
        }
        let verb = if new.publish { "Added and published" } else { "Added" };
        caller.audit(&mut tx, &format!("{verb} version {version} of the template “{key}”")).await?;
        self.commit_change(tx, scope.tenant).await?;
        Ok(VersionNumber { version })
    }

    pub async fn publish_template(
        &self,
        caller: &Caller,
        key: &str,
        version: i32,
    ) -> Result<Template> {
        let scope = caller.allowed_to(Permission::Templates)?;
        let template = self.template(caller, key).await?;
        check_version(&template, version)?;
        let mut tx = self.db.begin().await?;
        ledger::templates::publish(&mut tx, scope, template.id, version).await?;
        caller
            .audit(&mut tx, &format!("Published version {version} of the template “{key}”"))
            .await?;
        self.commit_change(tx, scope.tenant).await?;
        Ok(Template { published_version: Some(version), ..template })
    }

    pub async fn template(&self, caller: &Caller, key: &str) -> Result<Template> {
        let scope = caller.allowed_to_see(Permission::Templates)?;
        let setup = self.newest_setup(scope.environment).await?;
        setup.templates.get(key).cloned().ok_or(Error::NotFound("template"))
    }

    /// The data that the published version reads.
    pub async fn template_variables(&self, caller: &Caller, key: &str) -> Result<Vec<String>> {
        let template = self.template(caller, key).await?;
        let number = template.published_version.ok_or(Error::NotFound("published template"))?;
        let version = self.template_version(caller.setup.scope, template.id, number).await?;
        Ok(version.template.variables().await)
    }

    pub async fn templates(&self, caller: &Caller) -> Result<Page<Template>> {
        let scope = caller.allowed_to_see(Permission::Templates)?;
        let setup = self.newest_setup(scope.environment).await?;
        let mut templates: Vec<_> = setup.templates.values().cloned().collect();
        templates.sort_by(|one, other| one.key.cmp(&other.key));
        Ok(Page::whole(templates))
    }
}

pub(crate) fn check_version(template: &Template, version: i32) -> Result<(), Invalid> {
    if !(1..=template.latest_version).contains(&version) {
        let detail = format!("Use a version from 1 to {}.", template.latest_version);
        return Err(Invalid::new("version", detail).coded("unknown_version"));
    }
    Ok(())
}
