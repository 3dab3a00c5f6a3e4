//! Reads HTML just far enough to know where each of a template's tags stands. It changes no byte,
//! which a parser that builds a tree would.

use super::mask::{Masks, Piece, guarded, mask_of, masks_in, pieces};

const DEEPEST: usize = 200;
const MOST_ELEMENTS: usize = 10_000;
/// Any style could be copied to every element, so their product is what has to be bounded.
const MOST_STYLE_BYTES_TIMES_ELEMENTS: usize = 64_000_000;
const RAW: [&str; 7] =
    ["style", "script", "title", "textarea", "mj-style", "mj-title", "mj-preview"];
const EMPTY: [&str; 10] =
    ["br", "img", "hr", "meta", "link", "input", "col", "area", "source", "wbr"];
const LINKS: [&str; 4] = ["href", "src", "background", "background-url"];
/// Closed by the next of their kind.
const SELF_ENDING: [&str; 7] = ["p", "li", "td", "th", "tr", "dt", "dd"];

pub enum Node<'a> {
    Text(&'a str),
    /// A comment, or the inside of an element such as `style`.
    Raw(&'a str),
    Tag(Tag<'a>),
}

pub struct Tag<'a> {
    pub whole: &'a str,
    pub name: String,
    pub closes: bool,
}

impl<'a> Node<'a> {
    pub fn source(&self) -> &'a str {
        match self {
            Self::Text(text) | Self::Raw(text) | Self::Tag(Tag { whole: text, .. }) => text,
        }
    }
}

/// What is outside quotes, and then the quoted value that follows it.
fn attributes(mut tag: &str) -> impl Iterator<Item = (&str, &str)> {
    std::iter::from_fn(move || {
        let end = tag.find(['"', '\'', '>']).unwrap_or(tag.len());
        let (outside, rest) = tag.split_at(end);
        let (value, after) = match rest.chars().next() {
            None if tag.is_empty() => return None,
            Some(quote @ ('"' | '\'')) => rest[1..].split_once(quote).unwrap_or((&rest[1..], "")),
            _ => (&rest[..0], ""),
        };
        tag = after;
        Some((outside, value))
    })
}

fn attribute_name(outside: &str) -> String {
    outside
        .trim_end()
        .trim_end_matches('=')
        .split_whitespace()
        .last()
        .unwrap_or_default()
        .to_ascii_lowercase()
}

impl Tag<'_> {
    pub fn attribute(&self, name: &str) -> Option<&str> {
        attributes(self.whole)
            .find(|(outside, _)| attribute_name(outside) == name)
            .map(|(_, value)| value)
    }
}

pub fn nodes(html: &str) -> Vec<Node<'_>> {
    let (lower, mut nodes, mut at) = (html.to_ascii_lowercase(), Vec::new(), 0);
    let through = |from: usize, end: &str| {
        lower[from..].find(end).map_or(html.len(), |found| from + found + end.len())
    };
    while at < html.len() {
        let rest = &lower[at..];
        let name = rest
            .strip_prefix("</")
            .or(rest.strip_prefix('<'))
            .filter(|name| name.starts_with(char::is_alphabetic));
        let node = if rest.starts_with("<!") {
            Node::Raw(&html[at..through(at, if rest.starts_with("<!--") { "-->" } else { ">" })])
        } else if let Some(name) = name {
            let read: usize =
                attributes(rest).map(|(outside, value)| outside.len() + value.len() + 2).sum();
            let name =
                name.split(|c: char| !c.is_alphanumeric() && c != '-').next().unwrap_or_default();
            let whole = &html[at..html.ceil_char_boundary(at + read - 1)];
            Node::Tag(Tag { whole, name: name.to_owned(), closes: rest.starts_with("</") })
        } else {
            let next = rest.match_indices('<').map(|(index, _)| index).find(|&index| index > 0);
            Node::Text(&html[at..at + next.unwrap_or(rest.len())])
        };
        at += node.source().len();
        let raw = match &node {
            Node::Tag(tag)
                if !tag.closes && RAW.contains(&&*tag.name) && !tag.whole.ends_with("/>") =>
            {
                Some(format!("</{}", tag.name))
            }
            _ => None,
        };
        nodes.push(node);
        if let Some(end) = raw {
            let length = lower[at..].find(&end).unwrap_or(html.len() - at);
            nodes.push(Node::Raw(&html[at..at + length]));
            at += length;
        }
    }
    nodes
}

