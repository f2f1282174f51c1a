//! Arrow record batches, from a message or a file. Only the wanted columns are touched.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, LargeBinaryArray, OffsetSizeTrait, RecordBatch};
use arrow::buffer::{Buffer, NullBuffer, OffsetBuffer, ScalarBuffer};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Float64Type, Int64Type, TimeUnit};
use arrow::error::ArrowError;
use arrow::ipc::reader::StreamDecoder;

use crate::formats::sink::{Scalar, Sink};
use crate::model::limits;

pub const FILE_MAGIC: &[u8] = b"ARROW1";
const STREAM_MAGIC: &[u8] = &[0xff; 4];

/// Whether the bytes begin as Arrow's stream or file format does.
#[inline]
pub fn is_ipc(bytes: &[u8]) -> bool {
    bytes.starts_with(STREAM_MAGIC) || bytes.starts_with(FILE_MAGIC)
}

/// Walks each row of the batches in a message, after `prepare` and before `done`.
pub fn walk_message<S: Sink>(
    payload: &[u8],
    sink: &mut S,
    prepare: impl Fn(&mut S) -> bool,
    mut done: impl FnMut(&mut S),
) -> Result<(), String> {
    // All is decoded first, so that a damaged message counts for nothing. The library panics on some.
    let decoded =
        catch_unwind(AssertUnwindSafe(|| batches(payload)?.iter().map(|batch| Table::new(batch, sink)).collect()));
    let tables: Result<Vec<_>, _> = decoded.unwrap_or_else(|_| Err(ArrowError::IpcError("it is damaged".into())));
    for table in tables.map_err(|error| format!("not Arrow IPC: {error}"))? {
        for row in 0..table.rows {
            sink.begin();
            prepare(sink);
            table.walk(row, sink);
            done(sink);
        }
    }
    Ok(())
}

fn batches(payload: &[u8]) -> Result<Vec<RecordBatch>, ArrowError> {
    // The file format is the stream format after a padded magic word, with a footer after it.
    let start = payload.windows(4).take(65).position(|word| word == STREAM_MAGIC).unwrap_or(0);
    let (mut buffer, mut decoder) = (Buffer::from(&payload[start..]), StreamDecoder::new());
    let mut batches = Vec::new();
    while !buffer.is_empty() && !decoder.is_finished() {
        match decoder.decode(&mut buffer) {
            Ok(batch) => batches.extend(batch),
            Err(_) if decoder.is_finished() => {}
            Err(error) => return Err(error),
        }
    }
    decoder.finish()?;
    match batches.iter().fold(0, |rows: usize, batch| rows.saturating_add(batch.num_rows())) {
        0 => Err(ArrowError::IpcError("it has no rows".into())),
        rows if rows > limits::LIST_ITEMS => Err(ArrowError::IpcError(format!("its {rows} rows are over the limit"))),
        _ => Ok(batches),
    }
}

/// The columns of a batch that a sink wants, each cast once to a type that a [`Scalar`] has.
pub struct Table<P> {
    pub rows: usize,
    columns: Vec<(P, Column)>,
}

impl<P: Copy> Table<P> {
    pub fn new<S: Sink<Place = P>>(batch: &RecordBatch, sink: &mut S) -> Result<Self, ArrowError> {
        let names: Vec<_> = batch.schema_ref().fields().iter().map(|field| field.name().clone()).collect();
        let wanted =
            sink.columns(&names).into_iter().zip(batch.columns()).filter_map(|(place, array)| Some((place?, array)));
        let columns = wanted.map(|(place, array)| Ok((place, Column::new(array)?)));
        Ok(Self { rows: batch.num_rows(), columns: columns.collect::<Result<_, ArrowError>>()? })
    }

    #[inline]
    pub fn walk<S: Sink<Place = P>>(&self, row: usize, sink: &mut S) {
        self.columns.iter().for_each(|(place, column)| column.walk(row, *place, sink));
    }
}

struct Column {
    nulls: Option<NullBuffer>,
    values: Values,
}

enum Values {
    Null,
    Bools(BooleanArray),
    Integers(ScalarBuffer<i64>),
    Numbers(ScalarBuffer<f64>),
    Texts(LargeBinaryArray),
    Times { ticks: ScalarBuffer<i64>, per_second: i64, zoned: bool },
    Lists(OffsetBuffer<i64>, Box<Column>),
    Structs(Vec<(String, Column)>),
    Maps(OffsetBuffer<i32>, LargeBinaryArray, Box<Column>),
}

/// The members that these offsets lead to. A slice of a batch still holds those of all its rows.
fn spanned<O: OffsetSizeTrait>(all: &ArrayRef, offsets: &[O]) -> ArrayRef {
    all.slice(offsets[0].as_usize(), (offsets[offsets.len() - 1] - offsets[0]).as_usize())
}

