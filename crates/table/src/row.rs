//! Typed rows. A row's struct is declared once, and the table's schema follows from it.

use std::sync::Arc;

use arrow_array::{
    ArrayRef, BooleanArray, Float64Array, Int64Array, ListArray, StringArray, UInt64Array,
};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::{Field, Schema};
use tfmsg_messages::EcoString;
use tfmsg_wire::{Error, Result, interrupt, memory};

use crate::table::{ROWS_PER_BATCH, TEXT_BYTES_PER_BATCH};
use crate::{Table, batch, check_size};

/// What a column of a typed row can hold.
pub trait ColumnValue: Sized {
    fn array(values: Vec<Option<&Self>>, column: &str) -> Result<ArrayRef>;
    /// What it takes beyond a number.
    fn size_bytes(&self) -> usize {
        0
    }
}

macro_rules! plain_values {
    ($($rust:ty: $array:ty),*) => {$(
        impl ColumnValue for $rust {
            fn array(values: Vec<Option<&Self>>, _: &str) -> Result<ArrayRef> {
                Ok(Arc::new(values.into_iter().map(Option::<&Self>::copied).collect::<$array>()))
            }
        }
    )*};
}

plain_values!(i64: Int64Array, u64: UInt64Array, f64: Float64Array, bool: BooleanArray);

/// Sums have 128 bits, so that one too large for its column is an error and never wraps.
pub fn fitted(sum: i128, column: &str) -> Result<i64> {
    i64::try_from(sum)
        .map_err(|_| Error::limit(format!("a sum in {column} is {sum}, which overflows 64 bits")))
}

impl ColumnValue for i128 {
    fn array(values: Vec<Option<&Self>>, column: &str) -> Result<ArrayRef> {
        let sums = values.into_iter().map(|sum| sum.map(|sum| fitted(*sum, column)).transpose());
        Ok(Arc::new(sums.collect::<Result<Int64Array>>()?))
    }
}

impl ColumnValue for EcoString {
    fn array(values: Vec<Option<&Self>>, _: &str) -> Result<ArrayRef> {
        check_size(values.iter().flatten().map(|text| text.len()).sum())?;
        Ok(Arc::new(values.into_iter().map(|text| Some(text?.as_str())).collect::<StringArray>()))
    }

    fn size_bytes(&self) -> usize {
        self.len()
    }
}

impl<T: ColumnValue> ColumnValue for Option<T> {
    fn array(values: Vec<Option<&Self>>, column: &str) -> Result<ArrayRef> {
        T::array(values.into_iter().map(|value| value?.as_ref()).collect(), column)
    }

    fn size_bytes(&self) -> usize {
        self.as_ref().map_or(0, T::size_bytes)
    }
}

impl<T: ColumnValue> ColumnValue for Vec<T> {
    fn array(lists: Vec<Option<&Self>>, column: &str) -> Result<ArrayRef> {
        let items: Vec<_> = lists.iter().copied().flatten().flatten().map(Some).collect();
        check_size(items.len())?;
        let items = T::array(items, column)?;
        Ok(Arc::new(ListArray::new(
            Arc::new(Field::new_list_field(items.data_type().clone(), true)),
            OffsetBuffer::from_lengths(lists.iter().map(|list| list.map_or(0, Vec::len))),
            items,
            Some(lists.iter().map(Option::is_some).collect::<NullBuffer>()),
        )))
    }

    fn size_bytes(&self) -> usize {
        self.iter().map(|item| 8 + item.size_bytes()).sum()
    }
}

/// Implemented by [`row!`](crate::row).
pub trait Row: Sized {
    /// Each column's name and values.
    fn columns(rows: &[Self]) -> Result<Vec<(&'static str, ArrayRef)>>;
    fn size_bytes(&self) -> usize;
}

/// Declares a struct whose fields are a table's columns, in order.
#[macro_export]
macro_rules! row {
    ($(#[$meta:meta])* $vis:vis struct $name:ident {
        $($(#[$field_meta:meta])* $field_vis:vis $field:ident: $type:ty),* $(,)?
    }) => {
        $(#[$meta])*
        $vis struct $name { $($(#[$field_meta])* $field_vis $field: $type),* }

        impl $crate::Row for $name {
            fn columns(rows: &[Self]) -> tfmsg_wire::Result<Vec<(&'static str, $crate::ArrayRef)>> {
                Ok(vec![$({
                    let name = stringify!($field).trim_start_matches("r#");
                    let values = rows.iter().map(|row| Some(&row.$field)).collect();
                    (name, $crate::ColumnValue::array(values, name)?)
                }),*])
            }

            fn size_bytes(&self) -> usize {
                0 $(+ $crate::ColumnValue::size_bytes(&self.$field))*
            }
        }
    };
}

impl Table {
    /// The rows, without the columns that are `left_out`.
    pub fn from_rows<R: Row>(rows: impl IntoIterator<Item = R>, left_out: &[&str]) -> Result<Self> {
        let kept = |rows: &[R]| {
            R::columns(rows).map(|all| all.into_iter().filter(|(name, _)| !left_out.contains(name)))
        };
        let fields =
            kept(&[])?.map(|(name, none)| Field::new(name, none.data_type().clone(), true));
        let (schema, mut batches) = (Arc::new(Schema::new(fields.collect::<Vec<_>>())), Vec::new());
        let mut rows = rows.into_iter().peekable();
        while rows.peek().is_some() {
            let (mut part, mut text_bytes) = (Vec::new(), 0);
            while part.len() < ROWS_PER_BATCH
                && let Some(row) = rows.next_if(|_| text_bytes <= TEXT_BYTES_PER_BATCH)
            {
                text_bytes += row.size_bytes();
                part.push(row);
            }
            memory::check_room(2 * text_bytes + size_of_val(&part[..]))?;
            let arrays = kept(&part)?.map(|(_, array)| array);
            batches.push(batch(&schema, part.len(), arrays.collect())?);
            interrupt::poll()?;
        }
        Ok(Self::from_batches(schema, batches))
    }
}
