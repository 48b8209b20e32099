//! prost's traits for the generated structs and enums. They run tfmsg's codec, because prost's
//! derive drops unknown fields, and has neither byte offsets in its errors nor a limit on memory.

use prost::DecodeError;
use prost::bytes::{Buf, BufMut};
use prost::encoding::{DecodeContext, WireType, skip_field};
use tfmsg_wire::{Error, Limits, Reader, key};

use crate::{Reflect, binary};

pub fn merge(message: &mut dyn Reflect, buffer: &mut dyn Buf) -> Result<(), DecodeError> {
    let size = buffer.remaining();
    if buffer.chunk().len() < size {
        return merge(message, &mut buffer.copy_to_bytes(size));
    }
    binary::merge(message, buffer.chunk(), Limits::default()).map_err(decode_error)?;
    buffer.advance(size);
    Ok(())
}

/// prost reads an embedded message field by field. It has taken the key, and `buffer` goes on to
/// the end of the outermost message.
pub fn merge_field(
    message: &mut dyn Reflect,
    number: u32,
    wire_type: WireType,
    buffer: &mut dyn Buf,
    context: DecodeContext,
) -> Result<(), DecodeError> {
    let key = key(number, wire_type as u32);
    let mut merge_value = |value: &[u8]| {
        let mut budget = Limits::default().budget(value.len());
        let mut reader = Reader::new(value).with_allowance(budget.open());
        message.merge_fields(key, None, &mut reader).map_err(decode_error)
    };
    let mut ahead = Reader::new(buffer.chunk());
    if ahead.skip(key).is_ok() {
        let size = ahead.position();
        merge_value(ahead.since(0))?;
        buffer.advance(size);
        return Ok(());
    }
    // The value goes on in the buffer's next chunk, or is malformed.
    let mut gathering = Gathering { buffer, taken: Vec::new() };
    skip_field(wire_type, number, &mut gathering, context)?;
    merge_value(&gathering.taken)
}

#[expect(deprecated, reason = "an implementation of `Message` has no other way to fail")]
fn decode_error(error: Error) -> DecodeError {
    DecodeError::new(error.to_string())
}

/// A buffer that keeps what is read from it.
struct Gathering<'a> {
    buffer: &'a mut dyn Buf,
    taken: Vec<u8>,
}

impl Buf for Gathering<'_> {
    fn remaining(&self) -> usize {
        self.buffer.remaining()
    }

    fn chunk(&self) -> &[u8] {
        self.buffer.chunk()
    }

    fn advance(&mut self, count: usize) {
        self.taken.put((&mut self.buffer).take(count));
    }
}

/// Also `Debug` and `PartialEq`, which a struct from prost-build asks of its fields.
macro_rules! prost_message {
    ($name:ident, $short_name:expr, $package:expr, $full_name:expr) => {
        impl prost::Message for $name {
            fn encode_raw(&self, buffer: &mut impl prost::bytes::BufMut) {
                crate::binary::encode(self).pieces().for_each(|piece| buffer.put_slice(piece));
            }

            fn merge(
                &mut self,
                mut buffer: impl prost::bytes::Buf,
            ) -> Result<(), prost::DecodeError> {
                crate::prost_traits::merge(self, &mut buffer)
            }

            fn merge_field(
                &mut self,
                number: u32,
                wire_type: prost::encoding::WireType,
                buffer: &mut impl prost::bytes::Buf,
                context: prost::encoding::DecodeContext,
            ) -> Result<(), prost::DecodeError> {
                crate::prost_traits::merge_field(self, number, wire_type, buffer, context)
            }

            #[inline]
            fn encoded_len(&self) -> usize {
                crate::binary::size_bytes(self)
            }

            #[inline]
            fn clear(&mut self) {
                *self = Self::default();
            }
        }

        impl prost::Name for $name {
            const NAME: &'static str = $short_name;
            const PACKAGE: &'static str = $package;

            #[inline]
            fn full_name() -> String {
                $full_name.into()
            }
        }

        impl PartialEq for $name {
            #[inline]
            fn eq(&self, other: &Self) -> bool {
                crate::equal(self, other)
            }
        }

        impl std::fmt::Debug for $name {
            #[inline]
            fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
                out.write_str(
                    &crate::text::print(self, Default::default()).or(Err(std::fmt::Error))?,
                )
            }
        }
    };
}

pub(crate) use prost_message;
