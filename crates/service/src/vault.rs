//! Encryption at rest, sealed tokens, and random tokens that are stored only as hashes.

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use chacha20poly1305::{
    KeyInit, XChaCha20Poly1305,
    aead::{Aead, Payload},
};
use hmac::{Hmac, Mac};
use serde::{Serialize, de::DeserializeOwned};
use sha2::{Digest, Sha256, Sha512};

use crate::{Error, Result, StartError};

const NONCE_BYTES: usize = 24;

pub struct Vault {
    cipher: XChaCha20Poly1305,
    nonces: Hmac<Sha256>,
    /// Of the other secrets, which only open.
    others: Vec<XChaCha20Poly1305>,
}

impl Vault {
    pub fn new(secret: &str, others: &[String]) -> Result<Self, StartError> {
        if secret.chars().count() < 32 {
            return Err(StartError::ShortSecret);
        }
        let key = |purpose: &str, secret: &str| {
            Sha256::new().chain_update(purpose).chain_update(secret).finalize()
        };
        let cipher = |secret: &str| XChaCha20Poly1305::new(&key("tidings vault", secret));
        Ok(Self {
            cipher: cipher(secret),
            nonces: Hmac::new_from_slice(&key("tidings nonces", secret)).expect("any length"),
            others: others.iter().map(|other| cipher(other)).collect(),
        })
    }

    /// What the database keeps, so that a wrong secret is noticed at start.
    pub fn check(&self) -> Vec<u8> {
        self.seal(b"check", b"")
    }

    /// The result opens only for the same `owner`, so it cannot be moved to another row.
    ///
    /// The nonce is a keyed hash of the input. So a message that is made again has the same links,
    /// which a provider's idempotency key requires.
    pub fn seal(&self, owner: &[u8], plain: &[u8]) -> Vec<u8> {
        let hash = self.nonces.clone().chain_update((owner.len() as u64).to_be_bytes());
        let hash = hash.chain_update(owner).chain_update(plain).finalize().into_bytes();
        let nonce: &[u8; NONCE_BYTES] = hash.first_chunk().expect("32 bytes");
        let sealed = self.cipher.encrypt(nonce.into(), Payload { msg: plain, aad: owner });
        [&nonce[..], &sealed.expect("far below the cipher's size limit")].concat()
    }

    pub fn open(&self, owner: &[u8], sealed: &[u8]) -> Option<Vec<u8>> {
        let (nonce, msg) = sealed.split_first_chunk::<NONCE_BYTES>()?;
        let mut ciphers = [&self.cipher].into_iter().chain(&self.others);
        ciphers.find_map(|cipher| cipher.decrypt(nonce.into(), Payload { msg, aad: owner }).ok())
    }

    /// Text for a link or a header, which opens only for the same `purpose`.
    pub fn seal_token(&self, purpose: &[u8], contents: impl Serialize) -> String {
        let plain = serde_json::to_vec(&contents).expect("plain data");
        URL_SAFE_NO_PAD.encode(self.seal(purpose, &plain))
    }

    pub fn open_token<T: DeserializeOwned>(&self, purpose: &[u8], token: &str) -> Result<T> {
        let plain =
            URL_SAFE_NO_PAD.decode(token).ok().and_then(|sealed| self.open(purpose, &sealed));
        plain.and_then(|plain| serde_json::from_slice(&plain).ok()).ok_or(Error::NotFound("link"))
    }
}

pub fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the system has a source of randomness");
    bytes
}

pub fn new_token() -> String {
    random::<24>().map(|byte| format!("{byte:02x}")).concat()
}

/// A fast hash is enough, because a token cannot be guessed.
pub fn token_hash(token: &str) -> [u8; 32] {
    Sha256::digest(token).into()
}

pub fn cookie_key(secret: &str) -> [u8; 64] {
    Sha512::new().chain_update("tidings cookies").chain_update(secret).finalize().into()
}
