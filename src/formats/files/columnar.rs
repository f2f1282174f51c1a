//! Parquet and Arrow files.

use std::fs::File;
use std::io::{Read, Seek};
use std::ops::ControlFlow;

use arrow::array::RecordBatch;
use itertools::Itertools;

use super::parquet;
use super::row::{Pieces, Position, Row};
use crate::formats::sink::Sink;
use crate::formats::wire::arrow::WantedColumns;
use crate::formats::wire::ipc::{self, FILE_MAGIC};

/// Bytes that one batch of an Arrow file may unpack to. It cannot be read in pieces.
const ARROW_BATCH_BYTES: u64 = 1 << 30;
const PARQUET_MAGIC: &[u8] = b"PAR1";

/// Each batch with the number of its first row.
pub type Batches = Pieces<(RecordBatch, u64)>;

/// Whether a file with this beginning is read from its footer.
pub fn needs_seeking(head: &[u8]) -> bool {
    head.starts_with(PARQUET_MAGIC) || head.starts_with(FILE_MAGIC)
}

/// Of a Parquet file, only the columns that the sink wants are read.
pub fn file(mut file: File, sink: &mut impl Sink) -> anyhow::Result<Batches> {
    let mut magic = [0; 4];
    file.read_exact(&mut magic).and_then(|()| file.rewind())?;
    match magic == PARQUET_MAGIC {
        true => Ok(chunks(parquet::batches(file, chunk_rows, sink)?.map(|batch| Ok(batch?)))),
        false => Ok(chunks(ipc::file(file, ARROW_BATCH_BYTES)?)),
    }
}

pub fn stream(bytes: impl Read + Send + 'static) -> Batches {
    chunks(ipc::stream(bytes, ARROW_BATCH_BYTES))
}

fn chunk_rows(columns: usize) -> usize {
    ((1 << 16) / columns.max(1)).clamp(256, 8_192)
}

fn chunks(batches: impl Iterator<Item = anyhow::Result<RecordBatch>> + Send + 'static) -> Batches {
    let slices = |batch: RecordBatch| {
        let rows = chunk_rows(batch.num_columns());
        (0..batch.num_rows()).step_by(rows).map(move |from| batch.slice(from, rows.min(batch.num_rows() - from)))
    };
    let mut next = 1;
    Box::new(batches.map_ok(slices).flatten_ok().map(move |batch| {
        let batch = batch?;
        let first = next;
        next += batch.num_rows() as u64;
        Ok((batch, first))
    }))
}

pub fn walk<S: Sink>(
    batch: &RecordBatch,
    first: u64,
    sink: &mut S,
    mut row: impl Row<S>,
) -> anyhow::Result<ControlFlow<()>> {
    let table = WantedColumns::new(batch, sink)?;
    Ok((0..table.rows).try_for_each(|index| {
        sink.begin();
        table.walk(index, sink);
        row(sink, Position::Row(first + index as u64), Ok(()))
    }))
}
