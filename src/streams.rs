//! Python's bytes and file objects, as Rust reads and writes them. Each takes the GIL when it is
//! used, and only the thread that was called uses one.

use std::io::{self, BufWriter, Read, Write};
use std::sync::{Arc, Weak};

use pyo3::prelude::*;
use pyo3::types::PyBytes;
use tfmsg_storage::compression::{Compression, Deflater};
use tfmsg_wire::{Result, Writer};

use crate::cpython::buffer::has_buffer;
use crate::cpython::threads::is_exiting;
use crate::gil::{attached, released};
use crate::{errors, names};

const WRITE_BYTES: usize = 1 << 20;

/// A bytes-like object as `bytes`. Any other kind is copied, since it could change under a
/// reader that has released the GIL.
#[inline]
pub fn bytes_like<'py>(
    object: &Bound<'py, PyAny>,
    subject: impl std::fmt::Display,
) -> PyResult<Bound<'py, PyBytes>> {
    if let Ok(bytes) = object.cast_exact::<PyBytes>() {
        return Ok(bytes.clone());
    } else if !has_buffer(object) {
        return Err(errors::expected(subject, "bytes", object));
    }
    Ok(pyo3::types::PyMemoryView::from(object)?.call_method0("tobytes")?.cast_into()?)
}

pub fn compression(name: Option<&str>) -> PyResult<Option<Compression>> {
    let cause = |name| format!("compression must be \"gzip\", \"zlib\" or \"none\", not {name:?}");
    name.map(|name| name.parse().map_err(|_| errors::value(cause(name)))).transpose()
}

pub struct FileReader(pub Py<PyAny>);

impl Read for FileReader {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        Ok(attached(|py| {
            let data = self.0.bind(py).call_method1("read", (out.len(),))?;
            let data = bytes_like(&data, "a file must be opened in binary mode")?;
            let target = out.get_mut(..data.as_bytes().len());
            target
                .ok_or_else(|| errors::value("read() gave more than was asked for"))?
                .copy_from_slice(data.as_bytes());
            Ok(data.as_bytes().len())
        })?)
    }
}

fn is_raw(file: &Bound<PyAny>) -> PyResult<bool> {
    // Nothing can be imported while Python exits.
    Ok(!is_exiting() && file.is_instance(names::RAW_FILE.get(file.py())?)?)
}

pub struct FileWriter {
    file: Py<PyAny>,
    is_wanted: Weak<()>,
}

impl Write for FileWriter {
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        let data = &data[..data.len().min(4 * WRITE_BYTES)];
        if self.is_wanted.strong_count() == 0 {
            return Err(io::ErrorKind::BrokenPipe.into());
        }
        let written = attached(|py| {
            let file = self.file.bind(py);
            let size = file.call_method1("write", (PyBytes::new(py, data),))?;
            match size.extract::<Option<usize>>()? {
                Some(0) if !data.is_empty() => Err(errors::would_block()),
                Some(size) => Ok(size.min(data.len())),
                // From a raw file this means that nothing fitted. Other objects just do not count.
                None if is_raw(file)? => Err(errors::would_block()),
                None => Ok(data.len()),
            }
        });
        Ok(written.inspect_err(|_| self.is_wanted = Weak::new())?)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Writes all of `encoded`, in one call unless it is large.
pub fn write_whole(file: Py<PyAny>, encoded: &Writer) -> Result<()> {
    let wanted = Arc::new(());
    let file = FileWriter { file, is_wanted: Arc::downgrade(&wanted) };
    let mut out = BufWriter::with_capacity(encoded.len().min(4 * WRITE_BYTES) + 1, file);
    Ok(encoded.write_to(&mut out).and_then(|()| out.flush())?)
}

/// Buffered, and compressed if asked, output to a Python file object.
pub struct Output {
    /// Dropped first, so that output that is given up is not flushed, perhaps into a full pipe.
    _wanted: Arc<()>,
    buffers: BufWriter<Deflater<BufWriter<FileWriter>>>,
}

impl Output {
    pub fn new(file: Py<PyAny>, compression_name: Option<&str>) -> PyResult<Self> {
        let wanted = Arc::new(());
        let file = FileWriter { file, is_wanted: Arc::downgrade(&wanted) };
        let file = BufWriter::with_capacity(WRITE_BYTES, file);
        let deflater =
            Deflater::new(file, compression(compression_name)?.unwrap_or(Compression::None));
        Ok(Self { _wanted: wanted, buffers: BufWriter::with_capacity(64 << 10, deflater) })
    }

    pub fn writer(&mut self) -> &mut dyn Write {
        &mut self.buffers
    }

    pub fn finish(self) -> Result<()> {
        let deflater = self.buffers.into_inner().map_err(io::IntoInnerError::into_error)?;
        Ok(deflater.finish()?.flush()?)
    }

    /// Runs `write` without the GIL, and finishes.
    pub fn fill<T: Send>(
        mut self,
        py: Python,
        write: impl FnOnce(&mut dyn Write) -> Result<T> + Send,
    ) -> PyResult<T> {
        released(py, move || {
            write(self.writer()).and_then(|outcome| self.finish().map(|()| outcome))
        })
    }
}
