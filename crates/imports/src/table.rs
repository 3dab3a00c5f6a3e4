//! A file of any format, once read: what its columns hold, and its rows in chunks.

use std::{
    fs::File,
    io::{self, Read, Seek, Write},
    ops::ControlFlow,
};

use domain::input::MEGABYTE;
use serde::{Deserialize, Serialize};

use crate::{
    MOST_BYTES, MOST_COLUMNS, MOST_ROWS, Result, Visit, dates::DateClues, header::Candidate,
    too_large, unreadable,
};

/// A chunk is one transaction, which holds its recipients' locks for as long as it takes.
const CHUNK_ROWS: u32 = 1000;
const CHUNK_BYTES: usize = MEGABYTE;
const SAMPLE_ROWS: usize = 3;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Survey {
    pub names: Vec<String>,
    pub sample: Vec<Vec<String>>,
    pub rows: u32,
    /// For each column, since any may be chosen as the date of consent.
    pub(crate) dates: Vec<DateClues>,
}

pub struct Table {
    pub survey: Survey,
    spool: File,
    chunk_sizes: std::vec::IntoIter<usize>,
}

fn printable(cell: &&str) -> String {
    cell.chars().map(|c| if c.is_control() { ' ' } else { c }).take(100).collect()
}

impl Table {
    pub(crate) fn build(
        header: Option<Candidate>,
        read: impl FnOnce(Visit<'_>) -> Result<()>,
    ) -> Result<Self> {
        let header = header.ok_or_else(|| unreadable("The file is empty."))?;
        if !header.has_no_address {
            return Err(unreadable(
                "The file has no header. Add a first row that names its columns, such as id and email.",
            ));
        }
        let (mut survey, mut spool) = (Survey::default(), tempfile::tempfile()?);
        let (mut chunk, mut sizes, mut bytes) = (Vec::new(), Vec::new(), 0);
        read(&mut |line, cells| {
            let filled = cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1);
            if line == header.line() {
                survey.name_columns(&cells[..filled])?;
            } else if line > header.line() && !survey.is_decoration(&cells[..filled]) {
                survey.note(line, cells)?;
                serde_json::to_writer(&mut chunk, &(line, cells)).expect("in memory");
                if survey.rows % CHUNK_ROWS == 0 || chunk.len() > CHUNK_BYTES {
                    // A workbook can repeat one long text any number of times, at no cost to itself.
                    bytes += chunk.len() as u64;
                    if bytes > 2 * MOST_BYTES {
                        return Err(too_large().into());
                    }
                    spool.write_all(&chunk)?;
                    sizes.push(chunk.len());
                    chunk.clear();
                }
            }
            Ok(ControlFlow::Continue(()))
        })?;
        if survey.rows == 0 {
            return Err(unreadable("The file has a header, and no rows below it."));
        }
        spool.write_all(&chunk)?;
        sizes.push(chunk.len());
        spool.rewind()?;
        Ok(Self { survey, spool, chunk_sizes: sizes.into_iter() })
    }

    /// For [`rows_of`] to read.
    pub fn next_chunk(&mut self) -> io::Result<Option<Vec<u8>>> {
        let read = |size| {
            let mut chunk = vec![0; size];
            self.spool.read_exact(&mut chunk).map(|()| chunk)
        };
        self.chunk_sizes.next().map(read).transpose()
    }
}

/// Each row's line and cells.
pub fn rows_of(chunk: &[u8]) -> serde_json::Result<Vec<(i32, Vec<String>)>> {
    serde_json::Deserializer::from_slice(chunk).into_iter().collect()
}

impl Survey {
    fn name_columns(&mut self, names: &[&str]) -> Result<()> {
        if names.len() > MOST_COLUMNS {
            return Err(unreadable("A file has up to 200 columns. Remove some."));
        }
        if names.iter().any(|name| name.contains('\0')) {
            return Err(unreadable(
                "The file is not UTF-8 text. Save it as \"CSV UTF-8\" or .xlsx.",
            ));
        }
        self.names = names.iter().map(printable).collect();
        self.dates.resize_with(names.len(), DateClues::default);
        Ok(())
    }

    /// A rule of dashes, or the header again where two files were joined.
    fn is_decoration(&self, cells: &[&str]) -> bool {
        self.names == cells
            || cells.iter().all(|cell| cell.bytes().all(|byte| b"-=_+`".contains(&byte)))
    }

    fn note(&mut self, line: u32, cells: &[&str]) -> Result<()> {
        self.rows += 1;
        if self.rows > MOST_ROWS {
            return Err(too_large().into());
        }
        if self.sample.len() < SAMPLE_ROWS {
            self.sample.push(cells.iter().take(self.names.len()).map(printable).collect());
        }
        self.dates.iter_mut().zip(cells).for_each(|(clues, cell)| clues.note(line, cell));
        Ok(())
    }
}
