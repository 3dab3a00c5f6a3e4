//! Addresses that nothing is sent to.

use domain::{Permission, suppression::Cause};
use leptos::prelude::*;
use service::{
    Error,
    suppressions::{NewSuppression, Suppression},
};

use super::recipients::heading;
use crate::{
    ui::*,
    web::{Form, Page, Reply},
};

pub async fn list(page: Page) -> Reply {
    show(&page, page.query.clone()).await
}

async fn show(page: &Page, form: Form) -> Reply {
    let (query, may_change) = (&page.query, page.caller.may(Permission::Recipients));
    let found =
        match page.service.suppressions(&page.caller, query.filled("search"), query.paging()).await
        {
            Err(Error::Invalid(_)) => service::Page::whole(Vec::new()),
            found => found?,
        };
    page.show(Section::Recipients, "Suppressed addresses", form, || {
        let list = match (found.data.is_empty(), query.filled("search")) {
            (true, None) => view! { <Empty title="No address is suppressed" advice="Bounces, complaints and unsubscribes appear here by themselves." /> }.into_any(),
            (true, Some(_)) => view! { <Empty title="That address is not suppressed" advice="A search takes a whole email address or phone number." /> }.into_any(),
            (false, _) => suppression_table(found.data, may_change),
        };
        let adder = may_change.then(|| view! {
            <div class="narrow"><Card title="Suppress an address">
                <Post submit="Suppress">
                    <Field name="address" label="Email address or phone number" required=true help="Nothing goes to it, not even a login code, until you lift this." />
                    <Field name="detail" label="Note (optional)" />
                </Post>
            </Card></div>
        });
        view! {
            {heading(page, "/suppressions")}
            <form method="get">{search_box("search", "A whole address")}</form>
            {list}
            {pager("/suppressions", query, found.next)}
            {adder}
        }
        .into_any()
    })
}

pub fn suppression_table(suppressions: Vec<Suppression>, may_lift: bool) -> AnyView {
    let row = |Suppression { id, channel, address, reason, category, detail, created_at }| {
        let (why, stops) = match (reason, category) {
            (Cause::Stop, _) => ("Replied STOP", "Everything".to_owned()),
            (Cause::Bounce, _) => ("Bounced", "Everything".to_owned()),
            (Cause::Manual, _) => ("Added by hand", "Everything".to_owned()),
            (Cause::Complaint, _) => ("Reported spam", "All that is optional".to_owned()),
            (Cause::OptOut, category) => {
                ("Unsubscribed", category.unwrap_or("All that is optional".to_owned()))
            }
        };
        let button = match reason.is_the_persons_own() {
            true => view! { <span class="muted small">"Their own choice"</span> }.into_any(),
            false => may_lift.then(|| view! {
                <Confirm path=format!("/suppressions/{id}/lift") label="Lift" question="Lift this suppression?" harmless=true slim=true>
                    <p>"Messages go to this address again, as far as the person's own preferences allow."</p>
                </Confirm>
            }).into_any(),
        };
        [
            two_lines(
                text(address.unwrap_or("Kept from an erasure".to_owned())),
                words::channel(channel),
            ),
            two_lines(text(why), detail.unwrap_or_default()),
            text(stops),
            when(created_at),
            actions(button),
        ]
    };
    table(
        [
            ("Address", "text"),
            ("Why", "text"),
            ("Stops", "wide"),
            ("Since", "wide number"),
            ("", ""),
        ],
        suppressions.into_iter().map(row),
    )
}

pub async fn add(page: Page, form: Form) -> Reply {
    let new = NewSuppression {
        address: form.text("address").to_owned(),
        reason: None,
        detail: form.filled("detail").map(str::to_owned),
    };
    match page.service.suppress(&page.caller, new).await {
        Ok(_) => page.done("/suppressions", "The address is suppressed.").await,
        Err(error) => show(&page, form.refused(error)?).await,
    }
}

pub async fn lift(page: Page) -> Reply {
    page.service.lift_suppression(&page.caller, page.id()?).await?;
    page.done("/suppressions", "The suppression is lifted.").await
}
