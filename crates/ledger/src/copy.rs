//! Rows for `COPY`, which stores many at once more cheaply than an insert.

use std::{fmt::Display, io::Write};

use serde::Serialize;

use crate::{Connection, Error, Result};

pub struct Rows {
    csv: csv::Writer<Vec<u8>>,
    cell: Vec<u8>,
}

impl Rows {
    pub fn new() -> Self {
        Self { csv: csv::Writer::from_writer(Vec::new()), cell: Vec::new() }
    }

    pub fn cell(&mut self, value: impl Display) -> &mut Self {
        self.optional(Some(value))
    }

    /// Empty text is stored as null too.
    pub fn optional(&mut self, value: Option<impl Display>) -> &mut Self {
        value.into_iter().for_each(|value| write!(self.cell, "{value}").expect("in memory"));
        self.finish_cell()
    }

    pub fn json(&mut self, value: Option<&impl Serialize>) -> &mut Self {
        value
            .iter()
            .for_each(|value| serde_json::to_writer(&mut self.cell, value).expect("plain data"));
        self.finish_cell()
    }

    fn finish_cell(&mut self) -> &mut Self {
        self.csv.write_field(&self.cell).expect("in memory");
        self.cell.clear();
        self
    }

    pub fn end_row(&mut self) {
        self.csv.write_record(None::<&[u8]>).expect("rows of one length");
    }

    /// `table` has its columns in brackets. A key that is taken is reported as contention.
    pub async fn store(self, db: &mut Connection, table: &'static str) -> Result<()> {
        let rows = self.csv.into_inner().expect("in memory");
        if rows.is_empty() {
            return Ok(());
        }
        let mut copy = db.copy_in_raw(&format!("copy {table} from stdin (format csv)")).await?;
        copy.send(rows).await?;
        match copy.finish().await {
            Err(sqlx::Error::Database(error)) if error.is_unique_violation() => {
                Err(Error::Contended)
            }
            finished => Ok(finished.map(drop)?),
        }
    }
}
