//! The list of recipients.

use domain::Permission;
use leptos::prelude::*;
use service::recipients::Recipient;

use super::person::person_path;
use crate::{
    ui::*,
    web::{Page, Reply, download},
};

/// What the three lists about recipients have in common.
pub fn heading(page: &Page, open: &str) -> AnyView {
    let tab = |(path, label): (&str, &str)| (path.to_owned(), label.to_owned(), path == open);
    let buttons = page.caller.may(Permission::Recipients).then(|| {
        (
            go("/consent", "Export consent records", "button"),
            go("/new-recipient", "Add a recipient", "button primary"),
        )
    });
    view! {
        <Heading title="Recipients" lead="The people you notify, and what they have agreed to.">{buttons}</Heading>
        {tabs("Recipients", [("/recipients", "People"), ("/suppressions", "Suppressed addresses"), ("/imports", "Imports")].map(tab))}
    }
    .into_any()
}

pub async fn list(page: Page) -> Reply {
    let (query, search) = (&page.query, page.query.filled("search"));
    let found = page.service.recipients(&page.caller, search, query.paging()).await?;
    page.show(Section::Recipients, "Recipients", query.clone(), || {
        let may_be_more = search.is_some() && found.data.len() == query.paging::<String>().limit;
        let list = match (found.data.is_empty(), search) {
            (true, None) => view! {
                <Empty title="Nobody is here yet" advice="A recipient is added when you send to their id and address, or when you import a file.">
                    {go("/imports", "Import a file", "button")}
                </Empty>
            }.into_any(),
            (true, Some(_)) => view! { <Empty title="Nobody matches" advice="A search looks at the start of each id, address and name." /> }.into_any(),
            (false, _) => table([("Recipient", "text"), ("Email", "text"), ("Phone", "wide"), ("Time zone", "wide")], found.data.into_iter().map(row)),
        };
        view! {
            {heading(&page, "/recipients")}
            <form method="get">{search_box("search", "The start of an id, address or name")}</form>
            {list}
            {may_be_more.then(|| view! { <p class="muted">"These are the first matches. Type more to narrow them."</p> })}
            {pager("/recipients", query, found.next)}
        }
        .into_any()
    })
}

fn row(Recipient { id, guest, profile, .. }: Recipient) -> [AnyView; 4] {
    let name = if guest { "Guest".to_owned() } else { profile.name.unwrap_or_default() };
    let [email, phone, zone] = [profile.email, profile.phone, profile.time_zone]
        .map(|value| text(value.unwrap_or_default()));
    [two_lines(linked(&person_path(&id), &id), name), email, phone, zone]
}

pub async fn export_consent(page: Page) -> Reply {
    Ok(download(page.service.export_consent(&page.caller).await?))
}
