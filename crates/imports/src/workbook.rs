//! xlsx, a cell at a time.

use std::{
    borrow::Cow,
    fmt::Display,
    fs::File,
    io::{self, BufReader, Read},
    ops::ControlFlow,
};

use calamine::{DataRef, Reader, SheetType, SheetVisible, Xlsx};
use domain::input::MEGABYTE;
use zip::ZipArchive;

use crate::{
    Error, LONGEST_ROW, MOST_COLUMNS, Result, Table, Visit, header, too_large, unreadable,
};

/// Styles and the list of sheets are held in memory whole, at many times their size.
const LARGEST_DESCRIPTION: u64 = 16 * MEGABYTE as u64;

type Workbook<'a> = Xlsx<BufReader<&'a File>>;

fn damaged(error: impl Display) -> Error {
    let why: String = error.to_string().chars().take(200).collect();
    unreadable(format!("This is not a readable .xlsx file ({why}). Save it as .xlsx or CSV."))
}

/// As the archive declares it.
pub fn unpacked_bytes(file: &File) -> Result<u64> {
    let archive = ZipArchive::new(file).map_err(damaged)?;
    let parts = (0..archive.len()).filter_map(|index| archive.by_index_data(index).ok());
    Ok(parts.fold(0, |sum, part| sum.saturating_add(part.size())))
}

/// An archive can understate its sizes, so each part is unpacked once, to nowhere.
fn check_sizes(file: &File) -> Result<()> {
    let (mut archive, mut left) = (ZipArchive::new(file).map_err(damaged)?, crate::MOST_BYTES);
    for index in 0..archive.len() {
        let name = archive.name_for_index(index).and_then(|name| name.ok()).unwrap_or_default();
        let describes =
            ["styles", "workbook", "theme", ".rels"].iter().any(|part| name.contains(part));
        let part = archive.by_index(index).map_err(damaged)?;
        let most = part.size().min(if describes { LARGEST_DESCRIPTION.min(left) } else { left });
        let size = io::copy(&mut part.take(most + 1), &mut io::sink()).map_err(damaged)?;
        if size > most {
            return Err(too_large().into());
        }
        left -= size;
    }
    Ok(())
}

pub fn read(file: &File) -> Result<Table> {
    check_sizes(file)?;
    let mut workbook: Workbook = Xlsx::new(BufReader::new(file)).map_err(damaged)?;
    let mut found = Vec::new();
    for sheet in workbook.sheets_metadata().to_vec() {
        if sheet.visible == SheetVisible::Visible && sheet.typ == SheetType::WorkSheet {
            let header = header::find(|visit| rows(&mut workbook, &sheet.name, visit))?;
            found.extend(header.map(|header| (header, sheet.name)));
        }
    }
    found.sort_by_key(|(header, _)| std::cmp::Reverse(*header));
    if let [(first, one), (second, other), ..] = &found[..]
        && first.identifies
        && second.identifies
    {
        return Err(unreadable(format!(
            "The sheets “{one}” and “{other}” both look like lists of recipients. Save each as a \
             file of its own."
        )));
    }
    let (header, sheet) = found.into_iter().next().unzip();
    Table::build(header, |visit| rows(&mut workbook, &sheet.unwrap_or_default(), visit))
}

