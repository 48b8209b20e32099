//! The Python classes, made on first use.

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyType;
use tfmsg_messages::Shared;
use tfmsg_schema::{Field, MessageType, Shape};

use super::handle::Handle;
use super::{MapContainer, MutableMessage, RepeatedContainer};
use crate::cpython::handles::{self, UnderGil};
use crate::cpython::instance::Class;
use crate::message::classes::{ByType, once};
use crate::message::describe::find_message;
use crate::{Object, names};

#[inline]
fn message_class(py: Python, of: &'static MessageType) -> PyResult<&'static Class<MutableMessage>> {
    static ALL: ByType<PyOnceLock<Class<MutableMessage>>> = [const { PyOnceLock::new() }; _];
    let furnish = |class: &Bound<PyType>| names::FURNISH.call(py, (class, of.full_name)).map(drop);
    once(py, &ALL[of.id], || handles::message_class(py, of, furnish))
}

/// Return the class in `tfmsg.pb2` of the message type with this full name, or raise KeyError.
#[pyfunction]
pub fn mutable_type<'py>(py: Python<'py>, full_name: &str) -> PyResult<Object<'py>> {
    Ok(message_class(py, find_message(full_name)?)?.object(py))
}

#[inline]
pub fn message(py: Python<'_>, handle: Handle) -> PyResult<Object<'_>> {
    message_class(py, handle.message_type)?.make(py, MutableMessage(UnderGil::new(py, handle)))
}

#[inline]
pub fn root(py: Python<'_>, values: Shared) -> PyResult<Object<'_>> {
    message(py, Handle::root(values))
}

#[inline]
pub fn container<'py>(py: Python<'py>, of: Handle, field: &'static Field) -> PyResult<Object<'py>> {
    type Kinds<T> = [PyOnceLock<Class<T>>; 2];
    static LISTS: Kinds<RepeatedContainer> = [const { PyOnceLock::new() }; 2];
    static MAPS: Kinds<MapContainer> = [const { PyOnceLock::new() }; 2];
    let (handle, kind) = (UnderGil::new(py, of), usize::from(field.is_message()));
    let furnish = |class: &Bound<PyType>| names::FURNISH_CONTAINER.call(py, (class,)).map(drop);
    if let Shape::Map { .. } = field.shape {
        let name = ["ScalarMapContainer", "MessageMapContainer"][kind];
        let make = || handles::container_class(py, name, furnish);
        return once(py, &MAPS[kind], make)?.make(py, MapContainer { handle, field });
    }
    let name = ["RepeatedScalarContainer", "RepeatedCompositeContainer"][kind];
    let make = || handles::container_class(py, name, furnish);
    once(py, &LISTS[kind], make)?.make(py, RepeatedContainer { handle, field })
}
