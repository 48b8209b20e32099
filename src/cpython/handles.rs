//! The classes of `tfmsg.pb2`, whose objects are handles into state that the GIL alone guards.

use std::ffi::{c_int, c_void};
use std::ptr::{NonNull, null_mut};

use pyo3::PyTypeInfo;
use pyo3::ffi::{self, PyObject};
use pyo3::prelude::*;
use pyo3::types::PyType;
use tfmsg_schema::MessageType;

use super::instance::{self, Class};
use super::slots::{self, enter};
use crate::message::pb2::MutableMessage;
use crate::{Object, errors};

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
    let own = [
        (ffi::Py_tp_getset, slots::properties(of, get, set)),
        (ffi::Py_tp_new, construct as *mut c_void),
    ];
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
    unsafe {
        let free = ffi::PyType_GetSlot(class.as_type_ptr(), ffi::Py_tp_dealloc);
        (free == FREE_MESSAGE as *mut c_void)
            .then(|| slots::type_of(class.as_type_ptr()))
            .ok_or_else(|| {
                errors::wrong_type(
                    "this is a base class; use the class of a message type, such as XSpace",
                )
            })
    }
}

// As their namesakes in `slots`.

unsafe extern "C" fn construct(
    class: *mut ffi::PyTypeObject,
    positional: *mut PyObject,
    fields: *mut PyObject,
) -> *mut PyObject {
    // SAFETY: CPython holds the GIL, and gives the class of this slot, a tuple, and a dict or null.
    unsafe {
        enter(class.cast(), null_mut(), |object| {
            let (py, count) = (object.py(), ffi::PyTuple_Size(positional));
            let fields = Borrowed::from_ptr_or_opt(py, fields);
            let fields = fields.as_deref().map(|fields| fields.cast_unchecked());
            let value = MutableMessage::construct(py, slots::type_of(class), count, fields)?;
            instance::make(object.cast_unchecked(), value).map(Bound::into_ptr)
        })
    }
}

unsafe extern "C" fn get(object: *mut PyObject, field: *mut c_void) -> *mut PyObject {
    // SAFETY: CPython holds the GIL, has checked the object's class, and gives the closure.
    unsafe {
        enter(object, null_mut(), |object| {
            let message = object.cast_unchecked::<MutableMessage>().get();
            message.get_field(object.py(), &*field.cast()).map(Bound::into_ptr)
        })
    }
}

unsafe extern "C" fn set(object: *mut PyObject, value: *mut PyObject, field: *mut c_void) -> c_int {
    // SAFETY: as for `get`. `value` is null for `del`.
    unsafe {
        enter(object, -1, |object| {
            let (py, message) = (object.py(), object.cast_unchecked::<MutableMessage>().get());
            let value = Borrowed::from_ptr_or_opt(py, value);
            message.set_field(py, &*field.cast(), value.as_deref()).map(|()| 0)
        })
    }
}
