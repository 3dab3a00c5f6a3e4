//! Importing a file: upload, confirm its columns, and watch it go.

use axum::extract::Request;
use domain::{ImportId, Permission};
use leptos::prelude::*;
use service::imports::{
    BadRow, Field as Use, Import, ImportReport, MOST_BYTES, Stage, Survey, Then, too_large,
};

use super::recipients::heading;
use crate::{
    ui::*,
    web::{Form, Page, Reply, download, redirect, uploaded},
};

const ERRORS_SHOWN: usize = 20;

fn badge(import: &Import) -> AnyView {
    let (tone, text) = match import.status {
        Stage::Uploading | Stage::Draft => (Tone::Warn, "Not started"),
        Stage::Running => (Tone::Busy, "Running"),
        Stage::Done if import.failed > 0 => (Tone::Warn, "Done, with bad rows"),
        Stage::Done => (Tone::Good, "Done"),
        Stage::Cancelled => (Tone::Plain, "Cancelled"),
    };
    view! { <Badge tone text /> }.into_any()
}

pub async fn list(page: Page) -> Reply {
    list_with(&page, Form::default()).await
}

async fn list_with(page: &Page, form: Form) -> Reply {
    let imports = page.service.imports(&page.caller, page.query.paging()).await?;
    page.show(Section::Recipients, "Imports", form, || {
        let row = |import: Import| [linked(&format!("/imports/{}", import.id), &import.name), badge(&import), text(words::count(import.rows)), when(import.created_at)];
        let list = match imports.data.is_empty() {
            true => view! { <Empty title="Nothing has been imported" advice="An import is listed here for 30 days, with its bad rows." /> }.into_any(),
            false => table([("File", "text"), ("State", ""), ("Rows", "number"), ("Uploaded", "wide number")], imports.data.into_iter().map(row)),
        };
        let uploader = page.caller.may(Permission::Recipients).then(|| view! {
            <div class="narrow"><Card title="Import a file">
                <Post submit="Upload and preview" with_file=true>
                    <Field name="file" label="CSV or xlsx file" kind="file" required=true
                        help="Up to 5 million rows, with a header. Nothing changes until you have checked its columns." />
                </Post>
            </Card></div>
        });
        (heading(page, "/imports"), uploader, list, pager("/imports", &page.query, imports.next)).into_any()
    })
}

pub async fn upload(page: Page, request: Request) -> Reply {
    page.caller.allowed_to(Permission::Recipients)?;
    let stored = async {
        let file = uploaded(request, "file", MOST_BYTES, too_large()).await?;
        let name = file.file_name().unwrap_or("A file").to_owned();
        page.service.import(&page.caller, &name, file, Then::Preview).await
    };
    match stored.await {
        Ok(import) => Ok(redirect(&page.place.link(&format!("/imports/{}", import.id)))),
        Err(error) => list_with(&page, Form::default().refused(error)?).await,
    }
}

pub async fn show(page: Page) -> Reply {
    let report = page.service.import_report(&page.caller, page.id()?).await?;
    if report.import.status != Stage::Draft {
        return progress(&page, report);
    }
    let mut form = Form::default();
    let suggested = page.service.import_survey(&page.caller, page.id()?).await?.suggest();
    suggested.into_iter().for_each(|field| form.tick("column", field));
    preview(&page, form).await
}

fn meaning(field: Use) -> &'static str {
    match field {
        Use::Id => "Id",
        Use::Email => "Email",
        Use::Phone => "Phone",
        Use::Name => "Name",
        Use::Locale => "Locale",
        Use::TimeZone => "Time zone",
        Use::PreferredChannels => "Preferred channels",
        Use::Topics => "Topics",
        Use::OptOut => "Opt-outs",
        Use::OptIn => "Opt-ins",
        Use::ConsentAt => "Date of consent",
        Use::ConsentSource => "Source of consent",
        Use::Attribute => "An attribute",
        Use::Attributes => "Attributes, as JSON",
        Use::Ignored => "Leave it out",
    }
}

fn cancel_button(id: ImportId, consequence: &'static str) -> AnyView {
    view! { <Confirm path=format!("/imports/{id}/cancel") label="Cancel import" question="Cancel this import?"><p>{consequence}</p></Confirm> }.into_any()
}

