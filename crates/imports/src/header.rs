//! Finding the header among titles and notes.

use std::{cmp::Reverse, ops::ControlFlow};

use crate::{Field, Result, Visit};

const ROWS_TO_SEARCH: usize = 30;

/// The more like a header, the greater.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Candidate {
    known_names: usize,
    pub has_no_address: bool,
    filled: usize,
    line: Reverse<u32>,
    /// Whether it has a column that says who a row is about.
    pub identifies: bool,
}

impl Candidate {
    pub fn line(self) -> u32 {
        self.line.0
    }
}

/// The best of the first rows that `read` gives. None when it gives none.
pub fn find(read: impl FnOnce(Visit<'_>) -> Result<()>) -> Result<Option<Candidate>> {
    let mut candidates = Vec::new();
    read(&mut |line, cells| {
        let fields = || cells.iter().filter_map(|cell| Field::named(cell));
        candidates.push(Candidate {
            known_names: fields().count(),
            has_no_address: !cells.iter().any(|cell| cell.contains('@')),
            filled: cells.iter().filter(|cell| !cell.is_empty()).count(),
            line: Reverse(line),
            identifies: fields().any(|field| Field::IDENTIFYING.contains(&field)),
        });
        let has_enough = candidates.len() == ROWS_TO_SEARCH;
        Ok(if has_enough { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    })?;
    Ok(candidates.into_iter().max())
}
