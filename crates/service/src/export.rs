//! Exports: everything about one person, and everyone's consent records.

use std::sync::Arc;

use async_stream::try_stream;
use domain::{DeliveryId, Permission, RecipientId, Time};
use ledger::{consent::Listed, devices, erasure, recipients::Recipient, suppressions};
use serde_json::{Value, json};

use crate::{
    Caller, Download, Result, Service,
    consent::{in_effect, records, subjects},
    directory::Setup,
    erasure::selves,
    recipients::{self, find},
    suppressions::Suppression,
};

const PAGE: i64 = 1000;
const CONSENT_COLUMNS: [&str; 9] =
    ["recipient", "number", "at", "given_at", "via", "actor", "source", "change", "wording"];

fn consent_row(Listed { handle, record, .. }: Listed) -> Vec<String> {
    let given_at = record.given_at.map(|time| time.to_string());
    let (number, at, via) =
        (record.number.to_string(), record.at.to_string(), record.via.to_string());
    let optional = [
        given_at,
        Some(via),
        record.actor,
        record.source,
        Some(record.change.summary()),
        record.wording,
    ];
    [handle, number, at].into_iter().chain(optional.map(Option::unwrap_or_default)).collect()
}

impl Service {
    pub async fn export_consent(self: &Arc<Self>, caller: &Caller) -> Result<Download> {
        let (scope, this) = (caller.allowed_to(Permission::Recipients)?, self.clone());
        caller.audit(&mut *self.db.connection().await?, "Exported the consent records").await?;
        let pages = try_stream! {
            let (mut after, everyone) = ((RecipientId(0), 0), RecipientId(i64::MAX));
            loop {
                let page = ledger::consent::list(&mut *this.db.connection().await?, scope, after, everyone, PAGE).await?;
                let Some(last) = page.last() else { break };
                after = (last.recipient, last.record.number);
                yield page.into_iter().map(consent_row).collect();
            }
        };
        Ok(Download::csv("consent.csv", CONSENT_COLUMNS.map(Into::into).into(), pages))
    }

    pub async fn export_recipient(self: &Arc<Self>, caller: &Caller, id: &str) -> Result<Download> {
        let scope = caller.allowed_to(Permission::Recipients)?;
        let person = find(&mut *self.db.connection().await?, scope, id).await?;
        caller.audit(&mut *self.db.connection().await?, "Exported a recipient's data").await?;
        self.export(caller.setup.clone(), person, true).await
    }

    /// Only the tenant is told which of its members and keys made a change.
    pub(crate) async fn export(
        self: &Arc<Self>,
        setup: Arc<Setup>,
        person: Recipient,
        for_tenant: bool,
    ) -> Result<Download> {
        let (scope, this) = (setup.scope, self.clone());
        let db = &mut *self.db.connection().await?;
        let held = suppressions::on(db, &subjects(&person)).await?;
        let mut consent = records(db, scope, person.id, 0, i64::MAX).await?;
        consent.iter_mut().filter(|_| !for_tenant).for_each(|record| record.actor = None);
        let (ids, devices) =
            (selves(db, scope, &person).await?, devices::list(db, scope, person.id).await?);
        let gathering = ledger::digests::gathering(db, scope, &ids).await?;
        let gathering: Vec<Value> =
            gathering.iter().flat_map(|item| serde_json::from_str(item)).collect();
        let head = json!({
            "awaiting_a_digest": gathering,
            "exported_at": Time::now(),
            "preferences": in_effect(&setup, &person, &held),
            "suppressions": held.into_iter().map(|s| Suppression::new(&setup, s)).collect::<Vec<_>>(),
            "consent": consent,
            "recipient": recipients::Recipient { devices: Some(devices), ..person.into() },
        });
        let pieces = try_stream! {
            let head = format!("{head:#}");
            yield format!("{},\n  \"deliveries\": [", head.strip_suffix("\n}").unwrap_or_default()).into_bytes();
            let mut after = None;
            loop {
                let page = erasure::deliveries(&mut *this.db.connection().await?, scope, &ids, after, PAGE).await?;
                if page.is_empty() {
                    break;
                }
                for id in page {
                    let comma = if after.replace(id).is_some() { "," } else { "" };
                    let delivery = this.exported_delivery(&setup, id).await?;
                    yield format!("{comma}\n    {delivery}").into_bytes();
                }
            }
            yield b"\n  ]\n}\n".to_vec();
        };
        Ok(Download::json("recipient.json", pieces))
    }

    async fn exported_delivery(&self, setup: &Setup, id: DeliveryId) -> Result<Value> {
        let mut delivery = json!(self.read_story(setup, id).await?);
        delivery["content"] = json!(self.read_content(setup, id).await?.message());
        Ok(delivery)
    }
}
