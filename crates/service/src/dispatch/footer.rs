//! The way out that every optional email shows.

use domain::{content::EmailContent, wording::Wording};
use html_escape::encode_double_quoted_attribute as attribute;

use crate::center::Links;

/// Adds the links to each part that does not place one itself.
pub fn add(email: &mut EmailContent, links: &Links, wording: &Wording) {
    let lacks_them =
        |part: &&mut String| !part.trim().is_empty() && !part.contains(&links.preferences);
    let Wording { unsubscribe, manage, .. } = wording;
    if let Some(text) = email.text.as_mut().filter(lacks_them) {
        text.truncate(text.trim_end().len());
        *text += &format!("\n\n-- \n{unsubscribe}: {}\n", links.unsubscribe);
    }
    if let Some(html) = email.html.as_mut().filter(lacks_them) {
        let footer = format!(
            "<p style=\"margin:24px 0;text-align:center;font:12px sans-serif;color:#666\">\
             <a href=\"{}\" style=\"color:#666\">{unsubscribe}</a> &middot; \
             <a href=\"{}\" style=\"color:#666\">{manage}</a></p>",
            attribute(&links.unsubscribe),
            attribute(&links.preferences),
        );
        let end = html.rfind("</body").or_else(|| html.rfind("</BODY"));
        html.insert_str(end.unwrap_or(html.len()), &footer);
    }
}
