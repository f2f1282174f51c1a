//! CSV and its relatives, as spreadsheets and data frames write them.
//!
//! The header is the first of the top rows that names the most columns that priorwatch knows, and
//! the delimiter is the one that makes it so. That passes over titles and Excel's `sep=` line.

use std::cmp::Reverse;
use std::io::{BufReader, Cursor, Read};
use std::ops::ControlFlow;
use std::sync::Arc;

use anyhow::ensure;
use csv::{ByteRecord, Reader, ReaderBuilder};
use itertools::Itertools;

use super::row::{Pieces, Position, Row, Text, texts};
use crate::formats::sink::{Scalar, Sink, decimal_mark};
use crate::model::classes::loose;
use crate::model::limits;
use crate::model::mistake::quoted;
use crate::model::rejection::Reason;

const DELIMITERS: &[u8] = b",;\t| ";
/// How far down the header may be.
const TOP_ROWS: usize = 50;

pub struct Dialect {
    delimiter: u8,
    rows_above: usize,
    header: ByteRecord,
    /// R writes row names in a first column that the header does not have.
    row_names: bool,
    /// Whether its numbers have a decimal comma.
    european: bool,
    /// Whether the row that was taken for the header looks like the data below it.
    lacks_header: bool,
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
    let mut best = None;
    for &delimiter in DELIMITERS {
        let rows: Vec<_> =
            reader(head, delimiter).into_byte_records().take(2 * TOP_ROWS).map_while(Result::ok).collect();
        for row in (0..rows.len().min(TOP_ROWS)).filter(|&row| filled(&rows[row]) > 0) {
            let header = &rows[row];
            let below = &rows[row + 1..];
            let row_names = has_row_names(header, below);
            let is_as_wide = row_names || below.first().is_some_and(|next| next.len() == header.len());
            // Spaces are in titles too, so they count as delimiters only where the next row agrees.
            let is_plausible = delimiter != b' ' || is_as_wide;
            let known = if is_plausible { header.iter().filter(is_known).count() } else { 0 };
            let is_table = is_as_wide && filled(header) > 1 && delimiter != b' ';
            let merit = (known, is_plausible, is_table, Reverse(row), header.len());
            if best.as_ref().is_none_or(|(highest, _)| merit > *highest) {
                let european = has_decimal_commas(below).unwrap_or(delimiter == b';');
                let lacks_header = below.first().is_some_and(|next| is_data(header, next));
                let header = header.clone();
                best = Some((merit, Dialect { delimiter, rows_above: row, header, row_names, european, lacks_header }));
            }
        }
    }
    best.map(|(_, dialect)| dialect)
}

fn has_row_names(header: &ByteRecord, below: &[ByteRecord]) -> bool {
    let is_wider = |row: &ByteRecord| filled(row) == header.len() + 1;
    let is_counted_from_one = |row: &ByteRecord| row[0].iter().all(u8::is_ascii_digit) && &row[0] != b"0";
    below.iter().take(TOP_ROWS / 2).all(is_wider) && below.first().is_some_and(is_counted_from_one)
}

/// Whether most numbers that show their decimal mark have a comma. `None` if none shows it.
fn has_decimal_commas(rows: &[ByteRecord]) -> Option<bool> {
    let marks = rows.iter().flatten().filter_map(|cell| decimal_mark(trimmed(cell))).counts();
    marks.into_iter().max_by_key(|&(mark, count)| (count, mark)).map(|(mark, _)| mark == b',')
}

/// Whether a row has a fraction, and its numbers where the next row has them.
fn is_data(row: &ByteRecord, next: &ByteRecord) -> bool {
    let number = |cell: &[u8]| Scalar::Cell { text: trimmed(cell), european: false }.number();
    let has_fraction = row.iter().filter_map(number).any(|number| number.fract() > 0.0);
    has_fraction && row.iter().zip(next).all(|(cell, below)| number(cell).is_some() == number(below).is_some())
}