/// Refuses what would take the MJML and CSS tools too long.
pub fn check_size(html: &str) -> Result<(), String> {
    let (mut depth, mut elements, mut styles, mut in_styles) = (0_usize, 0, 0, false);
    for node in nodes(html) {
        styles += if in_styles { node.source().len() } else { 0 };
        let Node::Tag(tag) = node else { continue };
        if matches!(&*tag.name, "style" | "mj-style" | "mj-attributes") {
            in_styles = !tag.closes;
        }
        elements += usize::from(!tag.closes);
        if !EMPTY.contains(&&*tag.name)
            && !SELF_ENDING.contains(&&*tag.name)
            && !tag.whole.ends_with("/>")
        {
            depth = if tag.closes { depth.saturating_sub(1) } else { depth + 1 };
        }
        if depth > DEEPEST || elements > MOST_ELEMENTS {
            return Err("An email has up to 10,000 elements, up to 200 deep.".to_owned());
        }
    }
    if styles * elements > MOST_STYLE_BYTES_TIMES_ELEMENTS {
        return Err("There is too much CSS to inline into this many elements. Remove the rules that are not used.".to_owned());
    }
    Ok(())
}

/// Whether data could choose a link's scheme in a way that its first expression does not show.
fn needs_checking_whole(link: &str, masks: &Masks<'_>) -> bool {
    let mut start = pieces(link.trim());
    let is_settled = match (start.next(), start.next()) {
        (Some(Piece::Text(text)), _) => text.contains([':', '/', '?', '#']),
        (Some(Piece::Mask(first)), Some(Piece::Text(text))) => {
            !masks.is_statement(first) && text.starts_with(['/', '?', '#'])
        }
        (_, second) => second.is_none(),
    };
    !is_settled
        && masks_in(link).any(|index| !masks.is_statement(index) && !masks.ends_in(index, "safe"))
}

/// Makes data in a link safe for its place: a whole link cannot run, and a query's value cannot add
/// another. Returns what takes the link's place.
pub fn guard_link(link: &str, masks: &mut Masks<'_>) -> String {
    let (mut is_first, mut in_query) = (true, false);
    // For each open block, whether it starts the link. Each of its branches then does.
    let mut blocks = Vec::new();
    for piece in pieces(link.trim()) {
        match piece {
            Piece::Mask(index) if masks.is_statement(index) => {
                match masks.inside(index).split(|c: char| !c.is_alphabetic()).next() {
                    Some("if" | "for") => blocks.push(is_first),
                    Some("elif" | "else") => is_first |= blocks.last() == Some(&true),
                    Some("endif" | "endfor") => _ = blocks.pop(),
                    _ => {}
                }
                continue;
            }
            Piece::Mask(index) if is_first => masks.filter(index, "safe_url"),
            Piece::Mask(index) if in_query => masks.filter(index, "urlencode"),
            Piece::Mask(_) => {}
            Piece::Text(text) => in_query |= text.contains('?'),
        }
        is_first = false;
    }
    if needs_checking_whole(link, masks) { guarded(link) } else { link.to_owned() }
}

/// Guards links, and puts statements between elements into comments, which a parser leaves where
/// they are even inside a table.
pub fn prepare(html: &str, masks: &mut Masks<'_>) -> Result<String, String> {
    let mut prepared = String::new();
    for node in nodes(html) {
        let mut copied = 0;
        if let Node::Tag(tag) = &node {
            let mut at = 0;
            for (outside, value) in attributes(tag.whole) {
                // Each value stands between two quotes.
                let start = at + outside.len() + 1;
                at = start + value.len() + 1;
                if let Some(bare) = masks_in(outside).find(|&index| !masks.is_statement(index)) {
                    let inside = masks.inside(bare);
                    return Err(format!(
                        "`{inside:.80}` is in a tag but not in quotes, where its data could add markup. Quote it."
                    ));
                }
                if !value.is_empty() && LINKS.contains(&&*attribute_name(outside)) {
                    prepared += &tag.whole[copied..start];
                    prepared += &guard_link(value, masks);
                    copied = start + value.len();
                }
            }
        }
        let Node::Text(text) = node else {
            prepared += &node.source()[copied..];
            continue;
        };
        prepared.extend(pieces(text).map(|piece| match piece {
            Piece::Text(text) => text.to_owned(),
            Piece::Mask(index) if masks.is_statement(index) => format!("<!--{}-->", mask_of(index)),
            Piece::Mask(index) => mask_of(index),
        }));
    }
    Ok(prepared)
}

/// Takes off what [`prepare`] added, and the empty value that a parser gives a bare attribute.
pub fn unwrap(html: &str) -> String {
    let bare = |node: Node<'_>| {
        let inside = node.source().strip_prefix("<!--").and_then(|rest| rest.strip_suffix("-->"));
        match (
            inside.filter(|inside| {
                masks_in(inside).next().is_some_and(|index| mask_of(index) == *inside)
            }),
            &node,
        ) {
            (Some(mask), _) => mask.to_owned(),
            (None, Node::Tag(tag)) => tag.whole.replace("gdt=\"\"", "gdt"),
            (None, _) => node.source().to_owned(),
        }
    };
    nodes(html).into_iter().map(bare).collect()
}

/// Just inside `<body>`, or else at the very start.
pub fn start_of_body(html: &str) -> usize {
    let mut at = 0;
    for node in nodes(html) {
        at += node.source().len();
        if matches!(node, Node::Tag(tag) if tag.name == "body") {
            return at;
        }
    }
    0
}
