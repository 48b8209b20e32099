//! One value of a table.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::ops::Range;

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type, Int32Type, Int64Type, UInt64Type};
use arrow_schema::DataType;

/// Cells compare as values of one column do, with floats by their bits and nulls last.
#[derive(Clone, Debug)]
pub enum Cell<'a> {
    Bool(bool),
    Int(i64),
    Uint(u64),
    Float(f64),
    Text(Cow<'a, str>),
    Bytes(Cow<'a, [u8]>),
    Null,
}

impl Cell<'_> {
    pub fn to_static(&self) -> Cell<'static> {
        match self {
            Self::Bool(value) => Cell::Bool(*value),
            Self::Int(value) => Cell::Int(*value),
            Self::Uint(value) => Cell::Uint(*value),
            Self::Float(value) => Cell::Float(*value),
            Self::Text(value) => Cell::Text(value.to_string().into()),
            Self::Bytes(value) => Cell::Bytes(value.to_vec().into()),
            Self::Null => Cell::Null,
        }
    }

    /// The size of its text or bytes.
    #[inline]
    pub fn size_bytes(&self) -> usize {
        self.key().2.len()
    }

    #[inline]
    fn key(&self) -> (bool, i128, &[u8]) {
        match self {
            Self::Bool(value) => (false, (*value).into(), &[]),
            Self::Int(value) => (false, (*value).into(), &[]),
            Self::Uint(value) => (false, (*value).into(), &[]),
            Self::Float(value) => {
                let bits = value.to_bits() as i64;
                (false, (if bits < 0 { bits ^ i64::MAX } else { bits }).into(), &[])
            }
            Self::Text(value) => (false, 0, value.as_bytes()),
            Self::Bytes(value) => (false, 0, value),
            Self::Null => (true, 0, &[]),
        }
    }
}

impl PartialEq for Cell<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl Eq for Cell<'_> {}

impl PartialOrd for Cell<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Cell<'_> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.key().cmp(&other.key())
    }
}

impl Hash for Cell<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        let (_, number, bytes) = self.key();
        if bytes.is_empty() { state.write_u64(number as u64) } else { state.write(bytes) }
    }
}

impl From<i64> for Cell<'_> {
    fn from(value: i64) -> Self {
        Self::Int(value)
    }
}

impl<'a> From<&'a str> for Cell<'a> {
    fn from(value: &'a str) -> Self {
        Self::Text(value.into())
    }
}

impl<'a, T: Into<Cell<'a>>> From<Option<T>> for Cell<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

/// What a row of a column holds. A list can be long, so its items stay in their array.
pub enum Value<'a> {
    Cell(Cell<'a>),
    List(&'a dyn Array, Range<usize>),
}

/// The value in a row of an array of one of the types that tfmsg's tables have.
pub fn value_at(array: &dyn Array, row: usize) -> Value<'_> {
    if array.is_null(row) {
        return Value::Cell(Cell::Null);
    }
    Value::Cell(match array.data_type() {
        DataType::Boolean => Cell::Bool(array.as_boolean().value(row)),
        DataType::Int64 => Cell::Int(array.as_primitive::<Int64Type>().value(row)),
        DataType::UInt64 => Cell::Uint(array.as_primitive::<UInt64Type>().value(row)),
        DataType::Float64 => Cell::Float(array.as_primitive::<Float64Type>().value(row)),
        DataType::Float32 => Cell::Float(array.as_primitive::<Float32Type>().value(row).into()),
        DataType::Utf8 => array.as_string::<i32>().value(row).into(),
        DataType::Binary => Cell::Bytes(array.as_binary::<i32>().value(row).into()),
        DataType::Dictionary(..) => {
            let dictionary = array.as_dictionary::<Int32Type>();
            return value_at(dictionary.values(), dictionary.keys().value(row) as usize);
        }
        DataType::List(_) => {
            let list = array.as_list::<i32>();
            let offsets = list.value_offsets();
            return Value::List(list.values(), offsets[row] as usize..offsets[row + 1] as usize);
        }
        other => unreachable!("no table has a column of {other}"),
    })
}
