//! A template's versions: where each is published, and how two differ.

use std::{collections::BTreeMap, time::Duration};

use domain::{Invalid, Mode, Permission, template::Draft};
use leptos::prelude::*;
use serde_json::json;
use service::templates::{Template, VersionSource, VersionSummary};
use similar::{ChangeTag, TextDiff};

use super::{part_label, places};
use crate::{
    ui::*,
    web::{Form, Page, Reply},
};

pub async fn show(page: Page) -> Reply {
    let (service, caller, query) = (&page.service, &page.caller, &page.query);
    let template = service.template(caller, &page.id::<String>()?).await?;
    let versions = service.template_history(caller, &template.key, query.paging()).await?;
    let to = query.number("to")?.unwrap_or(template.latest_version);
    let from = query.number("from")?.unwrap_or(to.saturating_sub(1)).max(1);
    let [old, new] =
        [from, to].map(|number| service.template_source(caller, &template.key, number));
    let (old, new, may_change) = (old.await?, new.await?, caller.may(Permission::Templates));
    let form = Form::default().with("from", from).with("to", to);
    page.show(Section::Templates, &format!("History of {}", template.name), form, || {
        let path = format!("/templates/{}", template.key);
        let row = |VersionSummary { version, author, created_at }| {
            let buttons = [Mode::Test, Mode::Live].map(|mode| may_change.then(|| publisher(&template, version, mode)));
            let title = view! { <div class="row">{linked(&format!("{path}?version={version}"), format!("Version {version}"))}{places(&template, version)}</div> };
            [two_lines(title.into_any(), author), when(created_at), actions(buttons)]
        };
        let comparison = (template.latest_version > 1).then(|| view! {
            <h2>"Differences"</h2>
            <form class="row" method="get">
                <Field name="from" label="From version" kind="number" /><Field name="to" label="To version" kind="number" />
                <button class="button level">"Compare"</button>
            </form>
            {differences(&texts(old), &texts(new))}
        });
        let list = table([("Version", "text"), ("Saved", "wide"), ("", "")], versions.data.into_iter().map(row));
        let (pager, back) = (pager(&format!("{path}/history"), query, versions.next), go(&path, "Open the editor", "button"));
        view! {
            <Heading title=template.name.clone() lead="A version never changes. A notification keeps the one that it was accepted with.">{back}</Heading>
            {list}{pager}{comparison}
        }
        .into_any()
    })
}

fn publisher(template: &Template, version: i32, mode: Mode) -> AnyView {
    let published = if mode == Mode::Live { template.live_version } else { template.test_version };
    let label = match (mode, published) {
        (_, Some(published)) if published == version => return ().into_any(),
        (Mode::Test, Some(published)) if published > version => "Roll test back",
        (Mode::Live, Some(published)) if published > version => "Roll live back",
        (Mode::Test, _) => "Publish to test",
        (Mode::Live, _) => "Promote to live",
    };
    let path = format!("/templates/{}/publish?mode={mode}&version={version}", template.key);
    if mode == Mode::Test {
        return action(&path, label, "button slim");
    }
    view! {
        <Confirm path label question=format!("Make version {version} live?") harmless=true slim=true>
            <p>"Real people get it from the next send on. What has been accepted already does not change."</p>
        </Confirm>
    }
    .into_any()
}

/// All that a version says, by what a person would call each piece.
fn texts(VersionSource { source, uses, .. }: VersionSource) -> BTreeMap<String, String> {
    let mut texts = BTreeMap::new();
    for (locale, content) in source.contents() {
        for (channel, part, text) in content.to_parts() {
            let locale = if locale.is_empty() { String::new() } else { format!(" ({locale})") };
            texts
                .insert(format!("{}: {}{locale}", words::channel(channel), part_label(part)), text);
        }
    }
    let Draft { name, category, priority, route, syntax, default_locale, sample, .. } = source;
    let settings = json!({"name": name, "category": category, "priority": priority, "route": route, "syntax": syntax, "language": default_locale});
    let lines = |object: serde_json::Value| {
        object
            .as_object()
            .into_iter()
            .flatten()
            .map(|(name, value)| format!("{name}: {value}"))
            .collect::<Vec<_>>()
            .join("\n")
    };
    let others = [
        ("Settings", settings),
        ("Sample data", json!(sample)),
        ("Versions of its layouts and partials", uses),
    ];
    texts.extend(others.map(|(title, object)| (title.to_owned(), lines(object))));
    texts
}

fn differences(old: &BTreeMap<String, String>, new: &BTreeMap<String, String>) -> AnyView {
    let titles: std::collections::BTreeSet<_> =
        old.keys().chain(new.keys()).filter(|title| old.get(*title) != new.get(*title)).collect();
    if titles.is_empty() {
        return view! { <p class="muted">"They are the same."</p> }.into_any();
    }
    let text = |texts: &BTreeMap<String, String>, title| {
        texts.get(title).map(|text| format!("{text}\n")).unwrap_or_default()
    };
    titles
        .into_iter()
        .map(|title| difference(title, &text(old, title), &text(new, title)))
        .collect_view()
        .into_any()
}

pub fn difference(title: &str, old: &str, new: &str) -> AnyView {
    // Past this, the result is still right but may not be the shortest.
    let diff = TextDiff::configure().timeout(Duration::from_millis(20)).diff_lines(old, new);
    let line = |change: similar::Change<&str>| {
        let text = change.value().trim_end_matches('\n');
        match change.tag() {
            ChangeTag::Insert => view! { <ins>{format!("+ {text}")}</ins> }.into_any(),
            ChangeTag::Delete => view! { <del>{format!("− {text}")}</del> }.into_any(),
            ChangeTag::Equal => view! { <span>{format!("  {text}")}</span> }.into_any(),
        }
    };
    let group = |(index, group): (usize, Vec<_>)| {
        (
            (index > 0).then(|| view! { <hr /> }),
            group.iter().flat_map(|op| diff.iter_changes(op)).map(line).collect_view(),
        )
    };
    view! { <section class="diff"><h3>{title.to_owned()}</h3>{diff.grouped_ops(3).into_iter().enumerate().map(group).collect_view()}</section> }.into_any()
}

pub async fn publish(page: Page) -> Reply {
    let (service, key, query) = (&page.service, page.id::<String>()?, &page.query);
    let mode = query.chosen("mode")?.unwrap_or(page.place.mode);
    let caller = page.caller_in(mode).await?;
    caller.allowed_to(Permission::Templates)?;
    service.template(&caller, &key).await?;
    let version = query.number("version")?.ok_or(Invalid::new("version", "Choose a version."))?;
    let warnings = service.publishing_warnings(&caller, &key, version).await?;
    let history = format!("/templates/{key}/history");
    if warnings.is_empty() || query.filled("anyway").is_some() {
        service.publish_template(&caller, &key, version).await?;
        return page.done(&history, format!("Version {version} is published in {mode}.")).await;
    }
    page.show(Section::Templates, "Publish anyway?", Form::default(), || {
        let anyway = action(&query.clone().with("anyway", "yes").link(&format!("/templates/{key}/publish")), "Publish anyway", "button danger");
        view! {
            <Heading title=format!("Version {version} needs data that {mode} is not sending") lead="Nothing has been published yet." />
            <div class="stack narrow">
                {warnings.into_iter().map(|warning| view! { <Notice tone=Tone::Warn>{warning.detail}</Notice> }).collect_view()}
                <div class="row">{go(&history, "Go back", "button")}{anyway}</div>
            </div>
        }
        .into_any()
    })
}
