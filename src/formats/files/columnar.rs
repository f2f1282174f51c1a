//! Parquet and Arrow files.

use std::fs::File;
use std::io::{Read, Seek};
use std::ops::ControlFlow;

use ::arrow::array::RecordBatch;
use ::arrow::error::ArrowError;
use ::arrow::ipc::reader::{FileReader, StreamReader};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

use super::source::{Position, Row};
use crate::formats::sink::Sink;
use crate::formats::wire::arrow::{FILE_MAGIC, Table};

const PARQUET_MAGIC: &[u8] = b"PAR1";

/// Whether a file with this beginning is read from its footer.
pub fn needs_seeking(head: &[u8]) -> bool {
    head.starts_with(PARQUET_MAGIC) || head.starts_with(FILE_MAGIC)
}

pub fn scan_file<S: Sink>(mut file: File, sink: &mut S, row: impl Row<S>) -> anyhow::Result<ControlFlow<()>> {
    let mut magic = [0; 4];
    file.read_exact(&mut magic).and_then(|()| file.rewind())?;
    if magic != PARQUET_MAGIC {
        return scan_batches(&mut FileReader::try_new_buffered(file, None)?, sink, row);
    }
    let builder = ParquetRecordBatchReaderBuilder::try_new(file)?;
    let names: Vec<_> = builder.schema().fields().iter().map(|field| field.name().clone()).collect();
    let wanted = sink.columns(&names).into_iter().enumerate().filter_map(|(column, place)| place.map(|_| column));
    let projection = ProjectionMask::roots(builder.parquet_schema(), wanted);
    let rows = ((1 << 18) / names.len().max(1)).clamp(256, 8_192);
    scan_batches(&mut builder.with_projection(projection).with_batch_size(rows).build()?, sink, row)
}

pub fn scan_stream<S: Sink>(bytes: impl Read, sink: &mut S, row: impl Row<S>) -> anyhow::Result<ControlFlow<()>> {
    scan_batches(&mut StreamReader::try_new(bytes, None)?, sink, row)
}

fn scan_batches<S: Sink>(
    batches: &mut dyn Iterator<Item = Result<RecordBatch, ArrowError>>,
    sink: &mut S,
    mut row: impl Row<S>,
) -> anyhow::Result<ControlFlow<()>> {
    let mut number = 0;
    for batch in batches {
        let table = Table::new(&batch?, sink)?;
        for index in 0..table.rows {
            number += 1;
            sink.begin();
            table.walk(index, sink);
            if row(sink, Position::Row(number), Ok(())).is_break() {
                return Ok(ControlFlow::Break(()));
            }
        }
    }
    Ok(ControlFlow::Continue(()))
}
