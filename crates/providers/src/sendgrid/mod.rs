//! SendGrid's v3 Mail Send API.

mod events;

use std::collections::BTreeMap;

use aws_lc_rs::signature::ParsedPublicKey;
use domain::{
    Channel, DeliveryId, Invalid, Message, Time,
    content::EmailContent,
    outcome::Outcome,
    receipt::{Fact, Receipt},
};
use lettre::message::Mailbox;
use reqwest::{
    Client, Url,
    header::{AUTHORIZATION, HeaderValue},
};
use serde::{Deserialize, Serialize};

use crate::{
    Callback, DELIVERY_TAG, Hearing, Input, Kind, Looking, Network, Outgoing, Provider, Refused,
    Report, Sending, Setting, Settings, Sought, Traits,
    email::{self, Party},
    http,
    payload::{Contents, Payload},
    receipts,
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
    steps: &[
        "In SendGrid, under Settings, Mail Settings, Event Webhooks, add a webhook that posts to \
         the callback address, and choose all its delivery and engagement events.",
        "Turn on its signature, and copy the verification key into this account's settings.",
        "To look up a message whose reply was lost, SendGrid needs its Email Activity add-on, and \
         the API key needs that permission.",
    ],
    traits: Traits { has_callbacks: true, has_lookup: true, ..Traits::NONE },
    build,
};

struct SendGrid {
    client: Client,
    url: Url,
    activity_url: Url,
    authorization: HeaderValue,
    from: Mailbox,
    webhook_key: Option<ParsedPublicKey>,
}

fn build(settings: &Settings, network: &Network) -> Result<Box<dyn Provider>, Invalid> {
    let endpoint = |path| http::endpoint(settings, network, "https://api.sendgrid.com", path);
    Ok(Box::new(SendGrid {
        client: network.http.clone(),
        url: endpoint(&["v3", "mail", "send"])?,
        activity_url: endpoint(&["v3", "messages"])?,
        authorization: http::credential(settings, "api_key", "Bearer ")?,
        from: settings.parse("from")?,
        webhook_key: settings.text("webhook_public_key").map(events::key).transpose()?,
    }))
}

#[derive(Serialize)]
struct Mail<'a> {
    personalizations: [Personalization<'a>; 1],
    from: Party<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reply_to: Option<Party<'a>>,
    subject: String,
    content: Vec<Part<'a>>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    headers: BTreeMap<&'static str, String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    attachments: Vec<Attachment<'a>>,
}

#[derive(Serialize)]
struct Personalization<'a> {
    to: [Party<'a>; 1],
    #[serde(skip_serializing_if = "Vec::is_empty")]
    cc: Vec<Party<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    bcc: Vec<Party<'a>>,
    custom_args: CustomArgs,
}

/// Comes back in SendGrid's events.
#[derive(Serialize)]
struct CustomArgs {
    tidings_delivery: DeliveryId,
}

#[derive(Serialize)]
struct Attachment<'a> {
    filename: &'a str,
    r#type: &'a str,
    content: Contents,
}

#[derive(Serialize)]
struct Part<'a> {
    r#type: &'static str,
    value: &'a str,
}

#[derive(Default, Deserialize)]
struct Errors {
    errors: Vec<Complaint>,
}

#[derive(Deserialize)]
struct Complaint {
    message: String,
    field: Option<String>,
}

#[derive(Default, Deserialize)]
struct Activity {
    messages: Vec<Record>,
}

#[derive(Deserialize)]
struct Record {
    msg_id: String,
    to_email: String,
    status: String,
    last_event_time: String,
}

impl Provider for SendGrid {
    fn send<'a>(&'a self, outgoing: Outgoing<'a>) -> Sending<'a> {
        Box::pin(async move {
            let Message::Email(email) = outgoing.message else {
                return Report::wrong_channel();
            };
            // SendGrid wants plain text first.
            let parts = [("text/plain", &email.text), ("text/html", &email.html)];
            let content = parts
                .into_iter()
                .filter_map(|(r#type, value)| Some(Part { r#type, value: email::filled(value)? }));
            let attachments = outgoing.files.iter().map(|file| Attachment {
                filename: &file.name,
                r#type: &file.content_type,
                content: Contents,
            });
            let others = email.addresses().unwrap_or_default();
            let mail = Mail {
                personalizations: [Personalization {
                    to: [Party::recipient(&outgoing)],
                    cc: others.cc.iter().map(Party::from).collect(),
                    bcc: others.bcc.iter().map(Party::from).collect(),
                    custom_args: CustomArgs { tidings_delivery: outgoing.delivery },
                }],
                from: Party::sender(&others, &self.from),
                reply_to: others.reply_to.as_ref().map(Party::from),
                subject: email.subject_line(),
                content: content.collect(),
                headers: outgoing.email_headers().collect(),
                attachments: attachments.collect(),
            };
            let request = self.client.post(self.url.clone());
            let request = request.header(AUTHORIZATION, self.authorization.clone());
            http::call(Payload::new(&mail, email, outgoing.files).onto(request))
                .await
                .map_or_else(|report| report, |reply| read_reply(&reply, email))
        })
    }

    fn hear<'a>(&'a self, callback: Callback<'a>) -> Hearing<'a> {
        Box::pin(async move {
            events::hear(self.webhook_key.as_ref().ok_or(Refused::NotSetUp)?, callback)
        })
    }

    fn look_up<'a>(&'a self, sought: Sought<'a>) -> Looking<'a> {
        Box::pin(async move {
            let mut url = self.activity_url.clone();
            let query = format!("(unique_args['{DELIVERY_TAG}']=\"{}\")", sought.delivery);
            url.query_pairs_mut().append_pair("query", &query).append_pair("limit", "100");
            let request = self.client.get(url).header(AUTHORIZATION, self.authorization.clone());
            let activity: Activity = http::records(request).await?.unwrap_or_default();
            let found = activity.messages.into_iter().filter_map(|record| record.receipt(&sought));
            Ok(receipts::storable(found))
        })
    }
}

impl Record {
    /// None for a copy's record, and for an earlier attempt's.
    fn receipt(self, sought: &Sought<'_>) -> Option<Receipt> {
        let at = self.last_event_time.parse().ok().filter(|at| *at >= sought.earliest())?;
        let fact = match self.status.as_str() {
            "delivered" => Fact::Delivered,
            "not_delivered" => Fact::Undelivered,
            _ => Fact::Taken,
        };
        self.to_email.eq_ignore_ascii_case(sought.address).then(|| Receipt {
            delivery: Some(sought.delivery),
            provider_ref: Some(events::id_of_send(&self.msg_id).to_owned()),
            address: Some(sought.address.to_owned()),
            at: Some(at),
            ..Receipt::new(fact, format!("{}:{}", self.msg_id, self.status))
        })
    }
}

fn read_reply(reply: &http::Reply, email: &EmailContent) -> Report {
    if reply.status.is_success() {
        return Report::accepted(reply.header("x-message-id"));
    }
    let errors: Errors = reply.json();
    let first = errors.errors.first();
    let mut report = reply.failure(first.map(|error| error.message.as_str()));
    if report.outcome == Outcome::Throttled
        && let Some(reset) = reply.header("x-ratelimit-reset").and_then(receipts::epoch_seconds)
    {
        report.retry_after = Some(reset.since(Time::now()));
    }
    let field = first.and_then(|error| error.field.as_deref());
    let is_about_sender = field.is_some_and(|field| field.split('.').next() == Some("from"));
    report.reclassed(is_about_sender.then(|| email::sender_refused(email)))
}
