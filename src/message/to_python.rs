//! Values on their way out to Python.

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyList, PyString};
use tfmsg_messages::{FieldRef, Reflect, ValueRef, View, builder};
use tfmsg_schema::{Field, Form, Kind, Shape};

use super::classes::{self, instantiate};
use super::{Builder, Message, MessageOrBuilder, instance};

#[inline]
pub fn message(py: Python<'_>, view: View) -> PyResult<Bound<'_, PyAny>> {
    wrap(py, Message { view, copied_from: None })
}

/// A message that a builder's getter copied out of `field`.
pub fn copy_from_builder<'py>(
    py: Python<'py>,
    view: View,
    field: &'static Field,
) -> PyResult<Bound<'py, PyAny>> {
    wrap(py, Message { view, copied_from: Some(field) })
}

#[inline]
fn wrap(py: Python<'_>, message: Message) -> PyResult<Bound<'_, PyAny>> {
    let class = classes::message_class(py, message.view.message_type())?;
    instance::make(py, class, message)
}

pub fn builder(py: Python<'_>, builder: builder::Builder) -> PyResult<Bound<'_, PyAny>> {
    let class = classes::builder_class(py, builder.message_type())?;
    instantiate(
        py,
        class,
        PyClassInitializer::from(MessageOrBuilder).add_subclass(Builder(builder)),
    )
}

#[inline(always)]
pub fn scalar<'py>(
    py: Python<'py>,
    kind: Kind,
    value: ValueRef,
    form: Form,
) -> PyResult<Bound<'py, PyAny>> {
    match value {
        ValueRef::Bool(value) => value.into_bound_py_any(py),
        ValueRef::I32(number) => match kind {
            Kind::Enum(id) if form != Form::Number => member(py, id, number),
            _ => number.into_bound_py_any(py),
        },
        ValueRef::I64(value) => value.into_bound_py_any(py),
        ValueRef::U32(value) => value.into_bound_py_any(py),
        ValueRef::U64(value) => value.into_bound_py_any(py),
        ValueRef::F32(value) => value.into_bound_py_any(py),
        ValueRef::F64(value) => value.into_bound_py_any(py),
        ValueRef::Str(text) if form == Form::Utf8 => {
            Ok(PyBytes::new(py, text.as_bytes()).into_any())
        }
        ValueRef::Str(text) => Ok(PyString::new(py, text).into_any()),
        ValueRef::Bytes(bytes) => Ok(PyBytes::new(py, bytes).into_any()),
        ValueRef::Message(child) => dict(py, child).map(Bound::into_any),
    }
}

fn member(py: Python<'_>, enum_id: u16, number: i32) -> PyResult<Bound<'_, PyAny>> {
    match classes::enum_class(py, enum_id.into())?.members.get(&number) {
        Some(member) => Ok(member.bind(py).clone()),
        None => number.into_bound_py_any(py),
    }
}

/// Keeps the frames of the recursion small, for threads with little stack.
#[inline(always)]
fn element<'py>(py: Python<'py>, kind: Kind, value: ValueRef) -> PyResult<Bound<'py, PyAny>> {
    #[inline(never)]
    fn leaf<'py>(py: Python<'py>, kind: Kind, value: ValueRef) -> PyResult<Bound<'py, PyAny>> {
        scalar(py, kind, value, Form::Plain)
    }
    match value {
        ValueRef::Message(child) => dict(py, child).map(Bound::into_any),
        _ => leaf(py, kind, value),
    }
}

/// The fields that are present, with each child message as a dict too.
pub fn dict<'py>(py: Python<'py>, message: &dyn Reflect) -> PyResult<Bound<'py, PyDict>> {
    py.check_signals()?;
    let fields = PyDict::new(py);
    for (field, content) in message.present_fields() {
        let plain = |value| element(py, field.kind, value);
        let content = match (content, field.shape) {
            (FieldRef::One(value), _) => plain(value)?,
            (FieldRef::Map(map), Shape::Map { key: key_kind }) => {
                let entries = PyDict::new(py);
                for (key, value) in map.entries() {
                    entries.set_item(element(py, key_kind, key)?, plain(value)?)?;
                }
                entries.into_any()
            }
            (list, _) => {
                let (list, items) = (list.list(), PyList::empty(py));
                for index in 0..list.len() {
                    items.append(plain(list.at(index))?)?;
                    if index % (1 << 16) == 0 {
                        py.check_signals()?;
                    }
                }
                items.into_any()
            }
        };
        fields.set_item(field.name, content)?;
    }
    Ok(fields)
}
