//! Topics: what people subscribe to.

use domain::Permission;
use leptos::prelude::*;
use service::topics::{Topic, TopicChange};

use super::heading;
use crate::{
    ui::*,
    web::{Form, Page, Reply},
};

pub async fn list(page: Page) -> Reply {
    show(&page, page.query.clone()).await
}

async fn show(page: &Page, form: Form) -> Reply {
    let found = page.service.topics(&page.caller, page.query.paging()).await?;
    page.show(Section::Campaigns, "Topics", form, || {
        let may_change = page.caller.may(Permission::Recipients);
        let row = |Topic { key, name, public }| {
            let edit = Form::default().with("key", &key).with("name", &name).with_any("public", public.then_some("yes"));
            let draft = Form::default().with("audience", format!("topic:{key}")).link("/new-campaign");
            let buttons = may_change.then(|| (go(&draft, "New campaign", "button slim"), go(&(edit.link("/topics") + "#name"), "Edit", "button slim")));
            [two_lines(text(name), key), text(if public { "Everyone" } else { "Its subscribers" }), actions(buttons)]
        };
        let list = match found.data.is_empty() {
            true => view! { <Empty title="No topic yet" advice="People subscribe in their preference center, through the API, or by an import's topics column." /> }.into_any(),
            false => table([("Topic", "text"), ("Shown to", "wide"), ("", "")], found.data.into_iter().map(row)),
        };
        let (public, action) = (vec![("yes", "Offer it to everyone".to_owned(), "Otherwise only its subscribers see it, and can leave.")], link("/topics"));
        let editor = may_change.then(|| view! {
            <div class="narrow"><Card title="Add or change a topic">
                <Post action submit="Save topic">
                    <div class="pair">
                        <Field name="name" label="Name" required=true help="People see it." />
                        <Field name="key" label="Key" required=true help="One word, such as releases." />
                    </div>
                    <Ticks name="public" label="In the preference center" kind="checkbox" ticks=public />
                </Post>
            </Card></div>
        });
        (heading("/topics", None), list, pager("/topics", &page.query, found.next), editor).into_any()
    })
}

pub async fn save(page: Page, form: Form) -> Reply {
    let change = TopicChange {
        name: Some(form.text("name").trim().to_owned()),
        public: Some(form.has("public", "yes")),
    };
    match page.service.put_topic(&page.caller, form.text("key").trim(), change).await {
        Ok(_) => page.done("/topics", "The topic is saved.").await,
        Err(error) => show(&page, form.refused(error)?).await,
    }
}
