//! A segment's rule as a form. A rule's fields are named by its path, such as `rule.0.2.value`, and a
//! button named `do` adds to a group or removes a rule.

use domain::{
    Channel, Invalid,
    segment::{DEEPEST_RULE, MOST_RULES, Operator, Rule},
};
use leptos::prelude::*;

use crate::{ui::*, web::Form};

const ROOT: &str = "rule";
const KINDS: [(&str, &str); 4] = [
    ("attribute", "Attribute"),
    ("locale", "Locale"),
    ("topic", "Topic"),
    ("reachable", "Reachable"),
];

fn members(rule: &Rule) -> Option<&Vec<Rule>> {
    rule.all.as_ref().or(rule.any.as_ref())
}

fn new_rule(kind: &str) -> Rule {
    match kind {
        "group" => Rule { any: Some(Vec::new()), ..Rule::default() },
        "attribute" => Rule::condition("attributes.", Operator::Is, ""),
        "reachable" => Rule::condition(kind, Operator::Is, Channel::Email.as_str()),
        _ => Rule::condition(kind, Operator::Is, ""),
    }
}

/// With the change that its button asks for.
pub fn read(form: &Form) -> Rule {
    read_at(form, ROOT, 1).unwrap_or_else(Rule::everyone)
}

fn read_at(form: &Form, path: &str, depth: usize) -> Option<Rule> {
    let part = |name| form.text(&format!("{path}.{name}")).trim();
    let (field, op) = match part("kind") {
        "" => return None,
        "group" if depth <= DEEPEST_RULE => {
            let each = (0..MOST_RULES).map(|index| format!("{path}.{index}"));
            let each = each.map_while(|path| Some((read_at(form, &path, depth + 1)?, path)));
            let mut rules: Vec<_> = each
                .filter(|(_, path)| form.text("do") != format!("remove {path}"))
                .map(|(rule, _)| rule)
                .collect();
            rules.extend(form.text("do").strip_suffix(&format!(" to {path}")).map(new_rule));
            let (all, any) =
                if part("match") == "any" { (None, Some(rules)) } else { (Some(rules), None) };
            return Some(Rule { all, any, ..Rule::default() });
        }
        "attribute" => (format!("attributes.{}", part("name")), part("op")),
        kind => (kind.to_owned(), part("op")),
    };
    Some(Rule::condition(&field, op.parse().unwrap_or(Operator::Is), part("value")))
}

/// The complaint in the form's own terms.
pub fn explain(Invalid { field, detail, .. }: Invalid) -> String {
    let steps = field.split(['[', ']']).flat_map(str::parse::<usize>);
    let place: Vec<_> = steps.map(|index| (index + 1).to_string()).collect();
    let what = match field.rsplit('.').next() {
        Some("value") => "'s value",
        Some("field") => "'s attribute",
        _ => "",
    };
    if place.is_empty() { detail } else { format!("Line {}{what}: {detail}", place.join(".")) }
}

pub fn draw(rule: &Rule, topics: &Choices) -> AnyView {
    // The form always has a group to add to.
    let wrapped = Rule { all: Some(vec![rule.clone()]), ..Rule::default() };
    draw_at(if members(rule).is_some() { rule } else { &wrapped }, ROOT, 1, topics)
}

fn draw_at(rule: &Rule, path: &str, depth: usize, topics: &Choices) -> AnyView {
    let name = |part: &str| format!("{path}.{part}");
    let pick = |part, label: &'static str, choices, chosen: &str| {
        view! { <select class="control" name=name(part) aria-label=label>{options(choices, chosen)}</select> }.into_any()
    };
    let typed = |part, label: &'static str, value: &str| {
        view! { <input class="control" name=name(part) value=value.to_owned() aria-label=label placeholder=label /> }.into_any()
    };
    let button = |action: String, label: String| view! { <button class="button slim" name="do" value=action formnovalidate>{label}</button> };
    let remove = (depth > 1).then(|| button(format!("remove {path}"), "Remove".to_owned()));
    let kind =
        |kind: &str| view! { <input type="hidden" name=name("kind") value=kind.to_owned() /> };

    if let Some(rules) = members(rule) {
        let ways = choices([("all", "all of these"), ("any", "any of these")]);
        let way = pick(
            "match",
            "How many must hold",
            ways,
            if rule.any.is_some() { "any" } else { "all" },
        );
        let rules = rules
            .iter()
            .enumerate()
            .map(|(index, rule)| draw_at(rule, &name(&index.to_string()), depth + 1, topics));
        let kinds = KINDS.into_iter().chain((depth < DEEPEST_RULE).then_some(("group", "Group")));
        let adders =
            kinds.map(|(kind, label)| button(format!("{kind} to {path}"), format!("+ {label}")));
        return view! {
            <div class="rules">
                <div class="rule">{kind("group")}<span>"People who match"</span>{way}{remove}</div>
                {rules.collect_view()}
                <div class="row">{adders.collect_view()}</div>
            </div>
        }
        .into_any();
    }

    let (value, op) =
        (rule.value_text().unwrap_or_default(), rule.op.unwrap_or(Operator::Is).as_str());
    let either = |yes, no| {
        pick("op", "Comparison", choices([(Operator::Is, yes), (Operator::IsNot, no)]), op)
    };
    let (field, controls) = match (rule.attribute(), rule.field.as_deref().unwrap_or_default()) {
        (Some(attribute), _) => {
            let ops = choices(Operator::ALL.iter().map(|op| (op, op.as_str().replace('_', " "))));
            (
                "attribute",
                vec![
                    typed("name", "Attribute", attribute),
                    pick("op", "Comparison", ops, op),
                    typed("value", "Value", &value),
                ],
            )
        }
        (None, "topic") => {
            let mut topics = topics.clone();
            if !topics.iter().any(|(key, _)| *key == value) {
                topics.insert(
                    0,
                    (
                        value.clone(),
                        if value.is_empty() { "Choose".to_owned() } else { value.clone() },
                    ),
                );
            }
            (
                "topic",
                vec![
                    either("Subscribes to", "Does not subscribe to"),
                    pick("value", "Topic", topics, &value),
                ],
            )
        }
        (None, "reachable") => {
            let channels = channel_choices();
            (
                "reachable",
                vec![
                    either("Can be reached by", "Cannot be reached by"),
                    pick("value", "Channel", channels, &value),
                ],
            )
        }
        _ => (
            "locale",
            vec![
                either("Locale is", "Locale is not"),
                typed("value", "Such as pt or pt-BR", &value),
            ],
        ),
    };
    view! { <div class="rule">{kind(field)}{controls}{remove}</div> }.into_any()
}