fn rows(workbook: &mut Workbook<'_>, sheet: &str, visit: Visit<'_>) -> Result<()> {
    let mut cells = workbook.worksheet_cells_reader(sheet).map_err(damaged)?;
    // A format such as 00000 is how a sheet shows the leading zeros of an id or a phone number.
    let zeros =
        |code: &str| if code.bytes().all(|byte| byte == b'0') { code.len().min(40) } else { 0 };
    let formats = cells.styles().iter().map(|style| style.number_format.as_ref());
    let widths: Vec<_> =
        formats.map(|format| format.map_or(0, |f| zeros(&f.format_code))).collect();
    let (mut line, mut row, mut length) = (0, Vec::<Cow<str>>::new(), 0);
    let mut finish = |line, row: &mut Vec<Cow<str>>| match row.is_empty() {
        true => Ok(ControlFlow::Continue(())),
        false => {
            visit(line, &std::mem::take(row).iter().map(|cell| cell.trim()).collect::<Vec<_>>())
        }
    };
    while let Some((cell, style)) = cells.next_cell_with_style_id().map_err(damaged)? {
        let (number, column) = cell.get_position();
        if number.saturating_add(1) != line {
            if number < line {
                return Err(damaged("its rows are out of order"));
            }
            if finish(line, &mut row)?.is_break() {
                return Ok(());
            }
            (line, length) = (number.saturating_add(1), 0);
        }
        let text = shown(cell.get_value(), widths.get(style).copied().unwrap_or_default());
        if text.trim().is_empty() {
            continue;
        }
        length += text.len();
        if length > LONGEST_ROW || column as usize >= MOST_COLUMNS {
            return Err(unreadable(format!("Row {line} has more than 200 columns or 64 KB.")));
        }
        // A row's cells can come in any order.
        row.resize(row.len().max(column as usize + 1), Cow::default());
        row[column as usize] = text;
    }
    finish(line, &mut row).map(drop)
}

fn shown<'a>(value: &DataRef<'a>, width: usize) -> Cow<'a, str> {
    Cow::Owned(match value {
        DataRef::Empty => return Cow::default(),
        DataRef::SharedString(text) => return Cow::Borrowed(text),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => {
            text.clone()
        }
        // A sheet keeps 15 digits, so the rest of a longer number are lost. This spelling says so.
        DataRef::Float(number) if number.abs() >= 1e15 => format!("{number:E}").replace('E', "E+"),
        DataRef::Float(number) => format!("{number:0width$}"),
        DataRef::Int(number) => format!("{number:0width$}"),
        DataRef::Bool(truth) => truth.to_string(),
        DataRef::Error(error) => error.to_string(),
        DataRef::DateTime(date) => match date.to_ymd_hms_milli() {
            (_, _, _, hour, minute, ..) if date.as_f64() < 1.0 => format!("{hour:02}:{minute:02}"),
            (year, month, day, 0, 0, 0, _) => format!("{year}-{month:02}-{day:02}"),
            (year, month, day, hour, minute, second, _) => {
                format!("{year}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}")
            }
        },
    })
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use zip::{ZipWriter, write::SimpleFileOptions};

    use super::*;

    /// By hand, because a spreadsheet library would put the cells in order.
    fn with_one_row(cells: &str) -> File {
        let relation = |kind: &str, target: &str| {
            let kind = format!(
                "http://schemas.openxmlformats.org/officeDocument/2006/relationships/{kind}"
            );
            format!(
                r#"<Relationships><Relationship Id="r1" Type="{kind}" Target="{target}"/></Relationships>"#
            )
        };
        let sheets = r#"<sheets><sheet name="People" sheetId="1" r:id="r1"/></sheets>"#;
        let mut archive = ZipWriter::new(tempfile::tempfile().unwrap());
        for (name, xml) in [
            ("_rels/.rels", relation("officeDocument", "xl/workbook.xml")),
            ("xl/_rels/workbook.xml.rels", relation("worksheet", "worksheets/sheet1.xml")),
            ("xl/workbook.xml", format!("<workbook>{sheets}</workbook>")),
            (
                "xl/worksheets/sheet1.xml",
                format!(
                    r#"<worksheet><sheetData><row r="1">{cells}</row></sheetData></worksheet>"#
                ),
            ),
        ] {
            archive.start_file(name, SimpleFileOptions::default()).unwrap();
            archive.write_all(xml.as_bytes()).unwrap();
        }
        archive.finish().unwrap()
    }

    #[test]
    fn cells_out_of_order_keep_their_columns() {
        let file =
            with_one_row(r#"<c r="D1"><v>4</v></c><c r="A1"><v>1</v></c><c r="B1"><v>2</v></c>"#);
        let (mut workbook, mut seen) = (Xlsx::new(BufReader::new(&file)).unwrap(), Vec::new());
        rows(&mut workbook, "People", &mut |_, cells| {
            seen.push(cells.join(","));
            Ok(ControlFlow::Continue(()))
        })
        .unwrap();
        assert_eq!(seen, ["1,2,,4"]);
    }
}
