//! Reading request bodies, within limits on each and on all of them together.

use std::time::Duration;

use axum::{
    body::HttpBody,
    extract::{FromRequest, Request},
    http::StatusCode,
};
use domain::{
    Invalid,
    input::{self, MEGABYTE},
};
use futures::StreamExt;
use serde::de::DeserializeOwned;
use service::Error;
use tokio::{
    sync::{Semaphore, SemaphorePermit},
    time::timeout,
};

use super::problem::Problem;

const READ_TIMEOUT: Duration = Duration::from_secs(60);
/// Bodies up to this size need no room, so large ones cannot crowd out a login code.
const SMALL: usize = 64 * 1024;
static ROOM: Semaphore = Semaphore::const_new(128 * MEGABYTE);

/// A body of at most `MEGABYTES`.
pub struct Body<const MEGABYTES: usize> {
    pub bytes: Vec<u8>,
    _room: Option<SemaphorePermit<'static>>,
}

impl<S: Sync, const MEGABYTES: usize> FromRequest<S> for Body<MEGABYTES> {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Self, Problem> {
        let too_slow = "The body took more than a minute to arrive. Send it again.";
        timeout(READ_TIMEOUT, Self::read(request.into_body()))
            .await
            .map_err(|_| Problem::new(StatusCode::REQUEST_TIMEOUT, "timeout", too_slow))?
    }
}

impl<const MEGABYTES: usize> Body<MEGABYTES> {
    async fn read(body: axum::body::Body) -> Result<Self, Problem> {
        let announced = body.size_hint().lower();
        let mut chunks = body.into_data_stream();
        let (mut bytes, mut room) = (Vec::new(), None::<SemaphorePermit>);
        while let Some(chunk) = chunks.next().await {
            let chunk = chunk
                .map_err(|_| Invalid::new("", "The body broke off.").coded(Invalid::MALFORMED))?;
            let size = bytes.len() + chunk.len();
            if announced.max(size as u64) > (MEGABYTES * MEGABYTE) as u64 {
                // Hanging up on a client that is still writing would cost it the answer.
                tokio::spawn(timeout(
                    Duration::from_secs(5),
                    chunks.all(async |chunk| chunk.is_ok()),
                ));
                let detail =
                    format!("This call takes a body of up to {MEGABYTES} MB. Send less at once.");
                return Err(Invalid::new("", detail).coded(Invalid::TOO_LARGE).into());
            }
            if size > SMALL {
                let more = ROOM.try_acquire_many(chunk.len() as u32);
                let more =
                    more.map_err(|_| Error::Unavailable("too many large bodies at once".into()))?;
                match &mut room {
                    Some(room) => room.merge(more),
                    None => room = Some(more),
                }
            }
            bytes.extend_from_slice(&chunk);
        }
        Ok(Self { bytes, _room: room })
    }
}

/// A JSON body, whatever its `Content-Type` says.
pub struct JsonBody<T, const MEGABYTES: usize = 1>(pub T);

impl<S: Sync, T: DeserializeOwned, const MEGABYTES: usize> FromRequest<S>
    for JsonBody<T, MEGABYTES>
{
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Result<Self, Problem> {
        let body = Body::<MEGABYTES>::from_request(request, state).await?;
        // Where every field is optional, so is the body.
        Ok(Self(input::parse(if body.bytes.is_empty() { b"{}" } else { &body.bytes })?))
    }
}
