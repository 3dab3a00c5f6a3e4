//! The templates on a server, through its API.

use std::{collections::BTreeMap, time::Duration};

use anyhow::{Context, Result};
use domain::template::Snippet;
use reqwest::{Client, RequestBuilder};
use serde::Deserialize;
use serde_json::Value;

use super::files::Item;

#[derive(Debug, Deserialize, thiserror::Error)]
#[error("{detail}")]
pub struct Problem {
    pub detail: String,
    #[serde(default)]
    pub field: String,
}

/// The newest version of a template, a layout or a partial.
pub struct Stored {
    pub item: Item,
    pub version: i32,
    pub published: Option<i32>,
    /// The names of the layouts and partials in it.
    pub uses: Vec<String>,
}

pub struct Remote {
    client: Client,
    url: String,
    key: String,
}

impl Remote {
    pub fn new(url: &str, key: String) -> Result<Self> {
        let client = Client::builder().timeout(Duration::from_secs(60)).build()?;
        Ok(Self { client, url: url.trim_end_matches('/').to_owned(), key })
    }

    async fn call(&self, request: RequestBuilder) -> Result<Value> {
        let not_there = || {
            format!(
                "Tidings does not answer at {}; say where it is with --url or TIDINGS_URL",
                self.url
            )
        };
        let response = request.bearer_auth(&self.key).send().await.with_context(not_there)?;
        match response.status().is_success() {
            true => response.json().await.with_context(not_there),
            false => Err(response.json::<Problem>().await.with_context(not_there)?.into()),
        }
    }

    async fn get(&self, path: &str) -> Result<Value> {
        self.call(self.client.get(format!("{}{path}", self.url))).await
    }

    pub async fn post(&self, path: &str, body: Value) -> Result<Value> {
        self.call(self.client.post(format!("{}{path}", self.url)).json(&body)).await
    }

    pub async fn read(&self) -> Result<BTreeMap<String, Stored>> {
        #[derive(Deserialize)]
        struct Listed {
            key: String,
            latest_version: i32,
            published_version: Option<i32>,
        }
        let mut all = BTreeMap::new();
        for Snippet { kind, key, version, source } in
            Vec::deserialize(&self.get("/v1/snippets").await?["data"])?
        {
            all.insert(
                format!("{kind}/{key}"),
                Stored {
                    item: Item::Snippet(kind, source),
                    version,
                    published: None,
                    uses: Vec::new(),
                },
            );
        }
        for Listed { key, latest_version: version, published_version: published } in
            Vec::deserialize(&self.get("/v1/templates").await?["data"])?
        {
            let found = self.get(&format!("/v1/templates/{key}/versions/{version}")).await?;
            let uses = found["uses"]
                .as_object()
                .into_iter()
                .flat_map(|uses| uses.keys().cloned())
                .collect();
            all.insert(
                key,
                Stored {
                    item: Item::Template(Deserialize::deserialize(&found["source"])?),
                    version,
                    published,
                    uses,
                },
            );
        }
        Ok(all)
    }
}
