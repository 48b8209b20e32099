//! A feature's values as the items of an array of another width.

use half::{bf16, f16};
use tfmsg_wire::{Error, Result};

use super::items::Items;
use super::wire::ListKind;

/// Appends the first `count` items in the machine's byte order.
type Append = fn(&Items, usize, &mut Vec<u8>) -> Result<()>;

#[derive(Clone, Copy)]
pub struct NumberType {
    pub kind: ListKind,
    pub size_bytes: usize,
    pub append: Append,
}

#[cold]
fn too_large(value: impl std::fmt::Debug, type_name: &str) -> Error {
    Error::decode(format!("the value {value:?} does not fit {type_name}"))
}

macro_rules! number_type {
    ($kind:ident, $name:literal, $to:ty, $fits:expr, $convert:expr) => {{
        let append: Append = |items, count, out| {
            let Items::$kind(values) = items else {
                unreachable!("the items are of the type's kind")
            };
            if let Some(value) = values[..count].iter().find(|value| !$fits(**value)) {
                return Err(too_large(value, $name));
            }
            out.extend(
                values[..count].iter().flat_map(|value| <$to>::to_ne_bytes($convert(*value))),
            );
            Ok(())
        };
        NumberType { kind: ListKind::$kind, size_bytes: size_of::<$to>(), append }
    }};
}

macro_rules! integer {
    ($name:literal, $to:ty) => {
        number_type!(Int64, $name, $to, |value| <$to>::try_from(value).is_ok(), |value| value
            as $to)
    };
}

impl NumberType {
    /// By NumPy's name for it.
    pub fn from_name(name: &str) -> Option<Self> {
        Some(match name {
            "int8" => integer!("int8", i8),
            "int16" => integer!("int16", i16),
            "int32" => integer!("int32", i32),
            "int64" => number_type!(Int64, "int64", i64, always, i64::from),
            "uint8" => integer!("uint8", u8),
            "uint16" => integer!("uint16", u16),
            "uint32" => integer!("uint32", u32),
            "uint64" => integer!("uint64", u64),
            "float16" => number_type!(Float, "float16", f16, fits_f16, f16::from_f32),
            "bfloat16" => number_type!(Float, "bfloat16", bf16, fits_bf16, bf16::from_f32),
            "float32" => number_type!(Float, "float32", f32, always, f32::from),
            "float64" => number_type!(Float, "float64", f64, always, f64::from),
            _ => return None,
        })
    }
}

fn always<T>(_: T) -> bool {
    true
}

fn fits_f16(value: f32) -> bool {
    !value.is_finite() || f16::from_f32(value).is_finite()
}

fn fits_bf16(value: f32) -> bool {
    !value.is_finite() || bf16::from_f32(value).is_finite()
}
