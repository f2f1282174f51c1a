//! A piece of a file in any format, which can be walked by itself.

use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use arrow::array::RecordBatch;

use super::partition::{FolderColumns, WithPartition};
use super::row::{Position, Row, Text};
use super::workbook::Sheet;
use super::{columnar, delimited, lines};
use crate::formats::sink::Sink;

pub struct Chunk {
    pub records: RawRecords,
    pub partition: Arc<FolderColumns>,
}

impl Chunk {
    /// Walks each record into the sink and calls `row`, until that says to stop.
    pub fn walk<S: Sink>(&self, sink: &mut S, mut row: impl Row<S>) -> anyhow::Result<ControlFlow<()>> {
        if self.partition.is_empty() {
            return self.records.walk(sink, row);
        }
        let completed = |sink: &mut WithPartition<S>, position, outcome| row(sink.complete(), position, outcome);
        self.records.walk(&mut WithPartition::new(sink, &self.partition), completed)
    }
}

pub enum RawRecords {
    /// A JSON record on each line, and what its number stands for.
    Json(Text, fn(u64) -> Position),
    Delimited(Text, Arc<delimited::Dialect>),
    /// With the number of its first row.
    Batch(RecordBatch, u64),
    /// Some of its rows.
    Sheet(Arc<Sheet>, Range<usize>),
}

impl RawRecords {
    fn walk<S: Sink>(&self, sink: &mut S, row: impl Row<S>) -> anyhow::Result<ControlFlow<()>> {
        match self {
            Self::Json(text, position) => Ok(lines::walk(text, *position, sink, row)),
            Self::Delimited(text, dialect) => dialect.walk(text, sink, row),
            Self::Batch(batch, first) => columnar::walk(batch, *first, sink, row),
            Self::Sheet(sheet, rows) => sheet.walk(rows.clone(), sink, row),
        }
    }
}
