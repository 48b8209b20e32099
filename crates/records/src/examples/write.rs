//! A table as Examples or SequenceExamples: a record for each row, and a feature for each value
//! that is not null.

use std::io::{self, Write};
use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, RecordBatch, RecordBatchReader, downcast_integer_array, new_empty_array};
use arrow_array::{GenericListArray, OffsetSizeTrait};
use arrow_buffer::NullBuffer;
use arrow_schema::{ArrowError, DataType, Schema};
use tfmsg_wire::{Error, Result, interrupt, put_varint};

use super::narrowing::{Narrowing, OVERFLOW};
use super::wire::{ExampleKind, ListKind};
use tfmsg_storage::framing::write_record;

/// Appends the item at an index as its list holds it. Gives `false` if it does not fit.
type Put<'a> = Box<dyn Fn(usize, &mut Vec<u8>) -> bool + 'a>;

/// Gives a row's items.
type Span<'a> = Box<dyn Fn(usize) -> Range<usize> + 'a>;

/// A column of values, or of lists of them: a `Feature` for each row.
struct Features<'a> {
    kind: ListKind,
    span: Span<'a>,
    put: Put<'a>,
    null_rows: Option<NullBuffer>,
    null_items: Option<NullBuffer>,
}

struct Column<'a> {
    /// As the table calls it, and as the records do.
    name: &'a str,
    key: &'a str,
    null_rows: Option<NullBuffer>,
    /// Of a feature list: which of `features` each row has.
    steps: Option<Span<'a>>,
    features: Features<'a>,
}

/// A field's content, and a second buffer with which to wrap that in a field.
#[derive(Default)]
struct Nest {
    content: Vec<u8>,
    spare: Vec<u8>,
}

impl Nest {
    fn wrap(&mut self, number: u8, key: Option<&str>) {
        self.spare.clear();
        key.inspect(|key| put_field(&mut self.spare, 1, key.as_bytes()));
        put_field(&mut self.spare, number, &self.content);
        std::mem::swap(&mut self.content, &mut self.spare);
    }
}

fn is_null(nulls: &Option<NullBuffer>, index: usize) -> bool {
    nulls.as_ref().is_some_and(|nulls| nulls.is_null(index))
}

fn put_field(out: &mut Vec<u8>, number: u8, content: &[u8]) {
    out.push(number << 3 | 2);
    put_varint(out, content.len() as u64);
    out.extend_from_slice(content);
}

fn items<'a>(array: &'a dyn Array, floats: &'a Narrowing) -> Option<(ListKind, Put<'a>)> {
    macro_rules! put {
        ($kind:ident, $array:expr, |$value:ident, $out:ident| $put:expr) => {{
            let array = $array;
            let put: Put = Box::new(move |index, $out| {
                let $value = array.value(index);
                $put.is_some()
            });
            (ListKind::$kind, put)
        }};
    }
    macro_rules! integers {
        ($array:expr) => {
            put!(Int64, $array, |value, out| i64::try_from(i128::from(value))
                .ok()
                .map(|value| put_varint(out, value as u64)))
        };
    }
    macro_rules! floats {
        ($type:ty) => {
            put!(Float, array.as_primitive::<$type>(), |value, out| out
                .write_all(&(f64::from(value) as f32).to_le_bytes())
                .ok())
        };
    }
    macro_rules! bytes {
        ($array:expr) => {
            put!(Bytes, $array, |value, out| Some(value).map(|v| put_field(out, 1, v.as_ref())))
        };
    }
    Some(match array.data_type() {
        DataType::Boolean => integers!(array.as_boolean()),
        other if other.is_integer() => {
            downcast_integer_array!(array => integers!(array), _ => return None)
        }
        DataType::Float16 => floats!(Float16Type),
        DataType::Float32 => floats!(Float32Type),
        DataType::Float64 => put!(Float, array.as_primitive::<Float64Type>(), |value, out| floats
            .narrow(value)
            .map(|value| out.extend_from_slice(&value.to_le_bytes()))),
        DataType::Utf8 => bytes!(array.as_string::<i32>()),
        DataType::LargeUtf8 => bytes!(array.as_string::<i64>()),
        DataType::Utf8View => bytes!(array.as_string_view()),
        DataType::Binary => bytes!(array.as_binary::<i32>()),
        DataType::LargeBinary => bytes!(array.as_binary::<i64>()),
        DataType::BinaryView => bytes!(array.as_binary_view()),
        DataType::FixedSizeBinary(_) => bytes!(array.as_fixed_size_binary()),
        DataType::Null => (ListKind::Bytes, Box::new(|_, _| false)),
        DataType::Dictionary(..) => {
            let dictionary = array.as_any_dictionary();
            let (kind, put) = items(dictionary.values(), floats)?;
            let keys = if dictionary.values().is_empty() {
                Vec::new()
            } else {
                dictionary.normalized_keys()
            };
            (kind, Box::new(move |index, out| put(keys[index], out)))
        }
        _ => return None,
    })
}

