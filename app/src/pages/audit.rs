//! Who changed what.

use leptos::prelude::*;
use service::people::AuditEntry;

use crate::{
    ui::*,
    web::{Form, Page, Reply},
};

pub async fn list(page: Page) -> Reply {
    let entries = page.service.audit_log(&page.caller, page.query.paging()).await?;
    page.show(Section::Audit, "Audit log", Form::default(), || {
        let row = |entry: AuditEntry| {
            let environment = entry.mode.map_or("Both".to_owned(), |mode| words::capital(mode.as_str()));
            [two_lines(text(entry.action), entry.actor), text(environment), when(entry.at)]
        };
        view! {
            <Heading title="Audit log" lead="Who changed what, in both environments." />
            {table([("Change", "text"), ("In", ""), ("When", "number")], entries.data.into_iter().map(row))}
            {pager("/audit", &page.query, entries.next)}
        }
        .into_any()
    })
}
