//! The native half of `tfmsg.RecordWriter`.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use pyo3::prelude::*;
use tfmsg_storage::framing::write_record;

use crate::errors::{self, OrRaise};
use crate::gil::{LARGE_BYTES, released_if};
use crate::streams::{Output, bytes_like};
use crate::turns::Turns;

/// Half of what an `Output` holds, so that a live file grows by whole records.
const LIVE_BYTES: usize = 512 << 10;

/// Frames records into a Python file object, for any number of threads.
#[pyclass(module = "tfmsg._native", frozen)]
pub struct RecordSink {
    output: Turns<Option<Output>>,
    is_broken: AtomicBool,
    /// What has been written since the last flush, if the file is read while it grows.
    unflushed_bytes: Option<AtomicUsize>,
}

#[pymethods]
impl RecordSink {
    #[new]
    fn new(file: Py<PyAny>, compression: Option<&str>, live: bool) -> PyResult<Self> {
        let output = Turns::new(Some(Output::new(file, compression)?));
        let unflushed_bytes = live.then(AtomicUsize::default);
        Ok(Self { output, is_broken: AtomicBool::new(false), unflushed_bytes })
    }

    fn write(&self, record: &Bound<PyAny>) -> PyResult<()> {
        self.put(record.py(), Some(bytes_like(record, "record")?.as_bytes()))
    }

    /// Hands all that a live file has been given to its file object.
    fn flush(&self, py: Python) -> PyResult<()> {
        self.put(py, None)
    }

    /// Whether a write failed, perhaps within a record. Nothing can follow that.
    #[getter]
    fn is_broken(&self) -> bool {
        self.is_broken.load(Relaxed)
    }

    fn finish(&self, py: Python) -> PyResult<()> {
        self.output.take(py)?.state.take().ok_or_else(closed)?.finish().or_raise()
    }

    /// For the exit: stops other threads between records.
    fn reserve(&self, py: Python) -> PyResult<()> {
        self.output.reserve(py)
    }
}

impl RecordSink {
    #[inline]
    fn put(&self, py: Python, record: Option<&[u8]>) -> PyResult<()> {
        let mut turn = self.output.take(py)?;
        let output = turn.state.as_mut().ok_or_else(closed)?;
        let size_bytes = record.map_or(0, |data| data.len() + 16);
        let flushes = self.unflushed_bytes.as_ref().is_some_and(|unflushed| {
            let held = unflushed.load(Relaxed) + size_bytes;
            let is_due = record.is_none() || held >= LIVE_BYTES;
            unflushed.store(if is_due { 0 } else { held }, Relaxed);
            is_due
        });
        let written = released_if(py, flushes || size_bytes >= LARGE_BYTES, || {
            record.map_or(Ok(()), |data| write_record(output.writer(), data))?;
            if flushes {
                output.writer().flush()?;
            }
            Ok(())
        });
        written.inspect_err(|_| {
            *turn.state = None;
            self.is_broken.store(true, Relaxed);
        })
    }
}

fn closed() -> PyErr {
    errors::value("the writer is closed")
}
