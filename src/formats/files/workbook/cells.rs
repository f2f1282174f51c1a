//! The cells of a workbook that hold anything, with their types.

use std::io::{Cursor, Read};

use anyhow::{anyhow, bail};
use calamine::{Data, Ods, Reader, SheetType, SheetVisible, Xls, XlsOptions, Xlsx};
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use super::allowance::{self, Allowance, Archive};
use crate::formats::sink::Scalar;

pub const ZIP_MAGIC: &[u8] = b"PK\x03\x04";
/// Up to here, a float holds every whole number.
const EXACT: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;

#[derive(Debug, PartialEq)]
pub enum Value {
    Text(Box<str>),
    Typed(Scalar<'static>),
}

impl Value {
    fn of(data: &Data) -> Option<Self> {
        let text = |text: &str| (!text.trim().is_empty()).then(|| Self::Text(text.trim().into()));
        let typed = match data {
            Data::Empty => return None,
            Data::String(words) | Data::DurationIso(words) => return text(words),
            Data::Error(error) => return text(&error.to_string()),
            Data::Bool(truth) => Scalar::Bool(*truth),
            Data::Int(integer) => Scalar::Integer(*integer),
            Data::Float(number) if number.fract() == 0.0 && number.abs() < EXACT => Scalar::Integer(*number as i64),
            Data::Float(number) => Scalar::Number(*number),
            // A time of day, or a length of time, is on no date.
            Data::DateTime(time) if time.is_duration() || time.as_f64() < 1.0 => Scalar::Number(time.as_f64()),
            Data::DateTime(time) => {
                let (year, month, day, hour, minute, second, milli) = time.to_ymd_hms_milli();
                let [month, day, hour, minute, second] = [month, day, hour, minute, second].map(|part| part as i8);
                let civil = DateTime::new(year as i16, month, day, hour, minute, second, i32::from(milli) * 1_000_000);
                civil.ok().and_then(local).unwrap_or(Scalar::Number(time.as_f64()))
            }
            Data::DateTimeIso(iso) => match (iso.parse::<jiff::Timestamp>(), iso.parse().ok().and_then(local)) {
                (Ok(instant), _) => Scalar::Instant(instant.as_millisecond()),
                (_, Some(local)) => local,
                _ => return text(iso),
            },
        };
        Some(Self::Typed(typed))
    }

    pub fn scalar(&self) -> Scalar<'_> {
        match self {
            Self::Text(text) => Scalar::Cell { text: text.as_bytes(), european: false },
            Self::Typed(scalar) => *scalar,
        }
    }
}

fn local(time: DateTime) -> Option<Scalar<'static>> {
    Some(Scalar::Local(TimeZone::UTC.to_timestamp(time).ok()?.as_millisecond()))
}

#[derive(Debug)]
pub struct SheetRow {
    /// As the sheet shows it, from 1.
    pub number: u64,
    /// Each with its column, from left to right.
    pub cells: Vec<(u32, Value)>,
}

impl SheetRow {
    pub fn value(&self, column: u32) -> Option<&Value> {
        let found = self.cells.binary_search_by_key(&column, |cell| cell.0).ok()?;
        Some(&self.cells[found].1)
    }
}

/// A sheet's name, and its rows that are not empty.
type Named = (String, Vec<SheetRow>);

/// The visible sheets.
pub fn read(source: impl Read, allowance: &mut Allowance) -> anyhow::Result<Vec<Named>> {
    let mut bytes = Vec::new();
    allowance::check_size(source.take(allowance::BYTES + 1).read_to_end(&mut bytes)? as u64)?;
    let file = Cursor::new(&bytes[..]);
    if !bytes.starts_with(ZIP_MAGIC) {
        let mut options = XlsOptions::default();
        options.max_cells = allowance::CELLS as usize;
        return laid_out(Xls::new_with_options(file, options).map_err(unreadable)?, allowance);
    }
    let mut archive = Archive::new(file.clone()).map_err(unreadable)?;
    let is_ods = archive.index_for_name("content.xml").is_some();
    if !is_ods && !archive.file_names().flatten().any(|name| name.ends_with("workbook.xml")) {
        bail!("this zip archive is no xlsx or ods workbook; unpack it, or save the sheet as CSV");
    }
    allowance::check_archive(&mut archive)?;
    if is_ods {
        allowance::check_repeats(&mut archive, *allowance)?;
        laid_out(Ods::new(file).map_err(unreadable)?, allowance)
    } else {
        streamed(Xlsx::new(file).map_err(unreadable)?, allowance)
    }
}

fn unreadable(error: impl std::fmt::Display) -> anyhow::Error {
    anyhow!("the workbook cannot be read ({error}); save the sheet as CSV")
}

fn visible(sheets: &[calamine::Sheet]) -> Vec<String> {
    let shown = sheets.iter().filter(|sheet| sheet.visible == SheetVisible::Visible);
    shown.filter(|sheet| sheet.typ == SheetType::WorkSheet).map(|sheet| sheet.name.clone()).collect()
}

/// Cell by cell, so that a stray one far from the table costs nothing.
fn streamed(mut workbook: Xlsx<Cursor<&[u8]>>, allowance: &mut Allowance) -> anyhow::Result<Vec<Named>> {
    let mut sheets = Vec::new();
    for name in visible(workbook.sheets_metadata()) {
        let mut rows = Vec::new();
        let mut cells = workbook.worksheet_cells_reader(&name).map_err(unreadable)?;
        while let Some(cell) = cells.next_cell().map_err(unreadable)? {
            keep(&mut rows, cell.get_position(), &cell.get_value().clone().into(), allowance)?;
        }
        sheets.push((name, rows));
    }
    Ok(sheets)
}

fn laid_out<'a, W>(mut workbook: W, allowance: &mut Allowance) -> anyhow::Result<Vec<Named>>
where
    W: Reader<Cursor<&'a [u8]>, Error: std::fmt::Display>,
{
    let mut sheets = Vec::new();
    for name in visible(workbook.sheets_metadata()) {
        let mut rows = Vec::new();
        let range = workbook.worksheet_range(&name).map_err(unreadable)?;
        let (top, left) = range.start().unwrap_or_default();
        for (row, column, data) in range.used_cells() {
            keep(&mut rows, (top + row as u32, left + column as u32), data, allowance)?;
        }
        sheets.push((name, rows));
    }
    Ok(sheets)
}

fn keep(
    rows: &mut Vec<SheetRow>,
    (row, column): (u32, u32),
    data: &Data,
    allowance: &mut Allowance,
) -> anyhow::Result<()> {
    let Some(value) = Value::of(data) else { return Ok(()) };
    allowance.take(1, value.scalar().text().map_or(0, |text| text.len() as u64))?;
    let number = u64::from(row) + 1;
    match rows.last_mut() {
        Some(last) if last.number == number => last.cells.push((column, value)),
        _ => rows.push(SheetRow { number, cells: vec![(column, value)] }),
    }
    Ok(())
}
