//! Importing recipients from a file.

mod apply;
mod run;
mod upload;

use std::sync::Arc;

use async_stream::try_stream;
use domain::{ImportId, Permission, Time, new_id};
use futures::Stream;
pub use imports::{DateOrder, Field, MOST_BYTES, Survey, too_large};
use imports::{Plan, Table};
pub use ledger::imports::{BadRow, Import, Stage};
use ledger::{Db, imports as stored};
use serde::Serialize;
use serde_json::json;
use utoipa::ToSchema;

pub(crate) use self::upload::Uploads;
use crate::{Caller, Download, Error, Page, Paging, Result, Service};

/// Enough to spread the wait for the disk, and few enough not to hold a connection for long.
const CHUNKS_A_COMMIT: i32 = 50;
const MOST_UNFINISHED: i64 = 10;
const ERRORS_A_PAGE: i64 = 1000;

#[derive(Debug, Serialize, ToSchema)]
pub struct ImportReport {
    #[serde(flatten)]
    pub import: Import,
    /// The first thousand. `/v1/imports/{id}/errors` has them all.
    pub errors: Vec<BadRow>,
}

/// What happens once a file has been read.
pub enum Then<'a> {
    /// It waits for [`Service::start_import`].
    Preview,
    /// Its columns are taken by their names.
    Start { id_column: Option<&'a str>, date_order: Option<DateOrder> },
}

fn unreadable(error: serde_json::Error) -> Error {
    Error::Internal(format!("a stored import cannot be read: {:?}", error.classify()).into())
}

impl Service {
    pub async fn import<E>(
        &self,
        caller: &Caller,
        name: &str,
        bytes: impl Stream<Item = Result<impl AsRef<[u8]>, E>>,
        then: Then<'_>,
    ) -> Result<Import> {
        let scope = caller.allowed_to(Permission::Recipients)?;
        let _turn = self.uploads.start(scope.tenant)?;
        if stored::count_unfinished(&mut *self.db.connection().await?, scope).await?
            >= MOST_UNFINISHED
        {
            return Err(upload::busy("Ten imports are unfinished. Wait for one, or cancel one."));
        }
        let table = upload::read(bytes).await?;
        let plan = match then {
            Then::Preview => None,
            Then::Start { id_column, date_order } => {
                Some(table.survey.plan_by_names(id_column, date_order)?)
            }
        };
        let import = Import {
            id: new_id(),
            status: Stage::Uploading,
            name: name.chars().filter(|c| !c.is_control()).take(255).collect(),
            rows: table.survey.rows as i32,
            created: 0,
            updated: 0,
            failed: 0,
            created_at: Time::now(),
        };
        self.store_table(caller, &import, table).await?;
        let status = if plan.is_some() { Stage::Running } else { Stage::Draft };
        self.advance(caller, import.id, &[Stage::Uploading], status, plan).await?;
        Ok(Import { status, ..import })
    }

    async fn store_table(&self, caller: &Caller, import: &Import, mut table: Table) -> Result<()> {
        let (scope, survey) = (caller.setup.scope, json!(table.survey));
        stored::insert(&mut *self.db.connection().await?, scope, import, &caller.name(), survey)
            .await?;
        let (mut tx, mut number) = (self.db.begin().await?, 0);
        while let Some(chunk) = table.next_chunk()? {
            stored::add_chunk(&mut tx, import.id, number, &chunk).await?;
            number += 1;
            if number % CHUNKS_A_COMMIT == 0 {
                Db::commit(tx).await?;
                tx = self.db.begin().await?;
            }
        }
        Ok(Db::commit(tx).await?)
    }

    async fn advance(
        &self,
        caller: &Caller,
        id: ImportId,
        from: &[Stage],
        to: Stage,
        plan: Option<Plan>,
    ) -> Result<()> {
        let mut tx = self.db.begin().await?;
        if !stored::advance(&mut tx, caller.setup.scope, id, from, to, plan.map(|plan| json!(plan)))
            .await?
        {
            return Err(Error::conflict("too_late", "This import is already past that."));
        }
        if to != Stage::Draft {
            let verb = if to == Stage::Running { "Started" } else { "Cancelled" };
            caller.audit(&mut tx, &format!("{verb} the import {id}")).await?;
        }
        Ok(Db::commit(tx).await?)
    }

    pub async fn import_survey(&self, caller: &Caller, id: ImportId) -> Result<Survey> {
        let scope = caller.allowed_to_see(Permission::Recipients)?;
        let survey = stored::survey(&mut *self.db.connection().await?, scope, id).await?;
        serde_json::from_value(survey.ok_or(Error::NotFound("import"))?).map_err(unreadable)
    }

    /// `fields` says what each of a draft's columns is.
    pub async fn start_import(
        &self,
        caller: &Caller,
        id: ImportId,
        fields: Vec<Field>,
        order: Option<DateOrder>,
    ) -> Result<()> {
        caller.allowed_to(Permission::Recipients)?;
        let plan = self.import_survey(caller, id).await?.plan(fields, order)?;
        self.advance(caller, id, &[Stage::Draft], Stage::Running, Some(plan)).await
    }

    /// The rows that have been applied stay.
    pub async fn cancel_import(&self, caller: &Caller, id: ImportId) -> Result<ImportReport> {
        caller.allowed_to(Permission::Recipients)?;
        if self.import_report(caller, id).await?.import.status != Stage::Done {
            self.advance(
                caller,
                id,
                &[Stage::Draft, Stage::Running, Stage::Cancelled],
                Stage::Cancelled,
                None,
            )
            .await?;
        }
        self.import_report(caller, id).await
    }

    pub async fn imports(&self, caller: &Caller, paging: Paging<ImportId>) -> Result<Page<Import>> {
        let scope = caller.allowed_to_see(Permission::Recipients)?;
        Ok(stored::list(&mut *self.db.connection().await?, scope, None, paging).await?)
    }

    pub async fn import_report(&self, caller: &Caller, id: ImportId) -> Result<ImportReport> {
        let scope = caller.allowed_to_see(Permission::Recipients)?;
        let db = &mut *self.db.connection().await?;
        let import = stored::list(db, scope, Some(id), Paging::first(1)).await?.data.pop();
        let import = import.ok_or(Error::NotFound("import"))?;
        Ok(ImportReport {
            import,
            errors: stored::bad_rows(db, scope, id, 0, ERRORS_A_PAGE).await?,
        })
    }

    /// Each with its line, its problem and its own cells.
    pub async fn import_errors(
        self: &Arc<Self>,
        caller: &Caller,
        id: ImportId,
    ) -> Result<Download> {
        let (names, scope, this) =
            (self.import_survey(caller, id).await?.names, caller.setup.scope, self.clone());
        let pages = try_stream! {
            let mut after = 0;
            loop {
                let page = stored::bad_rows(&mut *this.db.connection().await?, scope, id, after, ERRORS_A_PAGE).await?;
                let Some(last) = page.last() else { break };
                after = last.line;
                yield page.into_iter().map(|row| [vec![row.line.to_string(), row.detail], row.cells].concat()).collect();
            }
        };
        Ok(Download::csv(
            "bad-rows.csv",
            [vec!["line".into(), "problem".into()], names].concat(),
            pages,
        ))
    }
}
