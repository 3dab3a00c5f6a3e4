//! Lists, a page at a time.

use serde::Serialize;
use utoipa::ToSchema;

#[derive(Debug, Serialize, ToSchema)]
pub struct Page<T> {
    pub data: Vec<T>,
    /// Pass this as `after` for the next page. Null on the last one.
    pub next: Option<String>,
}

impl<T> Page<T> {
    /// A list that is never long enough to need a second page.
    pub fn whole(data: Vec<T>) -> Self {
        Self { data, next: None }
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Paging<Cursor> {
    pub limit: usize,
    pub after: Option<Cursor>,
}

impl<Cursor: ToString> Paging<Cursor> {
    pub fn first(limit: usize) -> Self {
        Self { limit, after: None }
    }

    /// One more than was asked for, to learn whether another page follows.
    pub fn rows(&self) -> i64 {
        self.limit as i64 + 1
    }

    pub fn page<T>(&self, mut data: Vec<T>, cursor: impl Fn(&T) -> Cursor) -> Page<T> {
        let more = data.len() > self.limit;
        data.truncate(self.limit);
        let next = data.last().filter(|_| more).map(|last| cursor(last).to_string());
        Page { data, next }
    }
}
