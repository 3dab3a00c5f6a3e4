//! An email's text part, from its HTML.

use html_escape::decode_html_entities;

use super::{
    html::{Node, Tag, nodes},
    mask::{Piece, mask_of, masks_in, pieces},
};

#[derive(Default)]
struct Writer {
    text: String,
    /// How many line breaks it ends with, statements aside. None before any text.
    breaks: Option<usize>,
    wants_space: bool,
}

impl Writer {
    fn word(&mut self, word: &str) {
        self.space();
        self.text += word;
        self.breaks = Some(0);
    }

    fn space(&mut self) {
        if std::mem::take(&mut self.wants_space)
            && self.breaks == Some(0)
            && !self.text.ends_with(' ')
        {
            self.text.push(' ');
        }
    }

    fn words(&mut self, text: &str) {
        for (index, word) in text.split(char::is_whitespace).enumerate() {
            self.wants_space |= index > 0;
            if !word.is_empty() {
                self.word(word);
            }
        }
    }

    fn break_to(&mut self, breaks: usize) {
        let Some(ending) = &mut self.breaks else { return };
        self.text += &"\n".repeat(breaks.saturating_sub(*ending));
        *ending = breaks.max(*ending);
    }
}

/// Masks are kept, and statements even from where no text comes, so that their pairs stay whole.
pub fn html_to_text(html: &str, is_statement: impl Fn(usize) -> bool) -> String {
    let (mut out, mut link, mut hidden_by) = (Writer::default(), None, None::<String>);
    let statements = |text: &str| {
        masks_in(text).filter(|&index| is_statement(index)).map(mask_of).collect::<String>()
    };
    for node in nodes(html) {
        let tag = match node {
            Node::Text(text) if hidden_by.is_none() => {
                for piece in pieces(text) {
                    match piece {
                        Piece::Text(text) => out.words(&decode_html_entities(text)),
                        Piece::Mask(index) => out.word(&mask_of(index)),
                    }
                }
                continue;
            }
            Node::Tag(tag) => tag,
            Node::Text(text) | Node::Raw(text) => {
                out.space();
                out.text += &statements(text);
                continue;
            }
        };
        out.text += &statements(tag.whole);
        if hidden_by.is_some() || is_hidden(&tag) {
            hidden_by = hidden_by
                .or(Some(tag.name.clone()))
                .filter(|name| !(tag.closes && *name == tag.name));
            continue;
        }
        match (&*tag.name, tag.closes) {
            ("a", false) => {
                link = tag
                    .attribute("href")
                    .map(|href| (decode_html_entities(href).into_owned(), out.text.len()))
            }
            ("a", true) if let Some((href, start)) = link.take() => {
                let label = out.text[start..].trim();
                if !href.starts_with('#') && label != href.trim_start_matches("mailto:") {
                    out.words(&format!(" ({href})"));
                }
            }
            ("br", _) => out.break_to(out.breaks.unwrap_or(0).min(1) + 1),
            ("li", false) => {
                out.break_to(1);
                out.word("- ");
                // So that a paragraph inside it starts on the same line.
                out.breaks = Some(2);
            }
            ("td" | "th", true) => out.wants_space = true,
            ("li" | "tr" | "div", _) => out.break_to(1),
            (
                "p" | "h1" | "h2" | "h3" | "h4" | "h5" | "h6" | "ul" | "ol" | "table"
                | "blockquote" | "pre" | "hr",
                _,
            ) => out.break_to(2),
            _ => {}
        }
    }
    out.text.trim().to_owned()
}

fn is_hidden(tag: &Tag<'_>) -> bool {
    let has_inside = !matches!(&*tag.name, "img" | "br" | "hr" | "input");
    has_inside
        && tag
            .attribute("style")
            .is_some_and(|style| style.replace(' ', "").contains("display:none"))
}
