//! What handlers take from a request, with refusals that are problems.

use std::{str::FromStr, sync::Arc};

use axum::{
    extract::{self, FromRequestParts},
    http::{header::AUTHORIZATION, request::Parts},
};
use domain::{Invalid, RequestId, input::check_text};
use serde::de::DeserializeOwned;
use service::{
    Caller, Error, Paging, Service,
    inbox::{Reader, TOKEN_PREFIX},
};

use super::problem::Problem;

const DEFAULT_PAGE: usize = 50;
const LARGEST_PAGE: usize = 1000;

fn bearer(parts: &Parts) -> Option<&str> {
    let (scheme, secret) = parts.headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some(secret.trim())
}

/// A request with a valid inbox token.
pub struct Inbox {
    pub service: Arc<Service>,
    pub reader: Reader,
}

impl FromRequestParts<Arc<Service>> for Inbox {
    type Rejection = Problem;

    async fn from_request_parts(
        parts: &mut Parts,
        service: &Arc<Service>,
    ) -> Result<Self, Problem> {
        // A browser's EventSource can set no header.
        let query =
            parts.uri.query().filter(|_| parts.uri.path().ends_with("/stream")).unwrap_or_default();
        let in_query = query.split('&').find_map(|pair| pair.strip_prefix("token="));
        let header = |name| parts.headers.get(name).map(|value| value.to_str().unwrap_or_default());
        let origin = header("origin").filter(|origin| {
            *origin != service.public_url() && header("sec-fetch-site") != Some("same-origin")
        });
        let reader = service.reader(bearer(parts).or(in_query).unwrap_or_default(), origin).await?;
        Ok(Self { service: service.clone(), reader })
    }
}

/// A request with either.
pub enum ApiOrInbox {
    Api(Api),
    Inbox(Inbox),
}

impl FromRequestParts<Arc<Service>> for ApiOrInbox {
    type Rejection = Problem;

    async fn from_request_parts(
        parts: &mut Parts,
        service: &Arc<Service>,
    ) -> Result<Self, Problem> {
        match bearer(parts).is_some_and(|secret| secret.starts_with(TOKEN_PREFIX)) {
            true => Inbox::from_request_parts(parts, service).await.map(Self::Inbox),
            false => Api::from_request_parts(parts, service).await.map(Self::Api),
        }
    }
}

/// A request with a valid API key.
pub struct Api {
    pub service: Arc<Service>,
    pub caller: Caller,
    pub request: RequestId,
}

impl FromRequestParts<Arc<Service>> for Api {
    type Rejection = Problem;

    async fn from_request_parts(
        parts: &mut Parts,
        service: &Arc<Service>,
    ) -> Result<Self, Problem> {
        let secret = bearer(parts).ok_or(Error::Unauthenticated)?;
        let request = *parts.extensions.get().expect("given by the outermost layer");
        let caller = service.authenticate(secret, request).await?;
        Ok(Self { service: service.clone(), caller, request })
    }
}

/// The path's one parameter. Text that is no id names nothing, and so is not found.
pub struct Path<T>(pub T);

impl<S: Send + Sync, T: FromStr> FromRequestParts<S> for Path<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        let text = extract::Path::<String>::from_request_parts(parts, state).await;
        let text = text.map_err(|_| Invalid::new("", "The path is not valid UTF-8."))?;
        check_text("id", &text)?;
        Ok(Self(text.parse().map_err(|_| Error::NotFound("id"))?))
    }
}

/// A list's filters and its page. An empty value is the same as none.
pub struct List<Filter, Cursor>(pub Filter, pub Paging<Cursor>);

impl<S: Sync, Filter: DeserializeOwned, Cursor: FromStr> FromRequestParts<S>
    for List<Filter, Cursor>
{
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        let mut paging = Paging { limit: DEFAULT_PAGE, after: None };
        let mut filters = form_urlencoded::Serializer::new(String::new());
        for (name, value) in
            form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes())
        {
            check_text(&name, &value)?;
            match &*name {
                _ if value.is_empty() => {}
                "limit" => {
                    let limit =
                        value.parse().ok().filter(|limit| (1..=LARGEST_PAGE).contains(limit));
                    paging.limit =
                        limit.ok_or(Invalid::new("limit", "Use a number from 1 to 1000."))?;
                }
                "after" => {
                    let refuse = |_| Invalid::new("after", "Use the \"next\" of the page before.");
                    paging.after = Some(value.parse().map_err(refuse)?);
                }
                _ => drop(filters.append_pair(&name, &value)),
            }
        }
        let filters = filters.finish();
        let fields =
            serde_urlencoded::Deserializer::new(form_urlencoded::parse(filters.as_bytes()));
        let filter = serde_path_to_error::deserialize(fields)
            .map_err(|error| Invalid::from_serde(error.path(), &error.inner().to_string()))?;
        Ok(Self(filter, paging))
    }
}
