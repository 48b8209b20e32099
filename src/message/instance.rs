//! Makes and frees the Python objects of messages, which a loop over a list does for each element.
//!
//! Such an object is its header and a [`Message`]. pyo3's own way through `object.__new__` and its
//! general deallocator costs as much again as parsing a small message.

use std::sync::OnceLock;

use pyo3::ffi::{self, PyObject};
use pyo3::prelude::*;
use pyo3::types::PyType;
use tfmsg_messages::{SCHEMA, View, default_instance};

use super::{Message, MessageOrBuilder};
use crate::errors;

/// Where pyo3 keeps the `Message` in its object.
static OFFSET: OnceLock<usize> = OnceLock::new();

/// Measures pyo3's layout, and checks that the object holds nothing else and has the collector's
/// header. Call it before a class is given [`free`].
pub fn learn_layout(py: Python) -> PyResult<()> {
    if OFFSET.get().is_some() {
        return Ok(());
    }
    let view = View::new(default_instance(&SCHEMA.messages[0]).clone());
    let value = PyClassInitializer::from(MessageOrBuilder)
        .add_subclass(Message { view, copied_from: None });
    let sample = Bound::new(py, value)?;
    let offset = std::ptr::from_ref(sample.get()).addr() - sample.as_ptr().addr();
    let size_of_class = |class: Bound<PyType>| class.getattr("__basicsize__")?.extract::<usize>();
    let header_bytes = size_of_class(py.get_type::<PyAny>())?;
    let flags: std::ffi::c_ulong = sample.get_type().getattr("__flags__")?.extract()?;
    if offset != header_bytes
        || size_of_class(sample.get_type())? != offset + size_of::<Message>()
        || flags & ffi::Py_TPFLAGS_HAVE_GC == 0
    {
        return Err(errors::panicked());
    }
    OFFSET.get_or_init(|| offset);
    Ok(())
}

#[inline(always)]
fn offset() -> usize {
    *OFFSET.get().expect("a class of messages exists")
}

/// `class` must be a class of messages from `slots::subclass`.
#[inline]
pub fn make<'py>(
    py: Python<'py>,
    class: &Py<PyType>,
    message: Message,
) -> PyResult<Bound<'py, PyAny>> {
    // SAFETY: the GIL is held, and the class has the layout and the collector's header that
    // `learn_layout` checked. The object is left untracked, as it refers to no other.
    unsafe {
        let memory = ffi::PyObject_GC_New::<PyObject>(class.as_ptr().cast());
        let object = Bound::from_owned_ptr_or_err(py, memory)?;
        memory.byte_add(offset()).cast::<Message>().write(message);
        Ok(object)
    }
}

pub unsafe extern "C" fn free(object: *mut PyObject) {
    // SAFETY: CPython calls this once, with the GIL held, on an object from `make`. A `Message`
    // holds no Python object.
    unsafe {
        let class = (*object).ob_type;
        object.byte_add(offset()).cast::<Message>().drop_in_place();
        ffi::PyObject_GC_Del(object.cast());
        ffi::Py_DecRef(class.cast());
    }
}
