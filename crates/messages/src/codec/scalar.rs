//! A codec for each of protobuf's scalar types.

use ecow::{EcoBytes, EcoString};
use tfmsg_wire::{DELIMITED, FIXED32, FIXED64, Reader, Result, VARINT, Writer};

use super::Codec;

macro_rules! codecs {
    ($wire_type:expr; $($name:ident: $type:ty, $read:expr, $write:expr;)*) => {$(
        #[allow(dead_code, reason = "the schema need not use every type")]
        pub struct $name;

        impl Codec for $name {
            type Value = $type;
            const WIRE_TYPE: u32 = $wire_type;

            #[inline]
            fn merge(value: &mut $type, reader: &mut Reader) -> Result<()> {
                let read: fn(&mut Reader) -> Result<$type> = $read;
                *value = read(reader)?;
                Ok(())
            }

            #[inline]
            fn write(value: &$type, writer: &mut Writer) {
                let write: fn(&$type, &mut Writer) = $write;
                write(value, writer);
            }
        }
    )*};
}

macro_rules! fixed_codecs {
    ($wire_type:expr; $($name:ident: $type:ty),*) => {
        codecs!($wire_type; $(
            $name: $type, |r| r.fixed().map(<$type>::from_le_bytes), |v, w| w.bytes(&v.to_le_bytes());
        )*);
    };
}

codecs! { VARINT;
    Int32: i32, |r| Ok(r.varint()? as i32), |v, w| w.varint(*v as u64);
    Int64: i64, |r| Ok(r.varint()? as i64), |v, w| w.varint(*v as u64);
    Uint32: u32, |r| Ok(r.varint()? as u32), |v, w| w.varint((*v).into());
    Uint64: u64, |r| r.varint(), |v, w| w.varint(*v);
    Sint32: i32, |r| Ok(unzigzag((r.varint()? as u32).into()) as i32), |v, w| w.varint(zigzag((*v).into()));
    Sint64: i64, |r| r.varint().map(unzigzag), |v, w| w.varint(zigzag(*v));
    Bool: bool, |r| Ok(r.varint()? != 0), |v, w| w.varint((*v).into());
}
fixed_codecs!(FIXED32; Float: f32, Fixed32: u32, Sfixed32: i32);
fixed_codecs!(FIXED64; Double: f64, Fixed64: u64, Sfixed64: i64);
codecs! { DELIMITED;
    String: EcoString, read_string, |v, w| write_bytes(v.as_bytes(), w);
    Bytes: EcoBytes, read_bytes, |v, w| write_bytes(v, w);
}

fn zigzag(value: i64) -> u64 {
    ((value << 1) ^ (value >> 63)) as u64
}

fn unzigzag(raw: u64) -> i64 {
    (raw >> 1) as i64 ^ -((raw & 1) as i64)
}

#[inline(never)]
fn read_string(reader: &mut Reader) -> Result<EcoString> {
    let text = reader.string()?;
    reader.allowance.spend(text.len())?;
    Ok(crate::copy_str(text))
}

#[inline(never)]
fn read_bytes(reader: &mut Reader) -> Result<EcoBytes> {
    let bytes = reader.bytes()?;
    reader.allowance.spend(bytes.len())?;
    Ok(crate::copy_bytes(bytes))
}

#[inline(never)]
fn write_bytes(bytes: &[u8], writer: &mut Writer) {
    writer.bytes(bytes);
    writer.varint(bytes.len() as u64);
}
