//! An email as bytes on the wire.

use domain::{DeliveryId, content::EmailContent};
use lettre::{
    Message,
    message::{Mailbox, MultiPart, SinglePart},
};

pub fn compose(
    delivery: DeliveryId,
    from: &Mailbox,
    to: &Mailbox,
    email: &EmailContent,
) -> Result<Vec<u8>, lettre::error::Error> {
    let headers = Message::builder()
        .message_id(Some(format!("<{delivery}@{}>", from.email.domain())))
        .from(from.clone())
        .to(to.clone())
        .subject(email.subject_line());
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
