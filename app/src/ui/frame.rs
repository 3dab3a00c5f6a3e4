//! What surrounds a page: the navigation when signed in, and a plain card when not.

use std::sync::OnceLock;

use domain::{Mode, Role};
use leptos::prelude::*;
use service::people::{Membership, SignedIn};

use super::{Icon, Mark, Notice, Tone, icon, link, place};
use crate::web::{Form, base_path};

/// A fact about the whole process, which even an error page must show.
pub static IS_DEMO: OnceLock<bool> = OnceLock::new();
const DEMO_NOTE: (&str, &str) = ("Demo. ", "The providers and the traffic are simulated.");

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Section {
    Home,
    Overview,
    Log,
    Attention,
    Send,
    Campaigns,
    Sandbox,
    Recipients,
    Templates,
    Inbox,
    Categories,
    Providers,
    Keys,
    Webhooks,
    Settings,
    Team,
    Audit,
    Account,
}

impl Section {
    fn entry(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Self::Home => ("Home", "", icon::HOME),
            Self::Overview => ("Overview", "/overview", icon::BARS),
            Self::Log => ("Log", "/log", icon::LIST),
            Self::Attention => ("Needs attention", "/attention", icon::FLAG),
            Self::Send => ("Send", "/send", icon::SEND),
            Self::Campaigns => ("Campaigns", "/campaigns", icon::HORN),
            Self::Sandbox => ("Sandbox", "/sandbox", icon::TRAY),
            Self::Recipients => ("Recipients", "/recipients", icon::CARD),
            Self::Templates => ("Templates", "/templates", icon::PAGE),
            Self::Inbox => ("In-app inbox", "/inbox", icon::BELL),
            Self::Categories => ("Categories", "/categories", icon::TAG),
            Self::Settings => ("Settings", "/settings", icon::SLIDERS),
            Self::Providers => ("Providers", "/providers", icon::PLUG),
            Self::Keys => ("API keys", "/keys", icon::KEY),
            Self::Webhooks => ("Webhooks", "/webhooks", icon::BOLT),
            Self::Team => ("Team", "/team", icon::PEOPLE),
            Self::Audit => ("Audit log", "/audit", icon::CLOCK),
            Self::Account => ("Your account", "/account", icon::PERSON),
        }
    }
}

pub fn current(is_current: bool) -> Option<&'static str> {
    is_current.then_some("page")
}

/// An error that no field of the page has shown.
pub fn leftover_error() -> AnyView {
    let error = expect_context::<Form>().take_error();
    error
        .map(|error| view! { <div role="alert"><Notice tone=Tone::Bad>{error}</Notice></div> })
        .into_any()
}

/// For the pages that have no note about their environment.
pub fn demo_note() -> AnyView {
    let note =
        || view! { <p class="mode-note test"><strong>{DEMO_NOTE.0}</strong>{DEMO_NOTE.1}</p> };
    (IS_DEMO.get() == Some(&true)).then(note).into_any()
}

pub fn frame(
    person: &SignedIn,
    team: &Membership,
    section: Section,
    toast: Option<String>,
    content: AnyView,
) -> AnyView {
    let (mode, is_demo) = (place().mode, IS_DEMO.get() == Some(&true));
    let (name, note) = match mode {
        Mode::Test if is_demo => ("Demo, in test. ", DEMO_NOTE.1),
        Mode::Test => ("Test environment. ", "Messages go to the sandbox, and never to a person."),
        Mode::Live if is_demo => DEMO_NOTE,
        Mode::Live => ("Live environment. ", "Messages go to real people."),
    };
    view! {
        <a class="skip" href="#content">"Skip to the content"</a>
        <div class="frame">
            <header class="side">{switcher(person, team)} {modes(section)} {navigation(team.role, section)}</header>
            <main>
                <p class=format!("mode-note {mode}")><strong>{name}</strong>{note}</p>
                <div class="content" id="content">{leftover_error()} {content}</div>
                {toast.map(|toast| view! { <p class="toast" role="status">{toast}</p> })}
            </main>
        </div>
    }
    .into_any()
}

fn switcher(person: &SignedIn, team: &Membership) -> AnyView {
    let others = person.memberships.iter().map(|other| {
        view! {
            <a href=base_path(other.tenant, place().mode) aria-current=current(other.tenant == team.tenant)>
                <span>{other.name.clone()}</span>
                {other.role.as_str()}
            </a>
        }
    });
    view! {
        <button class="switcher" popovertarget="organisations">
            <Mark />
            <span>{team.name.clone()}</span>
            <Icon path=icon::CHOOSE />
        </button>
        <div class="menu" id="organisations" popover="auto">
            {others.collect_view()}
            <a href="/organisations">"New organisation"</a>
            <hr />
            <p class="muted small">{person.email.clone()}</p>
            <form method="post" action="/sign-out"><button>"Sign out"</button></form>
        </div>
    }
    .into_any()
}

fn modes(section: Section) -> AnyView {
    let here = place();
    let choice = |(mode, label): (Mode, &'static str)| {
        let href = base_path(here.tenant, mode) + section.entry().1;
        view! { <a class=mode.as_str() href=href aria-current=current(mode == here.mode)>{label}</a> }
    };
    let choices = [(Mode::Test, "Test"), (Mode::Live, "Live")].map(choice);
    view! { <div class="modes" role="group" aria-label="Environment">{choices}</div> }.into_any()
}

fn navigation(role: Role, open: Section) -> AnyView {
    let entries = |sections: &[Section]| {
        let shown = sections
            .iter()
            .filter(|&&section| section != Section::Audit || role.manages(Role::Viewer));
        let entry = |&section: &Section| {
            let (label, path, icon) = section.entry();
            view! { <a href=link(path) aria-current=current(section == open)><Icon path=icon />{label}</a> }
        };
        shown.map(entry).collect_view()
    };
    view! {
        <button class="button slim opener" popovertarget="navigation">"Menu"</button>
        <nav id="navigation" popover="auto" aria-label="Main">
            {entries(&[Section::Home, Section::Overview, Section::Log, Section::Attention, Section::Send, Section::Campaigns, Section::Sandbox])}
            <hr />
            {entries(&[Section::Recipients, Section::Templates, Section::Categories, Section::Inbox])}
            <hr />
            {entries(&[Section::Providers, Section::Keys, Section::Webhooks, Section::Settings, Section::Team, Section::Audit])}
            <hr />
            {entries(&[Section::Account])}
        </nav>
    }
    .into_any()
}

#[component]
pub fn Door(#[prop(into)] title: String, children: Children) -> impl IntoView {
    let content = children();
    view! {
        {demo_note()}
        <main class="door">
            <div class="brand"><Mark />"Tidings"</div>
            <div class="card stack"><h1>{title}</h1> {leftover_error()} {content}</div>
        </main>
    }
    .into_any()
}
