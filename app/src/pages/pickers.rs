//! The choices and fields that several pages make from a tenant's categories and templates.

use leptos::prelude::*;
use service::Error;

use crate::{ui::*, web::Page};

pub fn category_keys(page: &Page) -> Result<Choices, Error> {
    let categories = page.service.categories(&page.caller)?.data.into_iter();
    Ok(choices(categories.map(|c| (c.key.clone(), c.key))))
}

pub async fn template_keys(page: &Page) -> Result<Choices, Error> {
    let templates = page.service.templates(&page.caller).await?.data.into_iter();
    Ok(choices(templates.map(|t| (t.key.clone(), t.key))))
}

pub async fn published_templates(page: &Page) -> Result<Choices, Error> {
    let templates = page.service.templates(&page.caller).await?.data.into_iter();
    Ok(choices(templates.filter(|t| t.published_version.is_some()).map(|t| (t.key, t.name))))
}

/// `islands::send_request` reads them.
pub fn data_fields(variables: Vec<String>) -> AnyView {
    let field = |name: String| view! { <Field name=format!("json.data.{name}") label=name /> };
    variables.into_iter().map(field).collect_view().into_any()
}

/// Choosing replaces the page's query, so it carries the `audience` that was there.
pub fn template_picker(key: &str, templates: Choices, audience: Option<&str>) -> AnyView {
    let audience = audience
        .map(str::to_owned)
        .map(|audience| view! { <input type="hidden" name="audience" value=audience /> });
    view! {
        <form class="search" method="get">
            {audience}
            <select class="control" name="template" aria-label="Template">{options(templates, key)}</select>
            <button class="button">"Use this template"</button>
        </form>
    }
    .into_any()
}
