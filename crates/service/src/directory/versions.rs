//! Compiled template versions. They never change, so only lack of room removes one.

use std::sync::Arc;

use domain::{CategoryId, Channel, Priority, TemplateId, TenantId, cascade::Cascade};
use ledger::Scope;
use moka::sync::Cache;
use templates::Template;
use tokio::sync::OnceCell;

use crate::{Error, Result, Service};

const MOST_SOURCE_BYTES: u64 = 64 * 1024 * 1024;
const ENTRY_BYTES: usize = 2048;

pub struct Version {
    pub category: CategoryId,
    pub priority: Option<Priority>,
    pub channels: Vec<Channel>,
    pub cascade: Option<Cascade>,
    pub template: Arc<Template>,
}

/// The cell lets a whole batch wait for one load.
type Entry = Arc<OnceCell<Arc<Version>>>;
pub type Versions = Cache<(TenantId, TemplateId, i32), Entry>;

pub fn cache() -> Versions {
    let weigh = |_: &_, entry: &Entry| {
        (ENTRY_BYTES + entry.get().map_or(0, |version| version.template.bytes.0)) as u32
    };
    Cache::builder().max_capacity(MOST_SOURCE_BYTES).weigher(weigh).build()
}

impl Service {
    pub(crate) async fn template_version(
        &self,
        scope: Scope,
        template: TemplateId,
        number: i32,
    ) -> Result<Arc<Version>> {
        let key = (scope.tenant, template, number);
        let entry = self.directory.versions.get_with(key, Entry::default);
        if let Some(version) = entry.get() {
            return Ok(version.clone());
        }
        let load = || self.load_version(scope, template, number);
        let version = Box::pin(entry.get_or_try_init(load)).await?.clone();
        // Stored again to be weighed at its real size.
        self.directory.versions.insert(key, entry);
        Ok(version)
    }

    async fn load_version(
        &self,
        scope: Scope,
        id: TemplateId,
        number: i32,
    ) -> Result<Arc<Version>> {
        let stored =
            ledger::templates::version(&mut *self.db.connection().await?, scope, id, number)
                .await?
                .ok_or(Error::NotFound("template version"))?;
        let template = Arc::new(
            Template::compile(
                serde_json::from_value(stored.built)
                    .map_err(|_| Error::Internal("a stored template cannot be read".into()))?,
            )
            .await?,
        );
        let channels = template.channels();
        Ok(Arc::new(Version {
            category: stored.category,
            priority: stored.priority,
            channels,
            cascade: stored.cascade,
            template,
        }))
    }
}
