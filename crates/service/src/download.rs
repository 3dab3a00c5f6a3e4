//! Files that are made as they are sent, so that a large one needs no room and no long transaction.

use futures::{Stream, StreamExt, stream::BoxStream};

use crate::Result;

pub struct Download {
    pub name: &'static str,
    pub content_type: &'static str,
    pub pieces: BoxStream<'static, Result<Vec<u8>>>,
}

impl Download {
    pub(crate) fn json(
        name: &'static str,
        pieces: impl Stream<Item = Result<Vec<u8>>> + Send + 'static,
    ) -> Self {
        Self { name, content_type: "application/json", pieces: pieces.boxed() }
    }

    pub(crate) fn csv(
        name: &'static str,
        header: Vec<String>,
        pages: impl Stream<Item = Result<Vec<Vec<String>>>> + Send + 'static,
    ) -> Self {
        // The mark tells a spreadsheet that it is UTF-8.
        let start = ["\u{feff}".as_bytes(), &csv_lines(vec![header])].concat();
        let pieces =
            futures::stream::iter([Ok(start)]).chain(pages.map(|page| page.map(csv_lines)));
        Self { name, content_type: "text/csv; charset=utf-8", pieces: pieces.boxed() }
    }
}

/// Every cell is quoted, so that a spreadsheet that splits on another sign finds no formula either.
fn csv_lines(rows: Vec<Vec<String>>) -> Vec<u8> {
    let mut csv = csv::WriterBuilder::new();
    let mut csv = csv.flexible(true).quote_style(csv::QuoteStyle::Always).from_writer(Vec::new());
    let as_text = |cell: String| {
        let is_formula =
            cell.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
        if is_formula { format!("'{cell}") } else { cell }
    };
    for row in rows {
        csv.write_record(row.into_iter().map(as_text)).expect("in memory");
    }
    csv.into_inner().expect("in memory")
}
