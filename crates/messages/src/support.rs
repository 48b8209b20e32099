//! Everything that generated code refers to, as `rt::…`.

pub use std::sync::Arc;

pub use ecow::{EcoBytes, EcoString, EcoVec};
pub use tfmsg_wire::{Error, Reader, Result, Writer};

pub use crate::codec::*;
pub use crate::{FieldMut, FieldRef, Reflect, SortedMap, Unknown};

use crate::{Element, Shared, generated::MESSAGES};

pub fn construct<T: Reflect + Default>() -> Shared {
    Arc::new(T::default())
}

#[inline]
pub fn optional(value: Option<&impl Element>) -> FieldRef<'_> {
    value.map_or(FieldRef::Absent, |value| FieldRef::One(value.get()))
}

#[inline]
pub fn string_bytes(field: FieldRef) -> usize {
    if let FieldRef::One(value) = field { value.string_bytes() } else { 0 }
}

#[cold]
pub fn no_such_field() -> ! {
    unreachable!("field indices come from the type's own table")
}

/// Adds the name of the field that `key` belongs to, if the message declares it.
#[cold]
pub fn locate(error: Error, message_id: usize, key: u32) -> Error {
    match MESSAGES[message_id].fields.iter().find(|field| field.number == key >> 3) {
        Some(field) => error.in_field(field.name),
        None => error,
    }
}

/// Makes `$variant` the member of a oneof that is set, and gives its value.
macro_rules! select {
    ($oneof:expr, $variant:path) => {{
        if !matches!($oneof, Some($variant(_))) {
            $oneof = Some($variant(Default::default()));
        }
        match &mut $oneof {
            Some($variant(value)) => value,
            _ => unreachable!(),
        }
    }};
}

pub(crate) use {crate::prost_traits::prost_message, select};
