//! The table on a sheet: its header, which may be under a title, and the rows below that.

use std::cmp::Reverse;
use std::ops::{ControlFlow, Range};

use anyhow::bail;
use itertools::Itertools;

use super::cells::{SheetRow, Value};
use crate::formats::files::row::{Position, Row};
use crate::formats::sink::{Scalar, Sink};
use crate::model::classes::loose;
use crate::model::mistake::quoted;

/// How far down the header may be, not counting empty rows.
const TOP_ROWS: usize = 50;
const CHUNK_ROWS: usize = 4_096;

#[derive(Debug)]
pub struct Sheet {
    pub(super) name: String,
    /// How many of the header's names are known ones.
    pub(super) known_names: usize,
    header: SheetRow,
    rows: Vec<SheetRow>,
}

impl Sheet {
    /// The header is the top row with the most known names, and of those the widest. `None` if nothing is below it.
    pub(super) fn new(name: String, mut rows: Vec<SheetRow>, landmarks: &[Vec<u8>]) -> Option<Self> {
        let candidates = rows.iter().take(TOP_ROWS).enumerate().filter(|(_, row)| may_be_header(row));
        let merits = candidates.map(|(index, row)| (known_names(row, landmarks), row.cells.len(), Reverse(index)));
        let (known_names, _, Reverse(index)) = merits.max().unwrap_or_default();
        let header = rows.drain(..rows.len().min(index + 1)).next_back()?;
        rows.retain(|row| row.cells != header.cells);
        (!rows.is_empty()).then_some(Self { name, known_names, header, rows })
    }

    /// Its rows, a chunk's worth at a time.
    pub fn pieces(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        let rows = self.rows.len();
        (0..rows).step_by(CHUNK_ROWS).map(move |start| start..rows.min(start + CHUNK_ROWS))
    }

    pub fn walk<S: Sink>(
        &self,
        rows: Range<usize>,
        sink: &mut S,
        mut row: impl Row<S>,
    ) -> anyhow::Result<ControlFlow<()>> {
        let names = self.header.cells.iter().map(|(_, name)| name.scalar().spelled()).collect_vec();
        let places = sink.columns(&names);
        let wanted_names = names.iter().zip(&places).filter_map(|(name, place)| place.map(|_| name));
        if let Some(name) = wanted_names.duplicates().next() {
            bail!("two columns are named {}", quoted(name));
        }
        let columns = self.header.cells.iter().map(|(column, _)| *column);
        let wanted = columns.zip(places).filter_map(|(column, place)| Some((column, place?))).collect_vec();

        // A note beside the table is no row of it.
        let in_table = |own: &&SheetRow| own.cells.iter().any(|(column, _)| self.header.value(*column).is_some());
        Ok(self.rows[rows].iter().filter(in_table).try_for_each(|own| {
            sink.begin();
            for &(column, place) in &wanted {
                sink.put(place, own.value(column).map_or(Scalar::Null, Value::scalar));
            }
            row(sink, Position::Row(own.number), Ok(()))
        }))
    }
}

/// Names are texts, or whole numbers where classes are numbered.
fn may_be_header(row: &SheetRow) -> bool {
    row.cells.iter().all(|(_, value)| matches!(value, Value::Text(_) | Value::Typed(Scalar::Integer(_))))
}

fn known_names(row: &SheetRow, landmarks: &[Vec<u8>]) -> usize {
    let names = row.cells.iter().filter_map(|(_, value)| value.scalar().text()).map(loose);
    names.filter(|name| name.starts_with(b"p_") || name.starts_with(b"y_") || landmarks.contains(name)).unique().count()
}
