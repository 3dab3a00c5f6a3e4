//! Reading what callers send, and saying exactly what is wrong with it.

use std::fmt::{self, Display};

use serde::{
    Deserialize, Deserializer, Serialize,
    de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor},
};
use serde_json::{Map, Value, error::Category, value::RawValue};
use utoipa::ToSchema;

pub const MEGABYTE: usize = 1024 * 1024;
pub const DEEPEST_JSON: usize = 32;
pub const MOST_DATA: usize = MEGABYTE;
pub const LONGEST_NAME: usize = 255;

const NO_NUL: &str = "Remove the NUL character (U+0000), which cannot be stored.";
const TOO_MUCH_DATA: &str = "A notification holds up to 1 MB of data and content. Send less.";

/// Input that cannot be used: where it is, and how to fix it.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{field}: {detail}")]
pub struct Invalid {
    pub code: &'static str,
    /// A path such as `to[2].email`, or empty for the input as a whole.
    pub field: String,
    pub detail: String,
}

impl Invalid {
    pub const MALFORMED: &str = "malformed_json";
    pub const TOO_LARGE: &str = "too_large";

    pub fn new(field: impl Into<String>, detail: impl Into<String>) -> Self {
        Self { code: "invalid", field: field.into(), detail: detail.into() }
    }

    pub fn too_much_data(field: &str) -> Self {
        Self::new(field, TOO_MUCH_DATA).coded(Self::TOO_LARGE)
    }

    pub fn coded(self, code: &'static str) -> Self {
        Self { code, ..self }
    }

    /// The same complaint, seen from the object or list that holds the field.
    pub fn under(self, parent: impl Display) -> Self {
        let dot = if self.field.is_empty() || self.field.starts_with('[') { "" } else { "." };
        Self { field: format!("{parent}{dot}{}", self.field), ..self }
    }

    /// From a parser's complaint, which starts in lower case and can quote megabytes of input.
    pub fn from_sentence(field: &str, message: &str) -> Self {
        let mut letters = message.trim_end_matches('.').chars().take(400);
        let first = letters.next().into_iter().flat_map(char::to_uppercase);
        let detail: String = first.chain(letters).chain(['.']).collect();
        Self::new(field.chars().take(400).collect::<String>(), detail)
    }

    /// Words a deserializer's complaint as a sentence, and moves a missing field into the path.
    pub fn from_serde(path: &serde_path_to_error::Path, message: &str) -> Self {
        let path = if path.iter().next().is_none() { String::new() } else { path.to_string() };
        if let Some(missing) = message.strip_prefix("missing field `") {
            let invalid = Self::new(missing.trim_end_matches('`'), "This field is required.");
            return if path.is_empty() { invalid } else { invalid.under(path) };
        }
        if message == TOO_MUCH_DATA {
            return Self::too_much_data(&path);
        }
        let invalid = Self::from_sentence(&path, message);
        if message.starts_with("unknown field") { invalid.coded("unknown_field") } else { invalid }
    }
}

/// Checks a name that a tenant chose: an id, a key or a label.
pub fn check_name(field: &str, name: &str) -> Result<(), Invalid> {
    if name.trim().is_empty() || name.chars().count() > LONGEST_NAME {
        return Err(Invalid::new(field, format!("Use 1 to {LONGEST_NAME} characters.")));
    }
    if name.contains(char::is_control) {
        return Err(Invalid::new(field, "Remove line breaks and other control characters."));
    }
    Ok(())
}

/// In place of serde's `skip_serializing`, which would also leave the field out of the API's description.
pub(crate) fn always<T>(_: &T) -> bool {
    true
}

/// Refuses text that Postgres cannot store.
pub fn check_text(field: &str, text: &str) -> Result<(), Invalid> {
    if text.contains('\0') { Err(Invalid::new(field, NO_NUL)) } else { Ok(()) }
}

/// Reads JSON, refusing deep nesting and NULs wherever they are.
pub fn parse<'a, T: Deserialize<'a>>(json: &'a [u8]) -> Result<T, Invalid> {
    parse_unchecked::<Storable>(json)?;
    parse_unchecked(json)
}

