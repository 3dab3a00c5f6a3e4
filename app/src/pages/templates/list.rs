//! The list of templates, and starting a new one.

use domain::{
    Channel, Content, Invalid, Permission,
    template::{Draft, Snippet},
};
use leptos::prelude::*;
use service::{
    Error,
    templates::{Template, starters},
};

use crate::{
    ui::*,
    web::{Form, Page, Reply},
};

pub async fn show(page: Page) -> Reply {
    let (templates, snippets) = (
        page.service.templates(&page.caller).await?.data,
        page.service.snippets(&page.caller).await?.data,
    );
    let may_change = page.caller.may(Permission::Templates);
    page.show(Section::Templates, "Templates", Form::default(), || {
        let row = |template: Template| {
            let version = |number: Option<i32>| text(number.map_or("None".to_owned(), |number| number.to_string()));
            [two_lines(linked(&format!("/templates/{}", template.key), template.name), template.key), text(template.latest_version), version(template.test_version), version(template.live_version)]
        };
        let list = match templates.is_empty() {
            true => view! { <Empty title="There is no template yet" advice="With one, your code sends only the data, and the wording can change without a release." /> }.into_any(),
            false => table([("Template", "text"), ("Newest", "number"), ("In test", "number"), ("Live", "number")], templates.into_iter().map(row)),
        };
        let shared = |Snippet { kind, key, version, .. }| {
            let version = if version == 0 { "Built in".to_owned() } else { version.to_string() };
            [linked(&format!("/snippet?kind={kind}&key={key}"), key), text(words::capital(kind.as_str())), text(version)]
        };
        let adders = may_change.then(|| (go("/snippet?kind=layout", "Add a layout", "button slim"), go("/snippet?kind=partial", "Add a partial", "button slim")));
        let button = may_change.then(|| go("/new-template", "New template", "button primary"));
        view! {
            <Heading title="Templates" lead="Test and live share them, and each publishes its own version.">{button}</Heading>
            {list}
            <div class="row apart"><h2>"Layouts and partials"</h2><div class="row">{adders}</div></div>
            {table([("Key", "text"), ("Kind", ""), ("Version", "number")], snippets.into_iter().map(shared))}
        }
        .into_any()
    })
}

pub async fn new(page: Page) -> Reply {
    new_form(&page, Form::default().with("starter", "blank"))
}

fn new_form(page: &Page, form: Form) -> Reply {
    page.caller.allowed_to(Permission::Templates)?;
    let starters =
        starters().into_iter().map(|(key, draft)| (key, draft.name.unwrap_or_default(), ""));
    let ticks: Vec<_> =
        [("blank", "A plain email".to_owned(), "")].into_iter().chain(starters).collect();
    page.show(Section::Templates, "New template", form, || {
        view! {
            <Heading title="New template" lead="It starts as a draft, and nothing sends it until you publish it." />
            <div class="narrow">
                <Post submit="Create template">
                    <Field name="key" label="Key" required=true help="What your code calls it, such as order-shipped. It cannot be changed." />
                    <Ticks name="starter" label="Start from" kind="radio" ticks />
                </Post>
            </div>
        }
        .into_any()
    })
}

pub async fn add(page: Page, form: Form) -> Reply {
    let parts = [
        ("subject", "Hello from {{ branding.name }}"),
        ("markdown", "# Hello\n\nWrite your message here."),
    ];
    let content =
        Content::from_parts(parts.map(|(part, text)| (Channel::Email, part, text.to_owned())));
    let blank = Draft { category: "informational".to_owned(), content, ..Draft::default() };
    let starter = starters()
        .into_iter()
        .find(|(key, _)| *key == form.text("starter"))
        .map_or(blank, |(_, draft)| draft);
    let key = form.text("key").trim();
    let error = match page
        .service
        .add_template_version(&page.caller, key, Draft { base_version: Some(0), ..starter })
        .await
    {
        Ok(_) => return page.done(&format!("/templates/{key}"), "The template is created.").await,
        Err(Error::Conflict(_)) => Invalid::new("key", "A template has this key already.").into(),
        Err(error) => error,
    };
    new_form(&page, form.refused(error)?)
}
