//! Hides a template's tags behind plain words, so that Markdown, MJML and CSS tools leave them alone.

use std::collections::BTreeMap;

use domain::template::{Snippet, SnippetKind, Syntax};
use minijinja::{
    machinery::{Token, tokenize},
    syntax::SyntaxConfig,
};

use crate::{engine::locate, limits::MOST_SOURCE_BYTES};

const OPEN: &str = "tdg";
const CLOSE: &str = "gdt";
const DEEPEST_PARTIAL: usize = 5;
const MOST_INCLUDES: usize = 200;
/// The first two masks, which go around a link. They do not count as statements, because they have
/// to follow the link wherever a tool copies or moves it.
const LINK_GUARD: [&str; 2] = ["{% filter safe_url %}", "{% endfilter %}"];

pub struct Masks<'a> {
    snippets: &'a [Snippet],
    /// The version of each snippet that has been taken, by `kind/key`.
    pub uses: BTreeMap<String, i32>,
    tags: Vec<String>,
    bytes: usize,
    includes: usize,
}

/// Masked text, split at its masks.
pub enum Piece<'a> {
    Text(&'a str),
    Mask(usize),
}

pub fn mask_of(index: usize) -> String {
    format!("{OPEN}{index}{CLOSE}")
}

/// Has `link` checked as a whole, once it is rendered.
pub fn guarded(link: &str) -> String {
    format!("{}{link}{}", mask_of(0), mask_of(1))
}

pub fn pieces(mut text: &str) -> impl Iterator<Item = Piece<'_>> {
    let mask_at = |text: &str| {
        let rest = text.strip_prefix(OPEN)?;
        let digits = rest.bytes().take(8).take_while(u8::is_ascii_digit).count();
        rest[digits..].strip_prefix(CLOSE)?;
        Some((rest[..digits].parse().ok()?, OPEN.len() + digits + CLOSE.len()))
    };
    std::iter::from_fn(move || {
        let next =
            text.match_indices(OPEN).find_map(|(start, _)| Some((start, mask_at(&text[start..])?)));
        let (piece, length) = match next {
            None if text.is_empty() => return None,
            Some((0, (index, length))) => (Piece::Mask(index), length),
            Some((start, _)) => (Piece::Text(&text[..start]), start),
            None => (Piece::Text(text), text.len()),
        };
        text = &text[length..];
        Some(piece)
    })
}

pub fn masks_in(text: &str) -> impl Iterator<Item = usize> {
    pieces(text).filter_map(|piece| if let Piece::Mask(index) = piece { Some(index) } else { None })
}

impl<'a> Masks<'a> {
    pub fn new(snippets: &'a [Snippet]) -> Self {
        let tags = LINK_GUARD.map(str::to_owned).into();
        Self { snippets, uses: BTreeMap::new(), tags, bytes: 0, includes: 0 }
    }

