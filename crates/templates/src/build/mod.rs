//! Does once, as a version is saved, all that does not depend on the data.

mod email;
mod html;
mod markdown;
mod mask;
mod plain;

use std::collections::BTreeMap;

use domain::{
    Content, Invalid, Message,
    content::EmailContent,
    template::{Draft, Snippet, SnippetKind, Syntax, field_of},
};
use serde::{Deserialize, Serialize};

use self::mask::Masks;
pub use self::plain::html_to_text;
use crate::{
    Template,
    engine::{self, heavy},
    limits::{MOST_BUILT_BYTES, MOST_SOURCE_BYTES},
};

/// A version as it is stored for sending: plain Jinja, with nothing left to look up.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Built {
    pub default_locale: String,
    /// By locale, with the default under an empty one.
    pub contents: BTreeMap<String, Content>,
    /// The version of each layout and partial that went into it, by `kind/key`.
    pub uses: BTreeMap<String, i32>,
}

fn refusal(field: String, detail: String) -> Invalid {
    Invalid::new(field, detail).coded("invalid_template")
}

fn check_syntax(source: &str) -> Result<(), String> {
    if source.len() > MOST_SOURCE_BYTES {
        return Err("One part takes up to 256 KB.".to_owned());
    }
    engine::compile(&mut engine::environment(), "source", source).map(drop)
}

/// `draft` is normalised. `snippets` are its own tenant's, and all that it can reach.
pub async fn build(draft: Draft, snippets: Vec<Snippet>) -> Result<(Built, Template), Invalid> {
    let (mut contents, mut uses, mut bytes) = (BTreeMap::new(), BTreeMap::new(), 0);
    let (draft, snippets) = (std::sync::Arc::new(draft), std::sync::Arc::new(snippets));
    // A turn for each locale, so that a large template does not keep others waiting.
    for (locale, content) in draft.contents() {
        let (content, draft, snippets) = (content.clone(), draft.clone(), snippets.clone());
        let built = heavy(move || build_content(&content, &draft, &snippets)).await;
        let (content, used) = built.map_err(|invalid| invalid.under(field_of(locale)))?;
        bytes += content.messages().map(|mut message| message.bytes()).sum::<usize>();
        if bytes > MOST_BUILT_BYTES {
            return Err(refusal(
                field_of(locale),
                "With its layouts and inlined CSS, a version takes up to 4 MB.".to_owned(),
            ));
        }
        contents.insert(locale.to_owned(), content);
        uses.extend(used);
    }
    let built = Built {
        default_locale: draft.default_locale.clone().unwrap_or("en".to_owned()),
        contents,
        uses,
    };
    Ok((built.clone(), Template::compile(built).await?))
}

/// A translation has to give only the words.
fn inherit(email: &mut EmailContent, default: &EmailContent) {
    let default = default.clone();
    if email.subject.is_empty() {
        email.subject = default.subject;
    }
    if email.mjml.is_none() {
        email.layout = email.layout.take().or(default.layout);
    }
    (email.from, email.reply_to) =
        (email.from.take().or(default.from), email.reply_to.take().or(default.reply_to));
    if !email.has_copies() {
        (email.cc, email.bcc) = (default.cc, default.bcc);
    }
}

fn build_content(
    content: &Content,
    draft: &Draft,
    snippets: &[Snippet],
) -> Result<(Content, BTreeMap<String, i32>), Invalid> {
    let (mut built, mut masks) = (Content::default(), Masks::new(snippets));
    for mut message in content.messages() {
        let channel = message.channel();
        let refuse = |part: &str, why| refusal(format!("{channel}.{part}"), why);
        if let (Message::Email(email), Some(default)) = (&mut message, &draft.content.email) {
            inherit(email, default);
        }
        for (part, text) in message.parts_mut() {
            if draft.syntax == Syntax::Jinja {
                check_syntax(text).map_err(|why| refuse(part, why))?;
            }
            *text = masks.hide(text, draft.syntax).map_err(|why| refuse(part, why))?;
            let is_fixed_address = matches!(part, "from" | "reply_to" | "cc" | "bcc")
                && mask::masks_in(text).next().is_none();
            if is_fixed_address && let Err(why) = text.parse::<domain::address::Mailbox>() {
                return Err(refuse(part, Invalid::from_sentence("", why).detail));
            }
            if part == "url" {
                *text = html::guard_link(text, &mut masks);
            }
        }
        let mut has_copies = false;
        if let Message::Email(email) = &mut message {
            email::assemble(email, &mut masks).map_err(|(part, why)| refuse(part, why))?;
            has_copies = email.has_copies();
        }
        for (_, text) in message.parts_mut() {
            let is_a_link = |index| {
                ["preferences_url", "unsubscribe_url"]
                    .iter()
                    .any(|name| masks.inside(index).contains(name))
            };
            if has_copies && mask::masks_in(text).any(is_a_link) {
                return Err(refuse("cc", "Mail with copies cannot carry its recipient's own links. Remove one or the other.".to_owned()));
            }
            *text = masks.restore(text);
        }
        built.set(message);
    }
    Ok((built, masks.uses))
}

/// `snippets` has the new one in the place of the old.
pub async fn check_snippet(snippet: Snippet, snippets: Vec<Snippet>) -> Result<(), Invalid> {
    let check = move || {
        check_syntax(&snippet.source)?;
        let mut masks = Masks::new(&snippets);
        let masked = masks.hide(&snippet.source, Syntax::Jinja)?;
        match snippet.kind {
            SnippetKind::Layout => {
                email::slot_in(&html::prepare(&masked, &mut masks)?, &masks).map(drop)
            }
            SnippetKind::Partial => Ok(()),
        }
    };
    heavy(check).await.map_err(|why| refusal("source".to_owned(), why))
}
