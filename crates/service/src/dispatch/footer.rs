//! The way out that every optional email shows.

use domain::{content::EmailContent, wording::Wording};
use html_escape::encode_double_quoted_attribute as attribute;
use memchr::memmem;

use crate::center::Links;

/// Adds the links to each part that does not place one itself.
pub fn add(email: &mut EmailContent, links: &Links, wording: &Wording) {
    let link = memmem::Finder::new(&links.preferences);
    let lacks_them =
        |part: &&mut String| !part.trim().is_empty() && link.find(part.as_bytes()).is_none();
    let Wording { unsubscribe, manage, .. } = wording;
    if let Some(text) = email.text.as_mut().filter(lacks_them) {
        text.truncate(text.trim_end().len());
        *text += &["\n\n-- \n", unsubscribe, ": ", &links.unsubscribe, "\n"].concat();
    }
    if let Some(html) = email.html.as_mut().filter(lacks_them) {
        let footer = format!(
            "<p style=\"margin:24px 0;text-align:center;font:12px sans-serif;color:#666\">\
             <a href=\"{}\" style=\"color:#666\">{unsubscribe}</a> &middot; \
             <a href=\"{}\" style=\"color:#666\">{manage}</a></p>",
            attribute(&links.unsubscribe),
            attribute(&links.preferences),
        );
        let last = |tag| memmem::find_iter(html.as_bytes(), tag).last();
        let end = last("</body").or_else(|| last("</BODY"));
        html.insert_str(end.unwrap_or(html.len()), &footer);
    }
}