fn list<O: OffsetSizeTrait>(list: &GenericListArray<O>) -> (&dyn Array, Span<'_>) {
    let offsets = list.value_offsets();
    (list.values(), Box::new(move |row| offsets[row].as_usize()..offsets[row + 1].as_usize()))
}

/// The items of a column of lists, and each row's share of them.
fn as_lists(column: &dyn Array) -> Option<(&dyn Array, Span<'_>)> {
    macro_rules! list_view {
        ($list:expr) => {{
            let list = $list;
            let (offsets, sizes) = (list.value_offsets(), list.value_sizes());
            let span =
                move |row: usize| offsets[row] as usize..(offsets[row] + sizes[row]) as usize;
            (&**list.values(), Box::new(span))
        }};
    }
    let lists: (&dyn Array, Span) = match *column.data_type() {
        DataType::List(_) => list(column.as_list::<i32>()),
        DataType::LargeList(_) => list(column.as_list::<i64>()),
        DataType::ListView(_) => list_view!(column.as_list_view::<i32>()),
        DataType::LargeListView(_) => list_view!(column.as_list_view::<i64>()),
        DataType::FixedSizeList(_, size) => (
            &**column.as_fixed_size_list().values(),
            Box::new(move |row| row * size as usize..(row + 1) * size as usize),
        ),
        _ => return None,
    };
    Some(lists)
}

/// How many levels of lists a column has, and the type of what they hold.
fn shape(column: &dyn Array) -> (usize, &DataType) {
    as_lists(column).map_or((0, column.data_type()), |(items, _)| {
        let (depth, item) = shape(items);
        (depth + 1, item)
    })
}

impl<'a> Features<'a> {
    fn new(column: &'a dyn Array, floats: &'a Narrowing) -> Option<Self> {
        let alone: Span = Box::new(|row| row..row + 1);
        let (values, span) = as_lists(column).unwrap_or((column, alone));
        let (kind, put) = items(values, floats)?;
        let (null_rows, null_items) = (column.logical_nulls(), values.logical_nulls());
        Some(Self { kind, span, put, null_rows, null_items })
    }

    /// Makes the row's `Feature` the content of `out`. A null is a feature of no kind.
    fn encode(&self, row: usize, out: &mut Nest) -> Result<(), &'static str> {
        out.content.clear();
        if is_null(&self.null_rows, row) {
            return Ok(());
        }
        for item in (self.span)(row) {
            if is_null(&self.null_items, item) {
                return Err("a list holds a null, which a feature cannot");
            } else if !(self.put)(item, &mut out.content) {
                let is_float = self.kind == ListKind::Float;
                return Err(if is_float { OVERFLOW } else { "a value is out of range for int64" });
            }
        }
        if self.kind != ListKind::Bytes && !out.content.is_empty() {
            out.wrap(1, None);
        }
        out.wrap(self.kind as u8, None);
        Ok(())
    }
}

impl<'a> Column<'a> {
    fn new(
        (name, key): (&'a str, &'a str),
        column: &'a dyn Array,
        kind: ExampleKind,
        floats: &'a Narrowing,
    ) -> Result<Self> {
        let (depth, item) = shape(column);
        let (values, steps) = match as_lists(column) {
            Some((values, steps)) if depth == 2 && kind == ExampleKind::Sequence => {
                (values, Some(steps))
            }
            _ => (column, None),
        };
        let features = Features::new(values, floats).ok_or_else(|| {
            let item = item.to_string().to_lowercase();
            let item = item.split('(').next().unwrap_or_default();
            let hint = match kind {
                ExampleKind::Example if depth == 2 => "only a SequenceExample has lists of lists",
                _ => "a feature holds integers, floats, strings or bytes, or a list of them",
            };
            Error::usage(format!("column {name:?} is of type {item}{}", "[]".repeat(depth)))
                .with_hint(hint)
        })?;
        Ok(Self { name, key, null_rows: column.logical_nulls(), steps, features })
    }

