//! What the HTTP adapters have in common.

use std::{error::Error as _, time::Duration};

use domain::{Invalid, Time, outcome::Outcome};
use jiff::fmt::rfc2822::DateTimeParser;
use reqwest::{
    RequestBuilder, StatusCode, Url,
    header::{HeaderMap, HeaderValue, RETRY_AFTER},
};
use serde::de::DeserializeOwned;

use crate::{Input, Network, Report, Setting, Settings, guard::Refusal, with_causes};

pub const CONCURRENCY: u32 = 256;
/// However long a server asks us to wait.
const LONGEST_WAIT: Duration = Duration::from_hours(1);
const LONGEST_REPLY: usize = 64 * 1024;
const LONGEST_LISTING: usize = 4 * 1024 * 1024;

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

/// A header that carries the secret setting `name` after `prefix`.
pub fn credential(settings: &Settings, name: &str, prefix: &str) -> Result<HeaderValue, Invalid> {
    let text = format!("{prefix}{}", settings.parse::<String>(name)?);
    let mut value = HeaderValue::try_from(text)
        .map_err(|_| Invalid::new(name, "This value cannot be used."))?;
    value.set_sensitive(true);
    Ok(value)
}

/// `url` with one more step in its path.
pub fn below(url: &Url, step: &str) -> Url {
    let mut url = url.clone();
    url.path_segments_mut().expect("an HTTP address").push(step);
    url
}

/// The path and query of `url`, at `base`.
pub fn moved_to(base: &Url, url: &Url) -> Url {
    let mut moved = base.clone();
    moved.set_path(&format!("{}{}", base.path().trim_end_matches('/'), url.path()));
    moved.set_query(url.query());
    moved
}

/// A time as HTTP and mail spell it.
pub fn date(text: &str) -> Option<Time> {
    DateTimeParser::new().parse_timestamp(text).ok().map(Time::from)
}

pub struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

/// Fails with the report when no reply came.
pub async fn call(request: RequestBuilder) -> Result<Reply, Report> {
    call_for(request, LONGEST_REPLY).await
}

/// Reads a provider's records, of which a 404 means that there are none.
pub async fn records<T: DeserializeOwned>(request: RequestBuilder) -> Result<Option<T>, String> {
    let in_words = |report: Report| report.detail.unwrap_or_default();
    let reply = call_for(request, LONGEST_LISTING).await.map_err(in_words)?;
    match reply.status {
        StatusCode::NOT_FOUND => Ok(None),
        status if status.is_success() => serde_json::from_slice(&reply.body)
            .map_err(|_| "The provider's answer is not in its published format.".to_owned()),
        _ => Err(in_words(reply.failure(None))),
    }
}

async fn call_for(request: RequestBuilder, most_bytes: usize) -> Result<Reply, Report> {
    let mut response = request.send().await.map_err(|error| {
        let mut causes = std::iter::successors(error.source(), |&cause| cause.source());
        let outcome = if causes.any(|c| matches!(c.downcast_ref(), Some(Refusal::NotPublic(_)))) {
            Outcome::AccountProblem
        } else if error.is_connect() {
            Outcome::Unreachable
        } else if error.is_builder() {
            Outcome::Retry
        } else {
            Outcome::Unknown
        };
        Report::new(outcome, &with_causes(&error.without_url()))
    })?;
    let (status, headers) = (response.status(), std::mem::take(response.headers_mut()));
    // The status has already said what happened, so a body that breaks off changes nothing.
    let mut body = Vec::new();
    while body.len() < most_bytes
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

    /// A body in another format reads as one that says nothing.
    pub fn json<T: DeserializeOwned + Default>(&self) -> T {
        serde_json::from_slice(&self.body).unwrap_or_default()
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
        let retry_after = self.header(RETRY_AFTER.as_str()).and_then(|text| {
            let seconds = text.parse().ok().map(Duration::from_secs);
            seconds.or_else(|| Some(date(text)?.since(Time::now())))
        });
        let retry_after = retry_after.map(|wait| wait.min(LONGEST_WAIT));
        Report { retry_after, ..Report::new(outcome, &detail) }
    }
}
