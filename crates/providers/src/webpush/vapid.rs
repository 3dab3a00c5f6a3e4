//! How a sender identifies itself to a push service (RFC 8292).

use std::{collections::HashMap, time::Duration};

use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, KeyPair};
use base64::prelude::*;
use domain::{Invalid, Time, address::Email};
use parking_lot::Mutex;
use serde_json::json;
use url::Url;

use super::encryption::decode;
use crate::{Settings, keys};

/// A token is used for half of this.
const TOKEN_LASTS: Duration = Duration::from_hours(12);
/// Browsers use a handful, but a subscription can name any.
const MOST_SERVICES: usize = 256;

pub struct Vapid {
    key: EcdsaKeyPair,
    contact: String,
    by_origin: Mutex<HashMap<String, (String, Time)>>,
}

impl Vapid {
    pub fn of(settings: &Settings) -> Result<Self, Invalid> {
        let half = |name, length| {
            let bytes = settings.text(name).and_then(decode).filter(|bytes| bytes.len() == length);
            bytes.ok_or_else(|| Invalid::new(name, format!("Give {length} bytes in base64url.")))
        };
        let key = EcdsaKeyPair::from_private_key_and_public_key(
            &ECDSA_P256_SHA256_FIXED_SIGNING,
            &half("private_key", 32)?,
            &half("public_key", 65)?,
        );
        let contact = settings.text("contact").unwrap_or_default();
        let contact = match contact.trim_start_matches("mailto:").parse::<Email>() {
            _ if Url::parse(contact).is_ok_and(|url| url.scheme() == "https") => contact.to_owned(),
            Ok(email) => format!("mailto:{email}"),
            Err(_) => return Err(Invalid::new("contact", "Give an email or an https address.")),
        };
        Ok(Self {
            key: key.map_err(|_| Invalid::new("private_key", "The two keys are not a pair."))?,
            contact,
            by_origin: Mutex::default(),
        })
    }

    pub fn authorization(&self, endpoint: &Url) -> String {
        let (origin, now) = (endpoint.origin().ascii_serialization(), Time::now());
        let mut held = self.by_origin.lock();
        if let Some((header, _)) = held.get(&origin).filter(|(_, until)| now < *until) {
            return header.clone();
        }
        if held.len() >= MOST_SERVICES {
            held.clear();
        }
        let expiry = (now + TOKEN_LASTS).timestamp().as_second();
        let claims = json!({"aud": origin, "exp": expiry, "sub": self.contact});
        let token = keys::es256_jwt(&self.key, None, &claims);
        let public_key = BASE64_URL_SAFE_NO_PAD.encode(self.key.public_key());
        let header = format!("vapid t={token}, k={public_key}");
        held.insert(origin, (header.clone(), now + TOKEN_LASTS / 2));
        header
    }
}
