//! CSV, with any of the usual separators.

use std::{
    fs::File,
    io::{BufRead, BufReader, Read, Seek},
};

use csv_core::{ReadRecordResult, ReaderBuilder};
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::{LONGEST_ROW, Result, Table, Visit, header, unreadable};

/// The last wins a tie.
const SEPARATORS: [u8; 4] = *b"|\t;,";
/// As many as a spreadsheet can pad a row with.
const MOST_CELLS: usize = 16_385;

pub fn read(file: &File) -> Result<Table> {
    let tried = SEPARATORS.map(|separator| header::find(|visit| rows(file, separator, visit)));
    // The wrong separator can make a good file look broken.
    let found = tried
        .iter()
        .zip(SEPARATORS)
        .filter_map(|(header, separator)| Some(((*header.as_ref().ok()?)?, separator)));
    let best = found.max_by_key(|(header, _)| *header);
    if !best.is_some_and(|(header, _)| header.identifies) {
        tried.into_iter().rev().try_for_each(|header| header.map(drop))?;
    }
    let separator = best.map_or(b',', |(_, separator)| separator);
    Table::build(best.map(|(header, _)| header), |visit| rows(file, separator, visit))
}

fn rows(mut file: &File, separator: u8, visit: Visit<'_>) -> Result<()> {
    file.rewind()?;
    let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file);
    // With a last line break, only an open quote can leave a row unfinished.
    let mut input = BufReader::with_capacity(LONGEST_ROW, text.chain(&b"\n"[..]));
    let mut parser = ReaderBuilder::new().delimiter(separator).build();
    let (mut row, mut ends) = (vec![0; LONGEST_ROW], vec![0; MOST_CELLS]);
    let (mut length, mut count, mut lines) = (0, 0, Lines::default());
    loop {
        let waiting = input.fill_buf()?;
        if waiting.is_empty() {
            return match lines.row_start {
                Some(line) => {
                    Err(unreadable(format!("A quote opens on line {line}, and never closes.")))
                }
                None => Ok(()),
            };
        }
        let (result, read, written, ended) =
            parser.read_record(waiting, &mut row[length..], &mut ends[count..]);
        lines.pass(&waiting[..read]);
        input.consume(read);
        (length, count) = (length + written, count + ended);
        let line = lines.row_start.unwrap_or_default();
        match result {
            ReadRecordResult::InputEmpty | ReadRecordResult::End => continue,
            ReadRecordResult::OutputFull | ReadRecordResult::OutputEndsFull => {
                return Err(unreadable(format!(
                    "The row on line {line} is longer than 64 KB. Is a quote left open there?"
                )));
            }
            ReadRecordResult::Record => {}
        }
        let starts = [0].into_iter().chain(ends.iter().copied());
        let cells = starts
            .zip(&ends[..count])
            .map(|(start, &end)| str::from_utf8(&row[start..end]).map(bare));
        let cells: Vec<_> = cells.collect::<Result<_, _>>().map_err(|_| {
            unreadable(format!(
                "Line {line} is not UTF-8 text. Save the file as \"CSV UTF-8\" or .xlsx."
            ))
        })?;
        if cells.iter().any(|cell| !cell.is_empty()) && visit(line, &cells)?.is_break() {
            return Ok(());
        }
        (length, count, lines.row_start) = (0, 0, None);
    }
}

/// Without quotes that follow a space, or the `="007"` that keeps a spreadsheet from seeing a number.
fn bare(cell: &str) -> &str {
    let quoted = cell.strip_prefix(['=', ' ']).and_then(|rest| {
        rest.trim().strip_prefix('"')?.strip_suffix('"').filter(|inside| !inside.contains('"'))
    });
    quoted.unwrap_or(cell).trim()
}

/// Counts lines as an editor does, whichever way they end.
#[derive(Default)]
struct Lines {
    ended: u32,
    previous: u8,
    row_start: Option<u32>,
}

impl Lines {
    fn pass(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            match (std::mem::replace(&mut self.previous, byte), byte) {
                (b'\r', b'\n') => {}
                (_, b'\r' | b'\n') => self.ended += 1,
                _ => drop(self.row_start.get_or_insert(self.ended + 1)),
            }
        }
    }
}
