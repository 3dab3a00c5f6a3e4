//! Makes a template pay for the full size of the lists and maps that it builds.
//!
//! The engine charges a list by its length. But `[a, a]` shares `a`, so sixty such steps cost
//! almost nothing and print more than any machine can hold. Each expression that can build a
//! container is therefore passed through a filter that walks the result and charges for all of it.
//! The engine also charges too little for comparing deep data, so the filter watches the clock.

use std::{
    cell::Cell,
    ops::Range,
    time::{Duration, Instant},
};

use minijinja::{
    Environment, Error, ErrorKind, State, Value, machinery::parse, syntax::SyntaxConfig,
    value::ValueKind,
};
use serde_json::Value as Node;

const FILTER: &str = "metered";
const AT_THE_END: &str = "|metered";
const OPEN: &str = "((";
const CLOSE: &str = ")|metered)";
const BYTES_A_UNIT: u64 = 64;

thread_local! {
    static DEADLINE: Cell<Instant> = Cell::new(Instant::now());
}

/// Call before each render, on its thread.
pub fn allow(time: Duration) {
    DEADLINE.set(Instant::now() + time);
}

pub fn install(environment: &mut Environment<'static>) {
    environment.add_filter(FILTER, |state: &State, value: Value| {
        if Instant::now() > DEADLINE.get() {
            return Err(ErrorKind::OutOfFuel.into());
        }
        if is_container(&value) {
            charge(state, &value)?;
        }
        Ok::<_, Error>(value)
    });
    // A namespace can grow after it has been paid for, and a call is not metered.
    environment.remove_global("namespace");
    environment.remove_global("dict");
}

fn is_container(value: &Value) -> bool {
    matches!(value.kind(), ValueKind::Seq | ValueKind::Map | ValueKind::Iterable)
}

fn charge(state: &State, value: &Value) -> Result<(), Error> {
    state.consume_fuel(1 + value.as_str().map_or(0, str::len) as u64 / BYTES_A_UNIT)?;
    for item in is_container(value).then(|| value.try_iter().ok()).into_iter().flatten().flatten() {
        charge(state, &item)?;
        if value.kind() == ValueKind::Map {
            charge(state, &value.get_item(&item)?)?;
        }
    }
    Ok(())
}

/// A template's source as it was written, and what metering adds to it.
pub struct Metered {
    pub written: String,
    /// By offset in `written`.
    additions: Vec<(usize, &'static str)>,
    /// Those that it uses, each with its offset.
    pub filters: Vec<(String, usize)>,
    /// Whether it reads data by other ways than a path: through a loop, a name of its own or `[…]`.
    pub reaches_inside: bool,
}

pub enum Refusal {
    Syntax(Error),
    Unmeterable { at: Range<usize>, advice: &'static str },
}

impl Metered {
    pub fn new(source: &str) -> Result<Self, Refusal> {
        let tree = parse(source, "", SyntaxConfig::default()).map_err(Refusal::Syntax)?;
        // As JSON, one small function can visit every kind of node.
        let tree = serde_json::to_value(tree).map_err(|_| {
            Refusal::Syntax(Error::new(ErrorKind::SyntaxError, "a number is too large"))
        })?;
        let mut metered = Self {
            written: source.to_owned(),
            additions: Vec::new(),
            filters: Vec::new(),
            reaches_inside: false,
        };
        metered.visit(&tree)?;
        metered.additions.sort_by_key(|(offset, _)| *offset);
        Ok(metered)
    }

    pub fn source(&self) -> String {
        let (mut source, mut copied) = (String::new(), 0);
        for &(offset, text) in &self.additions {
            source.extend([&self.written[copied..offset], text]);
            copied = offset;
        }
        source + &self.written[copied..]
    }

    /// From a range in [`Self::source`] to the same one in `written`.
    pub fn written_range(&self, range: Range<usize>) -> Range<usize> {
        let written = |position: usize| {
            self.additions.iter().fold(position, |position, &(offset, text)| {
                position - position.saturating_sub(offset).min(text.len())
            })
        };
        written(range.start)..written(range.end)
    }

    /// Inner expressions first, so that additions at one offset come out properly nested.
    fn visit(&mut self, node: &Node) -> Result<(), Refusal> {
        match node {
            Node::Array(items) => return items.iter().try_for_each(|item| self.visit(item)),
            Node::Object(fields) => {
                let values = fields.iter().filter(|(name, _)| *name != "target");
                values.map(|(_, value)| value).try_for_each(|value| self.visit(value))?;
            }
            _ => return Ok(()),
        }
        let (inner, span) = (&node["inner"][0], &node["inner"][1]);
        let offset = |name: &str| span[name].as_u64().unwrap_or_default() as usize;
        let at = offset("start_offset")..offset("end_offset");
        let is_constant = |item: &Node| item["expr"] == "Const";
        let calls = |name: &str| inner["expr"]["inner"][0]["id"] == name;
        let kind = if node["expr"] == "BinOp" { &inner["op"] } else { &node["expr"] };
        let is_simple = |stmt: &str| match stmt {
            "FilterBlock" => inner["filter"]["inner"][0]["name"] == "safe_url",
            _ => matches!(stmt, "Template" | "EmitExpr" | "EmitRaw" | "IfCond"),
        };
        let is_attribute_of_a_result =
            kind == "GetAttr" && !matches!(inner["expr"]["expr"].as_str(), Some("Var" | "GetAttr"));
        self.reaches_inside |= kind == "GetItem"
            || is_attribute_of_a_result
            || node["stmt"].as_str().is_some_and(|stmt| !is_simple(stmt));
        if kind == "Filter" {
            self.filters.extend(inner["name"].as_str().map(|name| (name.to_owned(), at.start)));
        }
        let advice = match kind.as_str() {
            Some(
                "Filter" | "Test" | "Compare" | "Eq" | "Ne" | "Lt" | "Lte" | "Gt" | "Gte" | "In",
            ) => {
                self.additions.push((at.end, AT_THE_END));
                return Ok(());
            }
            Some("List" | "Map" | "Add" | "Mul") => {
                self.additions.extend([(at.start, OPEN), (at.end, CLOSE)]);
                return Ok(());
            }
            Some("Tuple") if !inner["items"].as_array().into_iter().flatten().all(is_constant) => {
                "write this as a list, such as [a, b]"
            }
            Some("Call") if calls("namespace") => {
                "namespace() is not available; use a filter such as sum"
            }
            Some("Call") if calls("dict") => {
                "dict() is not available; write a map, such as {'a': 1}"
            }
            _ => return Ok(()),
        };
        Err(Refusal::Unmeterable { at, advice })
    }
}
