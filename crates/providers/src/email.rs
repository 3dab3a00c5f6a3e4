//! What the email adapters have in common.

use base64::prelude::*;
use domain::{
    address,
    content::{Addresses, EmailContent},
    outcome::Outcome,
};
use lettre::message::Mailbox;
use serde::Serialize;

use crate::Outgoing;

/// So that an encoded word stays within its 75 characters.
const BYTES_A_WORD: usize = 45;

/// Someone whom an email names.
#[derive(Clone, Copy, Serialize)]
pub struct Party<'a> {
    pub email: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<&'a str>,
}

impl<'a> From<&'a address::Mailbox> for Party<'a> {
    fn from(mailbox: &'a address::Mailbox) -> Self {
        Self { email: mailbox.email.as_str(), name: mailbox.name.as_deref() }
    }
}

impl<'a> Party<'a> {
    pub fn recipient(outgoing: &Outgoing<'a>) -> Self {
        Self { email: outgoing.address, name: outgoing.name }
    }

    /// The message's own, or else the account's.
    pub fn sender(others: &'a Addresses, account: &'a Mailbox) -> Self {
        let usual = Self { email: account.email.as_ref(), name: account.name.as_deref() };
        others.from.as_ref().map_or(usual, Self::from)
    }

    /// As in a header, and quoted so that no name can add an address.
    pub fn line(self) -> String {
        let Some(name) = self.name.filter(|name| !name.trim().is_empty()) else {
            return self.email.to_owned();
        };
        let name = name.replace(char::is_control, " ").replace('\\', "\\\\").replace('"', "\\\"");
        format!("\"{name}\" <{}>", self.email)
    }

    /// Likewise, with the name as RFC 2047's encoded words and the domain in Punycode.
    pub fn ascii_line(self) -> String {
        let punycode = self.email.rsplit_once('@').filter(|(_, domain)| !domain.is_ascii());
        let punycode = punycode.and_then(|(local, domain)| {
            Some(format!("{local}@{}", url::Host::parse(domain).ok()?))
        });
        let email = punycode.as_deref().unwrap_or(self.email);
        let Some(name) = self.name.filter(|name| !name.is_ascii()) else {
            return Party { email, name: self.name }.line();
        };
        let name = name.replace(char::is_control, " ");
        let (mut line, mut rest) = (String::new(), name.as_str());
        while !rest.is_empty() {
            let (word, after) = rest.split_at(rest.floor_char_boundary(BYTES_A_WORD));
            line += &format!("=?UTF-8?B?{}?= ", BASE64_STANDARD.encode(word));
            rest = after;
        }
        format!("{line}<{email}>")
    }
}

/// Each of `mailboxes`, spelled by `spell`.
pub fn lines<'a>(mailboxes: &'a [address::Mailbox], spell: fn(Party<'a>) -> String) -> Vec<String> {
    mailboxes.iter().map(Party::from).map(spell).collect()
}

/// A header or a tag, as Amazon and Postmark both spell it.
#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
pub struct Pair {
    pub name: &'static str,
    pub value: String,
}

impl Pair {
    pub fn headers(outgoing: &Outgoing<'_>) -> Vec<Self> {
        outgoing.email_headers().map(|(name, value)| Self { name, value }).collect()
    }
}

/// Providers refuse an empty part.
pub fn filled(part: &Option<String>) -> Option<&str> {
    part.as_deref().filter(|text| !text.is_empty())
}

/// A sender that one message chose must not stop the account's other mail.
pub fn bad_sender(is_the_messages_own: bool) -> Outcome {
    if is_the_messages_own { Outcome::Rejected } else { Outcome::AccountProblem }
}

pub fn sender_refused(email: &EmailContent) -> Outcome {
    bad_sender(email.from.as_ref().is_some_and(|from| !from.trim().is_empty()))
}
