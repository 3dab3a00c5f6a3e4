//! Private keys as people paste them, and the tokens signed with them.

use aws_lc_rs::{
    rand::SystemRandom,
    signature::{
        ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, Ed25519KeyPair, RSA_PKCS1_SHA256, RsaKeyPair,
    },
};
use base64::prelude::*;
use rustls_pki_types::{PrivateKeyDer, pem::PemObject};
use serde_json::{Value, json};

fn der(pem: &str) -> Option<PrivateKeyDer<'static>> {
    PrivateKeyDer::from_pem_slice(pem.as_bytes()).ok()
}

pub fn rsa(pem: &str) -> Option<RsaKeyPair> {
    let der = der(pem)?;
    RsaKeyPair::from_pkcs8(der.secret_der())
        .or_else(|_| RsaKeyPair::from_der(der.secret_der()))
        .ok()
}

pub fn p256(pem: &str) -> Option<EcdsaKeyPair> {
    EcdsaKeyPair::from_private_key_der(&ECDSA_P256_SHA256_FIXED_SIGNING, der(pem)?.secret_der())
        .ok()
}

pub fn ed25519(pem: &str) -> Option<Ed25519KeyPair> {
    Ed25519KeyPair::from_pkcs8_maybe_unchecked(der(pem)?.secret_der()).ok()
}

pub fn sign_rsa(key: &RsaKeyPair, text: &[u8]) -> Vec<u8> {
    let mut signature = vec![0; key.public_modulus_len()];
    key.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), text, &mut signature).expect("a checked key");
    signature
}

pub fn rs256_jwt(key: &RsaKeyPair, key_id: Option<&str>, claims: &Value) -> String {
    jwt("RS256", key_id, claims, |text| sign_rsa(key, text))
}

pub fn es256_jwt(key: &EcdsaKeyPair, key_id: Option<&str>, claims: &Value) -> String {
    jwt("ES256", key_id, claims, |text| {
        key.sign(&SystemRandom::new(), text).expect("a checked key").as_ref().to_vec()
    })
}

fn jwt(
    algorithm: &str,
    key_id: Option<&str>,
    claims: &Value,
    sign: impl FnOnce(&[u8]) -> Vec<u8>,
) -> String {
    let mut header = json!({"alg": algorithm, "typ": "JWT"});
    if let Some(id) = key_id {
        header["kid"] = id.into();
    }
    let signed = [&header, claims].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string()));
    let signed = signed.join(".");
    format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(sign(signed.as_bytes())))
}
