//! Amazon SES's v2 API.

mod events;
mod signing;
mod sns;

use domain::{Channel, Invalid, Message, Time, content::EmailContent, outcome::Outcome};
use lettre::message::Mailbox;
use reqwest::{Client, Url};
use serde::{Deserialize, Serialize};

use self::{signing::Credentials, sns::Topic};
use crate::{
    Callback, DELIVERY_TAG, Heard, Hearing, Input, Kind, Network, Outgoing, Provider, Refused,
    Report, Sending, Setting, Settings, Traits,
    email::{self, Pair, Party},
    http,
    payload::{Contents, Payload},
};

pub const KIND: Kind = Kind {
    name: "ses",
    label: "Amazon SES",
    channel: Channel::Email,
    settings: &[
        Setting::required("region", "Region", Input::Text).help("Such as eu-west-1."),
        Setting::required("access_key_id", "Access key ID", Input::Text)
            .help("It needs the ses:SendEmail permission."),
        Setting::required("secret_access_key", "Secret access key", Input::Secret),
        Setting::required("from", "From", Input::Sender).help("An identity that SES has verified."),
        Setting::optional("configuration_set", "Configuration set", Input::Text),
        Setting::optional("topic_arn", "SNS topic ARN", Input::Text)
            .help("Events from any other topic are refused."),
        http::BASE_URL.help("Leave it empty unless a simulator stands in for both SES and SNS."),
    ],
    platform: None,
    steps: &[
        "Create a standard SNS topic in the same region, and an SES configuration set that \
         publishes all its events there. Enter both in this account's settings.",
        "Then subscribe the callback address to the topic, over HTTPS and without raw message \
         delivery. Tidings confirms the subscription by itself.",
        "SNS gives up on an event after a minute, so raise the retries in the subscription's \
         delivery policy.",
    ],
    traits: Traits { has_callbacks: true, ..Traits::NONE },
    build,
};

struct Ses {
    client: Client,
    url: Url,
    credentials: Credentials,
    from: Mailbox,
    configuration_set: Option<String>,
    topic: Option<Topic>,
}

fn build(settings: &Settings, network: &Network) -> Result<Box<dyn Provider>, Invalid> {
    let region: String = settings.parse("region")?;
    if !is_region(&region) {
        return Err(Invalid::new("region", "Use a region's code, such as eu-west-1."));
    }
    let china = if region.starts_with("cn-") { ".cn" } else { "" };
    let origin = |service| format!("https://{service}.{region}.amazonaws.com{china}");
    let path = ["v2", "email", "outbound-emails"];
    Ok(Box::new(Ses {
        client: network.http.clone(),
        url: http::endpoint(settings, network, &origin("email"), &path)?,
        from: settings.parse("from")?,
        configuration_set: settings.text("configuration_set").map(str::to_owned),
        topic: Topic::of(settings, network, origin("sns"))?,
        credentials: Credentials {
            key_id: settings.parse("access_key_id")?,
            secret: settings.parse("secret_access_key")?,
            region,
        },
    }))
}

/// Words and then a number. A looser rule would let `sns.s3-…`, which is anyone's bucket, pass for
/// the host of SNS.
fn is_region(text: &str) -> bool {
    text.rsplit_once('-').is_some_and(|(words, number)| {
        let is_word = |word: &str| !word.is_empty() && word.bytes().all(|b| b.is_ascii_lowercase());
        words.split('-').all(is_word) && number.parse::<u8>().is_ok()
    })
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct Mail<'a> {
    from_email_address: String,
    destination: Destination,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    reply_to_addresses: Vec<String>,
    content: Content<'a>,
    email_tags: [Pair; 1],
    #[serde(skip_serializing_if = "Option::is_none")]
    configuration_set_name: Option<&'a str>,
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct Destination {
    to_addresses: [String; 1],
    cc_addresses: Vec<String>,
    bcc_addresses: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all_fields = "PascalCase")]
enum Content<'a> {
    Simple {
        subject: Text<'a>,
        body: Body<'a>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        headers: Vec<Pair>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        attachments: Vec<Attachment<'a>>,
    },
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct Body<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<Text<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    html: Option<Text<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct Text<'a> {
    data: &'a str,
    charset: &'static str,
}

