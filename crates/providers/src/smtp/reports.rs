//! Reports that come back as mail: of delivery (RFC 3464) and of complaints (RFC 5965).

use std::borrow::Cow;

use domain::{
    DeliveryId,
    receipt::{Fact, Receipt},
};
use mail_parser::{Message, MessageParser};

use super::replies::is_dead_mailbox;
use crate::{Heard, Refused, http};

/// A message of ours has one recipient and up to 20 copies.
const MOST_RECIPIENTS: usize = 21;
/// What follows is the body of the returned message. Reading it all would let a stranger nest
/// messages until the stack overflows.
const MOST_BYTES: usize = 64 * 1024;

/// Anyone can mail a report, so one counts only if it returns a `Message-ID` of ours. Other mail,
/// such as an automatic reply, says nothing.
pub fn read(raw: &[u8]) -> Result<Heard, Refused> {
    let parser = MessageParser::default();
    let report = parser.parse(&raw[..raw.len().min(MOST_BYTES)]).ok_or(Refused::Unreadable)?;
    let returned = part(&report, &["rfc822", "rfc822-headers", "global", "global-headers"]);
    // Headers returned by themselves can lack the line break that ends the last one.
    let returned = [&*returned.unwrap_or_default(), b"\r\n\r\n"].concat();
    let id_of = |original: Message<'_>| original.message_id()?.split('@').next()?.parse().ok();
    let Some(delivery) = parser.parse_headers(&returned).and_then(id_of) else {
        return Ok(Heard::default());
    };

    let groups =
        |subtypes| part(&report, subtypes).as_deref().map(Fields::groups).unwrap_or_default();
    let statuses = groups(&["delivery-status", "global-delivery-status"]);
    let feedback = groups(&["feedback-report"]);
    let receipts = statuses
        .iter()
        .filter_map(|fields| status(fields, delivery))
        .chain(feedback.iter().filter_map(|fields| complaint(fields, delivery)));
    Ok(Heard::of(receipts.take(MOST_RECIPIENTS)))
}

fn part<'a>(report: &'a Message<'_>, subtypes: &[&str]) -> Option<Cow<'a, [u8]>> {
    report.parts().find_map(|part| {
        let subtype = part.content_type()?.subtype()?;
        subtypes.iter().any(|one| one.eq_ignore_ascii_case(subtype)).then(|| part.decoded())
    })
}

fn status(fields: &Fields, delivery: DeliveryId) -> Option<Receipt> {
    // After forwarding, the final address is not one that we sent to.
    let address = fields.get("original-recipient").or(fields.get("final-recipient"))?;
    let address = bare(address.split_once(';')?.1);
    let first_word = |name| fields.get(name)?.split([' ', '(']).next();
    let (action, code) = (first_word("action")?.to_ascii_lowercase(), first_word("status")?);
    let diagnosis = fields.get("diagnostic-code").unwrap_or_default();
    // Some servers give every failure as 5.0.0, and quote the real code in the diagnosis.
    let is_dead = is_dead_mailbox(code)
        || code == "5.0.0" && diagnosis.split([' ', '-']).take(4).any(is_dead_mailbox);
    let fact = match action.as_str() {
        "failed" if is_dead => Fact::Bounced,
        "failed" => Fact::Undelivered,
        "delayed" => Fact::Delayed,
        "delivered" => Fact::Delivered,
        "relayed" | "expanded" => Fact::Taken,
        _ => return None,
    };
    Some(Receipt {
        delivery: Some(delivery),
        address: Some(address.to_owned()),
        at: fields.get("last-attempt-date").and_then(http::date),
        detail: Some(format!("{code} {diagnosis}")),
        ..Receipt::new(fact, format!("{delivery}:{address}:{action}:{code}"))
    })
}

fn complaint(fields: &Fields, delivery: DeliveryId) -> Option<Receipt> {
    let kind = fields.get("feedback-type")?.to_ascii_lowercase();
    let fact = match kind.as_str() {
        "abuse" | "fraud" => Fact::Complained,
        "opt-out" => Fact::Unsubscribed,
        _ => return None,
    };
    // Mailbox providers often blank it, and then only the delivery says who complained.
    let address = fields.get("original-rcpt-to").map(bare).filter(|text| text.contains('@'));
    Some(Receipt {
        delivery: Some(delivery),
        address: address.map(str::to_owned),
        ..Receipt::new(fact, format!("{delivery}:{}:{kind}", address.unwrap_or_default()))
    })
}

fn bare(address: &str) -> &str {
    address.trim().trim_matches(['<', '>'])
}

/// Lines shaped like headers. A blank line ends a group of them.
#[derive(Default)]
struct Fields(Vec<(String, String)>);

impl Fields {
    fn groups(text: &[u8]) -> Vec<Self> {
        let (mut groups, mut group) = (Vec::new(), Self::default());
        for line in String::from_utf8_lossy(text).lines().chain([""]) {
            if line.trim().is_empty() {
                groups.extend(Some(std::mem::take(&mut group)).filter(|group| !group.0.is_empty()));
            } else if line.starts_with([' ', '\t']) {
                if let Some((_, value)) = group.0.last_mut() {
                    value.extend([" ", line.trim()]);
                }
            } else if let Some((name, value)) = line.split_once(':') {
                group.0.push((name.to_ascii_lowercase(), value.trim().to_owned()));
            }
        }
        groups
    }

    fn get(&self, wanted: &str) -> Option<&str> {
        self.0.iter().find(|(name, _)| name == wanted).map(|(_, value)| value.trim())
    }
}
