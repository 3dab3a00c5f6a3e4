//! What each column is taken for.

use domain::Invalid;
use heck::ToSnakeCase;
use serde::{Deserialize, Serialize};

use crate::{DateOrder, Survey};

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Field {
    Id,
    Email,
    Phone,
    Name,
    Locale,
    TimeZone,
    PreferredChannels,
    Topics,
    OptOut,
    OptIn,
    ConsentAt,
    ConsentSource,
    /// Under the column's own name.
    Attribute,
    /// A JSON object of them.
    Attributes,
    Ignored,
}

impl Field {
    pub const ALL: &[Self] = <Self as strum::VariantArray>::VARIANTS;
    /// The first of these that a file has gives the ids.
    pub(crate) const IDENTIFYING: [Self; 3] = [Self::Id, Self::Email, Self::Phone];

    pub(crate) fn named(name: &str) -> Option<Self> {
        Some(match &*letters(name) {
            "id" | "userid" | "recipientid" | "externalid" | "subscriberid" => Self::Id,
            "email" | "emailaddress" => Self::Email,
            "phone" | "phonenumber" | "mobile" | "mobilenumber" | "mobilephone" => Self::Phone,
            "name" | "fullname" => Self::Name,
            "locale" => Self::Locale,
            "timezone" => Self::TimeZone,
            "preferredchannels" => Self::PreferredChannels,
            "topics" => Self::Topics,
            "optout" | "optouts" | "optedout" | "unsubscribed" => Self::OptOut,
            "optin" | "optins" => Self::OptIn,
            "consentat" | "consentdate" => Self::ConsentAt,
            "consentsource" => Self::ConsentSource,
            "attributes" => Self::Attributes,
            _ => return None,
        })
    }
}

pub fn letters(text: &str) -> String {
    text.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

impl Survey {
    /// What the names say. A column with a field's own name wins over one with a like name.
    pub fn suggest(&self) -> Vec<Field> {
        let is_own_name =
            |name: &String, field: Field| letters(name) == letters(&field.to_string());
        let field = |name: &String| match Field::named(name) {
            Some(field) if is_own_name(name, field) => field,
            Some(field) if !self.names.iter().any(|other| is_own_name(other, field)) => field,
            _ if letters(name).is_empty() => Field::Ignored,
            _ => Field::Attribute,
        };
        self.names.iter().map(field).collect()
    }

    /// For an import that nobody looks over, so it guesses nothing.
    pub fn plan_by_names(
        &self,
        id_column: Option<&str>,
        order: Option<DateOrder>,
    ) -> Result<Plan, Invalid> {
        let mut fields = self.suggest();
        if let Some(wanted) = id_column {
            let index = self.names.iter().position(|name| letters(name) == letters(wanted));
            let index = index.ok_or(Invalid::new("id_column", "The file has no such column."))?;
            fields
                .iter_mut()
                .filter(|field| **field == Field::Id)
                .for_each(|id| *id = Field::Attribute);
            let mut plan = self.plan_with_id(fields, Some(index), order)?;
            if plan.fields[index] == Field::Attribute {
                plan.fields[index] = Field::Id;
            }
            return Ok(plan);
        }
        let like_an_id = self.names.iter().find(|name| name.to_snake_case().ends_with("_id"));
        if let Some(name) = like_an_id.filter(|_| !fields.contains(&Field::Id)) {
            let detail = format!(
                "No column is called id, and “{name}” might be meant. Say which column has the \
                 recipients' ids, with ?id_column=NAME."
            );
            return Err(Invalid::new("id_column", detail).coded("ambiguous_file"));
        }
        self.plan(fields, order)
    }

    pub fn plan(&self, fields: Vec<Field>, order: Option<DateOrder>) -> Result<Plan, Invalid> {
        let column_of = |wanted: &Field| fields.iter().position(|field| field == wanted);
        let id = Field::IDENTIFYING.iter().find_map(column_of);
        self.plan_with_id(fields, id, order)
    }

    fn plan_with_id(
        &self,
        fields: Vec<Field>,
        id: Option<usize>,
        order: Option<DateOrder>,
    ) -> Result<Plan, Invalid> {
        let ambiguous = |field, detail: String| Invalid::new(field, detail).coded("ambiguous_file");
        let keys: Vec<_> = self.names.iter().map(|name| name.to_snake_case()).collect();
        let id = id.filter(|_| fields.len() == keys.len()).ok_or_else(|| {
            let names = self.names.iter().take(8).map(|name| format!("“{name}”"));
            let names = names.collect::<Vec<_>>().join(", ");
            Invalid::new(
                "file",
                format!("No column is id, email or phone. The header has {names}."),
            )
        })?;
        for (index, &field) in fields.iter().enumerate().filter(|(_, f)| **f != Field::Ignored) {
            let is_same = |&other: &usize| {
                fields[other] == field && (field != Field::Attribute || keys[other] == keys[index])
            };
            if let Some(other) = (0..index).find(is_same) {
                let (one, other) = (&self.names[other], &self.names[index]);
                return Err(ambiguous(
                    "file",
                    format!("The columns “{one}” and “{other}” are the same {field}. Keep one."),
                ));
            }
        }
        let dates = fields.iter().position(|field| *field == Field::ConsentAt);
        let found = dates.map_or(Ok(DateOrder::DayFirst), |column| self.dates[column].order());
        let date_order = order.map_or(found, Ok).map_err(|(line, value)| {
            let detail = format!(
                "The date “{value}” on line {line} reads two ways. Say whether the day or the month \
                 comes first (date_order: day_first or month_first)."
            );
            ambiguous("date_order", detail)
        })?;
        Ok(Plan { fields, keys, id, date_order })
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Plan {
    pub(crate) fields: Vec<Field>,
    /// Each column's name as an attribute's key.
    pub(crate) keys: Vec<String>,
    /// The column that gives the ids.
    pub(crate) id: usize,
    pub(crate) date_order: DateOrder,
}
