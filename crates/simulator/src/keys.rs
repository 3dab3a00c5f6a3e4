//! Keys and secrets, all made when they are first needed.

use std::sync::{Arc, LazyLock, OnceLock};

use aws_lc_rs::{
    digest::{self, SHA256},
    hmac,
    signature::{
        ECDSA_P256_SHA256_ASN1_SIGNING, ECDSA_P256_SHA256_FIXED, EcdsaKeyPair, KeyPair as _,
        RsaKeyPair, UnparsedPublicKey, VerificationAlgorithm,
    },
};
use base64::prelude::*;
use rcgen::{CertificateParams, KeyPair, PKCS_ECDSA_P256_SHA256, PKCS_RSA_SHA256};
use serde_json::Value;
use tokio_rustls::{
    TlsAcceptor,
    rustls::{ServerConfig, crypto},
};
use uuid::Uuid;

use crate::SECRET;

/// What tells one simulator's accounts from another's.
pub struct Identity {
    /// Of eight hexadecimal digits.
    pub name: String,
    pub number: u32,
    /// What callbacks are signed or sent with.
    pub secret: String,
    p256: OnceLock<(EcdsaKeyPair, String)>,
}

impl Default for Identity {
    fn default() -> Self {
        let number = fastrand::u32(1..);
        let secret = format!("{SECRET}-{:015x}", fastrand::u64(..1 << 60));
        Self { name: format!("{number:08x}"), number, secret, p256: OnceLock::new() }
    }
}

impl Identity {
    fn keys(&self) -> &(EcdsaKeyPair, String) {
        self.p256.get_or_init(|| {
            let made = KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256).expect("a key");
            let key =
                EcdsaKeyPair::from_pkcs8(&ECDSA_P256_SHA256_ASN1_SIGNING, made.serialized_der());
            (key.expect("a P-256 key"), made.serialize_pem())
        })
    }

    /// One key serves SendGrid's events, APNs and VAPID.
    pub fn p256(&self) -> &EcdsaKeyPair {
        &self.keys().0
    }

    pub fn p256_pem(&self) -> &str {
        &self.keys().1
    }

    pub fn read_es256(&self, token: &str) -> Option<(Value, Value)> {
        read_jwt(token, "ES256", &ECDSA_P256_SHA256_FIXED, self.p256().public_key().as_ref())
    }
}

pub struct Rsa {
    pub key: RsaKeyPair,
    pub pem: String,
    pub certificate: String,
}

/// Slow to make, so every simulator's SNS and FCM share it.
pub static RSA: LazyLock<Rsa> = LazyLock::new(|| {
    let made = KeyPair::generate_for(&PKCS_RSA_SHA256).expect("a key");
    Rsa {
        key: RsaKeyPair::from_pkcs8(made.serialized_der()).expect("an RSA key"),
        pem: made.serialize_pem(),
        certificate: CertificateParams::default().self_signed(&made).expect("a certificate").pem(),
    }
});

pub struct Tls {
    pub acceptor: TlsAcceptor,
    pub certificate: String,
}

/// Good for 127.0.0.1, and for no name.
pub static TLS: LazyLock<Tls> = LazyLock::new(|| {
    let key = KeyPair::generate().expect("a key");
    let certificate = CertificateParams::new(["127.0.0.1".to_owned()])
        .and_then(|about| about.self_signed(&key))
        .expect("a certificate");
    let config = ServerConfig::builder_with_provider(crypto::aws_lc_rs::default_provider().into())
        .with_safe_default_protocol_versions()
        .and_then(|config| {
            config
                .with_no_client_auth()
                .with_single_cert(vec![certificate.der().clone()], key.into())
        });
    Tls { acceptor: Arc::new(config.expect("a usable key")).into(), certificate: certificate.pem() }
});

pub fn sha256(bytes: impl AsRef<[u8]>) -> digest::Digest {
    digest::digest(&SHA256, bytes.as_ref())
}

pub fn mac(algorithm: hmac::Algorithm, key: impl AsRef<[u8]>, text: impl AsRef<[u8]>) -> Vec<u8> {
    hmac::sign(&hmac::Key::new(algorithm, key.as_ref()), text.as_ref()).as_ref().to_vec()
}

pub fn fresh_id() -> String {
    Uuid::now_v7().simple().to_string()
}

/// The header and the claims of a token that `key` has signed.
pub fn read_jwt(
    token: &str,
    name: &str,
    algorithm: &'static dyn VerificationAlgorithm,
    key: &[u8],
) -> Option<(Value, Value)> {
    let decode = |part| BASE64_URL_SAFE_NO_PAD.decode(part).ok();
    let (signed, signature) = token.rsplit_once('.')?;
    UnparsedPublicKey::new(algorithm, key).verify(signed.as_bytes(), &decode(signature)?).ok()?;
    let (header, claims) = signed.split_once('.')?;
    let read = |part| serde_json::from_slice::<Value>(&decode(part)?).ok();
    read(header).filter(|header| header["alg"] == name).zip(read(claims))
}

/// How far a claim's time lies ahead, in seconds.
pub fn seconds_until(claim: &Value) -> i64 {
    claim.as_i64().unwrap_or_default() - jiff::Timestamp::now().as_second()
}
