//! Adding, reading and publishing template versions.

mod needs;
mod preview;
mod snippets;

use std::collections::BTreeMap;

use domain::{
    Invalid, Permission,
    send::check_priority,
    template::{Draft, check_key},
};
pub use ledger::templates::{Template, VersionSource, VersionSummary};
use ledger::{history, log, templates::Version};
use serde::{Deserialize, Serialize};
use serde_json::json;
use templates::Data;
pub use templates::starters;
use utoipa::ToSchema;

pub(crate) use self::needs::lacking;
pub use self::{
    preview::{Preview, PreviewRequest, Rendition},
    snippets::NewSnippet,
};
use crate::{
    Caller, Error, Page, Paging, Result, Service,
    directory::Setup,
    intake::{Warning, named_category},
};

/// Deliveries whose data a version is tried on as it is published.
const RECENT: usize = 20;

#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct VersionNumber {
    pub version: i32,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Added {
    pub version: i32,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<Warning>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Published {
    #[serde(flatten)]
    pub template: Template,
    /// Data that this version needs, and that recent sends did not carry.
    pub warnings: Vec<Warning>,
}

fn overtaken(newest: i32) -> Error {
    let detail = format!(
        "Someone else has saved version {newest} meanwhile. Look at it, and then save again."
    );
    Error::Conflict(Invalid::new("base_version", detail).coded("newer_version"))
}

impl Service {
    pub async fn add_template_version(
        &self,
        caller: &Caller,
        key: &str,
        mut draft: Draft,
    ) -> Result<Added> {
        let scope = caller.allowed_to(Permission::Templates)?;
        check_key(key)?;
        draft.normalise()?;
        let setup = self.newest_setup(scope.environment).await?;
        let category = named_category(&setup, &draft.category)?;
        draft.priority.iter().try_for_each(|&priority| check_priority(priority, category))?;
        let (built, compiled) =
            templates::build(draft.clone(), self.snippets_of(scope).await?).await?;

        let stored = Version {
            category: category.id,
            priority: draft.priority,
            cascade: draft.route.clone(),
            built: json!(built),
        };
        let mut tx = self.db.begin().await?;
        let (template, version) =
            ledger::templates::add_version(&mut tx, scope, key, (&draft, &caller.name()), &stored)
                .await?;
        if draft.base_version.is_some_and(|base| base != version - 1) {
            return Err(overtaken(version - 1));
        }
        if draft.publish {
            ledger::templates::publish(&mut tx, scope, template, version).await?;
        }
        let verb = if draft.publish { "Added and published" } else { "Added" };
        caller.audit(&mut tx, &format!("{verb} version {version} of the template “{key}”")).await?;
        self.commit_change(tx, scope.tenant).await?;

        let mut warnings = if draft.publish {
            self.publishing_warnings(caller, key, version).await?
        } else {
            Vec::new()
        };
        if draft.content.email.is_some() && !compiled.has_subject() {
            let detail =
                "It has no subject, so only POST /send-notification can send its email.".to_owned();
            warnings.push(Warning {
                code: "no_subject",
                field: "content.email.subject".to_owned(),
                detail,
            });
        }
        Ok(Added { version, warnings })
    }

    pub async fn publish_template(
        &self,
        caller: &Caller,
        key: &str,
        version: i32,
    ) -> Result<Published> {
        let scope = caller.allowed_to(Permission::Templates)?;
        let (template, warnings) = (
            self.template(caller, key).await?,
            self.publishing_warnings(caller, key, version).await?,
        );
        let mut tx = self.db.begin().await?;
        ledger::templates::publish(&mut tx, scope, template.id, version).await?;
        caller
            .audit(&mut tx, &format!("Published version {version} of the template “{key}”"))
            .await?;
        self.commit_change(tx, scope.tenant).await?;
        Ok(Published { template: self.template(caller, key).await?, warnings })
    }

    /// What a version needs that this environment's latest sends of the template did not carry.
    pub async fn publishing_warnings(
        &self,
        caller: &Caller,
        key: &str,
        number: i32,
    ) -> Result<Vec<Warning>> {
        let (scope, template) =
            (caller.allowed_to(Permission::Templates)?, self.template(caller, key).await?);
        check_version(&template, number)?;
        let version = self.template_version(scope, template.id, number).await?;
        let mut recent = Vec::new();
        {
            let db = &mut *self.db.connection().await?;
            let filter = log::Filter { template: Some(template.id), ..log::Filter::default() };
            for delivery in log::page(db, scope, &filter, Paging::first(RECENT)).await?.data {
                recent.extend(history::material(db, scope, delivery.id).await?);
            }
        }
        let mut counts = BTreeMap::<_, usize>::new();
        for material in &recent {
            let layers = match material.source.template {
                // Its data is purged, but it had what its own version reads.
                Some((id, number)) if material.sensitive => {
                    self.stand_ins(&caller.setup, id, number).await?
                }
                _ => caller
                    .setup
                    .layers(material.source.data.clone().map(Data::new), material.own_data.clone()),
            };
            if let Some(variable) =
                lacking(&caller.setup, &version.template, &version.channels, layers, false).await
            {
                *counts.entry(variable).or_default() += 1;
            }
        }
        let warning = |(variable, count)| Warning {
            code: "missing_data",
            detail: format!(
                "Version {number} needs `{variable}`, which {count} of the last {} deliveries lacked. Sends without it will be refused.",
                recent.len()
            ),
            field: format!("data.{variable}"),
        };
        Ok(counts.into_iter().map(warning).collect())
    }

    async fn stand_ins(
        &self,
        setup: &Setup,
        id: domain::TemplateId,
        number: i32,
    ) -> Result<Vec<std::sync::Arc<Data>>> {
        let mut data = json!({});
        preview::fill_in(
            &mut data,
            &self.template_version(setup.scope, id, number).await?.template.variables(),
        );
        Ok(setup.layers(None, Some(data.to_string())))
    }

    pub async fn template(&self, caller: &Caller, key: &str) -> Result<Template> {
        let scope = caller.allowed_to_see(Permission::Templates)?;
        let setup = self.newest_setup(scope.environment).await?;
        setup.templates.get(key).cloned().ok_or(Error::NotFound("template"))
    }

    pub async fn template_history(
        &self,
        caller: &Caller,
        key: &str,
        paging: Paging<i32>,
    ) -> Result<Page<VersionSummary>> {
        let template = self.template(caller, key).await?;
        Ok(ledger::templates::history(
            &mut *self.db.connection().await?,
            caller.setup.scope,
            template.id,
            paging,
        )
        .await?)
    }

    pub async fn template_source(
        &self,
        caller: &Caller,
        key: &str,
        version: i32,
    ) -> Result<VersionSource> {
        let template = self.template(caller, key).await?;
        let found = ledger::templates::source(
            &mut *self.db.connection().await?,
            caller.setup.scope,
            template.id,
            version,
        )
        .await?;
        found.ok_or(Error::NotFound("version"))
    }

    /// The data that `version`, or else the published one, reads, and the channels that it covers.
    pub async fn template_outline(
        &self,
        caller: &Caller,
        key: &str,
        version: Option<i32>,
    ) -> Result<(Vec<String>, Vec<domain::Channel>)> {
        let template = self.template(caller, key).await?;
        let number = version.or(template.published_version);
        let number = number.ok_or(Error::NotFound("published template"))?;
        let version = self.template_version(caller.setup.scope, template.id, number).await?;
        Ok((version.template.variables(), version.channels.clone()))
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
