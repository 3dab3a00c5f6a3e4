//! The way out that every optional email shows.

use std::sync::LazyLock;

use domain::{content::EmailContent, wording::Wording};
use html_escape::encode_double_quoted_attribute as attribute;
use memchr::memmem::Finder;

use crate::center::Links;

static BODY_ENDS: LazyLock<[Finder; 2]> = LazyLock::new(|| ["</body", "</BODY"].map(Finder::new));

/// Adds the links to each part that does not place one itself.
pub fn add(email: &mut EmailContent, links: &Links, wording: &Wording) {
    // Preparing to search for the whole link costs more than ruling it out by its last letters.
    let ending = &links.preferences[links.preferences.len() - 7..];
    let has_them = |part: &str| part.contains(ending) && part.contains(&links.preferences);
    let lacks_them = |part: &&mut String| !part.trim().is_empty() && !has_them(part);
    let Wording { unsubscribe, manage, .. } = wording;
    if let Some(text) = email.text.as_mut().filter(lacks_them) {
        text.truncate(text.trim_end().len());
        *text += &["\n\n-- \n", unsubscribe, ": ", &links.unsubscribe, "\n"].concat();
    }
    if let Some(html) = email.html.as_mut().filter(lacks_them) {
        let link = |url, words| {
            ["<a href=\"", &attribute(url), "\" style=\"color:#666\">", words, "</a>"].concat()
        };
        let footer = [
            "<p style=\"margin:24px 0;text-align:center;font:12px sans-serif;color:#666\">",
            &link(&links.unsubscribe, unsubscribe),
            " &middot; ",
            &link(&links.preferences, manage),
            "</p>",
        ];
        let footer = footer.concat();
        let end = BODY_ENDS.iter().find_map(|tag| tag.find_iter(html.as_bytes()).last());
        html.insert_str(end.unwrap_or(html.len()), &footer);
    }
}
