//! Each type's Python classes, made on first use.

use std::collections::HashMap;
use std::sync::OnceLock;

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyString, PyTuple, PyType};
use tfmsg_messages::{SCHEMA, any};
use tfmsg_schema::{EnumType, MessageType, Method};

use super::members::Native;
use super::{Builder, Message};
use crate::cpython::instance::Class;
use crate::cpython::slots;
use crate::{Object, names};

/// By a type's id.
pub(super) type ByType<T> = [T; SCHEMA.messages.len()];

pub struct EnumClass {
    pub class: Py<PyAny>,
    pub members: HashMap<i32, Py<PyAny>>,
}

/// As `get_or_try_init`, with the first call kept out of line.
#[inline]
pub(super) fn once<'a, T>(
    py: Python,
    cell: &'a PyOnceLock<T>,
    make: impl FnOnce() -> PyResult<T>,
) -> PyResult<&'a T> {
    #[cold]
    fn first<'a, T>(
        py: Python,
        cell: &'a PyOnceLock<T>,
        make: impl FnOnce() -> PyResult<T>,
    ) -> PyResult<&'a T> {
        cell.get_or_try_init(py, make)
    }
    cell.get(py).map_or_else(|| first(py, cell, make), Ok)
}

#[inline]
pub fn methods(message_type: &MessageType) -> &'static [Method] {
    static ALL: ByType<OnceLock<Vec<Method>>> = [const { OnceLock::new() }; _];
    ALL[message_type.id].get_or_init(|| message_type.methods())
}

/// Interned, as the keywords in a program are.
#[inline]
pub fn field_names(py: Python, message_type: &MessageType) -> PyResult<&'static [Py<PyString>]> {
    static ALL: ByType<PyOnceLock<Vec<Py<PyString>>>> = [const { PyOnceLock::new() }; _];
    let intern = |name| PyString::intern(py, name).unbind();
    let all = || Ok(message_type.field_names().map(intern).collect());
    Ok(once(py, &ALL[message_type.id], all)?)
}

#[inline]
pub fn message_class(py: Python, of: &'static MessageType) -> PyResult<&'static Class<Message>> {
    static ALL: ByType<PyOnceLock<Class<Message>>> = [const { PyOnceLock::new() }; _];
    once(py, &ALL[of.id], || slots::subclass(py, of, |class| furnish(class, of)))
}

#[inline]
pub fn builder_class(py: Python, of: &'static MessageType) -> PyResult<&'static Class<Builder>> {
    static ALL: ByType<PyOnceLock<Class<Builder>>> = [const { PyOnceLock::new() }; _];
    let furnish =
        |class: &Bound<PyType>| label::<Builder>(class, of, &format!("Builds a {}.", of.full_name));
    once(py, &ALL[of.id], || slots::subclass(py, of, furnish))
}

fn label<T: Native>(class: &Bound<PyType>, of: &'static MessageType, doc: &str) -> PyResult<()> {
    let suffix = if T::IS_BUILDER { ".Builder" } else { "" };
    class.setattr("__module__", format!("tfmsg.protos.{}", of.package))?;
    class.setattr("__qualname__", format!("{}{suffix}", of.qualified_name()))?;
    class.setattr("__signature__", lazy(move |py| names::SIGNATURE.call(py, (of.full_name,))))?;
    class.setattr("__doc__", doc)
}

fn furnish(class: &Bound<PyType>, message_type: &'static MessageType) -> PyResult<()> {
    let py = class.py();
    let doc = format!("{}\n\nThe message {}.", message_type.doc, message_type.full_name);
    label::<Message>(class, message_type, doc.trim_start())?;
    let field_names = field_names(py, message_type)?;
    class.setattr("__match_args__", PyTuple::new(py, field_names)?)?;
    // Bound once, not at each call.
    class.setattr("parse", class.getattr("parse")?)?;
    class.setattr("Builder", lazy(move |py| Ok(builder_class(py, message_type)?.object(py))))?;
    let nested = |full_name: &'static str| {
        let (scope, name) = full_name.rsplit_once('.')?;
        (scope == message_type.full_name).then_some(name)
    };
    for child in SCHEMA.messages.iter() {
        if let Some(name) = nested(child.full_name) {
            class.setattr(name, lazy(move |py| Ok(message_class(py, child)?.object(py))))?;
        }
    }
    for (id, child) in SCHEMA.enums.iter().enumerate() {
        if let Some(name) = nested(child.full_name) {
            class.setattr(name, lazy(move |py| Ok(enum_class(py, id)?.class.bind(py).clone())))?;
        }
    }
    if message_type.full_name == any::FULL_NAME {
        class.setattr("pack", names::CLASS_METHOD.call(py, (names::PACK.get(py)?,))?)?;
        class.setattr("unpack", names::UNPACK.get(py)?)?;
    }
    Ok(())
}

pub fn enum_class(py: Python, id: usize) -> PyResult<&'static EnumClass> {
    static ALL: [PyOnceLock<EnumClass>; SCHEMA.enums.len()] = [const { PyOnceLock::new() }; _];
    once(py, &ALL[id], || {
        let declared @ EnumType { values, package, .. } = &SCHEMA.enums[id];
        let options = PyDict::new(py);
        options.set_item("module", format!("tfmsg.protos.{package}"))?;
        options.set_item("qualname", declared.qualified_name())?;
        let class =
            names::INT_ENUM.get(py)?.call((declared.name(), values.to_vec()), Some(&options))?;
        let member = |(_, number): &(&str, i32)| Ok((*number, class.call1((number,))?.unbind()));
        let members = values.iter().map(member).collect::<PyResult<_>>()?;
        Ok(EnumClass { members, class: class.unbind() })
    })
}

type Make = dyn Fn(Python) -> PyResult<Object> + Send + Sync;

/// A class attribute that is made when it is first read.
#[pyclass(module = "tfmsg._native", frozen)]
struct LazyAttribute(Box<Make>);

fn lazy(make: impl Fn(Python) -> PyResult<Object> + Send + Sync + 'static) -> LazyAttribute {
    LazyAttribute(Box::new(make))
}

#[pymethods]
impl LazyAttribute {
    fn __get__<'py>(&self, _instance: &Object, owner: &Object<'py>) -> PyResult<Object<'py>> {
        self.0(owner.py())
    }
}
