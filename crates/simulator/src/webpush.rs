//! A push service (RFC 8030 and RFC 8292), and the browsers behind it (RFC 8291).

use aws_lc_rs::{
    aead::{AES_128_GCM, Aad, LessSafeKey, Nonce, UnboundKey},
    agreement::{self, ECDH_P256, PrivateKey, UnparsedPublicKey},
    encoding::AsBigEndian,
    hmac::HMAC_SHA256,
    signature::KeyPair,
};
use base64::prelude::*;
use serde_json::{Value, json};

use crate::{
    Behaviour, Call, Received,
    http::{Api, Read, Reply, plain, text, with_header},
    keys::{Identity, fresh_id, mac, seconds_until, sha256},
    push::{LARGEST_PAYLOAD, Push},
    state::State,
};

pub const PATH: &str = "/push/";
pub const API: Api = Api { read, answer };

fn public_key(identity: &Identity) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(identity.p256().public_key())
}

pub fn settings(identity: &Identity) -> Value {
    let private_key = identity.p256().private_key().as_be_bytes().expect("a private key");
    json!({
        "public_key": public_key(identity), "contact": "hello@shop.test",
        "private_key": BASE64_URL_SAFE_NO_PAD.encode(private_key.as_ref()),
    })
}

/// Its private key is the SHA-256 of its endpoint's path, so that none has to be kept.
struct Browser {
    key: PrivateKey,
    point: Vec<u8>,
    auth: Vec<u8>,
}

impl Browser {
    fn at(path: &str) -> Self {
        let key = PrivateKey::from_private_key(&ECDH_P256, sha256(path).as_ref()).expect("a key");
        let point = key.compute_public_key().expect("a public key").as_ref().to_vec();
        Self { auth: sha256(&point).as_ref()[..16].to_vec(), key, point }
    }

    fn decrypt(&self, body: &[u8]) -> Option<Value> {
        let (salt, rest) = body.split_at_checked(16)?;
        let (size, rest) = rest.split_first_chunk()?;
        let (length, rest) = rest.split_first()?;
        let (sender, record) = rest.split_at_checked((*length).into())?;
        if record.len() > u32::from_be_bytes(*size) as usize {
            return None;
        }
        let hkdf = |salt: &[u8], secret: &[u8], info: &[u8]| {
            mac(HMAC_SHA256, mac(HMAC_SHA256, salt, secret), [info, &[1]].concat())
        };
        let info = [b"WebPush: info\0", &self.point[..], sender].concat();
        let sender = UnparsedPublicKey::new(&ECDH_P256, sender);
        let material =
            agreement::agree(&self.key, sender, (), |shared| Ok(hkdf(&self.auth, shared, &info)))
                .ok()?;
        let key = hkdf(salt, &material, b"Content-Encoding: aes128gcm\0");
        let nonce = hkdf(salt, &material, b"Content-Encoding: nonce\0");
        let key = LessSafeKey::new(UnboundKey::new(&AES_128_GCM, &key[..16]).ok()?);
        let (nonce, mut record) = (Nonce::from(nonce.first_chunk::<12>()?), record.to_vec());
        let padded = key.open_in_place(nonce, Aad::empty(), &mut record).ok()?;
        let end = padded.iter().rposition(|&byte| byte != 0).filter(|&end| padded[end] == 2)?;
        serde_json::from_slice(&padded[..end]).ok()
    }
}

pub fn subscription(base_url: &str, name: &str) -> Value {
    let path: String =
        [PATH].into_iter().chain(form_urlencoded::byte_serialize(name.as_bytes())).collect();
    let Browser { point, auth, .. } = Browser::at(&path);
    let [p256dh, auth] = [point, auth].map(|bytes| BASE64_URL_SAFE_NO_PAD.encode(bytes));
    json!({"endpoint": format!("{base_url}{path}"), "keys": {"p256dh": p256dh, "auth": auth}})
}

fn bad_token() -> Reply {
    plain(403, "The subscription was made under another key.")
}

fn read(state: &State, call: &Call) -> Read {
    let origin = format!("http://{}", call.header("host"));
    let token = call.header("authorization").strip_prefix("vapid t=").and_then(|rest| {
        state
            .identity
            .read_es256(rest.strip_suffix(&format!(", k={}", public_key(&state.identity)))?)
    });
    let is_good = token.is_some_and(|(_, claims)| {
        claims["aud"] == origin
            && (1..=24 * 3600).contains(&seconds_until(&claims["exp"]))
            && ["mailto:", "https:"].iter().any(|start| text(&claims["sub"]).starts_with(start))
    });
    if !is_good {
        return Err(bad_token().into());
    }
    if call.body.len() > LARGEST_PAYLOAD {
        return Err(plain(413, "The payload is too large.").into());
    }
    let collapse_id = call.header("topic");
    let is_well_formed = call.header("ttl").parse::<u32>().is_ok()
        && call.header("content-encoding") == "aes128gcm"
        && collapse_id.len() <= 32;
    // A real service would pass it on, and the browser would drop it without a word.
    let payload = Browser::at(call.uri.path()).decrypt(&call.body).filter(|_| is_well_formed);
    let payload = payload.ok_or_else(|| plain(400, "The message cannot be read."))?;
    let push = Push { payload: &payload, alert: &payload, data: &payload["data"], collapse_id };
    let location = format!("{origin}/message/{}", fresh_id());
    Ok(push.received("webpush", location, format!("{origin}{}", call.uri.path())))
}

fn answer(behaviour: Behaviour, message: &Received) -> Reply {
    match behaviour {
        Behaviour::Throttle => with_header(plain(429, ""), "retry-after", "1"),
        Behaviour::Fail => plain(503, "Try again later."),
        Behaviour::RejectMessage | Behaviour::Stopped => plain(400, "This message is refused."),
        Behaviour::RejectAddress => plain(410, "The subscription has ended."),
        Behaviour::RefuseAccount | Behaviour::RefuseSender => bad_token(),
        _ => with_header(plain(201, ""), "location", &message.provider_ref),
    }
}
