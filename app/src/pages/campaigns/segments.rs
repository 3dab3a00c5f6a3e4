//! Segments: the list, and the editor with its live count.

use domain::{Invalid, Permission, segment::Rule};
use leptos::prelude::*;
use service::{
    Error, Paging,
    segments::{Members, NewSegment, Segment},
};

use super::{heading, rule_form};
use crate::{
    pages::person::person_path,
    ui::*,
    web::{Form, Page, Reply},
};

pub async fn list(page: Page) -> Reply {
    let found = page.service.segments(&page.caller, page.query.paging()).await?;
    page.show(Section::Campaigns, "Segments", Form::default(), || {
        let may_change = page.caller.may(Permission::Recipients);
        let row = |Segment { key, name, updated_at, .. }| {
            let (path, draft) = (format!("/segments/{key}"), format!("/new-campaign?audience=segment:{key}"));
            let buttons = may_change.then(|| view! {
                {go(&draft, "New campaign", "button slim")}
                <Confirm path=format!("{path}/delete") label="Delete" question="Delete this segment?" slim=true>
                    <p>"Campaigns that have been started go on. Drafts that name it will need another audience."</p>
                </Confirm>
            });
            [two_lines(linked(&path, name), key), when(updated_at), actions(buttons)]
        };
        let list = match found.data.is_empty() {
            true => view! { <Empty title="No segment yet" advice="A segment picks people by their attributes, locale, topics and how they can be reached." /> }.into_any(),
            false => table([("Segment", "text"), ("Changed", "wide number"), ("", "")], found.data.into_iter().map(row)),
        };
        let button = may_change.then(|| go("/new-segment", "New segment", "button primary"));
        (heading("/segments", button), list, pager("/segments", &page.query, found.next)).into_any()
    })
}

fn members_card(Members { count, sample }: Members) -> AnyView {
    let people = sample.into_iter().map(|person| {
        let about = [person.profile.name, person.profile.email.or(person.profile.phone)].into_iter().flatten();
        view! { <li>{two_lines(linked(&person_path(&person.id), &person.id), about.collect::<Vec<_>>().join(", "))}</li> }
    });
    let (people, figure) = (people.collect_view(), words::counted(count, "person", "people"));
    view! { <p class="figure">{figure}</p><ul class="stack tight">{people}</ul> }.into_any()
}

async fn show(page: &Page, key: Option<&str>, rule: Rule, form: Form) -> Reply {
    let (service, caller) = (&page.service, &page.caller);
    let members = match service.members(caller, &rule).await {
        Err(Error::Invalid(invalid)) => Err(rule_form::explain(invalid)),
        members => Ok(members?),
    };
    let topics = choices(
        service
            .topics(caller, Paging::first(1000))
            .await?
            .data
            .into_iter()
            .map(|t| (t.key, t.name)),
    );
    let title = key.map_or("New segment".to_owned(), |key| format!("The segment {key}"));
    page.show(Section::Campaigns, &title, form, || {
        let (state, is_new, may_change) = (format!("{rule:?}"), key.is_none(), caller.may(Permission::Recipients));
        let members = members.map_or_else(|why| view! { <p class="muted">{why}</p> }.into_any(), members_card);
        view! {
            <Heading title=title.clone() lead="A campaign takes those who are in it when the campaign is due." />
            <div class="split">
                <form id="editor" method="post">
                    <fieldset class="stack" role="none" disabled=!may_change>
                        // Enter presses a form's first button.
                        <button hidden>"Count"</button>
                        <div class="pair">
                            <Field name="name" label="Name" required=true />
                            {is_new.then(|| view! { <Field name="key" label="Key" required=true help="What your code calls it." /> })}
                        </div>
                        {rule_form::draw(&rule, &topics)}
                        {may_change.then(|| view! { <div><button class="button primary" name="do" value="save">"Save segment"</button></div> })}
                    </fieldset>
                </form>
                <div aria-live="polite"><Card title="Who is in it now"><LiveRegion id="members" state>{members}</LiveRegion></Card></div>
            </div>
            <islands::LivePreview />
        }
        .into_any()
    })
}

pub async fn new(page: Page) -> Reply {
    page.caller.allowed_to(Permission::Recipients)?;
    show(&page, None, Rule::everyone(), Form::default()).await
}

pub async fn edit(page: Page) -> Reply {
    let Segment { key, name, rule, .. } =
        page.service.segment(&page.caller, &page.id::<String>()?).await?;
    show(&page, Some(&key), rule, Form::default().with("name", name)).await
}

async fn submit(page: &Page, stored: Option<&str>, form: Form) -> Reply {
    let (service, caller, rule) = (&page.service, &page.caller, rule_form::read(&form));
    caller.allowed_to(Permission::Recipients)?;
    if form.text("do") != "save" {
        return show(page, stored, rule, form).await;
    }
    let (key, name) =
        (stored.unwrap_or(form.text("key").trim()), Some(form.text("name").trim().to_owned()));
    let saved = match stored.is_none() && service.segment(caller, key).await.is_ok() {
        true => Err(Invalid::new("key", "A segment has this key already.").into()),
        false => service.put_segment(caller, key, NewSegment { name, rule: rule.clone() }).await,
    };
    let error = match saved {
        Ok(_) => return page.done("/segments", "The segment is saved.").await,
        Err(Error::Invalid(invalid)) if invalid.field.starts_with("rule") => {
            Invalid::new("", rule_form::explain(invalid)).into()
        }
        Err(error) => error,
    };
    show(page, stored, rule, form.refused(error)?).await
}

pub async fn add(page: Page, form: Form) -> Reply {
    submit(&page, None, form).await
}

pub async fn save(page: Page, form: Form) -> Reply {
    let key = page.service.segment(&page.caller, &page.id::<String>()?).await?.key;
    submit(&page, Some(&key), form).await
}

pub async fn delete(page: Page) -> Reply {
    page.service.remove_segment(&page.caller, &page.id::<String>()?).await?;
    page.done("/segments", "The segment is deleted.").await
}
