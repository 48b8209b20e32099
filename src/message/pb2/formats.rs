//! The wire format, text and JSON, through the parsers and printers of the immutable classes.

use pyo3::prelude::*;
use pyo3::types::PyString;
use tfmsg_messages::{Shared, View, binary, json, text, unshare};
use tfmsg_wire::Limits;

use super::{MutableMessage, edits};
use crate::gil::{LARGE_BYTES, released_if};
use crate::message::{files, to_python};
use crate::streams::bytes_like;
use crate::{Object, names};

/// Merges the bytes into `message`, and gives their length too.
#[inline]
pub fn decode(mut message: Shared, data: &Object, max_depth: u32) -> PyResult<(Shared, usize)> {
    let (py, data) = (data.py(), bytes_like(data, "serialized")?);
    let (data, limits) = (data.as_bytes(), Limits { max_depth, ..Limits::default() });
    let merge = || binary::merge(unshare(&mut message), data, limits);
    if let Err(error) = released_if(py, data.len() >= LARGE_BYTES, merge) {
        return Err(PyErr::from_value(names::CATCHABLE.call(py, (error.into_value(py),))?));
    }
    Ok((message, data.len()))
}

/// Return the values of a `tfmsg.pb2` message as an immutable one, and anything else as it is.
#[pyfunction]
pub fn frozen<'py>(value: &Object<'py>) -> PyResult<Object<'py>> {
    let Ok(mutable) = value.cast::<MutableMessage>() else { return Ok(value.clone()) };
    to_python::message(value.py(), View::new(mutable.get().snapshot(value.py())))
}

#[pyfunction]
pub fn merge_text(
    py: Python,
    message: &MutableMessage,
    text: &str,
    overwrites: bool,
    skips_unknown_fields: bool,
    takes_numbers: bool,
    max_depth: Option<u32>,
) -> PyResult<()> {
    let handle = message.0.get(py);
    let max_depth = handle.room()?.min(max_depth.unwrap_or(u32::MAX));
    let limits = Limits { max_depth, ..Limits::default() };
    let leniency = text::Leniency { overwrites, skips_unknown_fields, takes_numbers };
    let mut parsed = handle.read(edits::outline);
    let parse = || text::parse_into(unshare(&mut parsed), text, limits, leniency);
    released_if(py, text.len() >= LARGE_BYTES, parse)?;
    // Text without a field does not make a stub present.
    let has_fields =
        text.lines().any(|line| !matches!(line.trim_start().chars().next(), None | Some('#')));
    handle.edit(|forest, node| _ = has_fields.then(|| forest.merge(node, &*parsed)))
}

#[pyfunction]
pub fn print_json<'py>(
    py: Python<'py>,
    message: &MutableMessage,
    indent: Option<usize>,
    declared_names: bool,
    numbers_enums: bool,
    prints_defaults: bool,
    unquotes_integers: bool,
) -> PyResult<Bound<'py, PyString>> {
    let options = json::PrintOptions {
        indent,
        declared_names,
        refuses_unknown: false,
        numbers_enums,
        prints_defaults,
        unquotes_integers,
    };
    files::printed(py, &*message.snapshot(py), |message| json::print(message, options))
}
