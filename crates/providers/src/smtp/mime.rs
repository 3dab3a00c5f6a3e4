//! An email as bytes on the wire.

use std::{borrow::Cow, error::Error};

use domain::{address, content::EmailContent};
use lettre::{
    Address, Message,
    message::{
        Attachment, Body, Mailbox, MultiPart, SinglePart,
        header::{ContentTransferEncoding, ContentType, HeaderName, HeaderValue},
    },
};

use super::dkim::Signer;
use crate::{File, Outgoing};

const LINE: usize = 76;
const LINES_A_PIECE: usize = 1024;

pub struct Letter<'a> {
    pub to: Address,
    pub copies: Vec<Address>,
    /// Whether the message chose its `From`, so that a refusal of it is not the account's.
    pub has_own_sender: bool,
    /// All but the files' contents, which go between these.
    around: Vec<Vec<u8>>,
    files: &'a [File],
}

impl Letter<'_> {
    pub fn is_ascii(&self) -> bool {
        self.around.iter().all(|piece| piece.is_ascii())
    }

    /// Made as they are sent, so that no call holds a copy of a whole file.
    pub fn pieces(&self) -> Box<dyn Iterator<Item = Cow<'_, [u8]>> + Send + '_> {
        Box::new(self.around.iter().enumerate().flat_map(|(index, text)| {
            let contents = self.files.get(index).map_or(&[][..], |file| &file.base64);
            let lines = contents.chunks(LINE * LINES_A_PIECE).map(|piece| {
                Cow::Owned(
                    piece
                        .chunks(LINE)
                        .flat_map(|line| [line, b"\r\n"])
                        .collect::<Vec<_>>()
                        .concat(),
                )
            });
            [Cow::Borrowed(&text[..])].into_iter().chain(lines)
        }))
    }
}

fn mailbox(given: &address::Mailbox) -> Result<Mailbox, lettre::address::AddressError> {
    Ok(Mailbox::new(given.name.clone(), given.email.as_str().parse()?))
}

pub fn compose<'a>(
    outgoing: &Outgoing<'a>,
    sender: &Mailbox,
    to: Mailbox,
    email: &EmailContent,
    signer: Option<&Signer>,
) -> Result<Letter<'a>, Box<dyn Error + Send + Sync>> {
    let others = email.addresses()?;
    let mut headers = Message::builder()
        .message_id(Some(format!("<{}@{}>", outgoing.delivery, sender.email.domain())))
        .from(others.from.as_ref().map_or(Ok(sender.clone()), mailbox)?)
        .to(to.clone())
        .subject(email.subject_line());
    if let Some(reply_to) = &others.reply_to {
        headers = headers.reply_to(mailbox(reply_to)?);
    }
    for copy in &others.cc {
        headers = headers.cc(mailbox(copy)?);
    }
    for (name, value) in outgoing.email_headers() {
        // As it stands, because a link that is folded or encoded no longer works.
        let name = HeaderName::new_from_ascii_str(name);
        headers =
            headers.raw_header(HeaderValue::dangerous_new_pre_encoded(name, value.clone(), value));
    }

    let filled = |part: &Option<String>| part.clone().filter(|text| !text.trim().is_empty());
    let body = match (filled(&email.text), filled(&email.html)) {
        (Some(text), Some(html)) => Ok(MultiPart::alternative_plain_html(text, html)),
        (None, Some(html)) => Err(SinglePart::html(html)),
        (text, None) => Err(SinglePart::plain(text.unwrap_or_default())),
    };
    // Nobody can have written this before the delivery had its id.
    let marker = format!("file-of-{}", outgoing.delivery);
    let message = match (body, outgoing.files) {
        (Ok(both), []) => headers.multipart(both),
        (Err(one), []) => headers.singlepart(one),
        (body, files) => {
            let mut mixed = body.map_or_else(
                |one| MultiPart::mixed().singlepart(one),
                |both| MultiPart::mixed().multipart(both),
            );
            for file in files {
                let contents = Body::dangerous_pre_encoded(
                    marker.clone().into(),
                    ContentTransferEncoding::Base64,
                );
                mixed = mixed.singlepart(
                    Attachment::new(file.name.clone())
                        .body(contents, ContentType::parse(&file.content_type)?),
                );
            }
            headers.multipart(mixed)
        }
    };
    let around = String::from_utf8(message?.formatted())?.split(&marker).map(Vec::from).collect();
    let copies = others.cc.iter().chain(&others.bcc).map(|copy| copy.email.as_str().parse());
    let mut letter = Letter {
        has_own_sender: others.from.is_some(),
        to: to.email,
        copies: copies.collect::<Result<_, _>>()?,
        around,
        files: outgoing.files,
    };
    if let Some(signer) = signer {
        let signature = signer.header(letter.pieces())?;
        letter.around[0].splice(..0, signature.into_bytes());
    }
    Ok(letter)
}
