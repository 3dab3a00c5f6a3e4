//! Adding a recipient, and changing their details.

use domain::{
    Channel, Invalid, Permission,
    recipient::{Person, Profile},
};
use leptos::prelude::*;
use serde_json::{Map, Value};
use service::Error;

use super::person::person_path;
use crate::{
    ui::*,
    web::{Form, Page, Reply},
};

/// Starts the name of the field for a stored attribute.
const ATTRIBUTE: &str = "attribute.";
const MOST_ATTRIBUTES_SHOWN: usize = 200;

pub async fn new(page: Page) -> Reply {
    show(&page, None, Form::default())
}

pub async fn edit(page: Page) -> Reply {
    let id: String = page.id()?;
    page.caller.allowed_to(Permission::Recipients)?;
    let profile = page.service.recipient(&page.caller, &id).await?.profile;
    let mut form = Form::default()
        .with_any("name", profile.name)
        .with_any("email", profile.email)
        .with_any("phone", profile.phone)
        .with_any("locale", profile.locale)
        .with_any("time_zone", profile.time_zone);
    profile.preferred_channels.iter().for_each(|channel| form.tick("preferred_channels", channel));
    // A one-line field would lose the line breaks of a longer text.
    let editable =
        profile.attributes.iter().filter(|(_, value)| !words::plain(value).contains(['\r', '\n']));
    for (key, value) in editable.take(MOST_ATTRIBUTES_SHOWN) {
        form.tick(&format!("{ATTRIBUTE}{key}"), words::plain(value));
    }
    show(&page, Some(&id), form)
}

fn show(page: &Page, id: Option<&str>, form: Form) -> Reply {
    page.caller.allowed_to(Permission::Recipients)?;
    let title = id.map_or("Add a recipient".to_owned(), |id| format!("Edit {id}"));
    let (is_new, zones) = (id.is_none(), zones(form.text("time_zone")));
    let keys: Vec<_> = form
        .fields
        .iter()
        .filter_map(|(name, _)| name.strip_prefix(ATTRIBUTE).map(str::to_owned))
        .collect();
    let ticks: Vec<_> =
        Channel::ALL.iter().map(|&c| (c.as_str(), words::channel(c).to_owned(), "")).collect();
    page.show(Section::Recipients, &title, form, || {
        let attribute = |key: String| view! { <Field name=format!("{ATTRIBUTE}{key}") label=key /> };
        view! {
            <Heading title=title.clone() lead="A message goes to the address that they have when it is sent." />
            <div class="narrow">
                <Post submit=if is_new { "Add recipient" } else { "Save changes" }>
                    {is_new.then(|| view! { <Field name="id" label="Id" required=true help="What your own system calls them." /> })}
                    <Field name="name" label="Name" />
                    <div class="pair"><Field name="email" label="Email" /><Field name="phone" label="Phone" /></div>
                    <div class="pair">
                        <Field name="locale" label="Locale" help="Such as en or pt-BR." />
                        <Select name="time_zone" label="Time zone" choices=zones blank="The organisation's" />
                    </div>
                    <Ticks name="preferred_channels" label="Preferred channels (none means all)" kind="checkbox" ticks />
                    <div class="stack tight"><h2>"Attributes"</h2><p class="muted">"Templates can use them. Empty one to remove it."</p></div>
                    <div class="pair">{keys.into_iter().map(attribute).collect_view()}</div>
                    <div class="pair"><Field name="new_key" label="New attribute" /><Field name="new_value" label="Its value" /></div>
                </Post>
            </div>
        }
        .into_any()
    })
}

fn read(form: &Form, stored: &Profile) -> Result<Person, Invalid> {
    let text = |name| Some(form.filled(name).map(str::to_owned));
    let mut attributes = Map::new();
    for (name, typed) in &form.fields {
        let Some((key, was)) =
            name.strip_prefix(ATTRIBUTE).and_then(|key| stored.attributes.get_key_value(key))
        else {
            continue;
        };
        if words::plain(was) != *typed {
            // A number stays a number, and text stays text.
            let same_kind = serde_json::from_str(typed).ok().filter(|_| !was.is_string());
            attributes.insert(
                key.clone(),
                if typed.is_empty() {
                    Value::Null
                } else {
                    same_kind.unwrap_or(Value::from(&**typed))
                },
            );
        }
    }
    match (form.filled("new_key"), form.filled("new_value")) {
        (Some(key), Some(value)) => drop(attributes.insert(key.to_owned(), value.into())),
        (None, None) => {}
        _ => return Err(Invalid::new("new_key", "Give the attribute both a name and a value.")),
    }
    Ok(Person {
        name: text("name"),
        email: Some(form.read("email")?),
        phone: text("phone"),
        locale: text("locale"),
        time_zone: text("time_zone"),
        preferred_channels: Some(Some(
            form.all("preferred_channels").filter_map(|channel| channel.parse().ok()).collect(),
        )),
        attributes: Some(Some(attributes.into())),
        ..Person::default()
    })
}

pub async fn add(page: Page, form: Form) -> Reply {
    let (service, caller, id) = (&page.service, &page.caller, form.text("id").trim());
    let added = async {
        caller.allowed_to(Permission::Recipients)?;
        match service.recipient(caller, id).await {
            Ok(found) if !found.guest => {
                Err(Invalid::new("id", "A recipient has this id already.").into())
            }
            Ok(_) | Err(Error::NotFound(_)) => {
                service.put_recipient(caller, id, read(&form, &Profile::default())?).await
            }
            Err(error) => Err(error),
        }
    };
    match added.await {
        Ok(person) => page.done(&person_path(&person.id), "The recipient is added.").await,
        Err(error) => show(&page, None, form.refused(error)?),
    }
}

pub async fn save(page: Page, form: Form) -> Reply {
    let (service, caller, id) = (&page.service, &page.caller, page.id::<String>()?);
    let stored = Some(service.recipient(caller, &id).await?).filter(|person| !person.guest);
    let stored = stored.ok_or(Error::NotFound("recipient"))?.profile;
    match async { service.put_recipient(caller, &id, read(&form, &stored)?).await }.await {
        Ok(_) => page.done(&person_path(&id), "The changes are saved.").await,
        Err(error) => show(&page, Some(&id), form.refused(error)?),
    }
}