/// Where a row's members are among the [`spanned`] ones.
fn members<O: OffsetSizeTrait>(offsets: &[O], row: usize) -> Range<usize> {
    (offsets[row] - offsets[0]).as_usize()..(offsets[row + 1] - offsets[0]).as_usize()
}

impl Column {
    fn new(array: &ArrayRef) -> Result<Self, ArrowError> {
        use DataType::*;
        let integers = || Ok::<_, ArrowError>(cast(array, &Int64)?.as_primitive::<Int64Type>().values().clone());
        let texts = |array: &ArrayRef| Ok::<_, ArrowError>(cast(array, &LargeBinary)?.as_binary::<i64>().clone());
        let values = match array.data_type() {
            Boolean => Values::Bools(array.as_boolean().clone()),
            kind if kind.is_integer() => Values::Integers(integers()?),
            kind if kind.is_numeric() => {
                Values::Numbers(cast(array, &Float64)?.as_primitive::<Float64Type>().values().clone())
            }
            Utf8 | LargeUtf8 | Binary | LargeBinary => Values::Texts(texts(array)?),
            Utf8View | BinaryView => Values::Texts(texts(&cast(array, &LargeUtf8)?)?),
            Date32 | Date64 => return Self::new(&cast(array, &Timestamp(TimeUnit::Millisecond, None))?),
            Timestamp(unit, zone) => {
                let per_second = match unit {
                    TimeUnit::Second => 1,
                    TimeUnit::Millisecond => 1_000,
                    TimeUnit::Microsecond => 1_000_000,
                    TimeUnit::Nanosecond => 1_000_000_000,
                };
                Values::Times { ticks: integers()?, per_second, zoned: zone.is_some() }
            }
            Dictionary(_, values) => return Self::new(&cast(array, values)?),
            List(item) | LargeList(item) | FixedSizeList(item, _) | ListView(item) | LargeListView(item) => {
                let lists = cast(array, &LargeList(Field::new_list_field(item.data_type().clone(), true).into()))?;
                let lists = lists.as_list::<i64>();
                let items = Self::new(&spanned(lists.values(), lists.offsets()))?;
                Values::Lists(lists.offsets().clone(), items.into())
            }
            Struct(fields) => {
                let members = fields.iter().zip(array.as_struct().columns());
                Values::Structs(
                    members
                        .map(|(field, array)| Ok((field.name().clone(), Self::new(array)?)))
                        .collect::<Result<_, ArrowError>>()?,
                )
            }
            Map(..) => {
                let maps = array.as_map();
                Values::Maps(
                    maps.offsets().clone(),
                    texts(&cast(&spanned(maps.keys(), maps.offsets()), &LargeUtf8)?)?,
                    Self::new(&spanned(maps.values(), maps.offsets()))?.into(),
                )
            }
            _ => Values::Null,
        };
        Ok(Self { nulls: array.nulls().cloned(), values })
    }

    #[inline]
    fn walk<S: Sink>(&self, row: usize, at: S::Place, sink: &mut S) {
        let scalar = match &self.values {
            _ if self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) => Scalar::Null,
            Values::Null => Scalar::Null,
            Values::Bools(bools) => Scalar::Bool(bools.value(row)),
            Values::Integers(integers) => Scalar::Integer(integers[row]),
            Values::Numbers(numbers) => Scalar::Number(numbers[row]),
            Values::Texts(texts) => Scalar::Text(texts.value(row)),
            Values::Times { ticks, per_second, zoned } => {
                let millis = match per_second {
                    1 => ticks[row].saturating_mul(1_000),
                    1_000 => ticks[row],
                    _ => ticks[row].div_euclid(per_second / 1_000),
                };
                if *zoned { Scalar::Instant(millis) } else { Scalar::Local(millis) }
            }
            Values::Lists(..) | Values::Structs(_) | Values::Maps(..) => return self.walk_nested(row, at, sink),
        };
        sink.put(at, scalar);
    }

    fn walk_nested<S: Sink>(&self, row: usize, at: S::Place, sink: &mut S) {
        let mut descend = |column: &Self, row, place: &dyn Fn(&mut S) -> Option<S::Place>| {
            place(sink).into_iter().for_each(|place| column.walk(row, place, sink));
        };
        match &self.values {
            Values::Lists(offsets, items) => {
                let rows = members(offsets, row).take(limits::LIST_ITEMS + 1);
                rows.enumerate().for_each(|(index, item)| descend(items, item, &|sink| sink.item(at, index)));
            }
            Values::Structs(fields) => {
                fields.iter().for_each(|(name, column)| descend(column, row, &|sink| sink.field(at, name.as_bytes())));
            }
            Values::Maps(offsets, keys, values) => {
                members(offsets, row)
                    .for_each(|entry| descend(values, entry, &|sink| sink.field(at, keys.value(entry))));
            }
            _ => {}
        }
    }
}
