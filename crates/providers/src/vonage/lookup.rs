//! Vonage's Reports API, which lists by time and shows our id in each record.

use domain::{Time, receipt::Receipt};
use reqwest::Url;
use serde::Deserialize;
use serde_json::Value;

use super::{Vonage, fact};
use crate::{Sought, http, receipts};

const MOST_PAGES: usize = 5;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Page {
    records: Vec<Record>,
    #[serde(rename = "_links")]
    links: Value,
}

#[derive(Deserialize)]
struct Record {
    message_id: String,
    client_ref: Option<String>,
    status: Option<String>,
    error_code: Option<String>,
    total_price: Option<String>,
}

pub async fn look_up(account: &Vonage, sought: Sought<'_>) -> Result<Vec<Receipt>, String> {
    let spell = |time: Time| time.timestamp().strftime("%Y-%m-%dT%H:%M:%S%.3fZ").to_string();
    let mut url = account.records_url.clone();
    url.query_pairs_mut().extend_pairs([
        ("account_id", account.api_key.as_str()),
        ("product", "SMS"),
        ("direction", "outbound"),
        ("date_start", &spell(sought.earliest())),
        ("date_end", &spell(sought.latest(account.timeout).min(Time::now()))),
    ]);
    let (delivery, mut found) = (Some(sought.delivery.to_string()), Vec::new());
    for _ in 0..MOST_PAGES {
        let request = account.client.get(url.clone());
        let request = request.basic_auth(&account.api_key, Some(&account.api_secret));
        let page: Page = http::records(request).await?.unwrap_or_default();
        found.extend(page.records.into_iter().filter(|record| record.client_ref == delivery));
        // Only its query is taken, so that the credentials go to no other host.
        match page.links["next"]["href"].as_str().map(Url::parse) {
            Some(Ok(next)) => url.set_query(next.query()),
            _ => break,
        }
    }
    Ok(receipts::storable(found.into_iter().map(|record| {
        let status = record.status.unwrap_or_default();
        let (fact, detail) = fact(&status, record.error_code.as_deref());
        let key = format!("{}:{status}", record.message_id);
        Receipt {
            delivery: Some(sought.delivery),
            provider_ref: Some(record.message_id),
            address: Some(sought.address.to_owned()),
            price: record.total_price.as_deref().and_then(receipts::price),
            detail,
            ..Receipt::new(fact, key)
        }
    })))
}
