//! Makes a type's class through the C API, with a built-in descriptor for each field and method.
//!
//! Against descriptors that are pyo3 objects, these need no bound method and no argument tuple
//! for a call. Against a class made in Python, instances escape the garbage collector's tracking.

use std::ffi::{CStr, CString, c_char, c_int, c_ulong, c_void};
use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::null_mut;

use pyo3::PyTypeInfo;
use pyo3::ffi::{self, Py_ssize_t, PyObject};
use pyo3::prelude::*;
use pyo3::types::{PyTuple, PyType};
use tfmsg_messages::SCHEMA;
use tfmsg_schema::{Field, MessageType, Method};

use super::instance::{self, Class};
use super::threads;
use crate::errors;
use crate::message::members::{self, Fields, Native};
use crate::message::{Builder, Message};

/// Indexed by `Native::IS_BUILDER`. Only the classes that [`subclass`] makes have these.
static DEALLOCATORS: [ffi::destructor; 2] = [instance::free::<Message>, instance::free::<Builder>];

/// A class lives as long as the process, and CPython keeps pointers into its definition.
fn forever(text: impl Into<Vec<u8>>) -> *const c_char {
    CString::new(text).unwrap_or_default().into_raw()
}

/// Makes the class of a type's messages, or of its builders. After `furnish` it is immutable.
pub fn subclass<T: Native>(
    py: Python,
    message_type: &'static MessageType,
    furnish: impl FnOnce(&Bound<PyType>) -> PyResult<()>,
) -> PyResult<Class<T>> {
    let define = |name: &str, function, doc: String| ffi::PyMethodDef {
        ml_name: forever(name),
        ml_meth: ffi::PyMethodDefPointer { PyCFunctionFastWithKeywords: function },
        ml_flags: ffi::METH_FASTCALL | ffi::METH_KEYWORDS,
        ml_doc: forever(doc),
    };
    let method = |(index, method): (usize, &Method)| {
        let (signature, doc) = (members::text_signature(method), method.doc(&SCHEMA, message_type));
        define(
            &method.name,
            ENTRY_POINTS[index / 32][index % 32],
            format!("{signature}\n--\n\n{doc}"),
        )
    };
    let methods = members::methods(message_type).iter().enumerate();
    let methods = methods.filter(|(_, method)| T::IS_BUILDER || !method.operation.needs_builder());
    let replace = (!T::IS_BUILDER).then(|| define("replace", replace, members::REPLACE_DOC.into()));
    let methods: Vec<_> =
        methods.map(method).chain(replace).chain([ffi::PyMethodDef::zeroed()]).collect();
    let mut own = Vec::from(field_slots::<T>(message_type));
    own.push((ffi::Py_tp_methods, methods.leak().as_mut_ptr().cast()));
    let name = format!("tfmsg.{}", if T::IS_BUILDER { "Builder" } else { message_type.name() });
    // SAFETY: each function is for objects that hold a `T`, and the methods end in a zeroed entry.
    unsafe { derive(py, name, DEALLOCATORS[usize::from(T::IS_BUILDER)], &own, furnish) }
}

/// The constructor, and a property for each field, which is the closure of `get` and `set`.
pub(super) fn field_slots<T: Fields>(of: &'static MessageType) -> [(c_int, *mut c_void); 2] {
    let property = |field: &'static Field| ffi::PyGetSetDef {
        name: forever(field.name),
        get: Some(get::<T>),
        set: Some(set::<T>),
        doc: forever(SCHEMA.field_doc(of, field)),
        closure: std::ptr::from_ref(field).cast_mut().cast(),
    };
    // An entry that CPython is not shown leads from the class back to its type: see `type_of`.
    let closure = std::ptr::from_ref(of).cast_mut().cast();
    let hidden = ffi::PyGetSetDef { closure, ..Default::default() };
    let properties = of.fields.iter().map(property).chain([Default::default()]);
    let properties: Vec<_> = [hidden].into_iter().chain(properties).collect();
    let shown = properties.leak().as_mut_ptr().wrapping_add(1);
    [(ffi::Py_tp_getset, shown.cast()), (ffi::Py_tp_new, construct::<T> as *mut c_void)]
}

/// Makes a subclass of `T`'s class, which has none of its own. After `furnish` it is immutable.
///
/// # Safety
/// `free` must be `instance::free::<T>`. The slots must suit a `T`, and point to what is never freed.
pub(super) unsafe fn derive<T: PyTypeInfo>(
    py: Python,
    name: String,
    free: ffi::destructor,
    own: &[(c_int, *mut c_void)],
    furnish: impl FnOnce(&Bound<PyType>) -> PyResult<()>,
) -> PyResult<Class<T>> {
    instance::check_layout::<T>(py)?;
    let last = [(ffi::Py_tp_dealloc, free as *mut c_void), (0, null_mut())];
    let slots = own.iter().chain(&last).map(|&(slot, pfunc)| ffi::PyType_Slot { slot, pfunc });
    let mut slots: Vec<_> = slots.collect();
    let mut spec = ffi::PyType_Spec {
        name: forever(name),
        basicsize: 0,
        itemsize: 0,
        flags: ffi::Py_TPFLAGS_DEFAULT as _,
        slots: slots.as_mut_ptr(),
    };
    // SAFETY: the caller's promise. A size of 0 is the base's.
    let class = unsafe {
        let class = ffi::PyType_FromSpecWithBases(&mut spec, T::type_object_raw(py).cast());
        Bound::from_owned_ptr_or_err(py, class)?.cast_into()?
    };
    furnish(&class)?;
    freeze(&class);
    Ok(Class(class.unbind(), PhantomData))
}

