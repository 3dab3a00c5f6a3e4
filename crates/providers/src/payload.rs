//! An email as JSON. Its files go as pieces of their own, so that a thousand calls share one copy
//! of each.

use std::convert::Infallible;

use bytes::Bytes;
use domain::content::EmailContent;
use reqwest::{
    Body, RequestBuilder,
    header::{CONTENT_LENGTH, CONTENT_TYPE, HeaderValue},
};
use serde::{Serialize, Serializer, ser::Error};
use serde_json::value::RawValue;

use crate::File;

/// No text can imitate it, because a line break in a JSON string is escaped.
const GAP: &str = "[\n]";

/// Stands where the next file goes, as a string in base64.
pub struct Contents;

impl Serialize for Contents {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serde_json::from_str::<&RawValue>(GAP).map_err(S::Error::custom)?.serialize(serializer)
    }
}

pub enum Payload {
    Whole(Bytes),
    Pieces(Vec<Bytes>),
}

impl Payload {
    /// `json` says `email`, and has one [`Contents`] for each of `files`, in their order.
    pub fn new(json: &impl Serialize, email: &EmailContent, files: &[File]) -> Self {
        // Sized at once, because growing it is a good part of what a call costs.
        let parts: usize = email.text.iter().chain(&email.html).map(String::len).sum();
        let mut text = Vec::with_capacity(1024 + parts + parts / 8);
        serde_json::to_writer(&mut text, json).expect("plain data");
        if files.is_empty() {
            return Self::Whole(text.into());
        }
        let text = String::from_utf8(text).expect("JSON").replace(GAP, "\"\n\"");
        let mut contents = files.iter().map(|file| file.base64.clone());
        let pieces = text.split('\n').flat_map(|around| {
            [Bytes::copy_from_slice(around.as_bytes())].into_iter().chain(contents.next())
        });
        Self::Pieces(pieces.collect())
    }

    pub fn pieces(&self) -> &[Bytes] {
        match self {
            Self::Whole(whole) => std::slice::from_ref(whole),
            Self::Pieces(pieces) => pieces,
        }
    }

    pub fn onto(self, request: RequestBuilder) -> RequestBuilder {
        let request = request.header(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        match self {
            Self::Whole(whole) => request.body(whole),
            Self::Pieces(pieces) => {
                let length: usize = pieces.iter().map(Bytes::len).sum();
                let stream = futures::stream::iter(pieces.into_iter().map(Ok::<_, Infallible>));
                request.header(CONTENT_LENGTH, length).body(Body::wrap_stream(stream))
            }
        }
    }
}
