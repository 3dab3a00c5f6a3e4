//! What people can say yes or no to.

use domain::{Category, Class, Invalid, Permission, Span, input::present, tenant::OnUnknown};
use serde::Deserialize;
use utoipa::ToSchema;

use crate::{Caller, Page, Result, Service, settings::differences};

/// Each is a row of the preference center.
const MOST_CATEGORIES: usize = 50;

/// A field that is left out stays. A new category needs its `class`.
#[derive(Debug, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields, default)]
pub struct CategoryChange {
    pub name: Option<String>,
    pub class: Option<Class>,
    pub required: Option<bool>,
    pub opt_in: Option<bool>,
    pub sensitive: Option<bool>,
    #[serde(deserialize_with = "present")]
    pub expires_in: Option<Option<Span>>,
    pub respect_quiet_hours: Option<bool>,
    pub on_unknown: Option<OnUnknown>,
}

impl Service {
    pub fn categories(&self, caller: &Caller) -> Result<Page<Category>> {
        caller.allowed_to_see(Permission::Categories)?;
        Ok(Page::whole(caller.setup.categories.clone()))
    }

    pub async fn put_category(
        &self,
        caller: &Caller,
        key: &str,
        change: CategoryChange,
    ) -> Result<Category> {
        let scope = caller.allowed_for_tenant(Permission::Categories)?;
        let mut tx = self.db.begin().await?;
        ledger::tenants::lock(&mut tx, scope).await?;
        let all = ledger::categories::across_tenants(&mut tx, &[scope.environment]).await?;
        let stored = all.iter().map(|(_, category)| category).find(|category| category.key == key);
        let before = match (stored, change.class) {
            (Some(stored), _) => stored.clone(),
            (None, _) if all.len() >= MOST_CATEGORIES => {
                return Err(Invalid::new("key", "A tenant has up to 50 categories.").into());
            }
            (None, Some(class)) => Category::plain(key, key, class),
            (None, None) => {
                let detail =
                    "A new category needs a class: transactional, informational or promotional.";
                return Err(Invalid::new("class", detail).into());
            }
        };
        let after = Category {
            name: change.name.unwrap_or_else(|| before.name.clone()),
            class: change.class.unwrap_or(before.class),
            required: change.required.unwrap_or(before.required),
            opt_in: change.opt_in.unwrap_or(before.opt_in),
            sensitive: change.sensitive.unwrap_or(before.sensitive),
            expires_in: change.expires_in.unwrap_or(before.expires_in),
            respect_quiet_hours: change.respect_quiet_hours.unwrap_or(before.respect_quiet_hours),
            on_unknown: change.on_unknown.unwrap_or(before.on_unknown),
            ..before.clone()
        };
        after.validate()?;
        ledger::categories::save(&mut tx, scope.tenant, &after).await?;
        let action = match stored {
            Some(_) => format!("Changed the category “{key}”: {}", differences(&before, &after)),
            None => format!(
                "Added the {} category “{key}”, setting {}",
                after.class,
                differences(&before, &after)
            ),
        };
        caller.audit_tenant(&mut tx, &action).await?;
        self.commit_change(tx, scope.tenant).await?;
        Ok(after)
    }
}
