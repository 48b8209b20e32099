//! Protobuf's text format.

mod encoding;
mod lexer;
mod parse;
mod print;

pub use encoding::{decode_characters, decode_head};
pub use parse::{Leniency, parse, parse_into};
pub use print::{PrintOptions, print, print_field};

use tfmsg_schema::{Field, Kind, MessageType};
use tfmsg_wire::memory::Allowance;
use tfmsg_wire::{Error, Result};

use crate::{SCHEMA, Value, default_instance, enum_of, message_of};

fn value_bytes(kind: Kind) -> usize {
    message_of(kind).map_or(16, |message_type| size_of_val(&**default_instance(message_type)))
}

pub(crate) fn count_value(allowance: &mut Allowance, kind: Kind) -> Result<()> {
    allowance.spend(value_bytes(kind))
}

/// A tree's nodes are about half full.
pub(crate) fn count_entry(allowance: &mut Allowance, kind: Kind) -> Result<()> {
    allowance.spend(2 * (16 + value_bytes(kind)))
}

pub(crate) fn unknown_field(message_type: &MessageType, name: &str) -> Error {
    Error::decode(format!("{} has no field {:?}", message_type.name(), excerpt(name)))
        .suggesting(name, message_type.field_names())
}

/// The error for `found` where a value of `kind` should be.
pub(crate) fn bad_value(kind: Kind, found: &str) -> Error {
    let error =
        Error::decode(format!("{:?} is not a valid {}", excerpt(found), SCHEMA.type_name(kind)));
    error.suggesting(found, enum_of(kind).iter().flat_map(|declared| declared.names()))
}

/// A value of an integer or enum `kind`: a member's name, or a number that `integer` reads.
#[inline]
pub(crate) fn whole_value(
    kind: Kind,
    text: &str,
    integer: fn(&str) -> Option<i128>,
) -> Option<Value> {
    let Some(declared) = enum_of(kind) else { return Value::integer(kind, integer(text)?) };
    let number = declared.number_of(text).or_else(|| integer(text)?.try_into().ok())?;
    declared.holds(number).then_some(Value::I32(number))
}

pub(crate) fn oneof_conflict(earlier: &Field) -> Error {
    Error::decode(format!("{} of the same oneof is set already", earlier.name))
}

pub(crate) fn excerpt(text: &str) -> &str {
    text.char_indices().nth(60).map_or(text, |(end, _)| &text[..end])
}
