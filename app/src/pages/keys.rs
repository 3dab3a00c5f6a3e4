//! API keys: creating, rolling and revoking them.

use domain::{Invalid, Mode, Permission, Span, Time};
use islands::{CopyButton, curl_line};
use leptos::prelude::*;
use serde_json::json;
use service::keys::{ApiKey, MintedKey, NewKey, Roll};

use crate::{
    ui::*,
    web::{Form, Page, Reply},
};

fn meaning(scope: Permission) -> &'static str {
    match scope {
        Permission::Send => "Send, cancel and retry notifications.",
        Permission::Log => "Read deliveries, refusals and the sandbox.",
        Permission::Recipients => {
            "Read, change, import, export and erase recipients, their consent, suppressions, topics and segments."
        }
        Permission::Campaigns => {
            "Draft, start, pause and cancel campaigns, which can reach everyone."
        }
        Permission::Templates => "Add and publish template versions.",
        Permission::Categories => "Read categories and, with a live key, change them.",
        Permission::Providers => "Connect and change providers.",
        Permission::Keys => "Create, roll and revoke keys.",
        Permission::Settings => "Read and change settings.",
        Permission::Webhooks => {
            "Set up webhooks, which tell of statuses, consent and suppressions."
        }
        Permission::Team => {
            "With a live key, manage every member but the owners, and read the audit log."
        }
    }
}

pub async fn list(page: Page) -> Reply {
    let keys = page.service.keys(&page.caller, page.query.paging()).await?;
    let may_change = page.caller.may(Permission::Keys);
    page.show(Section::Keys, "API keys", Form::default(), || {
        let columns = [("Key", "text"), ("Scopes", "wide"), ("Last used", "wide"), ("State", ""), ("", "")];
        let list = match keys.data.is_empty() {
            true => view! { <Empty title="There is no key here yet" advice="Your backend needs one to send. Test and live each have their own." /> }.into_any(),
            false => table(columns, keys.data.into_iter().map(|key| row(key, &page))),
        };
        view! {
            <Heading title="API keys" lead="A key decides the environment, and what a request may do.">
                {may_change.then(|| go("/keys/new", "Create a key", "button primary"))}
            </Heading>
            {list}
            {pager("/keys", &page.query, keys.next)}
        }
        .into_any()
    })
}

fn row(key: ApiKey, page: &Page) -> [AnyView; 5] {
    let (tone, state) = match (key.revoked_at, key.works()) {
        (Some(_), _) => (Tone::Plain, "Revoked"),
        (None, false) => (Tone::Plain, "Expired"),
        (None, true) => (Tone::Good, "Active"),
    };
    let badge = view! { <Badge tone text=state /> }.into_any();
    let scopes: Vec<_> = key.scopes.iter().map(|scope| scope.as_str()).collect();
    let may_revoke = key.works() && page.caller.may(Permission::Keys);
    let may_roll = may_revoke && key.scopes.iter().all(|&scope| page.caller.may(scope));
    [
        two_lines(text(&key.name), format!("…{}", key.hint)),
        text(if scopes.len() == Permission::ALL.len() {
            "All".to_owned()
        } else {
            scopes.join(", ")
        }),
        key.last_used_at.map_or(text("Never"), when),
        match key.expires_at.filter(|_| key.works()) {
            Some(expiry) => two_lines(badge, format!("Ends {}", words::relative(expiry))),
            None => badge,
        },
        actions((may_roll.then(|| roll_dialog(&key)), may_revoke.then(|| revoke_dialog(&key)))),
    ]
}

pub fn overlap_field() -> AnyView {
    let overlaps =
        choices([("1d", "A day"), ("1h", "An hour"), ("7d", "A week"), ("0s", "No longer")]);
    view! {
        <label class="field">"The old one works for"
            <select class="control" name="overlap">{options(overlaps, "1d")}</select>
        </label>
    }
    .into_any()
}

pub fn read_roll(form: &Form) -> Result<Roll, Invalid> {
    Ok(Roll {
        overlap: form.chosen("overlap")?.ok_or(Invalid::new("overlap", "Choose an overlap."))?,
    })
}

