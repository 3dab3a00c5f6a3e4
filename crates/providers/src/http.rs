//! What the HTTP adapters have in common.

use std::{error::Error as _, time::Duration};

use domain::{Invalid, outcome::Outcome};
use reqwest::{
    RequestBuilder, StatusCode, Url,
    header::{HeaderMap, RETRY_AFTER},
};

use crate::{Input, Network, Report, Setting, Settings, guard::Refusal, with_causes};

pub const CONCURRENCY: u32 = 256;
const LONGEST_REPLY: usize = 64 * 1024;

pub const BASE_URL: Setting = Setting::optional("base_url", "API address", Input::Url)
    .help("Leave it empty unless you use a regional endpoint or a simulator.");

/// The address of `path` at the account's `base_url`, or else at the provider's own.
pub fn endpoint(
    settings: &Settings,
    network: &Network,
    default_base: &str,
    path: &[&str],
) -> Result<Url, Invalid> {
    let unusable = || Invalid::new(BASE_URL.name, "This address cannot be used.");
    let base = settings.text(BASE_URL.name).unwrap_or(default_base);
    let mut url = Url::parse(base).map_err(|_| unusable())?;
    url.path_segments_mut().map_err(|()| unusable())?.pop_if_empty().extend(path);
    network
        .check_literal_host(&url)
        .map_err(|refusal| Invalid::new(BASE_URL.name, refusal.to_string()))?;
    Ok(url)
}

pub struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

/// Fails with the report when no reply came.
pub async fn call(request: RequestBuilder) -> Result<Reply, Report> {
    let mut response = request.send().await.map_err(|error| {
        let mut causes = std::iter::successors(error.source(), |&cause| cause.source());
        let outcome = if causes.any(|c| matches!(c.downcast_ref(), Some(Refusal::NotPublic(_)))) {
            Outcome::AccountProblem
        } else if error.is_connect() || error.is_builder() {
            Outcome::Retry
        } else {
            Outcome::Unknown
        };
        Report::new(outcome, &with_causes(&error.without_url()))
    })?;
    let (status, headers) = (response.status(), std::mem::take(response.headers_mut()));
    // The status has already said what happened, so a body that breaks off changes nothing.
    let mut body = Vec::new();
    while body.len() < LONGEST_REPLY
        && let Ok(Some(chunk)) = response.chunk().await
    {
        body.extend_from_slice(&chunk);
    }
    Ok(Reply { status, headers, body })
}

impl Reply {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// What the status alone says about a call that did not succeed.
    pub fn failure(&self, words: Option<&str>) -> Report {
        let outcome = match self.status.as_u16() {
            429 => Outcome::Throttled,
            300..=399 | 401..=405 => Outcome::AccountProblem,
            408 | 500 | 503 => Outcome::Retry,
            400..=499 => Outcome::Rejected,
            // A gateway cannot know what the server behind it did.
            _ => Outcome::Unknown,
        };
        let detail = match words {
            Some(words) => format!("HTTP {}: {words}", self.status.as_u16()),
            None => format!("HTTP {}", self.status),
        };
        let seconds = self.header(RETRY_AFTER.as_str()).and_then(|text| text.parse().ok());
        Report { retry_after: seconds.map(Duration::from_secs), ..Report::new(outcome, &detail) }
    }
}
