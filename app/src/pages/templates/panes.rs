//! The parts of the editor.

use domain::{Channel, Invalid, template::Syntax};
use leptos::prelude::*;
use serde_json::Value;
use service::templates::Preview;

use super::{
    draft_form::{FORMATS, SAMPLE, View, locales, name_of, sample_at, sample_text},
    part_label,
};
use crate::{ui::*, web::Form};

fn mover(to: String, label: String, class: &'static str, is_current: bool) -> AnyView {
    view! { <button class=class name="go" value=to aria-current=is_current.then_some("true")>{label}</button> }.into_any()
}

pub fn switches(form: &Form, view: &View) -> AnyView {
    let channel = |&channel: &Channel| {
        let is_written =
            channel.parts().iter().any(|part| form.filled(&name_of("", channel, part)).is_some());
        let label = format!("{}{}", if is_written { "" } else { "+ " }, words::channel(channel));
        mover(format!("channel {channel}"), label, "", channel == view.channel)
    };
    let locale = |tag: &str| {
        mover(
            format!("locale {tag}"),
            if tag.is_empty() { "Default" } else { tag }.to_owned(),
            "button slim",
            tag == view.locale,
        )
    };
    let error = form.take_error_for("new_locale");
    view! {
        <div class="tabs" role="group" aria-label="Channel">{Channel::ALL.iter().map(channel).collect_view()}</div>
        <div class="chips" role="group" aria-label="Locale">
            {[""].into_iter().chain(locales(form)).map(locale).collect_view()}
            <input class="control" name="new_locale" placeholder="pt-BR" aria-label="A new locale" value=form.text("new_locale").to_owned() />
            {mover("add locale".to_owned(), "Add a locale".to_owned(), "button slim", false)}
            {error.map(|error| view! { <p class="error" role="alert">{error}</p> })}
        </div>
    }
    .into_any()
}

pub fn source(form: &Form, view: &View, categories: Choices, layouts: Choices) -> AnyView {
    let line = |part: &'static str| {
        view! { <Field name=view.name(part) label=part_label(part) /> }.into_any()
    };
    let area = |part: &'static str, rows: u8, help: &'static str| {
        view! { <TextArea name=view.name(part) label=part_label(part) rows is_code={ rows > 9 } help /> }.into_any()
    };
    let format = view.format(form);
    let fields = match view.channel {
        Channel::Email => {
            let formats = FORMATS.map(|each| {
                mover(format!("format {each}"), part_label(each), "button slim", each == format)
            });
            let help = if format == "markdown" {
                "[Label](address \"button\") makes a button."
            } else {
                ""
            };
            let has_more = ["layout", "text", "from", "reply_to", "cc", "bcc"]
                .iter()
                .any(|part| form.filled(&view.name(part)).is_some());
            view! {
                {line("subject")}
                {line("preheader")}
                <div class="chips" role="group" aria-label="Written in">{formats}</div>
                {area(format, 18, help)}
                <details class="more" open=has_more><summary>"Layout, sender, copies and the text part"</summary><div class="stack">
                    <Select name=view.name("layout") label="Layout" choices=layouts blank="Usual: default for Markdown, none for HTML" />
                    <div class="pair">{line("from")}{line("reply_to")}</div>
                    <div class="pair">{area("cc", 2, "One on each line.")}{area("bcc", 2, "")}</div>
                    {area("text", 6, "Leave it empty to have it made from the body.")}
                </div></details>
            }
            .into_any()
        }
        Channel::Sms => area("text", 6, ""),
        Channel::Push | Channel::InApp => {
            (line("title"), area("body", 4, ""), line("url")).into_any()
        }
    };
    let is_on_screen = |name: &str| {
        let part = name.strip_prefix(&view.name(""));
        part.is_some_and(|part| part == format || !FORMATS.contains(&part))
    };
    let is_kept = |name: &str| {
        name.starts_with("content.")
            || name.starts_with("locales.")
            || ["channel", "locale", "format", "base_version"].contains(&name)
    };
    let kept = form
        .fields
        .iter()
        .filter(|(name, text)| !text.is_empty() && is_kept(name) && !is_on_screen(name));
    let hidden = kept
        .map(|(name, text)| view! { <input type="hidden" name=name.clone() value=text.clone() /> })
        .collect_view();
    let syntaxes = choices([
        (Syntax::Jinja, "Jinja: {{ name }}"),
        (Syntax::Placeholders, "Placeholders: {name}"),
    ]);
    let is_refused = !form.status().is_success();
    view! {
        {hidden}
        {(!view.locale.is_empty()).then(|| view! { <p class="muted">"What is left empty here comes from the default."</p> })}
        {fields}
        <details class="more" open=is_refused><summary>"Name, category and syntax"</summary><div class="stack">
            <div class="pair"><Field name="name" label="Name" /><Select name="category" label="Category" choices=categories /></div>
            <div class="pair">
                <Select name="priority" label="Priority" choices=choices([(1, "1, urgent"), (2, "2"), (3, "3, can wait")]) blank="Its category's" />
                <Select name="syntax" label="Syntax" choices=syntaxes />
            </div>
            <Field name="default_locale" label="Language of the default" help="For its dates, numbers and plurals. Empty is en." />
        </div></details>
        <details class="more" open=is_refused><summary>"Fallback"</summary><div class="stack">
            <Field name="route.order" label="Channels to try in turn" help="Such as in_app, push, email. Empty sends on all at once." />
            <div class="pair">
                <Select name="route.until" label="Until one is" choices=choices([("handed_off", "Handed off"), ("delivered", "Delivered"), ("read", "Read")]) />
                <Field name="route.wait" label="Wait for each" help="Empty is 10m." />
            </div>
            <Ticks name="route.in_app_when_online" label="Someone who is online" kind="checkbox" ticks=vec![("yes", "Is told in the app alone".to_owned(), "")] />
        </div></details>
    }
    .into_any()
}

