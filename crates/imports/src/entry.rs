//! From one row's cells to what it says about a person.

use domain::{
    Category, Channel, Invalid, Time,
    address::Region,
    consent::{Change, check_topic},
    input::{self, check_name, check_text},
    recipient::Person,
    time::DAY,
};
use jiff::tz::TimeZone;
use serde_json::{Map, Value};

use crate::{Field, Plan, columns::letters, dates};

/// The tenant's settings that a row is read by.
pub struct Context<'a> {
    pub region: Option<Region>,
    pub zone: &'a TimeZone,
    pub categories: &'a [Category],
}

/// An empty cell says nothing, and so changes nothing.
#[derive(Debug, Default)]
pub struct Entry {
    pub id: String,
    pub person: Person,
    pub topics: Vec<String>,
    /// Its opt-outs and opt-ins, and the source of their consent.
    pub consent: Change,
    pub consent_at: Option<Time>,
}

impl Plan {
    pub fn id_of<'a>(&self, cells: &'a [String]) -> &'a str {
        cells.get(self.id).map_or("", String::as_str)
    }

    /// The error's field is the column at fault, if one is.
    pub fn read(&self, cells: &[String], context: &Context<'_>) -> Result<Entry, Invalid> {
        self.check_shape(cells)?;
        let (mut entry, mut attributes) = (Entry::default(), Map::new());
        for ((&field, key), cell) in self.fields.iter().zip(&self.keys).zip(cells) {
            check_text(key, cell)?;
            let read = match field {
                _ if cell.is_empty() => Ok(()),
                Field::Attribute => {
                    attributes.insert(key.clone(), Value::from(cell.as_str()));
                    Ok(())
                }
                Field::Attributes => input::parse::<Map<_, _>>(cell.as_bytes())
                    .map(|more| attributes.extend(more))
                    .map_err(|_| "Use a JSON object.".to_owned()),
                _ => self.read_cell(&mut entry, field, cell, context),
            };
            read.map_err(|detail| Invalid::new(key, detail))?;
        }
        entry.person.attributes = (!attributes.is_empty()).then(|| Some(attributes.into()));
        entry.person.normalise(context.region)?;
        entry.id = match self.fields[self.id] {
            Field::Email => {
                entry.person.email.iter().flatten().map(|e| e.as_str().to_lowercase()).collect()
            }
            Field::Phone => entry.person.phone.clone().flatten().unwrap_or_default(),
            _ => self.id_of(cells).to_owned(),
        };
        check_id(&self.keys[self.id], &entry.id)?;
        Ok(entry)
    }

    fn check_shape(&self, cells: &[String]) -> Result<(), Invalid> {
        let beyond = cells.get(self.fields.len()..).unwrap_or_default();
        let is_torn = |cell: &String| cell.starts_with('"') && cell.matches('"').count() == 1;
        if beyond.iter().any(|cell| !cell.is_empty())
            || (!beyond.is_empty() && cells.iter().any(is_torn))
        {
            let detail = "The row has more cells than the header. A value that holds the separator \
                          needs quotes, with no space before them.";
            return Err(Invalid::new("", detail));
        }
        let is_note = |cell: &str| cell.starts_with('#') || cell.contains(' ');
        let is_alone = cells.len() == 1 && self.fields.len() > 1;
        if (is_alone && is_note(&cells[0]))
            || ["total", "totals", "grand total"]
                .iter()
                .any(|word| word.eq_ignore_ascii_case(self.id_of(cells).trim_end_matches(':')))
        {
            return Err(Invalid::new(
                "",
                "This looks like a note or a total, and not a recipient.",
            ));
        }
        Ok(())
    }

    fn read_cell(
        &self,
        entry: &mut Entry,
        field: Field,
        cell: &str,
        context: &Context<'_>,
    ) -> Result<(), String> {
        let person = &mut entry.person;
        let one_line = || cell.split_whitespace().collect::<Vec<_>>().join(" ");
        match field {
            Field::Id | Field::Ignored | Field::Attribute | Field::Attributes => {}
            Field::Name => person.name = Some(Some(one_line())),
            _ if stands_for_nothing(cell) => {}
            Field::Email => {
                let parsed = cell.trim_start_matches("mailto:").parse();
                person.email =
                    Some(Some(parsed.map_err(|why| Invalid::from_sentence("", why).detail)?));
            }
            Field::Phone if is_rounded(cell) => return Err(ROUNDED.to_owned()),
            Field::Phone => {
                let number = cell.strip_suffix(".0").unwrap_or(cell).trim_start_matches('\'');
                person.phone = Some(Some(number.to_owned()));
            }
            Field::Locale => person.locale = Some(Some(cell.to_owned())),
            Field::TimeZone => person.time_zone = Some(Some(cell.to_owned())),
            Field::PreferredChannels => {
                let channels = words(cell).map(|word| channel(word).ok_or(UNKNOWN_CHANNEL));
                person.preferred_channels = Some(Some(channels.collect::<Result<_, _>>()?));
            }
            Field::Topics => {
                entry.topics = words(cell).map(str::to_lowercase).collect();
                entry
                    .topics
                    .iter()
                    .try_for_each(|key| check_topic("", key))
                    .map_err(|invalid| invalid.detail)?;
            }
            Field::OptOut | Field::OptIn => {
                words(cell).try_for_each(|word| {
                    switch(&mut entry.consent, word, field == Field::OptIn, context)
                })?;
            }
            Field::ConsentAt => {
                let time = dates::parse(cell, self.date_order, context.zone);
                let past = time.filter(|time| *time < Time::now() + DAY);
                entry.consent_at = Some(past.ok_or("Use a date in the past, such as 2024-01-31.")?);
            }
            Field::ConsentSource => {
                entry.consent.source = Some(one_line());
                check_name("", &one_line()).map_err(|invalid| invalid.detail)?;
            }
        }
        Ok(())
    }
}

