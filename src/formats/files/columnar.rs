//! Parquet and Arrow files.

use std::fs::File;
use std::io::{Read, Seek};
use std::ops::ControlFlow;

use ::arrow::array::RecordBatch;
use ::arrow::error::ArrowError;
use ::arrow::ipc::reader::{FileReader, StreamReader};
use itertools::Itertools;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

use super::row::{Pieces, Position, Row};
use crate::formats::sink::Sink;
use crate::formats::wire::arrow::{FILE_MAGIC, Table};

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
    if magic != PARQUET_MAGIC {
        let batches = FileReader::try_new_buffered(file, None)?;
        return Ok(chunks(chunk_rows(batches.schema().fields().len()), batches));
    }
    let builder = ParquetRecordBatchReaderBuilder::try_new(file)?;
    let names: Vec<_> = builder.schema().fields().iter().map(|field| field.name().clone()).collect();
    let wanted = sink.columns(&names).into_iter().positions(|place| place.is_some());
    let (projection, rows) = (ProjectionMask::roots(builder.parquet_schema(), wanted), chunk_rows(names.len()));
    Ok(chunks(rows, builder.with_projection(projection).with_batch_size(rows).build()?))
}

pub fn stream(bytes: impl Read + Send + 'static) -> anyhow::Result<Batches> {
    let batches = StreamReader::try_new(bytes, None)?;
    Ok(chunks(chunk_rows(batches.schema().fields().len()), batches))
}

fn chunk_rows(columns: usize) -> usize {
    ((1 << 16) / columns.max(1)).clamp(256, 8_192)
}

fn chunks(rows: usize, batches: impl Iterator<Item = Result<RecordBatch, ArrowError>> + Send + 'static) -> Batches {
    let slices = move |batch: RecordBatch| {
        (0..batch.num_rows()).step_by(rows).map(move |from| batch.slice(from, rows.min(batch.num_rows() - from)))
    };
    let mut next = 1;
    Box::new(batches.map_ok(slices).flatten_ok().map(move |batch| {
        let (batch, first) = (batch?, next);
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
    let table = Table::new(batch, sink)?;
    Ok((0..table.rows).try_for_each(|index| {
        sink.begin();
        table.walk(index, sink);
        row(sink, Position::Row(first + index as u64), Ok(()))
    }))
}
