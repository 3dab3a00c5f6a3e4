//! The older, camelCase shape of a send, mapped onto the present one.

use domain::{
    Channel, Content, Invalid, Permission, Priority,
    attachment::Attachment,
    input::{self, Data},
    send::{Addressee, Fallback, SendRequest, To},
};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value, json};
use utoipa::ToSchema;

use super::{Accepted, complete};
use crate::{Caller, Error, Result, Service, directory::Setup};

/// A field that is `""`, `{}`, `[]` or `null` is absent.
#[derive(Debug, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct OlderRequest {
    /// 1, 2, 3, or -1 for the template's, and 2 without one.
    notification_priority: Option<i64>,
    channels: Vec<String>,
    recipient: OlderRecipient,
    content: OlderContent,
}

#[derive(Debug, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct OlderRecipient {
    #[serde(deserialize_with = "text_or_number")]
    user_id: String,
}

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
struct OlderContent {
    using_templates: bool,
    /// Its key or its name.
    template_name: Option<String>,
    #[schema(value_type = Object)]
    placeholders: Map<String, Value>,
    message: Option<String>,
    email_subject: Option<String>,
    /// Their URLs.
    email_attachments: Vec<String>,
    push_notification: OlderPush,
}

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields, default)]
struct OlderPush {
    title: Option<String>,
    action: OlderAction,
}

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields, default)]
struct OlderAction {
    url: Option<String>,
}

fn text_or_number<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    match Value::deserialize(deserializer)? {
        Value::String(id) => Ok(id),
        Value::Number(id) => Ok(id.to_string()),
        _ => Err(serde::de::Error::custom("expected a recipient's id")),
    }
}

fn drop_empty_fields(value: &mut Value) {
    let Some(fields) = value.as_object_mut() else { return };
    fields
        .iter_mut()
        .filter(|(name, _)| *name != "placeholders")
        .for_each(|(_, value)| drop_empty_fields(value));
    fields.retain(|_, value| ![json!(null), json!(""), json!({}), json!([])].contains(value));
}

fn bare_url(url: &str) -> String {
    url.trim().trim_start_matches('<').trim_end_matches('>').to_owned()
}

fn template_key(setup: &Setup, name: &str) -> Result<String, Invalid> {
    let mut named = setup.templates.values().filter(|template| template.name == name);
    match (setup.templates.contains_key(name), named.next(), named.next()) {
        (false, Some(only), None) => Ok(only.key.clone()),
        (false, Some(_), Some(_)) => {
            Err(Invalid::new("template", "Several templates have this name. Give its key."))
        }
        _ => Ok(name.to_owned()),
    }
}

impl OlderRequest {
    fn into_request(self, setup: &Setup) -> Result<SendRequest, Invalid> {
        let channel = |(index, name): (usize, &String)| {
            name.to_lowercase().parse().map_err(|_| {
                Invalid::new(format!("channels[{index}]"), "Use email, sms, push or in_app.")
            })
        };
        let channels: Vec<Channel> =
            self.channels.iter().enumerate().map(channel).collect::<Result<_, _>>()?;
        let priority = self
            .notification_priority
            .filter(|priority| *priority != -1)
            .map(Priority::try_from)
            .transpose();
        let priority = priority
            .map_err(|_| Invalid::new("priority", "Use 1, 2, 3, or -1 to leave it to Tidings."))?;
        let given = self.content;
        let urls = given
            .email_attachments
            .iter()
            .filter(|url| !url.is_empty() && channels.contains(&Channel::Email));
        let attachments = urls
            .map(|url| Attachment { url: Some(bare_url(url)), ..Attachment::default() })
            .collect();
        let OlderPush { title, action } = given.push_notification;
        let extras = Fallback {
            subject: given.email_subject,
            push_title: title,
            push_url: action.url.as_deref().map(bare_url),
        };
        let mut request = SendRequest {
            priority,
            attachments,
            channels: Some(channels.clone()),
            ..SendRequest::to(To::One(Addressee::Id(self.recipient.user_id)))
        };
        if given.using_templates {
            let name =
                given.template_name.ok_or(Invalid::new("template", "This field is required."))?;
            (request.template, request.data) =
                (Some(template_key(setup, &name)?), Some(Data::from(given.placeholders)));
            request.fallback = Some(extras);
            return Ok(request);
        }
        let body = given
            .message
            .ok_or(Invalid::new("content.message", "Give a message, or use a template."))?;
        let notice = json!({"title": extras.push_title, "body": body, "url": extras.push_url});
        let all = json!({"email": {"subject": extras.subject.unwrap_or_default(), "text": body}, "sms": {"text": body}, "push": notice, "in_app": notice});
        let (all, mut content): (Content, _) =
            (serde_json::from_value(all).expect("the shape of content"), Content::default());
        channels
            .iter()
            .filter_map(|&channel| all.on(channel))
            .for_each(|message| content.set(message));
        Ok(SendRequest {
            content: Some(content),
            priority: priority.or(Some(Priority::NORMAL)),
            ..request
        })
    }
}

/// An error names the field that the caller wrote.
fn in_older_words(invalid: Invalid) -> Invalid {
    let renamed = [
        ("to", "recipient.userId"),
        ("priority", "notificationPriority"),
        (
            "template",
            if invalid.code == "no_subject" {
                "content.emailSubject"
            } else {
                "content.templateName"
            },
        ),
        ("data", "content.placeholders"),
        ("attachments", "content.emailAttachments"),
        ("content.email.subject", "content.emailSubject"),
    ];
    let rename = |(new, old): (&str, &str)| {
        let rest = invalid
            .field
            .strip_prefix(new)
            .filter(|rest| rest.is_empty() || rest.starts_with(['.', '[']))?;
        Some(format!(
            "{old}{}",
            if new == "attachments" { rest.trim_end_matches(".url") } else { rest }
        ))
    };
    Invalid {
        field: renamed.into_iter().find_map(rename).unwrap_or(invalid.field.clone()),
        ..invalid
    }
}

impl Service {
    pub async fn send_older(
        &self,
        caller: &Caller,
        json: &[u8],
        header_key: Option<&str>,
    ) -> Result<Accepted> {
        let mut names = json!({});
        let accepted = async {
            let scope = caller.allowed_to(Permission::Send)?;
            let mut given: Value = input::parse(json)?;
            drop_empty_fields(&mut given);
            let older: OlderRequest = input::parse(given.to_string().as_bytes())?;
            names = json!({"to": older.recipient.user_id, "template": older.content.template_name});
            let is_unknown = older.content.template_name.as_ref().is_some_and(|name| {
                !caller.setup.templates.values().any(|t| [&t.key, &t.name].contains(&name))
            });
            let setup = if is_unknown {
                self.newest_setup(scope.environment).await?
            } else {
                caller.setup.clone()
            };
            let request = complete(older.into_request(&setup)?, header_key, None)?;
            self.intake.admission.spend_rate(&caller.setup, 1)?;
            self.accept(caller, request, false).await
        };
        let accepted = accepted.await.map_err(|error| match error {
            Error::Invalid(invalid) => in_older_words(invalid).into(),
            other => other,
        });
        self.trace_result(caller, names.to_string().as_bytes(), header_key, accepted.as_ref());
        accepted
    }
}
