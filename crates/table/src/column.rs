//! Builds one Arrow array from cells.

use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_array::builder::{
    BinaryBuilder, Float64Builder, Int64Builder, StringBuilder, UInt64Builder,
};
use arrow_schema::DataType;
use tfmsg_wire::{Error, Result};

use crate::Cell;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum ColumnType {
    Int64,
    Uint64,
    Float64,
    String,
    Binary,
}

impl ColumnType {
    pub const ALL: [Self; 5] =
        [Self::Int64, Self::Uint64, Self::Float64, Self::String, Self::Binary];

    pub fn data_type(self) -> DataType {
        match self {
            Self::Int64 => DataType::Int64,
            Self::Uint64 => DataType::UInt64,
            Self::Float64 => DataType::Float64,
            Self::String => DataType::Utf8,
            Self::Binary => DataType::Binary,
        }
    }
}

pub enum Column {
    Int64(Int64Builder),
    Uint64(UInt64Builder),
    Float64(Float64Builder),
    String(StringBuilder),
    Binary(BinaryBuilder),
}

impl Column {
    pub fn new(column_type: ColumnType, rows: usize) -> Self {
        match column_type {
            ColumnType::Int64 => Self::Int64(Int64Builder::with_capacity(rows)),
            ColumnType::Uint64 => Self::Uint64(UInt64Builder::with_capacity(rows)),
            ColumnType::Float64 => Self::Float64(Float64Builder::with_capacity(rows)),
            ColumnType::String => Self::String(StringBuilder::with_capacity(rows, 0)),
            ColumnType::Binary => Self::Binary(BinaryBuilder::with_capacity(rows, 0)),
        }
    }

    /// Appends a cell of the column's type; one of any other type is a null.
    #[inline]
    pub fn push(&mut self, cell: &Cell) -> Result<()> {
        match (self, cell) {
            (Self::Int64(column), Cell::Int(value)) => column.append_value(*value),
            (Self::Uint64(column), Cell::Uint(value)) => column.append_value(*value),
            (Self::Float64(column), Cell::Float(value)) => column.append_value(*value),
            (column, Cell::Text(value)) => column.push_text(value)?,
            (Self::Binary(column), Cell::Bytes(value)) => {
                check_size(column.values_slice().len() + value.len())?;
                column.append_value(value);
            }
            (column, _) => column.push_null(),
        }
        Ok(())
    }

    #[inline]
    pub fn push_text(&mut self, text: &str) -> Result<()> {
        match self {
            Self::String(column) => check_size(column.values_slice().len() + text.len())
                .map(|_| column.append_value(text))?,
            other => other.push_null(),
        }
        Ok(())
    }

    #[inline]
    pub fn push_null(&mut self) {
        match self {
            Self::Int64(column) => column.append_null(),
            Self::Uint64(column) => column.append_null(),
            Self::Float64(column) => column.append_null(),
            Self::String(column) => column.append_null(),
            Self::Binary(column) => column.append_null(),
        }
    }

    pub fn finish(self) -> ArrayRef {
        match self {
            Self::Int64(mut column) => Arc::new(column.finish()),
            Self::Uint64(mut column) => Arc::new(column.finish()),
            Self::Float64(mut column) => Arc::new(column.finish()),
            Self::String(mut column) => Arc::new(column.finish()),
            Self::Binary(mut column) => Arc::new(column.finish()),
        }
    }
}

/// Arrow's offsets have 32 bits.
#[inline]
pub fn check_size(size: usize) -> Result<i32> {
    i32::try_from(size).map_err(|_| Error::limit("one column of one batch would pass 2 GiB"))
}
