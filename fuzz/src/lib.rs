//! What must hold of each parser on any input.
//!
//! Each module is a target. Its `check` panics where a rule is broken, and says whether the input
//! was accepted. Its `seeds` are valid inputs for the fuzzer and the tests to change.

pub mod features;
pub mod messages;
pub mod records;
pub mod riegeli;
pub mod scan;
#[cfg(test)]
mod seeded;
pub mod text;
pub mod trace;

use tfmsg_messages::{SCHEMA, binary};
use tfmsg_table::{Cell, Table, Value, value_at};
use tfmsg_wire::{Limits, Result};

pub struct Target {
    pub name: &'static str,
    pub check: fn(&[u8]) -> bool,
    pub seeds: fn() -> Vec<Vec<u8>>,
}

macro_rules! targets {
    ($($name:ident),*) => {
        [$(Target { name: stringify!($name), check: $name::check, seeds: $name::seeds }),*]
    };
}

pub const TARGETS: [Target; 7] = targets!(messages, text, trace, scan, riegeli, records, features);

type Rows = Vec<Vec<Cell<'static>>>;

/// A list as cells: its length, and then the cells of each item.
fn list<'a>(items: impl ExactSizeIterator<Item = Vec<Cell<'a>>>) -> Vec<Cell<'a>> {
    [Cell::Uint(items.len() as u64)].into_iter().chain(items.flatten()).collect()
}

fn flat(value: Value) -> Vec<Cell<'static>> {
    match value {
        Value::Cell(cell) => vec![cell.to_static()],
        Value::List(items, rows) => list(rows.map(|row| flat(value_at(items, row)))),
    }
}

fn rows(table: Result<Table>) -> Result<Rows> {
    let mut rows = Vec::new();
    for batch in table?.batches() {
        let batch = batch?;
        let row = |row| batch.columns().iter().flat_map(|c| flat(value_at(c, row))).collect();
        rows.extend((0..batch.num_rows()).map(row));
    }
    Ok(rows)
}

/// The wire form of a message that is written as text.
fn wire(full_name: &str, text: &str) -> Vec<u8> {
    let message_type = SCHEMA.message(full_name).expect("a type of the schema");
    let message = tfmsg_messages::text::parse(message_type, text, Limits::default());
    binary::encode(&*message.expect("a valid seed")).to_vec()
}

/// An input's first byte chooses its options.
fn with_options(options: &[u8], data: &[u8]) -> Vec<Vec<u8>> {
    options.iter().map(|option| [&[*option], data].concat()).collect()
}