    pub fn snippet(&mut self, kind: SnippetKind, key: &str) -> Option<&'a str> {
        let found =
            self.snippets.iter().find(|snippet| snippet.kind == kind && snippet.key == key)?;
        self.uses.insert(format!("{kind}/{key}"), found.version);
        Some(&found.source)
    }

    /// `source` has compiled by itself.
    pub fn hide(&mut self, source: &str, syntax: Syntax) -> Result<String, String> {
        (self.bytes, self.includes) = (0, 0);
        match syntax {
            Syntax::Jinja => self.hide_jinja(source, 0),
            Syntax::Placeholders => {
                self.spend(source).and_then(|()| self.hide_placeholders(source))
            }
        }
    }

    fn spend(&mut self, source: &str) -> Result<(), String> {
        self.bytes += source.len();
        if self.bytes > MOST_SOURCE_BYTES || self.includes > MOST_INCLUDES {
            return Err(
                "One part takes up to 256 KB and 200 includes, with its partials.".to_owned()
            );
        }
        if masks_in(source).next().is_some() {
            return Err(format!("A word such as {} is reserved. Change it.", mask_of(1)));
        }
        Ok(())
    }

    fn add(&mut self, tag: String) -> String {
        self.tags.push(tag);
        mask_of(self.tags.len() - 1)
    }

    fn hide_jinja(&mut self, source: &str, depth: usize) -> Result<String, String> {
        self.spend(source)?;
        let (mut masked, mut start, mut inside) = (String::new(), 0, Vec::new());
        for (token, span) in tokenize(source, false, SyntaxConfig::default()).map_while(Result::ok)
        {
            match token {
                Token::TemplateData(text) => masked += text,
                Token::VariableStart | Token::BlockStart => {
                    (start, inside) = (span.start_offset as usize, vec![token])
                }
                Token::VariableEnd | Token::BlockEnd => {
                    let refuse = |what: &str| locate(source, start, what);
                    masked += &match &inside[..] {
                        [Token::BlockStart, Token::Ident("include"), Token::Str(key)] => {
                            let partial = self.snippet(SnippetKind::Partial, key);
                            let partial = partial.ok_or_else(|| {
                                refuse(&format!("there is no partial called “{key:.100}”"))
                            })?;
                            if depth == DEEPEST_PARTIAL {
                                return Err(refuse(
                                    "partials go up to five deep, and cannot include themselves",
                                ));
                            }
                            self.includes += 1;
                            self.hide_jinja(partial, depth + 1)
                                .map_err(|why| format!("In the partial “{key}”: {why}"))?
                        }
                        [
                            Token::BlockStart,
                            Token::Ident("include" | "extends" | "import" | "from"),
                            ..,
                        ] => {
                            return Err(refuse(
                                "share text with {% include \"key\" %}, or with a layout",
                            ));
                        }
                        _ => self.add(source[start..span.end_offset as usize].to_owned()),
                    };
                }
                _ => inside.push(token),
            }
        }
        Ok(masked)
    }

    fn hide_placeholders(&mut self, source: &str) -> Result<String, String> {
        let is_word = |word: &str| {
            word.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
                && word.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        let (mut masked, mut copied) = (String::new(), 0);
        for (start, _) in source.match_indices('{') {
            let rest = &source[start + 1..];
            let length = rest
                .find(|c: char| !c.is_alphanumeric() && !"_.- ".contains(c))
                .unwrap_or(rest.len());
            let name = rest[..length].trim();
            // Other braces, as in CSS, are text.
            if name.is_empty() || !rest[length..].starts_with('}') {
                continue;
            }
            if !name.split('.').all(is_word) || source[..start].ends_with('{') {
                return Err(locate(
                    source,
                    start,
                    "a placeholder is a name of letters, digits and _ in single braces",
                ));
            }
            masked += &source[copied..start];
            masked += &self.add(format!("{{{{ {name} }}}}"));
            copied = start + length + 2;
        }
        Ok(masked + &source[copied..])
    }

    /// What is between its braces.
    pub fn inside(&self, index: usize) -> &str {
        let tag = self.tags.get(index).map_or("{{}}", String::as_str);
        tag[2..tag.len() - 2].trim_matches(['-', '+']).trim()
    }

    /// A `{% … %}`, which prints nothing.
    pub fn is_statement(&self, index: usize) -> bool {
        index >= LINK_GUARD.len() && self.tags.get(index).is_some_and(|tag| tag.starts_with("{%"))
    }

    /// Passes what a `{{ … }}` prints through `filter`, unless it has that filter or ends in `safe`.
    pub fn filter(&mut self, index: usize, filter: &str) {
        // Markdown decodes entities, so text can come to spell a mask that stands for no tag.
        if index >= self.tags.len() || self.is_statement(index) {
            return;
        }
        let inside = self.inside(index);
        let has_it = inside.split('|').skip(1).any(|step| step.trim_start().starts_with(filter));
        if !has_it && !self.ends_in(index, "safe") {
            self.tags[index] = format!("{{{{ ({inside}) | {filter} }}}}");
        }
    }

    pub fn ends_in(&self, index: usize, filter: &str) -> bool {
        self.inside(index).rsplit_once('|').is_some_and(|(_, last)| last.trim() == filter)
    }

    /// In plain text, data that is HTML loses its tags.
    pub fn for_text(&mut self, masked: &str) -> String {
        let convert = |piece| match piece {
            Piece::Text(text) => text.to_owned(),
            Piece::Mask(index) if self.ends_in(index, "safe") => {
                self.add(format!("{{{{ {} | striptags }}}}", self.inside(index)))
            }
            Piece::Mask(index) => mask_of(index),
        };
        pieces(masked).map(convert).collect()
    }

    pub fn statements(&self, masked: &str) -> Vec<usize> {
        masks_in(masked).filter(|&index| self.is_statement(index)).collect()
    }

    /// Back to Jinja. Text that would now read as the start of a tag is made harmless.
    pub fn restore(&self, masked: &str) -> String {
        let mut source = String::new();
        for piece in pieces(masked) {
            match piece {
                Piece::Mask(index) => source += self.tags.get(index).map_or("", String::as_str),
                Piece::Text(text) => {
                    let mut letters = text.chars().peekable();
                    while let Some(letter) = letters.next() {
                        match (letter, letters.peek()) {
                            ('{', None | Some('{' | '%' | '#')) => source += "{{ '{' }}",
                            _ => source.push(letter),
                        }
                    }
                }
            }
        }
        source
    }
}
