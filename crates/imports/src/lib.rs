//! Reads lists of recipients as people really save them.
//!
//! A file is read once, into a [`Table`]: a survey of its columns, and its rows in chunks. So one
//! that cannot be read is refused before it changes anything. A [`Plan`] then says what each column
//! is, and turns rows into [`Entry`]s.

mod columns;
mod dates;
mod entry;
mod header;
mod separated;
mod table;
mod workbook;

use std::{
    fs::File,
    io::{self, Read, Seek},
    ops::ControlFlow,
};

pub use columns::{Field, Plan};
pub use dates::DateOrder;
use domain::{Invalid, input::MEGABYTE};
pub use entry::{Context, Entry};
pub use table::{Survey, Table, rows_of};

pub const MOST_BYTES: u64 = 1024 * MEGABYTE as u64;
const MOST_ROWS: u32 = 5_000_000;
const MOST_COLUMNS: usize = 200;
const LONGEST_ROW: usize = 64 * 1024;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Invalid(#[from] Invalid),
    #[error("a temporary file: {0}")]
    Io(#[from] io::Error),
}

type Result<T, E = Error> = std::result::Result<T, E>;

/// Is given each row that is not empty, with the line that it starts on.
type Visit<'a> = &'a mut dyn FnMut(u32, &[&str]) -> Result<ControlFlow<()>>;

fn unreadable(detail: impl Into<String>) -> Error {
    Invalid::new("file", detail).coded("unreadable_file").into()
}

pub fn too_large() -> Invalid {
    let detail = "An import takes up to 5 million rows and 1 GB, unpacked. Split the file.";
    Invalid::new("file", detail).coded(Invalid::TOO_LARGE)
}

/// A file of a known format, within the limit of size.
pub struct Upload {
    file: File,
    is_workbook: bool,
    pub unpacked_bytes: u64,
}

impl Upload {
    pub fn open(mut file: File) -> Result<Self> {
        let mut start = Vec::new();
        file.rewind()?;
        (&file).take(4).read_to_end(&mut start)?;
        let (is_workbook, unpacked_bytes) = match &start[..] {
            b"PK\x03\x04" => (true, workbook::unpacked_bytes(&file)?),
            b"\xd0\xcf\x11\xe0" => {
                return Err(unreadable(
                    "This is an old .xls file, or a workbook with a password. Save it as .xlsx or \
                     CSV, without a password.",
                ));
            }
            _ => (false, file.metadata()?.len()),
        };
        if unpacked_bytes > MOST_BYTES {
            return Err(too_large().into());
        }
        Ok(Self { file, is_workbook, unpacked_bytes })
    }

    pub fn read(self) -> Result<Table> {
        if self.is_workbook { workbook::read(&self.file) } else { separated::read(&self.file) }
    }
}
