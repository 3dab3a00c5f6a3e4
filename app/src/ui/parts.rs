//! Headings, tables, badges, dialogs and the like.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use domain::{Mode, Time};
use islands::CopyButton;
use leptos::prelude::*;

use super::{current, link, place, words};
use crate::web::{Form, base_path};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tone {
    Plain,
    Busy,
    Good,
    Warn,
    Bad,
}

impl Tone {
    /// For an area of a chart.
    pub fn series(self) -> &'static str {
        match self {
            Self::Plain => "s-plain",
            Self::Busy => "s-busy",
            Self::Good => "s-good",
            Self::Warn => "s-warn",
            Self::Bad => "s-bad",
        }
    }

    pub fn class(self) -> &'static str {
        match self {
            Self::Plain => "",
            Self::Busy => "busy",
            Self::Good => "good",
            Self::Warn => "warn",
            Self::Bad => "bad",
        }
    }
}

/// Its children are the page's actions.
#[component]
pub fn Heading(
    #[prop(into)] title: String,
    #[prop(into)] lead: String,
    #[prop(optional)] children: Option<Children>,
) -> impl IntoView {
    view! {
        <div class="heading">
            <div class="stack tight"><h1>{title}</h1><p class="muted">{lead}</p></div>
            {children.map(|actions| view! { <div class="row">{actions()}</div> })}
        </div>
    }
    .into_any()
}

/// The heading of a page about one thing that has a status.
pub fn status_heading(title: String, badge: AnyView, buttons: impl IntoView) -> AnyView {
    view! { <div class="heading"><div class="row"><h1>{title}</h1>{badge}</div><div class="row">{buttons}</div></div> }
        .into_any()
}

#[component]
pub fn Card(#[prop(into)] title: String, children: Children) -> impl IntoView {
    view! { <section class="card stack"><h2>{title}</h2>{children()}</section> }.into_any()
}

#[component]
pub fn Badge(tone: Tone, #[prop(into)] text: String) -> impl IntoView {
    view! { <span class=format!("badge {}", tone.class())>{text}</span> }.into_any()
}

#[component]
pub fn Notice(tone: Tone, children: Children) -> impl IntoView {
    view! { <div class=format!("notice {}", tone.class())>{children()}</div> }.into_any()
}

/// Says what to do next. Its children are the way to do it.
#[component]
pub fn Empty(
    title: &'static str,
    advice: &'static str,
    #[prop(optional)] children: Option<Children>,
) -> impl IntoView {
    view! { <div class="empty"><h2>{title}</h2><p class="muted">{advice}</p>{children.map(|way| way())}</div> }
        .into_any()
}

/// For a page that belongs to the other environment, at `path`.
pub fn only_in(mode: Mode, path: &str, title: &'static str, advice: &'static str) -> AnyView {
    let href = base_path(place().tenant, mode) + path;
    view! { <Empty title advice><a class="button" href=href>{format!("Switch to {mode}")}</a></Empty> }.into_any()
}

pub fn tile(name: &'static str, figure: String, note: String) -> AnyView {
    view! { <div class="card"><p class="muted">{name}</p><p class="figure">{figure}</p><p class="muted small">{note}</p></div> }
        .into_any()
}

/// How much of a limit is used, in words and as a bar.
pub fn meter(words: String, used: i64, limit: i64) -> AnyView {
    view! { <div class="stack tight"><p>{words.clone()}</p><progress value=used max=limit.max(1) aria-label=words></progress></div> }
        .into_any()
}

/// A table's column: its heading, and the classes of its cells. `wide` ones are left out on a phone.
pub type Column = (&'static str, &'static str);

pub fn table<const N: usize>(
    columns: [Column; N],
    rows: impl IntoIterator<Item = [AnyView; N]>,
) -> AnyView {
    table_of(&columns, rows.into_iter().map(Vec::from).collect())
}

pub fn table_of(columns: &[Column], rows: Vec<Vec<AnyView>>) -> AnyView {
    let heading = |&(title, class): &Column| {
        let (title, unseen) =
            if title.is_empty() { ("Actions", Some("unseen")) } else { (title, None) };
        view! { <th scope="col" class=class><span class=unseen>{title}</span></th> }
    };
    let row = |cells: Vec<AnyView>| {
        let cells = columns
            .iter()
            .zip(cells)
            .map(|(&(_, class), cell)| view! { <td class=class>{cell}</td> });
        view! { <tr>{cells.collect_view()}</tr> }
    };
    view! {
        <div class="table">
            <table>
                <thead><tr>{columns.iter().map(heading).collect_view()}</tr></thead>
                <tbody>{rows.into_iter().map(row).collect_view()}</tbody>
            </table>
        </div>
    }
    .into_any()
}

pub fn text(text: impl ToString) -> AnyView {
    text.to_string().into_any()
}