const UNKNOWN_CHANNEL: &str = "Use email, sms, push or in_app.";
const ROUNDED: &str = "A spreadsheet has rewritten this as a number. Export the column as text.";

fn stands_for_nothing(cell: &str) -> bool {
    ["n/a", "#n/a", "na", "null", "none", "nan", "-"]
        .iter()
        .any(|word| word.eq_ignore_ascii_case(cell))
}

/// Such as 4.47911E+11, which has lost its last digits.
fn is_rounded(cell: &str) -> bool {
    cell.contains('+') && cell.contains(['E', 'e']) && cell.replace(',', ".").parse::<f64>().is_ok()
}

fn check_id(column: &str, id: &str) -> Result<(), Invalid> {
    let has_a_point = id.strip_suffix(".0").is_some_and(|whole| whole.parse::<u64>().is_ok());
    if id.is_empty() || stands_for_nothing(id) || (id.starts_with('#') && id.ends_with(['!', '?']))
    {
        return Err(Invalid::new(column, "This gives the recipient's id, so it needs a value."));
    }
    if is_rounded(id) || has_a_point {
        return Err(Invalid::new(column, ROUNDED));
    }
    check_name(column, id)
}

fn words(cell: &str) -> impl Iterator<Item = &str> {
    cell.split(|c: char| c.is_whitespace() || ",;|".contains(c)).filter(|word| !word.is_empty())
}

fn channel(word: &str) -> Option<Channel> {
    let word = letters(word);
    Channel::ALL.iter().copied().find(|channel| word == letters(channel.as_str()))
}

/// One word of `opt_out` or `opt_in`: a channel, a category, `category.channel`, or yes or no.
fn switch(change: &mut Change, word: &str, on: bool, context: &Context<'_>) -> Result<(), String> {
    let word = word.to_lowercase();
    let category =
        |key: &str| context.categories.iter().find(|c| c.key == key).map(|c| c.key.as_str());
    let named = match word.split_once('.') {
        Some((key, name)) => {
            category(key).zip(channel(name)).map(|(key, channel)| (Some(key), Some(channel)))
        }
        None if ["no", "n", "false", "0"].contains(&&*word) => return Ok(()),
        None if ["all", "yes", "y", "true", "1"].contains(&&*word) => Some((None, None)),
        None => channel(&word)
            .map(|channel| (None, Some(channel)))
            .or(category(&word).map(|key| (Some(key), None))),
    };
    let (key, only) = named.ok_or_else(|| {
        let word: String = word.chars().take(70).collect();
        format!("“{word}” is not a channel or a category. Use words such as sms, promotional.email or all.")
    })?;
    for &channel in Channel::ALL.iter().filter(|&&channel| only.is_none_or(|only| only == channel))
    {
        // Where a row says both, no wins.
        if !on || !change.switches().any(|said| said == (key, channel, false)) {
            change.set(key, channel, on);
        }
    }
    Ok(())
}
