//! Taking in a send's attachments.

use std::{collections::HashMap, sync::Arc};

use base64::{
    Engine, alphabet,
    engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig},
};
use domain::{
    Invalid, TenantId,
    attachment::{Attachment, MOST_ATTACHMENT_BYTES, too_large},
    time::DAY,
};
use ledger::{Db, Scope, attachments, intake::Notification};
use parking_lot::Mutex;
use percent_encoding::percent_decode_str;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    task::block_in_place,
};

use crate::{Result, Service};

const BASE64: GeneralPurpose = GeneralPurpose::new(
    &alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);
/// Each holds one file of up to 25 MB. A slow server holds only its own tenant's turns.
const TURNS_A_TENANT: usize = 4;
/// After its deadline: long enough for quiet hours, and for a retry by hand.
const DAYS_KEPT: u32 = 7;

#[derive(Default)]
pub struct Turns(Mutex<HashMap<TenantId, Arc<Semaphore>>>);

impl Turns {
    async fn take(&self, tenant: TenantId) -> Option<OwnedSemaphorePermit> {
        let turns = self
            .0
            .lock()
            .entry(tenant)
            .or_insert_with(|| Arc::new(Semaphore::new(TURNS_A_TENANT)))
            .clone();
        turns.acquire_owned().await.ok()
    }
}

impl Service {
    /// Lists them in the notification, and returns their bytes in all. Only `to_keep` stores them.
    pub(super) async fn take_in_files(
        &self,
        scope: Scope,
        notification: &mut Notification,
        given: Vec<Attachment>,
        to_keep: bool,
    ) -> Result<usize> {
        let _turn = self.intake.file_turns.take(scope.tenant).await;
        let (keep_until, mut listed, mut total) =
            (notification.terms.expires_at() + DAYS_KEPT * DAY, Vec::new(), 0);
        for (position, attachment) in (0..).zip(given) {
            let stored = async {
                let read = self.read_file(attachment, MOST_ATTACHMENT_BYTES - total).await;
                let (about, bytes) =
                    read.map_err(|invalid| invalid.under(format_args!("attachments[{position}]")))?;
                if to_keep {
                    let mut tx = self.db.begin().await?;
                    attachments::insert(
                        &mut tx,
                        scope,
                        notification.id,
                        position,
                        &bytes,
                        keep_until,
                    )
                    .await?;
                    Db::commit(tx).await?;
                }
                Result::<_>::Ok(about)
            };
            match stored.await {
                Ok(about) => total += listed.push_mut(about).size.unwrap_or_default(),
                Err(error) => {
                    self.drop_files(scope, notification).await;
                    return Err(error);
                }
            }
        }
        notification.attachments = Some(serde_json::to_string(&listed).expect("plain data"));
        Ok(total)
    }

    /// For a notification that was certainly not stored. If this fails, their time runs out.
    pub(super) async fn drop_files(&self, scope: Scope, notification: &Notification) {
        if let Ok(mut db) = self.db.connection().await {
            let _ = attachments::delete(&mut db, scope, notification.id).await;
        }
    }

    async fn read_file(
        &self,
        given: Attachment,
        room: usize,
    ) -> Result<(Attachment, Vec<u8>), Invalid> {
        let (name, claimed, bytes) = match (given.content, given.url) {
            (Some(content), _) => {
                let mut text = content.into_bytes();
                let decoded = block_in_place(|| {
                    text.retain(|byte| !byte.is_ascii_whitespace());
                    BASE64.decode(text)
                });
                (
                    String::new(),
                    None,
                    decoded.map_err(|_| Invalid::new("content", "This is not base64."))?,
                )
            }
            (None, url) => {
                let refuse = |why: String| {
                    Invalid::from_sentence("url", &format!("It cannot be fetched: {why}"))
                        .coded("attachment_unavailable")
                };
                let fetched = self
                    .network
                    .fetch(url.unwrap_or_default().trim(), room)
                    .await
                    .map_err(refuse)?;
                let name = percent_decode_str(&fetched.name).decode_utf8_lossy();
                (
                    name.chars().filter(|c| !c.is_control()).take(255).collect(),
                    fetched.content_type,
                    fetched.bytes,
                )
            }
        };
        if bytes.len() > room {
            return Err(too_large());
        }
        // A name must not say where to save it.
        let name = given.filename.unwrap_or(name).replace(['/', '\\'], "_");
        let name = if name.trim().is_empty() { "attachment".to_owned() } else { name };
        let content_type =
            providers::content_type(given.content_type.as_deref(), &name, claimed.as_deref());
        let content_type = content_type
            .ok_or(Invalid::new("content_type", "Use a media type such as application/pdf."))?;
        Ok((
            Attachment {
                filename: Some(name),
                content_type: Some(content_type),
                size: Some(bytes.len()),
                ..Attachment::default()
            },
            bytes,
        ))
    }
}
