//! An email as bytes on the wire.

use domain::content::EmailContent;
use lettre::{
    Message,
    message::{
        Mailbox, MultiPart, SinglePart,
        header::{HeaderName, HeaderValue},
    },
};

use crate::Outgoing;

pub fn compose(
    outgoing: &Outgoing<'_>,
    from: &Mailbox,
    to: &Mailbox,
    email: &EmailContent,
) -> Result<Vec<u8>, lettre::error::Error> {
    let headers = Message::builder()
        .message_id(Some(format!("<{}@{}>", outgoing.delivery, from.email.domain())))
        .from(from.clone())
        .to(to.clone())
        .subject(email.subject_line());
    let headers = outgoing.email_headers().fold(headers, |headers, (name, value)| {
        // As it stands, because a link that is folded or encoded no longer works.
        let name = HeaderName::new_from_ascii_str(name);
        headers.raw_header(HeaderValue::dangerous_new_pre_encoded(name, value.clone(), value))
    });
    let filled = |part: &Option<String>| part.clone().filter(|text| !text.trim().is_empty());
    let message = match (filled(&email.text), filled(&email.html)) {
        (Some(text), Some(html)) => {
            headers.multipart(MultiPart::alternative_plain_html(text, html))
        }
        (None, Some(html)) => headers.singlepart(SinglePart::html(html)),
        (text, None) => headers.singlepart(SinglePart::plain(text.unwrap_or_default())),
    };
    Ok(message?.formatted())
}