/// The text that follows the header. `head` is its beginning, and `rest` all after that.
pub fn chunks(
    head: Vec<u8>,
    rest: impl Read + Send + 'static,
    landmarks: &[Vec<u8>],
    sink: &mut impl Sink,
) -> anyhow::Result<Pieces<(Text, Arc<Dialect>)>> {
    let Some(dialect) = dialect(&head, landmarks).map(Arc::new) else { return Ok(Box::new(std::iter::empty())) };
    ensure!(
        !dialect.lacks_header,
        "it has no header; add a first row that names the columns, such as label,p_ham,p_spam"
    );
    let names = dialect.names();
    let delimiter = dialect.delimiter;
    let placed = names.iter().zip(sink.columns(&names)).filter_map(|(name, place)| place.map(|_| name));
    let wanted: Vec<_> = placed.filter(|name| !name.is_empty()).collect();
    ensure!(
        wanted.iter().all(|name| !name.contains('\u{fffd}')),
        "the header is not UTF-8; save the file as CSV UTF-8"
    );
    if let Some(name) = wanted.iter().duplicates().next() {
        anyhow::bail!("two columns are named {}", quoted(name));
    }

    let mut top = reader(&head[..], delimiter);
    top.byte_records().nth(dialect.rows_above).transpose()?;
    let start = top.position().clone();
    let mut head = Cursor::new(head);
    head.set_position(start.byte());
    let pieces = texts(BufReader::new(head.chain(rest)), start.line(), move |bytes| whole_rows(bytes, delimiter));
    Ok(Box::new(pieces.map(move |text| Ok((text?, dialect.clone())))))
}

/// The length of the rows that are surely whole. Where there are quotes, a line break may be within a cell.
fn whole_rows(bytes: &[u8], delimiter: u8) -> usize {
    if memchr::memchr(b'"', bytes).is_none() {
        return memchr::memrchr2(b'\n', b'\r', bytes).map_or(0, |last| last + 1);
    }
    let mut rows = reader(bytes, delimiter);
    let mut record = ByteRecord::new();
    let mut last = 0;
    while rows.read_byte_record(&mut record).unwrap_or(false) {
        last = record.position().map_or(0, csv::Position::byte);
    }
    last as usize
}

impl Dialect {
    fn names(&self) -> Vec<String> {
        self.header.iter().map(|name| String::from_utf8_lossy(trimmed(name)).into()).collect()
    }

    pub fn walk<S: Sink>(&self, text: &Text, sink: &mut S, mut row: impl Row<S>) -> anyhow::Result<ControlFlow<()>> {
        let names = self.names();
        let offset = usize::from(self.row_names);
        let european = self.european;
        let places = sink.columns(&names).into_iter().enumerate().filter(|(column, _)| !names[*column].is_empty());
        let wanted: Vec<_> = places.filter_map(|(column, place)| Some((column + offset, place?))).collect();
        let is_utf8 = str::from_utf8(&text.bytes).is_ok();
        let has_quotes = memchr::memchr(b'"', &text.bytes).is_some();
        let mut rows = reader(&text.bytes[..], self.delimiter);
        let mut record = ByteRecord::new();
        while rows.read_byte_record(&mut record)? {
            let raw =
                &text.bytes[record.position().map_or(0, csv::Position::byte) as usize..rows.position().byte() as usize];
            // The reader's position is before any blank lines, and before the second half of a CRLF.
            let breaks = raw.iter().take_while(|byte| b"\r\n".contains(byte)).filter(|&&byte| byte == b'\n').count();
            let line = text.first_line + record.position().map_or(1, csv::Position::line) - 1 + breaks as u64;
            let runs_on =
                has_quotes && record.as_slice().contains(&b'\n') && memchr::memchr_iter(b'"', raw).count() % 2 == 1;
            ensure!(!runs_on, "a quote on line {line} is never closed");
            ensure!(raw.len() <= limits::RECORD_BYTES, "line {line} is longer than the limit of 16 MiB");
            let cells = filled(&record);
            if cells == 0 || record.as_slice() == self.header.as_slice() || (cells == 1 && record[0].starts_with(b"#"))
            {
                continue;
            }
            sink.begin();
            let mut outcome = Ok(());
            if cells > names.len() + offset {
                let detail = format!("the row has {cells} cells and the header {}; is a comma unquoted?", names.len());
                outcome = Err(Reason::Undecodable.because(detail));
            }
            for &(column, place) in &wanted {
                let text = record.get(column).map_or(&[][..], trimmed);
                ensure!(
                    is_utf8 || str::from_utf8(text).is_ok(),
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
}
