//! Arrow record batches, from a message or a file. Only the wanted columns are touched.
//!
//! A value that many rows share, through a dictionary, a view or a run, is never copied for each of them.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

use anyhow::{anyhow, ensure};
use arrow::array::{
    Array, ArrayRef, AsArray, BinaryViewArray, BooleanArray, LargeBinaryArray, OffsetSizeTrait, RecordBatch,
    downcast_run_array,
};
use arrow::buffer::{NullBuffer, OffsetBuffer, ScalarBuffer};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Float64Type, Int64Type, TimeUnit};
use arrow::error::ArrowError;

use super::ipc;
use crate::formats::sink::{Scalar, Sink};
use crate::model::limits;

/// Bytes that the compressed batches of one Kafka record may unpack to.
const UNPACKED_BYTES: u64 = 256 << 20;

/// Walks each row of the batches in a message, after `prepare` and before `done`.
pub fn walk_message<S: Sink>(
    payload: &[u8],
    sink: &mut S,
    prepare: impl Fn(&mut S) -> bool,
    mut done: impl FnMut(&mut S),
) -> Result<(), String> {
    // All is decoded first, so that a damaged message counts for nothing. The library panics on some.
    let decoded = catch_unwind(AssertUnwindSafe(|| tables(payload, sink)));
    let tables = decoded.unwrap_or_else(|_| Err(anyhow!("it is damaged")));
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

fn tables<S: Sink>(payload: &[u8], sink: &mut S) -> anyhow::Result<Vec<WantedColumns<S::Place>>> {
    let batches = ipc::record(payload, UNPACKED_BYTES)?;
    let rows = batches.iter().map(RecordBatch::num_rows).fold(0, usize::saturating_add);
    ensure!(rows > 0, "it has no rows");
    ensure!(rows <= limits::LIST_ITEMS, "its {rows} rows are over the limit");
    batches.iter().map(|batch| Ok(WantedColumns::new(batch, sink)?)).collect()
}

/// The columns of a batch that a sink wants, each cast once to a type that a [`Scalar`] has.
pub struct WantedColumns<P> {
    pub rows: usize,
    columns: Vec<(P, Column)>,
}

impl<P: Copy> WantedColumns<P> {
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
    TextViews(BinaryViewArray),
    Times {
        ticks: ScalarBuffer<i64>,
        per_second: i64,
        zoned: bool,
    },
    Lists(OffsetBuffer<i64>, Box<Column>),
    Structs(Vec<(String, Column)>),
    ListViews {
        starts: Vec<usize>,
        sizes: Vec<usize>,
        items: Box<Column>,
    },
    Maps {
        offsets: OffsetBuffer<i32>,
        keys: Box<Column>,
        values: Box<Column>,
    },
    /// For each row, which of the shared values it has.
    Shared(Vec<usize>, Box<Column>),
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
        let values = match array.data_type() {
            Boolean => Values::Bools(array.as_boolean().clone()),
            kind if kind.is_integer() => Values::Integers(integers()?),
            kind if kind.is_numeric() => {
                Values::Numbers(cast(array, &Float64)?.as_primitive::<Float64Type>().values().clone())
            }
            Utf8 | LargeUtf8 | Binary | LargeBinary | FixedSizeBinary(_) => {
                Values::Texts(cast(array, &LargeBinary)?.as_binary::<i64>().clone())
            }
            Utf8View => Values::TextViews(array.as_string_view().clone().to_binary_view()),
            BinaryView => Values::TextViews(array.as_binary_view().clone()),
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
            Dictionary(..) => match array.as_any_dictionary() {
                empty if empty.values().is_empty() => Values::Null,
                dictionary => Values::Shared(dictionary.normalized_keys(), Self::new(dictionary.values())?.into()),
            },
            RunEndEncoded(..) if array.len() > limits::LIST_ITEMS => {
                return Err(ArrowError::IpcError("a run-end encoded column has too many values".into()));
            }
            RunEndEncoded(..) => downcast_run_array! {
                array => {
                    let runs = (0..array.len()).map(|row| array.get_physical_index(row));
                    Values::Shared(runs.collect(), Self::new(array.values())?.into())
                },
                _ => Values::Null,
            },
            ListView(_) => Self::list_views::<i32>(array)?,
            LargeListView(_) => Self::list_views::<i64>(array)?,
            List(item) | LargeList(item) | FixedSizeList(item, _) => {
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
                Values::Maps {
                    offsets: maps.offsets().clone(),
                    keys: Self::new(&spanned(maps.keys(), maps.offsets()))?.into(),
                    values: Self::new(&spanned(maps.values(), maps.offsets()))?.into(),
                }
            }
            _ => Values::Null,
        };
        Ok(Self { nulls: array.nulls().cloned(), values })
    }

    fn list_views<O: OffsetSizeTrait>(array: &ArrayRef) -> Result<Values, ArrowError> {
        let lists = array.as_list_view::<O>();
        Ok(Values::ListViews {
            starts: lists.offsets().iter().map(|start| start.as_usize()).collect(),
            sizes: lists.sizes().iter().map(|size| size.as_usize()).collect(),
            items: Self::new(lists.values())?.into(),
        })
    }

    #[inline]
    fn walk<S: Sink>(&self, row: usize, at: S::Place, sink: &mut S) {
        match self.scalar(row) {
            Some(scalar) => sink.put(at, scalar),
            None => self.walk_nested(row, at, sink),
        }
    }

    /// A row's value, unless it is nested.
    #[inline]
    fn scalar(&self, row: usize) -> Option<Scalar<'_>> {
        Some(match &self.values {
            _ if self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) => Scalar::Null,
            Values::Null => Scalar::Null,
            Values::Bools(bools) => Scalar::Bool(bools.value(row)),
            Values::Integers(integers) => Scalar::Integer(integers[row]),
            Values::Numbers(numbers) => Scalar::Number(numbers[row]),
            Values::Texts(texts) => Scalar::Text(texts.value(row)),
            Values::TextViews(texts) => Scalar::Text(texts.value(row)),
            Values::Shared(indexes, values) => return values.scalar(indexes[row]),
            Values::Times { ticks, per_second, zoned } => {
                let millis = match per_second {
                    1 => ticks[row].saturating_mul(1_000),
                    1_000 => ticks[row],
                    _ => ticks[row].div_euclid(per_second / 1_000),
                };
                if *zoned { Scalar::Instant(millis) } else { Scalar::Local(millis) }
            }
            Values::Lists(..) | Values::ListViews { .. } | Values::Structs(_) | Values::Maps { .. } => return None,
        })
    }

    fn walk_nested<S: Sink>(&self, row: usize, at: S::Place, sink: &mut S) {
        match &self.values {
            Values::Shared(indexes, values) => values.walk_nested(indexes[row], at, sink),
            Values::Lists(offsets, items) => items.walk_items(members(offsets, row), at, sink),
            Values::ListViews { starts, sizes, items } => {
                items.walk_items(starts[row]..starts[row] + sizes[row], at, sink);
            }
            Values::Structs(fields) => {
                for (name, column) in fields {
                    if let Some(place) = sink.field(at, name.as_bytes()) {
                        column.walk(row, place, sink);
                    }
                }
            }
            Values::Maps { offsets, keys, values } => {
                for entry in members(offsets, row) {
                    let place = match keys.scalar(entry) {
                        Some(Scalar::Text(name)) => sink.field(at, name),
                        Some(key) => sink.field(at, key.spelled().as_bytes()),
                        None => None,
                    };
                    if let Some(place) = place {
                        values.walk(entry, place, sink);
                    }
                }
            }
            _ => {}
        }
    }

    /// Walks these rows as the items of the list at `at`. One more than the limit shows that a list is over it.
    fn walk_items<S: Sink>(&self, rows: Range<usize>, at: S::Place, sink: &mut S) {
        if rows.is_empty() {
            sink.empty_list(at);
        }
        for (index, row) in rows.take(limits::LIST_ITEMS + 1).enumerate() {
            if let Some(place) = sink.item(at, index) {
                self.walk(row, place, sink);
            }
        }
    }
}
