//! Equality by content: floats by their bits, and unknown fields counted.

use crate::{FieldRef, Reflect, ValueRef};

pub fn equal(a: &dyn Reflect, b: &dyn Reflect) -> bool {
    let message_type = a.message_type();
    message_type.id == b.message_type().id
        && (std::ptr::addr_eq(a, b)
            || a.unknown().bytes() == b.unknown().bytes()
                && (0..message_type.fields.len()).all(|i| equal_fields(a.field(i), b.field(i))))
}

pub fn equal_fields(a: FieldRef, b: FieldRef) -> bool {
    match (a, b) {
        (FieldRef::Absent, FieldRef::Absent) => true,
        (FieldRef::One(a), FieldRef::One(b)) => equal_values(a, b),
        (FieldRef::List(a), FieldRef::List(b)) => {
            a.len() == b.len() && a.values().zip(b.values()).all(|(a, b)| equal_values(a, b))
        }
        (FieldRef::Map(a), FieldRef::Map(b)) => {
            let same = |(a, b): ((_, _), (_, _))| equal_values(a.0, b.0) && equal_values(a.1, b.1);
            a.len() == b.len() && (a.is_empty() || a.entries().zip(b.entries()).all(same))
        }
        _ => false,
    }
}

pub fn equal_values(a: ValueRef, b: ValueRef) -> bool {
    use ValueRef::*;
    match (a, b) {
        (Bool(a), Bool(b)) => a == b,
        (I32(a), I32(b)) => a == b,
        (I64(a), I64(b)) => a == b,
        (U32(a), U32(b)) => a == b,
        (U64(a), U64(b)) => a == b,
        (F32(a), F32(b)) => a.to_bits() == b.to_bits(),
        (F64(a), F64(b)) => a.to_bits() == b.to_bits(),
        (Str(a), Str(b)) => a == b,
        (Bytes(a), Bytes(b)) => a == b,
        (Message(a), Message(b)) => equal(a, b),
        _ => false,
    }
}
