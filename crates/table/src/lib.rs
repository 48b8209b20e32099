//! Every tabular result: a schema, and a way to produce its batches any number of times.

#![deny(unsafe_code)]

mod cell;
mod column;
mod row;
mod table;
mod text;

pub use arrow_array::ArrayRef;
pub use cell::{Cell, Value, value_at};
pub use column::{Column, ColumnType, check_size};
pub use row::{ColumnValue, Row, fitted};
pub use table::{Batches, Loss, Table, batch, in_file_order, in_rounds};
pub use text::{TextFormat, write_text};
