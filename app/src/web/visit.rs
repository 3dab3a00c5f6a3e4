//! Any request to the dashboard, signed in or not.

use std::{net::SocketAddr, sync::Arc};

use axum::{
    extract::{ConnectInfo, FromRequestParts},
    http::{header::USER_AGENT, request::Parts},
    response::{IntoResponse, Redirect, Response},
};
use domain::SignInId;
use service::{
    Error, Service,
    people::{Admitted, Browser, SignedIn},
};
use tower_sessions::Session;

use super::{Failure, Form};

const SIGN_IN: &str = "sign_in";

pub struct Visit {
    pub service: Arc<Service>,
    pub session: Session,
    pub browser: Browser,
    pub query: Form,
}

impl FromRequestParts<Arc<Service>> for Visit {
    type Rejection = Failure;

    async fn from_request_parts(
        parts: &mut Parts,
        service: &Arc<Service>,
    ) -> Result<Self, Failure> {
        let ConnectInfo(peer) =
            parts.extensions.get::<ConnectInfo<SocketAddr>>().expect("from the server");
        let user_agent = parts.headers.get(USER_AGENT).and_then(|value| value.to_str().ok());
        Ok(Self {
            service: service.clone(),
            session: parts.extensions.get::<Session>().expect("from the session layer").clone(),
            browser: Browser {
                user_agent: user_agent.unwrap_or_default().to_owned(),
                address: super::client::address(peer.ip(), &parts.headers, service.proxies()),
            },
            query: Form::parse(parts.uri.query().unwrap_or_default().as_bytes())?,
        })
    }
}

impl Visit {
    pub async fn sign_in(&self) -> Result<SignInId, Failure> {
        Ok(self.session.get(SIGN_IN).await?.ok_or(Error::Unauthenticated)?)
    }

    pub async fn person(&self) -> Result<SignedIn, Failure> {
        Ok(self.service.signed_in(self.sign_in().await?).await?)
    }

    /// Ties this browser to a new sign-in, and sends it on to `next`, by way of the code if needed.
    pub async fn admit(&self, admitted: Admitted, next: &str) -> Result<Response, Failure> {
        // A cookie that someone else planted must not become a signed-in one.
        self.session.cycle_id().await?;
        self.session.insert(SIGN_IN, admitted.sign_in).await?;
        let is_ours = next.starts_with("/t/") && next.bytes().all(|byte| byte.is_ascii_graphic());
        let next = if is_ours { next } else { "/" };
        if admitted.awaits_code {
            return Ok(redirect(&Form::default().with("next", next).link("/sign-in/code")));
        }
        Ok(redirect(next))
    }
}

pub fn redirect(path: &str) -> Response {
    Redirect::to(path).into_response()
}
