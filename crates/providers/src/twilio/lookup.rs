//! Twilio's records of messages. They hold the price, and no id of ours.

use domain::{Time, receipt::Receipt};
use serde::Deserialize;

use super::{Twilio, fact};
use crate::{Sought, http, receipts, text_digest};

#[derive(Default, Deserialize)]
struct Page {
    messages: Vec<Record>,
    next_page_uri: Option<String>,
}

#[derive(Deserialize)]
struct Record {
    sid: String,
    status: String,
    body: Option<String>,
    date_created: Option<String>,
    error_code: Option<u32>,
    price: Option<String>,
}

pub async fn look_up(account: &Twilio, sought: Sought<'_>) -> Result<Vec<Receipt>, String> {
    let record = match (sought.provider_ref, sought.text_digest) {
        (Some(sid), _) => {
            let url = http::below(&account.records_url, &format!("{sid}.json"));
            http::records(account.authorized(account.client.get(url))).await?
        }
        (None, Some(digest)) => only_match(account, &sought, digest).await?,
        (None, None) => None,
    };
    Ok(receipts::storable(record.and_then(|record| record.receipt(&sought))))
}

/// The dates are compared here, because Twilio's own filter misses a message that is still queued.
async fn only_match(
    account: &Twilio,
    sought: &Sought<'_>,
    digest: i64,
) -> Result<Option<Record>, String> {
    let mut url = account.url.clone();
    url.query_pairs_mut().append_pair("To", sought.address).append_pair("PageSize", "200");
    if !account.sends_through_service() {
        url.query_pairs_mut().append_pair("From", &account.from);
    }
    let request = account.authorized(account.client.get(url));
    let page: Page = http::records(request).await?.unwrap_or_default();

    // The newest come first, so the next page could hold a second match unless this one ends early.
    let window = sought.earliest()..=sought.latest(account.timeout);
    let oldest = page.messages.last().and_then(Record::created);
    let is_complete = page.next_page_uri.is_none() || oldest.is_some_and(|at| at < *window.start());
    let mut matches = page.messages.into_iter().filter(|record| {
        record.created().is_some_and(|at| window.contains(&at))
            && record.body.as_ref().is_some_and(|body| text_digest(sought.delivery, body) == digest)
    });
    Ok(matches.next().filter(|_| is_complete && matches.next().is_none()))
}

impl Record {
    fn created(&self) -> Option<Time> {
        http::date(self.date_created.as_ref()?)
    }

    fn receipt(self, sought: &Sought<'_>) -> Option<Receipt> {
        let price = self.price.as_deref().and_then(receipts::price);
        // With a price it says more than the callback did, and must not pass for a copy of that.
        let key = format!("{}:{}{}", self.sid, self.status, price.map_or("", |_| ":priced"));
        Some(Receipt {
            delivery: Some(sought.delivery),
            provider_ref: Some(self.sid),
            address: Some(sought.address.to_owned()),
            detail: self.error_code.map(|code| format!("Twilio error {code}")),
            price,
            ..Receipt::new(fact(&self.status, self.error_code)?, key)
        })
    }
}
