//! How an account is doing, what it has cost, and how to set it up.

use domain::quota::Quota;
use leptos::prelude::*;
use service::{
    accounts::Kind,
    budget::Budget,
    health::{Health, Spend, State},
};

use crate::ui::*;

pub fn state_badge(state: State) -> AnyView {
    let (tone, text) = match state {
        State::Working => (Tone::Good, "Ready"),
        State::Throttled => (Tone::Warn, "Throttled"),
        State::Broken => (Tone::Bad, "Broken"),
        State::Exhausted => (Tone::Warn, "Quota used"),
        State::Disabled => (Tone::Plain, "Disabled"),
    };
    view! { <Badge tone text /> }.into_any()
}

/// A notice for each thing that is wrong with the account. `lead` comes first in each.
pub fn troubles(health: &Health, lead: impl Fn() -> AnyView) -> AnyView {
    let broken = health.broken_since.filter(|_| health.state == State::Broken).map(|since| {
        let (lead, words) = (lead(), health.problem.clone());
        view! {
            <Notice tone=Tone::Bad>
                <p>{lead} <strong>"It broke " {when(since)} "."</strong>
                    " Its messages wait, or go by another account. It is tried again by itself, and at once if you change it."</p>
                <p><code>{words}</code></p>
            </Notice>
        }
    });
    let refused = health.refused_callbacks.iter().map(|refused| {
        let (lead, cause) = (lead(), refused.cause.clone());
        let count = format!("Callbacks refused in the last day: {}.", words::count(refused.count));
        view! { <Notice tone=Tone::Warn><p>{lead} <strong>{count}</strong> " " {cause}</p></Notice> }
    });
    (broken, refused.collect_view()).into_any()
}

pub fn usage(health: &Health, quota: Quota) -> AnyView {
    let spend = |Spend { messages, cost }: &Spend| {
        let messages = words::counted(*messages, "message", "messages");
        Some(text(format!("{} for {messages}", words::money(*cost))))
    };
    let of = |used: i64, limit: i32, unit| {
        meter(
            format!("{} of {} {unit}", words::count(used), words::count(limit)),
            used,
            limit.into(),
        )
    };
    let calls = i64::from(health.calls_last_second);
    let rate = quota.per_second.map_or_else(
        || text(format!("{} a second, with no limit", words::count(calls))),
        |limit| of(calls, limit, "a second"),
    );
    let list = facts([
        ("State", Some(state_badge(health.state))),
        ("Next call", health.paused_until.map(when)),
        (
            "Held to",
            health.held_to.map(|rate| text(format!("{} a second, and rising", words::count(rate)))),
        ),
        ("Rate", Some(rate)),
        (
            "Daily quota",
            health
                .attempts_today
                .zip(quota.per_day)
                .map(|(used, limit)| of(used.into(), limit, "today")),
        ),
        ("Today", spend(&health.today)),
        ("This month", spend(&health.this_month)),
    ]);
    view! { <Card title="Health and spend">{list}<p class="muted small">"Days and months are UTC."</p></Card> }.into_any()
}

pub fn set_up(kind: &'static Kind, callback_url: Option<String>) -> AnyView {
    let steps = kind.steps.iter().map(|step| view! { <li>{*step}</li> }).collect_view();
    let address = match callback_url {
        Some(url) => view! { <div class="stack tight"><strong>"Callback address"</strong>{copyable(url, "the callback address")}</div> }.into_any(),
        None if kind.traits.has_callbacks => view! { <p class="muted">"Its callback address is shown once it is connected."</p> }.into_any(),
        None => view! { <p class="muted">"This provider sends no receipts, so its deliveries end as handed off."</p> }.into_any(),
    };
    view! { <Card title="Set-up"><ol class="numbered">{steps}</ol>{address}</Card> }.into_any()
}

pub fn budget_notice(budget: Budget) -> AnyView {
    let (amount, then) = (budget.standing(words::money), budget.consequence());
    let tone = match then {
        Some(_) if budget.is_spent() => Tone::Bad,
        Some(_) => Tone::Warn,
        None => Tone::Plain,
    };
    let change = linked("/settings", "Change the budget");
    view! { <Notice tone><p><strong>{amount}</strong> " " {then} " " {change}</p></Notice> }
        .into_any()
}
