//! Files that go with an email.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Invalid,
    input::{MEGABYTE, check_name},
};

pub const MOST_ATTACHMENT_BYTES: usize = 25 * MEGABYTE;
const MOST_ATTACHMENTS: usize = 20;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Attachment {
    /// With a `url`, by default the end of its path.
    pub filename: Option<String>,
    /// In base64.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub content: Option<String>,
    /// Fetched once, before the send is accepted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// By default, what its name's ending says.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub content_type: Option<String>,
    /// Its bytes, once it is stored.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(read_only)]
    pub size: Option<usize>,
}

pub fn too_large() -> Invalid {
    Invalid::new("", "An email's attachments take up to 25 MB in all.").coded(Invalid::TOO_LARGE)
}

pub fn validate(attachments: &[Attachment]) -> Result<(), Invalid> {
    if attachments.len() > MOST_ATTACHMENTS {
        return Err(Invalid::new("", "An email has up to 20 attachments."));
    }
    let check = |attachment: &Attachment| match (
        &attachment.filename,
        &attachment.content,
        &attachment.url,
    ) {
        (_, Some(_), Some(_)) | (_, None, None) => {
            Err(Invalid::new("content", "Give content in base64, or a url."))
        }
        (None, Some(_), _) => Err(Invalid::new("filename", "This field is required.")),
        (name, ..) => name.iter().try_for_each(|name| check_name("filename", name)),
    };
    let mut numbered = attachments.iter().enumerate();
    numbered.try_for_each(|(index, each)| {
        check(each).map_err(|invalid| invalid.under(format_args!("[{index}]")))
    })
}
