//! Every tenant's usage, limits and suspension.

use axum::extract::Path;
use domain::TenantId;
use leptos::prelude::*;
use service::{Error, operator::Tenant};

use super::{BASE, Console};
use crate::{
    ui::*,
    web::{Form, Reply, redirect},
};

const TAB: &str = "/tenants";

fn state(tenant: &Tenant) -> AnyView {
    let (tone, text) =
        if tenant.suspended { (Tone::Bad, "Suspended") } else { (Tone::Good, "Active") };
    view! { <Badge tone text /> }.into_any()
}

pub async fn list(console: Console) -> Reply {
    let query = &console.query;
    let found = console
        .service
        .all_tenants(&console.operator, query.text("search").trim(), query.paging())
        .await?;
    console.show((TAB, "Tenants"), query.clone(), || {
        let row = |tenant: Tenant| [
            two_lines(linked(&format!("{TAB}/{}", tenant.id), &tenant.name), tenant.owner.clone().unwrap_or_default()),
            state(&tenant),
            text(words::count(tenant.queued.max(0))),
            text(words::count(tenant.messages_today)),
            text(words::count(tenant.messages_this_month)),
        ];
        let columns = [("Tenant", "text"), ("State", ""), ("Queued", "number wide"), ("Today", "number"), ("This month", "number wide")];
        let listed = match found.data.is_empty() {
            true => view! { <Empty title="No tenant matches" advice="Search by part of a name, or of a member's address." /> }.into_any(),
            false => table(columns, found.data.into_iter().map(row)),
        };
        view! {
            <Heading title="Tenants" lead="Newest first, with the messages that their providers took." />
            <form method="get">{search_box("search", "Name or address")}</form>
            {listed} {pager(TAB, query, found.next)}
        }
        .into_any()
    })
}

async fn find(console: &Console, id: &str) -> Result<Tenant, Error> {
    console
        .service
        .tenant(&console.operator, id.parse().map_err(|_| Error::NotFound("tenant"))?)
        .await
}

pub async fn show(console: Console, Path(id): Path<String>) -> Reply {
    let tenant = find(&console, &id).await?;
    let form = Form::default()
        .with("rate_limit", tenant.rate_limit)
        .with("backlog_limit", tenant.backlog_limit);
    show_with(&console, tenant, form)
}

fn show_with(console: &Console, tenant: Tenant, form: Form) -> Reply {
    console.show((TAB, &tenant.name), form, || {
        let path = format!("{TAB}/{}", tenant.id);
        let switch = match tenant.suspended {
            true => action(&format!("{path}/resume"), "Resume sending", "button"),
            false => view! {
                <Confirm path=format!("{path}/suspend") label="Suspend" question="Suspend this tenant's sending?">
                    <p>"New sends are refused, and what is queued waits until it expires. Opt-outs and receipts are still taken."</p>
                </Confirm>
            }
            .into_any(),
        };
        let messages = |count| Some(text(words::counted(count, "message", "messages")));
        let usage = facts([
            ("State", Some(state(&tenant))),
            ("Queued", Some(text(words::count(tenant.queued.max(0))))),
            ("Today", messages(tenant.messages_today)),
            ("This month", messages(tenant.messages_this_month)),
            ("Their cost", Some(text(format!("{} this month", words::money(tenant.cost_this_month))))),
            ("Created", Some(when(tenant.created_at))),
            ("Id", Some(copyable(tenant.id, "the tenant's id"))),
        ]);
        let (title, lead) = (tenant.name.clone(), tenant.owner.clone().unwrap_or_default());
        view! {
            <Heading title lead>{switch}</Heading>
            <div class="split">
                <Card title="Usage">{usage}</Card>
                <Card title="Limits, in each environment">
                    <Post submit="Save limits">
                        <Field name="rate_limit" label="Recipients a second" required=true />
                        <Field name="backlog_limit" label="Queued deliveries" required=true />
                    </Post>
                </Card>
            </div>
        }
        .into_any()
    })
}

fn back_to(id: TenantId) -> Reply {
    Ok(redirect(&format!("{BASE}{TAB}/{id}")))
}

pub async fn limit(console: Console, Path(id): Path<String>, form: Form) -> Reply {
    let tenant = find(&console, &id).await?;
    let limited = async {
        let [rate, backlog] = ["rate_limit", "backlog_limit"]
            .map(|name| form.number(name).map(Option::unwrap_or_default));
        console.service.limit_tenant(&console.operator, tenant.id, rate?, backlog?).await
    };
    match limited.await {
        Ok(()) => back_to(tenant.id),
        Err(error) => show_with(&console, tenant, form.refused(error)?),
    }
}

pub async fn suspend(console: Console, Path(id): Path<String>) -> Reply {
    set_suspended(&console, &id, true).await
}

pub async fn resume(console: Console, Path(id): Path<String>) -> Reply {
    set_suspended(&console, &id, false).await
}

async fn set_suspended(console: &Console, id: &str, suspended: bool) -> Reply {
    let id = find(console, id).await?.id;
    console.service.suspend(&console.operator, id, suspended).await?;
    back_to(id)
}
