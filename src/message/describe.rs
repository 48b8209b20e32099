//! Finds types by name, and hands their tables to `tfmsg._messages.descriptors`.

use pyo3::prelude::*;
use pyo3::types::PyDict;
use tfmsg_messages::SCHEMA;
use tfmsg_schema::{Field, Kind, MessageType, Shape};

use super::classes;
use crate::{Object, errors};

pub(super) fn find_message(full_name: &str) -> PyResult<&'static MessageType> {
    SCHEMA.message(full_name).ok_or_else(|| {
        let same_name = SCHEMA.messages.iter().filter(|known| known.name() == full_name);
        let same_name: Vec<_> = same_name.map(|known| known.full_name).collect();
        let known = if same_name.is_empty() { message_types() } else { same_name };
        let text = format!("no message type is called {full_name:?}");
        errors::missing_key(errors::with_suggestion(text, full_name, known))
    })
}

fn find_enum(full_name: &str) -> PyResult<usize> {
    let found = SCHEMA.enums.binary_search_by_key(&full_name, |known| known.full_name);
    found.map_err(|_| errors::missing_key(full_name.to_owned()))
}

/// Return the class of the message type with this full name, or raise KeyError.
///
/// >>> message_type("tensorflow.profiler.XSpace") is XSpace
/// True
#[pyfunction]
pub fn message_type<'py>(py: Python<'py>, full_name: &str) -> PyResult<Object<'py>> {
    Ok(classes::message_class(py, find_message(full_name)?)?.object(py))
}

/// Return the full names of all message types, sorted.
#[pyfunction]
pub fn message_types() -> Vec<&'static str> {
    SCHEMA.messages.iter().map(|known| known.full_name).collect()
}

#[pyfunction]
pub fn enum_type(py: Python, full_name: &str) -> PyResult<&'static Py<PyAny>> {
    Ok(&classes::enum_class(py, find_enum(full_name)?)?.class)
}

#[pyfunction]
pub fn enum_types() -> Vec<&'static str> {
    SCHEMA.enums.iter().map(|known| known.full_name).collect()
}

/// The values, and whether the enum is closed.
#[pyfunction]
pub fn describe_enum(full_name: &str) -> PyResult<(Vec<(&'static str, i32)>, bool)> {
    let declared = &SCHEMA.enums[find_enum(full_name)?];
    Ok((declared.values.to_vec(), declared.closed))
}

/// The fields, the names of the oneofs, and whether the type is proto3.
type Described<'py> = (Vec<Bound<'py, PyDict>>, Vec<&'static str>, bool);

#[pyfunction]
pub fn describe_message<'py>(py: Python<'py>, full_name: &str) -> PyResult<Described<'py>> {
    let declared = find_message(full_name)?;
    let fields =
        declared.fields.iter().map(|field| describe_field(py, field)).collect::<PyResult<_>>()?;
    Ok((fields, declared.oneofs.iter().map(|oneof| oneof.name).collect(), declared.proto3))
}

fn describe_field<'py>(py: Python<'py>, field: &Field) -> PyResult<Bound<'py, PyDict>> {
    let kind_name = |kind| match kind {
        Kind::Message(_) => "message".to_owned(),
        Kind::Enum(_) => "enum".to_owned(),
        scalar => SCHEMA.type_name(scalar),
    };
    let facts = PyDict::new(py);
    facts.set_item("name", field.name)?;
    facts.set_item("json_name", field.json_name)?;
    facts.set_item("number", field.number)?;
    facts.set_item("kind", kind_name(field.kind))?;
    facts.set_item("type_name", SCHEMA.type_name(field.kind))?;
    facts.set_item(
        "key_kind",
        if let Shape::Map { key } = field.shape { Some(kind_name(key)) } else { None },
    )?;
    facts.set_item("is_repeated", !field.is_singular())?;
    facts.set_item("is_packed", field.shape == Shape::Repeated { packed: true })?;
    facts.set_item("has_presence", field.shape == Shape::Optional)?;
    facts.set_item("oneof", field.oneof)?;
    Ok(facts)
}
