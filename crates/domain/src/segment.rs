//! Rules that pick people out.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use crate::{Channel, Invalid, consent::check_topic, input::check_name, recipient::language_tag};

pub const MOST_RULES: usize = 50;
pub const DEEPEST_RULE: usize = 4;
const ATTRIBUTE: &str = "attributes.";

words! {
    Operator as "text" { Is, IsNot, Contains, GreaterThan, LessThan, IsSet, IsNotSet }
}

/// Either a group, with `all` or `any`, or a condition, with `field` and `op`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(no_recursion)]
    pub all: Option<Vec<Rule>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(no_recursion)]
    pub any: Option<Vec<Rule>>,
    /// `locale`, `topic`, `reachable`, or `attributes.` and an attribute's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub op: Option<Operator>,
    /// Text, a number, true or false.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<Value>,
}

/// A rule that has been checked.
#[derive(Debug, Clone, PartialEq)]
pub enum Test {
    All(Vec<Test>),
    Any(Vec<Test>),
    /// Also true of those who lack what it asks about.
    Not(Box<Test>),
    Attribute(String, Comparison),
    /// This tag, or one that narrows it.
    Locale(String),
    Topic(String),
    Reachable(Channel),
}

/// With an attribute as text, because that is all that an import gives.
#[derive(Debug, Clone, PartialEq)]
pub enum Comparison {
    IsSet,
    Is(String),
    Contains(String),
    Number { is_greater: bool, than: f64 },
    Text { is_greater: bool, than: String },
}

impl Rule {
    pub fn everyone() -> Self {
        Self { all: Some(Vec::new()), ..Self::default() }
    }

    pub fn condition(field: &str, op: Operator, value: &str) -> Self {
        let (field, op, value) = (Some(field.to_owned()), Some(op), Some(value.into()));
        Self { field, op, value, ..Self::default() }
    }

    pub fn attribute(&self) -> Option<&str> {
        self.field.as_deref()?.strip_prefix(ATTRIBUTE)
    }

    pub fn value_text(&self) -> Option<String> {
        match self.value.as_ref()? {
            Value::String(text) => Some(text.clone()),
            plain @ (Value::Number(_) | Value::Bool(_)) => Some(plain.to_string()),
            _ => None,
        }
    }

    pub fn check(&self) -> Result<Test, Invalid> {
        self.check_at(1, &mut 0)
    }

    fn check_at(&self, depth: usize, count: &mut usize) -> Result<Test, Invalid> {
        *count += 1;
        if *count > MOST_RULES {
            return Err(Invalid::new("", "A segment has up to 50 conditions and groups."));
        }
        let (name, rules, group): (_, _, fn(_) -> Test) = match self {
            Self { all: None, any: None, field: Some(_), .. } => return self.check_condition(),
            Self { all: Some(rules), any: None, field: None, op: None, value: None } => {
                ("all", rules, Test::All)
            }
            Self { all: None, any: Some(rules), field: None, op: None, value: None } => {
                ("any", rules, Test::Any)
            }
            _ => return Err(Invalid::new("", "Give all, or any, or a field with its op.")),
        };
        if depth > DEEPEST_RULE {
            return Err(Invalid::new("", "Nest groups at most 4 deep."));
        }
        // An empty one would quietly stand for everyone, or for nobody.
        if rules.is_empty() && (depth > 1 || name == "any") {
            return Err(Invalid::new(name, "Add a condition to this group, or remove it."));
        }
        let tests = rules.iter().enumerate().map(|(index, rule)| {
            rule.check_at(depth + 1, count)
                .map_err(|invalid| invalid.under(format!("{name}[{index}]")))
        });
        Ok(group(tests.collect::<Result<_, _>>()?))
    }

    fn check_condition(&self) -> Result<Test, Invalid> {
        use Operator::*;
        let op = self.op.ok_or(Invalid::new("op", "This field is required."))?;
        let value = || {
            let text = self
                .value_text()
                .ok_or(Invalid::new("value", "Give text, a number, true or false."))?;
            check_name("value", &text).map(|()| text)
        };
        let test = match (self.attribute(), self.field.as_deref().unwrap_or_default()) {
            (Some(name), _) => {
                check_name("field", name)?;
                let is_greater = op == GreaterThan;
                let comparison = match op {
                    IsSet | IsNotSet => Comparison::IsSet,
                    Is | IsNot => Comparison::Is(value()?),
                    Contains => Comparison::Contains(value()?),
                    GreaterThan | LessThan => match value()?.parse() {
                        Ok(than) if f64::is_finite(than) => Comparison::Number { is_greater, than },
                        _ => Comparison::Text { is_greater, than: value()? },
                    },
                };
                Test::Attribute(name.to_owned(), comparison)
            }
            (None, "locale" | "topic" | "reachable") if !matches!(op, Is | IsNot) => {
                return Err(Invalid::new("op", "Use is or is_not with this field."));
            }
            (None, "locale") => Test::Locale(language_tag("value", &value()?)?),
            (None, "topic") => check_topic("value", &value()?).and(value().map(Test::Topic))?,
            (None, "reachable") => {
                let refuse = |_| Invalid::new("value", "Use email, sms, push or in_app.");
                Test::Reachable(value()?.parse().map_err(refuse)?)
            }
            _ => {
                let detail = "Use locale, topic, reachable, or an attribute as in attributes.plan.";
                return Err(Invalid::new("field", detail));
            }
        };
        Ok(if matches!(op, IsNot | IsNotSet) { Test::Not(Box::new(test)) } else { test })
    }
}

impl Test {
    /// The topics that everyone who passes it subscribes to.
    pub fn topics(&self) -> Vec<String> {
        match self {
            Self::Topic(key) => vec![key.clone()],
            Self::All(tests) => tests.iter().flat_map(Self::topics).collect(),
            Self::Any(tests) => {
                let shared = |one: Vec<_>, other: Vec<_>| {
                    one.into_iter().filter(|key| other.contains(key)).collect()
                };
                tests.iter().map(Self::topics).reduce(shared).unwrap_or_default()
            }
            _ => Vec::new(),
        }
    }
}
