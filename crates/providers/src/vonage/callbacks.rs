//! Vonage's signed delivery receipts and inbound messages, as a form or as JSON.

use std::time::Duration;

use aws_lc_rs::hmac as lc_hmac;
use domain::receipt::Receipt;
use hmac::{Hmac, KeyInit, Mac};
use md5::{Digest, Md5};
use serde_json::{Map, Value};

use super::{Vonage, fact};
use crate::{
    Callback, Heard, Refused,
    callback::{proven, same},
    receipts,
    sms::{self, Form},
};

/// The first is what an account starts with.
pub const METHODS: &[&str] = &["md5hash", "md5", "sha1", "sha256", "sha512"];

/// Vonage retries for a day, and does not promise to sign again.
const OLDEST: Duration = Duration::from_hours(25);

pub fn hear(account: &Vonage, callback: Callback<'_>) -> Result<Heard, Refused> {
    let secret = account.signature_secret.as_ref().ok_or(Refused::NotSetUp)?;
    let form = parameters(callback.body);
    let given = form.get("sig").and_then(|sig| hex::decode(sig).ok()).ok_or(Refused::Forged)?;
    // Vonage's own libraries disagree on whether an empty value is signed.
    proven([true, false].into_iter().any(|with_empty| {
        same(&given, &sign(&account.signature_method, secret, &signed_text(&form, with_empty)))
    }))?;
    let signed_at = form.get("timestamp").and_then(receipts::epoch_seconds);
    callback.check_age(signed_at, OLDEST)?;
    if form.get("api-key") != Some(&account.api_key) {
        return Err(Refused::OtherAccount);
    }

    let (id, number) = form.get("messageId").zip(form.get("msisdn")).ok_or(Refused::Unreadable)?;
    let Some(status) = form.get("status") else {
        // One part of a long text can be a keyword by chance.
        let text = form.get("text").filter(|_| form.get("concat") != Some("true"));
        let receipt = text.and_then(|text| sms::keyword(text, id, number));
        return Ok(Heard::of(receipt.map(|receipt| Receipt { at: signed_at, ..receipt })));
    };
    let (fact, detail) = fact(status, form.get("err-code"));
    Ok(Heard::of([Receipt {
        delivery: form.get("client-ref").and_then(|id| id.parse().ok()),
        provider_ref: Some(id.to_owned()),
        address: sms::e164(number),
        at: signed_at,
        price: form.get("price").and_then(receipts::price),
        detail,
        ..Receipt::new(fact, format!("{id}:{status}"))
    }]))
}

fn parameters(body: &[u8]) -> Form<'_> {
    let Ok(object) = serde_json::from_slice::<Map<String, Value>>(body) else {
        return Form::new(form_urlencoded::parse(body));
    };
    Form::new(object.into_iter().map(|(name, value)| match value {
        Value::String(text) => (name.into(), text.into()),
        other => (name.into(), other.to_string().into()),
    }))
}

fn signed_text(form: &Form<'_>, with_empty: bool) -> String {
    let mut text = String::with_capacity(512);
    for (name, value) in form.pairs() {
        if name != "sig" && (with_empty || !value.is_empty()) {
            text.extend(["&", name, "="]);
            text.extend(value.chars().map(|c| if matches!(c, '&' | '=') { '_' } else { c }));
        }
    }
    text
}

fn sign(method: &str, secret: &str, text: &str) -> Vec<u8> {
    let algorithm = match method {
        "sha1" => lc_hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY,
        "sha256" => lc_hmac::HMAC_SHA256,
        "sha512" => lc_hmac::HMAC_SHA512,
        "md5" => {
            let keyed = Hmac::<Md5>::new_from_slice(secret.as_bytes()).expect("any length");
            return keyed.chain_update(text).finalize().into_bytes().to_vec();
        }
        _ => return Md5::new().chain_update(text).chain_update(secret).finalize().to_vec(),
    };
    let key = lc_hmac::Key::new(algorithm, secret.as_bytes());
    lc_hmac::sign(&key, text.as_bytes()).as_ref().to_vec()
}