/// Makes a class immutable, which also keeps an object from being given another `__class__`.
///
/// The flag cannot be in the class's spec: that needs immutable bases, which pyo3 makes for the
/// stable ABI only from Python 3.14. So it is set where `type.__flags__` says that the flags are.
fn freeze(class: &Bound<PyType>) {
    // SAFETY: the GIL is held, and `type` has a member `__flags__`, which is an unsigned long.
    unsafe {
        let mut member: *const ffi::PyMemberDef =
            ffi::PyType_GetSlot(&raw mut ffi::PyType_Type, ffi::Py_tp_members).cast();
        while CStr::from_ptr((*member).name) != c"__flags__" {
            member = member.add(1);
        }
        *class.as_ptr().byte_offset((*member).offset).cast::<c_ulong>() |=
            ffi::Py_TPFLAGS_IMMUTABLETYPE;
        ffi::PyType_Modified(class.as_type_ptr());
    }
}

/// The message or the builder that the object is. This is faster than a cast, which walks the bases.
#[inline]
pub fn native<'a>(object: &'a Bound<PyAny>) -> (Option<&'a Message>, Option<&'a Builder>) {
    // SAFETY: a class with one of these deallocators is from `subclass`, for that type.
    unsafe {
        let free = ffi::PyType_GetSlot(object.get_type_ptr(), ffi::Py_tp_dealloc);
        let is = |index: usize| DEALLOCATORS[index] as *mut c_void == free;
        (
            is(0).then(|| object.cast_unchecked::<Message>().get()),
            is(1).then(|| object.cast_unchecked::<Builder>().get()),
        )
    }
}

/// The type that a class of messages or of builders is for.
#[inline]
pub fn type_of_class(class: &Bound<PyType>) -> PyResult<&'static MessageType> {
    // SAFETY: a class with one of these deallocators is from `subclass`, and has no subclass.
    unsafe { type_if_freed_by(class, &DEALLOCATORS) }
}

/// # Safety
/// A class that has one of the `deallocators` must have the [`field_slots`].
#[inline]
pub(super) unsafe fn type_if_freed_by(
    class: &Bound<PyType>,
    deallocators: &[ffi::destructor],
) -> PyResult<&'static MessageType> {
    const BASE: &str = "this is a base class; use the class of a message type, such as XSpace";
    // SAFETY: the caller's promise.
    unsafe {
        let free = ffi::PyType_GetSlot(class.as_type_ptr(), ffi::Py_tp_dealloc);
        let is_ours = deallocators.iter().any(|ours| *ours as *mut c_void == free);
        is_ours.then(|| type_of(class.as_type_ptr())).ok_or_else(|| errors::wrong_type(BASE))
    }
}

/// # Safety
/// The class's table of properties must be from [`field_slots`], so that it follows the hidden entry.
#[inline]
unsafe fn type_of(class: *mut ffi::PyTypeObject) -> &'static MessageType {
    // SAFETY: the caller's promise.
    unsafe {
        let properties = ffi::PyType_GetSlot(class, ffi::Py_tp_getset).cast::<ffi::PyGetSetDef>();
        &*(*properties.sub(1)).closure.cast()
    }
}

/// `__new__`, without the copy of the keywords that pyo3 makes.
unsafe extern "C" fn construct<T: Fields>(
    class: *mut ffi::PyTypeObject,
    positional: *mut PyObject,
    fields: *mut PyObject,
) -> *mut PyObject {
    // SAFETY: CPython holds the GIL, and gives the class of this slot, a tuple, and a dict or null.
    unsafe {
        enter(class.cast(), null_mut(), |object| {
            if ffi::PyTuple_Size(positional) > 0 {
                return Err(errors::wrong_type(T::usage(type_of(class))));
            }
            let fields = Borrowed::from_ptr_or_opt(object.py(), fields);
            let fields = fields.as_deref().map(|fields| fields.cast_unchecked());
            let value = T::new(object.py(), type_of(class), fields)?;
            instance::make(object.cast_unchecked(), value).map(Bound::into_ptr)
        })
    }
}

