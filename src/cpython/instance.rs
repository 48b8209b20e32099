//! Makes and frees the objects of messages and builders, as a loop over a list does for each element.
//!
//! Such an object is its header and a Rust value. pyo3's own way through `object.__new__` and its
//! general deallocator costs as much again as parsing a small message. This relies on pyo3's layout,
//! so `Cargo.toml` pins pyo3.

use std::marker::PhantomData;

use pyo3::PyTypeInfo;
use pyo3::ffi::{self, PyObject};
use pyo3::prelude::*;
use pyo3::types::PyType;

use crate::{Object, errors};

const HEADER_BYTES: usize = size_of::<PyObject>();

/// A class whose objects each hold a `T`. Only `slots::derive` makes one.
pub struct Class<T>(pub(super) Py<PyType>, pub(super) PhantomData<T>);

impl<T> Class<T> {
    pub fn object<'py>(&self, py: Python<'py>) -> Object<'py> {
        self.0.bind(py).clone().into_any()
    }

    #[inline]
    pub fn make<'py>(&self, py: Python<'py>, value: T) -> PyResult<Object<'py>> {
        // SAFETY: the class is from `slots::derive::<T>`.
        unsafe { make(self.0.bind(py), value) }
    }
}

/// Checks that pyo3's object has the collector's header, and holds a `T` and nothing else.
pub(super) fn check_layout<T: PyTypeInfo>(py: Python) -> PyResult<()> {
    let size_bytes: usize = py.get_type::<T>().getattr("__basicsize__")?.extract()?;
    let flags: std::ffi::c_ulong = py.get_type::<T>().getattr("__flags__")?.extract()?;
    let fits = size_bytes == HEADER_BYTES + size_of::<T>() && flags & ffi::Py_TPFLAGS_HAVE_GC != 0;
    fits.then_some(()).ok_or_else(errors::panicked)
}

/// # Safety
/// `class` must be from `slots::derive::<T>`.
#[inline]
pub(super) unsafe fn make<'py, T>(class: &Bound<'py, PyType>, value: T) -> PyResult<Object<'py>> {
    // SAFETY: the GIL is held, and the class has passed `check_layout`. The object is left
    // untracked, as it refers to no other.
    unsafe {
        let memory = ffi::PyObject_GC_New::<PyObject>(class.as_type_ptr());
        let object = Bound::from_owned_ptr_or_err(class.py(), memory)?;
        memory.byte_add(HEADER_BYTES).cast::<T>().write(value);
        Ok(object)
    }
}

pub(super) unsafe extern "C" fn free<T>(object: *mut PyObject) {
    // SAFETY: CPython calls this once, with the GIL held, on an object from `make`.
    unsafe {
        let class = (*object).ob_type;
        object.byte_add(HEADER_BYTES).cast::<T>().drop_in_place();
        ffi::PyObject_GC_Del(object.cast());
        ffi::Py_DecRef(class.cast());
    }
}
