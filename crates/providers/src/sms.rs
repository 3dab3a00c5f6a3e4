//! What the SMS adapters have in common.

use std::borrow::Cow;

use domain::receipt::{Fact, Receipt};
use url::{Host, Url};

use crate::{Outgoing, is_public};

const STOP_WORDS: [&str; 9] =
    ["STOP", "STOPALL", "STOP ALL", "UNSUBSCRIBE", "CANCEL", "END", "QUIT", "REVOKE", "OPTOUT"];
/// Not YES, which may answer any question.
const START_WORDS: [&str; 2] = ["START", "UNSTOP"];

/// A callback's parameters, sorted as both providers sign them.
pub struct Form<'a>(Vec<(Cow<'a, str>, Cow<'a, str>)>);

impl<'a> Form<'a> {
    pub fn new(pairs: impl IntoIterator<Item = (Cow<'a, str>, Cow<'a, str>)>) -> Self {
        let mut pairs: Vec<_> = pairs.into_iter().collect();
        pairs.sort_unstable();
        pairs.dedup();
        Self(pairs)
    }

    pub fn pairs(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (&**name, &**value))
    }

    pub fn get(&self, wanted: &str) -> Option<&str> {
        self.pairs().find_map(|(name, value)| (name == wanted).then_some(value))
    }
}

/// What a text that someone sent us asks for, if the whole of it is a keyword.
pub fn keyword(text: &str, id: &str, from: &str) -> Option<Receipt> {
    let word = text.trim_matches(|c: char| c.is_whitespace() || ".!\"'".contains(c));
    let is_among = |words: &[&str]| words.iter().any(|one| one.eq_ignore_ascii_case(word));
    let fact = match (is_among(&STOP_WORDS), is_among(&START_WORDS)) {
        (true, _) => Fact::Stop,
        (_, true) => Fact::Start,
        _ => return None,
    };
    Some(Receipt {
        address: Some(e164(from)?),
        detail: Some(word.to_ascii_uppercase()),
        ..Receipt::new(fact, format!("{id}:received"))
    })
}

/// None for a short code or a name.
pub fn e164(number: &str) -> Option<String> {
    let digits = number.trim().trim_start_matches('+');
    let is_whole = (7..=15).contains(&digits.len()) && digits.bytes().all(|b| b.is_ascii_digit());
    is_whole.then(|| format!("+{digits}"))
}

/// A real provider refuses a message whose callback address it could never reach.
pub fn callback_url<'a>(outgoing: &Outgoing<'a>, has_base_url: bool) -> Option<&'a str> {
    outgoing.callback_url.filter(|url| has_base_url || looks_public(url))
}

fn looks_public(url: &str) -> bool {
    match Url::parse(url).ok().as_ref().and_then(Url::host) {
        Some(Host::Ipv4(address)) => is_public(address.into()),
        Some(Host::Ipv6(address)) => is_public(address.into()),
        Some(Host::Domain(name)) => name.rsplit_once('.').is_some_and(|(rest, ending)| {
            !["localhost", "local", "internal", "lan"].contains(&ending) && !rest.contains('_')
        }),
        None => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_provider_is_given_only_an_address_that_it_could_reach() {
        for host in ["127.0.0.1:8080", "localhost", "[::1]", "10.0.0.7", "tidings", "a.internal"] {
            assert!(!looks_public(&format!("http://{host}/callbacks/1")), "{host}");
        }
        assert!(looks_public("https://notify.example.com/callbacks/1"));
    }
}