fn utf8(data: &str) -> Text<'_> {
    Text { data, charset: "UTF-8" }
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct Attachment<'a> {
    file_name: &'a str,
    content_type: &'a str,
    /// Left to itself, SES takes a file for seven-bit text.
    content_transfer_encoding: &'static str,
    raw_content: Contents,
}

#[derive(Default, Deserialize)]
struct Answer {
    #[serde(rename = "MessageId")]
    id: Option<String>,
    #[serde(alias = "Message")]
    message: Option<String>,
}

impl Ses {
    fn payload(&self, outgoing: &Outgoing<'_>, email: &EmailContent) -> Payload {
        let (others, subject) = (email.addresses().unwrap_or_default(), email.subject_line());
        let attachments = outgoing.files.iter().map(|file| Attachment {
            file_name: &file.name,
            content_type: &file.content_type,
            content_transfer_encoding: "BASE64",
            raw_content: Contents,
        });
        let mail = Mail {
            from_email_address: Party::sender(&others, &self.from).ascii_line(),
            destination: Destination {
                to_addresses: [Party::recipient(outgoing).ascii_line()],
                cc_addresses: email::lines(&others.cc, Party::ascii_line),
                bcc_addresses: email::lines(&others.bcc, Party::ascii_line),
            },
            reply_to_addresses: email::lines(others.reply_to.as_slice(), Party::ascii_line),
            content: Content::Simple {
                subject: utf8(&subject),
                body: Body {
                    text: email::filled(&email.text).map(utf8),
                    html: email::filled(&email.html).map(utf8),
                },
                headers: Pair::headers(outgoing),
                attachments: attachments.collect(),
            },
            email_tags: [Pair { name: DELIVERY_TAG, value: outgoing.delivery.to_string() }],
            configuration_set_name: self.configuration_set.as_deref(),
        };
        Payload::new(&mail, email, outgoing.files)
    }

    fn read_reply(&self, reply: &http::Reply, email: &EmailContent) -> Report {
        let Answer { id, message } = reply.json();
        if reply.status.is_success() {
            return Report::accepted(id.as_deref());
        }
        let name = reply.header("x-amzn-errortype").and_then(|name| name.split(':').next());
        let words = message.as_deref().unwrap_or_default();
        // In its sandbox SES says the same of a recipient, so the words must name our sender.
        let names_sender = words.split([' ', ',', '<', '>', '/', '\'']).any(|word| {
            let own = &self.from.email;
            word.eq_ignore_ascii_case(own.as_ref()) || word.eq_ignore_ascii_case(own.domain())
        });
        let is_about_identity = words.contains("not verified") || words.contains(":identity/");
        reply.failure(message.as_deref().or(name)).reclassed(match name.unwrap_or_default() {
            "TooManyRequestsException" | "ThrottlingException" | "Throttling" => {
                Some(Outcome::Throttled)
            }
            "AccountSuspendedException" | "SendingPausedException" | "LimitExceededException" => {
                Some(Outcome::AccountProblem)
            }
            "MailFromDomainNotVerifiedException" => Some(email::sender_refused(email)),
            _ if is_about_identity && names_sender => Some(email::sender_refused(email)),
            _ => is_about_identity.then_some(Outcome::Rejected),
        })
    }
}

impl Provider for Ses {
    fn send<'a>(&'a self, outgoing: Outgoing<'a>) -> Sending<'a> {
        Box::pin(async move {
            let Message::Email(email) = outgoing.message else {
                return Report::wrong_channel();
            };
            let payload = self.payload(&outgoing, email);
            let mut request = self.client.post(self.url.clone());
            for (name, value) in self.credentials.sign(&self.url, payload.pieces(), Time::now()) {
                request = request.header(name, value);
            }
            http::call(payload.onto(request))
                .await
                .map_or_else(|report| report, |reply| self.read_reply(&reply, email))
        })
    }

    fn hear<'a>(&'a self, callback: Callback<'a>) -> Hearing<'a> {
        Box::pin(async move {
            let notification = self.topic.as_ref().ok_or(Refused::NotSetUp)?.open(callback).await?;
            Ok(Heard::of(notification.iter().flat_map(events::read)))
        })
    }
}
