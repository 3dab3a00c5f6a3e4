//! All of Tidings' SQL, one module a subject.
//!
//! A query made for a tenant takes a [`Scope`]. The few that serve many tenants at once are in
//! [`intake`], [`claim`], [`settle`], [`receipts`], [`inquiries`], [`expansion`], [`cascades`],
//! [`oversight`], [`retention`], [`installation`] and [`upkeep`], or say `across_tenants` in their names.

pub mod accounts;
pub mod alerts;
pub mod attachments;
pub mod attention;
pub mod audience;
pub mod audit;
pub mod campaigns;
pub mod cascades;
pub mod categories;
pub mod claim;
pub mod consent;
mod copy;
mod db;
pub mod deletion;
pub mod devices;
pub mod digests;
pub mod erasure;
pub mod expansion;
pub mod figure_zones;
pub mod figures;
pub mod history;
pub mod imports;
pub mod inbox;
pub mod inquiries;
pub mod installation;
pub mod intake;
pub mod keys;
pub mod links;
pub mod log;
pub mod members;
pub mod oversight;
mod page;
pub mod receipts;
pub mod recipients;
pub mod refusals;
pub mod retention;
pub mod sandbox;
pub mod search;
pub mod segments;
pub mod settle;
pub mod sign_ins;
pub mod snippets;
pub mod spending;
pub mod suppressions;
pub mod templates;
pub mod tenants;
pub mod throttles;
pub mod topics;
pub mod upkeep;
pub mod users;
pub mod webhook_messages;
pub mod webhooks;

pub use db::{Connection, Db, Error, Result, SessionStore, Tx};
use domain::{EnvironmentId, Mode, TenantId};
pub use page::{Page, Paging};

/// Whose data a query may touch. It comes from a verified credential, never from a request's body.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Scope {
    pub tenant: TenantId,
    pub environment: EnvironmentId,
    pub mode: Mode,
}

/// One field of every row, to bind as an array for `unnest`.
fn column<'a, Row, T>(rows: &'a [Row], field: impl FnMut(&'a Row) -> T) -> Vec<T> {
    rows.iter().map(field).collect()
}

/// Likewise, without the nulls at its end, which `unnest` supplies more cheaply than it reads them.
fn sparse<'a, Row, T>(
    rows: &'a [Row],
    mut field: impl FnMut(&'a Row) -> Option<T>,
) -> Vec<Option<T>> {
    let length = rows.iter().rposition(|row| field(row).is_some()).map_or(0, |last| last + 1);
    column(&rows[..length], field)
}
