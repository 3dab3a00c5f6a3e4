//! Argon2id, off the async threads and one hash at a time, so that a flood of sign-ins cannot take
//! the cores or the memory from sending.

use std::time::Duration;

use argon2::{
    Argon2,
    password_hash::{PasswordHasher, PasswordVerifier, phc::PasswordHash},
};
use tokio::{sync::Semaphore, task::spawn_blocking, time::timeout};

use crate::{Error, Result};

static HASHING: Semaphore = Semaphore::const_new(1);
const LONGEST_WAIT: Duration = Duration::from_secs(5);

pub async fn hash(password: &str) -> Result<String> {
    let password = password.to_owned();
    let hashed = in_turn(move || Argon2::default().hash_password(password.as_bytes())).await?;
    Ok(hashed.map_err(|error| Error::Internal(error.to_string().into()))?.to_string())
}

/// Takes as long without a hash as with one.
pub async fn verify(password: &str, stored: Option<String>) -> Result<bool> {
    let Some(stored) = stored.and_then(|text| PasswordHash::new(&text).ok()) else {
        return hash(password).await.map(|_| false);
    };
    let password = password.to_owned();
    in_turn(move || Argon2::default().verify_password(password.as_bytes(), &stored).is_ok()).await
}

async fn in_turn<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    let turn = timeout(LONGEST_WAIT, HASHING.acquire()).await;
    let turn = turn.map_err(|_| Error::Unavailable("too many passwords to check".into()))?;
    let done = spawn_blocking(move || (work(), drop(turn)).0).await;
    done.map_err(|error| Error::Internal(error.to_string().into()))
}