pub fn linked(path: &str, label: impl ToString) -> AnyView {
    view! { <a href=link(path)>{label.to_string()}</a> }.into_any()
}

/// A link that looks like a button.
pub fn go(path: &str, label: &'static str, class: &'static str) -> AnyView {
    view! { <a class=class href=link(path)>{label}</a> }.into_any()
}

pub fn search_box(name: &'static str, label: &'static str) -> AnyView {
    let typed = expect_context::<Form>().text(name).to_owned();
    view! {
        <div class="search">
            <input class="control" type="search" name=name value=typed placeholder=label aria-label=label />
            <button class="button primary">"Search"</button>
        </div>
    }
    .into_any()
}

/// A cell with a quieter second line.
pub fn two_lines(first: AnyView, second: impl ToString) -> AnyView {
    view! { <div>{first}</div><div class="muted small">{second.to_string()}</div> }.into_any()
}

pub fn actions(buttons: impl IntoView) -> AnyView {
    view! { <div class="row end">{buttons}</div> }.into_any()
}

/// Relative to now, and exact on hover.
pub fn when(time: Time) -> AnyView {
    let (exact, relative) = (place().exactly(time), words::relative(time));
    view! { <time datetime=time.to_string() title=exact>{relative}</time> }.into_any()
}

pub fn facts(facts: impl IntoIterator<Item = (&'static str, Option<AnyView>)>) -> AnyView {
    let fact = |(name, value): (_, Option<_>)| {
        value.map(|value| view! { <dt>{name}</dt><dd>{value}</dd> })
    };
    view! { <dl class="facts">{facts.into_iter().filter_map(fact).collect_view()}</dl> }.into_any()
}

/// `what` completes "Copy …".
pub fn copyable(value: impl ToString, what: &str) -> AnyView {
    let (text, what) = (value.to_string(), what.to_owned());
    view! { <div class="copyable"><code>{text.clone()}</code><CopyButton text what /></div> }
        .into_any()
}

/// Each is a path in this environment, a label, and whether it is open.
pub fn tabs(name: &'static str, tabs: impl IntoIterator<Item = (String, String, bool)>) -> AnyView {
    let tab = |(path, label, open): (String, String, _)| view! { <a href=link(&path) aria-current=current(open)>{label}</a> };
    view! { <nav class="tabs" aria-label=name>{tabs.into_iter().map(tab).collect_view()}</nav> }
        .into_any()
}

pub fn pager(path: &str, query: &Form, next: Option<String>) -> AnyView {
    let button = |(after, label): (String, &'static str)| {
        view! { <a class="button" href=query.clone().with("after", after).link(&link(path))>{label}</a> }
    };
    let newest = query.filled("after").map(|_| (String::new(), "First page"));
    let buttons: Vec<_> =
        newest.into_iter().chain(next.map(|next| (next, "Next page"))).map(button).collect();
    (!buttons.is_empty()).then(|| actions(buttons)).into_any()
}

/// A button that posts to `path` at once.
pub fn action(path: &str, label: &'static str, class: &'static str) -> AnyView {
    view! { <form method="post" action=link(path)><button class=class>{label}</button></form> }
        .into_any()
}

/// A button that first says what will happen, and then posts to `path`.
#[component]
pub fn Confirm(
    path: String,
    label: &'static str,
    #[prop(into)] question: String,
    #[prop(optional)] harmless: bool,
    #[prop(optional)] slim: bool,
    /// Posted with it.
    #[prop(optional)]
    fields: Vec<(String, String)>,
    children: Children,
) -> impl IntoView {
    let id = fields.iter().fold(path.clone(), |id, (_, value)| id + "-" + value);
    let id = id.replace(|c: char| !c.is_alphanumeric(), "-");
    let fields = fields
        .into_iter()
        .map(|(name, value)| view! { <input type="hidden" name=name value=value /> });
    view! {
        <button class=if slim { "button slim" } else { "button" } popovertarget=id.clone()>{label}</button>
        <div class="dialog" id=id.clone() popover="auto" role="dialog" aria-label=question.clone()>
            <form class="stack" method="post" action=link(&path)>
                <h2>{question.clone()}</h2>
                {children()} {fields.collect_view()}
                <div class="row end">
                    <button class="button" type="button" popovertarget=id.clone() autofocus>"Go back"</button>
                    <button class=if harmless { "button primary" } else { "button danger" }>{label}</button>
                </div>
            </form>
        </div>
    }
    .into_any()
}

/// A short `state` for a region that shows a lot.
pub fn fingerprint(shown: &impl std::fmt::Debug) -> String {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(format!("{shown:?}")).to_string()
}

/// Replaced in the browser whenever `state` differs. The page needs one `islands::Live`.
#[component]
pub fn LiveRegion(id: &'static str, state: String, children: Children) -> impl IntoView {
    view! { <div class="stack" id=id data-live=state>{children()}</div> }.into_any()
}
