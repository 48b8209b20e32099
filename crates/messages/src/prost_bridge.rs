//! `prost::Message` for the generated structs. It runs on their own codec, because prost's has no
//! byte offsets in its errors, a fixed limit on nesting, and time that grows with depth.

use prost::DecodeError;
use prost::bytes::{Buf, BufMut};
use prost::encoding::{WireType, decode_key, decode_varint, encode_key, encode_varint};
use tfmsg_wire::Reader;

use crate::{Reflect, binary};

pub fn encode(message: &dyn Reflect, buffer: &mut impl BufMut) {
    binary::encode(message).pieces().for_each(|piece| buffer.put_slice(piece));
}

pub fn merge_field(
    message: &mut dyn Reflect,
    mut number: u32,
    mut wire_type: WireType,
    mut buffer: &mut dyn Buf,
) -> Result<(), DecodeError> {
    let mut field = Vec::new();
    let mut open_groups = 0;
    loop {
        encode_key(number, wire_type, &mut field);
        let mut size = 0;
        match wire_type {
            WireType::Varint => encode_varint(decode_varint(&mut buffer)?, &mut field),
            WireType::SixtyFourBit => size = 8,
            WireType::ThirtyTwoBit => size = 4,
            WireType::LengthDelimited => {
                size = decode_varint(&mut buffer)?;
                encode_varint(size, &mut field);
            }
            WireType::StartGroup => open_groups += 1,
            WireType::EndGroup => open_groups -= 1,
        }
        field.put((&mut buffer).take(usize::try_from(size).unwrap_or(usize::MAX)));
        if open_groups <= 0 {
            break;
        }
        (number, wire_type) = decode_key(&mut buffer)?;
    }
    #[expect(deprecated, reason = "an implementation of `Message` has no other way to fail")]
    message
        .merge_wire(&mut Reader::new(&field))
        .map_err(|error| DecodeError::new(error.to_string()))
}

#[cfg(test)]
mod tests {
    use prost::Message;

    use crate::tensorflow::profiler::XStatMetadata;

    #[test]
    fn prost_reads_and_writes_a_struct_and_keeps_unknown_groups() {
        let bytes = b"\x08\x07\x12\x01a\x93\x03\x08\x09\x94\x03";
        let message = XStatMetadata::decode(&bytes[..]).unwrap();
        assert_eq!((message.id, message.name.as_str()), (7, "a"));
        assert_eq!(message.encoded_len(), bytes.len());
        assert_eq!(message.encode_to_vec(), bytes);
        assert!(XStatMetadata::decode(&bytes[..4]).is_err());
    }
}
