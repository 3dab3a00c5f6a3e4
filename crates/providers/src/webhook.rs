//! Requests that are signed as the Standard Webhooks specification says.

use aws_lc_rs::hmac;
use base64::prelude::*;
use domain::Time;
use reqwest::{Url, header::CONTENT_TYPE};

use crate::{Network, storable, with_causes};

pub(crate) fn signature(key: &hmac::Key, id: &str, timestamp: &str, body: &[u8]) -> String {
    let mut signed = hmac::Context::with_key(key);
    for piece in [id.as_bytes(), b".", timestamp.as_bytes(), b".", body] {
        signed.update(piece);
    }
    format!("v1,{}", BASE64_STANDARD.encode(signed.sign()))
}

impl Network {
    /// Refuses early what can be told without a lookup. Each request passes the guard as well.
    pub fn check_webhook_url(&self, address: &str) -> Result<Url, String> {
        let url = Url::parse(address).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
        let url = url.ok_or("Use an address such as https://example.com/hooks.")?;
        if url.password().is_some() || !url.username().is_empty() {
            return Err("Leave out the name and password. Verify the signature instead.".to_owned());
        }
        self.check_literal_host(&url).map_err(|refusal| refusal.to_string())?;
        Ok(url)
    }

    /// Signs with every one of `secrets`. Returns the endpoint's status, or else why there is none.
    pub async fn post_webhook(
        &self,
        address: &str,
        secrets: &[Vec<u8>],
        id: &str,
        body: Vec<u8>,
    ) -> Result<u16, String> {
        let timestamp = (Time::now().millis() / 1000).to_string();
        let sign = |secret: &Vec<u8>| {
            signature(&hmac::Key::new(hmac::HMAC_SHA256, secret), id, &timestamp, &body)
        };
        let request = (self.http.post(self.check_webhook_url(address)?))
            .header(CONTENT_TYPE, "application/json")
            .header("webhook-id", id)
            .header("webhook-timestamp", &timestamp)
            .header("webhook-signature", secrets.iter().map(sign).collect::<Vec<_>>().join(" "));
        let answer = request.body(body).send().await;
        let mut answer = answer.map_err(|error| storable(&with_causes(&error.without_url())))?;
        // Reading a short reply to its end lets the connection be used again.
        if answer.content_length().is_some_and(|length| length <= 4096) {
            while let Ok(Some(_)) = answer.chunk().await {}
        }
        Ok(answer.status().as_u16())
    }
}