/// `variables` is none while the draft has a mistake. The fields then stay as they are.
pub fn samples(form: &Form, variables: Option<Vec<String>>, sample: Value) -> AnyView {
    let typed = || {
        form.fields
            .iter()
            .filter_map(|(name, _)| name.strip_prefix(SAMPLE).map(str::to_owned))
            .collect()
    };
    let variables: Vec<String> = variables.unwrap_or_else(typed);
    let field = |path: &String| {
        let (name, text) = (format!("{SAMPLE}{path}"), sample_text(sample_at(&sample, path)));
        let rows = text.lines().count().clamp(1, 6);
        let escaped = textarea_html(&text);
        view! { <div class="field"><label for=name.clone()><code>{path.clone()}</code></label><textarea class="control" id=name.clone() name=name.clone() rows=rows inner_html=escaped></textarea></div> }
    };
    let (state, fields) =
        (variables.join(" "), variables.iter().take(200).map(field).collect_view());
    let (lead, saved) = (
        if variables.is_empty() {
            "It reads no data."
        } else {
            "The data that it reads. What you type is saved with it, for previews."
        },
        sample.to_string(),
    );
    view! {
        <details class="more" open><summary>"Variables and sample data"</summary>
            <LiveRegion id="variables" state>
                <p class="muted">{lead}</p>
                <input type="hidden" name="sample" value=saved />
                <div class="pair">{fields}</div>
            </LiveRegion>
        </details>
    }
    .into_any()
}

pub fn preview_pane(
    form: &Form,
    view: &View,
    preview_or_mistake: Result<Preview, Invalid>,
) -> AnyView {
    let state = fingerprint(&preview_or_mistake);
    let mistake = |text: String| {
        view! { <div role="alert"><Notice tone=Tone::Bad>{text}</Notice></div> }.into_any()
    };
    let shown = match preview_or_mistake.map(|mut preview| preview.messages.pop()) {
        Err(Invalid { field, detail, .. }) => mistake(format!("{}: {detail}", field.trim_start_matches("content."))),
        Ok(None) => view! { <Empty title="Nothing for this channel yet" advice="Write something, and it shows here." /> }.into_any(),
        Ok(Some(rendition)) => {
            let price = (rendition.cost.0 > 0).then(|| format!("It costs {} through this environment's provider.", words::money(rendition.cost)));
            let notes = rendition.note.into_iter().chain(price).map(|note| view! { <p class="muted">{note}</p> }).collect_view();
            (rendition.error.map(mistake), rendition.content.map(|message| preview(None, "a recipient", message)), notes).into_any()
        }
    };
    let width = |(value, label): (&'static str, &'static str)| {
        let checked = form.filled("width").unwrap_or("desktop") == value;
        view! { <label class="choice"><input type="radio" name="width" value=value checked=checked />{label}</label> }
    };
    let widths = (view.channel == Channel::Email)
        .then(|| [("desktop", "Desktop"), ("phone", "Phone")].map(width));
    view! {
        <section class="preview stack">
            <div class="row apart">
                <h2>"Preview"</h2>
                <div class="row wide-gap">{widths}<noscript><button class="button slim">"Refresh"</button></noscript></div>
            </div>
            <LiveRegion id="preview" state>{shown}</LiveRegion>
        </section>
    }
    .into_any()
}
