//! What all adapters share: the guard, the timeout and one HTTP client.

use std::{sync::Arc, time::Duration};

use reqwest::{
    Client, ClientBuilder, Url,
    dns::{Addrs, Name, Resolve, Resolving},
    redirect,
};

use crate::{Guard, guard::Refusal};

#[derive(Clone)]
pub struct Network {
    pub(crate) guard: Guard,
    pub(crate) http: Client,
    pub(crate) timeout: Duration,
}

impl Network {
    /// `timeout` covers a whole call, from connecting to the last byte of the reply.
    pub fn new(guard: Guard, timeout: Duration) -> Result<Self, reqwest::Error> {
        let http = guarded_client(&guard, timeout)
            // Over HTTP/2, one broken connection would lose the replies of every call on it.
            .http1_only()
            // A server that closes an idle connection just as we use it looks like a lost reply,
            // so ours go first. Few servers wait less than five seconds.
            .pool_idle_timeout(Duration::from_secs(4))
            .build()?;
        Ok(Self { guard, http, timeout })
    }

    /// The client asks the guard about names only.
    pub(crate) fn check_literal_host(&self, url: &Url) -> Result<(), Refusal> {
        let host = url.host_str().unwrap_or_default();
        match host.trim_matches(['[', ']']).parse() {
            Ok(address) if !self.guard.allows(host, address) => {
                Err(Refusal::NotPublic(host.to_owned()))
            }
            _ => Ok(()),
        }
    }
}

pub(crate) fn guarded_client(guard: &Guard, timeout: Duration) -> ClientBuilder {
    Client::builder()
        .user_agent(concat!("Tidings/", env!("CARGO_PKG_VERSION")))
        // A proxy or a redirect would lead past the guard, and a repeat could double a message.
        .no_proxy()
        .redirect(redirect::Policy::none())
        .retry(reqwest::retry::never())
        .dns_resolver(Arc::new(GuardedResolver(guard.clone())))
        // Shorter than the whole, so that a failure to connect is known to be one.
        .connect_timeout(timeout / 2)
        .timeout(timeout)
}

struct GuardedResolver(Guard);

impl Resolve for GuardedResolver {
    fn resolve(&self, name: Name) -> Resolving {
        let guard = self.0.clone();
        Box::pin(async move {
            Ok(Box::new(guard.resolve(name.as_str(), 0).await?.into_iter()) as Addrs)
        })
    }
}
