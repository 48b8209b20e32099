//! The values of one feature's column, before they are cut into rows.

use std::sync::Arc;

use arrow_array::{ArrayRef, BinaryArray, Float32Array, Int64Array, StringArray};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use tfmsg_table::check_size;
use tfmsg_wire::memory::Allowance;
use tfmsg_wire::{Error, Reader, Result};

use super::wire::{ListKind, foreign};

pub enum Items {
    Int64(Vec<i64>),
    Float(Vec<f32>),
    Bytes { offsets: Vec<i32>, data: Vec<u8> },
}

impl Items {
    pub fn new(kind: ListKind, capacity: usize) -> Self {
        match kind {
            ListKind::Int64 => Self::Int64(Vec::with_capacity(capacity)),
            ListKind::Float => Self::Float(Vec::with_capacity(capacity)),
            ListKind::Bytes => {
                let mut offsets = Vec::with_capacity(capacity + 1);
                offsets.push(0);
                Self::Bytes { offsets, data: Vec::new() }
            }
        }
    }

    #[inline]
    pub fn len(&self) -> usize {
        match self {
            Self::Int64(items) => items.len(),
            Self::Float(items) => items.len(),
            Self::Bytes { offsets, .. } => offsets.len() - 1,
        }
    }

    #[inline]
    pub fn resize(&mut self, len: usize) {
        match self {
            Self::Int64(items) => items.resize(len, 0),
            Self::Float(items) => items.resize(len, 0.0),
            Self::Bytes { offsets, data } => {
                offsets.resize(len + 1, data.len() as i32);
                data.truncate(offsets[len] as usize);
            }
        }
    }

    /// Makes room, within the memory limit, for the most that `size_bytes` of a list can hold.
    #[inline]
    pub fn reserve(&mut self, size_bytes: usize, allowance: &mut Allowance) -> Result<()> {
        match self {
            Self::Int64(items) => allowance.reserve(items, size_bytes),
            Self::Float(items) => allowance.reserve(items, size_bytes / 4),
            Self::Bytes { offsets, data } => {
                allowance.reserve(offsets, 1).and_then(|()| allowance.reserve(data, size_bytes))
            }
        }
    }

    /// Makes room for `times` as much again as there is, which spares the copies of doubling.
    pub fn expect_more(&mut self, times: f64, allowance: &mut Allowance) -> Result<()> {
        fn grow<T>(items: &mut Vec<T>, times: f64, allowance: &mut Allowance) -> Result<()> {
            allowance.reserve(items, (items.len() as f64 * times) as usize)
        }
        match self {
            Self::Int64(items) => grow(items, times, allowance),
            Self::Float(items) => grow(items, times, allowance),
            Self::Bytes { data, .. } => grow(data, times, allowance),
        }
    }

    /// Appends packed numbers or one string. Gives `None`, perhaps half-way, at anything amiss.
    #[inline]
    pub fn extend_from_payload(&mut self, payload: &[u8], is_text: bool) -> Option<()> {
        match self {
            Self::Int64(items) => {
                let (mut value, mut shift) = (0, 0);
                for byte in payload {
                    value |= u64::from(byte & 0x7f).checked_shl(shift)?;
                    shift += 7;
                    if *byte < 0x80 {
                        items.push(value as i64);
                        (value, shift) = (0, 0);
                    }
                }
                (shift == 0).then_some(())
            }
            Self::Float(items) => {
                let (floats, []) = payload.as_chunks() else { return None };
                items.extend(floats.iter().map(|bytes| f32::from_le_bytes(*bytes)));
                Some(())
            }
            Self::Bytes { .. } if is_text && str::from_utf8(payload).is_err() => None,
            Self::Bytes { offsets, data } => {
                offsets.push((data.len() + payload.len()).try_into().ok()?);
                data.extend_from_slice(payload);
                Some(())
            }
        }
    }

    /// Appends the values of a list, packed or not.
    #[inline]
    pub fn extend(
        &mut self,
        reader: &mut Reader,
        is_text: bool,
        allowance: &mut Allowance,
    ) -> Result<()> {
        while reader.has_more() {
            match (reader.key()?, &mut *self) {
                (0x0a, Self::Int64(items)) => reader.packed(|reader| {
                    allowance.reserve(
                        items,
                        reader.rest().iter().filter(|byte| **byte < 0x80).count(),
                    )?;
                    while reader.has_more() {
                        items.push(reader.varint()? as i64);
                    }
                    Ok(())
                })?,
                (0x0a, Self::Float(items)) => {
                    let (floats, []) = reader.bytes()?.as_chunks() else {
                        return Err(Error::decode("packed floats end within a number")
                            .at(reader.position() as u64));
                    };
                    allowance.reserve(items, floats.len())?;
                    items.extend(floats.iter().map(|bytes| f32::from_le_bytes(*bytes)));
                }
                (0x0a, Self::Bytes { offsets, data }) => {
                    let item = if is_text {
                        reader.string().map_err(as_binary)?.as_bytes()
                    } else {
                        reader.bytes()?
                    };
                    allowance
                        .reserve(offsets, 1)
                        .and_then(|()| allowance.reserve(data, item.len()))?;
                    data.extend_from_slice(item);
                    offsets.push(check_size(data.len())?);
                }
                (0x08, Self::Int64(items)) => {
                    allowance.reserve(items, 1)?;
                    items.push(reader.varint()? as i64);
                }
                (0x0d, Self::Float(items)) => {
                    allowance.reserve(items, 1)?;
                    items.push(f32::from_le_bytes(reader.fixed()?));
                }
                (key, _) => return Err(foreign(reader, key)),
            }
        }
        Ok(())
    }

    pub fn finish(self, is_text: bool, nulls: Option<NullBuffer>) -> ArrayRef {
        match self {
            Self::Int64(items) => Arc::new(Int64Array::new(items.into(), nulls)),
            Self::Float(items) => Arc::new(Float32Array::new(items.into(), nulls)),
            Self::Bytes { offsets, data } if is_text => {
                Arc::new(StringArray::new(OffsetBuffer::new(offsets.into()), data.into(), nulls))
            }
            Self::Bytes { offsets, data } => {
                Arc::new(BinaryArray::new(OffsetBuffer::new(offsets.into()), data.into(), nulls))
            }
        }
    }
}

#[cold]
pub fn as_binary(error: Error) -> Error {
    error.with_hint("the type \"binary\" takes any bytes")
}
