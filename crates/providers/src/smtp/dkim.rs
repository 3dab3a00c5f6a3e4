//! DKIM signatures (RFC 6376 and RFC 8463).
//!
//! lettre signs only a message that it holds whole, and a letter's files pass by in pieces.

use std::{borrow::Cow, error::Error};

use aws_lc_rs::{
    digest::{self, SHA256},
    signature::{Ed25519KeyPair, RsaKeyPair},
};
use base64::prelude::*;
use domain::{Invalid, Time};

use crate::{Settings, keys};

/// Each is signed even where it is absent, so that nobody can add it on the way.
const SIGNED: [&str; 11] = [
    "from",
    "to",
    "cc",
    "reply-to",
    "subject",
    "date",
    "message-id",
    "mime-version",
    "content-type",
    "list-unsubscribe",
    "list-unsubscribe-post",
];

pub struct Signer {
    key: Key,
    domain: String,
    selector: String,
}

enum Key {
    Rsa(RsaKeyPair),
    Ed25519(Ed25519KeyPair),
}

impl Signer {
    pub fn of(settings: &Settings, senders_domain: &str) -> Result<Option<Self>, Invalid> {
        let (pem, selector) = (settings.text("dkim_private_key"), settings.text("dkim_selector"));
        if pem.is_none() && selector.is_none() {
            return Ok(None);
        }
        let key = pem
            .and_then(|pem| keys::rsa(pem).map(Key::Rsa).or(keys::ed25519(pem).map(Key::Ed25519)))
            .ok_or_else(|| {
                let advice = "Paste an Ed25519 key, or an RSA key of 2,048 bits or more, in PEM.";
                Invalid::new("dkim_private_key", advice)
            })?;
        let name = |field, text: Option<&str>| {
            let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b".-_".contains(&byte);
            let name = text.filter(|text| text.len() <= 253 && text.bytes().all(is_plain));
            name.map(str::to_owned).ok_or(Invalid::new(field, "Give this as it stands in DNS."))
        };
        Ok(Some(Self {
            key,
            domain: name("dkim_domain", settings.text("dkim_domain").or(Some(senders_domain)))?,
            selector: name("dkim_selector", selector)?,
        }))
    }

    /// The header to put before a message, whose first piece holds all its other headers.
    pub fn header<'a>(
        &self,
        mut pieces: impl Iterator<Item = Cow<'a, [u8]>>,
    ) -> Result<String, Box<dyn Error + Send + Sync>> {
        let first = pieces.next().unwrap_or_default();
        let (head, body) = str::from_utf8(&first)?.split_once("\r\n\r\n").ok_or("no body")?;
        let mut hash = BodyHash::new();
        hash.update(body.as_bytes());
        pieces.for_each(|piece| hash.update(&piece));

        let algorithm = match self.key {
            Key::Rsa(_) => "rsa",
            Key::Ed25519(_) => "ed25519",
        };
        let mut tags = format!(
            "v=1; a={algorithm}-sha256; c=relaxed/simple;\r\n d={}; s={}; t={};\r\n h={};\r\n \
             bh={};\r\n b=",
            self.domain,
            self.selector,
            Time::now().timestamp().as_second(),
            SIGNED.join(":"),
            hash.finish(),
        );
        let unfolded = head.replace("\r\n ", " ").replace("\r\n\t", " ");
        let headers: Vec<_> = unfolded.lines().filter_map(|line| line.split_once(':')).collect();
        let mut signed = String::new();
        for wanted in SIGNED {
            if let Some((_, value)) = headers.iter().rfind(|(n, _)| n.eq_ignore_ascii_case(wanted))
            {
                signed += &(relaxed(wanted, value) + "\r\n");
            }
        }
        signed += &relaxed("dkim-signature", &tags);

        let signature = match &self.key {
            Key::Rsa(key) => keys::sign_rsa(key, signed.as_bytes()),
            Key::Ed25519(key) => {
                key.sign(digest::digest(&SHA256, signed.as_bytes()).as_ref()).as_ref().to_vec()
            }
        };
        let lines: Vec<_> = signature.chunks(54).map(|line| BASE64_STANDARD.encode(line)).collect();
        tags += &lines.join("\r\n ");
        Ok(format!("DKIM-Signature: {tags}\r\n"))
    }
}

fn relaxed(name: &str, value: &str) -> String {
    format!("{name}:{}", value.split_ascii_whitespace().collect::<Vec<_>>().join(" "))
}

/// Of the "simple" form of a body, which ends in exactly one line break.
struct BodyHash {
    hash: digest::Context,
    /// Line breaks that count only if something follows them.
    held_breaks: usize,
}

impl BodyHash {
    fn new() -> Self {
        Self { hash: digest::Context::new(&SHA256), held_breaks: 0 }
    }

    fn update(&mut self, piece: &[u8]) {
        let mut text = piece;
        while let Some(shorter) = text.strip_suffix(b"\r\n") {
            text = shorter;
        }
        if !text.is_empty() {
            self.hash.update(&b"\r\n".repeat(std::mem::take(&mut self.held_breaks)));
            self.hash.update(text);
        }
        self.held_breaks += (piece.len() - text.len()) / 2;
    }

    fn finish(mut self) -> String {
        self.hash.update(b"\r\n");
        BASE64_STANDARD.encode(self.hash.finish())
    }
}
