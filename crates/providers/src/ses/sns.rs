//! The SNS topic that carries SES's events.
//!
//! Any AWS customer can have SNS sign a message, so the topic is checked before anything is fetched.

use std::{collections::HashMap, sync::Arc, time::Duration};

use aws_lc_rs::signature::{
    RSA_PKCS1_2048_8192_SHA1_FOR_LEGACY_USE_ONLY, RSA_PKCS1_2048_8192_SHA256, UnparsedPublicKey,
};
use base64::prelude::*;
use domain::Invalid;
use parking_lot::Mutex;
use reqwest::{Client, Url};
use rustls_pki_types::{CertificateDer, pem::PemObject};
use serde::Deserialize;

use crate::{Callback, Network, Refused, Settings, callback::proven, http};

/// A retry keeps its first signature, and no delivery policy runs longer than an hour.
const OLDEST: Duration = Duration::from_mins(65);
const MOST_CERTIFICATES: usize = 16;

pub struct Topic {
    arn: String,
    /// Of SNS in the account's region.
    origin: String,
    /// The same, unless a simulator stands in.
    base: Url,
    client: Client,
    keys: Mutex<HashMap<String, Arc<[u8]>>>,
    /// A burst of events fetches its certificate once.
    fetching: tokio::sync::Mutex<()>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Envelope {
    pub message: String,
    pub message_id: String,
    r#type: String,
    topic_arn: String,
    timestamp: String,
    subject: Option<String>,
    token: Option<String>,
    #[serde(rename = "SubscribeURL")]
    subscribe_url: Option<String>,
    signature: String,
    signature_version: String,
    #[serde(rename = "SigningCertURL")]
    certificate_url: String,
}

impl Envelope {
    fn signed_text(&self) -> String {
        let fields = [
            ("Message", Some(&self.message)),
            ("MessageId", Some(&self.message_id)),
            ("Subject", self.subject.as_ref()),
            ("SubscribeURL", self.subscribe_url.as_ref()),
            ("Timestamp", Some(&self.timestamp)),
            ("Token", self.token.as_ref()),
            ("TopicArn", Some(&self.topic_arn)),
            ("Type", Some(&self.r#type)),
        ];
        let lines = fields.into_iter().filter_map(|(name, value)| Some([name, "\n", value?, "\n"]));
        lines.flatten().collect()
    }
}

impl Topic {
    pub fn of(
        settings: &Settings,
        network: &Network,
        origin: String,
    ) -> Result<Option<Self>, Invalid> {
        let Some(arn) = settings.text("topic_arn") else { return Ok(None) };
        let parts: Vec<_> = arn.split(':').collect();
        if !matches!(parts[..], ["arn", _, "sns", region, _, _] if Some(region) == settings.text("region"))
        {
            let advice =
                "Use the ARN of a topic in the same region: arn:aws:sns:REGION:ACCOUNT:NAME.";
            return Err(Invalid::new("topic_arn", advice));
        }
        Ok(Some(Self {
            arn: arn.to_owned(),
            base: http::endpoint(settings, network, &origin, &[])?,
            client: network.http.clone(),
            keys: Mutex::default(),
            fetching: tokio::sync::Mutex::default(),
            origin,
        }))
    }

    /// Gives a notification, once it is verified. A new subscription is confirmed here.
    pub async fn open(&self, callback: Callback<'_>) -> Result<Option<Envelope>, Refused> {
        let envelope: Envelope =
            serde_json::from_slice(callback.body).map_err(|_| Refused::Forged)?;
        if envelope.topic_arn != self.arn {
            return Err(Refused::OtherAccount);
        }
        let algorithm = match envelope.signature_version.as_str() {
            "1" => &RSA_PKCS1_2048_8192_SHA1_FOR_LEGACY_USE_ONLY,
            "2" => &RSA_PKCS1_2048_8192_SHA256,
            _ => return Err(Refused::Forged),
        };
        let key = UnparsedPublicKey::new(algorithm, self.key(&envelope.certificate_url).await?);
        let signature = BASE64_STANDARD.decode(&envelope.signature).unwrap_or_default();
        proven(key.verify(envelope.signed_text().as_bytes(), &signature).is_ok())?;
        callback.check_age(envelope.timestamp.parse().ok(), OLDEST)?;

        if envelope.r#type == "SubscriptionConfirmation" {
            let url = self.own(envelope.subscribe_url.as_ref().ok_or(Refused::Unreadable)?)?;
            let reply = http::call(self.client.get(url)).await;
            reply.ok().filter(|reply| reply.status.is_success()).ok_or(Refused::TryLater)?;
        }
        Ok(Some(envelope).filter(|envelope| envelope.r#type == "Notification"))
    }

    /// Where to fetch an address that must be SNS's own.
    fn own(&self, address: &str) -> Result<Url, Refused> {
        let url = Url::parse(address).map_err(|_| Refused::Forged)?;
        proven(url.origin().ascii_serialization() == self.origin)?;
        Ok(http::moved_to(&self.base, &url))
    }

    async fn key(&self, address: &str) -> Result<Arc<[u8]>, Refused> {
        let known = || self.keys.lock().get(address).cloned();
        if let Some(key) = known() {
            return Ok(key);
        }
        let url = self.own(address)?;
        proven(url.path().ends_with(".pem") && url.query().is_none())?;
        let _turn = self.fetching.lock().await;
        if let Some(key) = known() {
            return Ok(key);
        }
        let reply = http::call(self.client.get(url)).await.map_err(|_| Refused::TryLater)?;
        let key = match reply.status.as_u16() {
            200 => public_key(&reply.body).ok_or(Refused::Forged)?,
            400..=404 => return Err(Refused::Forged),
            _ => return Err(Refused::TryLater),
        };
        let mut keys = self.keys.lock();
        if keys.len() >= MOST_CERTIFICATES {
            keys.clear();
        }
        keys.insert(address.to_owned(), key.clone());
        Ok(key)
    }
}

/// The certificate is trusted for where it came from, so only its key is read.
fn public_key(pem: &[u8]) -> Option<Arc<[u8]>> {
    let der = CertificateDer::from_pem_slice(pem).ok()?;
    let certificate = webpki::EndEntityCert::try_from(&der).ok()?;
    Some(certificate.subject_public_key_info().as_ref().into())
}