fn roll_dialog(key: &ApiKey) -> AnyView {
    let (path, question) = (format!("/keys/{}/roll", key.id), format!("Roll “{}”?", key.name));
    view! {
        <Confirm path label="Roll" question harmless=true slim=true>
            <p>"You get a new key with the same scopes."</p>
            {overlap_field()}
        </Confirm>
    }
    .into_any()
}

fn revoke_dialog(key: &ApiKey) -> AnyView {
    let (path, question) = (format!("/keys/{}/revoke", key.id), format!("Revoke “{}”?", key.name));
    view! {
        <Confirm path label="Revoke" question slim=true>
            <p>"Every request with this key is refused within a second. This cannot be undone."</p>
        </Confirm>
    }
    .into_any()
}

pub async fn new(page: Page) -> Reply {
    new_form(&page, Form::default().with("scopes", Permission::Send))
}

fn new_form(page: &Page, form: Form) -> Reply {
    page.caller.allowed_to(Permission::Keys)?;
    let own = Permission::ALL.iter().filter(|&&scope| page.caller.may(scope));
    let ticks: Vec<_> =
        own.map(|&scope| (scope.as_str(), scope.to_string(), meaning(scope))).collect();
    let lifetimes = choices([
        ("7d", "In a week"),
        ("30d", "In 30 days"),
        ("90d", "In 90 days"),
        ("365d", "In a year"),
    ]);
    page.show(Section::Keys, "Create a key", form, || {
        view! {
            <Heading title=format!("Create a {} key", page.place.mode) lead="Give it only the scopes that it needs." />
            <div class="narrow">
                <Post submit="Create key">
                    <Field name="name" label="Name" required=true help="Where it is used, such as Checkout service." />
                    <Ticks name="scopes" label="Scopes" kind="checkbox" ticks />
                    <Select name="expires_in" label="Expires" choices=lifetimes blank="Never" />
                </Post>
            </div>
        }
        .into_any()
    })
}

pub async fn create(page: Page, form: Form) -> Reply {
    let created = async {
        let new = NewKey {
            name: form.text("name").trim().to_owned(),
            scopes: form.all("scopes").filter_map(|scope| scope.parse().ok()).collect(),
            expires_at: form.chosen("expires_in")?.map(|Span(lifetime)| Time::now() + lifetime),
        };
        page.service.create_key(&page.caller, new).await
    };
    match created.await {
        Ok(minted) => reveal(&page, minted),
        Err(error) => new_form(&page, form.refused(error)?),
    }
}

/// In the reply itself and not after a redirect, so that the secret is stored nowhere.
fn reveal(page: &Page, MintedKey { secret, key }: MintedKey) -> Reply {
    let hello = json!({
        "to": {"email": page.person.email},
        "content": {"email": {"subject": "Hello from Tidings", "text": "It works."}},
    });
    let line = curl_line(page.service.public_url(), &secret, &hello);
    let (path, label) = match page.place.mode {
        Mode::Test => ("/sandbox", "Open the sandbox"),
        Mode::Live => ("/log", "Open the log"),
    };
    page.show(Section::Keys, "Your new key", Form::default(), || {
        let trial = key.scopes.contains(&Permission::Send).then(|| view! {
            <div class="row apart"><h2>"Try it"</h2><CopyButton text=line.clone() what="the command".to_owned() /></div>
            <pre>{line.clone()}</pre>
        });
        view! {
            <Heading title="Your new key" lead=key.name />
            <div class="stack narrow">
                <Notice tone=Tone::Warn>"Copy it now. It is not stored, and cannot be shown again."</Notice>
                <div class="secret">{copyable(secret, "the key")}</div>
                {trial}
                <div class="row">
                    {go(path, label, "button")}
                    {go("/keys", "Back to the keys", "button")}
                </div>
            </div>
        }
        .into_any()
    })
}

pub async fn roll(page: Page, form: Form) -> Reply {
    reveal(&page, page.service.roll_key(&page.caller, page.id()?, read_roll(&form)?).await?)
}

pub async fn revoke(page: Page) -> Reply {
    page.service.revoke_key(&page.caller, page.id()?).await?;
    page.done("/keys", "The key is revoked.").await
}