/// Runs the body of a function that CPython called, and turns a failure into an exception.
///
/// # Safety
/// The thread must hold the GIL, and `object` must be alive.
#[inline]
unsafe fn enter<T>(
    object: *mut PyObject,
    failure: T,
    body: impl FnOnce(&Bound<PyAny>) -> PyResult<T>,
) -> T {
    // SAFETY: the caller's promise.
    let object = unsafe { Borrowed::from_ptr(Python::assume_attached(), object) };
    match catch_unwind(AssertUnwindSafe(|| body(&object))) {
        Ok(Ok(result)) => return result,
        Ok(Err(error)) => restore(error),
        Err(_) => restore(errors::panicked()),
    }
    failure
}

/// Attaching lets pyo3 release at once what the error holds.
#[cold]
fn restore(error: PyErr) {
    threads::attach(|py| error.restore(py))
}

// CPython calls these two with the GIL held, and only once it has checked that `object` is of the
// class that owns the descriptor. `field` is the closure that `field_slots` gave it.

unsafe extern "C" fn get<T: Fields>(object: *mut PyObject, field: *mut c_void) -> *mut PyObject {
    // SAFETY: see above.
    unsafe {
        enter(object, null_mut(), |object| {
            object.cast_unchecked::<T>().get().get(object.py(), &*field.cast()).map(Bound::into_ptr)
        })
    }
}

unsafe extern "C" fn set<T: Fields>(
    object: *mut PyObject,
    value: *mut PyObject,
    field: *mut c_void,
) -> c_int {
    // SAFETY: see above. `value` is null for `del`.
    unsafe {
        enter(object, -1, |object| {
            let (py, value) = (object.py(), Borrowed::from_ptr_or_opt(object.py(), value));
            object.cast_unchecked::<T>().get().set(py, &*field.cast(), value.as_deref()).map(|()| 0)
        })
    }
}

/// `Message.replace`, without the two dicts that a call through pyo3 makes.
unsafe extern "C" fn replace(
    object: *mut PyObject,
    arguments: *const *mut PyObject,
    count: Py_ssize_t,
    keywords: *mut PyObject,
) -> *mut PyObject {
    // SAFETY: as in `call`. Only the classes of messages have this method.
    unsafe {
        enter(object, null_mut(), |object| {
            let keywords = Borrowed::from_ptr_or_opt(object.py(), keywords);
            let keywords = keywords.as_deref().map(|names| names.cast_unchecked::<PyTuple>());
            let arguments = split(arguments, count as usize, keywords);
            members::replace(object.cast_unchecked(), arguments, keywords).map(Bound::into_ptr)
        })
    }
}

/// The positional arguments, and the values of the keywords.
///
/// # Safety
/// `arguments` must hold `count` live objects, and then one for each keyword.
#[inline]
unsafe fn split<'a, 'py>(
    arguments: *const *mut PyObject,
    count: usize,
    keywords: Option<&Bound<'py, PyTuple>>,
) -> (&'a [Bound<'py, PyAny>], &'a [Bound<'py, PyAny>]) {
    match count + keywords.map_or(0, |names| names.len()) {
        0 => (&[], &[]),
        // SAFETY: the caller's promise. A `Bound` is such a pointer and no more.
        total => unsafe { std::slice::from_raw_parts(arguments.cast(), total) }.split_at(count),
    }
}

/// A built-in method is given nothing but its arguments, so each index into a type's methods has
/// a function of its own.
unsafe extern "C" fn entry_point<const HIGH: usize, const LOW: usize>(
    object: *mut PyObject,
    arguments: *const *mut PyObject,
    count: Py_ssize_t,
    keywords: *mut PyObject,
) -> *mut PyObject {
    // SAFETY: CPython's own promises for a `METH_FASTCALL` method.
    unsafe { call(object, arguments, count as usize, keywords, 32 * HIGH + LOW) }
}

#[inline(never)]
unsafe fn call(
    object: *mut PyObject,
    arguments: *const *mut PyObject,
    count: usize,
    keywords: *mut PyObject,
    index: usize,
) -> *mut PyObject {
    // SAFETY: the GIL is held, and `arguments` holds `count` live objects, and then one for each
    // name in `keywords`, which is a tuple or null.
    unsafe {
        enter(object, null_mut(), |object| {
            let keywords = Borrowed::from_ptr_or_opt(object.py(), keywords);
            let keywords = keywords.as_deref().map(|names| names.cast_unchecked::<PyTuple>());
            members::call(object, index, split(arguments, count, keywords), keywords)
                .map(Bound::into_ptr)
        })
    }
}

macro_rules! entry_points {
    ($($number:literal)*) => { entry_points!(@rows [$($number)*] $($number)*) };
    (@rows $all:tt $($high:literal)*) => { [$(entry_points!(@row $high $all)),*] };
    (@row $high:literal [$($low:literal)*]) => { [$(entry_point::<$high, $low>),*] };
}

/// The largest type has under half as many methods.
static ENTRY_POINTS: [[ffi::PyCFunctionFastWithKeywords; 32]; 32] = entry_points!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31);