    /// Appends the row's entry to the first of `maps`, or a feature list's to the second.
    fn encode(
        &self,
        row: usize,
        maps: &mut [Vec<u8>; 2],
        [entry, step]: &mut [Nest; 2],
    ) -> Result<(), &'static str> {
        if is_null(&self.null_rows, row) {
            return Ok(());
        }
        if let Some(steps) = &self.steps {
            entry.content.clear();
            for index in steps(row) {
                self.features.encode(index, step)?;
                put_field(&mut entry.content, 1, &step.content);
            }
        } else {
            self.features.encode(row, entry)?;
        }
        entry.wrap(2, Some(self.key));
        put_field(&mut maps[usize::from(self.steps.is_some())], 1, &entry.content);
        Ok(())
    }
}

/// The name of a column's feature. It undoes what reading does to a feature list whose name the
/// context has too.
fn key_of(schema: &Schema, column: usize) -> &str {
    let depth = |column: usize| shape(&new_empty_array(schema.field(column).data_type())).0;
    let name = schema.field(column).name();
    let is_in_context = |key: &&str| schema.index_of(key).is_ok_and(|other| depth(other) < 2);
    let key = name.strip_prefix("feature_list_").filter(|_| depth(column) == 2);
    key.filter(is_in_context).unwrap_or(name)
}

/// Arrow's Rust library gives a producer's error code only within its own text.
pub fn producer_error(error: &ArrowError) -> Error {
    let text = error.to_string();
    let (preamble, cause) = text.split_once(". Producer error: ").unwrap_or((&text, &text));
    match preamble.ends_with("Error code: 5") {
        true => io::Error::other(cause).into(), // EIO
        false => Error::decode(cause),
    }
}

/// Writes the columns other than `left_out`, and gives the number of records. An error can come
/// after the last of them.
pub fn write_examples(
    mut batches: impl RecordBatchReader,
    kind: ExampleKind,
    left_out: &[String],
    out: &mut dyn Write,
) -> Result<u64> {
    let schema = batches.schema();
    let name = |column: usize| schema.field(column).name();
    let mut order: Vec<_> =
        (0..schema.fields().len()).filter(|column| !left_out.contains(name(*column))).collect();
    order.sort_by_key(|column| name(*column));
    if let Some(pair) = order.windows(2).find(|pair| name(pair[0]) == name(pair[1])) {
        return Err(Error::usage(format!("two columns are called {:?}", name(pair[0]))));
    }
    let floats: Vec<_> = schema.fields().iter().map(|_| Narrowing::default()).collect();
    let names: Vec<_> =
        (0..floats.len()).map(|column| (name(column).as_str(), key_of(&schema, column))).collect();
    for &column in &order {
        let empty = new_empty_array(schema.field(column).data_type());
        Column::new(names[column], &empty, kind, &floats[column])?;
    }
    let (mut written, mut maps, mut record, mut scratch) =
        (0, [Vec::new(), Vec::new()], Vec::new(), Default::default());
    while let Some(batch) = interrupt::unwatched(|| batches.next()) {
        let batch: RecordBatch = batch.map_err(|error| producer_error(&error))?;
        let columns = order
            .iter()
            .map(|&column| Column::new(names[column], batch.column(column), kind, &floats[column]));
        let columns: Vec<_> = columns.collect::<Result<_>>()?;
        for row in 0..batch.num_rows() {
            maps.iter_mut().for_each(Vec::clear);
            for column in &columns {
                let encoded = column.encode(row, &mut maps, &mut scratch);
                encoded.map_err(|cause| {
                    Error::usage(format!("column {:?}, row {written}: {cause}", column.name))
                })?;
            }
            record.clear();
            put_field(&mut record, 1, &maps[0]);
            if !maps[1].is_empty() {
                put_field(&mut record, 2, &maps[1]);
            }
            write_record(out, &record)?;
            written += 1;
        }
        interrupt::poll()?;
    }
    let fault = |&column: &usize| {
        floats[column].fault().map(|cause| format!("column {:?}: {cause}", name(column)))
    };
    order.iter().find_map(fault).map_or(Ok(written), |fault| Err(Error::usage(fault)))
}
