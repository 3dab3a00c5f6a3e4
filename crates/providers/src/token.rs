//! A bearer token that all of an account's calls share, and that one of them at a time renews.

use std::{sync::Arc, time::Duration};

use domain::{Time, outcome::Outcome};
use tokio::sync::Mutex;

use crate::Report;

/// The calls that waited for a renewal share its failure, and do not each try in turn.
const FAILURE_LASTS: Duration = Duration::from_secs(1);
/// A token that is refused this soon was not refused for its age.
const STILL_NEW: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct Token {
    pub text: Arc<str>,
    made_at: Time,
}

/// By the wall clock, which is the one that a provider goes by after this machine has slept.
#[derive(Default)]
pub struct TokenCache(Mutex<Option<(Result<Token, Report>, Time)>>);

impl TokenCache {
    /// `renewal` runs only if it is needed, and gives a token and how long to use it.
    pub async fn get(
        &self,
        renewal: impl Future<Output = Result<(String, Duration), Report>>,
    ) -> Result<Token, Report> {
        let mut held = self.0.lock().await;
        if let Some((result, until)) = &*held
            && Time::now() < *until
        {
            return result.clone();
        }
        let (result, lasts) = match renewal.await {
            Ok((text, lasts)) => (Ok(Token { text: text.into(), made_at: Time::now() }), lasts),
            Err(report) => (Err(report), FAILURE_LASTS),
        };
        held.insert((result, Time::now() + lasts)).0.clone()
    }

    /// Drops a token that the provider refused, and says what the refusal means.
    pub fn refused(&self, token: &Token) -> Outcome {
        // Whoever holds the lock is renewing it, or is about to be refused too.
        if let Ok(mut held) = self.0.try_lock() {
            held.take_if(|(held, _)| held.as_ref().is_ok_and(|held| held.text == token.text));
        }
        let is_new = Time::now().since(token.made_at) < STILL_NEW;
        if is_new { Outcome::AccountProblem } else { Outcome::Retry }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_token_is_renewed_once_it_is_old_or_refused() {
        let cache = TokenCache::default();
        let get = async |text: &str, seconds| {
            cache.get(async { Ok((text.to_owned(), Duration::from_secs(seconds))) }).await.unwrap()
        };
        let first = get("first", 0).await;
        let second = get("second", 3600).await;
        assert_eq!(cache.refused(&first), Outcome::AccountProblem);
        assert_eq!(&*get("third", 3600).await.text, "second");

        let aged = Token { made_at: second.made_at - STILL_NEW, ..second };
        assert_eq!(cache.refused(&aged), Outcome::Retry);
        assert_eq!(&*get("fourth", 3600).await.text, "fourth");
    }
}
