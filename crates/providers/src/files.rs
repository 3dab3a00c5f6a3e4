//! Attachments: fetching one by its address, and holding one for all who are sent it.

use base64::prelude::*;
use bytes::Bytes;
use lettre::message::header::ContentType;
use reqwest::{
    Response, Url,
    header::{CONTENT_TYPE, LOCATION},
};
use tokio::time::timeout;

use crate::{Network, with_causes};

const MOST_REDIRECTS: usize = 3;

#[derive(Debug)]
pub struct File {
    pub name: String,
    pub content_type: String,
    /// Every provider wants it so, and each call sends it from here without a copy.
    pub(crate) base64: Bytes,
}

impl File {
    pub fn new(name: String, content_type: String, bytes: &[u8]) -> Self {
        Self { name, content_type, base64: BASE64_STANDARD.encode(bytes).into() }
    }

    pub fn held_bytes(&self) -> usize {
        self.base64.len()
    }
}

/// The one that was `given`, else what the name's ending says, else what its server `claimed`.
/// None if the one given is not a media type.
pub fn content_type(given: Option<&str>, name: &str, claimed: Option<&str>) -> Option<String> {
    let is_valid = |text: &&str| {
        text.len() <= 200
            && text.bytes().all(|b| (32..127).contains(&b))
            && ContentType::parse(text).is_ok()
    };
    let guessed = mime_guess::from_path(name).first_raw().or(claimed.filter(is_valid));
    let chosen = Some(given.or(guessed).unwrap_or("application/octet-stream")).filter(is_valid)?;
    // These may not be in base64, and a reader would look for parts inside them.
    let has_parts = ["message/", "multipart/"]
        .iter()
        .any(|start| chosen.to_ascii_lowercase().starts_with(start));
    Some(if has_parts { "application/octet-stream" } else { chosen }.to_owned())
}

pub struct Fetched {
    /// The end of its path, as it was spelled there.
    pub name: String,
    pub content_type: Option<String>,
    /// More than was asked for, if it has more.
    pub bytes: Vec<u8>,
}

impl Network {
    /// Every host on the way passes the guard. The error is for the tenant.
    pub async fn fetch(&self, address: &str, most_bytes: usize) -> Result<Fetched, String> {
        let url = Url::parse(address)
            .map_err(|_| "it is not an address such as https://example.com/a.pdf")?;
        let name = url
            .path_segments()
            .and_then(|mut path| path.next_back())
            .unwrap_or_default()
            .to_owned();
        let fetching = async {
            let mut response = self.follow(url).await?;
            let content_type = response
                .headers()
                .get(CONTENT_TYPE)
                .and_then(|value| Some(value.to_str().ok()?.to_owned()));
            let mut bytes = Vec::new();
            while bytes.len() <= most_bytes
                && let Some(chunk) = response.chunk().await.map_err(in_words)?
            {
                bytes.extend_from_slice(&chunk);
            }
            Ok(Fetched { name, content_type, bytes })
        };
        timeout(self.timeout, fetching).await.map_err(|_| "its server took too long")?
    }

    async fn follow(&self, mut url: Url) -> Result<Response, String> {
        for _ in 0..=MOST_REDIRECTS {
            self.check_literal_host(&url).map_err(|refusal| refusal.to_string())?;
            let response = self.http.get(url.clone()).send().await.map_err(in_words)?;
            let next =
                response.headers().get(LOCATION).and_then(|to| url.join(to.to_str().ok()?).ok());
            url = match (response.status(), next) {
                (status, _) if status.is_success() => return Ok(response),
                (status, Some(next)) if status.is_redirection() => next,
                (status, _) => return Err(format!("its server answered {status}")),
            };
        }
        Err("it redirects too often".to_owned())
    }
}

fn in_words(error: reqwest::Error) -> String {
    with_causes(&error.without_url())
}
