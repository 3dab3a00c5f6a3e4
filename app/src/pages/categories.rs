//! Categories: what people can say yes or no to.

use domain::{Category, Class, Invalid, Permission, tenant::OnUnknown};
use leptos::prelude::*;
use service::{Error, categories::CategoryChange};

use crate::{
    ui::*,
    web::{Form, Page, Reply},
};

/// Each one's field, name and meaning, in the order of [`flags`].
const FLAGS: [(&str, &str, &str); 5] = [
    ("required", "Required", "Nobody can opt out. For login codes and security notices."),
    ("opt_in", "Opt-in", "It goes only to those who have said yes."),
    ("sensitive", "Sensitive", "Its content is never shown outside the sandbox."),
    ("respect_quiet_hours", "Respects quiet hours", "It waits for them even at priority 1."),
    (
        "resend",
        "Resends if unknown",
        "When nothing shows whether a provider has it, it goes once more, and may arrive twice.",
    ),
];

fn flags(
    category: &Category,
) -> impl Iterator<Item = (&'static str, &'static str, &'static str)> + use<> {
    let set = [
        category.required,
        category.opt_in,
        category.sensitive,
        category.respect_quiet_hours,
        category.on_unknown == OnUnknown::Resend,
    ];
    FLAGS.into_iter().zip(set).filter_map(|(flag, is_set)| is_set.then_some(flag))
}

pub async fn list(page: Page) -> Reply {
    let categories = page.service.categories(&page.caller)?.data;
    page.show(Section::Categories, "Categories", Form::default(), || {
        let row = |category: Category| {
            let badges = flags(&category).map(|(_, text, _)| view! { <Badge tone=Tone::Plain text /> }).collect_view();
            [
                two_lines(linked(&format!("/categories/{}", category.key), &category.name), &category.key),
                two_lines(text(words::capital(category.class.as_str())), format!("Priority {}", category.class.priority())),
                view! { <div class="row">{badges}</div> }.into_any(),
                text(category.expires_in.map_or("24h".to_owned(), |span| span.to_string())),
            ]
        };
        let button = page.caller.may(Permission::Categories).then(|| go("/new-category", "Add a category", "button primary"));
        view! {
            <Heading title="Categories" lead="What people can say yes or no to. Test and live share them.">{button}</Heading>
            {table([("Category", "text"), ("Class", "wide"), ("Rules", ""), ("Expires in", "wide number")], categories.into_iter().map(row))}
        }
        .into_any()
    })
}

pub async fn new(page: Page) -> Reply {
    page.caller.allowed_to(Permission::Categories)?;
    show(&page, None, Form::default().with("class", Class::Informational))
}

fn find(page: &Page, key: &str) -> Result<Category, Error> {
    page.service
        .categories(&page.caller)?
        .data
        .into_iter()
        .find(|c| c.key == key)
        .ok_or(Error::NotFound("category"))
}

pub async fn edit(page: Page) -> Reply {
    let category = find(&page, &page.id::<String>()?)?;
    let mut form = Form::default()
        .with("name", &category.name)
        .with("class", category.class)
        .with_any("expires_in", category.expires_in);
    flags(&category).for_each(|(field, ..)| form.tick("rules", field));
    show(&page, Some(&category.key), form)
}

fn show(page: &Page, key: Option<&str>, form: Form) -> Reply {
    let (title, is_new) = (
        key.map_or("Add a category".to_owned(), |key| format!("The category {key}")),
        key.is_none(),
    );
    let classes = [
        (Class::Transactional, "Priority 1. Something that they did, or must know."),
        (Class::Informational, "Priority 2. News that can wait a little."),
        (Class::Promotional, "Priority 3. Marketing, which the promotional cap counts."),
    ];
    let classes = classes
        .map(|(class, meaning)| (class.as_str(), words::capital(class.as_str()), meaning))
        .to_vec();
    let rules = FLAGS.map(|(field, name, meaning)| (field, name.to_owned(), meaning)).to_vec();
    page.show(Section::Categories, &title, form, || {
        view! {
            <Heading title=title.clone() lead="A change holds in test and in live, and for messages that are waiting." />
            <div class="narrow">
                <Post submit=if is_new { "Add category" } else { "Save changes" } read_only=!page.caller.may(Permission::Categories)>
                    <Field name="name" label="Name" required=true help="People see it in the preference center." />
                    {is_new.then(|| view! { <Field name="key" label="Key" required=true help="What your code calls it, such as newsletter. It cannot be changed." /> })}
                    <Ticks name="class" label="Class" kind="radio" ticks=classes />
                    <Ticks name="rules" label="Rules" kind="checkbox" ticks=rules />
                    <Field name="expires_in" label="Expires in (optional)" help="Such as 30m or 7d. Without it, a message has 24 hours from when it may first go." />
                </Post>
            </div>
        }
        .into_any()
    })
}

async fn put(page: &Page, key: &str, form: &Form) -> Result<Category, Error> {
    page.caller.allowed_to(Permission::Categories)?;
    let [required, opt_in, sensitive, respect_quiet_hours, resend] =
        FLAGS.map(|(field, ..)| Some(form.has("rules", field)));
    let (name, class, expires_in) = (
        Some(form.text("name").trim().to_owned()),
        form.chosen("class")?,
        Some(form.read("expires_in")?),
    );
    let change = CategoryChange {
        name,
        class,
        required,
        opt_in,
        sensitive,
        expires_in,
        respect_quiet_hours,
        on_unknown: resend.map(|resend| if resend { OnUnknown::Resend } else { OnUnknown::Hold }),
    };
    page.service.put_category(&page.caller, key, change).await.map_err(|error| match error {
        Error::Invalid(invalid) if invalid.field == "required" => invalid.under("rules").into(),
        other => other,
    })
}

pub async fn add(page: Page, form: Form) -> Reply {
    let key = form.text("key").trim();
    let added = match find(&page, key) {
        Ok(_) => Err(Invalid::new("key", "A category has this key already.").into()),
        Err(_) => put(&page, key, &form).await,
    };
    match added {
        Ok(_) => page.done("/categories", "The category is added.").await,
        Err(error) => show(&page, None, form.refused(error)?),
    }
}

pub async fn save(page: Page, form: Form) -> Reply {
    let key = find(&page, &page.id::<String>()?)?.key;
    match put(&page, &key, &form).await {
        Ok(_) => page.done("/categories", "The category is saved.").await,
        Err(error) => show(&page, Some(&key), form.refused(error)?),
    }
}
