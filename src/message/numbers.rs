//! Lists of numbers through the buffer protocol, so that arrays cross without a Python loop.

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyMemoryView};
use tfmsg_messages::{EcoVec, List, SCHEMA};
use tfmsg_schema::Kind;

use super::target::Subject;
use crate::cpython::buffer::{has_buffer, numbers_in};
use crate::errors;

pub fn out_of_range(number: &str, kind: Kind) -> String {
    format!("{number} is out of range for {}", SCHEMA.type_name(kind))
}

#[derive(Clone, Copy)]
enum Number {
    Integer(i128),
    Float(f64),
    Bool(bool),
}

/// Fills an empty list from an array. Gives `false` where the object is not an array of numbers
/// that suit the list, so that going through its items gives the answer or the error.
pub fn extend_from_buffer(
    list: &mut dyn List,
    object: &Bound<PyAny>,
    subject: Subject,
) -> PyResult<bool> {
    // The buffer of a masked array still has the values that are masked.
    let is_candidate =
        has_buffer(object) && numbers_in(list).is_some() && !object.hasattr("mask")?;
    let Some(view) = is_candidate.then(|| PyMemoryView::from(object).ok()).flatten() else {
        return Ok(false);
    };
    let dimensions: usize = view.getattr("ndim")?.extract()?;
    if dimensions != 1 {
        return Err(errors::value(format!(
            "{subject}: expected an array of 1 dimension, not {dimensions}"
        )));
    }
    let (format, item_bytes): (String, usize) =
        (view.getattr("format")?.extract()?, view.getattr("itemsize")?.extract()?);
    let native = if cfg!(target_endian = "little") { ['@', '=', '<'] } else { ['@', '=', '>'] };
    let data = view.call_method0("tobytes")?.cast_into::<PyBytes>()?;
    macro_rules! items {
        ($type:ty, $wrap:expr) => {{
            let items = data.as_bytes().as_chunks().0.iter();
            fill(list, subject, items.map(|item| $wrap(<$type>::from_ne_bytes(*item))))
        }};
    }
    fn integer(number: impl Into<i128>) -> Number {
        Number::Integer(number.into())
    }
    match (format.trim_start_matches(native), item_bytes) {
        ("f", 4) => items!(f32, |number| Number::Float(f64::from(number))),
        ("d", 8) => items!(f64, Number::Float),
        ("?", 1) => items!(u8, |byte| Number::Bool(byte != 0)),
        ("b", 1) => items!(i8, integer),
        ("B", 1) => items!(u8, integer),
        ("h", 2) => items!(i16, integer),
        ("H", 2) => items!(u16, integer),
        ("i" | "l", 4) => items!(i32, integer),
        ("I" | "L", 4) => items!(u32, integer),
        ("l" | "q" | "n", 8) => items!(i64, integer),
        ("L" | "Q" | "N", 8) => items!(u64, integer),
        _ => Ok(false),
    }
}

fn fill(
    list: &mut dyn List,
    subject: Subject,
    numbers: impl ExactSizeIterator<Item = Number>,
) -> PyResult<bool> {
    fn whole<T: TryFrom<i128>>(number: Number) -> Option<T> {
        if let Number::Integer(number) = number { number.try_into().ok() } else { None }
    }
    let real = |number| match number {
        Number::Float(number) => Some(number),
        Number::Integer(number) => Some(number as f64),
        Number::Bool(_) => None,
    };
    let converted = match subject.field.kind {
        Kind::Float => convert(list, numbers, |number| real(number).map(|wide| wide as f32)),
        Kind::Double => convert(list, numbers, real),
        Kind::Bool => convert(list, numbers, |number| {
            if let Number::Bool(value) = number { Some(value) } else { None }
        }),
        Kind::Int32 | Kind::Sint32 | Kind::Sfixed32 | Kind::Enum(_) => {
            convert(list, numbers, whole::<i32>)
        }
        Kind::Uint32 | Kind::Fixed32 => convert(list, numbers, whole::<u32>),
        Kind::Uint64 | Kind::Fixed64 => convert(list, numbers, whole::<u64>),
        _ => convert(list, numbers, whole::<i64>),
    };
    match converted {
        Err(Number::Integer(number)) if subject.field.kind != Kind::Bool => Err(errors::value(
            format!("{subject}: {}", out_of_range(&number.to_string(), subject.field.kind)),
        )),
        _ => Ok(converted.is_ok()),
    }
}

/// Fails with the first number that does not suit.
fn convert<T: Clone + Default + 'static>(
    list: &mut dyn List,
    numbers: impl ExactSizeIterator<Item = Number>,
    suit: impl Fn(Number) -> Option<T>,
) -> Result<(), Number> {
    let mut items = EcoVec::from_elem(T::default(), numbers.len());
    for (item, number) in items.make_mut().iter_mut().zip(numbers) {
        *item = suit(number).ok_or(number)?;
    }
    *list.typed_mut().expect("the list is of its field's kind") = items;
    Ok(())
}
