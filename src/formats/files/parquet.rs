//! Parquet, read in batches whose size in memory is bounded, however well the file is packed.

use std::fs::File;
use std::sync::Arc;

use anyhow::ensure;
use arrow::datatypes::{DataType, FieldRef, Schema};
use itertools::Itertools;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder,
};
use parquet::basic::Encoding;
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData};

use crate::formats::sink::Sink;
use crate::model::limits;

/// What a batch should take in memory.
const BATCH_BYTES: u64 = 4 << 20;
/// What a decoded value takes at most, apart from the bytes of a text.
const VALUE_BYTES: u64 = 16;
/// The length assumed of texts that share their beginnings, where the file does not state their lengths.
const UNSTATED_TEXT_BYTES: u64 = 64 << 10;

/// Batches of at most `rows(columns)` rows, with only the columns that the sink wants.
pub fn batches(
    file: File,
    rows: impl Fn(usize) -> usize,
    sink: &mut impl Sink,
) -> anyhow::Result<ParquetRecordBatchReader> {
    let stored = ArrowReaderMetadata::load(&file, ArrowReaderOptions::new())?;
    let fields = stored.schema().fields();
    let viewed = Schema::new(fields.iter().map(with_views).collect_vec());
    let options = ArrowReaderOptions::new().with_schema(Arc::new(viewed));
    // The library may decline views for an unusual layout, which is then read as it is stored.
    let metadata = ArrowReaderMetadata::try_new(stored.metadata().clone(), options).unwrap_or_else(|_| stored.clone());

    let names = fields.iter().map(|field| field.name().clone()).collect_vec();
    let wanted = sink.columns(&names).into_iter().positions(|place| place.is_some());
    let projection = ProjectionMask::roots(metadata.parquet_schema(), wanted);
    let row_bytes = row_bytes(metadata.metadata(), &projection);
    ensure!(row_bytes <= limits::RECORD_BYTES as u64, "its rows unpack to over the limit of 16 MiB each");
    let rows = rows(names.len()).min((BATCH_BYTES / row_bytes.max(1)) as usize).max(1);

    let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(file, metadata);
    Ok(builder.with_projection(projection).with_batch_size(rows).build()?)
}

/// The field with its texts as views, which point into a dictionary where other types would copy from it.
fn with_views(field: &FieldRef) -> FieldRef {
    let kind = match field.data_type() {
        DataType::Utf8 | DataType::LargeUtf8 => DataType::Utf8View,
        DataType::Binary | DataType::LargeBinary => DataType::BinaryView,
        DataType::Dictionary(_, values) => {
            return with_views(&Arc::new(field.as_ref().clone().with_data_type(values.as_ref().clone())));
        }
        DataType::List(item) => DataType::List(with_views(item)),
        DataType::LargeList(item) => DataType::LargeList(with_views(item)),
        DataType::FixedSizeList(item, length) => DataType::FixedSizeList(with_views(item), *length),
        DataType::Map(entries, is_sorted) => DataType::Map(with_views(entries), *is_sorted),
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(with_views).collect()),
        other => other.clone(),
    };
    Arc::new(field.as_ref().clone().with_data_type(kind))
}

/// The mean size of a decoded row, in the row group where it is largest.
fn row_bytes(metadata: &ParquetMetaData, projection: &ProjectionMask) -> u64 {
    let means = metadata.row_groups().iter().map(|group| {
        let wanted = group.columns().iter().enumerate().filter(|(leaf, _)| projection.leaf_included(*leaf));
        let bytes = wanted.map(|(_, column)| decoded_bytes(column)).fold(0, u64::saturating_add);
        bytes / group.num_rows().max(1) as u64
    });
    means.max().unwrap_or(0)
}

fn decoded_bytes(column: &ColumnChunkMetaData) -> u64 {
    let values = column.num_values() as u64;
    let pages = column.uncompressed_size() as u64;
    let width = VALUE_BYTES.max(column.column_descr().type_length().max(0) as u64);
    // This encoding alone builds texts that are in no page.
    let is_prefixed = column.encodings().any(|encoding| encoding == Encoding::DELTA_BYTE_ARRAY);
    let built = match (is_prefixed, column.unencoded_byte_array_data_bytes()) {
        (false, _) => 0,
        (true, Some(stated)) => stated as u64,
        (true, None) => pages.min(UNSTATED_TEXT_BYTES).saturating_mul(values),
    };
    values.saturating_mul(width).saturating_add(pages).saturating_add(built)
}
