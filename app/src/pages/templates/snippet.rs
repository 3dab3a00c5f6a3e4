//! Editing a layout or a partial.

use domain::{Permission, template::SnippetKind};
use leptos::prelude::*;
use service::{Error, templates::NewSnippet};

use super::history::difference;
use crate::{
    ui::*,
    web::{Form, Page, Reply},
};

fn kind(page: &Page) -> SnippetKind {
    page.query.text("kind").parse().unwrap_or(SnippetKind::Partial)
}

pub async fn show(page: Page) -> Reply {
    let (service, caller, kind) = (&page.service, &page.caller, kind(&page));
    let Some(key) = page.query.filled("key") else {
        let start = if kind == SnippetKind::Layout {
            service.snippet(caller, kind, "default", 0).await?.source
        } else {
            String::new()
        };
        return show_with(&page, Form::default().with("source", start).with("base_version", 0))
            .await;
    };
    let all = service.snippets(caller).await?.data;
    let newest = all
        .iter()
        .find(|snippet| snippet.kind == kind && snippet.key == key)
        .ok_or(Error::NotFound("page"))?
        .version;
    let shown =
        service.snippet(caller, kind, key, page.query.number("version")?.unwrap_or(newest)).await?;
    show_with(
        &page,
        Form::default()
            .with("source", shown.source)
            .with("base_version", newest)
            .with("shown", shown.version),
    )
    .await
}

async fn show_with(page: &Page, form: Form) -> Reply {
    let (kind, key, shown) = (kind(page), page.query.filled("key"), form.number("shown")?);
    let earlier = match key.zip(shown) {
        Some((key, shown)) => page.service.snippet(&page.caller, kind, key, shown - 1).await.ok(),
        None => None,
    };
    let title = key.map_or(format!("Add a {kind}"), |key| format!("The {kind} “{key}”"));
    let help = match kind {
        SnippetKind::Layout => "HTML, with {{ content }} where the body goes. Its CSS is inlined.",
        SnippetKind::Partial => "A template takes it in with {% include \"key\" %}.",
    };
    page.show(Section::Templates, &title, form.clone(), || {
        let changes = earlier.map(|earlier| {
            let path = page.query.clone().with("version", earlier.version).link("/snippet");
            let changes = difference(&format!("Since version {}", earlier.version), &format!("{}\n", earlier.source), &format!("{}\n", form.text("source")));
            view! { {changes}<p>{linked(&path, format!("Open version {}", earlier.version))}</p> }
        });
        let (base, is_new) = (form.text("base_version").to_owned(), key.is_none());
        view! {
            <Heading title=title.clone() lead="A template takes the newest version when it is next saved. Until then it does not change." />
            <Post submit="Save a new version" read_only=!page.caller.may(Permission::Templates)>
                <input type="hidden" name="base_version" value=base />
                {is_new.then(|| view! { <div class="narrow"><Field name="key" label="Key" required=true /></div> })}
                <TextArea name="source" label="Source" rows=22 is_code=true help />
            </Post>
            {changes}
        }
        .into_any()
    })
}

pub async fn save(page: Page, form: Form) -> Reply {
    let key = page.query.filled("key").unwrap_or(form.text("key").trim()).to_owned();
    let new = NewSnippet {
        kind: kind(&page),
        key,
        source: form.text("source").to_owned(),
        base_version: form.number("base_version")?,
    };
    match page.service.add_snippet_version(&page.caller, new).await {
        Ok(saved) => {
            page.done(
                "/templates",
                format!("Version {} of the {} is saved.", saved.version, saved.kind),
            )
            .await
        }
        Err(error) => show_with(&page, form.refused(error)?).await,
    }
}