async fn preview(page: &Page, form: Form) -> Reply {
    let import = page.service.import_report(&page.caller, page.id()?).await?.import;
    let Survey { names, sample, .. } = page.service.import_survey(&page.caller, import.id).await?;
    let may_change = page.caller.may(Permission::Recipients);
    page.show(Section::Recipients, &import.name, form.clone(), || {
        let row = |(index, (name, chosen)): (usize, (&String, &str))| {
            let values: Vec<_> = sample.iter().filter_map(|row| row.get(index)).filter(|cell| !cell.is_empty()).map(String::as_str).collect();
            let uses = options(choices(Use::ALL.iter().map(|&field| (field, meaning(field)))), chosen);
            let label = format!("Import “{name}” as");
            [two_lines(text(name), values.join(" · ")), view! { <select class="control" name="column" aria-label=label>{uses}</select> }.into_any()]
        };
        let columns = table([("Column, and its first values", "text"), ("Import as", "")], names.iter().zip(form.all("column")).enumerate().map(row));
        let lead = format!("{} rows. Check what each column is. Without an id, the email address serves as one.", words::count(import.rows));
        let orders = choices([("day_first", "Day first: 1 February"), ("month_first", "Month first: January 2")]);
        let cancel = may_change.then(|| cancel_button(import.id, "The file is dropped, and nothing changes."));
        view! {
            <Heading title=import.name.clone() lead>{cancel}</Heading>
            <div class="narrow">
                <Post submit="Start import" read_only=!may_change>
                    {columns}
                    <Select name="date_order" label="A date such as 01/02/2024 is" choices=orders blank="As the other dates show" />
                    <p class="muted">"Empty cells change nothing, and an import never undoes an opt-out."</p>
                </Post>
            </div>
        }
        .into_any()
    })
}

fn progress(page: &Page, ImportReport { import, errors }: ImportReport) -> Reply {
    let (id, read, is_running) = (
        import.id,
        import.created + import.updated + import.failed,
        import.status == Stage::Running,
    );
    page.show(Section::Recipients, &import.name, Form::default(), || {
        let figure = |(name, number): (&'static str, i32)| tile(name, words::count(number), String::new());
        let figures = [("Added", import.created), ("Already here, and merged", import.updated), ("Bad rows", import.failed)].map(figure);
        let row = |bad: BadRow| [text(bad.line), two_lines(text(bad.detail), bad.cells.into_iter().filter(|cell| !cell.is_empty()).collect::<Vec<_>>().join(" · ").chars().take(160).collect::<String>())];
        let bad = (!errors.is_empty()).then(|| view! {
            <div class="row apart"><h2>"Bad rows"</h2>{go(&format!("/imports/{id}/errors"), "Download them all", "button")}</div>
            {table([("Line", "number"), ("Problem", "text")], errors.into_iter().take(ERRORS_SHOWN).map(row))}
        });
        let button = match is_running && page.caller.may(Permission::Recipients) {
            true => cancel_button(id, "The rows that have been imported stay."),
            false => go("/recipients", "See the recipients", "button"),
        };
        let (title, rows) = (status_heading(import.name.clone(), badge(&import), button), import.rows);
        view! {
            // Apart, so that the dialog stays open while the figures change.
            <LiveRegion id="controls" state=format!("{:?}", import.status)>{title}</LiveRegion>
            <LiveRegion id="progress" state=format!("{:?} {read}", import.status)>
                <p class="muted">{format!("{} of {} rows read.", words::count(read), words::count(rows))}</p>
                {is_running.then(|| view! { <progress max=rows value=read aria-label="Rows read"></progress> })}
                <div class="tiles">{figures}</div>
                {bad}
            </LiveRegion>
            {is_running.then(islands::Live)}
        }
        .into_any()
    })
}

pub async fn start(page: Page, form: Form) -> Reply {
    let (id, fields) =
        (page.id()?, form.all("column").filter_map(|field| field.parse().ok()).collect());
    match page.service.start_import(&page.caller, id, fields, form.chosen("date_order")?).await {
        Ok(()) => page.done(&format!("/imports/{id}"), "The import has started.").await,
        Err(error) => preview(&page, form.refused(error)?).await,
    }
}

pub async fn cancel(page: Page) -> Reply {
    let import = page.service.cancel_import(&page.caller, page.id()?).await?.import;
    page.done(
        "/imports",
        if import.status == Stage::Done {
            "It had already finished."
        } else {
            "The import is cancelled."
        },
    )
    .await
}

pub async fn errors(page: Page) -> Reply {
    Ok(download(page.service.import_errors(&page.caller, page.id()?).await?))
}
