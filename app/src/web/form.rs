//! A posted form or a query string: what was typed, and what was wrong with it.

use std::{
    fmt::Display,
    str::FromStr,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use axum::{
    body::to_bytes,
    extract::{FromRequest, Request},
    http::StatusCode,
};
use domain::{
    Invalid, Time,
    input::{MEGABYTE, check_text},
};
use jiff::tz::TimeZone;
use service::{Error, Paging};

use super::Failure;

const MOST_FIELDS: usize = 1000;
const PAGE_ROWS: usize = 50;

#[derive(Clone, Default)]
pub struct Form {
    pub fields: Vec<(String, String)>,
    refusal: Option<Arc<Refusal>>,
}

struct Refusal {
    status: StatusCode,
    field: String,
    detail: String,
    shown: AtomicBool,
}

impl Form {
    pub fn parse(encoded: &[u8]) -> Result<Self, Invalid> {
        let fields: Vec<_> =
            form_urlencoded::parse(encoded).into_owned().take(MOST_FIELDS + 1).collect();
        if fields.len() > MOST_FIELDS {
            return Err(Invalid::new("", format!("A form has up to {MOST_FIELDS} fields.")));
        }
        fields
            .iter()
            .try_for_each(|(name, value)| check_text("", name).and(check_text(name, value)))?;
        Ok(Self { fields, refusal: None })
    }

    /// Empty when the field is absent.
    pub fn text(&self, name: &str) -> &str {
        self.all(name).next().unwrap_or_default()
    }

    pub fn all(&self, name: &str) -> impl Iterator<Item = &str> {
        self.fields.iter().filter(move |(field, _)| field == name).map(|(_, value)| value.as_str())
    }

    /// Trimmed, and none when blank.
    pub fn filled(&self, name: &str) -> Option<&str> {
        Some(self.text(name).trim()).filter(|text| !text.is_empty())
    }

    pub fn read<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Option<T>, Invalid> {
        let parsed = self.filled(name).map(str::parse).transpose();
        parsed.map_err(|error: T::Err| Invalid::from_sentence(name, &error.to_string()))
    }

    /// Items with commas or spaces between them.
    pub fn list<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Vec<T>, Invalid> {
        let items = self.text(name).split([',', ' ']).filter(|item| !item.is_empty());
        let parsed = items.map(str::parse).collect::<Result<_, _>>();
        parsed.map_err(|error: T::Err| Invalid::from_sentence(name, &error.to_string()))
    }

    pub fn with_list(self, name: &str, items: &[impl ToString]) -> Self {
        self.with(name, items.iter().map(ToString::to_string).collect::<Vec<_>>().join(", "))
    }

    pub fn number(&self, name: &str) -> Result<Option<i32>, Invalid> {
        self.chosen(name).map_err(|_| Invalid::new(name, "Use a whole number."))
    }

    /// From a `datetime-local` field.
    pub fn time(&self, name: &str, zone: &TimeZone) -> Result<Option<Time>, Invalid> {
        let local = self.filled(name).map(|text| zone.to_timestamp(text.parse()?));
        Ok(local
            .transpose()
            .map_err(|_| Invalid::new(name, "Use a date and a time."))?
            .map(Time::from))
    }

    pub fn has(&self, name: &str, value: &str) -> bool {
        self.all(name).any(|ticked| ticked == value)
    }

    /// Adds to a field that can have several values.
    pub fn tick(&mut self, name: &str, value: impl ToString) {
        self.fields.push((name.to_owned(), value.to_string()));
    }

    pub fn with_any(self, name: &str, value: Option<impl ToString>) -> Self {
        self.with(name, value.map(|value| value.to_string()).unwrap_or_default())
    }

    /// For a field that offers a choice.
    pub fn chosen<T: FromStr>(&self, name: &str) -> Result<Option<T>, Invalid> {
        let parsed = self.filled(name).map(str::parse).transpose();
        parsed.map_err(|_| Invalid::new(name, "Choose one of the options."))
    }

    pub fn paging<Cursor: FromStr + ToString>(&self) -> Paging<Cursor> {
        Paging {
            limit: PAGE_ROWS,
            after: self.filled("after").and_then(|after| after.parse().ok()),
        }
    }

    pub fn with(mut self, name: &str, value: impl ToString) -> Self {
        self.fields.retain(|(field, _)| field != name);
        self.fields.push((name.to_owned(), value.to_string()));
        self
    }

    /// `path`, with the fields that are not empty as its query.
    pub fn link(&self, path: &str) -> String {
        let filled = self.fields.iter().filter(|(_, value)| !value.is_empty());
        let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(filled).finish();
        if query.is_empty() { path.to_owned() } else { format!("{path}?{query}") }
    }

    /// The form to show again, if the error is one that the person can do something about.
    pub fn refused(self, error: impl Into<Error>) -> Result<Self, Failure> {
        let error = error.into();
        let status = match error {
            Error::Invalid(_) => StatusCode::UNPROCESSABLE_ENTITY,
            Error::Conflict(_) => StatusCode::CONFLICT,
            Error::OverLimit { .. } => StatusCode::TOO_MANY_REQUESTS,
            _ => return Err(error.into()),
        };
        let (field, detail) = (error.field().unwrap_or_default().to_owned(), error.to_string());
        let refusal = Refusal { status, field, detail, shown: AtomicBool::new(false) };
        Ok(Self { refusal: Some(Arc::new(refusal)), ..self })
    }

    pub fn status(&self) -> StatusCode {
        self.refusal.as_ref().map_or(StatusCode::OK, |refusal| refusal.status)
    }

    /// The error, if it is about this field or something inside it.
    pub fn take_error_for(&self, name: &str) -> Option<String> {
        let name = name.strip_prefix(islands::FIELD_PREFIX).unwrap_or(name);
        let rest = self.refusal.as_ref()?.field.strip_prefix(name)?;
        (rest.is_empty() || rest.starts_with(['.', '['])).then(|| self.take_error())?
    }

    /// The error, unless a field has already shown it.
    pub fn take_error(&self) -> Option<String> {
        let refusal = self.refusal.as_ref()?;
        (!refusal.shown.swap(true, Relaxed)).then(|| refusal.detail.clone())
    }
}

impl<S: Sync> FromRequest<S> for Form {
    type Rejection = Failure;

    async fn from_request(request: Request, _: &S) -> Result<Self, Failure> {
        let body = to_bytes(request.into_body(), 4 * MEGABYTE).await;
        Ok(Self::parse(&body.map_err(|_| Invalid::new("", "A form holds up to 4 MB."))?)?)
    }
}
