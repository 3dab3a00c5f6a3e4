//! Layouts and partials. A template's version takes their newest versions as it is saved, and keeps them.

use domain::{
    Invalid, Permission,
    template::{Snippet, SnippetKind, check_key, tidy},
};
use ledger::{Db, Scope, snippets};
use serde::Deserialize;
use templates::{check_snippet, default_layout};
use utoipa::ToSchema;

use super::overtaken;
use crate::{Caller, Error, Page, Result, Service};

/// Every build is given all of them.
const MOST_SNIPPETS: usize = 100;

#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewSnippet {
    pub kind: SnippetKind,
    pub key: String,
    pub source: String,
    /// The newest version that you have seen, or 0 for none. If there is a newer one, the answer is 409.
    pub base_version: Option<i32>,
}

/// Puts `new` in the place of the one with its kind and key, and returns that.
pub(super) fn replace(all: &mut Vec<Snippet>, new: Snippet) -> Option<Snippet> {
    let old = all.extract_if(.., |old| old.kind == new.kind && old.key == new.key).next();
    all.push(new);
    old
}

impl Service {
    pub(super) async fn snippets_of(&self, scope: Scope) -> Result<Vec<Snippet>> {
        let mut all = vec![default_layout()];
        for own in snippets::newest(&mut *self.db.connection().await?, scope).await? {
            replace(&mut all, own);
        }
        Ok(all)
    }

    /// The newest version of each.
    pub async fn snippets(&self, caller: &Caller) -> Result<Page<Snippet>> {
        Ok(Page::whole(self.snippets_of(caller.allowed_to_see(Permission::Templates)?).await?))
    }

    pub async fn snippet(
        &self,
        caller: &Caller,
        kind: SnippetKind,
        key: &str,
        version: i32,
    ) -> Result<Snippet> {
        let scope = caller.allowed_to_see(Permission::Templates)?;
        let own =
            snippets::find(&mut *self.db.connection().await?, scope, kind, key, version).await?;
        let given = Some(default_layout())
            .filter(|given| (given.kind, &*given.key, given.version) == (kind, key, version));
        own.or(given).ok_or(Error::NotFound("layout or partial"))
    }

    pub async fn add_snippet_version(&self, caller: &Caller, new: NewSnippet) -> Result<Snippet> {
        let scope = caller.allowed_to(Permission::Templates)?;
        check_key(&new.key)?;
        if (new.kind, &*new.key) == (SnippetKind::Layout, "none") {
            return Err(Invalid::new("key", "This word means no layout. Choose another.").into());
        }
        let mut snippet =
            Snippet { kind: new.kind, key: new.key, version: 0, source: tidy(&new.source) };
        let mut all = self.snippets_of(scope).await?;
        let newest = replace(&mut all, snippet.clone()).map_or(0, |old| old.version);
        if all.len() > MOST_SNIPPETS {
            return Err(Invalid::new("key", "A tenant has up to 100 layouts and partials.").into());
        }
        if new.base_version.is_some_and(|base| base != newest) {
            return Err(overtaken(newest));
        }
        check_snippet(snippet.clone(), all).await?;
        snippet.version = newest + 1;
        let mut tx = self.db.begin().await?;
        if !snippets::add(&mut tx, scope, &snippet).await? {
            return Err(overtaken(snippet.version));
        }
        let Snippet { kind, key, version, .. } = &snippet;
        caller
            .audit_tenant(&mut tx, &format!("Added version {version} of the {kind} “{key}”"))
            .await?;
        Db::commit(tx).await?;
        Ok(snippet)
    }
}
