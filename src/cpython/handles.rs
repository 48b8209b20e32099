//! The classes of `tfmsg.pb2`, whose objects are handles into state that the GIL alone guards.

use std::ptr::NonNull;

use pyo3::PyTypeInfo;
use pyo3::ffi::{self, PyObject};
use pyo3::prelude::*;
use pyo3::types::PyType;
use tfmsg_schema::MessageType;

use super::instance::{self, Class};
use super::slots;
use crate::Object;
use crate::message::pb2::MutableMessage;

/// A value that threads share without a lock, such as an `Rc`.
pub struct UnderGil<T>(T);

// SAFETY: the module declares that it needs the GIL, and the value is reached only with its token.
// It lies in a Python object, which is freed with the GIL held too.
unsafe impl<T> Send for UnderGil<T> {}
// SAFETY: as for `Send`.
unsafe impl<T> Sync for UnderGil<T> {}

impl<T> UnderGil<T> {
    /// The result must go straight into a Python object.
    #[inline]
    pub fn new(_: Python, value: T) -> Self {
        Self(value)
    }

    #[inline]
    pub fn get(&self, _: Python) -> &T {
        &self.0
    }
}

/// A pointer to an object that does not keep it alive.
#[derive(Clone, Copy)]
pub struct Unowned(NonNull<PyObject>);

impl Unowned {
    #[inline]
    pub fn new(object: &Object) -> Self {
        Self(NonNull::new(object.as_ptr()).expect("an object"))
    }

    /// # Safety
    /// The object must be alive.
    #[inline]
    pub unsafe fn get(self, py: Python<'_>) -> Object<'_> {
        // SAFETY: the caller's promise.
        unsafe { Bound::from_borrowed_ptr(py, self.0.as_ptr()) }
    }
}

/// Among the subclasses of `MutableMessage`, only those from [`message_class`] have it.
static FREE_MESSAGE: ffi::destructor = instance::free::<MutableMessage>;

pub fn message_class(
    py: Python,
    of: &'static MessageType,
    furnish: impl FnOnce(&Bound<PyType>) -> PyResult<()>,
) -> PyResult<Class<MutableMessage>> {
    let own = slots::field_slots::<MutableMessage>(of);
    // SAFETY: each function is for objects that hold a `MutableMessage`.
    unsafe { slots::derive(py, format!("tfmsg.pb2.{}", of.name()), FREE_MESSAGE, &own, furnish) }
}

/// Python cannot call the class.
pub fn container_class<T: PyTypeInfo>(
    py: Python,
    name: &str,
    furnish: impl FnOnce(&Bound<PyType>) -> PyResult<()>,
) -> PyResult<Class<T>> {
    // SAFETY: the deallocator is for objects that hold a `T`.
    unsafe { slots::derive(py, format!("tfmsg.pb2.{name}"), instance::free::<T>, &[], furnish) }
}

/// The type that a subclass of `MutableMessage` is for.
#[inline]
pub fn type_of_class(class: &Bound<PyType>) -> PyResult<&'static MessageType> {
    // SAFETY: a subclass with this deallocator is from `message_class`.
    unsafe { slots::type_if_freed_by(class, &[FREE_MESSAGE]) }
}