/// Reads JSON whose parts will each go through [`parse`].
pub fn parse_unchecked<'a, T: Deserialize<'a>>(json: &'a [u8]) -> Result<T, Invalid> {
    let error = match serde_json::from_slice(json) {
        Ok(value) => return Ok(value),
        Err(error) => error,
    };
    if error.classify() != Category::Data {
        let detail = format!("The body is not valid JSON: {error}.");
        return Err(Invalid::new("", detail).coded(Invalid::MALFORMED));
    }
    // Tracking the path allocates for every key, so only a refusal pays for it.
    let mut track = serde_path_to_error::Track::new();
    let mut again = serde_json::Deserializer::from_slice(json);
    let _ = T::deserialize(serde_path_to_error::Deserializer::new(&mut again, &mut track));
    let position = format!(" at line {} column {}", error.line(), error.column());
    Err(Invalid::from_serde(&track.path(), error.to_string().trim_end_matches(&position)))
}

/// For a field where leaving it out keeps the stored value and `null` clears it.
pub fn present<'de, T: Deserialize<'de>, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

/// A JSON object, kept as compact text with sorted keys so that equal objects are equal strings.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, ToSchema)]
#[schema(value_type = Object)]
pub struct Data(String);

impl Data {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn to_map(&self) -> Map<String, Value> {
        serde_json::from_str(&self.0).expect("written from a map")
    }
}

impl From<Map<String, Value>> for Data {
    fn from(map: Map<String, Value>) -> Self {
        Self(Value::Object(map).to_string())
    }
}

impl From<Data> for String {
    fn from(data: Data) -> Self {
        data.0
    }
}

impl<'de> Deserialize<'de> for Data {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // Measured before it becomes a tree, which takes many times the room.
        let raw = <&RawValue>::deserialize(deserializer)?.get();
        if raw.len() > MOST_DATA {
            return Err(de::Error::custom(TOO_MUCH_DATA));
        }
        serde_json::from_str::<Map<_, _>>(raw)
            .map(Self::from)
            .map_err(|_| de::Error::custom("expected an object, such as {\"order\": \"1042\"}"))
    }
}

/// Walks any JSON without keeping it.
#[derive(Clone, Copy)]
struct Storable {
    depth: usize,
}

impl Storable {
    fn deeper<E: de::Error>(self) -> Result<Self, E> {
        if self.depth == DEEPEST_JSON {
            return Err(E::custom(format_args!("Nest JSON at most {DEEPEST_JSON} levels deep.")));
        }
        Ok(Self { depth: self.depth + 1 })
    }
}

impl<'de> Deserialize<'de> for Storable {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let top = Self { depth: 0 };
        DeserializeSeed::deserialize(top, deserializer).map(|()| top)
    }
}

impl<'de> DeserializeSeed<'de> for Storable {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

macro_rules! accept {
    ($($visit:ident($($kind:ty)?)),*) => {$(
        fn $visit<E>(self $(, _: $kind)?) -> Result<(), E> {
            Ok(())
        }
    )*};
}

impl<'de> Visitor<'de> for Storable {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    accept!(visit_unit(), visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64));

    fn visit_str<E: de::Error>(self, text: &str) -> Result<(), E> {
        if text.contains('\0') { Err(E::custom(NO_NUL)) } else { Ok(()) }
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let inner = self.deeper()?;
        while items.next_element_seed(inner)?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        let inner = self.deeper()?;
        while entries.next_entry_seed(inner, inner)?.is_some() {}
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn nested(levels: usize) -> String {
        "[".repeat(levels) + &"]".repeat(levels)
    }

    #[test]
    fn nesting_stops_at_the_limit() {
        assert!(parse::<Value>(nested(DEEPEST_JSON).as_bytes()).is_ok());
        for levels in [DEEPEST_JSON + 1, 100_000] {
            let invalid = parse::<Value>(nested(levels).as_bytes()).unwrap_err();
            assert_eq!(invalid.detail, "Nest JSON at most 32 levels deep.");
        }
    }

    #[test]
    fn a_nul_is_found_and_its_spelling_is_not() {
        let invalid = parse::<Value>(br#"{"a": [1, {"b": "x\u0000"}]}"#).unwrap_err();
        assert_eq!(invalid.field, "a[1].b");
        assert!(parse::<Value>(br#"{"a": "x\\u0000"}"#).is_ok());
    }

    #[test]
    fn data_ignores_spacing_and_key_order() {
        let one = parse::<Data>(br#"{"b": 1, "a": {"d": 2, "c": 3}}"#).unwrap();
        assert_eq!(one, parse::<Data>(br#"{"a":{"c":3,"d":2},"b":1}"#).unwrap());
    }
}
