//! Postmark's Email API.

mod events;

use std::collections::BTreeMap;

use domain::{
    Channel, DeliveryId, Invalid, Message,
    content::EmailContent,
    outcome::Outcome,
    receipt::{Fact, Receipt},
};
use lettre::message::Mailbox;
use reqwest::{Client, RequestBuilder, Url, header::HeaderValue};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    Callback, DELIVERY_TAG, Hearing, Input, Kind, Looking, Network, Outgoing, Provider, Refused,
    Report, Sending, Setting, Settings, Sought, Traits,
    email::{self, Pair, Party},
    http,
    payload::{Contents, Payload},
    receipts,
};

pub const KIND: Kind = Kind {
    name: "postmark",
    label: "Postmark",
    channel: Channel::Email,
    settings: &[
        Setting::required("server_token", "Server API token", Input::Secret),
        Setting::required("from", "From", Input::Sender)
            .help("A sender signature, or an address at a verified domain."),
        Setting::optional("message_stream", "Message stream", Input::Text)
            .help("By default outbound. Postmark wants bulk mail on a broadcast stream."),
        Setting::optional("server_id", "Server ID", Input::Number { least: 1, most: 1 << 53 })
            .help("The number in the address of the server's page."),
        Setting::optional("webhook_password", "Webhook password", Input::Secret),
        http::BASE_URL,
    ],
    platform: None,
    steps: &[
        "Postmark signs nothing, so choose a long webhook password, and enter it with the server \
         ID in this account's settings.",
        "In the message stream's Webhooks, add the callback address with Basic authentication: any \
         username, and that password. Choose all events, without message content.",
    ],
    traits: Traits { has_callbacks: true, has_lookup: true, ..Traits::NONE },
    build,
};

struct Postmark {
    client: Client,
    url: Url,
    search_url: Url,
    token: HeaderValue,
    from: Mailbox,
    stream: String,
    server_id: Option<u64>,
    webhook_password: Option<String>,
}

fn build(settings: &Settings, network: &Network) -> Result<Box<dyn Provider>, Invalid> {
    let endpoint = |path| http::endpoint(settings, network, "https://api.postmarkapp.com", path);
    let (server_id, password) = (settings.number("server_id"), settings.text("webhook_password"));
    if password.is_some() && server_id.is_none() {
        return Err(Invalid::new("server_id", "A webhook password needs the server's ID."));
    }
    Ok(Box::new(Postmark {
        client: network.http.clone(),
        url: endpoint(&["email"])?,
        search_url: endpoint(&["messages", "outbound"])?,
        token: http::credential(settings, "server_token", "")?,
        from: settings.parse("from")?,
        stream: settings.text("message_stream").unwrap_or("outbound").to_owned(),
        webhook_password: password.map(str::to_owned),
        server_id,
    }))
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct Mail<'a> {
    from: String,
    to: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    cc: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    bcc: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    reply_to: Option<String>,
    subject: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    text_body: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    html_body: Option<&'a str>,
    headers: Vec<Pair>,
    attachments: Vec<Attachment<'a>>,
    metadata: BTreeMap<&'static str, DeliveryId>,
    message_stream: &'a str,
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct Attachment<'a> {
    name: &'a str,
    content_type: &'a str,
    content: Contents,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Answer {
    #[serde(rename = "MessageID")]
    id: Option<String>,
    error_code: u32,
    message: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Found {
    messages: Vec<Record>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Record {
    #[serde(rename = "MessageID")]
    id: String,
    received_at: String,
    #[serde(default)]
    metadata: Value,
}

impl Postmark {
    fn authorized(&self, request: RequestBuilder) -> RequestBuilder {
        let request = request.header("x-postmark-server-token", self.token.clone());
        request.header("accept", HeaderValue::from_static("application/json"))
    }
}

impl Provider for Postmark {
    fn send<'a>(&'a self, outgoing: Outgoing<'a>) -> Sending<'a> {
        Box::pin(async move {
            let Message::Email(email) = outgoing.message else {
                return Report::wrong_channel();
            };
            let others = email.addresses().unwrap_or_default();
            let attachments = outgoing.files.iter().map(|file| Attachment {
                name: &file.name,
                content_type: &file.content_type,
                content: Contents,
            });
            let mail = Mail {
                from: Party::sender(&others, &self.from).line(),
                to: Party::recipient(&outgoing).line(),
                cc: email::lines(&others.cc, Party::line).join(", "),
                bcc: email::lines(&others.bcc, Party::line).join(", "),
                reply_to: others.reply_to.as_ref().map(|mailbox| Party::from(mailbox).line()),
                subject: email.subject_line(),
                text_body: email::filled(&email.text),
                html_body: email::filled(&email.html),
                headers: Pair::headers(&outgoing),
                attachments: attachments.collect(),
                metadata: [(DELIVERY_TAG, outgoing.delivery)].into(),
                message_stream: &self.stream,
            };
            let request = self.authorized(self.client.post(self.url.clone()));
            http::call(Payload::new(&mail, email, outgoing.files).onto(request))
                .await
                .map_or_else(|report| report, |reply| read_reply(&reply, email))
        })
    }

    fn hear<'a>(&'a self, callback: Callback<'a>) -> Hearing<'a> {
        Box::pin(async move {
            callback.check_password(self.webhook_password.as_ref().ok_or(Refused::NotSetUp)?)?;
            events::read(callback.body, self.server_id)
        })
    }

    fn look_up<'a>(&'a self, sought: Sought<'a>) -> Looking<'a> {
        Box::pin(async move {
            let (mut url, delivery) = (self.search_url.clone(), sought.delivery.to_string());
            url.query_pairs_mut().extend_pairs([
                ("count", "10"),
                ("offset", "0"),
                ("messageStream", &self.stream),
                (&format!("metadata_{DELIVERY_TAG}"), &delivery),
            ]);
            let request = self.authorized(self.client.get(url));
            let found: Found = http::records(request).await?.unwrap_or_default();
            Ok(receipts::storable(found.messages.into_iter().filter_map(|record| {
                let at = record.received_at.parse().ok().filter(|at| *at >= sought.earliest())?;
                let key = format!("{}:taken", record.id);
                (record.metadata[DELIVERY_TAG] == delivery).then(|| Receipt {
                    delivery: Some(sought.delivery),
                    provider_ref: Some(record.id),
                    at: Some(at),
                    ..Receipt::new(Fact::Taken, key)
                })
            })))
        })
    }
}

fn read_reply(reply: &http::Reply, email: &EmailContent) -> Report {
    let Answer { id, error_code: code, message } = reply.json();
    if reply.status.is_success() && code == 0 {
        return Report::accepted(id.as_deref());
    }
    let words = message.map(|message| format!("{message} ({code})"));
    reply.failure(words.as_deref()).reclassed(match code {
        406 => Some(Outcome::BadAddress),
        400 | 401 => Some(email::sender_refused(email)),
        // The token, the credit, the account's approval, and the stream.
        10 | 405 | 412 | 413 | 1235 | 1236 => Some(Outcome::AccountProblem),
        _ => reply.status.is_success().then_some(Outcome::Rejected),
    })
}
