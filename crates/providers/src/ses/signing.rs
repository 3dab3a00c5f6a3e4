//! AWS Signature Version 4, for a POST of JSON without a query.

use aws_lc_rs::{
    digest::{self, SHA256},
    hmac::{self, HMAC_SHA256},
};
use bytes::Bytes;
use domain::Time;
use url::{Position, Url};

const ALGORITHM: &str = "AWS4-HMAC-SHA256";
const SIGNED_HEADERS: &str = "content-type;host;x-amz-date";

pub struct Credentials {
    pub key_id: String,
    pub secret: String,
    pub region: String,
}

impl Credentials {
    /// The headers to add.
    pub fn sign(&self, url: &Url, body: &[Bytes], now: Time) -> [(&'static str, String); 2] {
        let moment = now.timestamp().strftime("%Y%m%dT%H%M%SZ").to_string();
        let scope = format!("{}/{}/ses/aws4_request", &moment[..8], self.region);
        let mut body_hash = digest::Context::new(&SHA256);
        body.iter().for_each(|piece| body_hash.update(piece));
        let request = format!(
            "POST\n{}\n\ncontent-type:application/json\nhost:{}\nx-amz-date:{moment}\n\n\
             {SIGNED_HEADERS}\n{}",
            url.path(),
            &url[Position::BeforeHost..Position::AfterPort],
            hex::encode(body_hash.finish()),
        );
        let request_hash = hex::encode(digest::digest(&SHA256, request.as_bytes()));
        let signed = format!("{ALGORITHM}\n{moment}\n{scope}\n{request_hash}");

        // Each part of the scope narrows the key, and the last key signs.
        let first_key = format!("AWS4{}", self.secret).into_bytes();
        let signature = scope.split('/').chain([&*signed]).fold(first_key, |key, text| {
            hmac::sign(&hmac::Key::new(HMAC_SHA256, &key), text.as_bytes()).as_ref().to_vec()
        });
        let authorization = format!(
            "{ALGORITHM} Credential={}/{scope}, SignedHeaders={SIGNED_HEADERS}, Signature={}",
            self.key_id,
            hex::encode(signature),
        );
        [("x-amz-date", moment), ("authorization", authorization)]
    }
}
