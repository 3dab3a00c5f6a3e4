//! Twilio's status callbacks and incoming messages. It signs no time, so neither can be stale.

use aws_lc_rs::hmac;
use base64::prelude::*;
use domain::receipt::Receipt;
use url::{Position, Url};

use super::{DELIVERY_PARAMETER, Twilio, fact};
use crate::{
    Callback, Heard, Refused,
    callback::{proven, same},
    sms::{self, Form},
};

/// Twilio answers a keyword by itself, and we add nothing.
const NO_REPLY: (&str, &str) = ("text/xml", r#"<?xml version="1.0" encoding="UTF-8"?><Response/>"#);

pub fn hear(account: &Twilio, callback: Callback<'_>) -> Result<Heard, Refused> {
    let form = Form::new(form_urlencoded::parse(callback.body));
    let given = BASE64_STANDARD.decode(callback.header("x-twilio-signature")?).unwrap_or_default();
    let key = hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, account.auth_token.as_bytes());
    let is_signed_for = |url: &str| {
        let mut signed = hmac::Context::with_key(&key);
        let mark = if callback.query.is_empty() { "" } else { "?" };
        let fields = form.pairs().flat_map(|(name, value)| [name, value]);
        for piece in [url, mark, callback.query].into_iter().chain(fields) {
            signed.update(piece.as_bytes());
        }
        same(&given, signed.sign().as_ref())
    };
    proven(
        is_signed_for(callback.url)
            || with_and_without_port(callback.url).iter().flatten().any(|url| is_signed_for(url)),
    )?;
    if form.get("AccountSid") != Some(&account.account_sid) {
        return Err(Refused::OtherAccount);
    }

    let sid = form.get("MessageSid").ok_or(Refused::Unreadable)?;
    let receipt = match form.get("MessageStatus").or(form.get("SmsStatus")) {
        None | Some("received") => incoming(&form, sid),
        Some(status) => progress(&form, sid, status, callback.query),
    };
    Ok(Heard { answer: Some(NO_REPLY), ..Heard::of(receipt) })
}

/// Twilio may sign either.
fn with_and_without_port(url: &str) -> Option<[String; 2]> {
    let url = Url::parse(url).ok()?;
    let (start, path) = (&url[..Position::AfterHost], url.path());
    Some([format!("{start}:{}{path}", url.port_or_known_default()?), format!("{start}{path}")])
}

fn incoming(form: &Form<'_>, sid: &str) -> Option<Receipt> {
    // With Advanced Opt-Out, Twilio names what a keyword of the tenant's own means.
    let word = form.get("OptOutType").filter(|word| !word.is_empty()).or(form.get("Body"))?;
    sms::keyword(word, sid, form.get("From")?)
}

fn progress(form: &Form<'_>, sid: &str, status: &str, query: &str) -> Option<Receipt> {
    let code = form.get("ErrorCode").and_then(|code| code.parse().ok());
    let query = Form::new(form_urlencoded::parse(query.as_bytes()));
    Some(Receipt {
        delivery: query.get(DELIVERY_PARAMETER).and_then(|id| id.parse().ok()),
        provider_ref: Some(sid.to_owned()),
        address: form.get("To").and_then(sms::e164),
        detail: code.map(|code| format!("Twilio error {code}")),
        ..Receipt::new(fact(status, code)?, format!("{sid}:{status}"))
    })
}
