//! Form fields. Each keeps what was typed and shows its own error, from the `Form` in the context.

use std::collections::BTreeSet;

use domain::Channel;
use leptos::prelude::*;

use super::words;
use crate::web::Form;

struct Notes {
    value: String,
    invalid: Option<&'static str>,
    described_by: String,
    view: AnyView,
}

fn notes(name: &str, help: String) -> Notes {
    let form = expect_context::<Form>();
    let (error, id) = (form.take_error_for(name), format!("{name}-notes"));
    let invalid = error.is_some().then_some("true");
    let view = view! {
        <div id=id.clone() hidden=error.is_none() && help.is_empty()>
            {error.clone().map(|error| view! { <p class="error" role="alert">{error}</p> })}
            {(!help.is_empty()).then(|| view! { <p class="muted small">{help.clone()}</p> })}
        </div>
    };
    Notes { value: form.text(name).to_owned(), invalid, described_by: id, view: view.into_any() }
}

fn labelled(name: String, label: String, control: AnyView, notes: AnyView) -> AnyView {
    view! { <div class="field"><label for=name>{label}</label>{control}{notes}</div> }.into_any()
}

#[component]
pub fn Field(
    #[prop(into)] name: String,
    #[prop(into)] label: String,
    /// A password is never sent back to the browser.
    #[prop(default = "text")]
    kind: &'static str,
    #[prop(default = "off")] autocomplete: &'static str,
    #[prop(optional, into)] help: String,
    #[prop(optional)] required: bool,
) -> impl IntoView {
    let Notes { value, invalid, described_by, view } = notes(&name, help);
    let control = view! {
        <input class="control" id=name.clone() name=name.clone() type=kind required=required
            value=(kind != "password").then_some(value) autocomplete=autocomplete
            autofocus=invalid.is_some() aria-invalid=invalid aria-describedby=described_by />
    };
    labelled(name, label, control.into_any(), view)
}

/// Leptos does not escape a textarea's children, and a browser drops its first line break.
pub fn textarea_html(text: &str) -> String {
    format!("\n{}", html_escape::encode_text(text))
}

#[component]
pub fn TextArea(
    #[prop(into)] name: String,
    #[prop(into)] label: String,
    #[prop(optional, into)] help: String,
    #[prop(default = 4)] rows: u8,
    #[prop(optional)] is_code: bool,
    /// Never sent back to the browser.
    #[prop(optional)]
    is_secret: bool,
) -> impl IntoView {
    let Notes { value, invalid, described_by, view } = notes(&name, help);
    let escaped = textarea_html(if is_secret { "" } else { value.as_str() });
    let control = view! {
        <textarea class=if is_code { "control code" } else { "control" } id=name.clone() name=name.clone()
            rows=rows spellcheck=is_code.then_some("false") aria-invalid=invalid
            aria-describedby=described_by inner_html=escaped></textarea>
    };
    labelled(name, label, control.into_any(), view)
}

/// A value and what it is called.
pub type Choices = Vec<(String, String)>;

pub fn choices<V: ToString, L: ToString>(pairs: impl IntoIterator<Item = (V, L)>) -> Choices {
    pairs.into_iter().map(|(value, label)| (value.to_string(), label.to_string())).collect()
}

pub fn channel_choices() -> Choices {
    choices(Channel::ALL.iter().map(|&channel| (channel, words::channel(channel))))
}

/// Every zone that a place keeps, and `chosen` even if it is an older name.
pub fn zones(chosen: &str) -> Choices {
    let database = jiff::tz::db();
    let of_a_place = |name: &String| database.get(name).is_ok_and(|zone| zone.location().is_some());
    let mut names: BTreeSet<_> =
        database.available().map(|name| name.to_string()).filter(of_a_place).collect();
    names.extend(["UTC", chosen].into_iter().filter(|name| !name.is_empty()).map(str::to_owned));
    choices(names.into_iter().map(|name| (name.clone(), name.replace('_', " "))))
}

pub fn options(choices: Choices, chosen: &str) -> AnyView {
    let option = |(value, label): (String, String)| {
        let selected = value == chosen;
        view! { <option value=value selected=selected>{label}</option> }
    };
    choices.into_iter().map(option).collect_view().into_any()
}

#[component]
pub fn Select(
    #[prop(into)] name: String,
    #[prop(into)] label: String,
    mut choices: Choices,
    /// Names a first choice that stands for none.
    #[prop(optional)]
    blank: Option<&'static str>,
    #[prop(optional, into)] help: String,
) -> impl IntoView {
    let Notes { value, invalid, described_by, view } = notes(&name, help);
    choices.splice(..0, blank.map(|blank| (String::new(), blank.to_owned())));
    let control = view! {
        <select class="control" id=name.clone() name=name.clone() aria-invalid=invalid
            aria-describedby=described_by>{options(choices, &value)}</select>
    };
    labelled(name, label, control.into_any(), view)
}

/// Checkboxes or radio buttons, each a value, a name and what it means.
#[component]
pub fn Ticks(
    name: &'static str,
    label: &'static str,
    kind: &'static str,
    ticks: Vec<(&'static str, String, &'static str)>,
) -> impl IntoView {
    let (form, notes) = (expect_context::<Form>(), notes(name, String::new()));
    let tick = |(value, title, meaning): (&'static str, String, &'static str)| {
        let checked = form.has(name, value);
        view! {
            <label class="choice">
                <input type=kind name=name value=value checked=checked />
                <span><strong>{title}</strong> " " <span class="muted">{meaning}</span></span>
            </label>
        }
    };
    let ticks = ticks.into_iter().map(tick).collect_view();
    view! { <fieldset aria-describedby=notes.described_by><legend>{label}</legend>{ticks}{notes.view}</fieldset> }
        .into_any()
}

/// A form that posts to `action`, or else to its own page.
#[component]
pub fn Post(
    #[prop(optional, into)] action: Option<String>,
    #[prop(optional)] id: Option<&'static str>,
    submit: &'static str,
    /// The name and label of a second button.
    #[prop(optional)]
    or: Option<(&'static str, &'static str)>,
    #[prop(optional)] with_file: bool,
    /// For those who may look and not change.
    #[prop(optional)]
    read_only: bool,
    children: Children,
) -> impl IntoView {
    view! {
        <form id=id method="post" action=action enctype=with_file.then_some("multipart/form-data")>
            <fieldset class="stack" role="none" disabled=read_only>
                {children()}
                {(!read_only).then(|| view! {
                    <div class="row">
                        <button class="button primary">{submit}</button>
                        {or.map(|(name, label)| view! { <button class="button" name=name value="yes">{label}</button> })}
                    </div>
                })}
            </fieldset>
        </form>
    }
    .into_any()
}
