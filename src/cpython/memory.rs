//! Bytes that Rust has made, handed to NumPy with no copy.

use std::ffi::c_int;
use std::ptr::NonNull;

use pyo3::ffi::{self, Py_buffer};
use pyo3::prelude::*;

/// A writable buffer. It holds the parts of a `Vec`, which Rust reads no more.
#[pyclass(module = "tfmsg._native", frozen)]
pub struct Memory {
    start: NonNull<u8>,
    len: usize,
    capacity: usize,
}

// SAFETY: it owns its allocation, and only Python's buffers reach the bytes.
unsafe impl Send for Memory {}
// SAFETY: as above.
unsafe impl Sync for Memory {}

impl From<Vec<u8>> for Memory {
    fn from(bytes: Vec<u8>) -> Self {
        let mut bytes = std::mem::ManuallyDrop::new(bytes);
        let start = NonNull::new(bytes.as_mut_ptr()).expect("a Vec's pointer is never null");
        Self { start, len: bytes.len(), capacity: bytes.capacity() }
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        // SAFETY: these are the parts of a `Vec`, and each buffer held a reference to this object.
        drop(unsafe { Vec::from_raw_parts(self.start.as_ptr(), self.len, self.capacity) });
    }
}

#[pymethods]
impl Memory {
    unsafe fn __getbuffer__(slf: Bound<Self>, view: *mut Py_buffer, flags: c_int) -> PyResult<()> {
        let (start, len) = (slf.get().start.as_ptr().cast(), slf.get().len as _);
        // SAFETY: CPython gave `view` to be filled, and the view keeps this object alive.
        match unsafe { ffi::PyBuffer_FillInfo(view, slf.as_ptr(), start, len, 0, flags) } {
            0 => Ok(()),
            _ => Err(PyErr::fetch(slf.py())),
        }
    }
}
