//! How each kind and shape of field is read and written. Generated code calls these.

mod map;
mod repeated;
pub mod scalar;

use std::sync::Arc;

use tfmsg_wire::{DELIMITED, Reader, Result, Writer};

pub use map::{read_entry, write_map};
pub use repeated::*;

use crate::generated::ENUMS;
use crate::{Element, Reflect, Unknown};

pub trait Codec {
    type Value: Element + Clone + Default;
    const WIRE_TYPE: u32;

    fn merge(value: &mut Self::Value, reader: &mut Reader) -> Result<()>;
    fn write(value: &Self::Value, writer: &mut Writer);
}

// These two take `dyn` so that the framing is compiled once, not once for each field.
fn merge_child(child: &mut dyn Reflect, reader: &mut Reader) -> Result<()> {
    reader.allowance.spend(size_of_val(child))?;
    reader.message(|reader| child.merge_wire(reader))
}

fn write_child(child: &dyn Reflect, writer: &mut Writer) {
    writer.delimited(|writer| child.write_wire(writer));
}

/// A message in a list or a map.
impl<T: Reflect + Clone + Default> Codec for T {
    type Value = T;
    const WIRE_TYPE: u32 = DELIMITED;

    #[inline(always)]
    fn merge(value: &mut T, reader: &mut Reader) -> Result<()> {
        reader.message(|reader| value.merge_wire(reader))
    }

    #[inline(always)]
    fn write(value: &T, writer: &mut Writer) {
        writer.delimited(|writer| value.write_wire(writer));
    }
}

/// A message in a singular field.
impl<T: Reflect + Clone + Default> Codec for Arc<T> {
    type Value = Arc<T>;
    const WIRE_TYPE: u32 = DELIMITED;

    fn merge(value: &mut Arc<T>, reader: &mut Reader) -> Result<()> {
        merge_child(Arc::<T>::make_mut(value), reader)
    }

    fn write(value: &Arc<T>, writer: &mut Writer) {
        write_child(&**value, writer);
    }
}

#[inline]
fn write_field<C: Codec>(key: u32, value: &C::Value, writer: &mut Writer) {
    C::write(value, writer);
    writer.key(key);
}

#[inline]
pub fn write_implicit<C: Codec>(key: u32, value: &C::Value, writer: &mut Writer) {
    if !value.get().is_zero() {
        write_field::<C>(key, value, writer);
    }
}

#[inline]
pub fn write_optional<C: Codec>(key: u32, value: Option<&C::Value>, writer: &mut Writer) {
    if let Some(value) = value {
        write_field::<C>(key, value, writer);
    }
}

/// Reads a proto2 enum. A number that it does not declare becomes an unknown field.
pub fn read_closed_enum(
    enum_id: usize,
    key: u32,
    unknown: &mut Unknown,
    reader: &mut Reader,
) -> Result<Option<i32>> {
    let raw = reader.varint()?;
    let known = ENUMS[enum_id].holds(raw as i32);
    if !known {
        unknown.keep_varint(key, raw);
    }
    Ok(known.then_some(raw as i32))
}
