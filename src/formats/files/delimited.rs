//! CSV and its relatives, as spreadsheets and data frames write them.
//!
//! The header is the first of the top rows that names the most columns that priorwatch knows, and
//! the delimiter is the one that makes it so. That passes over titles and Excel's `sep=` line.

use std::io::Read;
use std::ops::ControlFlow;

use csv::{ByteRecord, Reader, ReaderBuilder};

use super::source::{Position, Row};
use crate::formats::sink::{Scalar, Sink};
use crate::model::classes::loose;
use crate::model::event::Reason;
use crate::model::mistake::quoted;

const DELIMITERS: &[u8] = b",;\t| ";
/// How far down the header may be.
const TOP_ROWS: usize = 50;

struct Dialect {
    delimiter: u8,
    rows_above: usize,
    header: ByteRecord,
    /// R writes row names in a first column that the header does not have.
    row_names: bool,
}

fn reader<R: Read>(text: R, delimiter: u8) -> Reader<R> {
    ReaderBuilder::new()
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .buffer_capacity(1 << 16)
        .from_reader(text)
}

/// The number of cells up to the last that holds anything.
#[inline]
fn filled(record: &ByteRecord) -> usize {
    (0..record.len()).rposition(|cell| !record[cell].trim_ascii().is_empty()).map_or(0, |last| last + 1)
}

/// A cell without the spaces around it, and without quotes that a space before them kept in it.
#[inline]
fn trimmed(cell: &[u8]) -> &[u8] {
    match cell.trim_ascii() {
        [b'"', inner @ .., b'"'] if cell[0] == b' ' => inner,
        plain
            if plain.first().is_some_and(|byte| !byte.is_ascii())
                || plain.last().is_some_and(|byte| !byte.is_ascii()) =>
        {
            str::from_utf8(plain)
                .map_or(plain, |text| text.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}').as_bytes())
        }
        plain => plain,
    }
}

fn dialect(head: &[u8], landmarks: &[Vec<u8>]) -> Option<Dialect> {
    let is_known = |cell: &&[u8]| {
        let name = loose(trimmed(cell));
        let prefixed =
            (name.starts_with(b"p_") || name.starts_with(b"y_")) && !name.iter().any(|byte| b",;\t|".contains(byte));
        prefixed || landmarks.contains(&name)
    };
    let candidates = DELIMITERS.iter().flat_map(|&delimiter| {
        let rows: Vec<_> =
            reader(head, delimiter).into_byte_records().take(2 * TOP_ROWS).map_while(Result::ok).collect();
        let each = (0..rows.len().min(TOP_ROWS)).filter(|&row| filled(&rows[row]) > 0).map(|row| {
            let (header, below) = (&rows[row], &rows[row + 1..]);
            let row_names =
                !below.is_empty() && below.iter().take(TOP_ROWS / 2).all(|below| filled(below) == header.len() + 1);
            let row_names = row_names && below[0][0].iter().all(u8::is_ascii_digit) && &below[0][0] != b"0";
            // Spaces are in titles too, so they count as delimiters only where the next row agrees.
            let plausible =
                delimiter != b' ' || row_names || below.first().is_some_and(|next| next.len() == header.len());
            let known = if plausible { header.iter().filter(is_known).count() } else { 0 };
            let merit = (known, plausible, std::cmp::Reverse(row), header.len());
            (merit, Dialect { delimiter, rows_above: row, header: header.clone(), row_names })
        });
        each.collect::<Vec<_>>()
    });
    candidates.reduce(|best, next| if next.0 > best.0 { next } else { best }).map(|(_, dialect)| dialect)
}

pub fn scan<S: Sink>(
    text: impl Read,
    head: &[u8],
    landmarks: &[Vec<u8>],
    sink: &mut S,
    mut row: impl Row<S>,
) -> anyhow::Result<ControlFlow<()>> {
    let Some(Dialect { delimiter, rows_above, header, row_names }) = dialect(head, landmarks) else {
        return Ok(ControlFlow::Continue(()));
    };
    let names: Vec<String> = header.iter().map(|name| String::from_utf8_lossy(trimmed(name)).into()).collect();
    let wanted = sink.columns(&names).into_iter().enumerate().filter_map(|(column, place)| Some((column, place?)));
    let wanted: Vec<_> = wanted.filter(|(column, _)| !names[*column].is_empty()).collect();
    for (i, &(column, _)) in wanted.iter().enumerate() {
        let name = &names[column];
        anyhow::ensure!(!name.contains('\u{fffd}'), "the header is not UTF-8; save the file as CSV UTF-8");
        anyhow::ensure!(
            wanted[..i].iter().all(|&(other, _)| names[other] != *name),
            "two columns are named {}",
            quoted(name)
        );
    }

    let (mut rows, mut record) = (reader(text, delimiter), ByteRecord::new());
    for _ in 0..=rows_above {
        rows.read_byte_record(&mut record)?;
    }
    let (offset, european) = (usize::from(row_names), delimiter == b';');
    while rows.read_byte_record(&mut record)? {
        let line = record.position().map_or(0, csv::Position::line);
        let cells = filled(&record);
        if cells == 0 || record.as_slice() == header.as_slice() || (cells == 1 && record[0].starts_with(b"#")) {
            continue;
        }
        sink.begin();
        let mut outcome = Ok(());
        if cells > names.len() + offset {
            let detail = format!("the row has {cells} cells and the header {}; is a comma unquoted?", names.len());
            outcome = Err(Reason::Undecodable.because(detail));
        }
        let is_ascii = record.as_slice().is_ascii();
        for &(column, place) in &wanted {
            let text = record.get(column + offset).map_or(&[][..], trimmed);
            anyhow::ensure!(
                is_ascii || str::from_utf8(text).is_ok(),
                "line {line} is not UTF-8; save the file as CSV UTF-8"
            );
            sink.put(place, if text.is_empty() { Scalar::Null } else { Scalar::Cell { text, european } });
        }
        if row(sink, Position::Line(line), outcome).is_break() {
            return Ok(ControlFlow::Break(()));
        }
    }
    Ok(ControlFlow::Continue(()))
}
