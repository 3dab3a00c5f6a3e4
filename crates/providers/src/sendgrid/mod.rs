//! SendGrid's v3 Mail Send API.

use std::{collections::BTreeMap, convert::Infallible, time::Duration};

use bytes::Bytes;
use domain::{Channel, DeliveryId, Invalid, Message, Time, address, outcome::Outcome};
use lettre::message::Mailbox;
use reqwest::{
    Body, Client, RequestBuilder, Url,
    header::{CONTENT_TYPE, HeaderValue},
};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    File, Input, Kind, Network, Outgoing, Provider, Report, Sending, Setting, Settings, http,
};

pub const KIND: Kind = Kind {
    name: "sendgrid",
    label: "SendGrid",
    channel: Channel::Email,
    settings: &[
        Setting::required("api_key", "API key", Input::Secret)
            .help("It needs the Mail Send permission."),
        Setting::required("from", "From", Input::Sender)
            .help("A sender that SendGrid has verified."),
        Setting::optional("webhook_public_key", "Event webhook verification key", Input::Text),
        http::BASE_URL,
    ],
    platform: None,
    steps: &[],
    traits: crate::Traits::NONE,
    build,
};

struct SendGrid {
    client: Client,
    url: Url,
    api_key: String,
    from: Mailbox,
}

fn build(settings: &Settings, network: &Network) -> Result<Box<dyn Provider>, Invalid> {
    let path = ["v3", "mail", "send"];
    Ok(Box::new(SendGrid {
        client: network.http.clone(),
        url: http::endpoint(settings, network, "https://api.sendgrid.com", &path)?,
        api_key: settings.parse("api_key")?,
        from: settings.parse("from")?,
    }))
}

#[derive(Serialize)]
struct Mail<'a> {
    personalizations: [Personalization<'a>; 1],
    from: Address<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reply_to: Option<Address<'a>>,
    subject: String,
    content: Vec<Part<'a>>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    headers: BTreeMap<&'static str, String>,
}

#[derive(Serialize)]
struct Personalization<'a> {
    to: [Address<'a>; 1],
    #[serde(skip_serializing_if = "Vec::is_empty")]
    cc: Vec<Address<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    bcc: Vec<Address<'a>>,
    custom_args: CustomArgs,
}

/// Comes back in SendGrid's events.
#[derive(Serialize)]
struct CustomArgs {
    tidings_delivery: DeliveryId,
}

#[derive(Serialize)]
struct Address<'a> {
    email: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<&'a str>,
}

impl<'a> From<&'a address::Mailbox> for Address<'a> {
    fn from(mailbox: &'a address::Mailbox) -> Self {
        Self { email: mailbox.email.as_str(), name: mailbox.name.as_deref() }
    }
}

#[derive(Serialize)]
struct Part<'a> {
    r#type: &'static str,
    value: &'a str,
}

#[derive(Deserialize)]
struct Errors {
    errors: Vec<Complaint>,
}

#[derive(Deserialize)]
struct Complaint {
    message: String,
}

impl Provider for SendGrid {
    fn concurrency(&self) -> u32 {
        http::CONCURRENCY
    }

    fn send<'a>(&'a self, outgoing: Outgoing<'a>) -> Sending<'a> {
        Box::pin(async move {
            let Message::Email(email) = outgoing.message else {
                return Report::wrong_channel();
            };
            // SendGrid wants plain text first, and refuses an empty part.
            let parts = [("text/plain", &email.text), ("text/html", &email.html)];
            let content = parts.into_iter().filter_map(|(r#type, value)| {
                Some(Part { r#type, value: value.as_deref().filter(|value| !value.is_empty())? })
            });
            let others = email.addresses().unwrap_or_default();
            let own = Address { email: self.from.email.as_ref(), name: self.from.name.as_deref() };
            let mail = Mail {
                personalizations: [Personalization {
                    to: [Address { email: outgoing.address, name: outgoing.name }],
                    cc: others.cc.iter().map(Address::from).collect(),
                    bcc: others.bcc.iter().map(Address::from).collect(),
                    custom_args: CustomArgs { tidings_delivery: outgoing.delivery },
                }],
                from: others.from.as_ref().map_or(own, Address::from),
                reply_to: others.reply_to.as_ref().map(Address::from),
                subject: email.subject_line(),
                content: content.collect(),
                headers: outgoing.email_headers().collect(),
            };
            let request = self.client.post(self.url.clone()).bearer_auth(&self.api_key);
            http::call(with_files(request, &mail, outgoing.files))
                .await
                .map_or_else(|report| report, read_reply)
        })
    }
}

/// The files go as pieces of their own, so that a thousand calls share one copy of each.
fn with_files(request: RequestBuilder, mail: &Mail<'_>, files: &[File]) -> RequestBuilder {
    let request = request.header(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    if files.is_empty() {
        // Sized at once, because growing it is a good part of what a call costs.
        let parts: usize = mail.content.iter().map(|part| part.value.len()).sum();
        let mut body = Vec::with_capacity(1024 + parts + parts / 8);
        serde_json::to_writer(&mut body, mail).expect("plain data");
        return request.body(body);
    }
    let unclosed = |mut object: String| {
        object.pop();
        object
    };
    let mut pieces = vec![Bytes::from(unclosed(json!(mail).to_string()) + r#","attachments":["#)];
    for (index, file) in files.iter().enumerate() {
        let about = unclosed(json!({"filename": file.name, "type": file.content_type}).to_string());
        let end = if index + 1 < files.len() { r#""},"# } else { r#""}]}"# };
        pieces.extend([(about + r#","content":""#).into(), file.base64.clone(), end.into()]);
    }
    let length: usize = pieces.iter().map(Bytes::len).sum();
    let body =
        Body::wrap_stream(futures::stream::iter(pieces.into_iter().map(Ok::<_, Infallible>)));
    request.header("content-length", length).body(body)
}

fn read_reply(reply: http::Reply) -> Report {
    if reply.status.is_success() {
        return Report::accepted(reply.header("x-message-id"));
    }
    let errors = serde_json::from_slice::<Errors>(&reply.body).ok();
    let first = errors.as_ref().and_then(|errors| errors.errors.first());
    let mut report = reply.failure(first.map(|error| error.message.as_str()));
    if report.outcome == Outcome::Throttled
        && let Some(reset) = reply.header("x-ratelimit-reset").and_then(|text| text.parse().ok())
    {
        report.retry_after = Some((Time::EPOCH + Duration::from_secs(reset)).since(Time::now()));
    }
    report
}
